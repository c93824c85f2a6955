"""The covariance of the estimates, allowing for the dependence between the objects.

Each estimating equation is a sum of some t(u) over the objects, less its integral against their conditional
intensity l(u). For the plain pseudolikelihood, t(u) is what u adds to the statistics. The variance is

    H + E sum over objects x of the integral over u of  t(x) t'(u)^T (l'(u) - l(u)) + D D^T l(u),

where H integrates t t^T l, a prime means "without x" and D = t(u) - t'(u). This is the decomposition of
Coeurjolly and Rubak (2013), with one of their two sums over objects left as an integral, which is less noisy
and holds for hard cores too. In a conditional fit, t is centred within each group of marks; for a
statistic of the marks alone, it is divided by the group's mean factor on the intensity.

The integrals take the model at its word, so they miss any clustering that it does not explain. That shows in
how the equations' terms scatter between blocks of the window instead.
"""

import math

import numpy as np

from mppkit.fitting.dummies import CHUNK, MOST_STRATA
from mppkit.fitting.marks import MarkFit
from mppkit.fitting.newton import squares
from mppkit.fitting.pseudolikelihood import Pseudolikelihood
from mppkit.fitting.quadrature import Quadrature
from mppkit.fitting.region import ranges
from mppkit.parts.view import area_of, ranges_of, side_of, sides_of

LEAST_DUMMIES, LEAST_PER_POINT = 2**16, 16
BLOCKS, CELLS_A_BLOCK = 16, 4  # fewer blocks would see larger clusters, but give a noisier error


def covariance(fitted: Pseudolikelihood, marks: MarkFit | None) -> np.ndarray:
    """Of the free weights, at `fitted.unknowns.places()`, if the model is true."""
    places = fitted.unknowns.places()
    slopes, independent = _first_order(fitted, marks, places)
    excess, wanted = np.zeros(slopes.shape), _dummies_a_point(fitted)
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


def widened(covariance: np.ndarray, fitted: Pseudolikelihood, marks: MarkFit | None) -> np.ndarray:
    """With no error below what the scatter between blocks shows. A Poisson model keeps its exact errors."""
    if not any(ranges(fitted.scene)):
        return covariance
    places, scatter = fitted.unknowns.places(), np.zeros(covariance.shape)
    for k, own in enumerate(places):
        scatter[np.ix_(own[own >= 0], own[own >= 0])] += _scatter(fitted, k)
    influence = np.linalg.inv(_first_order(fitted, marks, places)[0])
    variances = ((influence @ scatter) * influence).sum(1)
    factors = np.sqrt(np.maximum(variances / covariance.diagonal(), 1))
    return covariance * np.outer(factors, factors)


def _dummies_a_point(fitted: Pseudolikelihood) -> float:
    return max(LEAST_DUMMIES / fitted.n_used, LEAST_PER_POINT)


def _scatter(fitted: Pseudolikelihood, k: int) -> np.ndarray:
    """The variance of pattern k's equations, from their sums over all the overlapping blocks."""
    from scipy.ndimage import uniform_filter

    residuals, dimensions = _residuals(fitted, k), fitted.scene.dimensions
    padded = np.pad(residuals, [(CELLS_A_BLOCK, CELLS_A_BLOCK)] * dimensions + [(0, 0)])
    means = uniform_filter(padded, [CELLS_A_BLOCK] * dimensions + [1]).reshape(-1, padded.shape[-1])
    # The fit has made the residuals add up to 0, which takes away one block's share.
    return means.T @ means * CELLS_A_BLOCK**dimensions * BLOCKS / (BLOCKS - 1)


def _residuals(fitted: Pseudolikelihood, k: int) -> np.ndarray:
    """In each cell of a grid, each equation's sum less its integral. The equations are the last axis."""
    sample = fitted.samples[k]
    region, dummies = sample.edge.region, sample.dummies
    step = side_of(area_of(region.bounds) / BLOCKS, fitted.scene.dimensions) / CELLS_A_BLOCK
    shape = [math.ceil(side / step) for side in sides_of(region.bounds)]
    sums = np.zeros((math.prod(shape), fitted.unknowns.free[k].sum()))

    def add(objects: np.ndarray, terms: np.ndarray) -> None:
        cells = [((objects[x] - low) / step).astype(int) for x, (low, _) in ranges_of(region.bounds).items()]
        np.add.at(sums, np.ravel_multi_index(cells, shape, mode="clip"), terms)

    groups = dummies.groups(0, len(sample.used))
    add(sample.pattern.objects[sample.used], _summands(fitted, k, sample.observed, groups))
    total = math.ceil(_dummies_a_point(fitted) * len(sample.used) / dummies.strata) * dummies.strata
    for start in range(0, total, CHUNK):
        stop = min(start + CHUNK, total)
        trials, groups = dummies.between(start, stop), dummies.groups(start, stop)
        rows = sample.adding(trials)
        masses = region.holds(trials) * fitted.intensities(k, rows, groups) * region.area / total
        add(trials, -masses[:, None] * _summands(fitted, k, rows, groups))
    return sums.reshape(*shape, -1)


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
