"""Checks a result against its original. It shares no rule or code with what made the result."""

import re

_MARKER = re.compile(rb"\[([1-9]\d*) (repeat|routine line)s? omitted\]\n")
_ALARMS = (b"error", b"fail", b"warn", b"fatal", b"panic", b"exception", b"traceback")
_COLOUR = re.compile(rb"\x1b\[[\d;?]*[mkgjh]")
_FLAG_START = re.compile(rb"""(?:.*[\s'"])?--?(?:[a-z][\w,=-]*)?""", re.DOTALL)
_LOOK_BACK = 80


def is_preserved(lines: list[bytes], result: bytes) -> bool:
    """Whether `result` is the lines in order, but for truly counted omissions of no alarm."""
    omitted: list[bytes] = []
    at = 0
    for line in result.splitlines(keepends=True):
        if at < len(lines) and line == lines[at]:
            at += 1
            continue
        marker = _MARKER.fullmatch(line)
        if marker is None or at == 0:
            return False
        run = lines[at : at + int(marker[1])]
        if marker[2] == b"repeat" and set(run) != {lines[at - 1]}:
            return False
        omitted += run
        at += int(marker[1])
    return at == len(lines) and not _has_alarm(b"".join(omitted).lower())


def _has_alarm(text: bytes) -> bool:
    if b"\x1b" in text:
        text = _COLOUR.sub(b"", text)
    for alarm in _ALARMS:
        # What stands before the word decides, and it is mostly the same from line to line.
        leads = {part[-_LOOK_BACK:] for part in text.split(alarm)[:-1]}
        if not all(map(_FLAG_START.fullmatch, leads)):
            return True
    return False
