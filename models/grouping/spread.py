"""The similarity of Bai, Luo, Zou and Zhao: elements are alike when their features vary little.

Equations 3 (order 3 and above) and 5 (order 2) are both a product over the features of one
function, `profile`, of the tuple's sum of squares about its mean, once each feature is in its own unit.
"""

import numpy as np


def profile(squares: np.ndarray, order: int) -> np.ndarray:
    """Give one feature's factor: exp(-d^2) for a pair, and exp(-variance^2) for a larger tuple."""
    if order == 2:
        return np.exp(-2 * squares)
    return np.exp(-np.square(squares / (order - 1)))


def standardise(features: np.ndarray, order: int) -> np.ndarray:
    """Put the features in the paper's units. A constant one is dropped, since its factor would be 1."""
    varied = features[:, (features != features[:1]).any(axis=0)]
    if not varied.size:
        return varied
    varied = varied / np.abs(varied).max(axis=0)  # so that squares neither overflow nor vanish
    varied = varied - varied.mean(axis=0)
    unit = _mean_distance(varied) if order == 2 else varied.std(axis=0, ddof=1)
    return varied / unit


def _mean_distance(columns: np.ndarray) -> np.ndarray:
    """Give the mean of |x_i - x_j| over distinct pairs, from the sorted values."""
    n = len(columns)
    return (2 * np.arange(n) - n + 1) @ np.sort(columns, axis=0) / (n * (n - 1) / 2)


def spread_similarity(standard: np.ndarray, tuples: np.ndarray) -> np.ndarray:
    """Give the similarity of each column of `tuples`, an (order, M) array of row numbers."""
    similarity = np.ones(tuples.shape[1])
    for column in standard.T:
        values = column[tuples]
        values -= values.mean(axis=0)
        similarity *= profile(np.einsum("im,im->m", values, values), len(tuples))
    return similarity
