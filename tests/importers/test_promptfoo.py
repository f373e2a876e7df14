import json

import pytest

import paribus
from importer_support import FIXTURES, fixture_json, imported, outcomes, warned
from paribus.errors import InputError

PROMPTFOO = FIXTURES / "promptfoo"


def edited(project, change, name="edited.json"):
    content = fixture_json("promptfoo/sums.json")
    content["results"]["results"] = [
        row for row in content["results"]["results"] if change(row) is not False
    ]
    return project.write(name, json.dumps(content))


def test_prompts_are_arms_and_a_failed_assertion_is_a_score(project):
    account, rows = imported("promptfoo", PROMPTFOO / "sums.json")
    assert (list(account.arms), account.cases, account.repeats) == (["plain", "careful"], 3, 2)
    assert not account.warnings
    theirs = fixture_json("promptfoo/sums.json")["results"]["stats"]
    assert sum(row.accuracy for row in rows) == theirs["successes"]
    failed = [row for row in rows if not row.accuracy]
    assert [(row.unit_id, row.arm, row.repeat, row.status) for row in failed] == [
        ("n=3", "plain", repeat, "SCORED") for repeat in (0, 1)
    ]
    assert (failed[0].output, failed[0].tags) == ("0", {"size": "large"})
    assert (failed[0].measures["cost_usd"], failed[0].measures["score.digits"]) == (0.001, 1)


def test_whose_fault_it_was_decides_the_status(project):
    rows = imported("promptfoo", PROMPTFOO / "troubles.json")[1]
    assert outcomes(row for row in rows if row.arm == "adder") == {
        "fine": ("SCORED", None, 1),
        "raises": ("CRASH", "exception", 0),
        "gives up": ("CRASH", "exception", 0),
        "no assertion": ("NO_TRUTH", "no_assertion", None),
        "assertion raises": ("CRASH", "harness_error", 0),
        "judge is down": ("CRASH", "harness_error", 0),
    }
    assert {row.reason for row in rows if row.arm != "adder"} == {"provider_unavailable"}


def test_an_aborted_evaluation_shows_what_is_missing(project):
    rows = imported("promptfoo", PROMPTFOO / "aborted.json")[1]
    assert {row.reason for row in rows if "unknown_model" in row.arm} == {"unknown_model"}
    assert "Only 3 of 6 configured tests" in str(paribus.compare("run").warnings)


def test_a_weighted_or_named_score_can_be_chosen(project):
    def third(out, score):
        rows = imported("promptfoo", PROMPTFOO / "sums.json", out, score=score)[1]
        return outcomes(row for row in rows if row.arm == "plain")

    assert third("weighted", "weighted")["n=3"] == ("SCORED", None, 0.5)
    digits = third("named", "digits")
    assert (digits["n=3"][2], digits["one"][0]) == (1, "NO_TRUTH")
    with pytest.raises(InputError, match='did you mean "digits"'):
        third("other", "digit")


def test_each_prompt_and_provider_is_an_arm_unless_compared_across_models(project):
    def split(row):
        if row["repeatIndex"]:
            row.update(provider={"id": "second"}, promptIdx=row["promptIdx"] + 2)

    path = edited(project, split)
    arms = ["plain @ adder", "careful @ adder", "plain @ second", "careful @ second"]
    assert list(imported("promptfoo", path)[0].arms) == arms
    account, _ = imported("promptfoo", path, "across", across_models=True)
    assert (list(account.arms), account.models) == (["plain", "careful"], ("adder", "second"))


def test_evaluations_with_other_repeats_can_be_compared(project):
    imported("promptfoo", edited(project, lambda row: row["promptIdx"] == 0), "old")
    once = edited(project, lambda row: (row["promptIdx"], row["repeatIndex"]) == (1, 1))
    imported("promptfoo", once, "new")
    (comparison,) = project.json("compare old new")["comparisons"]
    assert (comparison["pairs"], comparison["difference"]) == (3, pytest.approx(1 / 3))


def test_tests_with_one_description_stay_apart(project):
    path = edited(project, lambda row: row["testCase"].update(description="same"))
    assert imported("promptfoo", path)[0].cases == 3


def test_a_cached_answer_has_no_cost_and_half_a_character_is_kept_as_text(project):
    path = edited(project, lambda row: row["response"].update(cached=True, output="a\ud83d 😀"))
    account, rows = imported("promptfoo", path)
    assert (rows[0].output, rows[0].measures["cost_usd"]) == ("a\\ud83d 😀", None)
    assert "cached_answers" in warned(account)


def test_another_file_is_refused(project):
    with pytest.raises(InputError, match="is not what `promptfoo eval"):
        imported("promptfoo", FIXTURES / "inspect" / "troubles.json")
