"""A run's latest attempts as columns of numbers."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from paribus.analysis.merging import matching_positions, merged_header
from paribus.contract import SEALED_MENTION, Status
from paribus.store.reader import RunReader
from paribus.store.schema import Header

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

STATUSES = tuple(Status)
SCORED, UNAVAILABLE, CRASH = (
    STATUSES.index(status) for status in (Status.SCORED, Status.SOURCE_UNAVAILABLE, Status.CRASH)
)
_CHUNK_ROWS = 2_000
# Measures that the audit looks at, in any suite that has them.
_AUDITED = (
    *("input_tokens", "output_tokens", "cost_usd", "turns", "tool_uses", "resolved"),
    *("files_changed", "memory_leak", "memory_whole_store"),
    "mentions_sealed",
)


class Labels:
    """Text values as small numbers. Code 0 is no value."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._codes: dict[Any, int] = {None: 0}
        self.encode(names)

    def encode(self, values: Iterable[Any]) -> Ints:
        codes, listed = self._codes, list(values)
        for value in dict.fromkeys(listed):
            codes.setdefault(value, len(codes))
        return np.fromiter(map(codes.__getitem__, listed), np.intp, len(listed))

    @property
    def names(self) -> list[Any]:
        return list(self._codes)

    def count(self, codes: Ints) -> dict[str, int]:
        """How often each value occurs, the commonest first."""
        counts = np.bincount(codes, minlength=1).tolist()
        found = [(str(name), n) for name, n in zip(self.names[1:], counts[1:], strict=False) if n]
        return dict(sorted(found, key=lambda item: (-item[1], item[0])))


@dataclass
class Cases:
    """`cluster` and each tag hold one code for each case."""

    ids: list[str]
    cluster: tuple[Labels, Ints]
    tags: dict[str, tuple[Labels, Ints]]


@dataclass
class Columns:
    """One entry for each trial that has a row, in the order of arm, model, repeat and case.

    `terms` are NaN where unknown. `terms_if_failed` counts unavailable trials as failures.
    `planned[arm]` lists the model of each series that the arm was to run.
    """

    header: Header
    cases: Cases
    arms: list[str]
    models: list[str | None]
    planned: list[list[int]]
    arm: Ints
    model: Ints
    case: Ints
    status: Ints
    labels: dict[str, tuple[Labels, Ints]]
    terms: dict[str, Floats]
    terms_if_failed: dict[str, Floats]
    residue: dict[str, Floats]

    def counted(self, if_failed: bool = False) -> NDArray[np.bool_]:
        counts = np.zeros(len(STATUSES), dtype=bool)
        counts[[SCORED, CRASH]], counts[UNAVAILABLE] = True, if_failed
        return counts[self.status]


def read_columns(*runs: RunReader, names: Sequence[str] = ()) -> Columns:
    """Several runs on the same cases become one. `names` tell their like-named arms apart."""
    header, cases = merged_header(runs, names), _read_cases(runs[0])
    arms = [arm.label for arm in header.arms]
    series: list[tuple[int, str | None]] = []
    builder = _Builder(header)
    for at, run in enumerate(runs):
        first_arm = sum(len(earlier.header.arms) for earlier in runs[:at])
        own = {arm.label: first_arm + n for n, arm in enumerate(run.header.arms)}
        current = [one for one in run.series() if one.position is not None]
        places = np.arange(len(cases.ids))
        if at:
            places = matching_positions(runs[0], run, names[0], names[at])
        case_at = _lookup(run.current_case_ids(), places)
        series_at = _lookup((one.id for one in current), len(series) + np.arange(len(current)))
        cursor = run.scores()
        while rows := cursor.fetchmany(_CHUNK_ROWS):
            builder.add(rows, series_at, case_at)
        series += [(own[one.arm], one.model) for one in current]
    models = list(dict.fromkeys(model for _, model in series))
    arm_of = np.array([arm for arm, _ in series], dtype=np.intp)
    model_of = np.array([models.index(model) for _, model in series], dtype=np.intp)
    column = builder.latest(len(cases.ids))
    return Columns(
        header=header,
        cases=cases,
        arms=arms,
        models=models,
        planned=[model_of[arm_of == arm].tolist() for arm in range(len(arms))],
        arm=arm_of[column["series", ""]],
        model=model_of[column["series", ""]],
        case=column["case", ""],
        status=column["status", ""],
        labels={name: (labels, column["label", name]) for name, labels in builder.labels.items()},
        terms={term: column["term", term] for term in builder.terms},
        terms_if_failed={term: column["failed", term] for term in builder.terms},
        residue={name: values for (kind, name), values in column.items() if kind == "residue"},
    )


def _lookup(ids: Iterable[int], positions: Ints) -> Ints:
    """Each stored id's position, or -1. The last entry stands for all larger ids."""
    known = np.fromiter(ids, dtype=np.intp)
    table = np.full(known.max(initial=0) + 2, -1, dtype=np.intp)
    table[known] = positions
    return table


def _read_cases(run: RunReader) -> Cases:
    ids, clusters = [], []
    tagged: dict[str, tuple[list[int], list[int], dict[str, int]]] = {}
    for position, case in enumerate(run.case_labels()):
        ids.append(case.id)
        clusters.append(case.cluster)
        for tag, value in case.tags.items():
            positions, codes, known = tagged.get(tag) or tagged.setdefault(tag, ([], [], {}))
            positions.append(position)
            codes.append(known.setdefault(value, len(known) + 1))
    tags = {}
    for tag, (positions, codes, known) in tagged.items():
        tags[tag] = (Labels(known), np.zeros(len(ids), dtype=np.intp))
        tags[tag][1][positions] = codes
    labels = Labels()
    return Cases(ids, (labels, labels.encode(clusters)), tags)


