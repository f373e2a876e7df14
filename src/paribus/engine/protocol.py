"""What the coordinator and a worker say to each other, on pipes that an arm does not print to."""

from pathlib import Path
from typing import Any

import msgspec

from paribus.experiment import Arm
from paribus.suite import Suite

_LENGTH_BYTES = 4
_encode = msgspec.msgpack.Encoder().encode


class Setup(msgspec.Struct, frozen=True):
    """What a worker is for: one arm, or grading when `arm` is None."""

    suite: Suite
    arm: Arm | None
    models: tuple[str | None, ...]
    seed: int
    timeout: float
    run_folder: Path
    shared: Any
    working_folder: Path


class Greeting(msgspec.Struct, array_like=True):
    """The first message. The import path has to be in place before the setup is unpickled."""

    import_path: list[str]
    pickled_setup: bytes


class Task(msgspec.Struct, array_like=True):
    """Trials to run one after another, each a unit id and a payload. Lanes run side by side."""

    lane: int
    model: str | None
    repeat: int
    items: list[tuple[str, Any]]


class Kind:
    """Plain numbers: an enum's members are slow enough to show in a run of quick trials."""

    READY = 0  # value: whether the worker can run several lanes at once
    REFUSED = 1  # value: why the arm could not be built
    ANSWER = 2  # value: the reply to grade
    GRADED = 3  # value: a Grade
    DISTURBED = 4  # it ran out of time while some trial held up the event loop


class Message(msgspec.Struct, array_like=True, gc=False):
    """One for each trial, sent as it ends, so that a crash takes no finished trial with it."""

    kind: int
    lane: int
    value: Any = None
    elapsed_ms: float | None = None


def frame(message: Any) -> bytes:
    body = _encode(message)
    return len(body).to_bytes(_LENGTH_BYTES) + body


def take_frames(buffer: bytearray) -> list[bytearray]:
    """Remove the whole messages from the front of `buffer`."""
    frames = []
    start, size = 0, len(buffer)
    while (body := start + _LENGTH_BYTES) <= size:
        end = body + int.from_bytes(buffer[start:body])
        if end > size:
            break
        frames.append(buffer[body:end])
        start = end
    del buffer[:start]
    return frames
