"""Tells from a text's content whether it is a log, and whether every line of it matters."""

import codecs
import re
from collections import Counter

from paribus.suites.compaction.governor.shapes import Shapes
from paribus.suites.compaction.governor.strategies import (
    BUILD_FAMILIES,
    BUILD_OUTPUT,
    REPETITIVE_LOG,
    TEST_FAMILIES,
    TEST_OUTPUT,
    Strategy,
)

MIN_LINES_TO_RECOGNISE = 50
_SAMPLE_LINES = 200
_START_LINES = 30

_JSON_START = re.compile(rb'\s*+(?:\{\s*+["}]|\[\s*+(?:["{\[\]]|[-0.]++\s*+,\s))')
_MARKUP_START = re.compile(rb"\s*+(?:#!/|<\?|<!|<[a-z][\w:-]*+[ >])")
_DIFF = re.compile(rb"\ndiff --git |\n@@ -0|\n--- .*\n\+\+\+ ")
_CODE = re.compile(
    rb"[ \t]*+(?:(?:def|class|import|return|elif|fn|pub|func|let|const|var|package|#include|#define"
    rb"|insert into|assert)\b|from \S++ import |[\w.\[\]\"']++ ?[-+:]?= |[\w.]++\(.*\),?$|[}\])]"
    rb"|</?[a-z][\w:-]*+[ >]|(?:if|for|while|else|try|except|with)\b.*+(?<=:)|//|/\*|@\w|['\"(]"
    rb"|end$)|.*+(?<=[;{,])"
)
_LOG_LINE = re.compile(
    rb".{0,40}?00:00:00|\W{0,2}(?:trace|debug|info|notice|warn|warning|error)\b"
    rb"|\[ *+0++\.0++\] |\++ \w"
)
_SETTING = re.compile(rb"[ \t]*+(?:- )?[\w.-]++(?::(?: \S++)?|=\S*+)$")
_HEADER = re.compile(rb"(?:[^0]|(?<=[a-z_])0++)++")  # names, and no number by itself
_NUMBER = re.compile(rb"0+")


def is_exact_text(shapes: Shapes) -> bool:
    """Source, diffs, JSON and markup, in which a line that repeats is no less needed."""
    first_lines = map(shapes.distinct.__getitem__, shapes.of_line[:_START_LINES])
    start = b"\n".join([b"", *first_lines]).replace(codecs.BOM_UTF8, b"", 1)
    if _JSON_START.match(start) or _MARKUP_START.match(start) or _DIFF.search(start):
        return True
    sample = _sample(shapes)
    return sum(bool(_CODE.match(shape)) for shape in sample) > 0.4 * len(sample)


def strategy_for_content(shapes: Shapes) -> Strategy | None:
    if len(shapes.of_line) < MIN_LINES_TO_RECOGNISE or not (sample := _sample(shapes)):
        return None
    families = Counter(filter(None, TEST_OUTPUT.families_of(sample)))
    for strategy, own in ((TEST_OUTPUT, TEST_FAMILIES), (BUILD_OUTPUT, BUILD_FAMILIES)):
        if sum(families[family] for family in own) >= 0.1 * len(sample):
            return strategy
    if _is_data(sample):
        return None
    log_lines = sum(bool(_LOG_LINE.match(shape)) for shape in sample)
    templates = {_NUMBER.sub(b"0", shape) for shape in sample}
    is_log = log_lines >= 0.3 * len(sample) or len(templates) <= 0.3 * len(sample)
    return REPETITIVE_LOG if is_log else None


def _is_data(sample: list[bytes]) -> bool:
    """Delimited tables and settings files repeat too, but their values are what is read."""
    for delimiter in b",\t|;":
        fields, rows = Counter(shape.count(delimiter) for shape in sample).most_common(1)[0]
        has_header = _HEADER.fullmatch(sample[0]) and sample[0].count(delimiter) == fields
        if fields and rows >= 0.95 * len(sample) and has_header and sample[0] not in sample[1:]:
            return True
    unspaced_rows = sum(b"," in shape and b" " not in shape for shape in sample)
    return unspaced_rows + sum(bool(_SETTING.match(shape)) for shape in sample) > 0.8 * len(sample)


def _sample(shapes: Shapes) -> list[bytes]:
    """Lines spread over the whole text, at a step that keeps no period, without blank ones."""
    count = len(shapes.of_line)
    places = sorted({int(n * 0.6180339887 % 1 * count) for n in range(_SAMPLE_LINES)})
    chosen = range(count) if count <= _SAMPLE_LINES else places
    sample = (shapes.distinct[shapes.of_line[at]] for at in chosen)
    return [shape for shape in sample if shape.strip()]
