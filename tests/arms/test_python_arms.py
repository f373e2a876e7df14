import pytest

from paribus import Unavailable
from paribus.arms.outages import as_outage

RUN = "run cache --data pairs.jsonl --out run"
ARMS = """
    from __future__ import annotations
    from paribus import Verdict

    class Tuned:
        def __init__(self, threshold: float, version: str = "", tags=None, strict=False):
            self.seen = repr((threshold, version, tags, strict))
        def decide(self, pair):
            return Verdict(True, tier_used=self.seen)
        def close(self):
            open("closed", "w").close()

    class Later:
        async def __call__(self, pair):
            return True

    later = Later()
    wrapped = lambda pair: later(pair)
    number = 7

    def no_arguments():
        return True
"""


@pytest.fixture(autouse=True)
def files(project):
    project.write_pairs(2)
    project.write("arms.py", ARMS)


def test_a_class_gets_its_settings_with_the_types_it_declares(project):
    settings = "threshold=1", "version=1.10", "tags=[1,2]", "strict=true"
    project.paribus(f"{RUN} --arm arms.py:Tuned " + " ".join(f"--set Tuned.{s}" for s in settings))
    assert project.results()[0].measures["tier_used"] == "(1.0, '1.10', [1, 2], True)"
    assert (project.folder / "closed").exists()


def test_async_objects_and_modules_work(project):
    project.write("pack/__init__.py", "")
    project.write("pack/rule.py", "ANSWER = True")
    project.write("pack/inner.py", "from .rule import ANSWER\ndef decide(pair): return ANSWER")
    arms = "--arm arms.py:Later --arm arms:later --arm arms.py:wrapped --arm pack.inner:decide"
    summary = project.json(f"{RUN} {arms}")
    assert {label: arm["counts"]["SCORED"] for label, arm in summary["arms"].items()} == (
        dict.fromkeys(("Later", "later", "wrapped", "decide"), 2)
    )
    project.write("pack/rule.py", "ANSWER = False")
    assert project.json(f"{RUN} {arms} --dry-run")["done"] == 6


def test_a_file_may_share_a_name_with_a_standard_module(project):
    project.write("json.py", "def decide(pair): return True")
    assert project.json(f"{RUN} --arm json.py:decide")["arms"]["decide"]["counts"]["SCORED"] == 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--arm lexicl", 'did you mean "lexical"'),
        ("--arm arms.py", "as arms.py:NAME"),
        ("--arm missing.py:decide", "there is no file"),
        ("--arm no.such:decide", 'there is no module "no.such"'),
        ("--arm arms.py:Tunde", 'did you mean "Tuned"'),
        ("--arm arms.py:Tuned", "--set Tuned.threshold=VALUE"),
        ("--arm arms.py:Tuned --set Tuned.treshold=1", 'did you mean "threshold"'),
        ("--arm arms.py:Tuned --set Tuned.threshold=high", "Expected `float`"),
        ("--arm arms.py:number", "cannot be called"),
        ("--arm arms.py:no_arguments", "takes the case as its first argument"),
        ("--arm broken.py:decide", 'broken.py", line 1'),
        ("--arm lexical --set lexical.threshold=80", "from 0 to 1"),
        ("--arm lexical --set lexcal.threshold=1", 'did you mean "lexical"'),
        ("--arm lexical --set threshold=1", "LABEL.threshold=VALUE"),
        ("--arm lexical --arm lexical", 'both called "lexical"'),
        ("--arm 'cmd:no-such-program --fast'", '"no-such-program" is not an executable'),
    ],
)
def test_an_arm_that_cannot_be_built_is_refused_before_anything_is_stored(project, flags, message):
    project.write("broken.py", "import a_package_that_is_missing")
    assert message in project.refusal(f"{RUN} {flags}")
    assert not (project.folder / "run").exists()


@pytest.mark.parametrize(
    ("module", "status", "said", "reason"),
    [
        ("openai", 429, "", "rate_limited"),
        ("openai", 429, "insufficient_quota", "no_credit"),
        ("openai", 402, "", "no_credit"),
        ("openai", 408, "", "provider_unavailable"),
        ("anthropic._exceptions", 529, "", "provider_unavailable"),
        ("anthropic", 400, "Your credit balance is too low", "no_credit"),
        ("google.genai.errors", 400, "API key not valid", "bad_key"),
        ("openai", 400, "", None),
        ("litellm", 500, "maximum context length is 8192 tokens", None),
        ("my_cache.client", 503, "", None),
    ],
)
def test_only_a_providers_own_outage_is_excused(module, status, said, reason):
    kind = type("APIStatusError", (Exception,), {"__module__": module, "status_code": status})
    error = kind(said)
    outage = as_outage(error)
    assert (outage.reason if isinstance(outage, Unavailable) else outage) == reason
