"""Work that many processes need, and only the first does."""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from paribus.suites.repair import trees

_Made = TypeVar("_Made")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    with path.open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def made_once(record: Path, kind: type[_Made], make: Callable[[], _Made]) -> _Made:
    """Read the record, or else make it while the others wait."""
    with locked(record.with_suffix(".lock")):
        if not record.exists():
            trees.write_whole(record, msgspec.json.encode(make()))
        return msgspec.json.decode(record.read_bytes(), type=kind)
