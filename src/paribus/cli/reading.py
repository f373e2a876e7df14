"""`paribus compare`, `show` and `report`."""

from pathlib import Path

import click

from paribus.cli.flags import together
from paribus.cli.output import json_flag, print_blocks, print_findings

_question_flags = together(
    click.option("--baseline", metavar="ARM", help="Compare with this arm.  [default: the first]"),
    click.option("--cluster", metavar="TAG|none", help="The tag that marks related cases."),
    click.option("--by", metavar="TAG", help="Compare within each value of a tag, or each model."),
    click.option("--metric", metavar="NAME", help="Give the verdict on this metric."),
)


@click.command()
@click.argument("runs", type=Path, nargs=-1, required=True, metavar="RUN...")
@_question_flags
@json_flag
def compare(runs: tuple[Path, ...], as_json: bool, **choices: str | None) -> None:
    """Give the paired verdict of a run, or of several on the same cases."""
    from paribus import api

    print_findings(api.compare(*runs, **choices), as_json)


@click.command()
@click.argument("run", type=Path)
@click.argument("unit", required=False)
@click.option("--limit", type=click.IntRange(min=1), default=20, help="How many cases to list.")
def show(run: Path, unit: str | None, limit: int) -> None:
    """List the cases worth a look, or show one in full."""
    from paribus.reports.cases import case_document, overview_document
    from paribus.store.reader import open_run

    with open_run(run) as stored:
        print_blocks(
            overview_document(stored, limit) if unit is None else case_document(stored, run, unit)
        )


@click.command()
@click.argument("run", type=Path)
@click.option("--out", type=Path, metavar="FILE", help="[default: RUN/report.html]")
@_question_flags
def report(run: Path, out: Path | None, **choices: str | None) -> None:
    """Write a run's report, as one HTML file that works offline."""
    from paribus.reports.html import summarise_and_report
    from paribus.store.schema import REPORT_NAME

    out = out or run / REPORT_NAME
    summarise_and_report(run, out, **choices)
    click.echo(out)
