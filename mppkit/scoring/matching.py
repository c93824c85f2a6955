"""Maximum one-to-one matching of nearby pixels.

scipy's `maximum_bipartite_matching` can take minutes on boundary pixels, and its `maximum_flow` is too
slow for the inner loop of tuning and ignores distance.
"""

import numpy as np

from mppkit.loops import loop


def match_pixels(
    pixels: np.ndarray, mask: np.ndarray, tolerance: float, in_order: bool = False
) -> np.ndarray:
    """Which of the (row, column) `pixels` have a partner in `mask`, in a largest matching.

    Near pairs are formed first, so that of two rival pixels the closer is the one that counts; with
    `in_order`, the earlier is.
    """
    reach = int(tolerance)
    rows, columns = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
    squared = rows**2 + columns**2
    nearest_first = np.argsort(squared, kind="stable")[: np.count_nonzero(squared <= tolerance**2)]
    padded = np.pad(mask, reach)
    width = padded.shape[1]
    places = (pixels[:, 0] + reach) * width + pixels[:, 1] + reach
    return _match(places, padded.ravel(), (rows * width + columns)[nearest_first], in_order)


@loop
def _match(places: np.ndarray, mask: np.ndarray, offsets: np.ndarray, in_order: bool) -> np.ndarray:
    """Which pixels get a partner. `places` and `offsets` index the flattened `mask` of targets."""
    partner = np.full(len(places), -1)
    owner = np.full(len(mask), -1, np.int32)
    if not in_order:  # begin greedily, with the nearest pairs
        for offset in offsets:
            for pixel in range(len(places)):
                target = places[pixel] + offset
                if partner[pixel] < 0 and mask[target] and owner[target] < 0:
                    partner[pixel] = target
                    owner[target] = pixel
    came_from = np.full(len(mask), -1, np.int32)
    queue = np.empty(len(places), np.int64)
    for pixel in range(len(places)):
        if partner[pixel] < 0:
            _augment(pixel, places, mask, offsets, partner, owner, came_from, queue)
    return partner >= 0


@loop
def _augment(
    root: int,
    places: np.ndarray,
    mask: np.ndarray,
    offsets: np.ndarray,
    partner: np.ndarray,
    owner: np.ndarray,
    came_from: np.ndarray,
    queue: np.ndarray,
) -> None:
    """Search breadth first for an alternating path from `root` to a free target, and flip it.

    A failed search leaves its marks in `came_from`: no later path can pass through those targets.
    """
    queue[0] = root
    head = 0
    tail = 1
    free = -1
    while head < tail and free < 0:
        pixel = queue[head]
        head += 1
        for offset in offsets:
            target = places[pixel] + offset
            if mask[target] and came_from[target] < 0:
                came_from[target] = pixel
                if owner[target] < 0:
                    free = target
                    break
                queue[tail] = owner[target]
                tail += 1
    if free < 0:
        return
    reached = partner[queue[1:tail]]
    target = free
    while target >= 0:
        pixel = came_from[target]
        owner[target] = pixel
        partner[pixel], target = target, partner[pixel]
    came_from[reached] = -1
    came_from[free] = -1
