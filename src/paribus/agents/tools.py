"""The loop's three tools. All of them act inside the sandbox."""

from collections.abc import Callable
from typing import Any, NamedTuple

from paribus.agents.assignment import Assignment
from paribus.sandbox import Outcome
from paribus.text import without_middle

_SHOWN_CHARACTERS = 16_000
# Linux refuses a longer argument.
_LONGEST_ARGUMENT = 120_000
_BASH_OR_SH = 'if command -v bash >/dev/null; then exec bash -c "$0"; else exec sh -c "$0"; fi'
_WRITE = 'mkdir -p -- "$(dirname -- "$0")" && cat >"$0"'


class _Mistake(Exception):
    """The model's own; it is told, and may try again."""


class Toolbox:
    def __init__(self, assignment: Assignment, command_seconds: float) -> None:
        self._assignment, self._command_seconds = assignment, command_seconds

    def use(self, name: str, arguments: Any) -> str:
        tool = TOOLS.get(name)
        if tool is None:
            return f"Error: there is no tool {name!r}; use {', '.join(TOOLS)}."
        given = arguments if isinstance(arguments, dict) else {}
        values = [given.get(key) for key in tool.parameters]
        if not all(isinstance(value, str) for value in values):
            return f"Error: {name} takes a JSON object of strings: {', '.join(tool.parameters)}."
        try:
            return without_middle(tool.function(self, *values), _SHOWN_CHARACTERS)
        except _Mistake as mistake:
            return f"Error: {mistake}"

    def shell(self, command: str) -> str:
        outcome = self._run(_BASH_OR_SH, command, log=True)
        ending = "killed for taking too long" if outcome.timed_out else f"exit {outcome.status}"
        return f"{outcome.text}\n[{ending}]".lstrip("\n")

    def read(self, path: str) -> str:
        return self._content(path).stdout.decode(errors="replace") or "[the file is empty]"

    def edit(self, path: str, old_text: str, new_text: str) -> str:
        old, content = old_text.encode(errors="replace"), new_text.encode(errors="replace")
        if old:
            before = self._content(path)
            if before.truncated:
                raise _Mistake(f"{path} is too large to edit; use the shell.")
            if (count := before.stdout.count(old)) != 1:
                raise _Mistake(f"old_text must be in {path} once, and is there {count} times.")
            content = before.stdout.replace(old, content)
        if not (outcome := self._run(_WRITE, path, stdin=content)).ok:
            raise _Mistake(outcome.text.strip())
        return f"Wrote {path}."

    def _content(self, path: str) -> Outcome:
        if not (outcome := self._run('cat -- "$0"', path)).ok:
            raise _Mistake(outcome.text.strip() or f"{path} cannot be read.")
        return outcome

    def _run(self, script: str, argument: str, stdin: bytes = b"", log: bool = False) -> Outcome:
        encoded = argument.encode(errors="replace")
        if b"\0" in encoded or len(encoded) > _LONGEST_ARGUMENT:
            raise _Mistake(f"a command or path has at most {_LONGEST_ARGUMENT} bytes, and no NUL.")
        assignment = self._assignment
        return assignment.sandbox.run(
            ["/bin/sh", "-c", script, encoded.decode()],
            stdin=stdin,
            seconds=min(self._command_seconds, assignment.seconds),
            merge_output=True,
            log=assignment.logs / "agent.log" if log else None,
        )


class _Tool(NamedTuple):
    function: Callable[..., str]
    description: str
    parameters: tuple[str, ...]


TOOLS = {
    "shell": _Tool(Toolbox.shell, "Run a command in a new shell.", ("command",)),
    "read": _Tool(Toolbox.read, "Read a text file.", ("path",)),
    "edit": _Tool(
        Toolbox.edit,
        "Replace the one old_text in a file. With an empty old_text, write the whole file.",
        ("path", "old_text", "new_text"),
    ),
}


def definitions(schema_key: str) -> list[dict[str, Any]]:
    """The tools as every format describes them, but for its name for the schema."""
    return [
        {
            "name": name,
            "description": tool.description,
            schema_key: {
                "type": "object",
                "properties": {key: {"type": "string"} for key in tool.parameters},
                "required": list(tool.parameters),
            },
        }
        for name, tool in TOOLS.items()
    ]
