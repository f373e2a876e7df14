"""Which memory an arm's settings name."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import structs

from paribus.arms.callables import bind_settings, import_target
from paribus.errors import InputError, unknown_name
from paribus.experiment import Arm, FlagText
from paribus.memory.protocol import Memory

NONE, ORACLE = "none", "oracle"
_SETTING, _PREFIX = "memory", "memory_"
_BUILTINS = {
    "bm25": "paribus.memory.search:BM25",
    "embedding": "paribus.memory.search:Embedding",
    "hybrid": "paribus.memory.search:Hybrid",
    "mem0": "paribus.memory.mem0_store:Mem0",
    "hindsight": "paribus.memory.hindsight_store:Hindsight",
}


@dataclass(frozen=True)
class Choice:
    """`make` is None for the two controls, which the harness plays itself."""

    name: str
    make: Callable[[], Memory] | None = None
    is_builtin: bool = True


def split_memory(arm: Arm) -> tuple[Arm, Arm | None]:
    """The arm without its memory's settings, and that memory as an arm of its own."""
    own = {key: value for key, value in arm.settings.items() if key.startswith(_PREFIX)}
    if _SETTING not in arm.settings:
        return arm, None
    spec = arm.settings[_SETTING]
    memory = structs.replace(
        arm,
        spec=NONE if spec is None else str(spec) if isinstance(spec, str) else spec,
        settings={key.removeprefix(_PREFIX): value for key, value in own.items()},
        folder=Path.cwd() if isinstance(spec, FlagText) else arm.folder,
    )
    rest = {key: value for key, value in arm.settings.items() if key not in (_SETTING, *own)}
    return structs.replace(arm, settings=rest), memory


def names_a_memory(arm: Arm) -> bool:
    return isinstance(arm.spec, str) and arm.spec in _BUILTINS


def check_name(memory: Arm) -> None:
    """Refuse what is wrong on its face, without importing anything."""
    spec = memory.spec
    if not isinstance(spec, str):
        return
    if spec.startswith("cmd:") or spec.endswith(".py"):
        raise InputError(f'memory "{spec}": a memory is a Python class, named as file.py:Class')
    if ":" not in spec and spec not in (known := [NONE, ORACLE, *_BUILTINS]):
        problem = unknown_name("memory", spec, known)
        raise InputError(f"{problem} (your own is file.py:Class or package.module:Class)")
    if spec in (NONE, ORACLE) and memory.settings:
        raise InputError(f'the memory "{spec}" has no settings; drop {", ".join(memory.settings)}')


def choose(memory: Arm, prefix: str = _PREFIX) -> Choice:
    """Import the class and check its settings, which the user gave with `prefix`."""
    check_name(memory)
    if memory.spec in (NONE, ORACLE):
        return Choice(memory.spec)
    spec = _BUILTINS.get(memory.spec, memory.spec) if isinstance(memory.spec, str) else memory.spec
    target = import_target(structs.replace(memory, spec=spec))
    name = getattr(target, "__name__", type(target).__name__)
    if not inspect.isclass(target):
        raise InputError(f"the memory {name} must be a class, so that each trial gets a new one")
    for method in ("ingest", "recall"):
        function = getattr(target, method, None)
        if not callable(function) or inspect.iscoroutinefunction(function):
            raise InputError(f"the memory {name} needs a method {method}, which is not async")
    try:
        keywords = bind_settings(target, memory, None, given=0)
    except InputError as error:
        remedy = f"--set {memory.label}."
        message = str(error).replace(remedy, remedy + prefix)
        raise InputError(f"the memory {name}: {message}") from None
    make: Callable[[], Any] = partial(target, **keywords)
    is_builtin = target.__module__.startswith("paribus.")
    if is_builtin:  # a missing extra or model should stop the run, not fail each trial
        getattr(make(), "close", bool)()
    return Choice(name.lower() if is_builtin else name, make, is_builtin)
