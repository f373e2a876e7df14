"""Measure the false verdicts, coverage and power of paribus's statistics on simulated experiments.

    python benchmarks/error_rates.py

Prints a Markdown table, and exits 1 if a setting misses a target.
"""

import argparse
import math
import sys
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from paribus.analysis.stats import (
    Estimate,
    PairedTest,
    compare_ratios,
    estimate_ratio,
    holm,
)

Floats = NDArray[np.float64]
Labels = NDArray[np.int64]

MOST_FALSE_VERDICTS = 0.06
LEAST_COVERAGE = 0.93
SIZES = (10, 30, 100, 1000)
RATES = (0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99)
TRUE_GAP = 0.15
PROPORTION = (0.0, 1.0)

# Shares of the variance of a trial's latent difficulty. The rest is the trial's own luck.
CASE_SHARE = 0.3
CLUSTER_SHARE = 0.2
CLUSTER_BY_ARM_SHARE = 0.1


@dataclass(frozen=True)
class Design:
    name: str
    clusters: str = "none"
    repeats: int = 1
    arms: int = 2
    models: int = 1
    precision: bool = False


DESIGNS = (
    Design("independent"),
    Design("equal clusters", clusters="equal"),
    Design("unequal clusters", clusters="unequal"),
    Design("3 repeats", repeats=3),
    Design("3 repeats, unequal clusters", clusters="unequal", repeats=3),
    Design("3 arms, Holm", arms=3),
    Design("n cases × 10 models", models=10),
    Design("precision", precision=True),
    Design("precision, unequal clusters", clusters="unequal", precision=True),
)


@dataclass(frozen=True)
class Outcome:
    false_verdicts: float
    arm_coverage: float
    null_coverage: float
    gap_coverage: float
    power: float

    @property
    def meets_targets(self) -> bool:
        coverage = min(self.arm_coverage, self.null_coverage, self.gap_coverage)
        return self.false_verdicts <= MOST_FALSE_VERDICTS and coverage >= LEAST_COVERAGE


def groupings_for(design: Design, units: int) -> list[Labels]:
    position = np.arange(units)
    if design.models > 1:
        return [position // design.models, position % design.models]
    if design.clusters == "none":
        return []
    count = round(2 * math.sqrt(units))
    if design.clusters == "equal":
        return [position % max(size for size in range(1, count + 1) if units % size == 0)]
    # The k-th largest cluster has about 1/k of the units of the largest.
    shares = 1 / np.arange(1, count + 1)
    sizes = 1 + ((units - count) * shares / shares.sum()).astype(np.int64)
    sizes[0] += units - sizes.sum()
    return [np.repeat(np.arange(count), sizes)]


def draw_scores(
    random: np.random.Generator, rates: Floats, units: int, groupings: list[Labels], repeats: int
) -> Floats:
    """Each arm's mean score on each unit. An arm passes a trial with exactly its rate."""
    arms = rates.size
    latent = math.sqrt(CASE_SHARE) * random.standard_normal((1, units))
    luck_share = 1 - CASE_SHARE
    for labels in groupings:
        count = labels.max() + 1
        shared = math.sqrt(CLUSTER_SHARE) * random.standard_normal((1, count))
        by_arm = math.sqrt(CLUSTER_BY_ARM_SHARE) * random.standard_normal((arms, count))
        latent = latent + (shared + by_arm)[:, labels]
        luck_share -= CLUSTER_SHARE + CLUSTER_BY_ARM_SHARE
    trials = latent + math.sqrt(luck_share) * random.standard_normal((repeats, arms, units))
    scores: Floats = (trials < special.ndtri(rates)[:, None]).mean(axis=0)
    return scores


def draw_denominators(
    random: np.random.Generator, design: Design, shape: tuple[int, ...]
) -> Floats:
    """For precision, the units that each arm calls a hit: about 70% for the baseline, else 30%."""
    if not design.precision:
        return np.ones(shape)
    eagerness = np.array([0.7] + [0.3] * (shape[0] - 1))[:, None]
    hits = random.random(shape[1]) + 0.2 * random.standard_normal(shape) < eagerness
    return hits.astype(np.float64)


def covers(result: Estimate | PairedTest, truth: float) -> float:
    """NaN when no interval is given, so that giving none cannot count as covering."""
    if result.low is None or result.high is None:
        return math.nan
    return float(result.low <= truth <= result.high)


def significant(p: float | None) -> bool:
    return p is not None and p < 0.05


def one_experiment(
    random: np.random.Generator, design: Design, units: int, groupings: list[Labels], rate: float
) -> tuple[float, ...]:
    """Compare a baseline with arms that are as good, and with a last one that truly differs."""
    gap = TRUE_GAP if rate <= 0.5 else -TRUE_GAP
    rates = np.array([rate] * design.arms + [rate + gap])
    scores = draw_scores(random, rates, units, groupings, design.repeats)
    counted = draw_denominators(random, design, scores.shape)
    passed = scores * counted
    # With denominators of 1 these two functions are compare_means and estimate_mean.
    *equal, different = (
        compare_ratios(passed[0], counted[0], passed[arm], counted[arm], groupings, PROPORTION)
        for arm in range(1, rates.size)
    )
    baseline = estimate_ratio(passed[0], counted[0], groupings, PROPORTION)
    found = significant(holm([different.p] + [test.p for test in equal[1:]])[0])
    return (
        any(significant(p) for p in holm([test.p for test in equal])),
        covers(baseline, rate),
        covers(equal[0], 0.0),
        covers(different, gap),
        found and (different.difference or 0.0) * gap > 0,
    )


def simulate(design: Design, cases: int, runs: int, seed: int) -> Outcome:
    units = cases * design.models
    random = np.random.default_rng([seed, units, *design.name.encode()])
    groupings = groupings_for(design, units)
    experiments = [
        one_experiment(random, design, units, groupings, rate)
        for rate in RATES
        for _ in range(runs)
    ]
    return Outcome(*np.nanmean(experiments, axis=0))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=400, help="experiments at each true rate")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(
        "| Setting | n | False verdicts | Covers one arm | Covers no gap | Covers a gap | Power |"
    )
    print("| --- |" + " ---: |" * 6)
    missed = []
    for design in DESIGNS:
        for cases in SIZES:
            outcome = simulate(design, cases, options.runs, options.seed)
            figures = " | ".join(f"{share:.1%}" for share in vars(outcome).values())
            print(f"| {design.name} | {cases} | {figures} |", flush=True)
            if not outcome.meets_targets:
                missed.append(f"{design.name}, n = {cases}")
    for setting in missed:
        print(f"missed a target: {setting}", file=sys.stderr)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
