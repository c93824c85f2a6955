"""What a faulty sensor added to a picture: saturated specks, and stuck columns."""

import numpy as np

from mppkit.image import find_specks
from mppkit.models.filters import highest

WIDEST_COLUMN = 2  # pixels


def sensor_faults(grey: np.ndarray, holds_counts: bool, ignored: np.ndarray) -> np.ndarray:
    """Mark saturated specks outside `ignored` and, in a detector's counts, saturated or dead columns."""
    mask = np.zeros(grey.shape, bool)
    if holds_counts:
        mask[:, _stuck_columns(grey, grey.min()) | _stuck_columns(grey, grey.max())] = True
    specks = find_specks(grey, ignored | mask)
    if specks.any():
        mask |= highest(specks, 3)
    return mask


def _stuck_columns(grey: np.ndarray, level: float) -> np.ndarray:
    """Which columns hold this level throughout, if they are narrow and the level is rare elsewhere."""
    from scipy import ndimage

    share = (grey[:: 1 + len(grey) // 64] == level).mean(axis=0)
    stuck = share > 0.98
    if not stuck.any() or share[~stuck].sum() >= 0.2 * len(share):
        return np.zeros_like(stuck)
    labels, _ = ndimage.label(stuck)
    return stuck & (np.bincount(labels)[labels] <= WIDEST_COLUMN)
