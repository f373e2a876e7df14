"""Tells a provider's outage from an arm's own failure."""

from paribus.contract import Unavailable

_PROVIDER_SDKS = frozenset(
    {"anthropic", "cohere", "google", "groq", "litellm", "mistralai", "openai", "voyageai"}
)
REASON_BY_STATUS = {401: "bad_key", 403: "bad_key", 404: "unknown_model", 429: "rate_limited"}


def as_outage(error: BaseException) -> Unavailable | None:
    """Only a model provider's SDK is believed: any other failed request may be the arm's doing."""
    if isinstance(error, Unavailable):
        return error
    kinds = type(error).__mro__
    if not any(kind.__module__.partition(".")[0] in _PROVIDER_SDKS for kind in kinds):
        return None
    message = f"{type(error).__name__}: {error}"
    if any(kind.__name__ == "APIConnectionError" for kind in kinds):
        return Unavailable(message)
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    if isinstance(status, int) and (status in REASON_BY_STATUS or status >= 500):
        return Unavailable(message, REASON_BY_STATUS.get(status, "provider_unavailable"))
    return None
