"""Fetches the openly licensed sources, each file by commit and checksum."""

import hashlib
import http.client
import io
import tomllib
import urllib.request
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Struct

from paribus.errors import InputError

ORIGIN = "https://raw.githubusercontent.com"
_PINS = Path(__file__).parent.parent / "data" / "downloads.toml"
_TIMEOUT_SECONDS = 60


class Pin(Struct, frozen=True, forbid_unknown_fields=True):
    """`size` and `sha256` are those of the first `lines` lines, if that is set."""

    file: str
    address: str
    size: int
    sha256: str
    lines: int | None = None

    def matches(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256

    def is_in(self, folder: Path) -> bool:
        path = folder / self.file
        try:
            return path.stat().st_size == self.size and self.matches(path.read_bytes())
        except OSError:
            return False


def pins() -> list[Pin]:
    return msgspec.convert(tomllib.loads(_PINS.read_text(encoding="utf-8"))["pin"], list[Pin])


def fetch(pin: Pin, origin: str) -> bytes:
    if not origin.startswith(("https://", "http://")):
        raise InputError(f'--mirror "{origin}" must start with https:// or http://')
    url = f"{origin.rstrip('/')}/{pin.address}"
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as reply:
            content: bytes = reply.read(pin.size + 1)  # one more shows a file that has grown
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise InputError(
            f"cannot download {url}: {error}; run this again to go on, or use --mirror"
        ) from None
    if pin.lines is not None:
        content = b"".join(islice(io.BytesIO(content), pin.lines))
    if not pin.matches(content):
        raise InputError(
            f"{url} does not have the pinned checksum, so it was not saved; "
            "run this again, or use another --mirror"
        )
    return content
