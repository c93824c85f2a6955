"""The covariance of the estimates, allowing for the dependence between the objects.

With t(u) what an object u adds to the statistics, and l(u) its conditional intensity, the score has variance

    H + E sum over objects x of the integral over u of  t(x) t'(u)^T (l'(u) - l(u)) + D D^T l(u),

where H is the information, a prime means "without x" and D = t(u) - t'(u). This is the decomposition of
Coeurjolly and Rubak (2013), with one of their two sums over objects left as an integral, which is less noisy
and holds for hard cores too.
"""

import math

import numpy as np

from mppkit.fitting.dummies import CHUNK, Dummies
from mppkit.fitting.pseudolikelihood import Pseudolikelihood
from mppkit.fitting.region import ranges
from mppkit.parts.view import ranges_of

LEAST_DUMMIES, LEAST_PER_POINT = 2**16, 16


def covariance(fitted: Pseudolikelihood) -> np.ndarray:
    """Of the free weights."""
    if not any(ranges(fitted.scene)):
        return fitted.inverse
    dummies = Dummies(fitted.scene.model.object, (-1, 1) * fitted.scene.dimensions)
    wanted = max(LEAST_DUMMIES, LEAST_PER_POINT * len(fitted.used))
    each = math.ceil(wanted / len(fitted.used) / dummies.strata) * dummies.strata
    total, excess = each * len(fitted.used), np.zeros(fitted.inverse.shape)
    for start in range(0, total, CHUNK):
        stop = min(start + CHUNK, total)
        excess += _excess(fitted, dummies.between(start, stop), np.arange(start, stop) // each) / each
    root = np.linalg.cholesky(fitted.inverse)
    values, vectors = np.linalg.eigh(np.eye(len(root)) + root.T @ (excess + excess.T) / 2 @ root)
    # Where too few points make the variance negative, that of independent points is the safer guess.
    return root @ (vectors * np.where(values > 0, values, 1.0)) @ (root @ vectors).T


def _excess(fitted: Pseudolikelihood, trials: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """The integrand, summed over trial objects that are first moved from round 0 to round their owners."""
    areas = _place(fitted, trials, fitted.used[owners])
    inside = fitted.region.holds(trials)
    trials, owners, areas = trials[inside], owners[inside], areas[inside]
    own, beside = fitted.changes[owners], fitted.chain.adding(trials)
    instead = fitted.chain.adding(trials, without=fitted.used[owners]) + own
    with_owner, without = (areas * np.exp(-fitted.energies(rows)) for rows in (beside, instead))
    own, beside, instead = np.nan_to_num([own, beside, instead], posinf=0, neginf=0)[..., fitted.free]
    difference = beside - instead
    return (own.T * (without - with_owner)) @ instead + (difference.T * with_owner) @ difference


def _place(fitted: Pseudolikelihood, trials: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Returns the area that each trial object would stand for if it were its owner's only one."""
    scene, reach = fitted.scene, max(ranges(fitted.scene))
    power = 1 if reach < math.inf else 3  # an endless interaction is still strongest near by
    areas, objects = np.ones(len(trials)), fitted.chain.objects
    for axis, (low, high) in ranges_of(scene.bounds).items():
        half = min(reach, (high - low) / (1 + scene.model.window.periodic))
        stretch = half * np.abs(trials[axis]) ** (power - 1)
        areas *= 2 * power * stretch
        trials[axis] = objects[axis][owners] + trials[axis] * stretch
        if scene.model.window.periodic:
            trials[axis] = low + (trials[axis] - low) % (high - low)
    return areas
