"""Puts the set together, and refuses one that has drifted from the schema."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import msgspec

from paribus.errors import InputError
from paribus.suites.cache.build.families import FOLDER, family_rows
from paribus.suites.cache.build.pairs import Row, digest
from paribus.suites.cache.proofs import context_that_matters
from paribus.suites.cache.quotas import drift
from paribus.suites.cache.rows import pair_case


def built_in_rows(folder: Path = FOLDER) -> list[Row]:
    rows = family_rows(folder)
    cases = [pair_case(fields.pop("id"), fields) for fields in msgspec.to_builtins(rows)]
    faults = [
        *drift(cases),
        *_repeats("the id", (row.id for row in rows)),
        *_repeats("the pair", map(_pair_of, rows)),
    ]
    if faults:
        raise InputError(
            f"the rows in {folder} have drifted from schema.py; correct the rows or the quotas: "
            + "; ".join(faults)
        )
    return rows


def mixed(parts: Iterable[list[Row]]) -> list[Row]:
    """The families are shuffled, so that the first rows of a set are a fair sample of it."""
    return sorted((row for part in parts for row in part), key=lambda row: digest(row.cluster))


def _pair_of(row: Row) -> str:
    pair = [row.query_a, row.query_b, *map(context_that_matters, (row.context_a, row.context_b))]
    return msgspec.json.encode(pair).decode()


def _repeats(what: str, values: Iterable[str]) -> list[str]:
    return [f"{what} {value} is repeated" for value, count in Counter(values).items() if count > 1]
