"""Compares the built-in caches, and prints the tables of docs/cache-arms.md.

python benchmarks/cache_comparison.py [--sources DIR] [--out FOLDER]
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean

import paribus
from paribus.analysis.thresholds import sweep
from paribus.contract import ACCURACY
from paribus.reports.wording import amount, estimate
from paribus.store.reader import open_run

ARMS = ("exact_match", "lexical", "embedding", "guarded", "gptcache")
METRICS = ("accuracy", "recall", "false_hit_rate")
LIMIT = 0.10


def print_table(head, rows):
    for row in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(row)} |")
    print()


def compare_on(title: str, data: str, out: Path) -> None:
    run = paribus.run("cache", data=data, arms=ARMS, jobs=2, out=out)
    summary = run.summary()
    print(f"### {title}: {summary.cases:,} pairs\n")
    print_table(
        ("Arm, at its default threshold", "Accuracy", "Recall", "False-hit rate"),
        [
            (f"`{label}`", *(estimate(ACCURACY, arm.metrics[name]) for name in METRICS))
            for label, arm in summary.arms.items()
        ],
    )
    with open_run(run.path) as stored:
        choices = sweep(stored, LIMIT).choices
    rows = []
    for choice in choices:
        cells = ["none is safe", "", ""]
        if choice.threshold is not None:
            rates = (choice.held_out.recall, choice.held_out.false_hit_rate)
            cells = [f"{choice.threshold:.4f}", *(estimate(ACCURACY, rate) for rate in rates)]
        rows.append((f"`{choice.arm}`", *cells))
    head = (f"Arm, swept to {LIMIT:.0%}", "Threshold", "Held-out recall", "Held-out false-hit rate")
    print_table(head, rows)


def print_by_source(run: paribus.Run) -> None:
    scores = defaultdict(lambda: defaultdict(list))
    for result in run.results():
        scores[result.tags["source"]][result.arm].append(result.accuracy)
    print_table(
        ("Accuracy by source", "Pairs", *(f"`{arm}`" for arm in ARMS)),
        [
            (
                source,
                f"{len(arms[ARMS[0]]):,}",
                *(amount(ACCURACY, mean(arms[arm])) for arm in ARMS),
            )
            for source, arms in sorted(scores.items())
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sources", type=Path, help="public data to build a second set from")
    parser.add_argument("--out", type=Path, help="keep the runs here, and resume them")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.out or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        compare_on("The built-in set", "builtin:pairs", folder / "builtin")
        if given.sources:
            mixed = folder / "mixed.jsonl"
            build = ["data", "build", "cache", "--sources", given.sources, "--out", mixed]
            subprocess.run([sys.executable, "-m", "paribus", *build], check=True, stdout=sys.stderr)
            if not (folder / "mixed").exists():  # it holds the built-in rows, which need not rerun
                shutil.copytree(folder / "builtin", folder / "mixed")
            compare_on("The set built with public data", str(mixed), folder / "mixed")
            print_by_source(paribus.load(folder / "mixed"))


if __name__ == "__main__":
    main()
