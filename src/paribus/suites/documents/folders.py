"""Cases from folders whose files are matched by name."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from paribus.contract import Notice
from paribus.errors import InputError, unknown_name
from paribus.inputs.paths import user_path

#: What each role's column or folder may be called.
ROLE_NAMES = {
    "oracle": ("oracle", "official", "expected", "reference", "gold", "truth"),
    "candidate": ("candidate", "actual", "output", "predicted", "prediction"),
    "base": ("base", "input", "source", "original"),
}
_ROLES = {
    spelling: role
    for role, names in ROLE_NAMES.items()
    for name in names
    for spelling in (name, f"{name}s")
}
_HOW = (
    "give --data ORACLES,CANDIDATES, or --data ORACLES --option candidate=FOLDER, "
    "or a folder that holds oracle/ and candidate/ or base/"
)


def find_folders(
    data: str, named: Mapping[str, Path], columns: Mapping[str, str], notes: list[Notice]
) -> dict[str, Path] | None:
    """The folder of each role, or None when `data` is a table. `named` are from options."""
    path = user_path(data)
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on an overlong name)
        folders = _inside(path, columns) or _completing(path, named)
    elif os.path.lexists(path) or not re.search("[,:]", data):
        return None
    else:
        folders = _listed(data, notes)
    folders |= named
    for role, folder in folders.items():
        if not os.path.isdir(folder):  # noqa: PTH112
            raise InputError(f"{folder}: is not a folder, so it cannot hold the {role}s; {_HOW}")
    if "oracle" not in folders or len(folders) < 2:
        raise InputError(f"{data}: two folders are needed, and one must hold the oracles; {_HOW}")
    return folders


def matched_files(folders: Mapping[str, Path]) -> Iterator[tuple[str, dict[str, Path]]]:
    """Each case's id and its files. The id is the path within the folder, without the suffix.

    An oracle that is not there is left out, and any other file is named where it should be.
    """
    by_stem: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for role, folder in folders.items():
        for file in _files(folder, {other.resolve() for other in folders.values()}):
            by_stem[Path(_unzipped(file)).with_suffix("").as_posix()][role].append(file)
    for stem, files in sorted(by_stem.items()):
        cases: dict[str, dict[str, Path]] = defaultdict(dict)
        is_shared = any(len(alike) > 1 for alike in files.values())
        for role, alike in files.items():
            for file in alike:
                cases[file.as_posix() if is_shared else stem][role] = file
        for case_id, found in sorted(cases.items()):
            usual = next(iter(found.values()))
            roles = [role for role in folders if role in found or role != "oracle"]
            yield case_id, {role: folders[role] / found.get(role, usual) for role in roles}


def _inside(parent: Path, columns: Mapping[str, str]) -> dict[str, Path]:
    """Subfolders that `--column` names, or whose own names say what they hold."""
    for field in sorted(columns.keys() - ROLE_NAMES.keys()):
        raise InputError(f"--column {field}: {unknown_name('folder', field, ROLE_NAMES)}")
    folders = {role: parent / name for role, name in columns.items()}
    for child in _children(parent):
        role = _ROLES.get(child.name.lower())
        if role and role not in columns and child.is_dir() and child not in folders.values():
            if role in folders:
                raise InputError(
                    f"{parent}: both {folders[role].name}/ and {child.name}/ could hold the "
                    f"{role}s; choose with --column {role}=NAME"
                )
            folders[role] = child
    return folders


def _completing(folder: Path, named: Mapping[str, Path]) -> dict[str, Path]:
    if "oracle" not in named:
        return {"oracle": folder}
    return {"base" if "candidate" in named else "candidate": folder}


def _listed(data: str, notes: list[Notice]) -> dict[str, Path]:
    """`A,B`, `A:B` or `oracle=A,candidate=B`."""
    folders: dict[str, Path] = {}
    unnamed = []
    for part in data.split("," if "," in data else ":"):
        name, _, rest = part.strip().partition("=")
        is_labelled = bool(rest) and name in _ROLES
        path = user_path(rest if is_labelled else part.strip())
        role = _ROLES.get(name if is_labelled else path.name.lower())
        if role in folders:
            raise InputError(f"--data {data}: two of these look like the {role}s; {_HOW}")
        if role is None:
            unnamed.append(path)
        else:
            folders[role] = path
    is_guess = bool(unnamed)
    if unnamed and "oracle" not in folders:
        folders["oracle"] = unnamed.pop(0)
    free = [role for role in ("candidate", "base") if role not in folders]
    if len(unnamed) > min(1, len(free)):
        raise InputError(
            f"--data {data}: say what each folder holds, as in oracle=A,candidate=B,base=C"
        )
    folders |= zip(free, unnamed, strict=False)
    if is_guess:
        message = f"{folders['oracle']} is taken to hold the oracles; to say otherwise, write "
        notes.append(Notice("input_note", f"{message}--data oracle=A,candidate=B"))
    return folders


def _files(folder: Path, other_roles: set[Path], within: Path = Path()) -> Iterator[Path]:
    for child in _children(folder / within):
        if not child.is_dir():
            yield within / child.name
        elif not child.is_symlink() and child.resolve() not in other_roles:
            yield from _files(folder, other_roles, within / child.name)


def _children(folder: Path) -> list[Path]:
    try:
        children = sorted(child for child in folder.iterdir() if not child.name.startswith("."))
    except OSError as error:
        raise InputError(f"{folder}: cannot be listed ({error.strerror}); check it") from None
    for child in children:
        if not child.name.isprintable():
            raise InputError(f"{str(child)!r}: has a name that is not printable text; rename it")
    return children


def _unzipped(file: Path) -> str:
    return re.sub(r"(?i)\.gz$", "", file.as_posix())
