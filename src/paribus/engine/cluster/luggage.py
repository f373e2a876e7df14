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
