"""Connected segments as polylines.

Segments are given by their ends, as an array (n, 2, 2) of (x, y). End `e` of segment `i` has the number
`2 * i + e`, so `number ^ 1` is the segment's other end.
"""

from typing import NamedTuple

import numpy as np

import mppkit as mpp

POINTS_AT_ONCE = 10_000  # their candidate pairs take far more memory than the result


class Polyline(NamedTuple):
    segments: np.ndarray  # indices, in order along the chain
    points: np.ndarray  # (corners, 2); a closed chain ends on its first point
    closed: bool

    @property
    def length(self) -> float:
        return float(np.hypot(*np.diff(self.points, axis=0).T).sum())


def link(ends: np.ndarray, epsilon: float) -> list[Polyline]:
    """Join ends closer than `epsilon` into chains, longest first.

    Where more than two ends meet, the straightest pairs are joined, so chains run through crossings.
    """
    points = np.asarray(ends, float).reshape(-1, 2)
    mates = _mates(points, epsilon)
    visited = np.zeros(len(points) // 2, bool)
    chains = []
    # Open chains start at a loose end; whatever is left after them is a loop.
    for start in np.argsort(mates >= 0, kind="stable").tolist():
        if not visited[start // 2]:
            chains.append(_follow(start, mates, points))
            visited[chains[-1].segments] = True
    return sorted(chains, key=lambda chain: -chain.length)


def chain_ids(chains: list[Polyline]) -> np.ndarray:
    """The index of each segment's chain."""
    ids = np.empty(sum(len(chain.segments) for chain in chains), int)
    for index, chain in enumerate(chains):
        ids[chain.segments] = index
    return ids


def close_pairs(points: np.ndarray, radius: float, below: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Indices i < j of the points closer than `radius`, with i `below` a limit.

    A grid spares every run the import of a k-d tree.
    """
    if not len(points):
        return np.empty(0, int), np.empty(0, int)
    cells = ((points - points.min(axis=0)) // radius).astype(np.int64)
    stride = cells[:, 1].max() + 3
    keys = cells[:, 0] * stride + cells[:, 1]
    order = np.argsort(keys, kind="stable")
    ordered, asked, pairs = keys[order], keys[:below], []
    for start in range(0, len(asked), POINTS_AT_ONCE):
        columns = (asked[start : start + POINTS_AT_ONCE, None] + stride * np.arange(-1, 2)).ravel()
        first = np.searchsorted(ordered, columns - 1)
        column, rank = mpp.ragged_range(np.searchsorted(ordered, columns + 1, side="right") - first)
        i, j = start + column // 3, order[first[column] + rank]
        keep = (i < j) & (np.hypot(*(points[i] - points[j]).T) < radius)
        pairs.append(np.array([i[keep], j[keep]], np.int32))
    i, j = np.hstack(pairs)
    return i, j


def _mates(points: np.ndarray, epsilon: float) -> np.ndarray:
    """The end that each end is joined to, or -1."""
    outward = points - points[np.arange(len(points)) ^ 1]
    heading = np.arctan2(outward[:, 1], outward[:, 0])
    i, j = close_pairs(points, epsilon)
    mates = np.full(len(points), -1)
    for a, b in np.column_stack([i, j])[np.argsort(np.cos(heading[i] - heading[j]), kind="stable")].tolist():
        if a // 2 != b // 2 and mates[a] < 0 and mates[b] < 0:
            mates[a], mates[b] = b, a
    return mates


def _follow(start: int, mates: np.ndarray, points: np.ndarray) -> Polyline:
    entries = [start]
    while (entry := int(mates[entries[-1] ^ 1])) not in (-1, start):
        entries.append(entry)
    corners = np.array([*entries, entries[-1] ^ 1])
    partners = np.where(mates[corners] < 0, corners, mates[corners])
    return Polyline(corners[:-1] // 2, (points[corners] + points[partners]) / 2, entry == start)
