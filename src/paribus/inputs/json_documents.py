"""Whole JSON documents."""

import json
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from paribus.errors import InputError
from paribus.inputs import limits
from paribus.inputs.limits import TOO_DEEP, is_too_deep
from paribus.inputs.text import read_text

_WHITESPACE = re.compile(r"\s*")
_JSON_TOKENS = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?|[\[\]{}]|[-+.\w]+')
_SURROGATES = re.compile(r"[\ud800-\udfff]")


def read_json(path: Path) -> Any:
    """Read a file that holds one JSON value."""
    values = parse_json_values(read_text(path), path)
    first = next(values, None)
    if first is None:
        raise InputError(f"{path}: is empty; it should hold a JSON value")
    if second := next(values, None):
        raise InputError(f"{path}, line {second[0]}: a second JSON value starts here; keep one")
    return first[1]


def parse_json_values(
    text: str, path: Path, line: int = 1, on_nan: Callable[[], None] | None = None
) -> Iterator[tuple[int, Any]]:
    """Yield each JSON value in a text that starts at `line`, with the line where it starts.

    NaN is refused unless `on_nan` is given; then it is reported there and read as null.
    """

    def constant(name: str) -> None:
        if name != "NaN" or on_nan is None:
            raise ValueError(name)
        on_nan()

    # The standard decoder is slower than msgspec, but only it shows repeated keys.
    decoder = json.JSONDecoder(
        object_pairs_hook=_object, parse_constant=constant, parse_float=_finite_float
    )
    start = end = 0
    while (next_start := _skip_whitespace(text, end)) < len(text):
        line += text.count("\n", start, next_start)
        start = next_start
        try:
            value, end = decoder.raw_decode(text, start)
            if is_too_deep(value):
                raise ValueError(TOO_DEEP)
            if text.find("\\u", start, end) >= 0:
                json.dumps(value, ensure_ascii=False).encode()
        except json.JSONDecodeError as error:
            line += text.count("\n", start, min(error.pos, len(text.rstrip())))
            raise InputError(
                f"{path}, line {line}: not valid JSON ({error.msg.removesuffix(' at')} at column "
                f"{error.colno}); {_json_remedy(text, error.pos)}"
            ) from error
        except (ValueError, RecursionError) as error:
            offset, problem = _locate_refusal(text, start, allow_nan=on_nan is not None)
            line += text.count("\n", start, offset)
            raise InputError(f"{path}, line {line}: {problem}") from error
        yield line, value


def _json_remedy(text: str, offset: int) -> str:
    if text.startswith(("//", "/*", "#", "```"), offset):
        return "remove comments and Markdown fences, which JSON does not allow"
    return "look for a missing or extra comma, double quote or bracket"


def _skip_whitespace(text: str, offset: int) -> int:
    match = _WHITESPACE.match(text, offset)
    return match.end() if match else offset


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("repeated key")
    return members


def _finite_float(digits: str) -> float:
    number = float(digits)
    if math.isinf(number):
        raise ValueError(digits)
    return number


def _locate_refusal(text: str, start: int, allow_nan: bool) -> tuple[int, str]:
    """Find what was refused in well-formed JSON, since the decoder's hooks get no position."""
    open_keys: list[set[str]] = []
    for match in _JSON_TOKENS.finditer(text, start):
        token = match[0]
        if token in "[{":
            open_keys.append(set())
            if len(open_keys) > limits.NESTING:
                return match.start(), TOO_DEEP
        elif token in "]}":
            del open_keys[-1:]
        elif problem := _token_problem(match[1] or token, allow_nan):
            return match.start(), problem
        elif match[2] and open_keys:
            key = json.loads(match[1])
            if key in open_keys[-1]:
                return match.start(), f'the key "{key}" appears twice in one object; keep one'
            open_keys[-1].add(key)
    return start, TOO_DEEP


def _token_problem(token: str, allow_nan: bool) -> str | None:
    try:
        value = json.loads(token)
    except ValueError:
        return f"cannot read the value that starts with {token[:20]}; write it as text"
    if isinstance(value, str) and (surrogate := _SURROGATES.search(value)):
        return (
            f"\\u{ord(surrogate[0]):04x} is half of a character (a lone surrogate); "
            "complete it or remove it"
        )
    if isinstance(value, float) and (math.isinf(value) or (math.isnan(value) and not allow_nan)):
        return f"{token[:20]} is not a finite number; write a number or null"
    return None
