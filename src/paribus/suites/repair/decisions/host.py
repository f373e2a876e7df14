"""boltons, the real library that hosts the decision tasks: its release archive, or a git clone."""

import datetime
import tarfile
from functools import partial
from pathlib import Path

from paribus.contract import Unavailable
from paribus.errors import InputError
from paribus.memory.protocol import Item, commit_item
from paribus.suites.repair.decisions import download
from paribus.suites.repair.decisions.history import Commit, record
from paribus.suites.repair.git import GitError, run_git

PINNED = "979fa9b613fa8c0a455ae16ea6f2ec91c11ecafe"
_RELEASED = datetime.date(2026, 6, 19)


def is_clone(host: Path | None) -> bool:
    return host is not None and host.is_dir()


def check_host(host: Path) -> None:
    remedy = f"name a full git clone of boltons, or the file {download.ARCHIVE}"
    if not is_clone(host):
        if not download.is_the_archive(host):
            problem = "is not that release's archive" if host.exists() else "there is no such path"
            raise InputError(f'option "host": {host}: {problem}; {remedy}')
        return
    try:
        is_shallow = _in_clone(host, "rev-parse", "--is-shallow-repository").strip() == b"true"
        if not is_shallow:
            _in_clone(host, "cat-file", "-e", f"{PINNED}^{{commit}}")
    except (GitError, Unavailable) as error:
        problem = f"commit {PINNED[:7]} cannot be read there ({error})"
        raise InputError(f'option "host": {host}: {problem}; {remedy}') from None
    if is_shallow:
        raise InputError(f'option "host": {host} is a shallow clone; run git fetch --unshallow')


def host_commits(clone: Path) -> list[Item]:
    """The messages up to the pinned commit, without merges."""
    log = _in_clone(clone, "log", "-z", "--no-merges", "--format=%H %as %B", PINNED, "--")
    entries = [entry.split(" ", 2) for entry in log.decode(errors="replace").split("\0") if entry]
    return [
        commit_item(message, datetime.date.fromisoformat(date), name)
        for name, date, message in entries
        if message.strip()
    ]


def check_out(host: Path | None, repository: Path) -> None:
    """Make an empty folder a repository of the host, with nothing later than the pinned commit."""
    archive = None if is_clone(host) else host or download.cached_archive()
    run_git(repository, "init", "-q", "--template=", "--object-format=sha1", "-b", "main")
    if archive:
        message = f"Import boltons {download.VERSION}"
        record(Commit(_RELEASED, message, partial(_unpack, archive)), repository)
    else:
        assert host is not None
        pack = _in_clone(host, "pack-objects", "-q", "--revs", "--stdout", stdin=f"{PINNED}\n")
        run_git(repository, "index-pack", "--stdin", stdin=pack)
        run_git(repository, "reset", "-q", "--hard", PINNED)


def _in_clone(clone: Path, *arguments: str, stdin: str = "") -> bytes:
    """Naming the repository keeps git from looking for one above a folder that is none."""
    own = clone / ".git" if (clone / ".git").exists() else clone
    return run_git(clone, *arguments, stdin=stdin.encode(), GIT_DIR=str(own))


def _unpack(archive: Path, repository: Path) -> None:
    if not download.is_the_archive(archive):
        raise Unavailable(f"{archive} has changed; restore it", download.HOST_MISSING)
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isfile() and (content := tar.extractfile(member)):
                path = repository / member.name.partition("/")[2]
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.read())
    (repository / ".gitignore").write_text("__pycache__/\n.pytest_cache/\n")
