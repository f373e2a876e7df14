"""A workload and the files that it needs, packed for another machine and unpacked there."""

import copy
import os
import pickle
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cloudpickle
from msgspec import structs

from paribus import __version__
from paribus.arms.sources import is_library, setting_files, source_files
from paribus.engine.cluster.luggage import moved, pack, unpack
from paribus.engine.plan import Workload
from paribus.engine.shipping import sealed
from paribus.errors import InputError
from paribus.experiment import Arm


@dataclass(frozen=True)
class Manifest:
    run_id: str
    version: str
    workload: bytes
    paths: list[str]
    archive: bytes


def packed(workload: Workload, run_id: str) -> Manifest:
    # A copy holds what a pickle does, and a suite may keep some options from its workers.
    options = structs.astuple(copy.copy(workload.suite).options)
    paths = [value for value in options if isinstance(value, Path)]
    paths += [path for arm in workload.arms.values() for path in _arm_paths(arm)]
    arms = {label: sealed(arm) for label, arm in workload.arms.items()}
    pickled = cloudpickle.dumps(replace(workload, arms=arms))
    return Manifest(run_id, __version__, pickled, list(map(str, paths)), pack(paths))


def _arm_paths(arm: Arm) -> Iterator[Path]:
    """The arm's own source, and the files that its settings name."""
    if isinstance(arm.spec, str):
        yield from (path for path in source_files(arm) if not _is_installed(path))
    for key, value in arm.settings.items():
        yield from setting_files(arm, key)
        if isinstance(value, Path):
            yield arm.folder / value
        elif isinstance(value, str):
            yield from filter(os.path.isfile, {arm.folder / value, Path.cwd() / value})


def _is_installed(path: Path) -> bool:
    """An interpreter that a command names by its path is the other machine's to have."""
    return is_library(path) or path.is_relative_to(sys.prefix) or path.is_relative_to("/usr")


def unpacked(manifest: Manifest, root: Path) -> Workload:
    if manifest.version != __version__:
        raise InputError(
            f"a cluster worker has paribus {__version__}, and this is {manifest.version}; "
            "install the same version everywhere"
        )
    unpack(manifest.archive, root)
    workload: Workload = pickle.loads(manifest.workload)
    suite = copy.copy(workload.suite)
    options = structs.asdict(suite.options).items()
    local = {name: moved(value, root) for name, value in options if isinstance(value, Path)}
    suite.options = structs.replace(suite.options, **local)
    arms = {label: _moved_arm(arm, manifest, root) for label, arm in workload.arms.items()}
    working_folder = moved(workload.working_folder, root)
    working_folder.mkdir(parents=True, exist_ok=True)
    return replace(workload, suite=suite, arms=arms, working_folder=working_folder)


def _moved_arm(arm: Arm, manifest: Manifest, root: Path) -> Arm:
    """Relative paths start from the arm's folder, so only absolute ones need replacing."""
    folder = moved(arm.folder, root)
    folder.mkdir(parents=True, exist_ok=True)

    def follow(value: Any) -> Any:
        if isinstance(value, Path):
            return moved(arm.folder / value, root)
        if isinstance(value, str):
            for path in manifest.paths:
                if path in value:
                    return type(value)(value.replace(path, str(moved(path, root))))
        return value

    settings = {key: follow(value) for key, value in arm.settings.items()}
    return Arm(follow(arm.spec), arm.label, settings, folder)
