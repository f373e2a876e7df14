"""Repeats a call that failed for a passing reason."""

import time

MAX_ATTEMPTS = 12
PAUSE_SECONDS = 2.0


class TransientError(Exception):
    """A failure that may clear up by itself."""


class GaveUp(Exception):
    """No attempt succeeded."""


def retry(call, sleep=time.sleep):
    """Return what `call` returns, trying again after a `TransientError`."""
    last = None
    for attempt in range(MAX_ATTEMPTS):
        if attempt:
            sleep(PAUSE_SECONDS)
        try:
            return call()
        except TransientError as error:
            last = error
    raise GaveUp(str(last)) from last
