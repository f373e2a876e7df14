"""The handle through which any process opens trials on a running gateway."""

import socket
import threading
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Self, TypeVar

import msgspec
from msgspec import Struct

from paribus.contract import Notice, Unavailable
from paribus.gateway import control
from paribus.gateway.models import Endpoint, ModelTable
from paribus.gateway.records import Limits, Meter, Route, TrialState, WireName
from paribus.gateway.transcripts import TRANSCRIPT_SUFFIX
from paribus.suite import Trial

_Answer = TypeVar("_Answer")
_PATIENCE_SECONDS = 120


class _Connection:
    def __init__(self, path: str, secret: str) -> None:
        self._path, self._greeting = path, control.line(secret)
        self._socket = socket.socket(socket.AF_UNIX)
        self._answers = self._socket.makefile("rb")
        self._lock = threading.Lock()

    def ask(self, command: control.Command, kind: type[_Answer]) -> _Answer:
        with self._lock:
            try:
                if self._greeting:
                    self._socket.connect(self._path)
                    self._socket.settimeout(_PATIENCE_SECONDS)
                self._socket.sendall(self._greeting + control.line(command))
                self._greeting = b""
                return msgspec.json.decode(self._answers.readline(), type=kind)
            except (OSError, msgspec.DecodeError) as error:
                raise Unavailable("the gateway has stopped", "gateway_error") from error

    def close(self) -> None:
        self._answers.close()
        self._socket.close()


class GatewayTrial:
    """One trial's way to its model. Leaving the `with` block, or dying, ends the token."""

    def __init__(self, connection: _Connection, token: str, endpoint: Endpoint) -> None:
        self.token, self.endpoint = token, endpoint
        self._connection = connection
        self._meter: Meter | None = None

    def expect(self, *prompts: str) -> None:
        """Require a further prompt, such as feedback, to arrive verbatim too."""
        self._connection.ask(control.Expect(prompts), TrialState)

    def state(self) -> TrialState:
        """Cheap enough to ask for many times a second."""
        return self._connection.ask(control.GetState(), TrialState)

    def close(self) -> Meter:
        """End the trial. This may be called again, and gives the same meter."""
        if self._meter is None:
            with closing(self._connection):
                self._meter = self._connection.ask(control.Close(), Meter)
        return self._meter

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type is None:
            self.close()
        else:
            self._connection.close()


class Gateway(Struct, frozen=True, kw_only=True):
    """A running gateway. It can be pickled, and holds no provider's key.

    Give a sandbox `socket` and a trial's token, and nothing else of this.
    """

    port: int
    socket: Path
    pid: int
    models: ModelTable
    limits: Limits
    #: The key variables that are set, or were in the run that is replayed.
    keys: frozenset[str]
    control_socket: str
    secret: str

    def __repr__(self) -> str:
        return f"Gateway({self.url})"

    @property
    def url(self) -> str:
        """The root address. Clients of OpenAI's formats want `/v1` after it."""
        return f"http://127.0.0.1:{self.port}"

    def endpoint(
        self, model: str, route: Route | None = None, wire: WireName | None = None
    ) -> Endpoint:
        """Resolve a model. With no route, the keys that are set decide."""
        if route is None:
            return self.models.best_endpoint(model, self.keys, wire)
        return self.models.endpoint(model, route, wire)

    def open_trial(
        self,
        endpoint: Endpoint,
        prompts: Sequence[str] = (),
        *,
        trial: Trial | None = None,
        purpose: str = "agent",
        name: str = "",
        transcript: Path | None = None,
        limits: Limits | None = None,
    ) -> GatewayTrial:
        """Get a token, or raise `Unavailable` if no call could succeed.

        A replay finds the transcript by `trial`, `purpose`, `name` and the model, so together
        they must be unique in a run. A `trial` also gives the transcript a place in the run.
        """
        if trial is not None and transcript is None:
            transcript = trial.log_folder() / f"{purpose}{TRANSCRIPT_SUFFIX}"
        which = (trial.arm, trial.model, trial.unit_id, trial.repeat) if trial else ()
        command = control.Open(
            endpoint,
            tuple(prompts),
            self.limits if limits is None else limits,
            msgspec.json.encode((*which, purpose, name, endpoint.model)).decode(),
            str(transcript.absolute()) if transcript else None,
        )
        connection = _Connection(self.control_socket, self.secret)
        try:
            opened = connection.ask(command, control.Opened)
            if opened.outage is not None:
                raise opened.outage.error()
        except BaseException:
            connection.close()
            raise
        return GatewayTrial(connection, opened.token, endpoint)

    def notices(self) -> list[Notice]:
        """What the user should be told, once each."""
        try:
            return self._report().notices
        except Unavailable:
            return [
                Notice("gateway_error", "The gateway stopped before the run did; run it again.")
            ]

    def spent_usd(self) -> float:
        """What was spent through this run folder's gateways, in earlier sittings too."""
        return self._report().spent_usd

    def learn_total_spend(self, usd: float) -> None:
        """Hear what the whole run has spent, with this gateway's own part."""
        self.set_spent_elsewhere(max(0.0, usd - self.spent_usd()))

    def set_spent_elsewhere(self, usd: float) -> None:
        """Count toward the run's cap what gateways on other machines have spent in all."""
        self._report(usd)

    def _report(self, spent_elsewhere_usd: float | None = None) -> control.RunState:
        with closing(_Connection(self.control_socket, self.secret)) as connection:
            return connection.ask(control.Report(spent_elsewhere_usd), control.RunState)
