"""Telling events that a table repeats from those that coincide because positions were rounded."""

import numpy as np

FAR_COMMONER = 10.0  # how many times as common ties must be as pairs that are one rounding step apart
MOST_COPIES = 4  # of a typical event. More are whole groups that rounding has put on one spot


def are_copies(positions: np.ndarray) -> np.ndarray:
    """Return which of some (n, axes) positions repeat an earlier one. None do if rounding explains it."""
    from scipy.spatial import KDTree

    distinct, firsts, counts = np.unique(positions, axis=0, return_index=True, return_counts=True)
    repeats = np.zeros(len(positions), bool)
    if len(distinct) == len(positions) or np.median(counts) > MOST_COPIES:
        return repeats
    # Rounding makes ties about as common as pairs that are one rounding step apart in any one direction.
    steps = [np.diff(np.unique(along)).min(initial=np.ptp(along) or 1.0) for along in distinct.T]
    tree = KDTree((distinct - distinct.min(axis=0)) / steps)
    weights = np.minimum(counts, MOST_COPIES).astype(float)
    adjacent = tree.count_neighbors(tree, 1.5, p=np.inf, weights=weights) - weights @ weights
    by_rounding = adjacent / (3 ** positions.shape[1] - 1)
    if counts @ (counts - 1) > FAR_COMMONER * by_rounding:
        repeats[:] = True
        repeats[firsts] = False
    return repeats
