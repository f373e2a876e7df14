"""`paribus export`."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

import click


@click.command()
@click.argument("run", type=Path)
@click.option("--format", "kind", type=click.Choice(["jsonl", "csv", "markdown"]), required=True)
@click.option("--out", type=Path, help="The file to write.  [default: standard output]")
@click.option(
    "--all-attempts", is_flag=True, help="Include retried and outdated rows, oldest first."
)
def export(run: Path, kind: str, out: Path | None, all_attempts: bool) -> None:
    """Write a run's rows, or its report, for other tools."""
    from paribus.reports.rows import write_csv, write_jsonl
    from paribus.store.reader import open_run

    if all_attempts and kind not in ("jsonl", "csv"):
        raise click.UsageError("--all-attempts goes with the jsonl and csv formats")
    with open_run(run) as stored, _destination(out) as file:
        results = partial(stored.results, all_attempts=all_attempts)
        if kind == "jsonl":
            write_jsonl(results(), file)
        elif kind == "csv":
            write_csv(results, file)
        else:
            from paribus.api import compare

            file.write(compare(run)._repr_markdown_())


@contextmanager
def _destination(out: Path | None) -> Iterator[TextIO]:
    from paribus.reports.files import replacing

    if out is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        yield sys.stdout
        sys.stdout.flush()
    else:
        with replacing(out) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            yield file
