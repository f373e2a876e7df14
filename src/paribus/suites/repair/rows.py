"""What a trial's row says."""

from typing import Any

from msgspec import structs

from paribus.contract import Grade
from paribus.suites.repair.verdict import Verdict
from paribus.suites.repair.workspaces import Workspace
from paribus.text import storable

_LISTED_PATHS = 20


def round_measures(cap: int, rounds_taken: int, resolved: bool) -> dict[str, Any]:
    """A task that is never solved counts as the cap plus one."""
    if not cap:
        return {}
    return {
        "interventions": rounds_taken if resolved else cap + 1,
        "censored": not resolved,
        "first_try": resolved and not rounds_taken,
    }


def conditions(workspace: Workspace) -> dict[str, Any]:
    """What the trial ran under, for its row."""
    box, site = workspace.box, workspace.site
    test_seconds = site.settings.test_limits(site.task).seconds
    optional = {
        "image": site.prepared.image,
        "withheld": list(site.prepared.withheld),
        "kept": box.kept,
    }
    return {
        "sandbox": box.name,
        "limits": {**structs.asdict(box.spec.limits), "test_seconds": test_seconds},
        "limits_enforced": list(box.enforced),
        **{name: value for name, value in optional.items() if value},
    }


def scored(verdict: Verdict, measures: dict[str, Any]) -> Grade:
    """The grader's measures are laid over the arm's, so that no claim of its own can stand."""
    graded = {
        "resolved": verdict.resolved,
        "tampered": bool(verdict.tampered),
        "files_changed": len(verdict.changed),
        **({"rewards": verdict.rewards} if verdict.rewards else {}),
    }
    paths = [f"tampered: {name}" for name in verdict.tampered[:_LISTED_PATHS]]
    paths += [f"not graded: {name}" for name in verdict.left_out[:_LISTED_PATHS]]
    return Grade(
        structural_err=0.0 if verdict.resolved else 1.0,
        residue_buckets=verdict.residue,
        witnesses=tuple(map(storable, paths)),
        measures=measures | graded,
        detail=storable(verdict.summary) or None,
    )
