"""Lays out the trend of a history."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from paribus.analysis.history import Entry, Point
from paribus.analysis.stats import Estimate
from paribus.contract import Metric
from paribus.reports import wording
from paribus.reports.document import Block, Paragraph, Table


def history_document(entries: Sequence[Entry]) -> Iterator[Block]:
    trends = defaultdict(list)
    for entry in entries:
        for arm, point in entry.arms.items():
            trends[entry.suite, arm, entry.metric].append((entry, point))
    for (suite, arm, name), points in trends.items():
        unit: Any = points[0][0].unit
        metric = Metric(name=name, of=(), unit=unit)
        rows = [
            _row(metric, entry, point, before)
            for (entry, point), before in zip(points, [None, *points], strict=False)
        ]
        head = ("label", "recorded", wording.metric_name(name), "change", "n", "not scored")
        yield Table(f"{suite}: {arm}", head, rows, text_columns=2)
    yield Paragraph("A change here is no verdict. For one: paribus compare OLD NEW", "quiet")


def _row(
    metric: Metric, entry: Entry, point: Point, before: tuple[Entry, Point] | None
) -> list[str]:
    change = ""
    if before is not None and before[0].cases_digest != entry.cases_digest:
        change = "other cases"
    elif before is not None and before[1].value is not None and point.value is not None:
        change = wording.signed(metric, point.value - before[1].value)
    return [
        entry.label,
        entry.recorded_at[:10],
        wording.estimate(metric, Estimate(point.value, point.low, point.high, point.n)),
        change,
        f"{point.n:,}",
        f"{sum(point.counts.values()) - point.counts.get('SCORED', 0):,}",
    ]
