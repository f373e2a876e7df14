"""Lays out what `paribus sweep` chose."""

from collections.abc import Iterator

from paribus.analysis.thresholds import Choice, Half, Sweep, clusters_needed
from paribus.contract import ACCURACY
from paribus.reports.document import Block, Paragraph, Table
from paribus.reports.wording import amount, estimate

_HEAD = ("arm", "clusters", "cases", "recall", "false-hit rate")


def sweep_document(found: Sweep) -> Iterator[Block]:
    limit = found.max_false_hit_rate
    rows = []
    for choice in found.choices:
        if choice.threshold is None:
            why = _why_none(choice, limit)
            yield Paragraph(f"{choice.name}: no threshold is safe. {why}", "worse")
            continue
        yield Paragraph(
            f"{choice.name}: hit at a confidence of {choice.threshold!r} or more. With 95% "
            f"confidence its false-hit rate is at most {amount(ACCURACY, choice.bound)}, "
            f"within the limit of {limit * 100:g}%.",
            "better",
        )
        rows.append(_row(choice.name, choice.held_out))
    if rows:
        yield Table("On the clusters that had no part in the choice", _HEAD, rows)


def _row(name: str, half: Half) -> list[str]:
    rates = (estimate(ACCURACY, rate) for rate in (half.recall, half.false_hit_rate) if rate)
    return [name, f"{half.clusters:,}", f"{half.cases:,}", *rates]


def _why_none(choice: Choice, limit: float) -> str:
    if choice.reason == "no_safe_hit":
        return f"Any that serves a true hit may have a false-hit rate over {limit * 100:g}%."
    floor = (
        f"Even at the strictest, the false-hit rate may be as high as "
        f"{amount(ACCURACY, choice.bound)}"
    )
    if choice.reason == "false_hits_stand":
        return f"{floor}, because of crashes or of false hits that have no confidence."
    return (
        f"{floor}. To show {limit * 100:g}% takes at least {2 * clusters_needed(limit):,} "
        "independent MISS pairs, or clusters that hold one, since half are held out."
    )
