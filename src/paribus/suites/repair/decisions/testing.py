"""How the tasks hosted in boltons are graded."""

import shlex
from collections.abc import Iterable

from paribus.contract import Unavailable
from paribus.errors import missing_extra
from paribus.sandbox import Sandbox
from paribus.suites.repair.task import Check, Stage

FEEDBACK_ROUNDS = 5
HIDDEN = "tests/test_hidden.py"
# Plug-ins that happen to be installed must not change a grade.
_PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python3 -m pytest -q --tb=short -p no:cacheprovider"


def pytest_check(stage: Stage, arguments: Iterable[str]) -> Check:
    return Check(stage, f"{_PYTEST} {shlex.join(arguments)}")


def prompt_for(report: str, repro: Iterable[str]) -> str:
    command = f"python3 -m pytest {shlex.join(repro)}"
    return f"Fix this bug.\n\n{report.strip()}\n\n`{command}` reproduces it."


def require_pytest(box: Sandbox) -> None:
    """Without it every fix would fail, and the agent would be blamed."""
    if not box.run(["python3", "-c", "import pytest"]).ok:
        remedy = missing_extra("pytest beside paribus", "memory")
        problem = f"install it in {box.spec.image}" if box.spec.image else remedy
        raise Unavailable(f"this task is graded with pytest: {problem}", "toolchain_missing")
