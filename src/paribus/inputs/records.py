"""Tables whose rows carry their own keys: JSON and Parquet."""

from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from paribus.errors import InputError
from paribus.inputs.headers import Matcher, require_distinct
from paribus.inputs.rows import NumberedRow, Table

# Bounds memory when every row has keys of its own.
_MOST_KEY_SETS = 4096

# The row's keys in order, or None if they need no renaming; and each field's own header.
_Renaming = tuple[list[str] | None, dict[str, str]]


class RecordTable(Table):
    """Renames each record's keys, matching once for each set of keys."""

    def __init__(self, path: Path, matcher: Matcher, unit: str) -> None:
        super().__init__(path, matcher, unit)
        self._renamings: dict[tuple[str, ...], _Renaming] = {}
        self._found_fields: set[str] = set()

    @abstractmethod
    def _records(self) -> Iterator[tuple[int, Any]]: ...

    def __iter__(self) -> Iterator[NumberedRow]:
        renamings = self._renamings
        for number, record in self._records():
            if type(record) is not dict:
                remedy = 'is not an object; write each row as {"header": value, ...}'
                self._refuse(number, InputError(f"{self.place(number)}: {remedy}"))
                continue
            for value in record.values():
                if value is not None and (type(value) is not str or value.strip()):
                    break
            else:
                continue  # A blank row.
            own_keys = tuple(record)
            try:
                keys, self._user_headers = renamings.get(own_keys) or self._match(own_keys, number)
            except InputError as error:
                self._refuse(number, error)
                continue
            if keys is not None:
                # The lengths are equal, and zip's strict option is slow enough to show.
                record = dict(zip(keys, record.values()))  # noqa: B905
            yield number, record
        # An optional key may be missing from any one row, so a wrong --column shows only now.
        if renamings:
            headers = sorted({key.strip() for own_keys in renamings for key in own_keys})
            self._matcher.require(self._matcher.chosen, self._found_fields, headers, str(self.path))

    def _match(self, own_keys: tuple[str, ...], number: int) -> _Renaming:
        place = self.place(number)
        headers = [key.strip() or key for key in own_keys]
        require_distinct(headers, place)
        positions = self._matcher.match(headers, place, numbered=False)
        self._matcher.require(self._matcher.required, positions, headers, place)
        self._found_fields.update(positions)
        keys = self._row_keys(headers, positions)
        if len(self._renamings) >= _MOST_KEY_SETS:
            self._renamings.clear()
        renaming = self._renamings[own_keys] = (
            None if tuple(keys) == own_keys else keys,
            {name: headers[position] for name, position in positions.items()},
        )
        return renaming
