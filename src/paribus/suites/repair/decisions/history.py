"""The commits that a task lays on its host. They are the same on every machine."""

import datetime
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from paribus.suites.repair.decisions.records import DATA, decisions, routine_commits
from paribus.suites.repair.git import apply_patch, run_git

REPRO = "tests/test_regression.py"
_HANDBOOK = "HANDBOOK.md"
_FIRST_DAY, _LAST_DAY = datetime.date(2026, 6, 23), datetime.date(2026, 9, 21)
_UNTIL_BROKEN = datetime.timedelta(days=15)
_IDENTITY = {"NAME": "Project maintainers", "EMAIL": "maintainers@example.invalid"}


@dataclass(frozen=True)
class Commit:
    date: datetime.date
    message: str
    change: Callable[[Path], object]


def commits_of(name: str, source: str) -> list[Commit]:
    """Oldest first. Both sources of a decision end in the same files."""
    decision, folder = decisions()[name], DATA / name
    commits = [
        Commit(one.date, one.message, partial(_add_to_handbook, one.line))
        for one in routine_commits()
    ]
    if decision.first_commit:
        commits.append(Commit(_FIRST_DAY, decision.first_commit, partial(_plant, folder)))
    if source == "history":
        history, day = decision.history, decision.date
        fix = partial(apply_patch, folder / "solution.patch")
        undo = partial(_undo, folder / "solution.patch")
        commits.append(Commit(day, history.deciding_commit, fix))
        commits.append(Commit(day + _UNTIL_BROKEN, history.breaking_commit, undo))
    repro = partial(_copy, folder / "workspace", REPRO)
    commits.append(Commit(_LAST_DAY, "Add a failing test for a reported bug", repro))
    return sorted(commits, key=lambda commit: commit.date)


def identity(date: datetime.date) -> dict[str, str]:
    """The variables that make a commit's id depend on its content alone."""
    values = {**_IDENTITY, "DATE": f"{date}T12:00:00+0000"}
    roles = ("AUTHOR", "COMMITTER")
    return {f"GIT_{role}_{key}": value for role in roles for key, value in values.items()}


def record(commit: Commit, repository: Path) -> None:
    commit.change(repository)
    run_git(repository, "add", "--all", "--force")
    quietly = ("-c", "maintenance.auto=false", "-c", "gc.auto=0")
    message, author = commit.message.encode(), identity(commit.date)
    run_git(repository, *quietly, "commit", "-q", "--file=-", stdin=message, **author)


def _add_to_handbook(line: str, repository: Path) -> None:
    with (repository / _HANDBOOK).open("a", encoding="utf-8") as handbook:
        handbook.write(f"- {line}\n")


def _plant(folder: Path, repository: Path) -> None:
    if (folder / "plant.patch").is_file():
        apply_patch(folder / "plant.patch", repository)
    for path in (folder / "workspace").rglob("*.py"):
        if (name := path.relative_to(folder / "workspace").as_posix()) != REPRO:
            _copy(folder / "workspace", name, repository)


def _copy(source: Path, name: str, repository: Path) -> None:
    """Without its mode, which an installer may have changed."""
    (repository / name).parent.mkdir(exist_ok=True)
    (repository / name).write_bytes((source / name).read_bytes())


def _undo(patch: Path, repository: Path) -> None:
    run_git(repository, "apply", "--reverse", stdin=patch.read_bytes())
