import sys

import pytest

from paribus import Arm
from paribus.arms.commands import FilterCommand
from paribus.arms.sources import source_files
from paribus.contract import ArmFault

RUN = "run cache --data pairs.jsonl --out run"
PYTHON_ARM = f"--arm 'cmd:{sys.executable} arm.py calls'"


def test_a_shell_loop_is_an_arm(project):
    project.write_pairs(4)
    project.write(
        "cache.sh",
        """
        while read -r line; do
          case "$line" in *other*) echo false;; *) echo '{"is_hit": true, "cost_usd": 0.5}';; esac
        done
        """,
    )
    arm = project.json(f"{RUN} --arm 'cmd:sh cache.sh'")["arms"]["cache"]
    assert arm["metrics"]["accuracy"]["value"] == 1
    assert arm["metrics"]["cost_usd"] == {"value": None, "low": 1.0, "high": None, "n": 2}


def test_a_command_is_restarted_after_each_fault_and_stays_in_step(project):
    project.write_pairs(40)
    project.write(
        "arm.py",
        """
        import json, subprocess, sys, time
        for line in sys.stdin:
            pair = json.loads(line)
            n = int(pair["query_a"])
            print("thinking", file=sys.stderr)
            if n == 0:
                subprocess.Popen(["sleep", "999"])
                sys.exit(7)
            if n == 1:
                print("debug: looking up")
            if n == 2:
                time.sleep(999)
            odd = {3: None, 4: {"hit": True}, 5: {"unavailable": "index is down"}}
            print(json.dumps(odd.get(n, pair["query_a"] == pair["query_b"])))
        """,
    )
    project.paribus(f"{RUN} {PYTHON_ARM} --timeout 3", status=3)
    rows = project.results()
    assert [row.reason for row in rows[:6]] == [
        *("died", "bad_output", "timeout", "bad_output", "bad_output", "provider_unavailable")
    ]
    assert "exited with status 7" in rows[0].detail and 'did you mean "is_hit"' in rows[4].detail
    assert [row.accuracy for row in rows[6:]] == [1] * 34


def test_a_command_stays_running_sees_only_the_pair_and_is_keyed_by_its_script(project):
    project.write_pairs(3)
    script = project.write(
        "arm.py",
        """
        import json, os, sys
        for line in sys.stdin:
            seen = [os.getpid(), os.environ["PARIBUS_MODEL"], os.environ["PARIBUS_SETTINGS"]]
            print(*seen, *json.loads(line), file=open(sys.argv[1], "a"))
            print("true")
        """,
    )
    command = f"{RUN} {PYTHON_ARM} --set arm.k=3 --model m"
    project.paribus(command)
    (line,) = set(project.lines("calls"))
    assert line.endswith('m {"k":3} query_a query_b context_a context_b answer_a')
    assert project.json(f"{command} --dry-run")["done"] == 3
    script.write_text(script.read_text() + "\n")
    assert project.json(f"{command} --dry-run")["done"] == 0


def test_a_filter_gives_its_output_and_fails_with_its_status():
    assert FilterCommand(Arm("cmd:tr a-z A-Z"), None)(b"abc\xff") == b"ABC\xff"
    with pytest.raises(ArmFault, match="status 3\nno good") as raised:
        FilterCommand(Arm("cmd:echo no good >&2; exit 3"), None)(b"x" * 1_000_000)
    assert raised.value.reason == "died"


@pytest.mark.parametrize(
    "line",
    ["cd sub && sh a.sh", "sh $PWD/sub/a.sh", "sh sub/a.sh; true", "bash -c 'sh sub/a.sh' >log"],
)
def test_the_script_is_found_in_ordinary_command_lines(project, line):
    script = project.write("sub/a.sh", "")
    project.write("log", "")
    assert source_files(Arm(f"cmd:{line}")) == [script]


def test_a_command_that_answers_once_and_leaves_is_started_again(project):
    project.write_pairs(30)
    summary = project.json(f"{RUN} --arm 'once=cmd:read line; echo true; sleep 0.01'")
    assert summary["arms"]["once"]["counts"]["SCORED"] == 30
