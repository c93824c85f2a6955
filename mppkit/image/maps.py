"""Files and arrays as maps, masks and other parameters: their own values, and NaN where they have none."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mppkit.errors import InputError
from mppkit.image.calibration import Calibration, applied, matrix
from mppkit.image.crs import same_system
from mppkit.image.levels import Levels, own_values
from mppkit.image.raster import Raster


class PlacedArray(np.ndarray):
    """An array that knows where it lies on a map. What is computed or cut from it does not."""

    calibration = Calibration()

    def __reduce__(self) -> Any:
        return placed, (np.asarray(self), self.calibration)

    def __deepcopy__(self, memo: Any) -> Any:
        return placed(np.array(self), self.calibration)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)


def placed(values: np.ndarray, calibration: Calibration) -> np.ndarray:
    if calibration.transform is None or values.ndim != 2:
        return np.asarray(values)
    array = values.view(PlacedArray)
    array.calibration = Calibration.of_map(calibration.transform, calibration.crs)
    return array


def calibration_of(array: Any) -> Calibration:
    return array.calibration if isinstance(array, PlacedArray) else Calibration()


def read_map(raster: Raster) -> np.ndarray:
    if raster.calibration.on_a_map and raster.calibration.transform is None:
        raise InputError(f"{raster.name}: is placed by control points; warp it to a grid, as gdalwarp does")
    values, valid = raster.read()
    if values.shape[-1] > 1 and (valid is None or valid.any()):
        values = Levels.of(values if valid is None else values[valid]).select(values)
    return placed(own_values(values, valid), raster.calibration)


def grid_of(array: np.ndarray, bounds: Sequence[float], image: Any = None) -> np.ndarray:
    """The matrix from a map's cells to a scene: from (column, row, 1), counted from its corner, to (x, y, 1).

    A georeferenced map lies where it says, which over a georeferenced image is in that image's pixels. Any
    other is stretched over `bounds`, with row 0 at the lowest y.
    """
    own, frame = calibration_of(array), None if image is None else image.calibration
    if own.transform is None or (frame is not None and frame.transform is None):
        (xmin, xmax, ymin, ymax), (rows, columns) = bounds, array.shape
        return matrix(((xmax - xmin) / columns, 0, xmin, 0, (ymax - ymin) / rows, ymin))
    if frame is None:
        return matrix(own.transform)
    if not same_system(own.crs, frame.crs):
        raise InputError(
            f"the map is in {own.crs:.30}, but the image in {frame.crs:.30}; reproject one of them"
        )
    return np.linalg.solve(frame.to_map(), matrix(own.transform))


def extent_of(grid: np.ndarray, shape: Sequence[int]) -> tuple[float, ...]:
    """The (xmin, xmax, ymin, ymax) of a map's corners."""
    corners = applied(grid, np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * shape[::-1])
    return tuple(np.transpose([corners.min(axis=0), corners.max(axis=0)]).ravel().tolist())
