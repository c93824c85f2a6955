"""Files and arrays as maps, masks and other parameters: their own values, and NaN where they have none."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mppkit.errors import InputError
from mppkit.image.calibration import Calibration
from mppkit.image.levels import Levels, own_values
from mppkit.image.raster import Raster
from mppkit.image.stacks import choose


class PlacedArray(np.ndarray):
    """An array that knows where it lies on a map. What is computed or cut from it does not."""

    calibration = Calibration()

    def __reduce__(self) -> tuple[Callable, tuple]:
        return placed, (np.asarray(self), self.calibration)

    def __deepcopy__(self, memo: dict | None) -> Any:
        return placed(np.array(self), self.calibration)

    def __array_wrap__(self, array: np.ndarray, context: object = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)


def placed(values: np.ndarray, calibration: Calibration) -> np.ndarray:
    """Attach a calibration's place on a map to a plane of values, if it has one."""
    if calibration.transform is None or values.ndim != 2:
        return np.asarray(values)
    array = values.view(PlacedArray)
    array.calibration = Calibration.of_map(calibration.transform, calibration.crs)
    return array


def calibration_of(array: object) -> Calibration:
    """Where an array lies. Nothing is known unless `placed` made it."""
    return array.calibration if isinstance(array, PlacedArray) else Calibration()


def read_map(raster: Raster) -> np.ndarray:
    """Read a whole raster as one float for each pixel, with its place on a map."""
    if raster.calibration.transform is None and (raster.calibration.on_a_map or raster.unplaced):
        reason = raster.unplaced or "it has control points; warp it to a grid, as gdalwarp does"
        raise InputError(f"{raster.name}: cannot be placed as a map: {reason}")
    values, valid = raster.read()
    if values.shape[-1] > 1 and (valid is None or valid.any()):
        values = Levels.of(values if valid is None else values[valid]).select(values)
        if values.shape[-1] > 1 and values.itemsize > 1 and raster.calibration.on_a_map:
            choose(raster.name, "channel", values.shape[-1], None)  # three layers, not the colours of one
    return placed(own_values(values, valid), raster.calibration)
