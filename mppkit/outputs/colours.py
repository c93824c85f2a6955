"""The colours of a result's objects and features, as RGB from 0 to 255."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mppkit.outputs.result import Result

if TYPE_CHECKING:
    import pandas as pd

ON_IMAGE = np.array(
    [
        (255, 80, 60),
        (0, 220, 255),
        (255, 220, 0),
        (80, 240, 90),
        (255, 90, 230),
        (255, 150, 20),
        (110, 150, 255),
        (0, 245, 190),
        (195, 130, 255),
        (200, 255, 70),
    ],
    np.uint8,
)
"""Bright colours, for categories over a dimmed image."""

ON_PAPER = np.array(
    [
        (0, 100, 170),
        (213, 94, 0),
        (0, 158, 115),
        (204, 100, 167),
        (230, 159, 0),
        (86, 180, 233),
        (110, 60, 170),
        (130, 90, 50),
        (150, 160, 20),
        (70, 70, 70),
    ],
    np.uint8,
)
"""Darker colours, for categories on white."""

RAMP = np.array([(70, 110, 255), (220, 60, 190), (255, 130, 30), (255, 225, 0)], float)
"""From the lowest to the highest value of a real number."""


def is_ramp(column: pd.Series) -> bool:
    """Whether a column holds real numbers, which get a ramp of colours, rather than categories."""
    return column.dtype.kind == "f" and bool((column % 1 > 0).any())


def object_colours(result: Result, palette: np.ndarray) -> np.ndarray:
    """The (n, 3) colours of the objects, by their `colour_by` column."""
    return _colours(result, [], palette)


def feature_colours(result: Result, palette: np.ndarray) -> np.ndarray:
    """The (n, 3) colours of the features. One that has the `colour_by` property matches its objects."""
    values = [feature.properties.get(result.colour_by or "") for feature in result.features]
    colours = _colours(result, values, palette)[len(result.objects) :]
    for k, feature in enumerate(result.features):
        if values[k] is None:
            colours[k] = palette[0 if feature.geometry == result.geometry else 1]
    return colours


def _colours(result: Result, further_values: Sequence[object], palette: np.ndarray) -> np.ndarray:
    """The colours of the objects, followed by those of further values on the same scale."""
    import pandas as pd

    if result.colour_by and len(result.objects):
        column = result.objects[result.colour_by]
    else:
        column = pd.Series(np.zeros(len(result.objects), int))
    if is_ramp(column):
        values = np.nan_to_num(np.concatenate([column, np.array(further_values, float)]))
        stops = np.linspace(column.min(), column.max(), len(RAMP))
        return np.column_stack([np.interp(values, stops, band) for band in RAMP.T])
    codes, categories = pd.factorize(column, sort=True)
    further_codes = categories.get_indexer(pd.Index(further_values, object))
    return palette[np.concatenate([codes, further_codes]) % len(palette)]
