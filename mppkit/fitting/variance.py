"""The covariance of the estimates, allowing for the dependence between the objects.

Each estimating equation is a sum of some t(u) over the objects, less its integral against their conditional
intensity l(u). For the plain pseudolikelihood, t(u) is what u adds to the statistics. The variance is

    H + E sum over objects x of the integral over u of  t(x) t'(u)^T (l'(u) - l(u)) + D D^T l(u),

where H integrates t t^T l, a prime means "without x" and D = t(u) - t'(u). This is the decomposition of
Coeurjolly and Rubak (2013), with one of their two sums over objects left as an integral, which is less noisy
and holds for hard cores too. In a conditional fit, t is centred within each group of marks; for a
statistic of the marks alone, it is divided by the group's mean factor on the intensity.

The integrals assume that the model is true, so they miss any clustering that it does not explain. Such
clustering shows in how the equations' terms scatter between blocks of the window, which `widened` measures.
"""

import math

import numpy as np

from mppkit.engine.tiles import range_of_influence
from mppkit.fitting.dummies import MOST_STRATA, chunks, rounded_up
from mppkit.fitting.marks import MarkFit
from mppkit.fitting.newton import weighted_gram
from mppkit.fitting.pseudolikelihood import Pseudolikelihood
from mppkit.fitting.quadrature import Quadrature
from mppkit.parts.view import area_of, ranges_of, side_of, sides_of
from mppkit.scene import Scene

LEAST_DUMMIES = 2**16
LEAST_PER_POINT = 16
BLOCKS = 16  # fewer blocks would see larger clusters, but give a noisier error
CELLS_PER_BLOCK = 4  # along each side


def covariance(fitted: Pseudolikelihood, marks: MarkFit | None) -> np.ndarray:
    """The covariance of the free weights if the model is true, indexed by `fitted.parameters.indices()`."""
    indices = fitted.parameters.indices()
    jacobian, independent = _first_order(fitted, marks, indices)
    excess = np.zeros(jacobian.shape)
    if _longest_range(fitted.scene):
        for replicate, own_indices in enumerate(indices):
            chosen = own_indices[own_indices >= 0]
            excess[np.ix_(chosen, chosen)] += _excess(fitted, replicate)

    # The equations' variance is `independent` plus `excess`. Write it in a basis where the first is 1.
    root = np.linalg.cholesky(independent)
    whitened = np.linalg.solve(root, np.linalg.solve(root, excess + excess.T).T) / 2
    variances, directions = np.linalg.eigh(np.eye(len(root)) + whitened)
    # Where too few points make a variance negative, that of independent points is the safer guess.
    variances = np.where(variances > 0, variances, 1.0)
    influence = np.linalg.solve(jacobian, root @ directions)
    return (influence * variances) @ influence.T


def widened(covariance: np.ndarray, fitted: Pseudolikelihood, marks: MarkFit | None) -> np.ndarray:
    """The covariance, with each error raised to what the scatter between blocks shows if that is more.

    A Poisson model keeps its exact errors.
    """
    if not _longest_range(fitted.scene):
        return covariance
    indices = fitted.parameters.indices()
    scatter = np.zeros(covariance.shape)
    for replicate, own_indices in enumerate(indices):
        chosen = own_indices[own_indices >= 0]
        scatter[np.ix_(chosen, chosen)] += _scatter(fitted, replicate)
    jacobian, _ = _first_order(fitted, marks, indices)
    influence = np.linalg.inv(jacobian)
    variances = ((influence @ scatter) * influence).sum(1)
    factors = np.sqrt(np.maximum(variances / covariance.diagonal(), 1))
    return covariance * np.outer(factors, factors)


def _longest_range(scene: Scene) -> float:
    """The range of the interaction, which may be infinite. It is 0 for a Poisson process."""
    return max((range_of_influence(term, scene) for term in scene.model.energy), default=0.0)


def _dummies_per_point(fitted: Pseudolikelihood) -> float:
    return max(LEAST_DUMMIES / fitted.n_used, LEAST_PER_POINT)