class _Builder:
    """Gathers columns a chunk at a time, so that no row lives long as Python objects."""

    def __init__(self, header: Header) -> None:
        scoring = header.scoring
        named = (term for metric in scoring.metrics for term in (*metric.of, *metric.per))
        self.terms = sorted({"accuracy", *named, *_AUDITED})
        self.labels = {name: Labels() for name in ("reason", *scoring.tallies)}
        self._statuses = Labels(STATUSES)
        self._chunks: dict[tuple[str, str], list[NDArray[Any]]] = defaultdict(list)
        self._residue: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        self._size = 0
        self._has_unavailable = False
        nothing = np.zeros(1, dtype=np.intp)
        self.add([], nothing, nothing)

    def add(self, rows: Sequence[tuple[Any, ...]], series_at: Ints, case_at: Ints) -> None:
        cells = list(zip(*rows, strict=True)) or [()] * 9
        series, case, status, reason, structural, text, residue, encoded, failed = cells
        new: dict[tuple[str, str], NDArray[Any]] = {
            ("series", ""): series_at[np.array(series, dtype=np.intp)],
            ("case", ""): case_at.take(np.array(case, dtype=np.intp), mode="clip"),
        }
        codes = new["status", ""] = self._statuses.encode(status) - 1
        measures = msgspec.json.decode(f"[{','.join(encoded)}]")
        for name, labels in self.labels.items():
            texts = reason if name == "reason" else [row.get(name) for row in measures]
            new["label", name] = labels.encode(texts)
        axes = {"structural_err": _numbers(structural), "text_err": _numbers(text)}
        axes["accuracy"] = np.where(codes == CRASH, 0.0, 1 - np.fmax(*axes.values()))
        for axis in ("structural_err", "text_err"):  # a crash has its suite's worst value
            if axis in self.terms and (codes == CRASH).any():
                axes[axis] = np.where(codes == CRASH, _term(axis, measures), axes[axis])
        unavailable = np.flatnonzero(codes == UNAVAILABLE)
        self._has_unavailable |= len(unavailable) > 0
        failures = [msgspec.json.decode(failed[at] or "{}") for at in unavailable]
        present = set().union(*measures)
        if "summary" in present:
            present.add("mentions_sealed")
            for row in measures:
                if SEALED_MENTION.search(str(row.get("summary"))):
                    row["mentions_sealed"] = True
        for term in self.terms:
            if term in axes:
                values = axes[term]
            elif "=" in term and (name := term.partition("=")[0]) in self.labels:
                wanted = self.labels[name].encode([term.partition("=")[2]])
                values = np.where(new["label", name] == 0, np.nan, new["label", name] == wanted)
            elif term.partition("=")[0] in present:
                values = _term(term, measures)
            else:
                values = np.broadcast_to(np.nan, len(rows))
            new["term", term] = values
            if len(unavailable):
                values = values.copy()
                values[unavailable] = 0.0 if term == "accuracy" else _term(term, failures)
            new["failed", term] = values
        self._add_residue(residue)
        for key, values in new.items():
            self._chunks[key].append(values)
        self._size += len(rows)

    def _add_residue(self, encoded: Sequence[str | None]) -> None:
        decoded = msgspec.json.decode(f"[{','.join(filter(None, encoded))}]")
        rows = (at for at, cell in enumerate(encoded, start=self._size) if cell)
        for at, buckets in zip(rows, decoded, strict=True):
            for family, count in buckets.items():
                self._residue[family][0].append(at)
                self._residue[family][1].append(count)

    def latest(self, case_count: int) -> dict[tuple[str, str], NDArray[Any]]:
        """The columns of each trial's last attempt."""
        series, case = (np.concatenate(self._chunks[name, ""]) for name in ("series", "case"))
        trial = np.where(case < 0, -1, series * case_count + case)
        order = np.argsort(trial, kind="stable")
        keep = order[(np.diff(trial[order], append=-2) != 0) & (trial[order] >= 0)]
        columns: dict[tuple[str, str], NDArray[Any]] = {}
        for key in sorted(self._chunks, reverse=True):  # each term before its "failed" twin
            chunks = self._chunks.pop(key)
            if key[0] == "failed" and not self._has_unavailable:
                columns[key] = columns["term", key[1]]
            elif key[0] in ("term", "failed") and all(np.isnan(one).all() for one in chunks):
                columns[key] = np.broadcast_to(np.nan, len(keep))
            else:
                columns[key] = np.concatenate(chunks)[keep]
        for family, (rows, counts) in self._residue.items():
            columns["residue", family] = np.bincount(rows, counts, self._size)[keep]
        return columns


def _term(term: str, measures: Sequence[dict[str, Any]]) -> Floats:
    name, is_test, wanted = term.partition("=")
    values = [row.get(name) for row in measures]
    if is_test:
        values = [None if value is None else value == wanted for value in values]
    return _numbers(values)


def _numbers(values: Sequence[Any]) -> Floats:
    try:
        return np.array(values, dtype=np.float64)
    except (TypeError, ValueError):
        return _numbers([value if isinstance(value, int | float) else None for value in values])
