"""What a table offers, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from paribus.errors import InputError
from paribus.inputs.headers import Matcher

NumberedRow = tuple[int, dict[str, Any]]
OnBadRow = Callable[[int, InputError], None]


class Table(ABC):
    """A file's rows. Iterating streams `(number, row)`, and can be done again.

    `notes` says what the reader decided. It is complete once every row has been read.
    """

    def __init__(self, path: Path, matcher: Matcher, unit: str) -> None:
        self.path = path
        self.notes: list[str] = []
        self.on_bad_row: OnBadRow | None = None
        self._matcher = matcher
        self._unit = unit
        self._noted: set[str] = set()
        self._user_headers: Mapping[str, str] = {}

    @abstractmethod
    def __iter__(self) -> Iterator[NumberedRow]: ...

    def place(self, number: int) -> str:
        """Where a row is, such as "pairs.csv, line 14"."""
        return f"{self.path}, {self._unit} {number}"

    def header_of(self, field_name: str) -> str:
        """The user's own header for a field, or the field's name if the file has none.

        JSON rows may spell their keys differently, so this goes by the row read last.
        """
        return self._user_headers.get(field_name) or field_name

    def note(self, decision: str, number: int | None = None) -> None:
        """Record a decision once, at the first place where it was made."""
        if decision not in self._noted:
            self._noted.add(decision)
            self.notes.append(f"{self.path if number is None else self.place(number)}: {decision}")

    def _refuse(self, number: int, error: InputError) -> None:
        """Stop at a row that cannot be read, unless the caller asked to be told and go on."""
        if self.on_bad_row is None:
            raise error
        self.on_bad_row(number, error)

    def _row_keys(self, headers: Sequence[str], positions: Mapping[str, int]) -> list[str]:
        keys = self._matcher.row_keys(headers, positions)
        for header, key in zip(headers, keys, strict=True):
            if key != header and key not in positions:
                self.note(f'"{header}" comes from another column, so this one is kept as "{key}"')
        return keys


def no_rows(path: Path) -> InputError:
    return InputError(f"{path}: has no rows of data; add some, or check that it is the right file")
