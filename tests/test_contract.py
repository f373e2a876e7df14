import pytest

from paribus import Result, Status
from paribus.contract import Grade, is_retryable

BROKEN = {
    "no axis": {},
    "error without residue": {"structural_err": 0.5},
    "residue without error": {"structural_err": 0.0, "residue_buckets": {"missing": 1}},
    "residue on the text axis": {"text_err": 0.5, "residue_buckets": {"missing": 1}},
    "residue that sums to nothing": {"structural_err": 1.0, "residue_buckets": {"missing": 0}},
    "negative residue": {"structural_err": 1.0, "residue_buckets": {"a": 2, "b": -1}},
    "error above 1": {"text_err": 1.1},
    "error below 0": {"text_err": -0.1},
    "NaN": {"text_err": float("nan")},
    "reason on a scored row": {"text_err": 0.0, "reason": "timeout"},
    "no reason": {"status": Status.CRASH},
    "free text as a reason": {"status": Status.NO_TRUTH, "reason": "it was not there"},
    "untyped crash": {"status": Status.CRASH, "reason": "oops"},
    "an arm's fault excused": {"status": Status.SOURCE_UNAVAILABLE, "reason": "timeout"},
    "error on a crash": {"status": Status.CRASH, "reason": "died", "text_err": 1.0},
    "unknown status": {"status": "SKIPPED", "reason": "why"},
}


@pytest.mark.parametrize("fields", BROKEN.values(), ids=BROKEN)
def test_a_row_that_breaks_a_rule_cannot_be_made(fields):
    with pytest.raises(ValueError):
        Result("unit", "arm", **fields)
    with pytest.raises(ValueError):
        Grade(**fields)


def test_the_headline_error_is_the_worst_attempted_axis():
    both = Result("u", "a", structural_err=0.25, text_err=0.5, residue_buckets={"moved": 1})
    assert (both.error, both.accuracy) == (0.5, 0.5)
    assert Result("u", "a", text_err=0.25).accuracy == 0.75


def test_a_crash_is_a_failure_and_an_outage_is_left_out():
    assert Result("u", "a", status=Status.CRASH, reason="died").accuracy == 0
    assert Result("u", "a", status=Status.SOURCE_UNAVAILABLE, reason="down").accuracy is None


def test_only_what_was_not_the_arms_fault_is_retried():
    assert is_retryable("SOURCE_UNAVAILABLE", "down") and is_retryable("CRASH", "harness_error")
    assert not is_retryable("CRASH", "timeout") and not is_retryable("NO_TRUTH", "no_oracle")
