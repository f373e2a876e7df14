"""Imports one file or folder, in the format that the user names."""

from collections.abc import Mapping
from pathlib import Path

from paribus.errors import InputError, unknown_name
from paribus.importers.inspect_ai import read_inspect
from paribus.importers.needle import read_needle
from paribus.importers.promptfoo import read_promptfoo
from paribus.importers.storing import Account, require_no_run, store
from paribus.importers.table import read_scores

_FLAGS = {
    "needle": (),
    "inspect": ("--score", "--across-models"),
    "promptfoo": ("--score", "--across-models"),
    "table": ("--column",),
}


def import_results(
    format_name: str,
    path: Path,
    out: Path,
    *,
    columns: Mapping[str, str] | None = None,
    score: str | None = None,
    across_models: bool = False,
) -> Account:
    """Read all of `path`, and only then write the run."""
    if format_name not in _FLAGS:
        raise InputError(unknown_name("format", format_name, _FLAGS))
    given = {"--column": columns, "--score": score, "--across-models": across_models}
    for flag, value in given.items():
        if value and flag not in _FLAGS[format_name]:
            takers = " and ".join(name for name, flags in _FLAGS.items() if flag in flags)
            raise InputError(f"{flag} is for {takers}, not for {format_name}; leave it out")
    require_no_run(out)
    if format_name == "needle":
        batch = read_needle(path)
    elif format_name == "inspect":
        batch = read_inspect(path, score, across_models)
    elif format_name == "promptfoo":
        batch = read_promptfoo(path, score, across_models)
    else:
        batch = read_scores(path, columns or {})
    return store(batch, format_name, path, out)
