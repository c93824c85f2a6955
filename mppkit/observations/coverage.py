"""A window that is no box, as a grid of cells over the box: where events could have been seen."""

import math
from collections.abc import Callable

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.observations.data import Triple
from mppkit.observations.footprint import Footprint
from mppkit.observations.layouts import centre_of
from mppkit.parts import Bounds
from mppkit.parts.record import ObjectRecord
from mppkit.parts.view import cell_centres, sides_of

UNSIGNED_INDICES = True
CELLS = 65_536, 1024, 128  # along the longest side, on a line, in the plane and in a volume
STEPS = 32, 10, 5  # of the quadrature to each side of an object, likewise


def is_covered(coverage: np.ndarray, bounds: Bounds, places: np.ndarray) -> np.ndarray:
    """Return whether each of some (n, axes) places lies in the window. They may lie beyond the box."""
    shape = coverage.shape[::-1]
    cells = np.floor((places - bounds[::2]) / sides_of(bounds) * shape).astype(int)
    is_in_box = ((cells >= 0) & (cells < shape)).all(axis=1)
    nearest = cells.clip(0, np.subtract(shape, 1))
    return is_in_box & coverage[tuple(nearest.T[::-1])]


def within_margin(coverage: np.ndarray, bounds: Bounds, margin: float, over: Bounds) -> np.ndarray:
    """Return which cells of another box, `over`, lie no farther than `margin` from the window."""
    from scipy.ndimage import distance_transform_edt

    sides = np.array(sides_of(over))
    counts = np.ceil(CELLS[len(sides) - 1] * sides / sides.max()).astype(int)
    grids = np.meshgrid(*cell_centres(over, counts)[::-1], indexing="ij")
    places = np.column_stack([grid.ravel() for grid in grids[::-1]])
    inside = is_covered(coverage, bounds, places).reshape(counts[::-1])
    if not margin:
        return inside
    return distance_transform_edt(~inside, (sides / counts)[::-1]) <= margin


def summed_areas(coverage: np.ndarray) -> np.ndarray:
    """Return the summed-area table, indexed [x, y, z]: the covered cells below these indices."""
    cells = coverage.T.reshape((*coverage.shape[::-1], 1, 1)[:3])
    return np.pad(cells.cumsum(0).cumsum(1).cumsum(2), [(1, 0)] * 3).astype(np.int32)


def _cells(part: Bundle, axis: int, low: float, high: float) -> tuple[int, int]:
    """Return the first cell of an interval and the one after its last. There is always at least one."""
    count = part.summed_areas.shape[axis] - 1
    side = part.high[axis] - part.low[axis]
    if count == 1:
        return 0, 1
    first = min(max(math.floor((low - part.low[axis]) * count / side + 0.5), 0), count)
    end = min(max(math.floor((high - part.low[axis]) * count / side + 0.5), 0), count)
    if first < end:
        return first, end
    first = min(max(math.floor(((low + high) / 2 - part.low[axis]) * count / side), 0), count - 1)
    return first, first + 1


def _covered_share(sums: np.ndarray, x: tuple[int, int], y: tuple[int, int], z: tuple[int, int]) -> float:
    """Return the share of a box of cells that the window covers."""
    upper = sums[x[1], y[1], z[1]] - sums[x[0], y[1], z[1]] - sums[x[1], y[0], z[1]] + sums[x[0], y[0], z[1]]
    lower = sums[x[1], y[1], z[0]] - sums[x[0], y[1], z[0]] - sums[x[1], y[0], z[0]] + sums[x[0], y[0], z[0]]
    return (upper - lower) / ((x[1] - x[0]) * (y[1] - y[0]) * (z[1] - z[0]))


def _stretch(
    part: Bundle, axis: int, centre: Triple, reach: Triple, k: int, steps: int
) -> tuple[float, float]:
    """Return the ends of step k of the quadrature, clipped to the box.

    k runs from -`steps` to `steps`, and the steps are finest at the centre.
    """
    unit = min(reach[axis], max(centre[axis] - part.low[axis], part.high[axis] - centre[axis])) / steps**2
    low = max(centre[axis] + unit * k * abs(k), part.low[axis])
    high = min(centre[axis] + unit * (k + 1) * abs(k + 1), part.high[axis])
    return low, high


def within_coverage(in_box: Callable, footprint: Footprint, dimensions: int) -> Callable:
    """Return a function for an object's integral over the window, given that over the box."""
    value = footprint.value
    reach_of = footprint.reach_of
    steps = STEPS[dimensions - 1]
    lines = steps if dimensions > 1 else 0
    planes = steps if dimensions > 2 else 0

    def weighted_share(part: Bundle, a: ObjectRecord, centre: Triple, reach: Triple) -> float:
        covered = total = 0.0
        for plane in range(-planes, max(planes, 1)):
            z = _stretch(part, 2, centre, reach, plane, steps) if planes else (-0.5, 0.5)
            for line in range(-lines, max(lines, 1)):
                y = _stretch(part, 1, centre, reach, line, steps) if lines else (-0.5, 0.5)
                if y[0] >= y[1] or z[0] >= z[1]:
                    continue
                along_y = _cells(part, 1, *y)
                along_z = _cells(part, 2, *z)
                for step in range(-steps, steps):
                    x = _stretch(part, 0, centre, reach, step, steps)
                    if x[0] < x[1]:
                        at = (x[0] + x[1]) / 2, (y[0] + y[1]) / 2, (z[0] + z[1]) / 2
                        mass = value(part, a, at) * (x[1] - x[0]) * (y[1] - y[0]) * (z[1] - z[0])
                        total += mass
                        along_x = _cells(part, 0, *x)
                        covered += mass * _covered_share(part.summed_areas, along_x, along_y, along_z)
        return covered / total if total > 0.0 else 1.0

    def integral(part: Bundle, a: ObjectRecord) -> float:
        centre = centre_of(a)
        reach = reach_of(part, a)
        x = _cells(part, 0, centre[0] - reach[0], centre[0] + reach[0])
        y = _cells(part, 1, centre[1] - reach[1], centre[1] + reach[1])
        z = _cells(part, 2, centre[2] - reach[2], centre[2] + reach[2])
        share = _covered_share(part.summed_areas, x, y, z)
        if 0.0 < share < 1.0:
            share = weighted_share(part, a, centre, reach)
        return share * in_box(part, a)

    return integral
