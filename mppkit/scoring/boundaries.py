"""Boundary scores in the manner of the Berkeley segmentation benchmark."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from mppkit.errors import InputError
from mppkit.outputs.rasterise import coverage
from mppkit.scoring.counts import Counts

if TYPE_CHECKING:
    import pandas as pd

DIAGONAL_SHARE = 0.0075
MAX_TOLERANCE = 200.0


def boundary_counts(
    found: np.ndarray, truth: np.ndarray | Sequence[np.ndarray], tolerance: float | None = None
) -> Counts:
    """Thin a boundary mask, and match its pixels one to one with each annotator's.

    A found pixel is correct if any annotator matches it. Recall pools the annotators.

    Args:
        found: the mask of the boundaries that were found.
        truth: one mask, or one for each annotator. Thick masks are reduced to their centre lines.
        tolerance: the farthest that two pixels may lie apart. By default 0.0075 of the image's diagonal,
            and at least 2.

    Returns:
        The counts of pixels.

    Example:
        ```python
        found = draw_segments(run.objects, truth.shape)
        print(boundary_counts(found, truth, tolerance=2).f)
        ```
    """
    from skimage.morphology import thin

    from mppkit.scoring.matching import match_pixels

    if tolerance is None:
        tolerance = min(max(DIAGONAL_SHARE * math.hypot(*found.shape), 2.0), MAX_TOLERANCE)
    if not 0 <= tolerance <= MAX_TOLERANCE:
        raise InputError(f"tolerance must be between 0 and {MAX_TOLERANCE:g} pixels, not {tolerance}")
    pixels = np.argwhere(thin(found != 0))
    correct = np.zeros(len(pixels), bool)
    recalled = 0
    true = 0
    masks = [truth] if isinstance(truth, np.ndarray) and truth.ndim == 2 else truth
    for mask in masks:
        if mask.shape != found.shape:
            raise InputError(f"the result has shape {found.shape} but the truth has shape {mask.shape}")
        lines = centre_lines(mask)
        matched = match_pixels(pixels, lines, tolerance)
        correct |= matched
        recalled += int(matched.sum())
        true += int(np.count_nonzero(lines))
    return Counts(int(correct.sum()), len(pixels), recalled, true)


def centre_lines(mask: np.ndarray) -> np.ndarray:
    """The skeleton of a thick mask; one that is thin already, but for a few junctions, is kept as drawn."""
    from skimage.morphology import skeletonize

    mask = np.ascontiguousarray(mask != 0)
    two_by_two_blocks = np.count_nonzero(mask[1:, 1:] & mask[1:, :-1] & mask[:-1, 1:] & mask[:-1, :-1])
    return skeletonize(mask) if two_by_two_blocks > 0.01 * np.count_nonzero(mask) else mask


def draw_segments(
    segments: "np.ndarray | pd.DataFrame | Mapping[str, np.ndarray]", shape: tuple[int, ...]
) -> np.ndarray:
    """Draw line segments as a mask.

    Args:
        segments: a table with the columns x0, y0, x1 and y1, or an (n, 4) array of them.
        shape: the mask's height and width.

    Returns:
        The mask of the pixels under the segments.

    Example:
        ```python
        mask = draw_segments(np.array([[10, 21, 29, 21]]), (40, 60))
        ```
    """
    if not isinstance(segments, np.ndarray):
        segments = np.column_stack([segments[name] for name in ("x0", "y0", "x1", "y1")])
    return coverage(np.reshape(segments, (-1, 2, 2)), "line", (shape[0], shape[1]))
