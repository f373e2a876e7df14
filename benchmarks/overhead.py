"""What a harness itself costs: one trivial job, in paribus and in its peers.

    python benchmarks/overhead.py [--rows 2000 20000 200000] [--peers PYTHON]

Each tool runs in a fresh process. It reads the same JSONL file, calls a user's function on every
row, grades the answer, keeps every row, and prints a summary. The figure is the CPU time of the
process and all its children. The tools take turns for several rounds, and a ratio is the median of
the rounds' ratios, since a shared machine's speed drifts. `--peers` names a Python that has
pydantic-evals and inspect-ai; without it, only the plain loop stands beside paribus.
"""

import argparse
import sys
import tempfile
from operator import truediv
from pathlib import Path
from statistics import median

from measuring import PARIBUS, measure, write_pairs

ARM = """
def decide(pair):
    return pair.query_a == pair.query_b
"""

PLAIN_LOOP = """
import json, types
from arm import decide
right = total = 0
with open("pairs.jsonl") as rows, open("out.jsonl", "w") as out:
    for line in rows:
        row = json.loads(line)
        is_hit = decide(types.SimpleNamespace(query_a=row["query_a"], query_b=row["query_b"]))
        correct = is_hit == (row["binary_label"] == "HIT")
        out.write(json.dumps({"id": row["id"], "is_hit": is_hit, "correct": correct}) + "\\n")
        right, total = right + correct, total + 1
print("accuracy", right / total)
"""

PYDANTIC_EVALS = """
import json, types
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected
from arm import decide
cases = [
    Case(
        name=row["id"],
        inputs=types.SimpleNamespace(query_a=row["query_a"], query_b=row["query_b"]),
        expected_output=row["binary_label"] == "HIT",
    )
    for row in map(json.loads, open("pairs.jsonl"))
]
async def without_threads(pair):
    return decide(pair)
dataset = Dataset(name="pairs", cases=cases, evaluators=[EqualsExpected()])
report = dataset.evaluate_sync(TASK, progress=False)
with open("out.jsonl", "w") as out:
    for case in report.cases:
        correct = case.assertions["EqualsExpected"].value
        out.write(json.dumps({"id": case.name, "is_hit": case.output, "correct": correct}) + "\\n")
print("accuracy", report.averages().assertions)
"""

INSPECT = """
import json, types
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import match
from inspect_ai.solver import solver
from arm import decide
@solver
def cache():
    async def solve(state, generate):
        pair = types.SimpleNamespace(query_a=state.input_text, query_b=state.metadata["query_b"])
        state.output.completion = "HIT" if decide(pair) else "MISS"
        return state
    return solve
samples = [
    Sample(r["query_a"], target=r["binary_label"], id=r["id"], metadata={"query_b": r["query_b"]})
    for r in map(json.loads, open("pairs.jsonl"))
]
task = Task(dataset=samples, solver=cache(), scorer=match("exact"))
(log,) = eval(task, model="mockllm/model", display="none", log_dir="logs", log_realtime=False)
print("accuracy", log.results.scores[0].metrics["accuracy"].value)
"""

# A peer is left out above this many rows, where it would take minutes.
PEERS = {
    "pydantic-evals": (PYDANTIC_EVALS.replace("TASK", "decide"), 20_000),
    # It sends a plain function through a thread, which a user can avoid by wrapping it.
    "pydantic-evals, async": (PYDANTIC_EVALS.replace("TASK", "without_threads"), 20_000),
    "Inspect": (INSPECT, 2_000),
}
RATIOS = [
    ("pydantic-evals", 20_000, 0.1),
    ("pydantic-evals, async", 20_000, None),
    ("plain loop", 200_000, 5.0),
]


def cpu_seconds(rows: int, peers: str | None, rounds: int) -> dict[str, list[float]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_pairs(folder / "pairs.jsonl", rows)
        (folder / "arm.py").write_text(ARM)
        ours = "run cache --data pairs.jsonl --arm arm.py:decide --no-report"
        commands = {
            "paribus": ([PARIBUS, *ours.split()], "accuracy 90.0%"),
            "plain loop": ([sys.executable, "-c", PLAIN_LOOP], "accuracy 0.9"),
        }
        for peer, (program, most) in PEERS.items():
            if peers and rows <= most:
                commands[peer] = ([peers, "-c", program], "accuracy 0.9")
        seconds: dict[str, list[float]] = {tool: [] for tool in commands}
        for _ in range(rounds):
            for tool, (command, expected) in commands.items():
                used = measure(command, folder)
                assert expected in used.output, f"{tool} got another result: {used.output}"
                seconds[tool].append(used.cpu_seconds)
        return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000, 20_000, 200_000])
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    tools = ["plain loop", "paribus", *PEERS]
    print(f"| Rows | {' | '.join(tools)} |\n|{' ---: |' * (len(tools) + 1)}")
    measured = {}
    for rows in arguments.rows:
        used = measured[rows] = cpu_seconds(rows, arguments.peers, arguments.rounds)
        cells = [f"{median(used[tool]):.2f}" if tool in used else "not run" for tool in tools]
        print(f"| {rows:,} | {' | '.join(cells)} |", flush=True)
    print("\n| paribus over | Rows | Median | Range | Target |\n| --- |" + " ---: |" * 4)
    missed = False
    for other, rows, most in RATIOS:
        if other in (used := measured.get(rows, {})):
            ratios = list(map(truediv, used["paribus"], used[other]))
            spread = f"{min(ratios):.3g} to {max(ratios):.3g}"
            target = "none" if most is None else f"at most {most:g}"
            print(f"| {other} | {rows:,} | {median(ratios):.3g} | {spread} | {target} |")
            missed |= most is not None and median(ratios) > most
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
