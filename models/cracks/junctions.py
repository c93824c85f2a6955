"""The places where chains branch or cross."""

from typing import NamedTuple

import numpy as np

from mppkit.models.segments.linking import Polyline, as_complex, as_xy, close_pairs


class Junction(NamedTuple):
    x: float
    y: float
    arms: int  # 3 at a branch, 4 at a crossing
    chains: tuple[int, ...]


def find_junctions(chains: list[Polyline], epsilon: float) -> list[Junction]:
    """Find where chains cross, or one ends within `epsilon` of another. Nearby contacts are one junction."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    if not chains:
        return []
    places, owners = _contacts(chains, epsilon)
    if not len(places):
        return []
    i, j = close_pairs(places, 3 * epsilon)
    graph = coo_array((np.ones(len(i)), (i, j)), shape=(len(places), len(places)))
    _, groups = connected_components(graph)
    junctions = []
    for members in np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1]):
        centre = places[members].mean(axis=0)
        radius = _norms(places[members] - centre).max() + 2 * epsilon
        meeting = np.unique(owners[members]).tolist()
        arms = sum(_circle_crossings(chains[index], centre, radius) for index in meeting)
        if arms >= 3:
            junctions.append(Junction(float(centre[0]), float(centre[1]), arms, tuple(meeting)))
    return junctions


def _contacts(chains: list[Polyline], epsilon: float) -> tuple[np.ndarray, np.ndarray]:
    """Give the points (m, 2) where two edges of the polylines touch, and the chains (m, 2) of those edges."""
    corners = [as_complex(chain.points) for chain in chains]
    start = np.concatenate([own[:-1] for own in corners])
    stop = np.concatenate([own[1:] for own in corners])
    step = stop - start
    owner = np.repeat(np.arange(len(chains)), [len(own) - 1 for own in corners])
    tips = np.array([own[[0, -1]] for own, chain in zip(corners, chains, strict=True) if not chain.closed])

    # Each pair of edges that may touch is tried both ways round, unless one follows the other in a chain.
    first, second = close_pairs(as_xy((start + stop) / 2), np.abs(step).max() + epsilon)
    share_corner = (start[first] == stop[second]) | (start[second] == stop[first])
    is_tried = ~(share_corner & (owner[first] == owner[second]))
    i = np.r_[first[is_tried], second[is_tried]]
    j = np.r_[second[is_tried], first[is_tried]]

    # The ends of edge i, in coordinates in which edge j runs from 0 to 1 along the real axis.
    p = (start[i] - start[j]) / step[j]
    q = (stop[i] - start[j]) / step[j]
    straddles = (p.imag > 0) != (q.imag > 0)
    crossing = p.real + (q.real - p.real) * p.imag / np.where(straddles, p.imag - q.imag, 1)
    # For each way of touching: which pairs do, and how far along edge j.
    contacts = [(straddles & (crossing >= 0) & (crossing <= 1), crossing)]
    for end, local in (start[i], p), (stop[i], q):
        nearest = local.real.clip(0, 1)
        distance = np.abs((local - nearest) * step[j])
        contacts.append((np.isin(end, tips) & (distance < epsilon), nearest))

    places = np.concatenate([(start[j] + along * step[j])[touch] for touch, along in contacts])
    owners = np.column_stack([owner[i], owner[j]])
    return as_xy(places), np.concatenate([owners[touch] for touch, _ in contacts])


def _circle_crossings(chain: Polyline, centre: np.ndarray, radius: float) -> int:
    """Count how many times a chain crosses a circle."""
    corners = chain.points - centre
    is_inside = _norms(corners) < radius
    crosses_once = is_inside[:-1] != is_inside[1:]

    start = corners[:-1]
    step = np.diff(chain.points, axis=0)
    nearest = (-(start * step).sum(axis=1) / (step**2).sum(axis=1)).clip(0, 1)
    comes_inside = _norms(start + nearest[:, None] * step) < radius
    crosses_twice = comes_inside & ~is_inside[:-1] & ~is_inside[1:]
    return int(np.count_nonzero(crosses_once) + 2 * np.count_nonzero(crosses_twice))


def _norms(vectors: np.ndarray) -> np.ndarray:
    return np.hypot(vectors[:, 0], vectors[:, 1])
