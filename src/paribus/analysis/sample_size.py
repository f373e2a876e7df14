"""How many cases an experiment needs, from figures or from a pilot run."""

from msgspec import Struct

from paribus.analysis import stats
from paribus.analysis.summary import Findings
from paribus.errors import InputError


class SampleSize(Struct, frozen=True):
    """`cases` detect `difference` with that power. `basis` says where the variance came from."""

    cases: int
    difference: float
    variance: float
    alpha: float
    power: float
    basis: str


class Goal(Struct, frozen=True):
    """Either the difference to detect, or the cases that can be afforded."""

    difference: float | None
    cases: int | None
    alpha: float
    power: float

    def solve(self, variance: float, basis: str, seen: float | None = None) -> SampleSize:
        if self.power <= self.alpha:
            raise InputError("--power must be above --alpha")
        cases, difference = self.cases, self.difference or seen
        if cases is not None:
            difference = stats.detectable_difference(cases, variance, self.alpha, self.power)
        elif difference:
            cases = stats.cases_needed(difference, variance, self.alpha, self.power)
        if cases is None or not difference:
            raise InputError("say what difference matters, as in --difference 0.03")
        return SampleSize(cases, difference, variance, self.alpha, self.power, basis)


def from_disagreement(goal: Goal, share: float) -> tuple[float, str]:
    difference = abs(goal.difference or 0)
    if share < difference or share <= difference**2:
        raise InputError(
            f"arms that differ by {difference:g} disagree on more cases than {share:g}; "
            "raise --disagreement"
        )
    return share - difference**2, f"the arms disagree on {share:.1%} of cases"


def from_accuracy(goal: Goal, accuracy: float) -> tuple[float, str]:
    """Arms that fail on the same cases need fewer, so this errs on the safe side."""
    other = accuracy + (goal.difference or 0)
    if not 0 <= other <= 1:
        raise InputError(
            f"an accuracy of {accuracy:g} cannot change by {goal.difference:g}; "
            "give both as shares, as in --accuracy 0.7 --difference 0.03"
        )
    variance = accuracy * (1 - accuracy) + other * (1 - other)
    return variance, f"the baseline scores {accuracy:.0%} and the arms err independently"


def from_pilot(goal: Goal, pilot: Findings) -> SampleSize:
    """The size that is enough for every arm of the pilot."""
    sizes = [
        goal.solve(
            one.variance,
            f"{one.metric} varies as between {one.arm} and {one.baseline} in the pilot's "
            f"{one.pairs:,} pairs",
            seen=one.difference,
        )
        for one in pilot.comparisons
        if one.primary and one.variance and (one.difference or goal.difference or goal.cases)
    ]
    if not sizes:
        raise InputError(
            "the pilot shows no difference to plan for; it needs two arms scored on the same "
            "cases, and --difference if they tie"
        )
    return max(sizes, key=lambda size: (size.cases, abs(size.difference)))
