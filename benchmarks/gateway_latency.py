"""What the gateway adds to a model call, and whether it holds streams back.

    python benchmarks/gateway_latency.py

Each call goes to a scripted server on loopback twice, directly and through the gateway, with
pricing and transcripts on. The exit status is 1 if a target is missed.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from gateway_calls import PROMPT, WIRES, request_for
from paribus.gateway import GatewayOptions, start_gateway
from scripted_model import Say, ScriptedModel, ToolCall

MODEL, MODEL_ID = "anthropic/claude-sonnet-4-6", "claude-sonnet-4-6"
TARGET_MS = 5
PAUSE_MS = 50
CONVERSATION = [PROMPT, *(f"{n}: " + "a line of a tool's output\n" * 95 for n in range(40))]


def timed_call(connection, token, path, body):
    """Milliseconds to the first of the reply's body, and to its end."""
    began = time.perf_counter()
    connection.request("POST", path, body, {"Authorization": f"Bearer {token}"})
    response = connection.getresponse()
    response.read1()
    first = time.perf_counter()
    response.read()
    ended = time.perf_counter()
    if response.status != 200:
        raise SystemExit(f"{path} answered {response.status}")
    return (first - began) * 1000, (ended - began) * 1000


def cpu_ms(pid):
    """The CPU time that a process has used, which a busy machine does not inflate. Linux only."""
    stat = Path(f"/proc/{pid}/stat")
    if not stat.exists():
        return float("nan")
    ticks = stat.read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) * 1000 / os.sysconf("SC_CLK_TCK")


def medians(server, gateway, folder, wire, stream, calls):
    """The median (first, end) times of direct calls, and then of calls through the gateway."""
    path, body = request_for(wire, stream=stream, model=MODEL_ID, texts=CONVERSATION)
    body, endpoint = json.dumps(body).encode(), gateway.endpoint(MODEL, "direct")
    with (
        gateway.open_trial(endpoint, [PROMPT], transcript=folder / "a.transcript.jsonl") as trial,
        closing(HTTPConnection("127.0.0.1", server.port)) as direct,
        closing(HTTPConnection("127.0.0.1", gateway.port)) as through,
    ):
        pairs = [
            [timed_call(way, trial.token, path, body) for way in (direct, through)]
            for _ in range(calls)
        ]
    if trial.close().turns != calls or not trial.close().cost_usd:
        raise SystemExit(f"the calls were not metered: {trial.close()}")
    return [[median(pair[way][part] for pair in pairs) for part in (0, 1)] for way in (0, 1)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--calls", type=int, default=300, help="for each row (default: 300)")
    calls = parser.parse_args().calls
    reply = Say("I will run the tests. " * 20, [ToolCall("bash", {"command": "./test.sh"})])
    slow = Say(reply.text, reply.calls, between=lambda: time.sleep(PAUSE_MS / 1000))
    met = True
    with (
        tempfile.TemporaryDirectory() as name,
        ScriptedModel(lambda request: reply, record=False) as server,
        start_gateway(GatewayOptions(base_url=server.base_url), Path(name), {}) as gateway,
    ):
        medians(server, gateway, Path(name), "chat", False, 1)  # the prices load on first use
        print("| Format | Reply | Direct, ms | Gateway, ms | Added, ms | Ratio | Its CPU, ms |")
        print("| --- | --- | --: | --: | --: | --: | --: |")
        for wire in WIRES:
            for stream in (False, True):
                cpu_before = cpu_ms(gateway.pid)
                (_, direct), (_, through) = medians(
                    server, gateway, Path(name), wire, stream, calls
                )
                met &= through - direct < TARGET_MS
                print(
                    f"| {wire} | {'streamed' if stream else 'whole'} | {direct:.2f} "
                    f"| {through:.2f} | {through - direct:.2f} | {through / direct:.1f} "
                    f"| {(cpu_ms(gateway.pid) - cpu_before) / calls:.2f} |"
                )
        server.script = lambda request: slow
        print("\n| Format | First event, direct, ms | First event, gateway, ms | Last event, ms |")
        print("| --- | --: | --: | --: |")
        for wire in WIRES:
            (direct, _), (first, last) = medians(server, gateway, Path(name), wire, True, 5)
            met &= first < PAUSE_MS
            print(f"| {wire} | {direct:.1f} | {first:.1f} | {last:.0f} |")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
