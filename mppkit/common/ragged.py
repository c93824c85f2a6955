"""Rows of unequal lengths, laid end to end."""

import numpy as np


def ragged_range(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List every pair (i, j) with j < counts[i], in order.

    This vectorises two nested loops of which the inner one varies in length.

    Args:
        counts: the length of each row, as integers.

    Returns:
        The row i of each pair, and its place j within that row.

    Example:
        >>> ragged_range(np.array([2, 0, 3]))
        (array([0, 0, 2, 2, 2]), array([0, 1, 0, 1, 2]))
    """
    rows = np.repeat(np.arange(len(counts)), counts)
    starts = np.cumsum(counts) - counts
    return rows, np.arange(len(rows)) - starts[rows]
