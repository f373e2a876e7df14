import pytest
from retryx.retry import GaveUp, TransientError, retry


def test_an_outage_is_not_hammered():
    calls = []

    def call():
        calls.append(None)
        raise TransientError

    with pytest.raises(GaveUp):
        retry(call, lambda _: None)
    assert len(calls) < 12
