"""What makes a trial the same trial, and how to say what changed."""

import hashlib
from typing import Any

import msgspec

from paribus.arms.fingerprint import digest_files, digest_object
from paribus.arms.sources import setting_files, source_files
from paribus.arms.specs import resolve_builtin
from paribus.errors import InputError
from paribus.experiment import Arm, Experiment, FlagText
from paribus.inputs.settings import untyped_value
from paribus.redaction import Redactor
from paribus.store.schema import SOURCE_PART, ArmRecord, setting_part
from paribus.suite import Suite


def describe_arm(
    arm: Arm, suite: Suite, experiment: Experiment, timeout: float, redactor: Redactor
) -> ArmRecord:
    """How many jobs run, and where, is left out of the key: it cannot change a result."""
    parts: dict[str, Any] = {"the seed": experiment.seed}
    if isinstance(arm.spec, str):
        spec = parts["its spec"] = arm.spec
        try:
            parts[SOURCE_PART] = digest_files(source_files(resolve_builtin(arm, experiment.suite)))
        except OSError as error:
            raise InputError(f'arm "{arm.label}": cannot read {error.filename}') from None
    else:
        spec = f"python:{getattr(arm.spec, '__qualname__', type(arm.spec).__qualname__)}"
        parts[SOURCE_PART] = digest_object(arm.spec)
    parts |= {setting_part(key): _keyed(value) for key, value in arm.settings.items()}
    for key in arm.settings:
        if files := setting_files(arm, key):
            parts[f'the code that "{key}" names'] = digest_files(files)
    parts |= {
        f'the option "{key}"': value
        for key, value in chosen_options(suite).items()
        if key not in suite.unkeyed_options
    }
    if suite.supervises_arms:
        parts["the timeout"] = timeout
    shown = {key: _shown(untyped_value(value)) for key, value in arm.settings.items()}
    return ArmRecord(
        label=arm.label,
        spec=redactor.text(spec),
        settings=redactor.value(shown),
        key_parts={name: _digest(value) for name, value in sorted(parts.items())},
    )


def arm_key(arm: ArmRecord) -> str:
    return _digest(arm.key_parts)


def changed_parts(before: ArmRecord, after: ArmRecord) -> list[str]:
    names = sorted(before.key_parts.keys() | after.key_parts.keys())
    return [name for name in names if before.key_parts.get(name) != after.key_parts.get(name)]


def chosen_options(suite: Suite) -> dict[str, Any]:
    """Defaults are left out, so that a new option in a later release reruns nothing."""
    return {
        field.name: _shown(value)
        for field in msgspec.structs.fields(suite.options)
        if (value := getattr(suite.options, field.name)) != _default(field)
    }


def _default(field: msgspec.structs.FieldInfo) -> Any:
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()


def _keyed(value: Any) -> Any:
    """1.10 and 1.1 are one number, but two versions to an arm that takes text."""
    parsed = untyped_value(value)
    is_respelled = isinstance(value, FlagText) and type(parsed) is float and repr(parsed) != value
    return str(value) if is_respelled else parsed


def _shown(value: Any) -> Any:
    def name(unknown: Any) -> str:
        return str(unknown) if hasattr(unknown, "__fspath__") else f"<{type(unknown).__name__}>"

    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=name))


def _digest(value: Any) -> str:
    try:
        encoded = msgspec.json.encode(value, enc_hook=digest_object, order="deterministic")
    except TypeError:
        encoded = digest_object(value).encode()
    return hashlib.sha256(encoded).hexdigest()[:32]
