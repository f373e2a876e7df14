"""Tells a provider's outage from the system's own failure, by the message that a tool kept."""

import re

from paribus.arms.outages import REASON_BY_STATUS

_HTTP_STATUS = re.compile(
    r"(?:error code|api (?:call )?error|status(?: code)?|http(?: error)?|^error)"
    r"[\s:=\[(]*([45]\d\d)\b",
    re.IGNORECASE,
)
_RATE_LIMIT = re.compile(r"rate.?limit|quota", re.IGNORECASE)
_BAD_KEY = re.compile(r"api key (?:is not set|not valid)|invalid (?:x-)?api.key", re.IGNORECASE)
_OWN_FAULT = re.compile(
    r"response truncated|model refused|maximum context length|context.length.exceeded"
    r"|prompt is too long",
    re.IGNORECASE,
)


def outage_reason(message: str) -> str:
    """The reason code for a call that is known to have failed at the provider."""
    if (status := _http_status(message)) in REASON_BY_STATUS:
        return REASON_BY_STATUS[status]
    if _BAD_KEY.search(message):
        return "bad_key"
    return "rate_limited" if _RATE_LIMIT.search(message) else "provider_unavailable"


def is_outage(message: str) -> bool:
    """Whether a failed call to a model was the provider's doing. A bad request is the caller's."""
    if outage_reason(message) != "provider_unavailable":
        return True
    status = _http_status(message)
    if status is None:
        return not _OWN_FAULT.search(message) and "BadRequest" not in message
    return status >= 500 or status in (402, 408)


def _http_status(message: str) -> int | None:
    found = _HTTP_STATUS.search(message)
    return int(found[1]) if found else None
