"""A run's results with nothing in them that changes from one rerun to the next."""

import hashlib
from collections.abc import Iterator
from typing import Any

import msgspec

from paribus.analysis.canonical_format import (
    FORMAT,
    VERSION,
    Canonical,
    CanonicalArm,
    CanonicalCase,
    CanonicalComparison,
    CanonicalFigure,
    CanonicalMetric,
    CanonicalRow,
)
from paribus.analysis.columns import read_columns
from paribus.analysis.summary import header_of, summarise
from paribus.contract import Metric, Result, Scoring, Status
from paribus.store.reader import CaseLabels, RunReader

_TIMES = ("wall_clock", "timestamp")
# The last digits of a statistic depend on the build of NumPy and SciPy.
_DIGITS = 10


def canonical_of(run: RunReader) -> Canonical:
    findings = summarise(read_columns(run))
    header = header_of(findings)
    scoring = header.scoring
    steady = {metric.name: metric for metric in scoring.metrics if _is_steady(metric, scoring)}
    series = [one for one in run.series() if one.position is not None]
    return Canonical(
        format=FORMAT,
        version=VERSION,
        suite=header.suite,
        seed=header.seed,
        repeats=header.repeats,
        primary_metric=findings.primary_metric,
        caveats=scoring.caveats,
        metrics=[_narrowed(metric, CanonicalMetric) for metric in steady.values()],
        arms=[
            CanonicalArm(
                label,
                list(dict.fromkeys(one.model for one in series if one.arm == label)),
                {Status(status): count for status, count in arm.counts.items()},
                {name: _narrowed(arm.metrics[name], CanonicalFigure) for name in steady},
            )
            for label, arm in findings.arms.items()
        ],
        comparisons=[
            _narrowed(one, CanonicalComparison)
            for one in findings.comparisons
            if one.metric in steady
        ],
        cases=list(_cases(run)),
        results=[_row(result, scoring) for result in run.results()],
    )


def _narrowed(source: Any, record: Any) -> Any:
    values = (getattr(source, name) for name in record.__struct_fields__)
    return record(*(round(v, _DIGITS) + 0.0 if isinstance(v, float) else v for v in values))


def _varies(measure: str, scoring: Scoring) -> bool:
    return measure.endswith("_ms") or measure in _TIMES or measure in scoring.volatile


def _is_steady(metric: Metric, scoring: Scoring) -> bool:
    return not any(_varies(term.partition("=")[0], scoring) for term in (*metric.of, *metric.per))


def _cases(run: RunReader) -> Iterator[CanonicalCase]:
    labelled = dict(run.labelled_cases())
    for position, (unit_id, digest) in enumerate(run.current_digests().items()):
        labels = labelled.get(position, CaseLabels(unit_id))
        yield CanonicalCase(unit_id, digest.hex(), labels.cluster, labels.tags)


def _row(result: Result, scoring: Scoring) -> CanonicalRow:
    output = msgspec.json.encode(result.output, order="deterministic")
    return CanonicalRow(
        **{name: getattr(result, name) for name in CanonicalRow.__struct_fields__[:9]},
        witnesses=tuple(one for one in result.witnesses if not one.startswith("logs/")),
        measures={k: value for k, value in result.measures.items() if not _varies(k, scoring)},
        output_sha256=None if result.output is None else hashlib.sha256(output).hexdigest(),
    )
