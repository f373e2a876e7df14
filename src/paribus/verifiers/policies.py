"""Rules under which a cached answer may not be served, however alike the queries are."""

from collections.abc import Mapping
from typing import Any

from paribus.verifiers import finding
from paribus.verifiers.finding import BadExpected, Finding, Outcome


class Policy(finding.Settings, frozen=True):
    """`pattern` marks a query that is never cached; `scope` names what a cache is kept for."""

    reason: str = ""
    pattern: str = ""
    scope: tuple[str, ...] = ()


def out_of_scope(policy: Policy, pair: Mapping[str, Any]) -> Finding:
    """WRONG when the contexts differ in a key of the scope."""
    if not (policy.pattern or policy.scope):
        raise BadExpected('verification_payload needs a "pattern", a "scope" or both')
    first, second = (_keyed(pair.get(side)) for side in ("context_a", "context_b"))
    for key in policy.scope:
        if first.get(key) != second.get(key):
            return Finding(Outcome.WRONG, f'the contexts differ in "{key}"')
    return Finding(Outcome.UNDECIDED, "the policy does not apply to this pair")


def _keyed(context: Any) -> Mapping[str, Any]:
    return context if isinstance(context, dict) else {}
