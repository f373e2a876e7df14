"""How well each memory finds the deciding item of the built-in decision tasks.

    python benchmarks/memory_recall.py [--commits FILE | --host CLONE] [--hindsight URL]

Prints the table in docs/memory.md. It needs the extras `memory` and `mem0`, and no model or key.
"""

import argparse
import json
import subprocess
import sys
import tempfile

MEMORIES = ("bm25", "embedding", "hybrid", "mem0")
COLUMNS = {
    "recall_at_k": ("Recall@5", "{:.0%}"),
    "reciprocal_rank": ("Reciprocal rank", "{:.2f}"),
    "decision_surfaced": ("Decision surfaced", "{:.0%}"),
    "memory_tokens": ("Tokens", "{:.0f}"),
    "latency_p50_ms": ("Median recall, ms", "{:.1f}"),
}


def cell(estimate: dict, form: str) -> str:
    value, low, high = (estimate[key] for key in ("value", "low", "high"))
    if value is None:
        return "n/a"
    interval = "" if low is None or low == high else f" ({form.format(low)}–{form.format(high)})"
    return form.format(value) + interval


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--commits", help="a file of commit messages, as further noise")
    parser.add_argument("--host", help="a git clone of boltons, whose commits are further noise")
    parser.add_argument("--hindsight", metavar="URL", help="also score this Hindsight server")
    given = parser.parse_args()
    flags = [f"--arm={name}" for name in MEMORIES]
    if given.hindsight:
        flags += ["--arm=hindsight", f"--set=hindsight.url={given.hindsight}"]
    flags += ["--arm=oracle", "--option=stage=recall", "--jobs=1", "--no-report", "--json"]
    for name in ("commits", "host"):
        if path := getattr(given, name):
            flags.append(f"--option={name}={path}")
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "paribus", "run", "repair", *flags, f"--out={folder}/run"]
        summary = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    print(f"| Memory | {' | '.join(title for title, _ in COLUMNS.values())} |")
    print("| --- " * (len(COLUMNS) + 1) + "|")
    for name, arm in summary["arms"].items():
        if arm["counts"]["CRASH"]:
            raise SystemExit(f"{name} crashed on {arm['counts']['CRASH']} tasks")
        cells = (cell(arm["metrics"][metric], form) for metric, (_, form) in COLUMNS.items())
        print(f"| `{name}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
