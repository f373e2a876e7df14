import pytest
from retryx.retry import PAUSE_SECONDS, TransientError, retry


def test_a_first_success_needs_no_pause():
    pauses = []
    assert retry(lambda: "label", pauses.append) == "label"
    assert pauses == []


def test_a_passing_failure_is_tried_again():
    failures, pauses = [TransientError(), TransientError()], []

    def call():
        if failures:
            raise failures.pop()
        return "label"

    assert retry(call, pauses.append) == "label"
    assert pauses == [PAUSE_SECONDS] * 2


def test_other_errors_are_raised_at_once():
    with pytest.raises(KeyError):
        retry(lambda: {}["zone"], pytest.fail)
