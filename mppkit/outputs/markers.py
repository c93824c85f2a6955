"""A catalogue's points over an image, marked so that the sources themselves stay in view."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mppkit.outputs.colours import ON_IMAGE
from mppkit.outputs.painting import RING, spacing
from mppkit.outputs.rasterise import edges, stroke

LIKELY, DOUBTFUL = ON_IMAGE[:2]
SQUARE = 1.3 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
RADIUS = 3.0  # in the image's pixels: beyond most of a well-sampled spot

# These are in the picture's pixels.
LEAST_RADIUS = 6.0
MOST_RADIUS = 36.0
SHORTEST_BAR = 1.5


def mark_rows(pixels: np.ndarray, rows: pd.DataFrame, view: Sequence[int], scale: np.ndarray) -> None:
    """Paint a ring round each row, or a square if it is `wide`, and bars of two standard deviations.

    Args:
        pixels: the RGB picture to paint on.
        rows: the catalogue.
        view: which of the image's axes run across and down the picture.
        scale: how many of the picture's pixels make one of the image's, across and down.
    """
    axes = ["xyz"[axis] for axis in view]
    centres = (rows[axes].to_numpy(float) + 0.5) * scale - 0.5
    colours = np.where(rows[["probability"]].to_numpy() > 0.5, LIKELY, DOUBTFUL)
    radius_with_room = np.clip(RADIUS * scale.min(), LEAST_RADIUS, MOST_RADIUS)
    radius_in_a_crowd = max(spacing(pixels.shape[0] * pixels.shape[1], len(rows)) / 4, 2)
    radius = min(radius_with_room, radius_in_a_crowd)
    half_width = float(np.clip(radius / 12, 0.5, 1.0))

    bars = 2 * rows[[f"{axis}_sd" for axis in axes]].to_numpy(float) * scale
    for direction, lengths in zip(np.eye(2), bars.T, strict=True):
        chosen = lengths >= SHORTEST_BAR
        if chosen.any():
            arms = lengths[chosen, None] * direction
            stroke(pixels, centres[chosen] - arms, centres[chosen] + arms, colours[chosen], 0.75 * half_width)

    is_wide = rows["wide"].eq(True).to_numpy() if "wide" in rows else np.zeros(len(rows), bool)
    for marker, chosen in (RING, ~is_wide), (SQUARE, is_wide):
        if chosen.any():
            starts, ends = edges(centres[chosen, None] + radius * marker, "polygon")
            stroke(pixels, starts, ends, colours[chosen].repeat(len(marker), axis=0), half_width)
