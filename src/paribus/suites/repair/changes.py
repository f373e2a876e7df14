"""What an agent changed in its workspace, and which of it is graded."""

import os
import stat
from dataclasses import dataclass, field
from pathlib import Path

from paribus.suites.repair import trees
from paribus.suites.repair.protection import (
    Protection,
    holds_settings,
    runner_settings,
    shadows_runner,
)

MAX_BYTES = 1 << 30
MAX_FILES = 200_000
_SETTINGS_BYTES = 1 << 20


class UnusableWorkspace(Exception):
    """The agent left something that cannot be carried to grading."""


@dataclass
class Changes:
    """Paths in the workspace. Only `written` and `deleted` reach grading.

    `tampered` is a test file that was edited or deleted, or a hook that was added.
    `left_out` is a test that the agent added, which is no offence.
    """

    written: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    tampered: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    @property
    def graded(self) -> list[str]:
        return sorted([*self.written, *self.deleted])

    def apply(self, workspace: Path, target: Path) -> None:
        for name in self.deleted:
            trees.remove(target / name)
        for name in self.written:
            trees.place(workspace / name, target, name)


def find_changes(pristine: Path, workspace: Path, protection: Protection | None) -> Changes:
    """Compare by content, since the agent controls every time stamp and its own `.git`."""
    before = dict(trees.walk(pristine, trees.is_cache_or_git))
    try:
        return _compare(pristine, before, workspace, _entries(workspace, before), protection)
    except (PermissionError, FileNotFoundError) as error:
        raise UnusableWorkspace(f"{error.filename}: {error.strerror}") from None


def _entries(workspace: Path, before: dict[str, os.stat_result]) -> dict[str, os.stat_result]:
    def skip(name: str) -> bool:
        if len(name) > 2000:
            raise UnusableWorkspace(f"a path is longer than 2,000 characters: {name[:80]}...")
        is_new_cache = name not in before and os.path.lexists(f"{workspace}/{name}/CACHEDIR.TAG")
        return is_new_cache or trees.is_cache_or_git(name)

    entries: dict[str, os.stat_result] = {}
    for name, status in trees.walk(workspace, skip):
        entries[name] = status
        if len(entries) > len(before) + MAX_FILES:
            raise UnusableWorkspace(f"it has more than {MAX_FILES:,} new files")
    return entries


def _compare(
    pristine: Path,
    before: dict[str, os.stat_result],
    workspace: Path,
    after: dict[str, os.stat_result],
    protection: Protection | None,
) -> Changes:
    old, new = _files(before), _files(after)
    changes, size = Changes(), 0
    for name in sorted(old.keys() | new.keys()):
        was, now = old.get(name), new.get(name)
        if was and now and trees.is_same(pristine / name, was, workspace / name, now):
            continue
        if protection and protection.covers(name):
            if was and now and _differs_only_in_mode(pristine / name, was, workspace / name, now):
                continue
            is_offence = was is not None or protection.is_hook(name)
            (changes.tampered if is_offence else changes.left_out).append(name)
        elif (
            protection
            and not protection.is_editable(name)
            and (
                (shadows_runner(name) and name.partition("/")[0] not in before)
                or (
                    holds_settings(name)
                    and _settings(pristine / name, was) != _settings(workspace / name, now)
                )
                or (name in before and not was and _holds_protected(name, old, protection))
            )
        ):
            changes.tampered.append(name)
        elif now:
            changes.written.append(name)
            size += now.st_size
        else:
            changes.deleted.append(name)
    if size > MAX_BYTES:
        raise UnusableWorkspace(f"its changed files hold more than {MAX_BYTES >> 20:,} MB")
    return changes


def _files(entries: dict[str, os.stat_result]) -> dict[str, os.stat_result]:
    return {name: status for name, status in entries.items() if not stat.S_ISDIR(status.st_mode)}


def _differs_only_in_mode(one: Path, was: os.stat_result, other: Path, now: os.stat_result) -> bool:
    """`chmod +x test.sh` is no tampering."""
    if not (stat.S_ISREG(was.st_mode) and stat.S_ISREG(now.st_mode)):
        return False
    return was.st_size == now.st_size and trees.is_same(one, was, other, was)


def _holds_protected(folder: str, files: dict[str, os.stat_result], protection: Protection) -> bool:
    """A link or a file in a folder's place would take the tests in it away."""
    return any(name.startswith(f"{folder}/") and protection.covers(name) for name in files)


def _settings(path: Path, status: os.stat_result | None) -> list[object]:
    if status is None:
        return []
    if stat.S_ISLNK(status.st_mode) or status.st_size > _SETTINGS_BYTES:
        return [b"unreadable"]
    return runner_settings(path.name, path.read_bytes())
