"""The nearest of millions of points, for compiled loops, which cannot call a KDTree."""

import math

import numpy as np

from mppkit.compiler.bundle import Bundle

UNSIGNED_INDICES = True
CELLS_PER_SEARCH = 16
FIRST_RADIUS = 0.65  # times the side of a box that holds as many points as are wanted
GROWTH = 1.4


def gridded(
    places: np.ndarray, sides: np.ndarray, periods: np.ndarray, wanted: int
) -> tuple[Bundle, np.ndarray]:
    """A grid in which to find the `wanted` nearest, and the order of the (points, axes) `places` in it.

    They lie between 0 and `sides`, or near that. A period of 0 is none.
    """
    if not (np.isfinite(places).all() and 0 < sides.min() <= sides.max() < math.inf):
        raise ValueError("the places and their window must be finite")  # or the search would never end
    count, axes = places.shape
    side = sides.max()
    while np.ceil(sides / side).prod() * wanted < CELLS_PER_SEARCH * count:
        side /= GROWTH
    shape = np.ceil(sides / side).astype(int)
    steps = sides / shape
    cells = np.zeros(count, int)
    for along, step, size, period in zip(places.T, steps, shape, periods, strict=True):
        cell = np.floor(along / step).astype(int)
        cells = cells * size + (cell % size if period else cell.clip(0, size - 1))
    order = np.argsort(cells)
    grid = Bundle(
        places=places[order],
        starts=np.r_[0, np.bincount(cells, minlength=shape.prod()).cumsum()],
        shape=np.pad(shape, (0, 3 - axes), constant_values=1),
        steps=steps,
        periods=periods,
        radius=FIRST_RADIUS * CELLS_PER_SEARCH ** (1 / axes) * side,
        wanted=min(wanted, count),
        found=np.empty(count, int),
        squares=np.empty(count),
    )
    return grid, order


def find_nearest(grid: Bundle, point: int) -> None:
    """Put the `wanted` nearest first in `found`, the farthest of them last, with their `squares`."""
    radius = grid.radius
    count = 0
    while count < grid.wanted:
        count = _find_within(grid, point, radius)
        radius *= GROWTH
    put_nearest_first(grid, count, grid.wanted)


def short_way(gap: float, period: float) -> float:
    """A difference, taken the short way round. A period of 0 is none."""
    return gap - period * math.floor(gap / period + 0.5) if period else gap


def _find_within(grid: Bundle, point: int, radius: float) -> int:
    """Put all points within the radius in `found`, with their `squares`. Returns how many there are."""
    places, shape = grid.places, grid.shape
    count = 0
    for i in _cells_along(grid, point, 0, radius):
        for j in _cells_along(grid, point, 1, radius):
            for k in _cells_along(grid, point, 2, radius):
                cell = (i % shape[0] * shape[1] + j % shape[1]) * shape[2] + k % shape[2]
                for other in range(grid.starts[cell], grid.starts[cell + 1]):
                    square = 0.0
                    for axis in range(places.shape[1]):
                        gap = places[other, axis] - places[point, axis]
                        square += short_way(gap, grid.periods[axis]) ** 2
                    if square <= radius * radius:
                        grid.found[count] = other
                        grid.squares[count] = square
                        count += 1
    return count


def _cells_along(grid: Bundle, point: int, axis: int, radius: float) -> range:
    """The cells along one axis that the radius reaches. If the axis wraps round, they may pass its ends."""
    first = last = 0
    if axis < grid.places.shape[1]:
        at = grid.places[point, axis]
        size = grid.shape[axis]
        first = math.floor((at - radius) / grid.steps[axis])
        last = math.floor((at + radius) / grid.steps[axis])
        if grid.periods[axis]:
            last = min(last, first + size - 1)
        else:
            first = min(max(first, 0), size - 1)
            last = min(max(last, 0), size - 1)
    return range(first, last + 1)


def put_nearest_first(grid: Bundle, count: int, wanted: int) -> None:
    """Reorder the first `count` of `found` so that the `wanted` nearest lead, by Hoare's selection."""
    found, squares = grid.found, grid.squares
    low, high = 0, count - 1
    while low < high:
        pivot = squares[wanted - 1]
        left, right = low, high
        while left <= right:
            while squares[left] < pivot:
                left += 1
            while pivot < squares[right]:
                right -= 1
            if left <= right:
                found[left], found[right] = found[right], found[left]
                squares[left], squares[right] = squares[right], squares[left]
                left += 1
                right -= 1
        if right < wanted - 1:
            low = left
        if left > wanted - 1:
            high = right
