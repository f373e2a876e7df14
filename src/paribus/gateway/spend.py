"""What a run has spent. It is kept in the run's folder, so that a cap holds across a resume."""

import os
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from paribus.errors import InputError

SPEND_FILE = "spend.json"
_RECORD_BYTES = 63


class _Record(msgspec.Struct):
    version: Literal[1]
    spent_usd: Annotated[float, msgspec.Meta(ge=0)]


def read_spend(path: Path) -> float:
    try:
        stored = path.read_bytes()
        return msgspec.json.decode(stored, type=_Record).spent_usd if stored else 0.0
    except FileNotFoundError:
        return 0.0
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path}: cannot read what this run has spent ({error}); delete it to count from zero"
        ) from None


class Spend:
    def __init__(self, path: Path, spent_usd: float) -> None:
        self.here_usd, self.elsewhere_usd = spent_usd, 0.0
        self._path = path
        self._file: int | None = None

    @property
    def total_usd(self) -> float:
        return self.here_usd + self.elsewhere_usd

    def add(self, usd: float) -> None:
        self.here_usd = round(self.here_usd + usd, 12)
        if self._file is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o666)
        # One write of one size, in place, so that a kill cannot leave half a record.
        record = msgspec.json.encode(_Record(1, self.here_usd))
        os.pwrite(self._file, record.ljust(_RECORD_BYTES) + b"\n", 0)
