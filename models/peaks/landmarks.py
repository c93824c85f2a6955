"""Where a skewed Voigt profile has its top, and how wide it is. They have no formula, and so a table."""

from typing import Any

import numpy as np

from mppkit.models.peaks.voigt import MOST_SKEW, skewed_voigt, widths

SHARES, SKEWS = np.linspace(0, 1, 7), np.linspace(0, MOST_SKEW, 13)
TOP, WIDTH, LEAN = range(3)
FOOT = 0.3  # of the height


def _measured(share: float, skew: float) -> tuple[float, float, float]:
    offsets = np.linspace(-1.5, 3, 301)
    profile: np.ndarray = skewed_voigt(offsets, *widths(share), skew)  # type: ignore[arg-type,assignment]
    summit = int(np.argmax(profile))
    before, at, after = profile[summit - 1 : summit + 2]
    top = offsets[summit] + (offsets[1] - offsets[0]) * (before - after) / (2 * (before - 2 * at + after))
    heights = np.array([0.5, FOOT, 1 - FOOT]) * at
    left = np.interp(heights, profile[:summit], offsets[:summit])
    right = np.interp(-heights, -profile[summit:], offsets[summit:])
    return top, right[0] - left[0], lean(left[1:], right[1:])


def lean(left: np.ndarray, right: np.ndarray) -> Any:
    """How far the middle of a peak's foot lies beyond that of its top, from their ends, in that order."""
    middles = (left + right) / 2
    return (middles[0] - middles[1]) / (right[0] - left[0])


LANDMARKS = np.array([[_measured(share, skew) for skew in SKEWS] for share in SHARES])


def landmark(which: int, share: float, skew: float) -> float:
    """Compiled: `TOP` or `WIDTH`, for a skew from 0 up."""
    row = share * (len(SHARES) - 1)
    column = skew * ((len(SKEWS) - 1) / MOST_SKEW)
    i = min(int(row), len(SHARES) - 2)
    j = min(int(column), len(SKEWS) - 2)
    lower = LANDMARKS[i, j, which] + (column - j) * (LANDMARKS[i, j + 1, which] - LANDMARKS[i, j, which])
    upper = LANDMARKS[i + 1, j, which] + (column - j) * (
        LANDMARKS[i + 1, j + 1, which] - LANDMARKS[i + 1, j, which]
    )
    return lower + (row - i) * (upper - lower)


def skew_for(leaning: float) -> float:
    """That of a Gaussian which leans so."""
    return float(np.sign(leaning) * np.interp(abs(leaning), LANDMARKS[0, :, LEAN], SKEWS))
