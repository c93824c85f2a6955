"""Compiled: the normal distribution of a cluster's points, blurred by their errors.

Its covariance is a diagonal matrix plus the outer product of one vector, the cluster's long axis. `depth`
stretches z. A share `wings` of the points scatter `WING_WIDTH` times as far.
"""

import math
import operator

import mppkit as mpp

REACH = 4.0  # sigmas
WING_WIDTH = 4.0  # `rate` relies on this value
NEGLIGIBLE = 1e-3  # of a cluster, beyond an edge
SIGMAS_SUMMED = 4.0  # by the quadrature at a corner
LOST_POINTS = 0.3  # of a cluster's wings: at most so many are expected beyond its reach
Vector = tuple[float, ...]


def _long_axis(a: mpp.ObjectRecord, spread: float, depth: float) -> Vector:
    return spread * a.along_x, spread * a.along_y, spread * depth * a.along_z


def _variances(a: mpp.ObjectRecord, spread: float, depth: float, errors: Vector) -> Vector:
    """Return the diagonal part of the covariance."""
    across = spread * a.across
    return across**2 + errors[0] ** 2, across**2 + errors[1] ** 2, (across * depth) ** 2 + errors[2] ** 2


def _determinant_and_square(gap: Vector, variances: Vector, axis: Vector) -> tuple[float, float]:
    """Return det(C) and det(C) x gap' C^-1 gap, for the covariance C."""
    x, y, z = (gap + (0.0, 0.0))[:3]
    var_x, var_y, var_z = variances
    along_x, along_y, along_z = axis
    determinant = var_x + along_x**2
    square = x**2
    if len(gap) > 1:
        determinant = determinant * var_y + along_y**2 * var_x
        square = square * var_y + y**2 * var_x + (x * along_y - y * along_x) ** 2
    if len(gap) > 2:
        determinant = determinant * var_z + along_z**2 * var_x * var_y
        square = square * var_z + z**2 * var_x * var_y
        square += (y * along_z - z * along_y) ** 2 * var_x + (z * along_x - x * along_z) ** 2 * var_y
    return determinant, square


def rate(
    a: mpp.ObjectRecord,
    at: Vector,
    spread: float,
    depth: float,
    wings: float,
    x_error: float = 0.0,
    y_error: float = 0.0,
    z_error: float = 0.0,
) -> float:
    """Return a cluster's rate of events at a position.

    It has no loop and only one division, so that a loop over the events vectorises.
    """
    variances = _variances(a, spread, depth, (x_error, y_error, z_error))
    gap = mpp.per_axis(operator.sub, at, mpp.position(a))
    determinant, square = _determinant_and_square(gap, variances, _long_axis(a, spread, depth))
    height = 1.0 / math.sqrt(determinant)
    wide = math.exp(-0.5 / WING_WIDTH**2 * square * height * height)
    narrow = (((wide**2) ** 2) ** 2) ** 2  # to the power of WING_WIDTH squared
    shape = (1.0 - wings) * narrow + wings * WING_WIDTH ** -float(len(at)) * wide
    return a.points * (2.0 * math.pi) ** (-len(at) / 2) * height * shape


def _sigma(variance: float, along: float, count: float) -> float:
    return count * math.sqrt(variance + along * along)


def reach(a: mpp.ObjectRecord, spread: float, depth: float, wings: float, typical_errors: Vector) -> Vector:
    """Return how far a cluster counts along each axis."""
    in_wings = WING_WIDTH * math.sqrt(2.0 * math.log(max(a.points * wings / LOST_POINTS, 1.0)))
    variances = _variances(a, spread, depth, typical_errors)
    return mpp.per_axis(_sigma, variances, _long_axis(a, spread, depth), max(REACH, in_wings))


def _between(low: float, high: float, mean: float, variance: float) -> float:
    """Return the probability that a normal number lies between `low` and `high`."""
    scale = math.sqrt(2.0 * variance)
    if min(high - mean, mean - low) > SIGMAS_SUMMED * scale:
        return 1.0
    return 0.5 * (math.erf((high - mean) / scale) - math.erf((low - mean) / scale))


def expected_in_box(
    a: mpp.ObjectRecord,
    low: Vector,
    high: Vector,
    spread: float,
    depth: float,
    wings: float,
    x_error: float,
    y_error: float,
    z_error: float,
) -> float:
    """Return how many of a cluster's points are expected in a box.

    The few points in the wings are counted as if their coordinates were independent.
    """
    variances = _variances(a, spread, depth, (x_error, y_error, z_error))
    axis = _long_axis(a, spread, depth)
    centre = mpp.position(a)
    narrow = wide = 1.0
    edges = 0
    for k in range(len(low)):
        variance = variances[k] + axis[k] ** 2
        own = _between(low[k], high[k], centre[k], variance)
        narrow *= own
        wide *= _between(low[k], high[k], centre[k], WING_WIDTH**2 * variance)
        if own < 1.0 - NEGLIGIBLE:
            edges += 1
    if edges > 1:
        narrow = _share_at_a_corner(centre, low, high, variances, axis)
    return a.points * ((1.0 - wings) * narrow + wings * wide)


def _share_at_a_corner(centre: Vector, low: Vector, high: Vector, variances: Vector, axis: Vector) -> float:
    """Return the share of the core that lies in the box, by summing along the long axis.

    Given a point's place along that axis, its coordinates are independent.
    """
    sharpness = 1.0
    for k in range(len(low)):
        sharpness += axis[k] ** 2 / variances[k]
    # The trapezoid rule is all but exact at a step of the integrand's own width.
    steps = math.ceil(SIGMAS_SUMMED * math.sqrt(sharpness))
    total = weights = 0.0
    for step in range(-steps, steps + 1):
        place = SIGMAS_SUMMED * step / steps
        weight = math.exp(-0.5 * place * place)
        weights += weight
        for k in range(len(low)):
            weight *= _between(low[k], high[k], centre[k] + place * axis[k], variances[k])
        total += weight
    return total / weights
