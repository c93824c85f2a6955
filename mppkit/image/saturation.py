"""The level at which a detector saturates, as its measurements show it."""

import math

import numpy as np

DETECTOR_LIMITS = {2**bits - 1 for bits in range(8, 33)} | {2**16 - 2**spare for spare in (2, 4, 6)}
"""The highest counts of 8 to 32 bits, and of 10 to 14 bits that are stored at the top of 16."""

FEWEST_LEVELS = 17  # with fewer distinct values, as in sparse counts, repeats are no surprise
LEAST_RUN = 3  # samples in the flat top of a curve


def saturation_level(values: np.ndarray, *, pile_up: bool = False) -> float:
    """Find the value from which an image or a curve is clipped.

    The highest value is the saturation level if a detector's range ends there, as at 255 or 4095.

    Args:
        values: The measurements, of any shape. NaN marks those that are missing.
        pile_up: Also look for a level at which the values pile up. Use this only for data that consist of
            rounded peaks, since the top of a step or of a flat object looks just the same.

    Returns:
        The level, or infinity if nothing is saturated.

    Example:
        >>> saturation_level(np.array([3, 900, 4095, 12]))
        4095.0
        >>> clipped = np.minimum(100 * np.hanning(80), 90)
        >>> saturation_level(clipped), saturation_level(clipped, pile_up=True)
        (inf, 90.0)
    """
    highest = float(np.fmax.reduce(values, axis=None, initial=0))  # fmax skips NaN
    limit = highest if highest in DETECTOR_LIMITS else math.inf
    if pile_up:
        return min(limit, _pile_up_level(values))
    return limit


def _pile_up_level(values: np.ndarray) -> float:
    """The level at which unusually many values lie, at the top of their range. Infinity if there is none."""
    known = values[np.isfinite(values)]
    levels, counts = np.unique(known, return_counts=True)
    if len(levels) < FEWEST_LEVELS:
        return math.inf
    highest = float(levels[-1])
    piles_up = counts[-1] > counts[-6:-1].max()
    if values.ndim == 1:
        # The top of a broad peak on a curve often has a tie, and always has a shoulder.
        runs = np.lib.stride_tricks.sliding_window_view(values == levels[-1], LEAST_RUN)
        return highest if piles_up and runs.all(axis=1).any() else math.inf
    return highest if piles_up else _shoulder(known, highest)


def _shoulder(values: np.ndarray, highest: float) -> float:
    """Where an image saturates gradually, as a photographic plate does. Infinity if it does not."""
    # Unless it is cut off, a spot has no more pixels in the top tenth of its height than in any lower one.
    counts, edges = np.histogram(values, 10, (np.median(values), highest))
    lower = counts[-4:-1].max()
    if counts[-1] > 1.5 * lower + 4 * math.sqrt(lower + 1):
        return float(edges[-2])
    return math.inf
