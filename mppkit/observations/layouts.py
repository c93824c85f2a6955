"""Points laid out in rows along x, so that those near an object are a few runs of neighbours in memory."""

import math
from typing import Any

import numpy as np

from mppkit.compiler.bundle import Bundle, Shared
from mppkit.compiler.primitives import flat, position
from mppkit.engine.grid import cell_index
from mppkit.observations.data import Data, Placement

UNSIGNED_INDICES = True
Triple = tuple[float, float, float]


def centre_of(a: Any) -> Triple:
    return flat(position(a), 0.0, 0.0)[:3]  # type: ignore[return-value]


def within(point: Triple, centre: Triple, reach: Triple) -> bool:
    near = (abs(point[0] - centre[0]) <= reach[0]) & (abs(point[1] - centre[1]) <= reach[1])
    return near & (abs(point[2] - centre[2]) <= reach[2])


def along(centre: Triple, axis: int, x: float) -> Triple:
    """The centre, with one of its coordinates replaced."""
    return x if axis == 0 else centre[0], x if axis == 1 else centre[1], x if axis == 2 else centre[2]


def corners_of(data: Data) -> tuple[Triple, Triple]:
    """The lowest and the highest of the data's box, with 0 along the axes that they lack."""
    low, high = ((*map(float, ends), 0.0, 0.0)[:3] for ends in (data.bounds[::2], data.bounds[1::2]))
    return low, high  # type: ignore[return-value]


def _cells(data: Data, reach: float) -> np.ndarray:
    """How many strips there are along each axis, for scattered points."""
    low, high = np.array(corners_of(data))
    return np.clip(2 * (high - low) / reach, 1, max(math.sqrt(data.values.size), 1)).astype(int)


def strip_width(data: Data, reach: float) -> float:
    """How far beyond an object's reach the runs that hold its points may go."""
    if data.positions is None:
        return 0.0
    low, high = np.array(corners_of(data))
    return float(((high - low) / _cells(data, reach))[1:].max())


class UnitPixels(Shared):
    """Compiled: pixels whose indices are their coordinates. That saves a twentieth of the time."""

    def index_of(self, axis: int, at: float) -> float:
        return at

    def centre(self, axis: int, index: int) -> float:
        return float(index)

    def side(self, axis: int) -> float:
        return 1.0


class PlacedPixels(Shared):
    """Compiled: the same for pixels of any size and origin."""

    def index_of(self, axis: int, at: float) -> float:
        return (at - self.origin[axis]) / self.size[axis]

    def centre(self, axis: int, index: int) -> float:
        return self.origin[axis] + self.size[axis] * index

    def side(self, axis: int) -> float:
        return self.size[axis]


def lay_out(data: Data, reach: float) -> tuple[Bundle, Any]:
    """The points, and the order in which they are held. All have three axes, of which some may be flat."""
    if data.positions is None:
        shape = (*data.values.shape[::-1], 1, 1)[:3]
        kind = UnitPixels if data.placement == Placement() else PlacedPixels
        return kind(shape=shape, **data.placement._asdict()), slice(None)
    at = np.pad(data.positions, [(0, 0), (0, 3 - data.positions.shape[1])])
    low, high = np.array(corners_of(data))
    cells = _cells(data, reach)
    per_unit = cells / np.where(high > low, high - low, 1)
    _, row, plane = np.clip(((at - low) * per_unit).astype(int), 0, cells - 1).T
    rows = plane * cells[1] + row
    order = np.argsort(rows, kind="stable")
    starts = np.searchsorted(rows[order], np.arange(cells[1] * cells[2] + 1))
    grid = {"shape": tuple(cells), "low": tuple(low), "per_unit": tuple(per_unit)}
    return Shared(**grid, starts=starts, **dict(zip("xyz", at[order].T, strict=True))), order


class Pixels:
    """Compiled: finding the points of a regular grid."""

    are_pixels = True

    @staticmethod
    def span(points: Any, axis: int, at: float, reach: float) -> tuple[int, int]:
        """The first row or plane within reach, and the one after the last."""
        size = float(points.shape[axis])
        first = math.ceil(min(max(points.index_of(axis, at - reach), 0.0), size))
        return first, math.floor(min(max(points.index_of(axis, at + reach) + 1.0, 0.0), size))

    @staticmethod
    def strip(points: Any, x: float, reach: float) -> Any:
        """What `run` and `place` need for the points within reach of x, fetched once before a loop."""
        return points.shape[0], _pixel_span(points, 0, x, reach), points

    @staticmethod
    def run(strip: Any, row: int) -> tuple[int, int]:
        """The first of those points in a row, and the one after the last."""
        width, (first, end) = strip[:2]
        return row * width + first, row * width + end

    @staticmethod
    def place(strip: Any, point: int, row: int, line: int, plane: int) -> Triple:
        width, _, points = strip
        return points.centre(0, point - row * width), points.centre(1, line), points.centre(2, plane)


_pixel_span = Pixels.span


class Scattered:
    """Compiled: the same for points anywhere. A row is a strip, which holds some that are out of reach."""

    are_pixels = False

    @staticmethod
    def span(points: Any, axis: int, at: float, reach: float) -> tuple[int, int]:
        middle = (at - points.low[axis]) * points.per_unit[axis]
        half = reach * points.per_unit[axis]
        size = points.shape[axis]
        return cell_index(middle - half, size), cell_index(middle + half, size) + 1

    @staticmethod
    def strip(points: Any, x: float, reach: float) -> Any:
        return points.x, points.y, points.z, points.starts, x - reach, x + reach

    @staticmethod
    def run(strip: Any, row: int) -> tuple[int, int]:
        x, _, _, starts, low, high = strip
        first = _first_from(x, starts[row], starts[row + 1], low)
        return first, _first_from(x, first, starts[row + 1], high)

    @staticmethod
    def place(strip: Any, point: int, row: int, line: int, plane: int) -> Triple:
        return strip[0][point], strip[1][point], strip[2][point]


Layout = type[Pixels] | type[Scattered]


def layout_of(data: Data) -> Layout:
    return Pixels if data.positions is None else Scattered


def _first_from(values: np.ndarray, low: int, high: int, limit: float) -> int:
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if values[middle] < limit else (low, middle)
    return low
