"""A first idea of the clusters, from the excess of close pairs. It centres the priors."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

import mppkit as mpp

SIGNIFICANT, FEWEST_PAIRS = 4.0, 10  # an excess counts from so many standard errors, and pairs
LEAST_SIZE, MOST_CENTRES = 5.0, 2000
RESOLVED = 0.4  # the largest error, in spreads, under which a cluster's shape shows
ERRORS = "x_error", "y_error", "z_error"


class Guess(NamedTuple):
    spread: float
    size: float
    points: int
    area: float
    errors: tuple[float, ...]
    """The root mean square of the points' errors along x, y and z. `spread` includes them."""

    @property
    def is_resolved(self) -> bool:
        """If not, a long cluster is far likelier to be two sources than one."""
        return self.errors[0] < RESOLVED * self.spread


@lru_cache(maxsize=1)
def guess(data: mpp.Data) -> Guess:
    """At the smallest spread whose clusters fit the pairs better than somewhat larger ones would."""
    from scipy.spatial import KDTree
    from scipy.special import erf

    points, sides = data.places(), np.ptp(np.reshape(data.bounds, (-1, 2)), axis=1)
    (count, axes), area = points.shape, data.area
    if count < 2:
        raise mpp.InputError("it needs at least two points")
    errors = tuple(math.sqrt(np.mean(data.columns.get(name, 0.0) ** 2)) for name in ERRORS)
    apart, some = (area / count) ** (1 / axes), points[:: math.ceil(count / MOST_CENTRES)]
    spreads = np.geomspace(1e-4 * apart, min(sides.max() / 12, 30 * apart), 90)[:, None]
    radii = np.geomspace(spreads[0, 0] / 10, 6 * spreads[-1, 0], 300)
    # Points that coincide say only how positions were rounded, so the first count is left out.
    pairs = KDTree(some).count_neighbors(KDTree(points), radii, cumulative=False)[1:] / len(some)
    near = np.exp(-radii[1:] * radii[:-1] / (4 * spreads**2)) @ pairs
    ratios = sides / (2 * spreads)
    by_chance = (
        count
        * (sides.prod() / area)
        * np.prod(math.sqrt(math.pi) * erf(ratios) / ratios + np.expm1(-(ratios**2)) / ratios**2, 1)
    )
    excess = near - by_chance
    # This peaks at the spread over the root of 3. A matched filter would let chance groups of clusters win.
    scores = excess / spreads[:, 0] ** (0.75 * axes)
    for k in np.flatnonzero(excess > SIGNIFICANT * np.sqrt(2 * near / 2 ** (axes / 2) / len(some))):
        if near[k] * len(some) > FEWEST_PAIRS and scores[k] >= scores[k : k + 36 // axes].max():
            size = max(float(excess[k]) * 2**axes, LEAST_SIZE)
            return Guess(math.sqrt(3) * float(spreads[k, 0]), size, count, area, errors)
    return Guess(min(apart / 3, float(spreads[-1, 0])), 2 * LEAST_SIZE, count, area, errors)
