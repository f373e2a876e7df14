import json
import zipfile
from pathlib import Path

import pytest

import paribus
from importer_support import FIXTURES, fixture_json, imported, outcomes, warned
from paribus.errors import InputError
from paribus.importers.archives import archive_members

SUMS = FIXTURES / "inspect" / "sums"


def log(project, name, change=lambda _: None, **spec):
    """The real log's one plain sample, as if from another evaluation."""
    content = fixture_json("inspect/troubles.json")
    content["samples"] = [one for one in content["samples"] if one["id"] == "fine"]
    content["eval"] |= {"task_id": name} | spec
    change(content)
    return project.write(f"logs/{name}.json", json.dumps(content))


def sample_with(**keys):
    return lambda content: content["samples"][0].update(keys)


def test_what_differs_between_logs_is_the_arm_and_epochs_are_repeats(project):
    account, rows = imported("inspect", SUMS)
    assert list(account.arms) == ["up_to=2", "up_to=4"]
    third = [row for row in rows if (row.unit_id, row.arm) == ("q3", "up_to=2")]
    assert [(row.repeat, row.output, row.accuracy) for row in third] == [(0, "0", 0), (1, "6", 1)]
    assert third[0].tags == {"size": "large"}
    assert (third[0].measures["input_tokens"], third[0].measures["cost_usd"]) == (10, None)
    assert third[0].measures["score.style.characters"] == 11
    assert "style.short" in warned(account)
    findings = paribus.compare("run").to_dict()
    assert findings["comparisons"][0]["difference"] == pytest.approx(3 / 8)
    assert "confounded" not in str(findings["warnings"])


def test_logs_imported_apart_can_be_compared(project):
    imported("inspect", SUMS / "up-to-2.eval", "old")
    imported("inspect", SUMS / "up-to-4.eval", "new")
    (comparison,) = project.json("compare old new")["comparisons"]
    assert (comparison["pairs"], comparison["difference"]) == (4, pytest.approx(3 / 8))


def test_another_scorer_can_be_chosen(project):
    assert {row.accuracy for row in imported("inspect", SUMS, score="style.short")[1]} == {1}
    with pytest.raises(InputError, match="is 11, but paribus needs one from 0 to 1"):
        imported("inspect", SUMS, "other", score="style.characters")
    with pytest.raises(InputError, match='did you mean "match"'):
        imported("inspect", SUMS, "other", score="mtch")


def test_whose_fault_it_was_decides_the_status(project):
    rows = imported("inspect", FIXTURES / "inspect" / "troubles.json")[1]
    assert outcomes(rows) == {
        "fine": ("SCORED", None, 1),
        "partial": ("SCORED", None, 0.5),
        "loops": ("SCORED", None, 0),
        "solver_raises": ("CRASH", "exception", 0),
        "bad_request": ("CRASH", "exception", 0),
        "scorer_raises": ("CRASH", "harness_error", 0),
        "no_score": ("NO_TRUTH", "no_score", None),
        "not_a_number": ("NO_TRUTH", "no_score", None),
        "unknown_model": ("SOURCE_UNAVAILABLE", "unknown_model", None),
        "bad_key": ("SOURCE_UNAVAILABLE", "bad_key", None),
        "overloaded": ("SOURCE_UNAVAILABLE", "provider_unavailable", None),
    }
    assert rows[2].measures["stop_reason"] == "message_limit"
    assert "KeyError: 'answer'" in rows[3].detail


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"scores": {"judge": {"value": "I", "reason": "grader_failed"}}}, "harness_error"),
        ({"invalidation": {"author": "someone"}}, "invalidated"),
        ({"error": {"message": "CancelledError()"}}, "cancelled"),
        (
            {"error": {"message": "no image"}, "events": [{"event": "span_begin", "type": "init"}]},
            "sandbox_unavailable",
        ),
    ],
)
def test_rarer_endings(project, keys, reason):
    assert imported("inspect", log(project, "a", sample_with(**keys)))[1][0].reason == reason


def test_models_are_arms_unless_arms_are_compared_across_them(project):
    for model in "ab":
        for solver in ("plain", "cot"):
            log(project, f"{model}-{solver}", model=model, solver=solver)
    assert list(imported("inspect", "logs")[0].arms) == ["a,cot", "a,plain", "b,cot", "b,plain"]
    account, _ = imported("inspect", "logs", "across", across_models=True)
    assert (list(account.arms), account.models) == (["cot", "plain"], ("a", "b"))


def test_tasks_on_the_same_samples_are_arms(project):
    log(project, "a", task="plain")
    log(project, "b", task="cot")
    account, _ = imported("inspect", "logs")
    assert (list(account.arms), account.cases) == (["plain", "cot"], 1)


def test_tasks_on_other_samples_are_more_cases(project):
    for model in "ab":
        log(project, f"{model}1", task="maths", model=model)
        log(project, f"{model}2", sample_with(input="Why?"), task="logic", model=model)
    account, rows = imported("inspect", "logs")
    assert list(account.arms) == ["a", "b"]
    assert {row.unit_id: row.tags["task"] for row in rows} == {
        "maths/fine": "maths",
        "logic/fine": "logic",
    }


def test_an_edited_task_is_another_arm_and_a_rerun_is_a_repeat(project):
    log(project, "a")
    log(project, "b", model_generate_config={"max_connections": 2})
    log(project, "c", lambda content: content["plan"]["steps"].append({"solver": "critique"}))
    account, _ = imported("inspect", "logs")
    assert [counts["SCORED"] for counts in account.arms.values()] == [2, 1]
    assert "count as repeats: b.json" in warned(account)


def test_what_is_left_out_is_named(project):
    log(project, "first-try", task_id="same", created="2020-01-01T00:00:00+00:00")
    log(project, "retry", lambda content: content.update(status="cancelled"), task_id="same")
    log(project, "bare", lambda content: content.pop("samples"))
    project.write("logs/listing.json", "{}")
    account, rows = imported("inspect", "logs")
    assert len(rows) == 1
    for part in ("first-try", "bare", "listing", "retry.json (cancelled, 1 of 11 samples)"):
        assert part in warned(account)


def test_a_sample_that_changed_is_not_paired(project):
    log(project, "a")
    log(project, "b", sample_with(target="5"), model="other")
    with pytest.raises(InputError, match=r'b\.json, sample "fine": has another input or target'):
        imported("inspect", "logs")


def test_a_deflated_log_that_never_finished_is_read(project):
    with zipfile.ZipFile("killed.eval", "w", zipfile.ZIP_DEFLATED) as copy:
        for member in archive_members(SUMS / "up-to-2.eval"):
            if member.name.parts[0] in ("_journal", "samples"):
                copy.writestr(str(member.name), member.read(2**20))
    account, rows = imported("inspect", "killed.eval")
    assert len(rows) == 8
    assert "unfinished_logs" in warned(account)


def test_damaged_and_foreign_files_are_refused(project):
    whole = (SUMS / "up-to-2.eval").read_bytes()
    for content in (whole[:9000], whole[:3000] + bytes(200) + whole[3200:]):
        Path("damaged.eval").write_bytes(content)
        with pytest.raises(InputError, match="damaged, encrypted or cut short"):
            imported("inspect", "damaged.eval")
    with pytest.raises(InputError, match="is not an Inspect log"):
        imported("inspect", FIXTURES / "promptfoo" / "sums.json")
    with pytest.raises(InputError, match="upgrade paribus"):
        imported("inspect", log(project, "a", lambda content: content.update(version=3)))
