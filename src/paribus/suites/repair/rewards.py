"""Grading by a verifier that writes a reward, as Harbor's tasks do."""

import math
from pathlib import Path

import msgspec

from paribus.suites.repair.checks import CheckResult, read_file_inside
from paribus.suites.repair.workspaces import Workspace

_FOLDER = "/logs/verifier"
_LONGEST_REWARD = 1 << 20


class NoReward(Exception):
    """The verifier gave no usable reward. That is the grader's failure, and not a zero."""


def run_verifier(workspace: Workspace, logs: Path | None) -> tuple[CheckResult, dict[str, float]]:
    box, sealed = workspace.box, workspace.site.task.sealed
    assert sealed.verifier
    workspace.remove(["/tests", _FOLDER])
    (empty := workspace.scratch / "logs" / "verifier").mkdir(parents=True)
    empty.chmod(0o777)  # the image's user need not be root
    box.copy_in(empty.parent, "/logs")
    box.copy_in(Path(sealed.verifier), "/tests")
    outcome = box.run(
        ["bash", "/tests/test.sh"],
        environment=sealed.verifier_variables,
        merge_output=True,
        log=logs / "hidden.log" if logs else None,
    )
    rewards = _read_rewards(workspace)
    if rewards is None:
        ending = "ran out of time" if outcome.timed_out else f"exited with {outcome.status}"
        raise NoReward(
            f"tests/test.sh {ending} and wrote neither {_FOLDER}/reward.json nor reward.txt; "
            f"it printed: {outcome.text.strip()[-500:]}"
        )
    reward = rewards.get("reward", min(rewards.values()))
    problem = None if reward >= 1 else f"gave a reward of {reward:g}"
    return CheckResult("hidden", problem, outcome.text), rewards


def _read_rewards(workspace: Workspace) -> dict[str, float] | None:
    for name, shape in (("reward.json", "a JSON object of numbers"), ("reward.txt", "one number")):
        text = read_file_inside(workspace, f"{_FOLDER}/{name}", _LONGEST_REWARD)
        if text is None:
            continue
        try:
            if name == "reward.json":
                rewards = msgspec.json.decode(text, type=dict[str, float])
            else:
                rewards = {"reward": float(text)}
        except (ValueError, msgspec.DecodeError):
            rewards = {}
        if not rewards or not all(map(math.isfinite, rewards.values())):
            shown = text[:80].decode(errors="replace")
            raise NoReward(f"{_FOLDER}/{name} should hold {shape}, not {shown!r}")
        return rewards
    return None
