"""Finds the least of the host that a program outside /usr needs, so that home stays unseen."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
SYSTEM_PATH = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")
USUAL_PROGRAMS = ("python3", "node", "go", "javac", "java", "cargo", "rustc", "git")

# What shows that a folder is an installation, and holds nothing else of the user's.
_INSTALLATION_MARKS = (
    "conda-meta",
    "lib/python3*/os.py",
    "lib/rustlib",
    "lib/jvm.cfg",
    "include/node",
    "pkg/tool",
)
# A virtual environment may have been made in a project's own folder.
_VENV_PARTS = ("pyvenv.cfg", "bin", "lib", "lib64", "include", "share")
_MAX_LINKS = 40


class Toolchains(Struct, frozen=True):
    """Host paths to show read-only, links to make again, and folders for PATH."""

    paths: tuple[Path, ...]
    links: dict[Path, Path]
    search_path: tuple[str, ...]


def find_toolchains(programs: Sequence[str]) -> Toolchains:
    """What these names or paths need. Earlier ones come earlier on PATH."""
    return _find(tuple(programs), os.environ.get("PATH", ""), Path.home())


def find_for_image(programs: Sequence[str]) -> Toolchains:
    """What the programs that are given as paths need in a container, which has its own /usr."""
    given = [program for program in programs if "/" in program]
    found = find_toolchains(given)
    paths, links = list(found.paths), dict(found.links)
    for program in (Path(name).absolute() for name in given if shutil.which(name)):
        real = program.resolve()
        if any(map(real.is_relative_to, SYSTEM_FOLDERS)):
            paths.append(min(_installation(real, Path.home())))
        if any(map(program.is_relative_to, SYSTEM_FOLDERS)) and program.is_symlink():
            links[program] = real
    return Toolchains(tuple(dict.fromkeys(paths)), links, found.search_path)


@lru_cache(maxsize=64)
def _find(programs: tuple[str, ...], search_path: str, home: Path) -> Toolchains:
    found = [path for name in programs if (path := _locate(name, search_path))]
    needed = {path for program in found for path in _needs(program, search_path, home.resolve())}
    covered = {*needed, *map(Path, SYSTEM_FOLDERS)}
    outermost = sorted(path for path in needed if covered.isdisjoint(path.parents))
    links = {path: path.resolve() for path in outermost if path.is_symlink() and path.is_file()}
    folders = [str(path.parent) for path in found if str(path.parent) not in SYSTEM_PATH]
    paths = tuple(path for path in outermost if path not in links)
    return Toolchains(paths, links, tuple(dict.fromkeys(folders)))


@lru_cache(maxsize=256)
def _locate(name: str, search_path: str) -> Path | None:
    found = shutil.which(name, path=search_path)
    path = Path(os.path.normpath(Path(found).absolute())) if found else None
    if name == "python3" and not (path and (path.parent.parent / "pyvenv.cfg").exists()):
        return Path(sys.executable)
    if path is None:
        return None
    # Version managers read settings in the home folder, so ask them for the real program here.
    if path.parent.name == "shims":
        return _ask(path.parent.parent.name.lstrip("."), path.name, search_path)
    rustup = path.with_name("rustup")
    if rustup.exists() and rustup.samefile(path):
        return _ask(str(rustup), path.name, search_path)
    return path


def _ask(manager: str, name: str, search_path: str) -> Path | None:
    environment = {**os.environ, "PATH": search_path, "RUSTUP_AUTO_INSTALL": "0"}
    with suppress(OSError, subprocess.SubprocessError):
        answer = subprocess.run(
            [manager, "which", name], env=environment, capture_output=True, check=True, timeout=60
        )
        return Path(os.fsdecode(answer.stdout).strip())
    return None


def _needs(program: Path, search_path: str, home: Path, depth: int = 0) -> Iterator[Path]:
    step = program
    for _ in range(_MAX_LINKS):
        yield from _installation(step, home)
        if not step.is_symlink():
            break
        step = Path(os.path.normpath(step.parent / step.readlink()))
    yield from _installation(program.resolve(), home)
    if depth < 3:
        for name in _interpreters(program):
            if interpreter := _locate(name, search_path):
                yield from _needs(interpreter, search_path, home, depth + 1)


def _installation(path: Path, home: Path) -> Iterator[Path]:
    if not path.exists():
        return
    yield path
    # A package's dependencies may lie beside it, anywhere in the outermost node_modules.
    yield from [above for above in path.parents if above.name == "node_modules"][-1:]
    prefix = path.parent.parent
    is_shared = home.is_relative_to(prefix.resolve()) or prefix.resolve() == home / ".local"
    if (prefix / "pyvenv.cfg").exists():
        yield from (prefix / part for part in _VENV_PARTS if (prefix / part).exists())
    elif not is_shared and not any(map(prefix.is_relative_to, SYSTEM_FOLDERS)):
        is_marked = any(any(prefix.glob(mark)) for mark in _INSTALLATION_MARKS)
        if is_marked:
            yield prefix


def _interpreters(program: Path) -> Iterator[str]:
    """The program in a script's first line, and the Python behind a virtual environment."""
    with suppress(OSError), program.open("rb") as file:
        line = file.readline(512)
        if line.startswith(b"#!"):
            words = [word for word in os.fsdecode(line[2:]).split() if not word.startswith("-")]
            yield from words[1:2] if words and words[0].endswith("/env") else words[:1]
    prefix = program.resolve().parent.parent
    with suppress(OSError):
        for setting in (prefix / "pyvenv.cfg").read_text(errors="replace").splitlines():
            key, _, value = setting.partition("=")
            if key.strip() == "home":
                yield from (f"{prefix}/bin/python", f"{value.strip()}/python3")
