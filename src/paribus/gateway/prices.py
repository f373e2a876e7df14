"""What a call costs: by the user's rate card, or else by genai-prices. Unknown is None."""

from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, structs

from paribus.gateway.models import Endpoint
from paribus.gateway.records import Charge, Rates, Usage
from paribus.gateway.tables import read_entry, read_sections

_Rate = Annotated[float, Meta(ge=0, le=1e9)]


class _CardEntry(Struct, frozen=True):
    input: _Rate
    output: _Rate
    cache_read: _Rate | None = None
    cache_write: _Rate | None = None
    cache_write_1h: _Rate | None = None


def read_rate_card(path: Path | None) -> dict[str, Rates]:
    if path is None:
        return {}
    return {
        name: Rates(
            "rate_card", **structs.asdict(read_entry(_CardEntry, path, "models", name, values))
        )
        for name, values in read_sections(path, "models")["models"].items()
    }


class Prices:
    def __init__(self, card: dict[str, Rates]) -> None:
        self._card = card
        self._listed: dict[tuple[tuple[str, str], ...], tuple[str, Any] | None] = {}

    def knows(self, endpoint: Endpoint) -> bool:
        """The first model that is not on the card loads genai-prices, which takes a second."""
        return self.charge(endpoint, Usage()) is not None

    def charge(self, endpoint: Endpoint, usage: Usage) -> Charge | None:
        names = (endpoint.model, endpoint.model_id, *endpoint.aliases)
        on_card = next((self._card[name] for name in names if name in self._card), None)
        rates = on_card or self._listed_rates(endpoint.price_ids, usage.prompt)
        return Charge(_cost(usage, rates), rates) if rates else None

    def _listed_rates(self, ids: tuple[tuple[str, str], ...], prompt_tokens: int) -> Rates | None:
        if ids not in self._listed:
            self._listed[ids] = _look_up(ids)
        if (listed := self._listed[ids]) is None:
            return None
        source, model = listed
        prices = vars(model.get_prices(datetime.now(UTC)))
        rates = {
            kind: _at_tier(prices[f"{kind}_mtok"], prompt_tokens)
            for kind in _CardEntry.__struct_fields__
            if prices.get(f"{kind}_mtok") is not None
        }
        if not any(prices.values()):  # that is how genai-prices lists a free model
            return Rates(source, 0.0, 0.0)
        return Rates(source, **rates) if rates.keys() >= {"input", "output"} else None


def _look_up(ids: tuple[tuple[str, str], ...]) -> tuple[str, Any] | None:
    for provider, model in ids:
        import genai_prices

        try:
            found = genai_prices.calc_price(genai_prices.Usage(), model, provider_id=provider)
        except LookupError:
            continue
        listed_as = f"{found.provider.id}:{found.model.id}"
        return f"genai-prices {genai_prices.__version__} {listed_as}", found.model
    return None


def _at_tier(price: Any, prompt_tokens: int) -> float:
    """A long prompt puts the whole call in a dearer tier."""
    if isinstance(price, Decimal):
        return float(price)
    reached = [tier for tier in price.tiers if prompt_tokens > tier.start]
    return float(max(reached, key=lambda tier: tier.start).price if reached else price.base)


def _cost(usage: Usage, rates: Rates) -> float:
    """Computed from the rates that are stored, so that they always account for the cost."""
    read = rates.input if rates.cache_read is None else rates.cache_read
    write = rates.input if rates.cache_write is None else rates.cache_write
    write_1h = write if rates.cache_write_1h is None else rates.cache_write_1h
    millionths = (
        usage.input * rates.input
        + usage.cache_read * read
        + (usage.cache_write - usage.cache_write_1h) * write
        + usage.cache_write_1h * write_1h
        + usage.output * rates.output
    )
    return round(millionths / 1e6, 12)
