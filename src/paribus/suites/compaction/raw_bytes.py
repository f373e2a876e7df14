"""Carries output that is not valid UTF-8 through text and JSON without changing a byte."""

import base64

Packed = str | dict[str, str]


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def pack(text: str) -> Packed:
    """The text itself, or `{"base64": ...}` when JSON cannot hold it."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return {"base64": base64.b64encode(to_bytes(text)).decode()}
    return text


def unpack(packed: Packed) -> str:
    if isinstance(packed, str):
        return packed
    return to_text(base64.b64decode(packed["base64"], validate=True))


def readable(text: str) -> str:
    """For people: each stray byte is spelled as an escape such as \\xff."""
    return to_bytes(text).decode(errors="backslashreplace")
