"""Whether a whole matrix finishes unattended across a `kill -9`, in flat memory. Linux only.

    python benchmarks/matrix.py [--tasks 40] [--models 35]

Tiny tasks meet every model of the built-in table and three light arms, in bubblewrap and through
the gateway. The model is a script that solves a fixed share. The exit status is 1 on any miss.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import zlib
from collections import Counter
from contextlib import suppress
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from measuring import PARIBUS

import paribus
from paribus.gateway import GatewayOptions, ModelTable
from scripted_model import Say, ScriptedModel, shell_call

ARMS = {"own": "cmd:own-agent", "kernel": "loop", "kernel-cpu": "loop-direct"}
FIX = "echo fixed >state"
KILLED_AT, LARGEST_GROWTH = 0.25, 1.10
OWN_AGENT = rf"""#!/bin/bash
body='{{"model":"'$PARIBUS_MODEL'","messages":[{{"role":"user","content":"'$PARIBUS_PROMPT'"}}]}}'
port=${{PARIBUS_BASE_URL##*:}}
exec 3<>/dev/tcp/127.0.0.1/${{port%/v1}}
printf 'POST /v1/chat/completions HTTP/1.0\r\nAuthorization: Bearer %s\r\n' $PARIBUS_API_KEY >&3
printf 'Content-Length: %s\r\n\r\n%s' ${{#body}} "$body" >&3
grep -q '{FIX}' <&3 && {FIX}
"""


def prompt_of(task):
    return f"Mend {task}."


def is_solvable(prompt):
    return zlib.crc32(prompt.encode()) % 3 > 0


def script(request):
    if request.turn or not is_solvable(request.messages[0][1]):
        return Say("That is all.")
    return Say(calls=[shell_call(request, FIX)]) if request.tools else Say(FIX)


def write_experiment(folder, tasks):
    for task in tasks:
        (workspace := folder / "tasks" / task / "workspace").mkdir(parents=True)
        (workspace / "state").write_text("broken\n")
        (workspace / "test.sh").write_text('read state <state; test "$state" = fixed\n')
        (workspace.parent / "task.toml").write_text(f'prompt = "{prompt_of(task)}"\n')
    (folder / "own-agent").write_text(OWN_AGENT)
    (folder / "own-agent").chmod(0o755)


def megabytes(pid):
    """Of a process and its Python descendants: the coordinator, the gateway and the workers."""
    total, process = 0.0, Path(f"/proc/{pid}")
    with suppress(OSError):
        if (process / "exe").readlink() == Path(sys.executable).resolve():
            total = int((process / "statm").read_text().split()[1]) * resource.getpagesize() / 2**20
            for children in process.glob("task/*/children"):
                total += sum(map(megabytes, children.read_text().split()))
    return total


def trials_played(server):
    totals = Counter(server.totals())
    return totals["turns"] - totals["tool_uses"]  # only a trial's last reply calls no tool


def sitting(command, folder, server, kill_after):
    """The exit status, and the memory in each second in which a trial ended."""
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_API_KEY")}
    silent = dict.fromkeys(("stdin", "stdout"), subprocess.DEVNULL)
    process = subprocess.Popen(command, cwd=folder, env=environment, **silent)
    memory, played = [], trials_played(server)
    while process.poll() is None:
        before, played = played, trials_played(server)
        if played > before:
            memory.append(megabytes(process.pid))
        if played >= kill_after:
            process.kill()
        time.sleep(1)
    return process.returncode, memory


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tasks", type=int, default=40)
    parser.add_argument("--models", type=int, default=35)
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    tasks = [f"task-{number:02}" for number in range(given.tasks)]
    models = list(ModelTable.load(GatewayOptions()).models)[: given.models]
    trials = len(tasks) * len(models) * len(ARMS)
    with tempfile.TemporaryDirectory() as name, ScriptedModel(script, record=False) as server:
        write_experiment(folder := Path(name), tasks)
        command = [PARIBUS, "run", "repair", "--data", "tasks", "--out", "run", "--json"]
        command += ["--jobs", str(given.jobs), "--option", f"base_url={server.base_url}"]
        command += ["--set", "own.binary=own-agent"]
        command += [word for label in ARMS for word in ("--arm", f"{label}={ARMS[label]}")]
        command += [word for model in models for word in ("--model", model)]
        started = time.monotonic()
        killed, _ = sitting(command, folder, server, KILLED_AT * trials)
        stored = json.loads(subprocess.check_output([*command, "--dry-run"], cwd=folder))["done"]
        status, memory = sitting(command, folder, server, float("inf"))
        seconds, played = time.monotonic() - started, trials_played(server)
        attempts = paribus.load(folder / "run").results(all_attempts=True)

    right = sum(row.accuracy == is_solvable(prompt_of(row.unit_id)) for row in attempts)
    distinct = len({(row.unit_id, row.arm, row.model) for row in attempts})
    part = max(1, len(memory) // 5)
    early, late = median(memory[:part]), median(memory[-part:])
    print("| Figure | Value |\n| --- | --- |")
    print(f"| Trials | {len(tasks)} tasks × {len(models)} models × {len(ARMS)} arms = {trials:,} |")
    print(f"| Stored at the `kill -9` | {stored:,} |")
    print(f"| Trials run twice | {played - trials} |")
    print(f"| Exit status of the resume | {status} |")
    print(f"| Rows, and rows with the scripted outcome | {len(attempts):,} and {right:,} |")
    label = "Memory of all processes, first and last fifth of the resume"
    print(f"| {label} | {early:.0f} and {late:.0f} MB |")
    print(f"| Growth | {late / early:.2f}× |")
    print(f"| Time with {given.jobs} jobs | {seconds:.0f} s |")
    is_whole = len(attempts) == distinct == right == trials and status == 0
    return int(not (is_whole and killed == -9 and late / early <= LARGEST_GROWTH))


if __name__ == "__main__":
    sys.exit(main())
