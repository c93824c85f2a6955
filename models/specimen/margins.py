"""Frames, padding and data bars: bands of one value along a side, which end at a straight edge."""

import numpy as np

Box = tuple[slice, slice]

TOLERANCES = 0.0, 0.03  # of the range: drawn margins, and then scanned or compressed ones
FILLED, LETTERED, CLEAR = 0.9, 0.35, 0.25  # a row's share of the fill: in a margin, among its text, beyond it
SOFT_EDGE = 3  # rows
SHORTEST_EDGE = 32  # pixels: the top of a small round thing is straight too
MOST_BANDS = 3  # on a side, such as a data bar, its rule and a frame


def within_margins(grey: np.ndarray) -> Box:
    box = slice(0, grey.shape[0]), slice(0, grey.shape[1])
    for _ in range(MOST_BANDS):
        depths = next(filter(any, (_depths(grey[box], tolerance) for tolerance in TOLERANCES)), None)
        if not depths:
            break
        (top, bottom, left, right), (rows, columns) = depths, box
        box = slice(rows.start + top, rows.stop - bottom), slice(columns.start + left, columns.stop - right)
    return box


def _depths(grey: np.ndarray, tolerance: float) -> tuple[int, ...]:
    """How deep the margins are at the top, bottom, left and right."""
    sides = grey, grey[::-1], grey.T, grey.T[::-1]
    top, bottom, left, right = depths = tuple(_depth(side, tolerance) for side in sides)
    rest = grey[top : len(grey) - bottom, left : grey.shape[1] - right]
    if not any(depths) or min(rest.shape) < 8:
        return ()
    # A plain thing on plain ground has straight edges too, but nothing within them.
    sample = rest[:: 1 + len(rest) // 200, :: 1 + rest.shape[1] // 200]
    has_something = (np.abs(sample - np.median(sample)) > 3 * tolerance).mean() > 0.002
    is_drawing = (sample[:, 1:] != sample[:, :-1]).mean() < 0.2
    is_frame = all(depths) and rest.size > 0.3 * grey.size
    return depths if has_something and (is_frame or not is_drawing) else ()


def _depth(grey: np.ndarray, tolerance: float) -> int:
    """Of the margin that the first row belongs to, or 0."""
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
    # Beyond a line across plain ground, the ground goes on.
    beyond = share[end : end + max(end, 32)]
    if share[end : end + SOFT_EDGE].min() > CLEAR or np.median(beyond) > LETTERED:
        return 0
    return end + _blend(np.median(np.abs(grey[end : end + 2 * SOFT_EDGE, crossing] - fill), axis=1))


def _blend(steps: np.ndarray) -> int:
    """The rows in which a resampled margin still shows, from how far each is from the fill."""
    return int((steps[:2] < 0.7 * steps[2:3].sum()).cumprod().sum())
