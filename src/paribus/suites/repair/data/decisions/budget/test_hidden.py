import pytest
from retryx.retry import GaveUp, TransientError, retry


def calls_made(succeeding):
    calls = []

    def call():
        calls.append(None)
        if len(calls) != succeeding:
            raise TransientError("upstream answered 503")
        return len(calls)

    return retry(call, lambda _: None)


def test_the_last_call_of_the_budget_is_made():
    assert calls_made(succeeding=7) == 7


def test_no_call_is_made_past_the_budget():
    with pytest.raises(GaveUp):
        calls_made(succeeding=8)
