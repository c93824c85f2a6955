"""Columns in the image's own unit, beside those in pixels."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mppkit.image import Calibration
from mppkit.image.calibration import applied
from mppkit.image.sky import sky_positions
from mppkit.outputs.result import Result

if TYPE_CHECKING:
    import pandas as pd

SIZES = {"radius": 1, "diameter": 1, "length": 1, "width": 1, "perimeter": 1, "area": 2, "volume": 3}
"""The power of length in a column whose name ends in this word."""


def calibrated(result: Result, calibration: Calibration | None) -> Result:
    """The result on its image or map, with `x_um`, `area_um2`, `ra` and the like added to each table."""
    if calibration is None:
        return result
    axes = result.outlines.shape[2]
    tables = {stem: with_units(table, calibration, axes) for stem, table in result.tables.items()}
    objects = with_units(result.objects, calibration, axes)
    return replace(result, objects=objects, tables=tables, calibration=calibration)


def with_units(table: pd.DataFrame, calibration: Calibration, axes: int) -> pd.DataFrame:
    """Add columns with the positions and sizes converted. `axes` is 1, 2 or 3. No column is replaced."""
    numbers = {str(name): column for name, column in table.select_dtypes("number").items()}
    has_positions = {"x", "y"} <= numbers.keys()
    added: dict[str, np.ndarray | pd.Series] = {}
    if has_positions and calibration.transform and calibration.spacing:
        on_map = applied(calibration.to_map(), np.column_stack([numbers["x"], numbers["y"]]))
        added["x_map"], added["y_map"] = on_map.T
    if has_positions and calibration.sky:
        added |= sky_positions(calibration.sky, numbers["x"].to_numpy(float), numbers["y"].to_numpy(float))
    if calibration.unit:
        added |= _converted(numbers, calibration, axes)
    return table.assign(**{name: column for name, column in added.items() if name not in table})


def _converted(columns: dict[str, pd.Series], calibration: Calibration, axes: int) -> dict[str, pd.Series]:
    """The columns that are positions or sizes, in the calibration's unit and under their new names."""
    converted = {}
    factor: float | np.ndarray | None
    for name, column in columns.items():
        stem = name.removesuffix("_sd")
        suffix = name.removeprefix(stem)
        if re.fullmatch("[xyz][01]?", stem):
            if calibration.transform and stem[0] in "xy" and not suffix:
                continue  # a position on a map is in `x_map` and `y_map`
            power = 1
            factor = dict(zip("xyz", calibration.spacing, strict=False)).get(stem[0])
        else:
            size = stem.rsplit("_", 1)[-1]
            if size not in SIZES:
                continue
            power = SIZES[size]
            factor = _size_factor(size, columns.get("angle"), calibration, axes)
        if factor is not None:
            unit = calibration.unit if power == 1 else f"{calibration.unit}{power}"
            converted[f"{stem}_{unit}{suffix}"] = column * factor
    return converted


def _size_factor(
    size: str, angle: pd.Series | None, calibration: Calibration, axes: int
) -> float | np.ndarray | None:
    """The factor that takes one of the `SIZES` from pixels to the unit, or None if it is not known."""
    if len(calibration.spacing) < axes:
        return None
    power = SIZES[size]
    steps = np.array(calibration.spacing[:axes])
    grid = calibration.to_map()[:2, :2] if calibration.transform else np.diag(steps)
    pixel_volume = abs(np.linalg.det(grid)) if calibration.transform else steps.prod()
    if power == axes:
        return pixel_volume
    if power > axes:  # such as the area under a curve, which is no square of a length
        return None
    has_square_pixels = np.allclose(grid.T @ grid / steps[0] ** 2, np.eye(axes))
    if has_square_pixels:
        return steps[0] ** power
    if size in ("radius", "diameter"):  # a sphere is truly round; in the plane, the disc of the same area
        return steps[0] if axes == 3 else pixel_volume**0.5
    if size in ("length", "width") and angle is not None and axes == 2:
        along = np.hypot(*(grid @ [np.cos(angle), np.sin(angle)]))
        return along if size == "length" else pixel_volume / along
    return None
