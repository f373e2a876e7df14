"""A line's shape: the line in lower case, with every digit a 0 and no colour codes.

Rules look at each distinct shape once, and search all of them in one pass. That, and doing what
must be done for every line inside `map` and `bytes` methods, is what makes the governor fast.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from ahocorasick_rs import BytesAhoCorasick

_TO_SHAPE = bytes.maketrans(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZ123456789", b"abcdefghijklmnopqrstuvwxyz000000000"
)
_ESCAPE = re.compile(rb"\x1b\[[0;?]*+[mkgjh]")
_WINDOW_BYTES = 1 << 16  # bounds the list of matches that one search returns


class Stems:
    """Literal strings to search for together."""

    def __init__(self, stems: Iterable[bytes]) -> None:
        self._stems = list(stems)
        self._overlap = max(map(len, self._stems)) - 1
        self._search = BytesAhoCorasick(self._stems).find_matches_as_indexes

    def places(self, text: bytes) -> Iterator[tuple[bytes, int]]:
        """Each stem found and where it starts, roughly in order. A few may come twice."""
        stems = self._stems
        for offset in range(0, len(text), _WINDOW_BYTES):
            window = text[offset : offset + _WINDOW_BYTES + self._overlap]
            for stem, start, _ in self._search(window, overlapping=True):
                yield stems[stem], offset + start


class Shapes:
    """`distinct` lists the shapes in order of appearance; `of_line` indexes it for each line."""

    def __init__(self, data: bytes) -> None:
        shapes = data.translate(_TO_SHAPE).splitlines()
        numbers: dict[bytes, int] = {}
        number = numbers.setdefault
        self.of_line = [number(shape, len(numbers)) for shape in shapes]
        self.distinct = list(numbers)
        self.text = b"\n".join([b"", *self.distinct, b""])
        if b"\x1b" in self.text:
            self.text = _ESCAPE.sub(b"", self.text)
            self.distinct = self.text.split(b"\n")[1:-1]

    def having(
        self, stems: Stems, counts: Callable[[bytes, int], bool] | None = None
    ) -> set[bytes]:
        """The shapes that hold a stem, at a place in `text` which `counts` accepts."""
        text, found = self.text, set()
        start = end = 0
        for _, at in stems.places(text):
            if not start <= at < end and (counts is None or counts(text, at)):
                # A stem may begin with the line feed before its line.
                start, end = text.rfind(b"\n", 0, at + 1), text.find(b"\n", at + 1)
                found.add(text[start + 1 : end])
        return found
