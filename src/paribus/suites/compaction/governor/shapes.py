"""A line's shape: the line in lower case, with every digit a 0 and no colour codes.

Rules look at each distinct shape once, and search all of them in one call. That, and doing what
must be done for every line inside `map` and `bytes` methods, is what makes the governor fast.
"""

import re
from collections.abc import Callable, Iterable, Iterator

_TO_SHAPE = bytes.maketrans(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZ123456789", b"abcdefghijklmnopqrstuvwxyz000000000"
)
_ESCAPE = re.compile(rb"\x1b\[[0;?]*+[mkgjh]")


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
        self, stems: Iterable[bytes], counts: Callable[[bytes, int], object] | None = None
    ) -> Iterator[bytes]:
        """The shapes that hold a stem, at a place in `text` which `counts` accepts."""
        text = self.text
        find, rfind = text.find, text.rfind
        for stem in stems:
            at = find(stem)
            while at >= 0:
                if counts is None or counts(text, at):
                    end = find(b"\n", at + 1)
                    yield text[rfind(b"\n", 0, at + 1) + 1 : end]
                    at = find(stem, end)
                else:
                    at = find(stem, at + 1)
