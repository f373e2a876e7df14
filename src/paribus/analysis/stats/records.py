"""What the statistics take and return."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Labels = NDArray[np.integer[Any]]
Groupings = Sequence[Labels]
Interval = tuple[float, float]


class Estimate(msgspec.Struct, frozen=True):
    """One arm's figure and its 95% interval, from `n` units."""

    value: float | None
    low: float | None
    high: float | None
    n: int


class PairedTest(msgspec.Struct, frozen=True):
    """Arm minus baseline, with its 95% interval and two-sided p-value.

    `method` is "mcnemar", "sign_flip", "cluster_t", or "none" where no test is possible.
    `variance` is that of one unit's difference times the design effect, as `cases_needed` takes it.
    """

    pairs: int
    clusters: int
    difference: float | None
    low: float | None
    high: float | None
    p: float | None
    method: str
    variance: float | None
