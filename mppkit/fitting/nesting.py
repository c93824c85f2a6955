"""The composite likelihood ratio test of one model within another."""

from typing import NamedTuple

import numpy as np

from mppkit.fitting.estimate import PAIR_INFLATION, Estimate
from mppkit.fitting.quadrature import energies

TRIALS = 2**15  # the dummy points at which two models' statistics are compared
LEAST_TRIALS = 2**9  # in each replicate


class RatioTest(NamedTuple):
    extra_weights: int
    statistic: float
    p_value: float


def ratio_test(smaller: Estimate, larger: Estimate) -> RatioTest | None:
    """Test whether the larger model is needed. Returns None unless the smaller is a special case of it.

    If the smaller is true, twice the gain in log pseudolikelihood is a weighted sum of chi-squares. Their
    factors allow for the dependence between the points. One chi-square with the same mean and variance
    stands in for the sum.
    """
    from scipy.special import chdtrc

    extra = int(_tested_columns(larger).sum() - _tested_columns(smaller).sum())
    if extra <= 0:
        return None
    embedding = _embedding(smaller, larger)
    if embedding is None:
        return None
    is_finite = larger.fitted.parameters.free[0, _tested_columns(larger)]
    factors = _chi_square_factors(larger, embedding[is_finite], extra)
    gain = max(2 * (larger.fitted.value - smaller.fitted.value), 0)
    scale = factors @ factors / factors.sum()
    p_value = float(chdtrc(factors.sum() / scale, gain / scale))
    return RatioTest(extra, gain / factors.mean(), p_value)


def _tested_columns(estimate: Estimate) -> np.ndarray:
    return estimate.spatial & estimate.fitted.parameters.estimated[0]


def _chi_square_factors(larger: Estimate, embedding: np.ndarray, extra: int) -> np.ndarray:
    """One factor for each extra weight. An infinite weight gets that of a typical pair term."""
    information, covariance = larger.curvature
    inverse_within = np.linalg.pinv(embedding.T @ information @ embedding, 1e-10)
    explained = information @ embedding @ inverse_within @ embedding.T @ information
    eigenvalues = np.linalg.eigvals((information - explained) @ covariance).real
    largest = np.sort(eigenvalues)[::-1][:extra]
    factors = np.full(extra, PAIR_INFLATION)
    factors[: len(largest)] = np.where(largest > 1e-6, largest, PAIR_INFLATION)
    return factors


def _embedding(smaller: Estimate, larger: Estimate) -> np.ndarray | None:
    """The matrix that gives the smaller model's statistics from the larger's, or None if there is none.

    It is found by regression at dummy points, so it works for any terms. The energies of the held weights
    must agree too, but for a combination of the larger model's statistics.
    """
    small_rows, small_held = _at_paired_dummies(smaller, larger)
    large_rows, large_held = _at_paired_dummies(larger, larger)
    allowed = np.isfinite(small_held).all(0)
    if not np.array_equal(np.isfinite(small_held), np.isfinite(large_held)) or not allowed.any():
        return None

    def contrast(pairs: np.ndarray) -> np.ndarray:
        """The difference within each pair, in which all that depends on the marks alone cancels."""
        return pairs[0, allowed] - pairs[1, allowed]

    targets = np.column_stack([contrast(small_rows), contrast(small_held) - contrast(large_held)])
    predictors = contrast(large_rows)
    solution = np.linalg.lstsq(predictors, targets)[0]
    misfit = np.abs(predictors @ solution - targets).max(0)
    is_exact = misfit <= 1e-6 * np.abs(targets).max(0) + 1e-9
    return solution[:, :-1] if is_exact.all() else None


def _at_paired_dummies(estimate: Estimate, source: Estimate) -> tuple[np.ndarray, np.ndarray]:
    """The tested statistics, and the energy of the held ones, at pairs of the dummy points of `source`.

    The two of a pair have the same marks and different positions. They are the first axis of each array.
    """
    fitted = estimate.fitted
    count = max(TRIALS // len(fitted.samples), LEAST_TRIALS)
    pieces = []
    for sample, source_sample in zip(fitted.samples, source.fitted.samples, strict=True):
        dummies = source_sample.dummies.between(0, count)
        moved = dummies.copy()
        for axis in sample.scene.model.object.axes:
            moved[axis] = dummies[axis][::-1]
        pieces.append(np.array([sample.adding(dummies), sample.adding(moved)]))
    rows = np.concatenate(pieces, axis=1)
    tested = _tested_columns(estimate)
    held_weights = np.where(estimate.spatial & ~tested, fitted.parameters.weights[0], 0)
    return rows[..., tested], np.array([energies(half, held_weights) for half in rows])
