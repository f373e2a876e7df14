from collections import Counter

import pytest

from cache_pairs import SHIPPED, markdown_table, rows_of
from paribus.suites.cache import schema
from support import ROOT


def schema_tables():
    kinds = Counter(row["kind"] for row in rows_of(SHIPPED))
    labels = [f"{name} ({'HIT' if is_hit else 'MISS'})" for name, is_hit in schema.LABELS.items()]
    totals = [sum(column) for column in zip(*schema.DOMAIN_QUOTAS.values(), strict=True)]
    domains = {**schema.DOMAIN_QUOTAS, "all": totals}
    easy = (
        f"A HIT with an overlap of {schema.EASY_HIT_OVERLAP} or more, "
        f"or a MISS with {schema.EASY_MISS_OVERLAP} or less."
    )
    choices = {
        "label": schema.LABELS,
        "difficulty": schema.DIFFICULTIES,
        "construction_method": schema.CONSTRUCTION_METHODS,
        "verification_method": schema.VERIFICATION_METHODS,
    }
    return [
        markdown_table(
            ["domain", *labels, "all"], [[name, *row, sum(row)] for name, row in domains.items()]
        ),
        markdown_table(["difficulty", "rows"], schema.DIFFICULTY_QUOTAS.items()),
        markdown_table(["construction_method", "rows"], schema.CONSTRUCTION_QUOTAS.items()),
        markdown_table(
            ["kind", "label", "hard", "rows", "meaning"],
            [
                [name, kind.label, "yes" if kind.is_hard else "no", kinds[name], kind.meaning]
                for name, kind in schema.KINDS.items()
            ],
        ),
        markdown_table(
            ["difficulty", "rule"],
            [
                ["hard", "The kind is hard: the words are no guide."],
                ["easy", f"{easy} Word matching gets it right."],
                ["medium", "Any other pair: the queries have to be understood."],
            ],
        ),
        markdown_table(
            ["field", "values"], [[name, ", ".join(values)] for name, values in choices.items()]
        ),
        markdown_table(
            ["source", "credit", "most rows"],
            [
                [name, one.credit, ", ".join(f"{n} {kind}" for kind, n in one.quotas.items())]
                for name, one in schema.SOURCES.items()
            ],
        ),
    ]


@pytest.mark.parametrize("table", schema_tables(), ids=lambda table: table.split("\n")[0])
def test_the_page_has_the_table_that_the_schema_gives(table):
    page = (ROOT / "docs" / "cache-data.md").read_text(encoding="utf-8")
    if f"\n{table}\n" not in page:
        pytest.fail(f"docs/cache-data.md should have this table:\n{table}")
