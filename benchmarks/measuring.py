"""Runs a command and says what it used."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

PARIBUS = str(Path(sys.executable).parent / "paribus")


class Used(NamedTuple):
    """CPU time includes the children's. Memory is the peak of the largest process."""

    output: str
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(command: list[str], folder: Path) -> Used:
    started = time.monotonic()
    process = subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    with process.stdout:
        output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError(f"{command[0]} exited with {process.returncode}:\n{output}")
    seconds = time.monotonic() - started
    return Used(output, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def write_pairs(path: Path, rows: int) -> None:
    """Pairs on which comparing the two queries is right nine times in ten."""
    with path.open("w") as file:
        for n in range(rows):
            query = f"What is the delivery time for order {n}?"
            other = query if n % 2 else f"Can I still cancel order {n}?"
            label = "HIT" if n % 2 or n % 10 == 0 else "MISS"
            row = {"id": f"pair-{n}", "query_a": query, "query_b": other, "binary_label": label}
            file.write(json.dumps(row) + "\n")