def _first_order(
    fitted: Pseudolikelihood, marks: MarkFit | None, indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The equations' derivatives, and their variance if the objects were independent."""
    if marks is None:
        return fitted.information, fitted.information
    of_positions = fitted.parameters.vector(indices, fitted.indices)
    of_marks = fitted.parameters.vector(indices, marks.indices)
    count = indices.max() + 1
    jacobian = np.zeros((count, count))
    jacobian[np.ix_(of_positions, of_positions)] = fitted.information
    independent = jacobian.copy()
    jacobian[np.ix_(of_marks, of_marks)] = marks.information

    # The marks' equations depend on the positions' weights, through the thinning.
    for replicate, mark_columns in enumerate(marks.indices >= 0):
        own_marks = indices[replicate][mark_columns]
        own_positions = indices[replicate][fitted.indices[replicate] >= 0]
        rows = marks.rows[replicate][:, mark_columns]
        unthinned = marks.unthinned[replicate]
        jacobian[np.ix_(own_marks, own_positions)] += (rows.T * unthinned) @ fitted.means[replicate]
        variance = weighted_gram(rows, unthinned / fitted.thinning[replicate])
        independent[np.ix_(own_marks, own_marks)] += variance
    return jacobian, independent


def _summands(fitted: Pseudolikelihood, replicate: int, rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """t(u) for each row of statistics."""
    rows = np.nan_to_num(rows, posinf=0, neginf=0)
    if fitted.conditional:
        rows[:, fitted.indices[replicate] >= 0] -= fitted.means[replicate][groups]
        rows[:, fitted.of_marks] /= fitted.thinning[replicate][groups, None]
    return rows[:, fitted.parameters.free[replicate]]


def _excess(fitted: Pseudolikelihood, replicate: int) -> np.ndarray:
    """One pattern's sum of integrals in the variance. Each object x is the *owner* of some dummy points u."""
    sample = fitted.samples[replicate]
    offsets = sample.dummies_in((-1, 1) * fitted.scene.dimensions)
    is_stratified = offsets.strata <= MOST_STRATA and not fitted.conditional
    per_owner = rounded_up(_dummies_per_point(fitted), offsets.strata if is_stratified else 1)
    order = np.arange(len(sample.used))
    if fitted.conditional:
        # Dummy points carry the observed marks in the table's order, which their owners must not follow.
        order = np.random.default_rng(0).permutation(len(sample.used))

    count = fitted.parameters.free[replicate].sum()
    total = np.zeros((count, count))
    for start, stop in chunks(0, per_owner * len(sample.used)):
        owners = order[np.arange(start, stop) // per_owner]
        dummies = offsets.between(start, stop)
        total += _integrand(fitted, replicate, dummies, offsets.groups(start, stop), owners) / per_owner
    return total


def _integrand(
    fitted: Pseudolikelihood, replicate: int, dummies: np.ndarray, groups: np.ndarray, owners: np.ndarray
) -> np.ndarray:
    """The integrand, summed over dummy points whose positions are given as offsets from -1 to 1."""
    sample = fitted.samples[replicate]
    areas = _move_to_owners(sample, dummies, sample.used[owners])
    inside = sample.edge.region.holds(dummies)
    dummies, groups, owners, areas = dummies[inside], groups[inside], owners[inside], areas[inside]

    # What a dummy point adds without its owner is what replacing the owner changes, plus the owner's share.
    owner_rows = sample.observed[owners]
    rows_with = sample.adding(dummies)
    rows_without = rows_with.copy()
    replacing = sample.chain.adding(dummies, without=sample.used[owners])
    interactions = np.flatnonzero(~fitted.parameters.unary)
    rows_without[:, interactions] = replacing[:, interactions] + owner_rows[:, interactions]

    mass_with = areas * fitted.intensities(replicate, rows_with, groups)
    mass_without = areas * fitted.intensities(replicate, rows_without, groups)
    owner_groups = sample.dummies.groups(0, len(sample.used))[owners]
    t_owner = _summands(fitted, replicate, owner_rows, owner_groups)
    t_without = _summands(fitted, replicate, rows_without, groups)
    difference = _summands(fitted, replicate, rows_with, groups) - t_without
    return (t_owner.T * (mass_without - mass_with)) @ t_without + (difference.T * mass_with) @ difference


def _move_to_owners(sample: Quadrature, dummies: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Turn the dummy points' offsets into positions within range of their owners, in place.

    Returns the area that each would stand for if it were its owner's only one.
    """
    scene = sample.scene
    periodic = scene.model.window.periodic
    reach = _longest_range(scene)
    power = 1 if reach < math.inf else 3  # an interaction without end is still strongest near by
    areas = np.ones(len(dummies))
    for axis, (low, high) in ranges_of(scene.bounds).items():
        farthest = (high - low) / 2 if periodic else high - low
        stretch = min(reach, farthest) * np.abs(dummies[axis]) ** (power - 1)
        areas *= 2 * power * stretch
        dummies[axis] = sample.pattern.objects[axis][owners] + dummies[axis] * stretch
        if periodic:
            dummies[axis] = low + (dummies[axis] - low) % (high - low)
    return areas


def _scatter(fitted: Pseudolikelihood, replicate: int) -> np.ndarray:
    """The variance of one pattern's equations, from their sums over all the overlapping blocks."""
    from scipy.ndimage import uniform_filter

    dimensions = fitted.scene.dimensions
    padding = [(CELLS_PER_BLOCK, CELLS_PER_BLOCK)] * dimensions + [(0, 0)]
    padded = np.pad(_cell_residuals(fitted, replicate), padding)
    means = uniform_filter(padded, [CELLS_PER_BLOCK] * dimensions + [1]).reshape(-1, padded.shape[-1])
    # The fit has made the residuals add up to 0, which takes away one block's share.
    return means.T @ means * CELLS_PER_BLOCK**dimensions * BLOCKS / (BLOCKS - 1)


def _cell_residuals(fitted: Pseudolikelihood, replicate: int) -> np.ndarray:
    """In each cell of a grid, each equation's sum less its integral. The equations are the last axis."""
    sample = fitted.samples[replicate]
    region = sample.edge.region
    step = side_of(area_of(region.bounds) / BLOCKS, fitted.scene.dimensions) / CELLS_PER_BLOCK
    shape = [math.ceil(side / step) for side in sides_of(region.bounds)]
    sums = np.zeros((math.prod(shape), fitted.parameters.free[replicate].sum()))

    def add(objects: np.ndarray, terms: np.ndarray) -> None:
        ranges = ranges_of(region.bounds)
        cells = [((objects[axis] - low) / step).astype(int) for axis, (low, _) in ranges.items()]
        np.add.at(sums, np.ravel_multi_index(cells, shape, mode="clip"), terms)

    groups = sample.dummies.groups(0, len(sample.used))
    add(sample.pattern.objects[sample.used], _summands(fitted, replicate, sample.observed, groups))
    total = rounded_up(_dummies_per_point(fitted) * len(sample.used), sample.dummies.strata)
    for start, stop in chunks(0, total):
        dummies = sample.dummies.between(start, stop)
        groups = sample.dummies.groups(start, stop)
        rows = sample.adding(dummies)
        intensities = np.where(region.holds(dummies), fitted.intensities(replicate, rows, groups), 0.0)
        masses = intensities * region.area / total
        add(dummies, -masses[:, None] * _summands(fitted, replicate, rows, groups))
    return sums.reshape(*shape, -1)
