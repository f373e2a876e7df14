"""Telling title rows, the header and the data apart at the top of a grid of cells."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from paribus.inputs.cells import as_flag
from paribus.inputs.headers import Matcher

NumberedCells = tuple[int, list[Any]]

SAMPLE_ROWS = 60

_NUMBER = re.compile(r"[-+]?[\d.,]+")
_NAME = re.compile(r"[\w #()/.-]{0,40}(?<!\.)")


def is_empty(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def used_width(cells: Sequence[object]) -> int:
    """The number of cells, not counting empty ones at the end."""
    width = len(cells)
    while width and is_empty(cells[width - 1]):
        width -= 1
    return width


def take_sample(rows: Iterable[NumberedCells]) -> list[NumberedCells]:
    return list(islice((row for row in rows if used_width(row[1])), SAMPLE_ROWS))


def find_start(sample: Sequence[NumberedCells], matcher: Matcher) -> tuple[int, bool]:
    """The index of the first row after any titles, and whether it has headers that we know."""
    filled = [sum(not is_empty(cell) for cell in cells) for _, cells in sample]
    usual = sorted(filled)[len(filled) // 2]
    first_wide = next(index for index, count in enumerate(filled) if count > usual / 2)
    known = [matcher.count_known(cells) for _, cells in sample]
    # One known word further down may be a mere value; two are a header.
    if max(known) >= 2:
        return known.index(max(known)), True
    for index in range(first_wide + 1):
        if known[index] and (index == first_wide or filled[index] > 1):
            return index, True
    return first_wide, False


def looks_like_header(sample: Sequence[NumberedCells]) -> bool:
    """Whether the first row is made of names, and differs in shape from the rows below."""
    first, *rest = ([str(cell).strip() for cell in cells] for _, cells in sample)
    if len(first) > 1 and first == [str(number) for number in range(len(first))]:
        return True  # What pandas writes for unnamed columns.
    if not rest or any(_is_value(cell) or not _NAME.fullmatch(cell) for cell in first):
        return False
    single_words = not any(" " in cell for cell in first)
    for position, name in enumerate(first):
        column = [cells[position] for cells in rest if position < len(cells) and cells[position]]
        if not name or not column:
            continue
        counts = Counter(cell.casefold() for cell in column)
        is_category = 2 <= len(counts) <= len(column) / 3 and name.casefold() not in counts
        is_prose = single_words and all(" " in cell for cell in column)
        if is_category or is_prose or all(map(_is_value, column)):
            return True
    return False


def _is_value(cell: str) -> bool:
    return as_flag(cell) is not None or _NUMBER.fullmatch(cell) is not None
