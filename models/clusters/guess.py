"""A first guess at the clusters, from the excess of close pairs. It centres the priors."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

import mppkit as mpp

SIGNIFICANT = 4.0  # an excess counts from so many standard errors
FEWEST_PAIRS = 10  # and from so many pairs
LEAST_SIZE = 5.0
MOST_CENTRES = 2000  # points round which pairs are counted
RESOLVED = 0.4  # the largest error, in spreads, under which a cluster's shape shows
ERRORS = "x_error", "y_error", "z_error"


class Guess(NamedTuple):
    """A first guess at the clusters.

    Attributes:
        spread: a typical cluster's sigma, which includes the points' errors.
        size: the number of points in a typical cluster.
        points: the number of points in the data.
        area: the area of the window.
        errors: the root mean square of the points' errors along x, y and z.
    """

    spread: float
    size: float
    points: int
    area: float
    errors: tuple[float, ...]

    @property
    def is_resolved(self) -> bool:
        """Whether shapes show through the errors. If not, a long cluster is far likelier to be two."""
        return self.errors[0] < RESOLVED * self.spread


def _neighbours(points: np.ndarray, centres: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Return, for each spread, the mean number of points round a centre.

    Each is weighted by exp(-(distance / (2 spread))^2).
    """
    from scipy.spatial import KDTree

    radii = np.geomspace(spreads[0] / 10, 6 * spreads[-1], 300)
    # Points that coincide say only how positions were rounded, so the first count is left out.
    pairs = KDTree(centres).count_neighbors(KDTree(points), radii, cumulative=False)[1:]
    weights = np.exp(-radii[1:] * radii[:-1] / (4 * spreads[:, None] ** 2))
    return weights @ pairs / len(centres)


def _weight_by_chance(sides: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Return the mean of the weight in `_neighbours`, for two uniform points in a box."""
    from scipy.special import erf

    ratios = sides / (2 * spreads[:, None])
    return np.prod(math.sqrt(math.pi) * erf(ratios) / ratios + np.expm1(-(ratios**2)) / ratios**2, axis=1)


@lru_cache(maxsize=1)
def guess(data: mpp.Data) -> Guess:
    """Guess the smallest spread whose clusters fit the pairs better than somewhat larger ones would."""
    points = data.places()
    count, axes = points.shape
    if count < 2:
        raise mpp.InputError("it needs at least two points")
    errors = tuple(math.sqrt(np.mean(data.columns.get(name, 0.0) ** 2)) for name in ERRORS)
    sides = np.ptp(np.reshape(data.bounds, (-1, 2)), axis=1)
    spacing = (data.area / count) ** (1 / axes)
    spreads = np.geomspace(1e-4 * spacing, min(sides.max() / 12, 30 * spacing), 90)
    centres = points[:: math.ceil(count / MOST_CENTRES)]
    near = _neighbours(points, centres, spreads)
    excess = near - count / data.area * sides.prod() * _weight_by_chance(sides, spreads)
    standard_errors = np.sqrt(2 * near / 2 ** (axes / 2) / len(centres))
    is_significant = (excess > SIGNIFICANT * standard_errors) & (near * len(centres) > FEWEST_PAIRS)
    # This peaks at the spread over the root of 3. A matched filter would let chance groups of clusters win.
    scores = excess / spreads ** (0.75 * axes)
    for k in np.flatnonzero(is_significant):
        if scores[k] >= scores[k : k + 36 // axes].max():
            size = max(float(excess[k]) * 2**axes, LEAST_SIZE)
            return Guess(math.sqrt(3) * float(spreads[k]), size, count, data.area, errors)
    return Guess(min(spacing / 3, float(spreads[-1])), 2 * LEAST_SIZE, count, data.area, errors)
