"""What was burnt into a picture at its brightest or darkest value, and has no grain."""

import numpy as np

from mppkit.models.filters import highest, opening

NEARLY = 0.08  # of the range: compression leaves a mark this close to the extreme
MOST_SHARE = 0.4  # of the picture: more than this at one extreme is its background
SHORTEST_BAR = 12  # pixels
LEAST_PATCH = 16  # pixels along each side


def is_grainy(grey: np.ndarray) -> bool:
    """Whether the picture has noise. In a drawing, flat shapes at the extremes are the things to find."""
    sample = grey[:: 1 + len(grey) // 128]
    between = (sample > sample.min(initial=1)) & (sample < sample.max(initial=0))
    return min(grey.shape) >= 16 and (between[:, 1:] & (sample[:, 1:] != sample[:, :-1])).mean() > 0.05


def burnt_in(grey: np.ndarray) -> np.ndarray | None:
    """Mark scale bars with their labels, and blank patches in the corners. None if there are none."""
    mask = np.zeros(grey.shape, bool)
    low = grey.min()
    high = grey.max()
    for extreme in low, high:
        exact = grey == extreme
        if not 2 * SHORTEST_BAR <= np.count_nonzero(exact) <= MOST_SHARE * grey.size:
            continue
        near = np.abs(grey - extreme) <= NEARLY * (high - low)
        for rows, columns in _rectangles(exact, exact) or _rectangles(near, exact):
            if _is_bar(rows, columns, grey.shape):
                length = columns.stop - columns.start
                around = _grown(rows, length // 2 + 10), _grown(columns, length // 2)
                mask[around] |= _lettering(np.abs(grey[around] - extreme) / (high - low))
            mask[rows, columns] = True
    return highest(mask, 5) if mask.any() else None


def _rectangles(marked: np.ndarray, exact: np.ndarray) -> list[tuple[slice, slice]]:
    """The bars and patches among the `marked` pixels, of which those in `exact` are at the very extreme."""
    from scipy import ndimage

    if marked.mean() > MOST_SHARE:
        return []
    # Only runs along rows count, which parts a bar from its ticks and spares labelling the grain.
    runs = np.logical_and.reduce([marked[:, k : k + 1 - SHORTEST_BAR or None] for k in range(SHORTEST_BAR)])
    if not runs.any():
        return []
    found = []
    for rows, starts in ndimage.find_objects(ndimage.label(runs)[0]):
        columns = slice(starts.start, starts.stop + SHORTEST_BAR - 1)
        if not (_is_bar(rows, columns, marked.shape) or _is_patch(rows, columns, marked.shape)):
            continue
        inside = marked[rows, columns]
        is_solid = inside.mean() > 0.97 and exact[rows, columns].mean() > 0.4
        has_sharp_edges = marked[_grown(rows, 2), columns].sum() < inside.sum() + 1.2 * inside.shape[1]
        if is_solid and has_sharp_edges:
            found.append((rows, columns))
    return found


def _is_bar(rows: slice, columns: slice, shape: tuple[int, ...]) -> bool:
    """Whether a box is level, slim, at most half the picture's width, and near its top or bottom."""
    height = rows.stop - rows.start
    length = columns.stop - columns.start
    is_aside = rows.stop < shape[0] / 4 or rows.start > shape[0] * 3 / 4
    return is_aside and height >= 2 and 4 * height <= length <= shape[1] / 2


def _is_patch(rows: slice, columns: slice, shape: tuple[int, ...]) -> bool:
    """Whether a box fills a corner, as where a stitched picture lacks a tile."""
    for span, side in zip((rows, columns), shape, strict=True):
        touches_one_end = (span.start == 0) != (span.stop == side)
        if span.stop - span.start < LEAST_PATCH or not touches_one_end:
            return False
    return True


def _grown(span: slice, by: int) -> slice:
    return slice(max(span.start - by, 0), span.stop + by)


def _lettering(distance: np.ndarray) -> np.ndarray:
    """Thin strokes in the bar's own colour, with their soft edges. `distance` is from that colour."""
    ink = distance < 0.25 * np.median(distance)
    stroke = 2 * max(distance.shape[1] // 60, 2) + 1
    return highest(ink & ~highest(opening(ink, stroke), 5), 5)
