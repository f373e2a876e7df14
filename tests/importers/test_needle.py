import json
import shutil
import tarfile
from pathlib import Path

import pytest

from importer_support import imported, outcomes, warned
from paribus.errors import InputError
from paribus.importers import archives

WORKED = {"resolved": True, "input_tokens": 90, "output_tokens": 9, "turns_to_fix": 1}
IDLE = {"resolved": False, "input_tokens": 0, "output_tokens": 0, "turns_to_fix": 0, "tool_uses": 0}


def score(project, trial, base=WORKED, **keys):
    return project.write(f"{trial}.score.json", json.dumps(base | keys))


def test_the_published_scores_lead_where_both_ran_and_trail_where_not(project, public_data):
    account = project.json(f"import needle {public_data}/repair/needle-scores.tar.gz --out run")
    assert account["rows"] == len(list(project.results())) == 3641
    unavailable = {arm: counts["SOURCE_UNAVAILABLE"] for arm, counts in account["arms"].items()}
    assert unavailable == {"native": 408, "kernel": 120, "kernel-cpu": 724}

    def compared(flags):
        found = project.json(f"compare run --baseline kernel {flags}")
        return found, next(one for one in found["comparisons"] if one["arm"] == "kernel-cpu")

    _, naive = compared("--cluster none")
    assert naive["pairs"] == 490
    assert naive["difference"] == pytest.approx(0.0510, abs=5e-5)
    assert naive["p"] == pytest.approx(0.0022275, abs=5e-8)
    assert naive["all_attempted"]["difference"] == pytest.approx(-0.35, abs=0.01)
    found, clustered = compared("")
    assert clustered["verdict"] == "inconclusive"
    assert (clustered["low"], clustered["high"]) == pytest.approx((-0.05, 0.15), abs=0.015)
    warnings = {one["code"]: one["message"] for one in found["warnings"]}
    assert {"uneven_coverage", "no_work", "sealed_mention"} <= warnings.keys()
    assert "reverses" in warnings["verdict_changes"]
    assert "782" in warnings["missing_cost"]


def test_whose_fault_it_was_decides_the_status(project):
    failed = WORKED | {"resolved": False}
    score(project, "runs/m-kernel/idle", IDLE, resolved=True)
    score(project, "runs/m-kernel/only-tools", IDLE, tool_uses=2)
    score(project, "runs/m-kernel/404", IDLE, stop_reason="error: API error 404: model: m")
    score(project, "runs/m-kernel/429", stop_reason="error: [429] rate limited")
    score(project, "runs/m-kernel/cut", failed, stop_reason="error: response truncated (max)")
    score(project, "runs/m-kernel/refused", failed, stop_reason="error: model refused: no")
    score(project, "runs/m-kernel/long", failed, stop_reason="error: 400 maximum context length")
    score(project, "runs/m-kernel/no-usage-keys", {"resolved": True})
    score(project, "runs/m-kernel/ungraded", resolved=None)
    assert outcomes(imported("needle", "runs")[1]) == {
        "idle": ("SOURCE_UNAVAILABLE", "no_work", None),
        "404": ("SOURCE_UNAVAILABLE", "unknown_model", None),
        "429": ("SOURCE_UNAVAILABLE", "rate_limited", None),
        **dict.fromkeys(("only-tools", "cut", "refused", "long"), ("SCORED", None, 0)),
        "no-usage-keys": ("SCORED", None, 1),
        "ungraded": ("NO_TRUTH", "no_score", None),
    }


def test_a_zero_that_stands_for_unknown_is_null(project):
    score(project, "runs/m-native/a", estimated_cost_usd=0.0)
    score(project, "runs/m-native/b", IDLE, turns_to_fix=3, estimated_cost_usd=0.0)
    score(project, "runs/m-native/c", estimated_cost_usd=0.5)
    score(project, "runs/m-native/d", {"resolved": True, "token_cost": 70})
    rows = imported("needle", "runs")[1]
    usage = [(row.measures["input_tokens"], row.measures["cost_usd"]) for row in rows]
    assert usage == [(90, None), (None, None), (90, 0.5), (None, None)]
    assert rows[3].measures["tokens"] == 70


