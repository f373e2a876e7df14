"""Finds the source files behind an arm, without running any of them."""

import ast
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from paribus.arms.specs import SCRIPT_SUFFIXES, command_line, command_words
from paribus.errors import InputError
from paribus.experiment import Arm, FlagText
from paribus.inputs.paths import user_path


def source_files(arm: Arm) -> list[Path]:
    """The files whose change makes a text spec a different arm."""
    command = command_line(arm)
    if command is not None:
        if not command:
            raise InputError(f'arm "{arm.label}": put a command after "cmd:"')
        return [file for path in _programs(command, arm.folder) for file in with_imports(path)]
    where = str(arm.spec).rpartition(":")[0]
    if where.endswith(".py"):
        path = arm.folder / user_path(where)
        if not path.is_file():
            raise InputError(f'arm "{arm.label}": there is no file {path}')
        return with_imports(path)
    found = module_file(where, [str(arm.folder), *sys.path])
    if found is None:
        raise InputError(
            f'arm "{arm.label}": there is no module "{where}" here or installed; '
            "install it, or name a file, as in file.py:name"
        )
    return with_imports(found, where)


def setting_files(arm: Arm, key: str) -> list[Path]:
    """The code that a setting names: a `binary`, or a `file.py:Name` such as a memory."""
    value = arm.settings[key]
    if not isinstance(value, str | Path):
        return []
    name, is_spec = re.subn(r"(?<=\.py):[\w.]+$", "", str(value))
    path = (Path.cwd() if isinstance(value, FlagText) else arm.folder) / name
    is_code = (is_spec or key == "binary") and os.path.isfile(path)  # noqa: PTH113
    return with_imports(path) if is_code else []


def _programs(command: str, folder: Path) -> Iterator[Path]:
    """Other files that a command names may be its output, which changes with every run."""
    expanded = os.path.expandvars(re.sub(r"\$(PWD\b|\{PWD\})", ".", command))
    # The first reading keeps a quoted path whole, and the second sees into `bash -c '...'`.
    readings = (command_words(expanded), re.findall(r"[^\s;&|()<>'\"]+", expanded))
    found: dict[Path, None] = {}
    for words in readings:
        here = folder
        for before, word in zip(["", *words], words, strict=False):
            path = here / user_path(word)
            if before == "cd":
                here = path
            elif not os.path.isfile(path):  # noqa: PTH113 (Path's raises on an overlong name)
                if before == "-m" and (module := module_file(word, [str(here)])):
                    found[module] = None
            elif path.suffix.lower() in SCRIPT_SUFFIXES or os.access(path, os.X_OK):
                found[path] = None
    return iter(found)


def module_file(name: str, search_path: Sequence[str]) -> Path | None:
    """Where a fresh interpreter would find a module."""
    top, *inner = name.split(".")
    if not top.isidentifier():
        return None
    spec = PathFinder.find_spec(top, list(search_path))
    if spec is None and top not in sys.modules:
        spec = find_spec(top)  # an editable install may have a finder of its own
    for part in inner:
        if spec is None or spec.submodule_search_locations is None:
            return None
        spec = PathFinder.find_spec(part, list(spec.submodule_search_locations))
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None


def is_library(path: Path) -> bool:
    """Whether a file is installed software, as opposed to code that the user is editing."""
    homes = (Path(os.__file__).parent, Path(__file__).parent.parent)
    return "site-packages" in path.parts or any(path.is_relative_to(home) for home in homes)


def with_imports(path: Path, module: str = "") -> list[Path]:
    """A file, and the Python files beside it or in its package that it imports, however deep."""
    if path.suffix != ".py" or is_library(path):
        return [path]
    depth = module.count(".") + (path.name == "__init__.py" and bool(module))
    root = path.parents[depth]
    files = [path]
    for file in files:
        for imported in _imports(file, root):
            if imported not in files:
                files.append(imported)
    return files


def _imports(file: Path, root: Path) -> Iterator[Path]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError, OSError):
        return  # the arm's worker reports this, with the line
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            base, names = root, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= len(file.parents):
            base = file.parents[node.level - 1] if node.level else root
            names = [f"{node.module or ''}.{alias.name}".strip(".") for alias in node.names]
        else:
            continue
        for parts in (name.split(".") for name in names):
            for length in range(1, len(parts) + 1):
                stem = base.joinpath(*parts[:length])
                candidates = (stem.with_name(f"{stem.name}.py"), stem / "__init__.py")
                yield from filter(Path.is_file, candidates)
