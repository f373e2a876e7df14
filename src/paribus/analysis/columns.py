"""A run's latest attempts as columns of numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from paribus.analysis.column_builder import ColumnBuilder
from paribus.analysis.labels import CRASH, SCORED, STATUSES, UNAVAILABLE, Floats, Ints, Labels
from paribus.analysis.merging import matching_positions, merged_header
from paribus.store.reader import RunReader
from paribus.store.schema import Header

_CHUNK_ROWS = 2_000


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
    stored_ids, unit_ids = runs[0].current_cases()
    header, cases = merged_header(runs, names), _read_cases(runs[0], unit_ids)
    case_at = _lookup(stored_ids, np.arange(len(unit_ids)))
    del stored_ids
    arms = [arm.label for arm in header.arms]
    series: list[tuple[int, str | None]] = []
    builder = ColumnBuilder(header)
    for at, run in enumerate(runs):
        first_arm = sum(len(earlier.header.arms) for earlier in runs[:at])
        own = {arm.label: first_arm + n for n, arm in enumerate(run.header.arms)}
        current = [one for one in run.series() if one.position is not None]
        if at:
            places = matching_positions(runs[0], run, names[0], names[at])
            case_at = _lookup(run.current_cases().stored, places)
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


def _read_cases(run: RunReader, ids: list[str]) -> Cases:
    clusters: list[str | None] = [None] * len(ids)
    tagged: dict[str, tuple[list[int], list[int], dict[str, int]]] = {}
    for position, case in run.labelled_cases():
        clusters[position] = case.cluster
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
