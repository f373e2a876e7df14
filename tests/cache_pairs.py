"""The shipped cache pairs, for tests."""

import json

from paribus.suites.cache.rows import BUILTIN_SETS

SHIPPED = BUILTIN_SETS["pairs"]


def rows_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def markdown_table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(map(str, line)) + " |\n" for line in lines)
