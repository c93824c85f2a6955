"""What was burnt into a picture at its brightest or darkest value, and has no grain."""

import numpy as np

from mppkit.models.filters import highest, opening

NEARLY = 0.08  # of the range: compression leaves a mark this close to the extreme
MOST_SHARE = 0.4  # of the picture: more than this at one extreme is its ground
SHORTEST_BAR, LEAST_PATCH = 12, 16
LARGEST_SPECK, MOST_SPECKS, WIDEST_COLUMN = 6, 20, 2
GLARE = 2.0  # a speck stands this many times as high as all else


def is_grainy(grey: np.ndarray) -> bool:
    """False for a drawing, in which flat shapes at the extremes are the very things to find."""
    sample = grey[:: 1 + len(grey) // 128]
    between = (sample > sample.min(initial=1)) & (sample < sample.max(initial=0))
    return min(grey.shape) >= 16 and (between[:, 1:] & (sample[:, 1:] != sample[:, :-1])).mean() > 0.05


def burnt_in(grey: np.ndarray) -> np.ndarray | None:
    """Scale bars with their labels, and blank patches at the border."""
    mask, low, high = np.zeros(grey.shape, bool), grey.min(), grey.max()
    for extreme in low, high:
        if not 2 * SHORTEST_BAR <= np.count_nonzero(exact := grey == extreme) <= MOST_SHARE * grey.size:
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
    from scipy import ndimage

    if marked.mean() > MOST_SHARE:
        return []
    # Only runs along rows, which parts a bar from its ticks and spares labelling the grain.
    runs = np.logical_and.reduce([marked[:, k : k + 1 - SHORTEST_BAR or None] for k in range(SHORTEST_BAR)])
    boxes = ndimage.find_objects(ndimage.label(runs)[0]) if runs.any() else []
    boxes = [(rows, slice(columns.start, columns.stop + SHORTEST_BAR - 1)) for rows, columns in boxes]
    return [
        box
        for box in boxes
        if any(kind(box[0], box[1], marked.shape) for kind in (_is_bar, _is_patch))
        and marked[box].mean() > 0.97
        and exact[box].mean() > 0.4
        and marked[_grown(box[0], 2), box[1]].sum() < marked[box].sum() + 1.2 * marked[box].shape[1]
    ]


def _is_bar(rows: slice, columns: slice, shape: tuple[int, ...]) -> bool:
    """Level, slim, at most half the picture's width, and near its top or bottom."""
    height, length = rows.stop - rows.start, columns.stop - columns.start
    is_aside = rows.stop < shape[0] / 4 or rows.start > shape[0] * 3 / 4
    return is_aside and height >= 2 and 4 * height <= length <= shape[1] / 2


def _is_patch(rows: slice, columns: slice, shape: tuple[int, ...]) -> bool:
    """In a corner, as where a stitched picture lacks a tile."""
    spans = zip((rows, columns), shape, strict=True)
    return all(s.stop - s.start >= LEAST_PATCH and (s.start == 0) != (s.stop == side) for s, side in spans)


def _grown(span: slice, by: int) -> slice:
    return slice(max(span.start - by, 0), span.stop + by)


def _lettering(distance: np.ndarray) -> np.ndarray:
    """Thin strokes in the bar's own colour, with their soft edges. `distance` is from that colour."""
    ink = distance < 0.25 * np.median(distance)
    stroke = 2 * max(distance.shape[1] // 60, 2) + 1
    return highest(ink & ~highest(opening(ink, stroke), 5), 5)


def sensor_faults(grey: np.ndarray, counts: bool, *known: np.ndarray | None) -> np.ndarray | None:
    """Saturated specks and, in a picture of a detector's `counts`, saturated or dead columns."""
    from scipy import ndimage

    mask = np.zeros(grey.shape, bool)
    for extreme in (grey.min(), grey.max()) if counts else ():
        share = (grey[:: 1 + len(grey) // 64] == extreme).mean(axis=0)
        stuck = share > 0.98
        if stuck.any() and share[~stuck].sum() < 0.2 * len(share):
            labels = ndimage.label(stuck)[0]
            mask[:, stuck & (np.bincount(labels)[labels] <= WIDEST_COLUMN)] = True
    others = ~np.logical_or.reduce([mask, *(hole for hole in known if hole is not None)])
    ground = np.median(grey[::4, ::4])
    glaring = others & (grey > ground + (grey.max() - ground) / GLARE)
    if 0 < np.count_nonzero(glaring) <= MOST_SPECKS * LARGEST_SPECK**2:
        boxes = ndimage.find_objects(ndimage.label(glaring, np.ones((3, 3)))[0])
        is_flat = (grey[glaring] == grey.max()).mean() > 0.6
        if (
            is_flat
            and len(boxes) <= MOST_SPECKS
            and max(max(grey[box].shape) for box in boxes) <= LARGEST_SPECK
        ):
            mask |= highest(glaring, 3)
    return mask if mask.any() else None
