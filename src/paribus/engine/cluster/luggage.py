"""Files that travel between machines, and paths that follow them."""

import io
import os
import tarfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from paribus.errors import InputError

MAX_BYTES = 512 * 1024 * 1024


def pack(paths: Iterable[Path]) -> bytes:
    """An archive of files and folders under their absolute names. Missing ones are left out."""
    archive, size = io.BytesIO(), 0

    def within_limit(member: tarfile.TarInfo) -> tarfile.TarInfo:
        nonlocal size
        size += member.size
        if size > MAX_BYTES:
            raise InputError(
                f"/{member.name} makes one shipment to the cluster over {MAX_BYTES >> 20} MB; "
                "make it smaller, or run without --scheduler"
            )
        return member

    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path in paths:
            if path.exists():
                tar.add(path.resolve(), os.path.normpath(path), filter=within_limit)
    return archive.getvalue()


def unpack(archive: bytes, root: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        fresh = [member for member in tar if not os.path.lexists(root / member.name)]
        tar.extractall(root, fresh, filter="tar")


def moved(path: Path | str, root: Path) -> Path:
    return root / os.path.normpath(path).lstrip("/")


def relocated(value: Any, paths: Iterable[str], root: Path) -> Any:
    """A JSON-like value, with the paths that were packed pointing to where they are now."""
    known = tuple(paths)

    def walk(item: Any) -> Any:
        if isinstance(item, str) and any(item == p or item.startswith(f"{p}/") for p in known):
            return str(moved(item, root))
        if isinstance(item, dict):
            return {key: walk(inner) for key, inner in item.items()}
        return [walk(inner) for inner in item] if isinstance(item, list) else item

    return walk(value)


def take_logs(run_folder: Path) -> dict[str, bytes]:
    """Remove the logs written since the last call, and give them by their path in the run."""
    logs = {}
    for path in sorted((run_folder / "logs").rglob("*"), reverse=True):
        if path.is_dir() and not path.is_symlink():
            path.rmdir()
            continue
        if path.is_file() and not path.is_symlink():
            logs[str(path.relative_to(run_folder))] = path.read_bytes()
        path.unlink()
    return logs


def put_logs(logs: dict[str, bytes], run_folder: Path) -> dict[str, str]:
    """Add logs to the run. Gives the new names of attempts whose number was taken."""
    renamed: dict[str, str] = {}
    for name, content in logs.items():
        if not name.startswith("logs/") or ".." in Path(name).parts:
            continue
        folder, marker, rest = name.rpartition("-attempt-1/")
        if marker:
            number = 1
            while (run_folder / f"{folder}-attempt-{number}").exists():
                number += 1
            name = renamed.setdefault(folder + marker, f"{folder}-attempt-{number}/") + rest
        (run_folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (run_folder / name).open("ab") as file:
            file.write(content)
    return renamed
