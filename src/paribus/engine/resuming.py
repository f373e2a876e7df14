"""Compares a plan with what its folder already holds."""

from collections.abc import Iterator
from pathlib import Path

from paribus.contract import Notice, is_retryable
from paribus.engine.keys import changed_parts
from paribus.engine.plan import Plan
from paribus.errors import InputError
from paribus.store.reader import RunReader, open_run_if_any
from paribus.store.schema import Header
from paribus.store.writer import Series


def catch_up(plan: Plan, folder: Path) -> None:
    """Mark in the plan what the folder already holds. This changes nothing on disk."""
    with open_run_if_any(folder) as run:
        if run is not None:
            _resume_from(plan, run)


def _resume_from(plan: Plan, run: RunReader) -> None:
    """Mark the trials that the run already holds, and note what differs from its last time."""
    if run.header.imported:
        raise InputError(
            f"{plan.experiment.out} holds imported results; name another folder with --out"
        )
    if run.header.suite != plan.header.suite:
        raise InputError(
            f"{plan.experiment.out} holds a run of the {run.header.suite} suite, not of "
            f"{plan.header.suite}; name another folder with --out"
        )
    rows = dict(zip(plan.series, plan.done, strict=True))
    done_by_id = {
        stored.id: rows.get(Series(stored.arm, stored.arm_key, stored.model, stored.repeat))
        for stored in run.series()
    }
    positions = {digest: position for position, digest in enumerate(plan.cases.digests())}
    position_by_id, dropped = {}, set()
    for case_id, digest, unit_id, last_position in run.case_digests():
        if digest in positions:
            position_by_id[case_id] = positions[digest]
        elif last_position is not None:
            dropped.add(unit_id)
    timeouts = 0
    for series_id, case_id, status, reason in run.outcomes():
        done, position = done_by_id[series_id], position_by_id.get(case_id)
        if done is not None and position is not None:
            done[position] = not is_retryable(status, reason)
            timeouts += reason == "timeout"
    plan.changes += _changes(run.header, plan, dropped, timeouts)


def _changes(before: Header, plan: Plan, dropped: set[str], timeouts: int) -> Iterator[Notice]:
    now = {arm.label: arm for arm in plan.header.arms}
    busy = plan.arms_with_work()
    for old in before.arms:
        if old.label not in now:
            message = f'arm "{old.label}" is not in this experiment; its rows are kept, not shown'
            yield Notice("arm_left_out", message)
        elif parts := changed_parts(old, now[old.label]):
            outcome = "runs again" if old.label in busy else "is back to rows stored earlier"
            message = f'arm "{old.label}" {outcome}, because {" and ".join(parts)} changed'
            yield Notice("arm_changed", f"{message}; its old rows are kept")
    edited = len(dropped.intersection(plan.cases.ids))
    if edited:
        yield Notice("cases_changed", f"{edited} of the cases changed; their old rows are kept")
    if left_out := len(dropped) - edited:
        message = f"this experiment leaves out {left_out} of the stored cases"
        yield Notice("cases_left_out", f"{message}; their rows are kept, not shown")
    if timeouts and before.timeout != plan.timeout:
        yield Notice(
            "timeout_changed",
            f"the timeout is now {plan.timeout:g} s, but trials that timed out earlier "
            f"({timeouts}) stay crashes; use a new --out to judge all trials by one limit",
        )
