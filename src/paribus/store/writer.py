"""Appends trials to a run."""

import sqlite3
import time
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec

from paribus.contract import Grade
from paribus.errors import RunStopped
from paribus.redaction import Redactor
from paribus.store.cases import CaseSet
from paribus.store.schema import DATABASE_NAME, ArmRecord, Header, migrate, stored_version
from paribus.text import storable

_encode = msgspec.json.Encoder().encode
_ROWS_PER_STATEMENT = 64
# A plain pass or fail is stored without binding its nulls, which takes half the time.
_BRIEF_COLUMNS = (
    "series_id, case_id, structural_err, residue_buckets, measures, status, finished_at"
)
_BRIEF_VALUES = "?, ?, ?, nullif(?, ''), ?, 'SCORED'"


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
        self._brief_rows: list[tuple[Any, ...]] = []
        self._full_rows: list[tuple[Any, ...]] = []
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
        ids = (self._series_ids[series], self._case_ids[case])
        residue = _encode(grade.residue_buckets).decode() if grade.residue_buckets else ""
        measures = _encode(grade.measures).decode()
        has_more = grade.reason or grade.witnesses or grade.detail
        if not has_more and grade.text_err is None and grade.output is None:
            self._brief_rows.append((*ids, grade.structural_err, residue, measures))
            return
        self._full_rows.append(
            (
                *ids,
                str(grade.status),
                grade.reason,
                grade.structural_err,
                grade.text_err,
                residue or None,
                self._as_json(grade.witnesses or None),
                self._redacted(measures),
                self._as_json(measures_if_failed or None),
                self._as_json(grade.output),
                grade.detail and self._storable(grade.detail),
            )
        )

    def flush(self) -> None:
        brief, full = self._brief_rows, self._full_rows
        self._brief_rows, self._full_rows = [], []
        if self._redactor.finds_in("".join(map(itemgetter(-1), brief))):
            brief = [(*row[:-1], self._redacted(row[-1])) for row in brief]
        if brief or full:
            now = f"{time.time():.3f}"
            with self._transaction():
                self._insert(f"attempts ({_BRIEF_COLUMNS})", f"({_BRIEF_VALUES}, {now})", brief)
                self._insert("attempts", f"(NULL{', ?' * 12}, {now})", full)

    def _insert(self, table: str, values: str, rows: Iterable[tuple[Any, ...]]) -> None:
        """One statement for many rows takes far less time than one for each."""
        remaining = iter(rows)
        while some := list(islice(remaining, _ROWS_PER_STATEMENT)):
            if len(some) == _ROWS_PER_STATEMENT:
                statement = f"INSERT INTO {table} VALUES {', '.join([values] * len(some))}"
                self._database.execute(statement, list(chain.from_iterable(some)))
            else:
                self._database.executemany(f"INSERT INTO {table} VALUES {values}", some)

    def _as_json(self, value: Any) -> str | None:
        return None if value is None else self._redacted(_encode(value).decode())

    def _redacted(self, text: str) -> str:
        if self._redactor.finds_in(text):
            return _encode(self._redactor.value(msgspec.json.decode(text))).decode()
        return text

    def _storable(self, text: str) -> str:
        return storable(self._redactor.text(text))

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
        new_ids = count(max(known.values(), default=0) + 1)
        if known:
            self._case_ids.extend(known.get(digest) or next(new_ids) for digest in cases.digests())
        else:
            self._case_ids.extend(islice(new_ids, len(cases)))
        rows: Iterable[tuple[Any, ...]] = zip(
            self._case_ids,
            map(bytearray, cases.digests()),  # sqlite3 binds these faster than bytes
            cases.ids,
            count(),
            map(cases.encoded, count()),
            strict=False,
        )
        if known:
            stored = set(known.values())
            rows = (row for row in rows if row[0] not in stored)
            current = ((at, one) for at, one in enumerate(self._case_ids) if one in stored)
            moved = [(at, one) for at, one in current if placed.pop(one, None) != at]
            many("UPDATE cases SET position = ? WHERE id = ?", moved)
            many("UPDATE cases SET position = NULL WHERE id = ?", zip(placed))
        self._insert("cases", "(?, ?, ?, ?, CAST(? AS TEXT))", rows)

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
