"""Scratch folders that are cleaned up however their owner ends.

The owner holds a lock on its folder, which the kernel drops when it dies. A watchdog then removes
the folder with its container and processes; if that was killed too, the next `reap` does.
"""

import fcntl
import os
import secrets
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from paribus.contract import Unavailable
from paribus.sandbox.interface import SANDBOX_BROKEN

#: In the environment of unsandboxed commands, so that their daemons can be found.
MARKER_VARIABLE = "PARIBUS_SANDBOX"
_PREFIX = "paribus-"
_KEEP = "keep"
_WATCHDOG = 'read _ || exec "$0" -P -c "$1" "$2"'
_CLEAN_UP = "import sys, paribus.sandbox.scratch as s; s.clean_up_after(sys.argv[1])"


def private_folder(name: str) -> Path:
    """A folder of this user's under the temporary folder. Its name carries the layout's version."""
    folder = Path(tempfile.gettempdir()).resolve() / f"paribus-{name}-v1-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode):
        raise Unavailable(
            f"{folder} is not a folder of yours; remove it, or set TMPDIR", SANDBOX_BROKEN
        )
    return folder


def scratch_root() -> Path:
    return private_folder("scratch")


@contextmanager
def locked(folder: Path, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


class Lease:
    """A locked folder. What is `claim`ed ends with it; all else goes in `files`."""

    def __init__(self, keep: bool = False) -> None:
        root = scratch_root()
        self.name = _PREFIX + secrets.token_hex(6)
        self._folder = root / self.name
        self.files = self._folder / "files"
        with locked(root, fcntl.LOCK_SH):  # or `reap` could find it before it is locked
            self.files.mkdir(parents=True)
            self._lock = os.open(self._folder, os.O_RDONLY)
            fcntl.flock(self._lock, fcntl.LOCK_EX)
        if keep:
            (self._folder / _KEEP).touch()
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, sys.executable, _CLEAN_UP, self._folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )

    def claim(self, kind: str) -> None:
        """Note that there is a `podman` or `docker` container, or `processes`, of this name."""
        (self._folder / kind).touch()

    def close(self) -> None:
        finished = False
        try:
            _clean_up(self._folder)
            finished = True
        finally:
            os.close(self._lock)
            self._watchdog.communicate(b"\n" if finished else b"")


@contextmanager
def scratch_folder(keep: bool = False) -> Iterator[Path]:
    """An empty folder that no other sandbox can see, and that does not outlive its owner."""
    lease = Lease(keep)
    try:
        yield lease.files
    finally:
        lease.close()


def reap() -> int:
    """Clean up after this user's dead runs, and say how many folders that took."""
    root = scratch_root()
    with locked(root):
        folders = list(root.glob(f"{_PREFIX}*"))
    count = 0
    for folder in folders:
        with suppress(OSError), locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
            count += _clean_up(folder)
    return count


def settle() -> None:
    """At a run's end: reap, and wait for the watchdogs of killed workers to finish."""
    reap()
    for marker in scratch_root().glob(f"{_PREFIX}*/orphaned"):
        with suppress(OSError), locked(marker.parent):
            _clean_up(marker.parent)


def clean_up_after(name: str) -> None:
    """The watchdog's work, once the owner is gone."""
    folder = Path(name)
    with suppress(FileNotFoundError):
        (folder / "orphaned").touch()
        with locked(folder):
            _clean_up(folder)


def _clean_up(folder: Path) -> bool:
    """True if the folder went. It stays while a container does, so that a later reap retries."""
    present = {path.name for path in folder.iterdir()}
    keep = _KEEP in present
    if "processes" in present:
        kill_marked(folder.name)
        (folder / "processes").unlink()
    for program in present & {"podman", "docker"}:
        if not _end_container(program, folder.name, keep):
            return False
        (folder / program).unlink()
    if not keep:
        remove_tree(folder)
    return not folder.exists()


def _end_container(program: str, name: str, keep: bool) -> bool:
    def ask(*words: str) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            [program, *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=120,
            start_new_session=True,  # a second Ctrl-C must not cut this short
        )

    at_once = ["--time=0"] if program == "podman" else []
    try:
        if keep:
            ended = ask("stop", "-t", "0", name)
        else:
            ended = ask("rm", "--force", "--volumes", *at_once, name)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return ended.returncode == 0 or b"no such container" in ended.stderr.lower()


def kill_marked(name: str) -> None:
    """Kill the processes that inherited this lease's marker."""
    marker, killed = f"{MARKER_VARIABLE}={name}".encode(), set[Path]()
    while True:
        before = len(killed)
        for process in set(Path("/proc").glob("[0-9]*")) - killed:
            with suppress(OSError):
                if marker in (process / "environ").read_bytes().split(b"\0"):
                    os.kill(int(process.name), signal.SIGKILL)
                    killed.add(process)
        if len(killed) == before:
            return


def remove_tree(folder: Path) -> None:
    """Remove a folder, whatever modes and depth a command left in it."""
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        for words in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*words, folder], capture_output=True, check=False)
