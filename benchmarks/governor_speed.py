"""How fast the governor works, and how its time grows: python benchmarks/governor_speed.py

A call is all that `paribus compact` does with its input: the search for secrets, recognition,
folding, the preservation check, and the write to a ledger on disk. Name log files as arguments
to time those too.
"""

import random
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from paribus.suites.compaction.governor.arm import Governor

MB = 1_000_000
SIZES = (3 * MB, 30 * MB)
TRIES = 5
FLAGS = (
    "-O2 -g -pipe -Wall -Werror=format-security -fstack-protector-strong -fPIC -std=gnu11 "
    "-DHAVE_CONFIG_H -I. -I../include -I/usr/include/glib-2.0 -pthread -MD"
)


def name(chance: random.Random) -> str:
    return "".join(chance.choices("aeioubcdlmnrstv", k=9))


def service_line(n: int, chance: random.Random) -> str:
    stamp = f"2026-03-01 {n // 3600 % 24:02}:{n // 60 % 60:02}:{n % 60:02},{n % 997:03}"
    if n % 200 == 199:
        return f"{stamp} ERROR depot.store: batch {n} was not stored for {name(chance)}\n"
    stage = chance.choice(("received", "sorted", "weighed", "loaded"))
    rows, ms = chance.randrange(5000), chance.randrange(900)
    return f"{stamp} INFO depot.worker: {stage} batch {n} with {rows} rows in {ms} ms\n"


def traced_line(n: int, chance: random.Random) -> str:
    return f"{service_line(n, chance)[:-1]} trace={chance.getrandbits(64):016x}\n"


def build_line(n: int, chance: random.Random) -> str:
    file = f"src/{name(chance)}"
    if n % 100 == 99:
        return f"{file}.c:{n % 700}:9: warning: unused variable 'spare'\n   12 |   int spare;\n"
    return f"[{n}/999999] gcc {FLAGS} -c {file}.c -o {file}.o\n"


def test_line(n: int, chance: random.Random) -> str:
    test = f"tests/test_{name(chance)}.py::test_{name(chance)}_{name(chance)}[{n}]"
    return f"{test} {'FAILED' if n % 300 == 299 else 'PASSED':<20} [{n % 100:3}%]\n"


LOGS = {
    "service log": service_line,
    "service log, a random id on each line": traced_line,
    "build log, no two lines alike": build_line,
    "test log, no two lines alike": test_line,
}


def generate(line: Callable[[int, random.Random], str], size: int) -> bytes:
    chance, log, n = random.Random(0), bytearray(), 0
    while len(log) < size:
        log += line(n, chance).encode()
        n += 1
    return bytes(log)


def cpu_seconds(log: bytes) -> float:
    """The best of a few tries, each with a new ledger."""
    times = []
    for _ in range(TRIES):
        with tempfile.TemporaryDirectory() as folder, closing(Governor(Path(folder, "l"))) as arm:
            started = time.process_time()
            made = arm.decide(log)
            times.append(time.process_time() - started)
        if made.receipt is None:
            sys.exit(f"a log passed through ({made.reason}), so its time says nothing")
    return min(times)


def main() -> None:
    print("| Log | MB/s at 3 MB | MB/s at 30 MB | Time for 10 times the input |")
    print("| --- | ---: | ---: | ---: |")
    for label, line in LOGS.items():
        small, large = (cpu_seconds(generate(line, size)) for size in SIZES)
        speeds = f"{SIZES[0] / MB / small:.0f} | {SIZES[1] / MB / large:.0f}"
        print(f"| {label} | {speeds} | {large / small:.1f}× |", flush=True)
    for path in map(Path, sys.argv[1:]):
        log = path.read_bytes()
        print(f"{path}: {len(log) / MB / cpu_seconds(log):.0f} MB/s")


if __name__ == "__main__":
    main()
