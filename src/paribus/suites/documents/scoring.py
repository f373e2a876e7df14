"""What a comparator is, and the registry that other packages add to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

from paribus.discovery import load_offered, offered
from paribus.errors import InputError, unknown_name

if TYPE_CHECKING:
    from paribus.suites.documents.comparing.differences import Comparison, Difference


@dataclass(frozen=True, kw_only=True)
class Score:
    """A comparator's answer. An axis that it does not attempt is None.

    `residue` explains `structural_err`, and is empty exactly when that is 0 or None.
    `uncounted` holds the differences that neither axis counts, so that they are still shown.
    """

    structural_err: float | None = None
    text_err: float | None = None
    residue: "Sequence[Difference]" = ()
    uncounted: "Sequence[Difference]" = ()
    measures: dict[str, Any] = field(default_factory=dict)


class NoTruth(Exception):
    """Raise this from a comparator whose formula has nothing to go by in this case."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True)
class Comparator:
    """A formula, and what it needs.

    `needs_base` has the base read too. `has_text_axis` makes a crash count against the mean of
    `text_err`. `any_format` admits XML of no known format, and a text candidate for an XML oracle.
    """

    score: "Callable[[Comparison], Score]"
    needs_base: bool = False
    has_text_axis: bool = True
    any_format: bool = False


def comparator_name(given: str) -> str:
    """A comparator's name as it is registered, whatever case it was typed in."""
    names = offered("comparators")
    for name in (given.strip(), given.strip().lower()):
        if name in names:
            return name
    raise InputError(unknown_name("comparator", given, names))


@cache
def find_comparator(name: str) -> Comparator:
    """Load a `Comparator`, or a plain function, from the `paribus.comparators` entry points."""
    found = load_offered("comparators", "comparator", comparator_name(name))
    return found if isinstance(found, Comparator) else Comparator(found)
