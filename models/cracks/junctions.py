"""The places where chains branch or cross."""

from typing import NamedTuple

import numpy as np

from mppkit.models.segments.linking import Polyline, close_pairs


class Junction(NamedTuple):
    x: float
    y: float
    arms: int  # 3 at a branch, 4 at a crossing
    chains: tuple[int, ...]


def find_junctions(chains: list[Polyline], epsilon: float) -> list[Junction]:
    """Where chains cross, or one ends within `epsilon` of another. Nearby contacts are one junction."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    if not chains:
        return []
    places, owners = _contacts(chains, epsilon)
    if not len(places):
        return []
    i, j = close_pairs(places, 3 * epsilon)
    groups = connected_components(coo_array((np.ones(len(i)), (i, j)), shape=(len(places),) * 2))[1]
    junctions = []
    for members in np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1]):
        centre = places[members].mean(axis=0)
        radius = np.hypot(*(places[members] - centre).T).max() + 2 * epsilon
        meeting = np.unique(owners[members]).tolist()
        arms = sum(_arms(chains[index], centre, radius) for index in meeting)
        if arms >= 3:
            junctions.append(Junction(float(centre[0]), float(centre[1]), arms, tuple(meeting)))
    return junctions


def _contacts(chains: list[Polyline], epsilon: float) -> tuple[np.ndarray, np.ndarray]:
    """Points (m, 2) where two edges touch, and the chains (m, 2) of those edges."""
    corners = [chain.points @ np.array([1, 1j]) for chain in chains]
    start, stop = np.concatenate([c[:-1] for c in corners]), np.concatenate([c[1:] for c in corners])
    owner = np.repeat(np.arange(len(chains)), [len(chain.points) - 1 for chain in chains])
    tips = np.array([c[[0, -1]] for c, chain in zip(corners, chains, strict=True) if not chain.closed])
    middle, step = (start + stop) / 2, stop - start
    i, j = close_pairs(np.column_stack([middle.real, middle.imag]), np.abs(step).max() + epsilon)
    apart = (start[i] != stop[j]) & (start[j] != stop[i]) | (owner[i] != owner[j])
    i, j = np.r_[i[apart], j[apart]], np.r_[j[apart], i[apart]]
    # In these coordinates edge j runs from 0 to 1 along the real axis.
    p, q = (start[i] - start[j]) / step[j], (stop[i] - start[j]) / step[j]
    straddles = (p.imag > 0) != (q.imag > 0)
    cut = p.real + (q.real - p.real) * p.imag / np.where(straddles, p.imag - q.imag, 1)
    found = [(straddles & (cut >= 0) & (cut <= 1), cut)]
    for point, local in ((start[i], p), (stop[i], q)):
        foot = local.real.clip(0, 1)
        found.append((np.isin(point, tips) & (np.abs((local - foot) * step[j]) < epsilon), foot))
    places = np.concatenate([(start[j] + at * step[j])[hit] for hit, at in found])
    owners = np.concatenate([np.column_stack([owner[i], owner[j]])[hit] for hit, _ in found])
    return np.column_stack([places.real, places.imag]), owners


def _arms(chain: Polyline, centre: np.ndarray, radius: float) -> int:
    """How many times the chain crosses the circle."""
    start, step = chain.points[:-1] - centre, np.diff(chain.points, axis=0)
    inside = np.hypot(*(chain.points - centre).T) < radius
    foot = (-(start * step).sum(axis=1) / (step**2).sum(axis=1)).clip(0, 1)
    passes = (np.hypot(*(start + foot[:, None] * step).T) < radius) & ~inside[:-1] & ~inside[1:]
    return int(np.count_nonzero(inside[:-1] != inside[1:]) + 2 * np.count_nonzero(passes))
