"""Columns in the image's own unit, beside those in pixels."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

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
    """A table of things in so many axes, with its places and sizes converted. No column is replaced."""
    numbers = {str(name): column for name, column in table.select_dtypes("number").items()}
    added: dict[str, Any] = {}
    if calibration.transform and calibration.spacing and {"x", "y"} <= numbers.keys():
        places = applied(calibration.to_map(), np.column_stack([numbers["x"], numbers["y"]]))
        added |= {"x_map": places[:, 0], "y_map": places[:, 1]}
    if calibration.sky and {"x", "y"} <= numbers.keys():
        added |= sky_positions(calibration.sky, numbers["x"].to_numpy(float), numbers["y"].to_numpy(float))
    for name, column in numbers.items() if calibration.unit else ():
        stem, error = re.subn("_sd$", "", name)
        factor, power = _factor(stem, numbers.get("angle"), calibration, axes)
        if factor is not None and not (calibration.transform and stem[0] in "xy" and not error):
            added[f"{stem}_{calibration.unit}{power if power > 1 else ''}{'_sd' * error}"] = column * factor
    return table.assign(**{name: column for name, column in added.items() if name not in table})


def _factor(name: str, angle: Any, calibration: Calibration, axes: int) -> tuple[Any, int]:
    """What turns a column into the unit, and to what power. None if it is no size, or that is not known."""
    steps, word = np.array(calibration.spacing), name.rsplit("_", 1)[-1]
    if re.fullmatch("[xyz][01]?", name):
        return dict(zip("xyz", steps, strict=False)).get(name[0]), 1
    if word not in SIZES or len(steps) < axes:
        return None, 0
    power, steps = SIZES[word], steps[:axes]
    grid = calibration.to_map()[:2, :2] if calibration.transform else np.diag(steps)
    cell = abs(np.linalg.det(grid)) if calibration.transform else steps.prod()
    if power >= axes:  # an area under a curve is no square
        return (cell if power == axes else None), power
    if np.allclose(grid.T @ grid / steps[0] ** 2, np.eye(axes)):
        return steps[0] ** power, power
    if word in ("radius", "diameter"):  # a sphere is truly round; in the plane, the disc of the same area
        return steps[0] if axes == 3 else cell**0.5, 1
    if word in ("length", "width") and angle is not None and axes == 2:
        along = np.hypot(*(grid @ [np.cos(angle), np.sin(angle)]))
        return (along if word == "length" else cell / along), 1
    return None, 0
