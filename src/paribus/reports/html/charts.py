"""Charts as inline SVG. The page's style sheet colours them, so they follow its theme."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pygal
from markupsafe import Markup
from pygal.style import Style

from paribus.reports.document import printable

# Narrow enough for a phone at full size; a wide page shows several side by side.
_WIDTH = 400
_LABEL_CHARACTERS = 18
_STYLE = Style(label_font_size=12, major_label_font_size=12, title_font_size=12)
_UNWANTED = ("defs", "desc", "title", "rect")

Format = Callable[[float], str]


class Interval(NamedTuple):
    label: str
    value: float
    low: float | None
    high: float | None
    tone: str


class Axis(NamedTuple):
    title: str
    format: Format


def interval_chart(intervals: Sequence[Interval], axis: Axis) -> Markup:
    """A dot and its interval on each row, against a line at zero."""
    ends = [0.0, *(v for one in intervals for v in one[1:4] if v is not None)]
    rows = {len(intervals) - at: one for at, one in enumerate(intervals)}
    chart = _chart(axis, ends, height=70 + 30 * len(rows), range=(0.4, len(rows) + 0.6))
    chart.y_labels = [{"value": y, "label": _short(one.label)} for y, one in rows.items()]
    for y, one in rows.items():
        if one.low is not None and one.high is not None:
            chart.add("", [(one.low, y), (one.high, y)], show_dots=False)
        else:
            chart.add("", [(one.value, y)], show_dots=False)
        chart.add("", [(one.value, y)], dots_size=5)
    return _svg(chart, [one.tone for one in intervals for _ in range(2)])


def xy_chart(series: Sequence[Sequence[tuple[float, float]]], x: Axis, y: Axis) -> Markup:
    """A line for each series, or a numbered dot for a series of one point."""
    points = [point for line in series for point in line]
    ticks = _ticks([0.0, *(point[1] for point in points)])
    chart = _chart(
        x, [0.0, *(point[0] for point in points)], height=300, range=(ticks[0], ticks[-1])
    )
    chart.y_title = y.title
    chart.y_labels = [{"value": tick, "label": y.format(tick)} for tick in ticks]
    chart.print_labels = True
    for number, line in enumerate(series, start=1):
        if len(line) == 1:
            chart.add("", [{"value": line[0], "label": str(number)}], dots_size=5)
        else:
            chart.add("", list(line), show_dots=False)
    return _svg(chart, [f"s{at % 6}" for at in range(len(series))])


def _chart(axis: Axis, values: Sequence[float], **settings: Any) -> Any:
    ticks = _ticks(values)
    return pygal.XY(
        width=_WIDTH,
        x_title=axis.title,
        x_labels=[{"value": tick, "label": axis.format(tick)} for tick in ticks],
        xrange=(ticks[0], ticks[-1]),
        show_legend=False,
        show_x_guides=True,
        truncate_label=-1,
        margin=8,
        margin_right=24,
        style=_STYLE,
        disable_xml_declaration=True,
        no_prefix=True,
        js=[],
        css=[],
        **settings,
    )


def _ticks(values: Sequence[float]) -> list[float]:
    """Round numbers that span the values. pygal's own are too many for a narrow chart."""
    low, high = min(values), max(values)
    span = high - low or abs(high) or 0.1
    power = 10.0 ** math.floor(math.log10(span / 4))
    step = next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) <= 4.5)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [round(n * step, 12) for n in range(first - (first == last), last + 1)]


def _short(label: str) -> str:
    label = printable(label)
    return label if len(label) <= _LABEL_CHARACTERS else f"…{label[1 - _LABEL_CHARACTERS :]}"


def _svg(chart: Any, classes: Sequence[str]) -> Markup:
    def tidy(root: Any) -> Any:
        """Drop pygal's script, styles and tooltips, and give each series the page's class."""
        for parent in list(root.iter()):
            for child in list(parent):
                if not isinstance(child.tag, str) or child.tag.rpartition("}")[2] in _UNWANTED:
                    parent.remove(child)
            if found := re.match(r"series serie-(\d+)", parent.get("class") or ""):
                parent.set("class", f"series {classes[int(found[1])]}")
        root.attrib.pop("id", None)
        root.set("aria-hidden", "true")
        return root

    chart.add_xml_filter(tidy)
    return Markup(chart.render(is_unicode=True))
