"""Appends trials to a run."""

import sqlite3
import time
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec

from paribus.contract import Grade, Status
from paribus.errors import RunStopped
from paribus.redaction import Redactor
from paribus.store.cases import CaseSet
from paribus.store.schema import DATABASE_NAME, ArmRecord, Header, migrate, stored_version

_encode = msgspec.json.Encoder().encode
_STATUS_NAMES = {status: status.value for status in Status}
_ROWS_PER_STATEMENT = 64
# An attempt's residue, witnesses, two sets of measures and output.
_json_cells = itemgetter(slice(6, 11))
# sqlite3 looks for an adapter for every None, which costs more than the rest of a row.
_OR_NULL = ", nullif(?, '')"


class Series(NamedTuple):
    """One arm with one model in one repeat. With a case's digest, it is a trial's key."""

    arm: str
    arm_key: str
    model: str | None
    repeat: int


class RunWriter:
    """The one writer of a run; the caller holds its lock. Rows are durable from `flush` on."""

    def __init__(self, folder: Path, redactor: Redactor) -> None:
        self._path = folder / DATABASE_NAME
        self._redactor = redactor
        self._unwritten: list[tuple[Any, ...]] = []
        self._series_ids: list[int] = []
        self._case_ids = array("q")
        with self._reporting_failure():
            self._database = sqlite3.connect(self._path, timeout=30, isolation_level=None)
            version = stored_version(self._database, self._path)
            self._database.execute("PRAGMA page_size = 16384")
            self._database.execute("PRAGMA journal_mode = WAL")
            self._database.execute("PRAGMA synchronous = NORMAL")
            migrate(self._database, version)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.flush()
        finally:
            self._database.close()

    def begin(self, header: Header, series: Sequence[Series], cases: CaseSet) -> None:
        """Make this the run's current experiment. Nothing stored earlier is removed."""
        with self._transaction():
            self._put_header(header)
            self._select_series(series, {arm.label: arm for arm in header.arms})
            self._select_cases(cases)

    def update_header(self, header: Header) -> None:
        with self._transaction():
            self._put_header(header)

    def add(
        self, series: int, case: int, grade: Grade, measures_if_failed: dict[str, Any] | None = None
    ) -> None:
        """Queue an attempt, named by positions in what `begin` was given."""
        self._unwritten.append(
            (
                self._series_ids[series],
                self._case_ids[case],
                _STATUS_NAMES[grade.status],
                grade.reason or "",
                "" if grade.structural_err is None else grade.structural_err,
                "" if grade.text_err is None else grade.text_err,
                _encode(grade.residue_buckets).decode() if grade.residue_buckets else "",
                _encode(grade.witnesses).decode() if grade.witnesses else "",
                _encode(grade.measures).decode() if grade.measures else "",
                _encode(measures_if_failed).decode() if measures_if_failed else "",
                "" if grade.output is None else _encode(grade.output).decode(),
                self._storable(grade.detail) if grade.detail else "",
            )
        )

    def flush(self) -> None:
        rows, self._unwritten = self._unwritten, []
        if self._redactor.finds_in("".join(chain.from_iterable(map(_json_cells, rows)))):
            rows = [(*row[:6], *map(self._redacted, _json_cells(row)), row[-1]) for row in rows]
        if rows:
            with self._transaction():
                self._insert("attempts", f"(NULL, ?, ?, ?{_OR_NULL * 9}, {time.time():.3f})", rows)

    def _insert(self, table: str, values: str, rows: Iterable[tuple[Any, ...]]) -> None:
        """One statement for many rows takes far less time than one for each."""
        remaining = iter(rows)
        while some := list(islice(remaining, _ROWS_PER_STATEMENT)):
            if len(some) == _ROWS_PER_STATEMENT:
                statement = f"INSERT INTO {table} VALUES {', '.join([values] * len(some))}"
                self._database.execute(statement, list(chain.from_iterable(some)))
            else:
                self._database.executemany(f"INSERT INTO {table} VALUES {values}", some)

    def _redacted(self, text: str) -> str:
        if self._redactor.finds_in(text):
            return _encode(self._redactor.value(msgspec.json.decode(text))).decode()
        return text

    def _storable(self, text: str) -> str:
        return self._redactor.text(text).encode(errors="backslashreplace").decode()

    def _put_header(self, header: Header) -> None:
        self._database.execute("REPLACE INTO header VALUES (1, ?)", (_encode(header).decode(),))

    def _select_series(self, series: Sequence[Series], arms: dict[str, ArmRecord]) -> None:
        execute = self._database.execute
        stored = execute("SELECT id, arm, arm_key, model, repeat FROM series")
        known = {tuple(row[1:]): row[0] for row in stored}
        execute("UPDATE series SET position = NULL")
        for position, one in enumerate(series):
            values = (known.get(one), *one, position, _encode(arms[one.arm]).decode())
            cursor = execute("REPLACE INTO series VALUES (?, ?, ?, ?, ?, ?, ?)", values)
            self._series_ids.append(cursor.lastrowid or 0)

    def _select_cases(self, cases: CaseSet) -> None:
        execute, many = self._database.execute, self._database.executemany
        known = dict(execute("SELECT digest, id FROM cases"))
        placed = dict(execute("SELECT id, position FROM cases WHERE position IS NOT NULL"))
        moved: list[tuple[int | None, int]] = []

        def new_rows(next_id: int) -> Iterator[tuple[Any, ...]]:
            for position, digest in enumerate(cases.digests()):
                case_id = known.get(digest)
                if case_id is None:
                    case_id = next_id = next_id + 1
                    content = cases.encoded(position).decode()
                    yield case_id, bytearray(digest), cases.ids[position], position, content
                elif placed.pop(case_id, None) != position:
                    moved.append((position, case_id))
                self._case_ids.append(case_id)

        self._insert("cases", "(?, ?, ?, ?, ?)", new_rows(max(known.values(), default=0)))
        moved += [(None, case_id) for case_id in placed]
        many("UPDATE cases SET position = ? WHERE id = ?", moved)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._reporting_failure(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise RunStopped(
                f"cannot write {self._path}: {error}. What was stored is intact: "
                "free some disk space, then run the same command to resume"
            ) from None
