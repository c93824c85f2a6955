"""Algorithm 1 of Bai, Luo, Zou and Zhao, transcribed literally, with the whole tensor of similarities."""

from itertools import combinations

import numpy as np


def distinct(n, order):
    index = np.ix_(*[np.arange(n)] * order)
    mask = np.ones((n,) * order, bool)
    for a, b in combinations(index, 2):
        mask &= a != b
    return mask


def tensor(features, order):
    """Equation 5 for pairs and equation 3 above, zero where a tuple repeats an element."""
    pure = distinct(len(features), order)
    s = pure.astype(float)
    for column in features.T:
        x = np.ix_(*[column] * order)
        if order == 2:
            spread = np.abs(x[0] - x[1])
        else:
            mean = sum(x) / order
            spread = sum((xi - mean) ** 2 for xi in x) / (order - 1)
        s *= np.exp(-(spread**2) / spread.mean(where=pure) ** 2)
    return s


def sweep(s, membership, temperature):
    """Equation 1 at `membership`, (N, K), and the memberships after equation 4."""
    n, r = len(s), s.ndim
    p_c = membership.mean(axis=0)
    p_i_given_c = membership / n / p_c
    s_ci = np.empty_like(membership)
    for c, weights in enumerate(p_i_given_c.T):
        partial = s
        for _ in range(r - 1):
            partial = partial @ weights
        s_ci[:, c] = partial
    s_c = (p_i_given_c * s_ci).sum(axis=0)
    information = (membership * np.log(membership / p_c)).sum() / n
    update = p_c * np.exp((r * s_ci - (r - 1) * s_c) / temperature)
    return p_c @ s_c - temperature * information, update / update.sum(axis=1, keepdims=True)
