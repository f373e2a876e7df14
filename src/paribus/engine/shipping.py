"""Packs a worker's setup, whatever kind of Python object the arm is."""

import sys
from types import ModuleType

import cloudpickle

from paribus.arms.sources import module_file
from paribus.engine.protocol import Greeting, Setup, frame
from paribus.errors import InputError


def greeting_for(setup: Setup) -> bytes:
    by_value = _unimportable_modules(setup)
    for module in by_value:
        cloudpickle.register_pickle_by_value(module)
    try:
        pickled = cloudpickle.dumps(setup)
    except Exception as error:
        if setup.arm is None:
            raise
        raise InputError(
            f'arm "{setup.arm.label}" cannot be sent to a worker process: {error}. Pass a class '
            "that opens its connections in __init__, or name the arm as file.py:name"
        ) from None
    finally:
        for module in by_value:
            cloudpickle.unregister_pickle_by_value(module)
    return frame(Greeting([str(entry) for entry in sys.path], pickled))


def _unimportable_modules(setup: Setup) -> set[ModuleType]:
    """Modules that were loaded by path, as test files are, cannot be imported by name."""
    given = [setup.arm.spec, *setup.arm.settings.values()] if setup.arm else []
    names = {getattr(getattr(value, "func", value), "__module__", None) for value in given}
    return {
        module
        for name in names - cloudpickle.list_registry_pickle_by_value() - {None, "__main__"}
        if (module := sys.modules.get(name or "")) is not None
        and getattr(module, "__file__", None)
        and module_file(module.__name__, sys.path) is None
    }
