"""Turns stored attempts into columns."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from paribus.analysis.labels import CRASH, STATUSES, UNAVAILABLE, Floats, Ints, Labels
from paribus.contract import SEALED_MENTION
from paribus.store.schema import Header

# Measures that the audit looks at, in any suite that has them.
_AUDITED = (
    *("input_tokens", "output_tokens", "cost_usd", "turns", "tool_uses", "resolved"),
    *("files_changed", "memory_leak", "memory_whole_store"),
    "mentions_sealed",
)


class ColumnBuilder:
    """Gathers columns a chunk at a time, so that no row lives long as Python objects."""

    def __init__(self, header: Header) -> None:
        scoring = header.scoring
        named = (term for metric in scoring.metrics for term in (*metric.of, *metric.per))
        self.terms = sorted({"accuracy", "confidence", *named, *_AUDITED})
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
        present = set().union(*measures)
        for name, labels in self.labels.items():
            if name == "reason":
                new["label", name] = labels.encode(reason)
            elif name in present:
                new["label", name] = labels.encode([row.get(name) for row in measures])
            else:
                new["label", name] = np.zeros(len(rows), np.intp)
        axes = {"structural_err": _numbers(structural), "text_err": _numbers(text)}
        axes["accuracy"] = np.where(codes == CRASH, 0.0, 1 - np.fmax(*axes.values()))
        for axis in ("structural_err", "text_err"):  # a crash has its suite's worst value
            if axis in self.terms and (codes == CRASH).any():
                axes[axis] = np.where(codes == CRASH, _term(axis, measures), axes[axis])
        unavailable = np.flatnonzero(codes == UNAVAILABLE)
        self._has_unavailable |= len(unavailable) > 0
        failures = [msgspec.json.decode(failed[at] or "{}") for at in unavailable]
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
