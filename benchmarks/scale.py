"""Memory and time as a run grows, start-up, the report, and many slow calls at once.

python benchmarks/scale.py
"""

import sys
import tempfile
from pathlib import Path

from measuring import PARIBUS, Used, measure, write_pairs

ARMS = """
import asyncio
def decide(pair):
    return pair.query_a == pair.query_b
async def wait(pair):
    await asyncio.sleep(0.1)
    return True
"""


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "arm.py").write_text(ARMS)

        def paribus(words: str) -> Used:
            return measure([PARIBUS, *words.split()], folder)

        def run(rows: int, arm: str) -> Used:
            write_pairs(folder / "pairs.jsonl", rows)
            return paribus(f"run cache --data pairs.jsonl --arm {arm} --no-report --out run-{rows}")

        small, large = run(100_000, "arm.py:decide"), run(1_000_000, "arm.py:decide")
        waiting = run(2_000, "arm.py:wait --jobs 200")
        helping = min(paribus("--help").seconds for _ in range(5))
        figures = [
            ("A million rows: peak memory, MB", large.megabytes, 500),
            (
                f"A million rows ({large.seconds:.1f} s) over 100,000 ({small.seconds:.1f} s)",
                large.seconds / small.seconds,
                12,
            ),
            ("`paribus --help`, s", helping, 0.25),
            ("The HTML report of 100,000 rows, s", paribus("report run-100000").seconds, 5),
            ("2,000 async calls of 100 ms at `--jobs 200`, s", waiting.seconds, 3),
        ]
    print("| Figure | Measured | Target |\n| --- | ---: | ---: |")
    for title, value, target in figures:
        print(f"| {title} | {value:.3g} | under {target:g} |")
    return int(any(value > target for _, value, target in figures))


if __name__ == "__main__":
    sys.exit(main())
