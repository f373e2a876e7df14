"""How a set of pairs departs from the quotas in the schema."""

from collections import Counter
from collections.abc import Iterator, Sequence

from paribus.contract import Case
from paribus.suites.cache import schema


def drift(cases: Sequence[Case]) -> Iterator[str]:
    """Every quota of the built-in set that these cases miss."""
    by_domain_and_label = {
        f"{domain} {label}": count
        for domain, counts in schema.DOMAIN_QUOTAS.items()
        for label, count in zip(schema.LABELS, counts, strict=True)
    }
    for names, quotas in (
        (("domain", "label"), by_domain_and_label),
        (("difficulty",), schema.DIFFICULTY_QUOTAS),
        (("construction_method",), schema.CONSTRUCTION_QUOTAS),
    ):
        found = Counter(" ".join(case.tags.get(name, "none") for name in names) for case in cases)
        for value in sorted({*quotas, *found}):
            if found[value] != (quota := quotas.get(value, 0)):
                yield f"{value}: {found[value]} rows, but the quota is {quota}"
    families = Counter(case.cluster for case in cases)
    if len(families) < schema.FEWEST_FAMILIES:
        yield f"{len(families)} families, but at least {schema.FEWEST_FAMILIES} are needed"
    for family, size in families.items():
        if size > schema.LARGEST_FAMILY_SHARE * len(cases):
            yield f"{family}: {size} rows, over {schema.LARGEST_FAMILY_SHARE:.0%} of the set"
    if (misses := sum(map(_is_context_miss, cases))) < schema.FEWEST_CONTEXT_MISSES:
        yield f"{misses} context pairs, but at least {schema.FEWEST_CONTEXT_MISSES} are needed"
    if (languages := {case.tags.get("language") for case in cases}) != set(schema.LANGUAGES):
        yield f"the languages are {sorted(map(str, languages))}, not {sorted(schema.LANGUAGES)}"


def _is_context_miss(case: Case) -> bool:
    pair = case.input
    return bool(
        case.tags.get("kind") == "context"
        and pair["query_a"] == pair["query_b"]
        and pair.get("context_a") != pair.get("context_b")
    )
