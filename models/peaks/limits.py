"""The samples of a curve at which the detector was beyond its limits, and so measured nothing."""

import numpy as np

from mppkit.image import saturation_level

FEWEST_LEVELS = 30  # with fewer distinct values, as in sparse counts, equal neighbours are no surprise
LEAST_RUN = 3  # equal samples at a dead end
JUMP = 5.0  # times the mean step that follows
NEXT_SAMPLES = 8


def beyond_limits(values: np.ndarray) -> np.ndarray:
    """Mark the samples that are saturated, and those at either end where the detector gave nothing."""
    if len(np.unique(values[np.isfinite(values)])) < FEWEST_LEVELS:
        return np.zeros(values.shape, bool)
    is_saturated = values >= saturation_level(values, pile_up=True)
    return is_saturated | _dead_start(values) | _dead_start(values[::-1])[::-1]


def _dead_start(values: np.ndarray) -> np.ndarray:
    """Mark equal samples at the start, if the curve jumps from them by far more than it then moves."""
    is_flat = np.logical_and.accumulate(values == values[0])
    count = is_flat.sum()
    if count < LEAST_RUN:
        return np.zeros(values.shape, bool)
    jump, *moves = np.abs(np.diff(values[count - 1 : count + NEXT_SAMPLES]))
    return is_flat & (jump > JUMP * np.mean(moves))
