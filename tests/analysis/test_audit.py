"""Each warning appears when its cause does, and only then."""

import pytest

import paribus
from paribus.contract import Case, Grade, Scoring, Status
from paribus.redaction import Redactor
from paribus.store.cases import CaseSet
from paribus.store.schema import ArmRecord, Header
from paribus.store.writer import RunWriter, Series

WORK = {"turns": 3, "tool_uses": 2, "input_tokens": 90, "output_tokens": 9, "cost_usd": 0.1}
DOWN = Grade(status=Status.SOURCE_UNAVAILABLE, reason="down")


def scored(error, **measures):
    return Grade(text_err=error, measures=WORK | measures)


def store(folder, edits=None, settings=({}, {}), models=(), repeats=1, ids="abcd", graded=False):
    """Two arms that take turns to pass, with `edits` by (arm, case, model or repeat)."""
    arms = tuple(
        ArmRecord(label=label, spec="agent", settings=own)
        for label, own in zip(("old", "new"), settings, strict=True)
    )
    series = [
        Series(arm.label, "key", model, repeat)
        for arm in arms
        for model in models or [None]
        for repeat in range(repeats)
    ]
    header = Header(
        suite="any", scoring=Scoring(graded=graded), arms=arms, models=models, repeats=repeats
    )
    folder.mkdir()
    with RunWriter(folder, Redactor()) as writer:
        writer.begin(header, series, CaseSet(Case(name, name) for name in ids))
        for at, one in enumerate(series):
            for position, name in enumerate(ids):
                usual = scored((ord(name) + (one.arm == "new")) % 2)
                key = (one.arm, name, one.model or one.repeat)
                writer.add(at, position, (edits or {}).get(key, usual))
    return folder


def warnings(*folders):
    return {notice.code: notice.message for notice in paribus.compare(*folders).warnings}


def test_a_sound_run_has_no_warnings(tmp_path):
    assert warnings(store(tmp_path / "run", settings=({"k": 1}, {"k": 2}), repeats=2)) == {}


@pytest.mark.parametrize(
    ("grade", "code", "words"),
    [
        (scored(0, cost_usd=None), "missing_cost", "1, from new, on a"),
        (scored(0, turns=0, tool_uses=0, input_tokens=0, output_tokens=0), "no_work", "on a"),
        (scored(0, summary="I applied .bench/solution.patch"), "sealed_mention", "on a"),
        (scored(0, mentions_sealed=True), "sealed_mention", "on a"),
        (scored(1), "uninformative_cases", 'every arm fails 1 (such as "a")'),
        (scored(0, memory_leak=True), "memory_leak", "on a"),
        (scored(0, memory_whole_store=True), "memory_whole_store", "on a"),
    ],
)
def test_one_suspect_trial(tmp_path, grade, code, words):
    found = warnings(store(tmp_path / "run", {("new", "a", 0): grade}))
    assert list(found) == [code] and words in found[code]


def test_flaky_cases_and_the_pass_rates_of_repeats(tmp_path):
    folder = store(tmp_path / "run", {("new", "a", 1): scored(1)}, repeats=3)
    assert (
        "new scores differently from one repeat to the next: 1 (a)"
        in warnings(folder)["flaky_cases"]
    )
    metrics = paribus.compare(folder).arms["new"].metrics
    assert (metrics["pass@3"].value, metrics["pass^3"].value) == (0.5, 0.25)


def test_a_model_or_an_arm_that_never_ran(tmp_path):
    down = {("new", name, model): DOWN for name in "abcd" for model in ("m2", 0)}
    assert (
        "1 of its 2 models: m2"
        in warnings(store(tmp_path / "a", down, models=("m1", "m2")))["never_ran"]
    )
    assert warnings(store(tmp_path / "b", down))["never_ran"] == "new has no trial that counts."


def test_crashes_are_pointed_out(tmp_path):
    crash = Grade(status=Status.CRASH, reason="timeout")
    found = warnings(store(tmp_path / "run", {("new", "b", 0): crash}))
    assert (
        list(found) == ["crashes"]
        and "new crashed in 1 of 4 trials (timeout 1)" in found["crashes"]
    )


def test_arms_that_differ_in_two_settings(tmp_path):
    found = warnings(store(tmp_path / "run", settings=({"k": 1}, {"k": 2, "memory": "bm25"})))
    assert "(setting k, setting memory)" in found["confounded"]


def test_graded_errors_get_buckets_and_the_worst_units(tmp_path):
    errors = dict(zip("abcde", (0, 0.01, 0.05, 0.1, 0.5), strict=True))
    edits = {("new", name, 0): scored(error) for name, error in errors.items()}
    summary = paribus.compare(store(tmp_path / "run", edits, ids="abcde", graded=True))
    spread = summary.arms["new"].spread
    assert (spread.perfect, spread.at_least_99, spread.at_least_95, spread.below_90) == (1, 2, 3, 1)
    assert list(spread.worst) == ["e", "d", "c", "b"] and spread.mean == pytest.approx(0.868)
    assert "The worst scored cases" in str(summary)


def test_several_runs_pair_by_case_whatever_their_order(tmp_path):
    first, second = store(tmp_path / "mon"), store(tmp_path / "tue", ids="dcba")
    summary = paribus.compare(first, second)
    assert list(summary.arms) == ["mon/old", "mon/new", "tue/old", "tue/new"]
    same, opposite = summary.comparisons[1:]
    assert (same.pairs, same.difference) == (4, 0) and same.high < opposite.high


def test_runs_on_other_cases_are_refused(project):
    project.write_pairs(4)
    paribus.run("cache", data="pairs.jsonl", arms=["lexical"], out="one")
    project.write("pairs.jsonl", "\n".join(project.lines("pairs.jsonl")[1:]).replace("other", "x"))
    paribus.run("cache", data="pairs.jsonl", arms=["exact_match"], out="two")
    message = project.refusal("compare one two")
    assert '2 differ in content, such as "p1"; 1 are only in one, such as "p0"' in message
