"""The bytes of a user's file, unpacked if it is gzip."""

import gzip
import io
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from paribus.errors import InputError
from paribus.inputs import limits

_GZIP_MAGIC = b"\x1f\x8b"


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    """Open a file. Failures while it is being read become messages too."""
    try:
        _require_regular_file(path)
        with path.open("rb") as raw:
            if raw.peek(2).startswith(_GZIP_MAGIC):
                with gzip.GzipFile(fileobj=raw) as unpacked:
                    yield unpacked
            else:
                yield raw
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(
            f"{path}: the gzip data is damaged or cut short; copy or compress the file again"
        ) from error
    except FileNotFoundError as error:
        raise InputError(f"{path}: there is no such file; check the path") from error
    except OSError as error:
        raise InputError(
            f"{path}: cannot be read ({error.strerror or error}); check the path and permissions"
        ) from error


def is_gzip(path: Path) -> bool:
    with open_bytes(path) as stream:
        return isinstance(stream, gzip.GzipFile)


def read_start(path: Path, size: int) -> bytes:
    with open_bytes(path) as stream:
        return stream.read(size)


def read_chunks(path: Path, limit: int) -> Iterator[bytes]:
    """Stream a file, and refuse it once it is known to be over the limit."""
    with open_bytes(path) as stream:
        require_size(path, path.stat().st_size, limit)
        total = 0
        while chunk := stream.read(limits.MIB):
            total += len(chunk)
            require_size(path, total, limit)
            yield chunk


def require_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"{path}: holds more than {limits.size_in_words(limit)}, the limit for this kind of "
            f"file; split it (JSON Lines and CSV may hold "
            f"{limits.size_in_words(limits.STREAMED_BYTES)})"
        )


def _require_regular_file(path: Path) -> None:
    try:
        mode = path.stat().st_mode
    except ValueError as error:
        raise InputError(f"{str(path)!r} is not a possible file name; check the path") from error
    if stat.S_ISDIR(mode):
        raise InputError(f"{path}: is a folder; name a file inside it")
    # Files are read more than once, which a pipe does not allow.
    if not stat.S_ISREG(mode):
        raise InputError(f"{path}: is a pipe or a device; save the data to a file first")
