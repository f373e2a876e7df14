"""What the importers' tests share."""

import json
from pathlib import Path

import paribus
from paribus.importers.formats import import_results

FIXTURES = Path(__file__).parent / "importers" / "fixtures"


def imported(format_name, path, out="run", **choices):
    """The account of an import into the current folder, and its rows."""
    account = import_results(format_name, Path(path), Path(out), **choices)
    return account, list(paribus.load(out).results())


def outcomes(rows):
    return {row.unit_id: (row.status, row.reason, row.accuracy) for row in rows}


def warned(account):
    return "\n".join(f"{one.code}: {one.message}" for one in account.warnings)


def fixture_json(name):
    return json.loads((FIXTURES / name).read_text())
