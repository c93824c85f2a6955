"""Where a skewed Voigt profile has its top, and how wide it is. There is no formula, so it is tabulated."""

import numpy as np

from mppkit.models.peaks.voigt import MOST_SKEW, skewed_voigt, widths

SHARES = np.linspace(0, 1, 7)
SKEWS = np.linspace(0, MOST_SKEW, 13)
TOP, WIDTH, LEAN = range(3)
FOOT = 0.3  # of the height


def _measured(share: float, skew: float) -> tuple[float, float, float]:
    """Return the top, width and lean of a profile with this Lorentzian share and this skew."""
    offsets = np.linspace(-1.5, 3, 301)
    profile: np.ndarray = skewed_voigt(offsets, *widths(share), skew)  # type: ignore[arg-type,assignment]
    summit = int(np.argmax(profile))
    before, at, after = profile[summit - 1 : summit + 2]
    top = offsets[summit] + (offsets[1] - offsets[0]) * (before - after) / (2 * (before - 2 * at + after))
    heights = np.array([0.5, FOOT, 1 - FOOT]) * at
    left = np.interp(heights, profile[:summit], offsets[:summit])
    right = np.interp(-heights, -profile[summit:], offsets[summit:])
    return top, right[0] - left[0], float(lean(left[1:], right[1:]))


def lean(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return how far the middle of a peak's foot lies beyond that of its head, in widths of the foot.

    `left` and `right` each hold the end of the foot, and then that of the head.
    """
    middles = (left + right) / 2
    return (middles[0] - middles[1]) / (right[0] - left[0])


LANDMARKS = np.array([[_measured(share, skew) for skew in SKEWS] for share in SHARES])


def landmark(which: int, share: float, skew: float) -> float:
    """Compiled: interpolate `TOP` or `WIDTH` in the table, for a skew from 0 up."""
    row = share * (len(SHARES) - 1)
    column = skew * ((len(SKEWS) - 1) / MOST_SKEW)
    i = min(int(row), len(SHARES) - 2)
    j = min(int(column), len(SKEWS) - 2)
    lower = _between(LANDMARKS[i, j, which], LANDMARKS[i, j + 1, which], column - j)
    upper = _between(LANDMARKS[i + 1, j, which], LANDMARKS[i + 1, j + 1, which], column - j)
    return _between(lower, upper, row - i)


def _between(start: float, end: float, share: float) -> float:
    return start + share * (end - start)


def skew_for(leaning: float) -> float:
    """Return the skew of a Gaussian peak that has this lean."""
    return float(np.sign(leaning) * np.interp(abs(leaning), LANDMARKS[0, :, LEAN], SKEWS))
