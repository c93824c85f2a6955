"""Connected segments as polylines.

Segments are given by their ends, as an array (n, 2, 2) of (x, y). End `e` of segment `i` has the number
`2 * i + e`, so `number ^ 1` is the segment's other end.
"""

from typing import NamedTuple

import numpy as np


class Polyline(NamedTuple):
    """A chain of segments, and the line through its joints."""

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
            chain = _polyline_from(start, mates, points)
            visited[chain.segments] = True
            chains.append(chain)
    return sorted(chains, key=lambda chain: -chain.length)


def chain_ids(chains: list[Polyline]) -> np.ndarray:
    """Give the index of each segment's chain."""
    ids = np.empty(sum(len(chain.segments) for chain in chains), int)
    for index, chain in enumerate(chains):
        ids[chain.segments] = index
    return ids


def close_pairs(points: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Give the indices i < j of the points that are closer than `radius`, sorted by i and then by j."""
    from scipy.spatial import KDTree

    i, j = KDTree(points).query_pairs(radius, output_type="ndarray").T
    is_closer = np.hypot(*(points[i] - points[j]).T) < radius  # the tree includes the radius itself
    return np.divmod(np.sort(i[is_closer] * len(points) + j[is_closer]), len(points))


def matched_greedily(n_ends: int, i: np.ndarray, j: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """Join pairs of ends, the cheapest first, while both are free. Give each end's mate, or -1."""
    mates = np.full(n_ends, -1)
    order = np.argsort(cost, kind="stable")
    for a, b in zip(i[order].tolist(), j[order].tolist(), strict=True):
        if mates[a] < 0 and mates[b] < 0:
            mates[a] = b
            mates[b] = a
    return mates


def entries_from(start: int, mates: np.ndarray) -> list[int]:
    """Follow the mates from one end, and list the ends by which the chain enters its pieces."""
    entries = [start]
    while True:
        following = int(mates[entries[-1] ^ 1])
        if following in (-1, start):
            return entries
        entries.append(following)


def _mates(points: np.ndarray, epsilon: float) -> np.ndarray:
    """Give the end that each end is joined to, or -1."""
    outward = points - points[np.arange(len(points)) ^ 1]
    heading = np.arctan2(outward[:, 1], outward[:, 0])
    i, j = close_pairs(points, epsilon)
    of_two_segments = i // 2 != j // 2
    i, j = i[of_two_segments], j[of_two_segments]
    return matched_greedily(len(points), i, j, cost=np.cos(heading[i] - heading[j]))


def _polyline_from(start: int, mates: np.ndarray, points: np.ndarray) -> Polyline:
    """Make the chain that begins at this end. A corner lies midway between the two ends that meet there."""
    entries = entries_from(start, mates)
    last = entries[-1] ^ 1
    corners = np.array([*entries, last])
    partners = np.where(mates[corners] < 0, corners, mates[corners])
    is_closed = bool(mates[last] == start)
    return Polyline(corners[:-1] // 2, (points[corners] + points[partners]) / 2, is_closed)


def as_complex(points: np.ndarray) -> np.ndarray:
    """Turn a last axis of (x, y) into complex numbers, in which turns and offsets are short to write."""
    return points @ np.array([1, 1j])


def as_xy(places: np.ndarray) -> np.ndarray:
    """Turn complex numbers back into rows of (x, y)."""
    return np.column_stack([places.real, places.imag])
