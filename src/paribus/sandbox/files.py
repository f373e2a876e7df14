"""Copying files to and from places that untrusted code has written to."""

import errno
import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from paribus.sandbox.interface import Mount
from paribus.sandbox.scratch import remove_tree, scratch_root


def copy_over(source: Path, target: Path) -> None:
    """Copy a file, or merge a folder, following no link on either side. Skips pipes and sockets."""
    facts = source.lstat()
    mode = facts.st_mode
    is_folder = target.is_dir() and not target.is_symlink()
    if not is_folder:
        target.unlink(missing_ok=True)
    elif not stat.S_ISDIR(mode):
        remove_tree(target)
    if stat.S_ISDIR(mode):
        target.mkdir(exist_ok=True)
        for child in source.iterdir():
            copy_over(child, target / child.name)
    elif stat.S_ISLNK(mode):
        target.symlink_to(source.readlink())
    elif stat.S_ISREG(mode):
        shutil.copyfile(source, target)
        target.chmod(mode & 0o777)
        os.utime(target, ns=(facts.st_atime_ns, facts.st_mtime_ns))  # `make` goes by these


def host_path(inside: str, mounts: Iterable[Mount]) -> Path | None:
    """Where a path inside lies on the host, if a mount holds it."""
    mount = _holder(inside, mounts)
    if mount is None:
        return None
    root = mount.source.resolve()
    path = root / Path(inside).relative_to(mount.inside)
    if path != root and not Path(os.path.realpath(path.parent)).is_relative_to(root):
        raise FileNotFoundError(errno.ENOENT, "a link leads out of the sandbox", inside)
    return path


def always_hidden() -> list[Path]:
    """The built-in cases with their answers, other trials, and the home folder."""
    return [*Path(__file__).parents[1].glob("suites/*/data"), scratch_root(), Path.home()]


def exposed(hidden: Iterable[Path], mounts: Sequence[Mount]) -> Iterator[tuple[str, bool]]:
    """Where the mounts would show hidden paths, and whether each is a folder."""
    paths = sorted({os.path.realpath(path) for path in hidden if path.exists()})
    for mount in mounts:
        source = os.path.realpath(mount.source)
        shown = [path for path in paths if _is_under(path, source)]
        for path in shown:
            if not any(_is_under(path, other) for other in shown):
                yield str(mount.inside / Path(path).relative_to(source)), Path(path).is_dir()


def anchors(masked: Iterable[str], mounts: Sequence[Mount]) -> list[Mount]:
    """Mounts for the writable folders above masked paths, since a mount cannot be renamed.

    Otherwise one command could move a hidden file out from under the next one's mask.
    """
    above = {str(folder) for path in masked for folder in Path(path).parents}
    wanted = [
        Mount(mount.source / Path(folder).relative_to(mount.inside), folder, True)
        for folder in sorted(above - {mount.inside for mount in mounts})
        if (mount := _holder(folder, mounts)) and mount.writable
    ]
    # A folder that is not there yet only leads to another mount, and holds nothing hidden.
    return [anchor for anchor in wanted if anchor.source.is_dir()]


def _holder(inside: str, mounts: Iterable[Mount]) -> Mount | None:
    holders = (mount for mount in mounts if _is_under(f"{inside}/", mount.inside))
    return max(holders, key=lambda mount: len(mount.inside), default=None)


def _is_under(path: str, folder: str) -> bool:
    """On strings, because pathlib would make this the slowest part of starting a sandbox."""
    return path.startswith(folder.rstrip("/") + "/")
