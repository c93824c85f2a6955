"""Where the cells of a map or a mask lie in a scene."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.compiler.primitives import per_axis
from mppkit.errors import InputError
from mppkit.image.calibration import matrix
from mppkit.image.crs import same_system
from mppkit.image.maps import calibration_of
from mppkit.parts import Bounds
from mppkit.parts.view import box_between, cell_centres, sides_of

ROUNDING = 1e-7  # in cells: a place that was meant to be on an edge is on it


class MapGrid(NamedTuple):
    """Where the cells of a map lie in a scene. Make one with `MapGrid.of`, and give it to `map_cell`.

    Along each axis, a position lies in the cell (x - `low`) * `per_unit` + (y - `other_low`) * `per_other`.
    Here x is that axis, and y is the other axis of the plane, which counts only for a rotated map.

    Attributes:
        low: the outer corner of the first cell.
        per_unit: the number of cells per unit of length along each axis.
        other_low: `low` for the other axis.
        per_other: the number of cells per unit of length along the other axis.

    Example:
        A map of 2 rows and 4 columns, stretched over the unit square:

        >>> heights = np.zeros((2, 4))
        >>> grid = MapGrid.of(heights, (0.0, 1.0, 0.0, 1.0))
        >>> map_cell(grid, heights, (0.8, 0.3))
        (0, 3)
    """

    low: tuple[float, ...]
    per_unit: tuple[float, ...]
    other_low: tuple[float, ...]
    per_other: tuple[float, ...]

    @classmethod
    def of(cls, array: np.ndarray, bounds: Bounds, image: Any = None) -> "MapGrid":
        """Lay an array over a scene.

        Args:
            array: the map. If it is georeferenced, it lies where its transform says.
            bounds: the box over which any other array is stretched, from its lowest ends.
            image: the scene's image, if any. Over a georeferenced one, positions are in its pixels.
        """
        if not is_placed(array, image):
            return cls.with_steps(bounds[::2], np.diag(np.divide(array.shape[::-1], sides_of(bounds))))
        own = calibration_of(array)
        to_scene = matrix(own.transform or ())
        if image is not None:
            crs = image.calibration.crs
            if not same_system(own.crs, crs):
                raise InputError(
                    f"a map is in {own.crs:.30}, but the image in {crs:.30}; reproject one of them"
                )
            to_scene = np.linalg.solve(image.calibration.to_map(), to_scene)
        return cls.with_steps(to_scene[:2, 2], np.linalg.inv(to_scene[:2, :2]))

    @classmethod
    def with_steps(cls, corner: Iterable[float], per_unit: np.ndarray) -> "MapGrid":
        """Make a grid from the first cell's corner, and the matrix that turns offsets from it into cells."""
        low = tuple(map(float, corner))
        diagonal = np.diag(per_unit)
        off_diagonal = per_unit.sum(axis=1) - diagonal
        return cls(low, tuple(diagonal.tolist()), low[::-1], tuple(off_diagonal.tolist()))

    @property
    def to_cells(self) -> np.ndarray:
        """The matrix that turns an offset from `low` into cells."""
        return np.diag(self.per_unit) + np.diag(self.per_other)[:, ::-1]

    @property
    def steps(self) -> np.ndarray:
        """Row k is the offset from a cell to the next along its axis k."""
        return np.linalg.inv(self.to_cells).T

    def extent(self, shape: tuple[int, ...]) -> Bounds:
        """Return the box round an array of this shape."""
        corners = self.low + _corners(np.zeros(len(shape)), shape[::-1]) @ self.steps
        return box_between(corners.min(axis=0), corners.max(axis=0))

    def part(self, array: np.ndarray, bounds: Bounds) -> np.ndarray:
        """Return a block of the array that holds every cell that reaches into a box."""
        cells = (_corners(bounds[::2], bounds[1::2]) - self.low) @ self.to_cells.T
        starts = np.floor(cells.min(axis=0) + ROUNDING).clip(0, 2**62).astype(int)
        stops = np.ceil(cells.max(axis=0) - ROUNDING).clip(0, 2**62).astype(int)
        return array[tuple(map(slice, starts[::-1], stops[::-1]))]

    def resampled(self, array: np.ndarray, bounds: Bounds, side: int = 1024) -> np.ndarray:
        """Resample a planar map on `side` by `side` cells over a box, with NaN where it does not reach."""
        x, y = (along - low for along, low in zip(cell_centres(bounds, (side, side)), self.low, strict=True))
        columns, rows = (np.floor(a * x + b * y[:, None]).astype(int) for a, b in self.to_cells)
        padded = np.pad(np.asarray(array, float), 1, constant_values=np.nan)
        return padded[rows.clip(-1, array.shape[0]) + 1, columns.clip(-1, array.shape[1]) + 1]


def is_placed(array: object, image: Any = None) -> bool:
    """Tell whether an array is a georeferenced map, which lies where its own transform says.

    Args:
        array: the value of an `Array` field.
        image: the scene's image, if any. Over an image that has no transform, no map is placed.

    Example:
        >>> is_placed(np.zeros((2, 4)))
        False
    """
    return bool(calibration_of(array).transform and (image is None or image.calibration.transform))


def _corners(low: Iterable[float], high: Iterable[float]) -> np.ndarray:
    """Return the corners of a box, one in each row."""
    coordinates = np.meshgrid(*zip(low, high, strict=True))
    return np.reshape(coordinates, (len(coordinates), -1)).T


def map_cell(grid: MapGrid | Bundle, array: np.ndarray, at: tuple[float, ...]) -> tuple[int, ...]:
    """Return the index of the map's cell that holds a position. It works in compiled code.

    Args:
        grid: the map's `MapGrid`, which a term returns from `prepare`.
        array: the map.
        at: the position, as from `position(a)`.

    Returns:
        An index into `array`. If the position is off the map, one of its members is -1.

    Example:
        ```python
        def statistic(a, grid, heights):
            cell = mpp.map_cell(grid, heights, mpp.position(a))
            return heights[cell] if min(cell) >= 0 else math.inf
        ```
    """
    shape = array.shape[::-1]
    return per_axis(_cell, at, grid.low, grid.per_unit, at[::-1], grid.other_low, grid.per_other, shape)[::-1]


def _cell(
    x: float, low: float, per_unit: float, y: float, other_low: float, per_other: float, cells: int
) -> int:
    along = (x - low) * per_unit + (y - other_low) * per_other + ROUNDING
    return min(int(along), cells - 1) if 0.0 <= along <= cells + 2 * ROUNDING else -1


def map_values(array: np.ndarray, bounds: Bounds, places: np.ndarray, name: str) -> np.ndarray:
    """Return the values of a map that is stretched over a box, at places of shape (n, axes) within it."""
    if array.ndim != places.shape[1]:
        raise InputError(f"the {name} should be a map with {places.shape[1]} axes")
    grid = MapGrid.of(array, bounds)
    cells = np.asarray(array)
    return np.array([cells[map_cell(grid, cells, tuple(at))] for at in places.tolist()])
