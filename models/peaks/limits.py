"""The samples at which the detector was beyond its limits, and so measured nothing."""

import numpy as np

FEWEST_LEVELS = 30  # with fewer, as in sparse counts, equal neighbours are no surprise
LEAST_RUN = 3
JUMP, NEXT_SAMPLES = 5.0, 8


def beyond_limits(values: np.ndarray) -> np.ndarray:
    """Those that are saturated, and those at either end that lie below a threshold."""
    if len(np.unique(values[np.isfinite(values)])) < FEWEST_LEVELS:
        return np.zeros(values.shape, bool)
    return _flat_tops(values) | _dead_start(values) | _dead_start(values[::-1])[::-1]


def _flat_tops(values: np.ndarray) -> np.ndarray:
    """Those at the highest value, if several in a row are."""
    is_top = values == np.nanmax(values)
    has_run = np.lib.stride_tricks.sliding_window_view(is_top, LEAST_RUN).all(axis=1).any()
    return is_top & has_run


def _dead_start(values: np.ndarray) -> np.ndarray:
    """Several equal ones, from which the curve jumps by far more than it then moves."""
    is_flat = np.logical_and.accumulate(values == values[0])
    count = is_flat.sum()
    if count < LEAST_RUN:
        return np.zeros(values.shape, bool)
    jump, *moves = np.abs(np.diff(values[count - 1 : count + NEXT_SAMPLES]))
    return is_flat & (jump > JUMP * np.mean(moves))
