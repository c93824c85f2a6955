"""A catalogue's points over an image, marked so that the sources themselves stay in view."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mppkit.outputs.painting import ON_IMAGE, RING
from mppkit.outputs.rasterise import edges, stroke

LIKELY, DOUBTFUL = ON_IMAGE[:2]
SQUARE = 1.3 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
RADIUS = 3.0  # in the image's pixels: beyond most of a well-sampled spot
LEAST_RADIUS, MOST_RADIUS, SHORTEST_ARM = 6.0, 36.0, 1.5  # in the picture's pixels


def mark_rows(canvas: np.ndarray, rows: pd.DataFrame, view: Sequence[int], scale: np.ndarray) -> None:
    """A ring round each row, or a square if it is `wide`, and bars of two standard deviations each way.

    `view` has the two axes that are shown, and `scale` the picture's pixels to one of the image's.
    """
    axes = ["xyz"[axis] for axis in view]
    centres = (rows[axes].to_numpy(float) + 0.5) * scale - 0.5
    colours = np.where(rows[["probability"]].to_numpy() > 0.5, LIKELY, DOUBTFUL)
    is_wide = rows["wide"].eq(True).to_numpy() if "wide" in rows else np.zeros(len(rows), bool)
    spacing = math.sqrt(canvas.shape[0] * canvas.shape[1] / max(len(rows), 1))
    radius = min(np.clip(RADIUS * scale.min(), LEAST_RADIUS, MOST_RADIUS), max(spacing / 4, 2))
    half_width = float(np.clip(radius / 12, 0.5, 1.0))

    arms = 2 * rows[[f"{axis}_sd" for axis in axes]].to_numpy(float) * scale
    for direction, lengths in zip(np.eye(2), arms.T, strict=True):
        shown = lengths >= SHORTEST_ARM
        reach = lengths[shown, None] * direction
        if shown.any():
            stroke(canvas, centres[shown] - reach, centres[shown] + reach, colours[shown], 0.75 * half_width)
    for shape, shown in (RING, ~is_wide), (SQUARE, is_wide):
        if shown.any():
            starts, ends = edges(centres[shown, None] + radius * shape, "polygon")
            stroke(canvas, starts, ends, colours[shown].repeat(len(shape), axis=0), half_width)
