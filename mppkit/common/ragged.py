"""Rows of unequal lengths, laid end to end."""

import numpy as np


def ragged_range(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair (i, j) with j < counts[i], in order.

    >>> ragged_range(np.array([2, 0, 3]))
    (array([0, 0, 2, 2, 2]), array([0, 1, 0, 1, 2]))
    """
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
