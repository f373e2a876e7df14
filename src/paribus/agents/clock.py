"""An agent's time, which stands still while it is graded and while its provider fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from paribus.gateway import GatewayTrial


class Clock:
    """`patience` is the most back-off that one trial sits through."""

    def __init__(self, seconds: float, calls: GatewayTrial | None = None, patience: float = 0.0):
        self._seconds, self._calls, self._patience = seconds, calls, patience
        self._worked = self._backoff = 0.0
        self._since: float | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        self._since = since = monotonic()
        try:
            yield
        finally:
            self._worked, self._since = self._worked + monotonic() - since, None

    @property
    def used(self) -> float:
        """As of the last `should_stop`."""
        running = 0.0 if self._since is None else monotonic() - self._since
        return max(0.0, self._worked + running - self._backoff)

    @property
    def left(self) -> float:
        return max(0.0, self._seconds - self.used)

    @property
    def longest_wait(self) -> float:
        """What is left, with all the back-off that could still be added."""
        return self.left + max(0.0, self._patience - self._backoff)

    @property
    def lost_patience(self) -> bool:
        return self._backoff > self._patience

    def detach(self) -> None:
        """The trial's calls are over, so the gateway is asked no more."""
        self._calls = None

    def should_stop(self) -> bool:
        """Whether time is up, or the gateway will refuse every further call."""
        if self._calls is not None:
            state = self._calls.state()
            self._backoff = state.backoff_seconds
            if state.ended or self.lost_patience:
                return True
        return not self.left
