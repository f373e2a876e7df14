"""Working out how a delimited text file separates and quotes its cells."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from paribus.inputs.headers import Matcher
from paribus.inputs.layout import NumberedCells, find_start, take_sample
from paribus.inputs.text import TextFile

QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')

# A tie goes to the separator that is rarest in prose.
_SEPARATORS = "\t;|,"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)
_TAB_CELL = rf'(?:{QUOTED_CELL.pattern}|[^"\t]*+)'
_WELL_QUOTED_TAB_LINE = re.compile(rf"{_TAB_CELL}(?:\t{_TAB_CELL})*+\n?")
_SAMPLE_CHARACTERS = 1 << 18


@dataclass(frozen=True)
class Dialect:
    separator: str
    has_separator_line: bool
    space_after_separator: bool
    quotes_are_text: bool


def detect_dialect(file: TextFile, matcher: Matcher) -> Dialect:
    start = file.start(_SAMPLE_CHARACTERS)
    declared = _SEPARATOR_LINE.match(start)
    if declared and declared[1] not in '" ':
        separators = declared[1]
        start = start[declared.end() - 1 :]
    else:
        declared = None
        separators = _SEPARATORS
    samples = {separator: _sample(start, separator) for separator in separators}
    separator = max(separators, key=lambda separator: _fit(samples[separator], matcher))
    sample = samples[separator]
    if not sample:
        return Dialect(separator, bool(declared), False, False)
    index, has_known_header = find_start(sample, matcher)
    number, first = sample[index]
    spaced = has_known_header and len(first) > 1 and all(cell[:1] == " " for cell in first[1:])
    width = len(first) if has_known_header else _usual_width(sample)[0]
    stray_quotes = separator == "\t" and _has_stray_quotes(file, number, width)
    return Dialect(separator, bool(declared), spaced, stray_quotes)


def _sample(start: str, separator: str) -> list[NumberedCells]:
    reader = csv.reader(io.StringIO(start), delimiter=separator)
    quoted = take_sample((reader.line_num - "".join(cells).count("\n"), cells) for cells in reader)
    if separator != "\t":
        return quoted
    # A stray quote near the top would otherwise swallow the sample.
    plain = take_sample(enumerate((line.split("\t") for line in start.split("\n")), 1))
    return max(quoted, plain, key=lambda sample: _usual_width(sample)[::-1])


def _usual_width(sample: list[NumberedCells]) -> tuple[int, float]:
    """The commonest number of cells above one, and the share of rows that have it."""
    widths = Counter(len(cells) for _, cells in sample if len(cells) > 1)
    if not widths:
        return 1, 0.0
    width, count = widths.most_common(1)[0]
    return width, count / len(sample)


def _fit(sample: list[NumberedCells], matcher: Matcher) -> tuple[int, float, int]:
    known = max((matcher.count_known(cells) for _, cells in sample), default=0)
    _, share = _usual_width(sample)
    leftover_quotes = sum(cell.count('"') for _, cells in sample for cell in cells)
    return known if known > 1 else 0, share, -leftover_quotes


def _has_stray_quotes(file: TextFile, first_number: int, width: int) -> bool:
    """Whether a tab-separated file was written with no quoting, though its text has quotes.

    A quoted line break also leaves lines with odd quotes, but those are not whole rows.
    """
    found = False
    for line in islice(file.lines(), max(first_number - 1, 0), None):
        if '"' in line and not _WELL_QUOTED_TAB_LINE.fullmatch(line):
            if line.count("\t") < width - 1 or line.rstrip().count("\t") > width - 1:
                return False
            found = True
    return found
