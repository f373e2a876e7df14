"""What a compactor is given, and what it answers."""

from msgspec import Struct

TRANSFORM = "transform"
PASSTHROUGH = "passthrough"
ACTIONS = (TRANSFORM, PASSTHROUGH)


class ToolOutput(Struct, frozen=True, gc=False):
    """What a command printed. Nothing here tells which facts are protected.

    `text` is all that a model would read: standard output, then `stderr`. A byte that is not
    UTF-8 is a lone surrogate, as `errors="surrogateescape"` makes. `payload_bytes` is the size
    that the sender declared; a request is malformed when that is not the size of `text`.
    """

    text: str
    stderr: str = ""
    command: str | None = None
    exit_code: int | None = None
    payload_bytes: int | None = None

    @property
    def stdout(self) -> str:
        """`text` without the standard error at its end."""
        return self.text.removesuffix(self.stderr)


class Compaction(Struct, frozen=True, gc=False):
    """A compactor's answer. Only `text` is graded; the rest is stored, and held to expectations.

    `action` is "transform" or "passthrough". An arm that gives a `receipt` may also have a
    `restore(receipt)` method, which returns the original as text or bytes.

    >>> Compaction("3 passed", action="transform", strategy="test_output").text
    '3 passed'
    """

    text: str
    action: str | None = None
    strategy: str | None = None
    reason: str | None = None
    risk: str | None = None
    receipt: str | None = None
