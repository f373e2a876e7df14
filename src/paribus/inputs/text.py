"""Text files in any common encoding, with every kind of line end turned into a line feed."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from paribus.errors import InputError
from paribus.inputs import limits
from paribus.inputs.encoding import detect_encoding
from paribus.inputs.files import open_bytes, require_size

BYTE_ORDER_MARK = "\ufeff"


def read_text(path: Path) -> str:
    """Read a whole text file, gzipped or not."""
    return TextFile(path, detect_encoding(path, limits.IN_MEMORY_BYTES)).read()


@dataclass(frozen=True)
class TextFile:
    """A file whose encoding is known, and which can be read any number of times."""

    path: Path
    encoding: str

    def start(self, characters: int) -> str:
        with self._open() as stream:
            return stream.read(characters).lstrip(BYTE_ORDER_MARK)

    def read(self) -> str:
        with self._open() as stream:
            require_size(self.path, self.path.stat().st_size, limits.IN_MEMORY_BYTES)
            text = stream.read(limits.IN_MEMORY_BYTES + 1)
        require_size(self.path, len(text), limits.IN_MEMORY_BYTES)
        return text.lstrip(BYTE_ORDER_MARK)

    def lines(self) -> Iterator[str]:
        """Stream the lines, each with its line end."""
        longest = limits.LINE_CHARACTERS
        with self._open() as stream:
            number = 0
            while line := stream.readline(longest + 1):
                number += 1
                if len(line) > longest:
                    raise InputError(
                        f"{self.path}, line {number}: is longer than the limit of {longest:,} "
                        "characters; put each row on a line of its own"
                    )
                yield line.lstrip(BYTE_ORDER_MARK) if number == 1 else line

    @contextmanager
    def _open(self) -> Iterator[io.TextIOWrapper]:
        with open_bytes(self.path) as raw, io.TextIOWrapper(raw, self.encoding) as stream:
            try:
                yield stream
            except UnicodeDecodeError as error:
                raise InputError(
                    f"{self.path}: changed while it was being read; try again once it is complete"
                ) from error
