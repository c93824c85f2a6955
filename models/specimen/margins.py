"""Frames, padding and data bars: bands of one value along a side, which end at a straight edge."""

import numpy as np

Box = tuple[slice, slice]

# How far a margin's pixels may be from its value, as a share of the range.
DRAWN = 0.0
SCANNED = 0.03  # or compressed
# The share of a row that has the margin's value.
FILLED = 0.9  # at least this in a margin
LETTERED = 0.35  # at least this among its text
CLEAR = 0.25  # at most this beyond it
SOFT_EDGE = 3  # rows
SHORTEST_EDGE = 32  # pixels: the top of a small round thing is straight too
MOST_BANDS = 3  # on a side, such as a data bar, its rule and a frame


def within_margins(grey: np.ndarray) -> Box:
    """The rows and columns that are left when the margins are peeled off."""
    rows = slice(0, grey.shape[0])
    columns = slice(0, grey.shape[1])
    for _ in range(MOST_BANDS):
        rest = grey[rows, columns]
        depths = _depths(rest, DRAWN) or _depths(rest, SCANNED)
        if not depths:
            break
        top, bottom, left, right = depths
        rows = slice(rows.start + top, rows.stop - bottom)
        columns = slice(columns.start + left, columns.stop - right)
    return rows, columns


def _depths(grey: np.ndarray, tolerance: float) -> tuple[int, ...]:
    """How deep the margins are at the top, bottom, left and right. It is empty if there are none."""
    sides = grey, grey[::-1], grey.T, grey.T[::-1]
    depths = tuple(_depth(side, tolerance) for side in sides)
    top, bottom, left, right = depths
    rest = grey[top : len(grey) - bottom, left : grey.shape[1] - right]
    if not any(depths) or min(rest.shape) < 8:
        return ()
    # A plain thing on a plain background has straight edges too, but nothing within them.
    sample = rest[:: 1 + len(rest) // 200, :: 1 + rest.shape[1] // 200]
    has_something = (np.abs(sample - np.median(sample)) > 3 * tolerance).mean() > 0.002
    is_drawing = (sample[:, 1:] != sample[:, :-1]).mean() < 0.2
    is_frame = all(depths) and rest.size > 0.3 * grey.size
    return depths if has_something and (is_frame or not is_drawing) else ()


def _depth(grey: np.ndarray, tolerance: float) -> int:
    """The depth of the margin that the first row belongs to, or 0."""
    grey = grey[:, :: 1 + grey.shape[1] // 256]
    fill = np.partition(grey[0], grey.shape[1] // 2)[grey.shape[1] // 2]
    if (np.abs(grey[0] - fill) <= tolerance).mean() < FILLED:
        return 0
    filled = np.abs(grey - fill) <= tolerance
    crossing = filled.mean(axis=0) < 0.98  # the other columns are margins of their own
    if crossing.sum() < max(0.2 * len(crossing), SHORTEST_EDGE):
        return 0
    share = filled[:, crossing].mean(axis=1)
    end = int(np.argmax(share < LETTERED))
    if not end or share[max(end - SOFT_EDGE, 0) : end].max() < FILLED:
        return 0
    # Beyond a line across a plain background, that background goes on.
    beyond = share[end : end + max(end, 32)]
    if share[end : end + SOFT_EDGE].min() > CLEAR or np.median(beyond) > LETTERED:
        return 0
    steps = np.median(np.abs(grey[end : end + 2 * SOFT_EDGE, crossing] - fill), axis=1)
    return end + _blend(steps)


def _blend(steps: np.ndarray) -> int:
    """How many rows, up to 2, a resampled margin still shows in. `steps` is how far each is from the fill."""
    if len(steps) < 3:
        return 0
    is_blended = steps[:2] < 0.7 * steps[2]
    return int(np.logical_and.accumulate(is_blended).sum())
