import math
from decimal import Decimal

import numpy as np
import pytest

import paribus
from paribus import Verdict
from paribus.contract import ArmFault
from paribus.suites.cache.arms import word_overlap
from paribus.suites.cache.decision import checked


def test_the_controls_on_real_paws_pairs(project, public_data):
    arms = "--arm always_hit --arm exact_match --arm lexical"
    summary = project.json(f"run cache --data {public_data}/pairs/paws_x/dev-en.tsv {arms}")
    metrics = summary["arms"]["always_hit"]["metrics"]
    assert (metrics["precision"]["value"], metrics["precision"]["n"]) == (0.437, 1000)
    assert metrics["f1"]["value"] == pytest.approx(2 * 437 / (2 * 437 + 563))
    assert summary["arms"]["always_hit"]["residue"] == {"false_hit": 563}
    assert summary["arms"]["exact_match"]["metrics"]["precision"]["value"] is None


def test_an_arm_sees_the_pair_and_nothing_that_hints_at_the_label(project):
    def snoop(pair):
        names = [name for name in dir(pair) if not name.startswith("_")]
        return Verdict(True, tier_used=f"{names} {pair.context_b} {pair.answer_a}")

    row = {"query_a": "a", "query_b": "b", "label": "EQUIV", "context_b": {"u": 1}, "answer_a": "x"}
    (result,) = paribus.run("cache", data=[row], arms=[snoop]).results()
    assert result.measures["tier_used"] == (
        "['answer_a', 'context_a', 'context_b', 'query_a', 'query_b'] {'u': 1} x"
    )


@pytest.mark.parametrize(
    "output",
    [
        *(None, 1, 0, "HIT", 0.9, {"is_hit": True}, Verdict(1), Verdict(None)),
        *(Verdict(True, decision_ms=bad) for bad in (-1, math.inf, math.nan, "3", True)),
        *(Verdict(True, cost_usd=bad) for bad in (-0.01, math.inf, math.nan, 10**400)),
        *(
            Verdict(True, confidence=math.nan),
            Verdict(True, tier_used=""),
            Verdict(True, tier_used=2),
        ),
    ],
)
def test_nonsense_is_bad_output(output):
    with pytest.raises(ArmFault) as raised:
        checked(output)
    assert raised.value.reason == "bad_output"


def test_numpy_and_decimal_values_are_fine():
    verdict = Verdict(np.float32(0.5) > 0, np.float32(-0.5), np.int64(2), Decimal("0.25"))
    assert checked(verdict) == {
        "is_hit": True,
        "confidence": -0.5,
        "decision_ms": 2,
        "cost_usd": 0.25,
    }


def test_cost_and_tiers_add_up_and_an_unknown_cost_is_not_zero(project):
    project.write_pairs(10)

    def tiered(pair):
        cheap = pair.query_a == pair.query_b
        return Verdict(cheap, cost_usd=0 if cheap else 0.002, tier_used="exact" if cheap else "llm")

    arms = paribus.run("cache", data="pairs.jsonl", arms=[tiered, "lexical"]).summary().arms
    assert arms["tiered"].metrics["cost_usd"].value == pytest.approx(0.01)
    assert arms["tiered"].metrics["cost_usd_per_1000"].value == pytest.approx(1)
    assert arms["tiered"].tallies["tier_used"] == {"exact": 5, "llm": 5}
    assert arms["lexical"].metrics["cost_usd"].value is None


def test_word_overlap_ignores_case_and_punctuation_and_reads_chinese():
    assert word_overlap("What's the TIME?", "what's the time") == 1
    assert word_overlap("a b c", "a b d") == 0.5
    assert word_overlap("今天天气", "明天天气") == 0.5
    assert (word_overlap("?", "?"), word_overlap("?", "!")) == (1, 0)
