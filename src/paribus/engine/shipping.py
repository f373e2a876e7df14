"""Packs arms for other processes, whatever kind of Python object they are."""

import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from paribus.arms.sources import is_library, module_file
from paribus.engine.protocol import Greeting, Setup, frame
from paribus.errors import InputError
from paribus.experiment import Arm


def greeting_for(setup: Setup) -> bytes:
    pickled = pickled_with(setup.arm, setup) if setup.arm else cloudpickle.dumps(setup)
    return frame(Greeting([str(entry) for entry in sys.path], pickled))


def pickled_with(arm: Arm, value: Any, leaves_machine: bool = False) -> bytes:
    """Pickle a value that holds an arm, with the code of modules that cannot be imported there."""
    by_value = _users_modules() if leaves_machine else _unimportable_modules(arm)
    by_value -= {sys.modules.get(name) for name in cloudpickle.list_registry_pickle_by_value()}
    for module in by_value:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        raise InputError(
            f'arm "{arm.label}" cannot be sent to a worker process: {error}. Pass a class '
            "that opens its connections in __init__, or name the arm as file.py:name"
        ) from None
    finally:
        for module in by_value:
            cloudpickle.unregister_pickle_by_value(module)


def _users_modules() -> set[ModuleType]:
    return {
        module
        for name, module in list(sys.modules.items())
        if isinstance(module, ModuleType) and module.__name__ == name != "__main__"
        if (file := vars(module).get("__file__")) and not is_library(Path(file))
    }


def _unimportable_modules(arm: Arm) -> set[ModuleType]:
    """Modules that were loaded by path, as test files are, cannot be imported by name."""
    given = [arm.spec, *arm.settings.values()]
    names = {getattr(getattr(value, "func", value), "__module__", None) for value in given}
    return {
        module
        for name in names - {None, "__main__"}
        if (module := sys.modules.get(name or "")) is not None
        and getattr(module, "__file__", None)
        and module_file(module.__name__, sys.path) is None
    }
