"""Layouts of the data points in rows along x, so that those near an object are a few runs in memory.

A run is a range of consecutive points in one row. Rows are numbered by their line (y), then their plane (z).
"""

import math
from types import SimpleNamespace

import numpy as np

from mppkit.compiler.bundle import Bundle, Shared
from mppkit.compiler.primitives import flat, position
from mppkit.engine.grid import cell_index
from mppkit.observations.data import Data, Placement, Triple, as_triple
from mppkit.parts.record import ObjectRecord

UNSIGNED_INDICES = True


def centre_of(a: ObjectRecord | SimpleNamespace | Triple) -> Triple:
    """Return an object's position, with 0 along the axes that it lacks."""
    return flat(position(a), 0.0, 0.0)[:3]  # type: ignore[return-value]


def within(point: Triple, centre: Triple, reach: Triple) -> bool:
    """Return whether a point lies in the box round a centre. It has no branch, so that loops vectorise."""
    near = (abs(point[0] - centre[0]) <= reach[0]) & (abs(point[1] - centre[1]) <= reach[1])
    return near & (abs(point[2] - centre[2]) <= reach[2])


def along(centre: Triple, axis: int, x: float) -> Triple:
    """Return the centre with one of its coordinates replaced."""
    return x if axis == 0 else centre[0], x if axis == 1 else centre[1], x if axis == 2 else centre[2]


def corners_of(data: Data) -> tuple[Triple, Triple]:
    """Return the lowest and the highest corner of the data's box, with 0 along the axes that they lack."""
    return as_triple(data.bounds[::2]), as_triple(data.bounds[1::2])


def _cells(data: Data, reach: float) -> np.ndarray:
    """Return the number of strips along each axis, for scattered points."""
    low, high = np.array(corners_of(data))
    most = max(math.sqrt(data.values.size), 1)
    return np.clip(2 * (high - low) / reach, 1, most).astype(int)


def strip_width(data: Data, reach: float) -> float:
    """Return how far beyond an object's reach the runs that hold its points may go."""
    if data.positions is None:
        return 0.0
    low, high = np.array(corners_of(data))
    return float(((high - low) / _cells(data, reach))[1:].max())


class UnitPixels(Shared):
    """Compiled: pixels whose indices are their coordinates. They save a twentieth of the time."""

    def index_of(self, axis: int, at: float) -> float:
        return at

    def centre(self, axis: int, index: int) -> float:
        return float(index)

    def side(self, axis: int) -> float:
        return 1.0


class PlacedPixels(Shared):
    """Compiled: pixels of any size and origin."""

    def index_of(self, axis: int, at: float) -> float:
        return (at - self.origin[axis]) / self.size[axis]

    def centre(self, axis: int, index: int) -> float:
        return self.origin[axis] + self.size[axis] * index

    def side(self, axis: int) -> float:
        return self.size[axis]


def lay_out(data: Data, reach: float) -> tuple[Bundle, slice | np.ndarray]:
    """Return a bundle that describes the points, and an index that puts the data into their order.

    The points always have three axes, of which some may be flat.
    """
    if data.positions is None:
        shape = (*data.values.shape[::-1], 1, 1)[:3]
        pixels = UnitPixels if data.placement == Placement() else PlacedPixels
        return pixels(shape=shape, origin=data.placement.origin, size=data.placement.size), slice(None)
    positions = np.pad(data.positions, [(0, 0), (0, 3 - data.positions.shape[1])])
    low, high = np.array(corners_of(data))
    cells = _cells(data, reach)
    per_unit = cells / np.where(high > low, high - low, 1)
    _, lines, planes = np.clip(((positions - low) * per_unit).astype(int), 0, cells - 1).T
    rows = planes * cells[1] + lines
    order = np.argsort(rows, kind="stable")
    starts = np.searchsorted(rows[order], np.arange(cells[1] * cells[2] + 1))
    x, y, z = positions[order].T
    points = Shared(
        shape=tuple(cells), low=tuple(low), per_unit=tuple(per_unit), starts=starts, x=x, y=y, z=z
    )
    return points, order


class Pixels:
    """Compiled: finding the points of a regular grid."""

    are_pixels = True

    @staticmethod
    def span(points: Bundle, axis: int, at: float, reach: float) -> tuple[int, int]:
        """Return the first index within reach along an axis, and the one after the last."""
        size = float(points.shape[axis])
        first = math.ceil(min(max(points.index_of(axis, at - reach), 0.0), size))
        return first, math.floor(min(max(points.index_of(axis, at + reach) + 1.0, 0.0), size))

    @staticmethod
    def strip(points: Bundle, x: float, reach: float) -> tuple:
        """Return what `run` and `place` need for the points within reach of x. Call it before a loop."""
        return points.shape[0], _pixel_span(points, 0, x, reach), points

    @staticmethod
    def run(strip: tuple, row: int) -> tuple[int, int]:
        """Return the first of those points in a row, and the one after the last."""
        width, (first, end) = strip[:2]
        return row * width + first, row * width + end

    @staticmethod
    def place(strip: tuple, point: int, row: int, line: int, plane: int) -> Triple:
        """Return the position of a point."""
        width, _, points = strip
        return points.centre(0, point - row * width), points.centre(1, line), points.centre(2, plane)


_pixel_span = Pixels.span


class Scattered:
    """Compiled: finding points that lie anywhere, with the same functions as `Pixels`.

    A row is a strip of the box, so a run may hold points that are out of reach.
    """

    are_pixels = False

    @staticmethod
    def span(points: Bundle, axis: int, at: float, reach: float) -> tuple[int, int]:
        middle = (at - points.low[axis]) * points.per_unit[axis]
        half = reach * points.per_unit[axis]
        size = points.shape[axis]
        return cell_index(middle - half, size), cell_index(middle + half, size) + 1

    @staticmethod
    def strip(points: Bundle, x: float, reach: float) -> tuple:
        return points.x, points.y, points.z, points.starts, x - reach, x + reach

    @staticmethod
    def run(strip: tuple, row: int) -> tuple[int, int]:
        x, _, _, starts, low, high = strip
        first = _first_from(x, starts[row], starts[row + 1], low)
        return first, _first_from(x, first, starts[row + 1], high)

    @staticmethod
    def place(strip: tuple, point: int, row: int, line: int, plane: int) -> Triple:
        return strip[0][point], strip[1][point], strip[2][point]


Layout = type[Pixels] | type[Scattered]


def layout_of(data: Data) -> Layout:
    return Pixels if data.positions is None else Scattered


def _first_from(values: np.ndarray, low: int, high: int, limit: float) -> int:
    """Return the first index from `low` to `high` at which the sorted values reach the limit."""
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < limit:
            low = middle + 1
        else:
            high = middle
    return low
