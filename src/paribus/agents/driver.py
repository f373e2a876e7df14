"""Runs a vendor's coding CLI in the sandbox, headless, with the gateway as its provider."""

import re
from abc import abstractmethod
from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct

from paribus.agents.assignment import Assignment, ModelAccess, Report
from paribus.agents.harness import Harness, checked_binary, report_of
from paribus.contract import Unavailable
from paribus.gateway import Endpoint, ModelTable, NoRoute, WireName
from paribus.sandbox import SANDBOX_BROKEN, Sandbox

_VERSION = re.compile(r"\d+\.\d+[\w.+-]*\w|\d+\.\d")
_VERSION_SECONDS = 180
_NOT_FOUND = 127
_WRITE_AT_HOME = 'cd && mkdir -p -- "$(dirname -- "$0")" && cat >"$0"'


class Launch(Struct, frozen=True, kw_only=True):
    """`files` are written below the home folder, before the first round."""

    arguments: list[str]
    environment: dict[str, str] = {}
    files: dict[str, str] = {}
    stdin: str = ""


class Spell(Struct, frozen=True):
    """What a CLI is told in one round."""

    prompt: str
    model: ModelAccess
    continues: bool
    home: str

    @property
    def root_url(self) -> str:
        return self.model.sandbox_url.removesuffix("/v1")


class Driver(Harness):
    """`binary` is a local build to run in place of the installed program."""

    name: ClassVar[str]
    program: ClassVar[str]
    #: The command that installs it.
    installer: ClassVar[str]
    wire: ClassVar[WireName] = "chat"
    version_arguments: ClassVar[tuple[str, ...]] = ("--version",)
    #: What it needs to start quietly and offline.
    environment: ClassVar[dict[str, str]] = {}

    def __init__(self, binary: Path | None = None) -> None:
        self._program = checked_binary(binary) or self.program
        self._versions: dict[str | None, str] = {}

    @abstractmethod
    def launch(self, spell: Spell) -> Launch: ...

    def endpoint(self, table: ModelTable, model: str, keys: Container[str]) -> Endpoint:
        if table.base_url and self.wire != "chat":
            with suppress(NoRoute):  # a maker's format goes with the maker's id
                return table.endpoint(model, "direct", self.wire)
        return table.best_endpoint(model, keys, self.wire)

    def programs(self) -> Sequence[str]:
        return [self._program]

    def identify(self, sandbox: Sandbox) -> dict[str, Any]:
        image = sandbox.spec.image
        if image not in self._versions:
            self._versions[image] = self._version(sandbox)
        return {"agent": self.name, "agent_version": self._versions[image]}

    def _version(self, sandbox: Sandbox) -> str:
        words = [self._program, *self.version_arguments]
        outcome = sandbox.run(words, environment=self.environment, seconds=_VERSION_SECONDS)
        place = f"the image {sandbox.spec.image}" if sandbox.spec.image else "this machine"
        if outcome.status == _NOT_FOUND and not sandbox.which(self._program):
            raise Unavailable(
                f"{self._program} is not installed on {place}; install it (paribus doctor says "
                "how), or name a build with --set ARM.binary=PATH",
                "agent_missing",
            )
        if not outcome.ok:
            said = outcome.text.strip()[-1000:]
            raise Unavailable(f"{self._program} does not start on {place}: {said}", "agent_broken")
        found = _VERSION.search(outcome.text)
        return found[0] if found else outcome.text.strip()[:80]

    def __call__(self, assignment: Assignment) -> Report:
        box, model = assignment.sandbox, assignment.model
        assert model is not None
        launch = self.launch(Spell(assignment.whole_prompt, model, assignment.round > 0, box.home))
        for name, text in () if assignment.round else launch.files.items():
            written = box.run(["/bin/sh", "-c", _WRITE_AT_HOME, name], stdin=text.encode())
            if not written.ok:
                raise Unavailable(f"cannot write ~/{name}: {written.text.strip()}", SANDBOX_BROKEN)
        words, variables = [self._program, *launch.arguments], self.environment | launch.environment
        return report_of(assignment.run(words, variables, launch.stdin.encode()))