@pytest.mark.parametrize(
    ("folder", "keys", "model", "arm"),
    [
        ("gpt-4.1-kernel-cpu", {"arm": "kernel"}, "gpt-4.1", "kernel-cpu"),
        ("gpt-4.1-kernel-cpu", {"arm": "kernel", "model": "gpt-4.1"}, "gpt-4.1", "kernel-cpu"),
        ("gpt-4o-silent", {}, "gpt-4o", "silent"),
        ("gpt-4o-mine", {"arm": "mine"}, "gpt-4o", "mine"),
        ("x_o3-my-native", {"arm": "my-native", "model": "x/o3"}, "x/o3", "my-native"),
        ("o3-my-native", {"arm": "my-native", "model": "x/o3"}, "x/o3", "my-native"),
        ("none-oracle", {"arm": "oracle", "model": None}, None, "oracle"),
        ("gpt-4o", {}, "gpt-4o", "default"),
    ],
)
def test_the_folder_names_the_model_and_the_arm(project, folder, keys, model, arm):
    score(project, f"runs/{folder}/task", **keys)
    account, (row,) = imported("needle", f"runs/{folder}")
    assert (row.model, row.arm) == (model, arm)
    assert ("arm_unknown" in warned(account)) == (arm == "default")


@pytest.mark.parametrize("packing", [None, "zip", "tar", "gztar", "xztar"])
def test_a_checkout_reads_alike_packed_or_not(project, packing):
    score(project, "checkout/runs/m-kernel/a")
    score(project, "checkout/runs/m-kernel/._a", {})
    project.write("checkout/runs/m-kernel/a/score.json", '{"resolved": false}')
    project.write("checkout/runs/m-kernel/b/score.json", '{"resolved": false}')
    project.write("checkout/docs/example.score.json", "not even JSON")
    path = shutil.make_archive("packed", packing, base_dir="checkout") if packing else "checkout"
    account, rows = imported("needle", path)
    assert [(row.unit_id, row.accuracy) for row in rows] == [("a", 1), ("b", 0)]
    assert "docs/example" in warned(account)
    assert "instead of TASK/score.json: checkout/runs/m-kernel/a." in warned(account)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"resolved": tr', "not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
        ("{}", "resolved"),
        ('{"resolved": "no"}', "resolved"),
        ('{"resolved": true, "input_tokens": -1}', "input_tokens"),
        (" " * (8 * 2**20 + 1), "more than 8 MiB"),
    ],
    ids=range(6),
)
def test_one_bad_file_refuses_the_import(project, content, message):
    score(project, "runs/m-kernel/a")
    Path("runs/m-kernel/b.score.json").write_text(content)
    with pytest.raises(InputError, match=f"b.score.json: .*{message}"):
        imported("needle", "runs")
    assert not Path("run").exists()


def test_two_sets_of_runs_are_not_mixed(project):
    score(project, "both/old/runs/m-kernel/a")
    score(project, "both/new/runs/m-kernel/a")
    with pytest.raises(InputError, match="same task, model and arm"):
        imported("needle", "both")


def test_an_archive_cut_between_two_files_is_refused(project):
    for task in "ab":
        score(project, f"runs/m-kernel/{task}")
    path = Path(shutil.make_archive("packed", "tar", base_dir="runs"))
    with tarfile.open(path) as archive:
        end = archive.getmembers()[-1].offset
    path.write_bytes(path.read_bytes()[:end])
    with pytest.raises(InputError, match="cut short"):
        imported("needle", path)


def test_an_archive_has_limits_and_its_links_are_not_followed(project, monkeypatch):
    score(project, "runs/m-kernel/a")
    Path("runs/m-kernel/b.score.json").symlink_to("a.score.json")
    path = shutil.make_archive("packed", "gztar", base_dir="runs")
    with pytest.raises(InputError, match="is a link"):
        imported("needle", path)
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 10)
    with pytest.raises(InputError, match="limits for an archive"):
        imported("needle", path)
