"""Finds a provider's outage in the message that another tool kept."""

import re

from paribus.arms.outages import is_overflow, outage_reason

_HTTP_STATUS = re.compile(
    r"(?:error code|api (?:call )?error|status(?: code)?|http(?: error)?|^error)"
    r"[\s:=\[(]*([45]\d\d)\b",
    re.IGNORECASE,
)
_RATE_LIMIT = re.compile(r"rate.?limit|quota", re.IGNORECASE)
_OWN_FAULT = re.compile(r"response truncated|model refused|(?-i:BadRequest)", re.IGNORECASE)


def outage_in(message: str) -> str | None:
    """The reason code of a failed call to a model, or None when the caller was at fault."""
    if found := _HTTP_STATUS.search(message):
        return outage_reason(int(found[1]), message)
    # With no status, the words alone decide, as they do for a 400.
    if reason := outage_reason(400, message):
        return reason
    if _RATE_LIMIT.search(message):
        return "rate_limited"
    if is_overflow(400, message) or _OWN_FAULT.search(message):
        return None
    return "provider_unavailable"
