"""Packs arms for other processes, whatever kind of Python object they are."""

import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
from msgspec import Struct, structs

from paribus.arms.fingerprint import digest_object
from paribus.arms.sources import is_library
from paribus.engine.protocol import Greeting, Setup, frame
from paribus.errors import InputError
from paribus.experiment import Arm


class Parcel(Struct, frozen=True):
    """A callable, pickled both ways. It stays closed until the arm's own process opens it.

    Importing the user's modules afresh is the safer way, but gives another arm if they were
    changed in memory or on disk since, and none if they cannot be found there.
    """

    by_import: bytes
    with_code: bytes | None
    digest: str

    def open(self) -> Any:
        if self.with_code is None:
            return pickle.loads(self.by_import)
        with suppress(Exception):
            imported = pickle.loads(self.by_import)
            if digest_object(imported) == self.digest:
                return imported
        return pickle.loads(self.with_code)


class _Opening:
    def __init__(self, parcel: Parcel) -> None:
        self._parcel = parcel

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Parcel]]:
        return Parcel.open, (self._parcel,)


def sealed(arm: Arm) -> Arm:
    """The arm, with a callable spec in a parcel."""
    if isinstance(arm.spec, str | Parcel):
        return arm
    by_import, with_code = _pickled(arm, arm.spec), None
    modules = _users_modules()
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        with suppress(Exception):  # a module may hold a connection, which importing makes anew
            with_code = cloudpickle.dumps(arm.spec)
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    different = None if with_code == by_import else with_code
    return structs.replace(arm, spec=Parcel(by_import, different, digest_object(arm.spec)))


def greeting_for(setup: Setup) -> bytes:
    arm = setup.arm and sealed(setup.arm)
    if arm and isinstance(arm.spec, Parcel):
        arm = structs.replace(arm, spec=_Opening(arm.spec))
    pickled = _pickled(arm, structs.replace(setup, arm=arm)) if arm else cloudpickle.dumps(setup)
    return frame(Greeting([str(entry) for entry in sys.path], pickled))


def _pickled(arm: Arm, value: Any) -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        raise InputError(
            f'arm "{arm.label}" cannot be sent to a worker process: {error}. Pass a class '
            "that opens its connections in __init__, or name the arm as file.py:name"
        ) from None


def _users_modules() -> list[ModuleType]:
    chosen = cloudpickle.list_registry_pickle_by_value() | {"__main__"}
    return [
        module
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType and module.__name__ == name and name not in chosen
        if (file := vars(module).get("__file__")) and file.endswith(".py")
        if not is_library(Path(file))
    ]
