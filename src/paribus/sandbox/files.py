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
    mode = source.lstat().st_mode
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


def host_path(inside: str, mounts: Iterable[Mount]) -> Path | None:
    """Where a path inside lies on the host, if a mount holds it."""
    holders = [mount for mount in mounts if Path(inside).is_relative_to(mount.inside)]
    if not holders:
        return None
    mount = max(holders, key=lambda mount: len(mount.inside))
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
    sources = [(mount, mount.source.resolve()) for mount in mounts]
    paths = {path.resolve() for path in hidden if path.exists()}
    for path in sorted(paths):
        for mount, source in sources:
            between = [above for above in path.parents if source in above.parents]
            if source in path.parents and paths.isdisjoint(between):
                yield str(mount.inside / path.relative_to(source)), path.is_dir()
