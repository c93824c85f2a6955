"""The covariance of the estimates, allowing for the dependence between the objects.

Each estimating equation is a sum of some t(u) over the objects, less its integral against their conditional
intensity l(u). For the plain pseudolikelihood, t(u) is what u adds to the statistics. The variance is

    H + E sum over objects x of the integral over u of  t(x) t'(u)^T (l'(u) - l(u)) + D D^T l(u),

where H integrates t t^T l, a prime means "without x" and D = t(u) - t'(u). This is the decomposition of
Coeurjolly and Rubak (2013), with one of their two sums over objects left as an integral, which is less noisy
and holds for hard cores too. In a conditional fit, t is centred within each group of marks; for a
statistic of the marks alone, it is divided by the group's mean factor on the intensity.
"""

import math

import numpy as np

from mppkit.fitting.dummies import CHUNK, MOST_STRATA
from mppkit.fitting.marks import MarkFit
from mppkit.fitting.newton import squares
from mppkit.fitting.pseudolikelihood import Pseudolikelihood
from mppkit.fitting.quadrature import Quadrature
from mppkit.fitting.region import ranges
from mppkit.parts.view import ranges_of

LEAST_DUMMIES, LEAST_PER_POINT = 2**16, 16


def covariance(fitted: Pseudolikelihood, marks: MarkFit | None) -> np.ndarray:
    """Of the free weights, at `fitted.unknowns.places()`."""
    places = fitted.unknowns.places()
    slopes, independent = _first_order(fitted, marks, places)
    excess, wanted = np.zeros(slopes.shape), max(LEAST_DUMMIES / fitted.n_used, LEAST_PER_POINT)
    for k, sample in enumerate(fitted.samples if any(ranges(fitted.scene)) else ()):
        dummies, at = sample.dummies_in((-1, 1) * fitted.scene.dimensions), places[k][places[k] >= 0]
        turn = dummies.strata if dummies.strata <= MOST_STRATA and not fitted.conditional else 1
        each = math.ceil(wanted / turn) * turn
        for start in range(0, total := each * len(sample.used), CHUNK):
            stop = min(start + CHUNK, total)
            trials, groups = dummies.between(start, stop), dummies.groups(start, stop)
            owners = _owners(start, stop, each, sample)
            excess[np.ix_(at, at)] += _excess(fitted, k, trials, groups, owners) / each
    root = np.linalg.cholesky(independent)
    whitened = np.linalg.solve(root, np.linalg.solve(root, excess + excess.T).T) / 2
    values, vectors = np.linalg.eigh(np.eye(len(root)) + whitened)
    influence = np.linalg.solve(slopes, root @ vectors)
    # Where too few points make the variance negative, that of independent points is the safer guess.
    return (influence * np.where(values > 0, values, 1.0)) @ influence.T


def _owners(start: int, stop: int, each: int, sample: Quadrature) -> np.ndarray:
    """Trial objects bear the observed marks in the table's order, which must not follow their owners'."""
    owners = np.arange(start, stop) // each
    return np.random.default_rng(0).permutation(len(sample.used))[owners] if sample.conditional else owners


def _first_order(
    fitted: Pseudolikelihood, marks: MarkFit | None, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The equations' derivatives, and their variance if the objects were independent."""
    if marks is None:
        return fitted.information, fitted.information
    first, second = (fitted.unknowns.vector(places, own) for own in (fitted.places, marks.places))
    slopes = np.zeros((places.max() + 1,) * 2)
    slopes[np.ix_(first, first)] = fitted.information
    independent = slopes.copy()
    slopes[np.ix_(second, second)] = marks.information
    for k, own in enumerate(marks.places >= 0):
        at, rows, offered = places[k][own], marks.rows[k][:, own], marks.offered[k]
        slopes[np.ix_(at, places[k][fitted.places[k] >= 0])] += (rows.T * offered) @ fitted.means[k]
        independent[np.ix_(at, at)] += squares(rows, offered / fitted.crowding[k])
    return slopes, independent


def _summands(fitted: Pseudolikelihood, k: int, rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    rows = np.nan_to_num(rows, posinf=0, neginf=0)
    if fitted.conditional:
        rows[:, fitted.places[k] >= 0] -= fitted.means[k][groups]
        rows[:, fitted.of_marks] /= fitted.crowding[k][groups, None]
    return rows[:, fitted.unknowns.free[k]]


def _excess(
    fitted: Pseudolikelihood, k: int, trials: np.ndarray, groups: np.ndarray, owners: np.ndarray
) -> np.ndarray:
    """The integrand, summed over trial objects that are first moved from round 0 to round their owners."""
    sample = fitted.samples[k]
    areas = _place(sample, trials, sample.used[owners])
    inside = sample.edge.region.holds(trials)
    trials, groups, owners, areas = trials[inside], groups[inside], owners[inside], areas[inside]
    own, beside = sample.observed[owners], sample.adding(trials)
    instead, columns = beside.copy(), ~fitted.unknowns.unary
    replacing = sample.chain.adding(trials, without=sample.used[owners])
    instead[:, columns] = replacing[:, columns[: replacing.shape[1]]] + own[:, columns]
    with_owner, without = (areas * fitted.intensities(k, rows, groups) for rows in (beside, instead))
    own = _summands(fitted, k, own, sample.dummies.groups(0, len(sample.used))[owners])
    beside, instead = (_summands(fitted, k, rows, groups) for rows in (beside, instead))
    difference = beside - instead
    return (own.T * (without - with_owner)) @ instead + (difference.T * with_owner) @ difference


def _place(sample: Quadrature, trials: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Returns the area that each trial object would stand for if it were its owner's only one."""
    scene, reach = sample.scene, max(ranges(sample.scene))
    power = 1 if reach < math.inf else 3  # an endless interaction is still strongest near by
    areas, objects = np.ones(len(trials)), sample.pattern.objects
    for axis, (low, high) in ranges_of(scene.bounds).items():
        half = min(reach, (high - low) / (1 + scene.model.window.periodic))
        stretch = half * np.abs(trials[axis]) ** (power - 1)
        areas *= 2 * power * stretch
        trials[axis] = objects[axis][owners] + trials[axis] * stretch
        if scene.model.window.periodic:
            trials[axis] = low + (trials[axis] - low) % (high - low)
    return areas
