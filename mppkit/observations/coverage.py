"""A window that is no box, as a grid of cells over the box: where events could have been seen."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mppkit.observations.footprint import Footprint
from mppkit.observations.layouts import Triple, centre_of
from mppkit.parts import Bounds
from mppkit.parts.view import cell_centres, sides_of

UNSIGNED_INDICES = True
CELLS = 65_536, 1024, 128  # along the longest side, on a line, in the plane and in a volume
STEPS = 32, 10, 5  # of the quadrature to each side of an object, likewise


def is_covered(coverage: np.ndarray, bounds: Bounds, places: np.ndarray) -> np.ndarray:
    """For (n, axes) places, which may lie beyond the box."""
    shape = coverage.shape[::-1]
    cells = np.floor((places - bounds[::2]) / sides_of(bounds) * shape).astype(int)
    is_in_box = ((cells >= 0) & (cells < shape)).all(axis=1)
    return is_in_box & coverage[tuple(cells.clip(0, np.subtract(shape, 1)).T[::-1])]


def within_margin(coverage: np.ndarray, bounds: Bounds, margin: float, over: Bounds) -> np.ndarray:
    """Which cells of another box, `over`, lie no farther than `margin` from the window."""
    from scipy.ndimage import distance_transform_edt

    sides = np.array(sides_of(over))
    counts = np.ceil(CELLS[len(sides) - 1] * sides / sides.max()).astype(int)
    grids = np.meshgrid(*cell_centres(over, counts)[::-1], indexing="ij")
    places = np.column_stack([grid.ravel() for grid in grids[::-1]])
    inside = is_covered(coverage, bounds, places).reshape(counts[::-1])
    return distance_transform_edt(~inside, (sides / counts)[::-1]) <= margin if margin else inside


def summed_areas(coverage: np.ndarray) -> np.ndarray:
    """Indexed [x, y, z]: how many covered cells lie below these along all three axes."""
    cells = coverage.T.reshape((*coverage.shape[::-1], 1, 1)[:3])
    return np.pad(cells.cumsum(0).cumsum(1).cumsum(2), [(1, 0)] * 3).astype(np.int32)


def _cells(part: Any, axis: int, low: float, high: float) -> tuple[int, int]:
    """The first cell of a stretch and the one after its last. There is at least one."""
    count, side = part.summed_areas.shape[axis] - 1, part.high[axis] - part.low[axis]
    if count == 1:
        return 0, 1
    first = min(max(math.floor((low - part.low[axis]) * count / side + 0.5), 0), count)
    end = min(max(math.floor((high - part.low[axis]) * count / side + 0.5), 0), count)
    if first < end:
        return first, end
    first = min(max(math.floor(((low + high) / 2 - part.low[axis]) * count / side), 0), count - 1)
    return first, first + 1


def _covered_share(sums: np.ndarray, x: tuple[int, int], y: tuple[int, int], z: tuple[int, int]) -> float:
    upper = sums[x[1], y[1], z[1]] - sums[x[0], y[1], z[1]] - sums[x[1], y[0], z[1]] + sums[x[0], y[0], z[1]]
    lower = sums[x[1], y[1], z[0]] - sums[x[0], y[1], z[0]] - sums[x[1], y[0], z[0]] + sums[x[0], y[0], z[0]]
    return (upper - lower) / ((x[1] - x[0]) * (y[1] - y[0]) * (z[1] - z[0]))


def _stretch(part: Any, axis: int, centre: Triple, reach: Triple, k: int, steps: int) -> tuple[float, float]:
    """The ends of step k within the box, where k runs from -`steps`. The steps are finest at the centre."""
    unit = min(reach[axis], max(centre[axis] - part.low[axis], part.high[axis] - centre[axis])) / steps**2
    low = max(centre[axis] + unit * k * abs(k), part.low[axis])
    high = min(centre[axis] + unit * (k + 1) * abs(k + 1), part.high[axis])
    return low, high


def within_coverage(in_box: Callable, shape: Footprint, dimensions: int) -> Callable:
    """An object's integral over the window, from that over the box and the share of it that is covered."""
    value, reach_of, steps = shape.value, shape.reach_of, STEPS[dimensions - 1]
    lines = steps if dimensions > 1 else 0
    planes = steps if dimensions > 2 else 0

    def weighted_share(part: Any, a: Any, centre: Triple, reach: Triple) -> float:
        covered = total = 0.0
        for plane in range(-planes, max(planes, 1)):
            z = _stretch(part, 2, centre, reach, plane, steps) if planes else (-0.5, 0.5)
            for line in range(-lines, max(lines, 1)):
                y = _stretch(part, 1, centre, reach, line, steps) if lines else (-0.5, 0.5)
                if y[0] >= y[1] or z[0] >= z[1]:
                    continue
                along_y, along_z = _cells(part, 1, *y), _cells(part, 2, *z)
                for step in range(-steps, steps):
                    x = _stretch(part, 0, centre, reach, step, steps)
                    if x[0] < x[1]:
                        at = (x[0] + x[1]) / 2, (y[0] + y[1]) / 2, (z[0] + z[1]) / 2
                        mass = value(part, a, at) * (x[1] - x[0]) * (y[1] - y[0]) * (z[1] - z[0])
                        total += mass
                        covered += mass * _covered_share(
                            part.summed_areas, _cells(part, 0, *x), along_y, along_z
                        )
        return covered / total if total > 0.0 else 1.0

    def integral(part: Any, a: Any) -> float:
        centre, reach = centre_of(a), reach_of(part, a)
        x = _cells(part, 0, centre[0] - reach[0], centre[0] + reach[0])
        y = _cells(part, 1, centre[1] - reach[1], centre[1] + reach[1])
        z = _cells(part, 2, centre[2] - reach[2], centre[2] + reach[2])
        share = _covered_share(part.summed_areas, x, y, z)
        if 0.0 < share < 1.0:
            share = weighted_share(part, a, centre, reach)
        return share * in_box(part, a)

    return integral
