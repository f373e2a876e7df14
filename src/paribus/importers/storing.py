"""Writes a batch as a run, whole or not at all."""

import os
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct, structs

from paribus import __version__
from paribus.contract import Case, Notice, Status
from paribus.errors import InputError, RunStopped
from paribus.importers.batch import Batch, Trial
from paribus.redaction import Redactor
from paribus.store.cases import CaseSet
from paribus.store.lock import claim_run
from paribus.store.schema import DATABASE_NAME, ArmRecord, Header
from paribus.store.writer import RunWriter, Series

_ROWS_A_FLUSH = 10_000


class Account(Struct, frozen=True, kw_only=True):
    """What was imported. `arms` gives each arm's rows by status."""

    format: str
    suite: str
    run: str
    rows: int
    cases: int
    models: tuple[str, ...]
    repeats: int
    arms: dict[str, dict[str, int]]
    warnings: tuple[Notice, ...]


class _ImportedCases(CaseSet):
    """Tags stay out of the digests: in a file with one arm, a trial's own values look like tags."""

    def __init__(self, cases: Sequence[Case]) -> None:
        super().__init__(cases)
        self._untagged = CaseSet(structs.replace(case, tags={}) for case in cases)

    def digests(self) -> Iterator[bytes]:
        return self._untagged.digests()


def require_no_run(folder: Path) -> None:
    if os.path.lexists(folder / DATABASE_NAME):
        raise InputError(f"{folder} already holds a run; name a new folder with --out")


def store(batch: Batch, format_name: str, source: Path, folder: Path) -> Account:
    batch.settle_tags()
    repeats = _repeat_numbers(batch.trials)
    keys = [
        Series(trial.arm, "imported", trial.model, repeat)
        for trial, repeat in zip(batch.trials, repeats, strict=True)
    ]
    arm_at = {label: at for at, label in enumerate(batch.arms)}
    series = sorted(set(keys), key=lambda one: (arm_at[one.arm], one.model or "", one.repeat))
    redactor = Redactor(os.environ, *batch.arms.values())
    header = Header(
        suite=batch.suite,
        scoring=batch.scoring(),
        arms=tuple(
            ArmRecord(
                label=label,
                spec=format_name if settings else f"{format_name}:{label}",
                settings=redactor.value(settings),
            )
            for label, settings in batch.arms.items()
        ),
        data=str(source),
        models=tuple(sorted({one.model for one in series if one.model})),
        repeats=max(repeats) + 1,
        notices=tuple(batch.notices),
        paribus_version=__version__,
        imported=True,
    )
    cases = _ImportedCases(list(batch.cases.values()))
    series_at = {one: at for at, one in enumerate(series)}
    case_at = {case_id: at for at, case_id in enumerate(cases.ids)}
    with claim_run(folder):
        require_no_run(folder)
        try:
            with tempfile.TemporaryDirectory(prefix=".import-", dir=folder) as draft:
                with RunWriter(Path(draft), redactor) as writer:
                    writer.begin(header, series, cases)
                    for count, (trial, key) in enumerate(zip(batch.trials, keys, strict=True), 1):
                        writer.add(series_at[key], case_at[trial.case], trial.grade)
                        if count % _ROWS_A_FLUSH == 0:
                            writer.flush()
                # Closing leaves the log behind only when it could not be merged in.
                if Path(draft, f"{DATABASE_NAME}-wal").exists():
                    raise OSError("the database could not be completed")
                Path(draft, DATABASE_NAME).replace(folder / DATABASE_NAME)
        except (OSError, RunStopped) as error:
            raise RunStopped(
                f"cannot write a run to {folder}, so nothing was imported; "
                "free some disk space, or name another folder with --out"
            ) from error
    counts = Counter((trial.arm, trial.grade.status) for trial in batch.trials)
    return Account(
        format=format_name,
        suite=batch.suite,
        run=str(folder),
        rows=len(batch.trials),
        cases=len(cases),
        models=header.models,
        repeats=header.repeats,
        arms={arm: {str(status): counts[arm, status] for status in Status} for arm in batch.arms},
        warnings=header.notices,
    )


def _repeat_numbers(trials: Sequence[Trial]) -> list[int]:
    """Count each case's trials under one arm and model from 0, whatever the tool called them."""
    groups = defaultdict(list)
    for at, trial in enumerate(trials):
        groups[trial.case, trial.arm, trial.model].append((trial.order, at))
    numbers = [0] * len(trials)
    for group in groups.values():
        for number, (_, at) in enumerate(sorted(group)):
            numbers[at] = number
    return numbers
