"""Checks and arithmetic on the arrays that hold one entry for each unit."""

import numpy as np

from paribus.analysis.stats.records import Floats

ROUNDING = 1e-12


def checked(*arrays: Floats) -> list[Floats]:
    columns = [np.asarray(array, dtype=np.float64) for array in arrays]
    if any(column.shape != (columns[0].size,) for column in columns):
        raise ValueError("every array needs exactly one entry for each unit")
    if not all(np.isfinite(column).all() for column in columns):
        raise ValueError("values must be finite; leave out the units whose value is unknown")
    return columns


def subtract(left: Floats, right: Floats) -> Floats:
    """Left minus right, with rounding error set to zero: a scale-free test would believe it."""
    difference = left - right
    difference[np.abs(difference) <= ROUNDING * np.abs(left)] = 0.0
    return difference


def sum_of_squares(values: Floats) -> float:
    return float(np.square(values).sum())


def effective_count(weights: Floats) -> float:
    """Kish's count: how many equal weights would carry as much information as these."""
    largest = weights.max()
    if largest == 0:
        return 0.0
    scaled = weights / largest
    return float(scaled.sum()) ** 2 / sum_of_squares(scaled)
