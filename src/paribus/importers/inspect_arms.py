"""Works out which of a set of Inspect logs share their cases, and what sets them apart."""

from collections.abc import Sequence
from typing import Any

import msgspec

from paribus.importers.documents import fingerprint, short_name
from paribus.importers.inspect_logs import Log, Sample

# These change how a call travels, not what it answers.
_TRANSPORT = frozenset(
    {"max_connections", "adaptive_connections", "max_retries", "timeout", "attempt_timeout"}
    | {"batch", "cache", "cache_prompt", "extra_headers"}
)
_SETUP = "setup"


def question(sample: Sample) -> Any:
    """A sample's input, without the random ids that Inspect gives to messages."""
    given = msgspec.to_builtins(sample.input)
    return {"question": given, "choices": sample.choices} if sample.choices else given


def datasets(logs: Sequence[Log]) -> list[list[int]]:
    """Groups of positions. Logs that share a sample, or a task and its arguments, are one."""
    group = list(range(len(logs)))
    first_with: dict[str, int] = {}
    for at, log in enumerate(logs):
        marks = [fingerprint([log.eval.task, log.eval.task_args])]
        marks += (fingerprint([one.id, question(one), one.target]) for one in log.samples or ())
        joined = {group[first_with.setdefault(mark, at)] for mark in marks} | {group[at]}
        group = [min(joined) if own in joined else own for own in group]
    return [[at for at, own in enumerate(group) if own == one] for one in sorted(set(group))]


def dataset_names(logs: Sequence[Log], groups: Sequence[Sequence[int]]) -> list[str]:
    """The task's name, with its arguments where one task has several sets of samples."""
    firsts = [min((logs[at].eval for at in group), key=lambda spec: spec.task) for group in groups]
    tasks = [spec.task for spec in firsts]
    return [
        spec.task if tasks.count(spec.task) == 1 else f"{spec.task}({_label(spec.task_args)})"
        for spec in firsts
    ]


def arms(
    logs: Sequence[Log], groups: Sequence[Sequence[int]], across_models: bool
) -> list[tuple[str, dict[str, Any]]]:
    """Each log's arm: its label, and the settings that differ between logs of one dataset."""
    settings = [_settings(log) for log in logs]
    names = list(dict.fromkeys(name for own in settings for name in own))
    varying = [
        name
        for name in names
        if any(len({fingerprint(settings[at].get(name)) for at in one}) > 1 for one in groups)
    ]
    if _differ_otherwise(logs, settings, groups):
        varying.append(_SETUP)
        for log, own in zip(logs, settings, strict=True):
            own[_SETUP] = _setup(log)
    if across_models:
        varying = [name for name in varying if name != "model"]
    elif not varying:
        varying = ["model"]
    chosen = [{name: own.get(name) for name in varying} for own in settings]
    return [(_label(own) or "default", own) for own in chosen]


def _settings(log: Log) -> dict[str, Any]:
    spec = log.eval
    generation = spec.model_generate_config | log.plan.config
    found = {"model": spec.model, "task": spec.task, "solver": spec.solver}
    for prefix, values in (
        ("task", spec.task_args),
        ("solver", spec.solver_args or {}),
        ("config", {key: value for key, value in generation.items() if key not in _TRANSPORT}),
        ("config", {key: value for key, value in spec.config.items() if key.endswith("_limit")}),
    ):
        found |= {f"{prefix}.{key}" if key in found else key: one for key, one in values.items()}
    return found


def _setup(log: Log) -> str:
    spec = log.eval
    return fingerprint([log.plan.steps, spec.task_version, spec.model_args, spec.model_roles])[:6]


def _differ_otherwise(
    logs: Sequence[Log], settings: Sequence[dict[str, Any]], groups: Sequence[Sequence[int]]
) -> bool:
    """Whether two logs with equal settings ran different things, as after an edit to the task."""
    seen: dict[tuple[int, str], str] = {}
    return any(
        seen.setdefault((number, fingerprint(settings[at])), _setup(logs[at])) != _setup(logs[at])
        for number, group in enumerate(groups)
        for at in group
    )


def _label(settings: dict[str, Any]) -> str:
    words = []
    for name, value in settings.items():
        if value is None:
            words.append(f"{name}=default")
            continue
        text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        if name in ("model", "task", "solver") and isinstance(value, str):
            words.append(short_name(text, 80))
        else:
            words.append(f"{name}={short_name(text, 32)}")
    return ",".join(words)
