"""From edge pixels to edgels: link the pixels into chains, and fit each chain with straight pieces."""

import numpy as np
from scipy import ndimage

from mppkit.loops import loop

# The eight neighbours in turning order, as (x, y).
AROUND = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])
TURNS = (0, 1, 7, 2, 6, 3, 5, 4)  # the straightest first


def hysteresis(crests: np.ndarray, low: float, high: float) -> np.ndarray:
    """Mark the pixels above `low` that join one above `high`. Unlike scikit-image's, it joins diagonals."""
    labels, _ = ndimage.label(crests > low, np.ones((3, 3)))
    return np.isin(labels, labels[crests > max(low, high)])


def fit_edgels(
    edges: np.ndarray, min_chain: int = 6, tolerance: float = 1.5, max_length: float = 16.0
) -> np.ndarray:
    """Fit rows of x0, y0, x1, y1 that stay within `tolerance` of the chains in a thin edge map."""
    points, starts = _link(np.pad(edges, 1), min_chain)
    return _fit(points - 1.0, starts, tolerance, max_length)


@loop
def _link(free: np.ndarray, min_chain: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the chains' pixels end to end, and where each chain starts. This clears `free`."""
    rows, columns = np.nonzero(free)
    points = np.empty((len(rows), 2), np.int64)
    starts = [0]
    for seed in range(len(rows)):
        if not free[rows[seed], columns[seed]]:
            continue
        start = starts[-1]
        free[rows[seed], columns[seed]] = False
        points[start, 0] = columns[seed]
        points[start, 1] = rows[seed]
        # Walk one way from the seed, turn that piece round, and then walk the other way.
        end = _walk(free, points, start + 1, 0)
        points[start:end] = points[start:end][::-1].copy()
        end = _walk(free, points, end, 4)
        if end - start >= min_chain:
            starts.append(end)
    return points, np.array(starts)


@loop
def _walk(free: np.ndarray, points: np.ndarray, end: int, heading: int) -> int:
    """Extend the chain that ends at `end`, as straight as it will go."""
    while True:
        for turn in TURNS:
            direction = (heading + turn) % 8
            x = points[end - 1, 0] + AROUND[direction, 0]
            y = points[end - 1, 1] + AROUND[direction, 1]
            if free[y, x]:
                free[y, x] = False
                points[end, 0] = x
                points[end, 1] = y
                end += 1
                heading = direction
                break
        else:
            return end


@loop
def _fit(points: np.ndarray, starts: np.ndarray, tolerance: float, max_length: float) -> np.ndarray:
    """Cut each piece at its farthest pixel until it is straight, then in halves until it is short."""
    edgels = np.empty((len(points), 4))
    count = 0
    for chain in range(len(starts) - 1):
        pending = [(starts[chain], starts[chain + 1] - 1)]
        while pending:
            first, last = pending.pop()
            if first == last:
                continue
            dx = points[last, 0] - points[first, 0]
            dy = points[last, 1] - points[first, 1]
            offsets = points[first : last + 1] - points[first]
            along = np.minimum(np.maximum((offsets[:, 0] * dx + offsets[:, 1] * dy) / (dx**2 + dy**2), 0), 1)
            distance = np.hypot(offsets[:, 0] - along * dx, offsets[:, 1] - along * dy)
            bent = distance.max() > tolerance
            if last > first + 1 and (bent or np.hypot(dx, dy) > max_length):
                cut = first + distance.argmax() if bent else (first + last) // 2
                pending.append((cut, last))
                pending.append((first, cut))
            else:
                edgels[count, :2] = points[first]
                edgels[count, 2:] = points[last]
                count += 1
    return edgels[:count]
