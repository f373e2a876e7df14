"""Carries to grading what an agent wrote in its container outside the working folder."""

import re
import stat
from pathlib import PurePosixPath

from paribus.suites.repair import trees
from paribus.suites.repair.changes import Changes, UnusableWorkspace
from paribus.suites.repair.checks import read_file_inside
from paribus.suites.repair.protection import Protection
from paribus.suites.repair.workspaces import Workspace

_MOST_FILES = 500
_LONGEST_SOURCE = 16 << 20
# Through these an agent could replace the programs that grade it, or the reward itself.
_SYSTEM = re.compile(
    r"/(bin|sbin|lib[^/]*|usr|opt|tests|etc/(ld\.so[^/]*|alternatives|profile[^/]*|bash[^/]*"
    r"|environment|python[^/]*|java[^/]*|apt|passwd|group))(/|$)|/logs/verifier/."
    r"|.*/\.?venv/"
)
_NOISE = re.compile(
    r"/(proc|sys|dev|run|logs|solution|var/(cache|lib/(apt|dpkg))|etc/(hosts|hostname|mtab"
    r"|resolv\.conf))(/|$)|/(root|home/[^/]+)/\.|.*/__pycache__(/|$)"
)


def carry(source: Workspace, target: Workspace, changes: Changes) -> None:
    """The paths are added to `changes`, as absolute ones."""
    task = source.site.task
    if source.folder or not task.environment:
        return
    workdir = source.box.workdir
    paths = (
        _leaves(source.box.changed_paths()) if task.sealed.verifier else task.environment.sources
    )
    paths = [p for p in paths if workdir == "/" or not PurePosixPath(p).is_relative_to(workdir)]
    if task.sealed.verifier:
        _carry_all(source, target, paths, changes)
    else:
        _carry_sources(source, target, paths, changes)


def _leaves(paths: list[str]) -> list[str]:
    """A container's list has every folder above a change, too."""
    above = {str(folder) for path in paths for folder in PurePosixPath(path).parents}
    return sorted(set(paths) - above)


def _carry_sources(
    source: Workspace, target: Workspace, paths: list[str], changes: Changes
) -> None:
    for path in paths:
        text = read_file_inside(source, path, _LONGEST_SOURCE)
        if text is None or text == read_file_inside(target, path, _LONGEST_SOURCE):
            continue
        if target.box.run(["sh", "-c", 'cat >"$0"', path], stdin=text).ok:
            changes.written.append(path)


def _carry_all(source: Workspace, target: Workspace, paths: list[str], changes: Changes) -> None:
    protection, wanted = Protection(source.site.task, source.site.pristine), list[str]()
    for path in paths:
        if path.startswith("/logs/verifier/") or not _NOISE.match(path):
            is_refused = _SYSTEM.match(path) or protection.is_hook(path[1:])
            (changes.tampered if is_refused else wanted).append(path)
    if len(wanted) > _MOST_FILES:
        raise UnusableWorkspace(f"more than {_MOST_FILES} files changed outside the working folder")
    copy = target.scratch / "outside"
    for path in wanted:
        trees.remove(copy)
        try:
            source.box.copy_out(path, copy)
            is_file = stat.S_ISREG(copy.lstat().st_mode)
        except FileNotFoundError:
            continue
        if is_file:
            target.box.copy_in(copy, path)
            changes.written.append(path)
