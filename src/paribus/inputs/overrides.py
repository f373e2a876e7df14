"""Makes one experiment of a suite's name or a TOML file, and the flags or arguments over it."""

import time
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

from msgspec import structs

from paribus.errors import InputError, unknown_name
from paribus.experiment import Arm, Experiment
from paribus.inputs.paths import user_path


def build_experiment(
    target: str,
    options: Mapping[str, Any],
    columns: Mapping[str, str],
    **fields: Any,
) -> Experiment:
    """A field that is not None replaces the file's. Options and columns replace key by key."""
    base = Experiment(suite=target)
    if "/" in target or target.lower().endswith((".toml", ".txt")):
        from paribus.inputs.experiment_file import read_experiment

        base = read_experiment(Path(target))
    return structs.replace(
        base,
        options={**base.options, **options},
        columns={**base.columns, **columns},
        **{name: value for name, value in fields.items() if value is not None},
    )


def with_settings(
    arms: tuple[Arm, ...], settings: Mapping[str, Mapping[str, Any]]
) -> tuple[Arm, ...]:
    """Add settings, given by label, to arms that have their labels."""
    labels = [arm.label for arm in arms]
    for label in settings:
        if not isinstance(settings[label], Mapping):
            raise InputError(f'settings["{label}"] must be a dict of that arm\'s settings')
        if label not in labels:
            raise InputError(f"a setting is for an {unknown_name('arm', label, labels)}")
    return tuple(
        structs.replace(arm, settings={**arm.settings, **settings.get(arm.label, {})})
        for arm in arms
    )


def run_folder(experiment: Experiment) -> Path:
    """The folder named, or else a new one under `runs/`."""
    if experiment.out is not None:
        return user_path(experiment.out)
    stem = f"runs/{experiment.suite}-{time.strftime('%Y%m%d-%H%M%S')}"
    names = (Path(f"{stem}-{number}" if number > 1 else stem) for number in count(1))
    return next(name for name in names if not name.exists())
