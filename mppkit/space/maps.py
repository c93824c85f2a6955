"""Where the cells of a map or a mask lie in a scene."""

from typing import Any, NamedTuple

import numpy as np

from mppkit.compiler.primitives import per_axis
from mppkit.errors import InputError
from mppkit.image.calibration import matrix
from mppkit.image.crs import same_system
from mppkit.image.maps import calibration_of
from mppkit.parts import Bounds
from mppkit.parts.view import cell_centres, sides_of

ROUNDING = 1e-7  # in cells: a place that was meant to be on an edge is on it


class MapGrid(NamedTuple):
    """For `map_cell`. Along each axis, the cell is (x - `low`) `per_unit` + (y - `other_low`) `per_other`.

    Here y is the other axis of the plane, which counts only for a map that is turned.
    """

    low: tuple[float, ...]
    per_unit: tuple[float, ...]
    other_low: tuple[float, ...]
    per_other: tuple[float, ...]

    @classmethod
    def of(cls, array: np.ndarray, bounds: Bounds, image: Any = None) -> "MapGrid":
        """An array stretched over `bounds` from their lowest ends, unless it is georeferenced.

        Then it lies where it says, which over a georeferenced `image` is in that image's pixels.
        """
        if not is_placed(array, image):
            return cls.with_steps(bounds[::2], np.diag(np.divide(array.shape[::-1], sides_of(bounds))))
        own = calibration_of(array)
        place = matrix(own.transform or ())
        if image is not None:
            if not same_system(own.crs, crs := image.calibration.crs):
                raise InputError(
                    f"a map is in {own.crs:.30}, but the image in {crs:.30}; reproject one of them"
                )
            place = np.linalg.solve(image.calibration.to_map(), place)
        return cls.with_steps(place[:2, 2], np.linalg.inv(place[:2, :2]))

    @classmethod
    def with_steps(cls, corner: Any, per_unit: np.ndarray) -> "MapGrid":
        """From the first cell's corner, and the matrix that turns an offset from it into cells."""
        low, own = tuple(map(float, corner)), np.diag(per_unit)
        return cls(low, tuple(own.tolist()), low[::-1], tuple((per_unit.sum(axis=1) - own).tolist()))

    @property
    def to_cells(self) -> np.ndarray:
        return np.diag(self.per_unit) + np.diag(self.per_other)[:, ::-1]

    @property
    def steps(self) -> np.ndarray:
        """Row k is the offset from a cell to the next along its axis k."""
        return np.linalg.inv(self.to_cells).T

    def extent(self, shape: tuple[int, ...]) -> Bounds:
        """The box round an array of this shape."""
        corners = self.low + _corners(np.zeros(len(shape)), shape[::-1]) @ self.steps
        return tuple(np.column_stack([corners.min(axis=0), corners.max(axis=0)]).ravel().tolist())

    def part(self, array: np.ndarray, bounds: Bounds) -> np.ndarray:
        """A block of the array that holds every cell that reaches into a box."""
        cells = (_corners(bounds[::2], bounds[1::2]) - self.low) @ self.to_cells.T
        ends = np.clip(
            [np.floor(cells.min(axis=0) + ROUNDING), np.ceil(cells.max(axis=0) - ROUNDING)], 0, 2**62
        )
        return array[tuple(map(slice, *ends.astype(int)))[::-1]]

    def resampled(self, array: np.ndarray, bounds: Bounds, side: int = 1024) -> np.ndarray:
        """A planar map as if it were stretched over a box, with NaN where it does not reach."""
        x, y = (along - low for along, low in zip(cell_centres(bounds, (side, side)), self.low, strict=True))
        columns, rows = (np.floor(a * x + b * y[:, None]).astype(int) for a, b in self.to_cells)
        padded = np.pad(np.asarray(array, float), 1, constant_values=np.nan)
        return padded[rows.clip(-1, array.shape[0]) + 1, columns.clip(-1, array.shape[1]) + 1]


def is_placed(array: Any, image: Any = None) -> bool:
    """Does this array lie by its own transform? Over an image that has none, it cannot."""
    return bool(calibration_of(array).transform and (image is None or image.calibration.transform))


def _corners(low: Any, high: Any) -> np.ndarray:
    return np.reshape(np.meshgrid(*zip(low, high, strict=True)), (len(low), -1)).T


def map_cell(grid: Any, array: Any, at: tuple[float, ...]) -> tuple[int, ...]:
    """The index into `array` of the cell that holds a position. Off the map, one of its members is -1."""
    shape = array.shape[::-1]
    return per_axis(_cell, at, grid.low, grid.per_unit, at[::-1], grid.other_low, grid.per_other, shape)[::-1]


def _cell(
    x: float, low: float, per_unit: float, y: float, other_low: float, per_other: float, cells: int
) -> int:
    along = (x - low) * per_unit + (y - other_low) * per_other + ROUNDING
    return min(int(along), cells - 1) if 0.0 <= along <= cells + 2 * ROUNDING else -1


def map_values(array: np.ndarray, bounds: Bounds, places: np.ndarray, name: str) -> np.ndarray:
    """Of a map that is stretched over a box, at (n, axes) places within it."""
    if array.ndim != places.shape[1]:
        raise InputError(f"the {name} should be a map with {places.shape[1]} axes")
    grid, cells = MapGrid.of(array, bounds), np.asarray(array)
    return np.array([cells[map_cell(grid, cells, tuple(at))] for at in places.tolist()])
