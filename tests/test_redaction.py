import pytest

from paribus.redaction import Redactor

SECRETS = {
    "setting": "plain-words-in-a-setting",
    "environment": "plain-words-in-the-environment",
    "flag": "plain-words-on-a-command-line",
    "address": "plain-words-in-an-address",
    "hard-coded": "sk-" + "a1B2" * 8,
}


def test_no_key_ends_up_in_a_run_or_in_what_is_printed(project):
    project.write_pairs(4)
    project.write(
        "arm.py",
        f"""
        import os, paribus
        def decide(pair, api_key, url):
            known = f"{{api_key}} {{url}} {{os.environ['ACME_API_KEY']}}"
            print(known, "{SECRETS["hard-coded"]}")
            if pair.query_a == "0":
                raise PermissionError(known + " {SECRETS["hard-coded"]}")
            if pair.query_a == "1":
                os.abort()
            return paribus.Verdict(True, tier_used=known)
        """,
    )
    ran = project.paribus(
        f"run cache --data pairs.jsonl --out run --json --arm arm.py:decide"
        f" --set decide.api_key={SECRETS['setting']}"
        f" --set decide.url=redis://me:{SECRETS['address']}@127.0.0.1"
        f" --arm 'cmd:sh -c \"while read x; do echo true; done\" --api-key {SECRETS['flag']}'",
        env={"ACME_API_KEY": SECRETS["environment"]},
    )
    files = [path for path in (project.folder / "run").rglob("*") if path.is_file()]
    everything = b"".join(path.read_bytes() for path in files) + (ran.stdout + ran.stderr).encode()
    assert [name for name, secret in SECRETS.items() if secret.encode() in everything] == []
    assert "PermissionError: [redacted] redis://me:[redacted]@" in project.results()[0].detail


@pytest.mark.parametrize(
    "settings",
    [{"max_tokens": "1000000000"}, {"sort_key": "created_at"}, {"stop_token": "<|end|>"}],
)
def test_ordinary_settings_are_left_alone(settings):
    assert Redactor(settings).value(settings) == settings


@pytest.mark.parametrize(
    "given",
    [
        {"token": "/Ab3dEf9hIjKlMn0pQrS"},
        {"api_key": 987654321012},
        {"headers": [["x-api-key", "Zq8-987654321012"]]},
        {"headers": '[["x-api-key", "Zq8-987654321012"]]'},
        {"spec": 'cmd:curl -H "Authorization: Basic Ab3dEf9hIjKl"'},
        {"spec": "cmd:curl -u me:Ab3dEf9hIjKl"},
    ],
)
def test_secrets_in_other_shapes(given):
    shown = str(Redactor(given).value(given))
    assert "[redacted]" in shown and "Ab3d" not in shown and "987654" not in shown
