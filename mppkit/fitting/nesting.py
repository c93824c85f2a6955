"""The composite likelihood ratio test of one model within another."""

import numpy as np

from mppkit.fitting.estimate import PAIR_INFLATION, Estimate
from mppkit.fitting.quadrature import energies

TRIALS, LEAST_TRIALS = 2**15, 2**9


def ratio_test(smaller: Estimate, larger: Estimate) -> tuple[int, float, float] | None:
    """The extra weights, the adjusted statistic and its p-value. None unless the models are nested.

    If the smaller is true, twice the gain is a sum of chi-squares whose factors allow for the dependence
    between the points. One chi-square with the same mean and variance stands for it.
    """
    from scipy.special import chdtrc

    own, others = (one.shared & one.fitted.unknowns.estimated[0] for one in (smaller, larger))
    if (extra := int(others.sum() - own.sum())) <= 0 or (
        within := _embedding(smaller, larger, own, others)
    ) is None:
        return None
    within = within[larger.fitted.unknowns.free[0, others]]
    information, covariance = larger.curvature
    explained = (
        information @ within @ np.linalg.pinv(within.T @ information @ within, 1e-10) @ within.T @ information
    )
    found = np.sort(np.linalg.eigvals((information - explained) @ covariance).real)[::-1][:extra]
    factors = np.full(extra, PAIR_INFLATION)  # for weights that are infinite
    factors[: len(found)] = np.where(found > 1e-6, found, PAIR_INFLATION)
    gain, scale = max(2 * (larger.fitted.value - smaller.fitted.value), 0), factors @ factors / factors.sum()
    return extra, gain / factors.mean(), float(chdtrc(factors.sum() / scale, gain / scale))


def _embedding(smaller: Estimate, larger: Estimate, own: np.ndarray, others: np.ndarray) -> np.ndarray | None:
    """The smaller's statistics as sums of the larger's, if they are: measured, whatever the terms are."""
    (few, held), (many, also_held) = (
        _contrasts(one, larger, columns) for one, columns in ((smaller, own), (larger, others))
    )
    allowed = np.isfinite(held).all(0)
    if not np.array_equal(np.isfinite(held), np.isfinite(also_held)) or not allowed.any():
        return None
    offsets = np.subtract(*held[:, allowed]) - np.subtract(*also_held[:, allowed])
    targets, many = np.column_stack([np.subtract(*few[:, allowed]), offsets]), np.subtract(*many[:, allowed])
    sums = np.linalg.lstsq(many, targets)[0]
    exact = np.abs(many @ sums - targets).max(0) <= 1e-6 * np.abs(targets).max(0) + 1e-9
    return sums[:, :-1] if exact.all() else None


def _contrasts(one: Estimate, larger: Estimate, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """These statistics, and the energy of those that are held, for the same marks at two places each."""
    fitted, rows = one.fitted, list[np.ndarray]()
    for sample, source in zip(fitted.samples, larger.fitted.samples, strict=True):
        trials = source.dummies.between(0, max(TRIALS // len(fitted.samples), LEAST_TRIALS))
        moved = trials.copy()
        for axis in sample.scene.model.object.axes:
            moved[axis] = trials[axis][::-1]
        rows.append(np.array([sample.adding(trials), sample.adding(moved)]))
    both, held = np.concatenate(rows, axis=1), np.where(one.shared & ~columns, fitted.unknowns.weights[0], 0)
    return both[..., columns], np.array([energies(half, held) for half in both])
