"""Polylines that run straight through their crossings.

Where two lines cross at a shallow angle they merge for a stretch, which the segments cover only once. So
the chains are cut wherever they come close, and their arms are joined again in the straightest way.
"""

from typing import NamedTuple

import numpy as np

import mppkit as mpp
from mppkit.models.segments.linking import Polyline, close_pairs

# Lengths are in units of `contact`, the distance within which two lines may merge.
STEP, SHORTEST_ARM, HEADING, LONGEST_BRIDGE = 0.25, 0.5, 4.0, 14.0
MOST_TURN = 0.3  # radians, between an arm and its bridge
LOYALTY = 0.6  # a chain's own way through counts as this share of its turn


class _Points(NamedTuple):
    """Places along all the chains, as complex numbers."""

    at: np.ndarray
    chain: np.ndarray
    segment: np.ndarray
    is_vertex: np.ndarray

    @classmethod
    def of(cls, chains: list[Polyline], step: float) -> "_Points":
        corners = np.concatenate([chain.points for chain in chains]) @ np.array([1, 1j])
        owner = np.repeat(np.arange(len(chains)), [len(chain.points) for chain in chains])
        segment = np.concatenate([np.append(chain.segments, chain.segments[-1]) for chain in chains])
        onward = np.append(np.diff(corners) * (np.diff(owner) == 0), 0)
        counts = np.maximum(np.ceil(np.abs(onward) / step), 2 * (onward != 0) + (onward == 0)).astype(int)
        corner, rank = mpp.ragged_range(counts)
        return cls(
            corners[corner] + onward[corner] * rank / counts[corner],
            owner[corner],
            segment[corner],
            rank == 0,
        )


def straightened(chains: list[Polyline], contact: float) -> list[Polyline]:
    """The chains, longest first, with their arms paired anew wherever that runs straighter."""
    if len(chains) < 2:
        return chains
    points = _Points.of(chains, STEP * contact)
    arms = _arms(points, contact, np.array([chain.closed for chain in chains]))
    # End 2k of arm k is its first point, and end 2k + 1 its last.
    tips, inward = arms.ravel(), np.tile([1, -1], len(arms))
    own = np.full(len(tips), -1)
    last = 2 * np.flatnonzero(np.diff(points.chain[arms[:, 0]]) == 0) + 1
    own[last], own[last + 1] = last + 1, last
    chain = points.chain[tips]
    limits = np.where(inward > 0, *(np.searchsorted(points.chain, chain + k) - k for k in (0, 1)))
    limits = np.where(own < 0, limits, (tips + tips[own] + (inward > 0)) // 2)
    back = tips + inward * np.minimum(np.repeat(np.diff(arms)[:, 0], 2), round(HEADING / STEP))
    mates = _mates(points, tips, points.at[tips] - points.at[back], own, limits != tips, contact)
    changed = np.isin(np.arange(len(chains)), chain[mates != own])
    routes = _routes(mates, np.flatnonzero(changed[chain]))
    rebuilt = _rebuilt(routes, points, tips, limits, mates, own)
    return sorted(
        [c for c, new in zip(chains, changed, strict=True) if not new] + rebuilt, key=lambda c: -c.length
    )


def _plane(places: np.ndarray) -> np.ndarray:
    return np.column_stack([places.real, places.imag])


def _arms(points: _Points, contact: float, closed: np.ndarray) -> np.ndarray:
    """The first and last point of each stretch of an open chain that is clear of all others."""
    i, j = close_pairs(_plane(points.at), contact)
    apart = (points.chain[i] != points.chain[j]) | (j - i > 4 / STEP)
    clear = ~closed[points.chain]
    clear[i[apart]] = clear[j[apart]] = False
    joined = clear[1:] & clear[:-1] & (np.diff(points.chain) == 0)
    arms = np.flatnonzero(np.diff(np.r_[0, joined, 0])).reshape(-1, 2)
    return arms[np.diff(arms)[:, 0] >= SHORTEST_ARM / STEP]


def _mates(
    points: _Points, tips: np.ndarray, heading: np.ndarray, own: np.ndarray, cut: np.ndarray, contact: float
) -> np.ndarray:
    """The end to which each arm's end is joined, or -1."""
    at, ends = points.at[tips], np.flatnonzero(cut)
    i, j = (ends[k] for k in close_pairs(_plane(at[ends]), LONGEST_BRIDGE * contact))
    kept = np.flatnonzero(own > np.arange(len(own)))
    i, j, is_new = np.r_[kept, i], np.r_[own[kept], j], np.r_[np.zeros(len(kept), bool), own[i] != j]
    bridge = at[j] - at[i]
    turn = np.maximum(
        np.abs(np.angle(bridge * heading[i].conj())), np.abs(np.angle(-bridge * heading[j].conj()))
    )
    allowed = ~is_new | (turn < MOST_TURN) & (i // 2 != j // 2)
    new = np.flatnonzero(allowed & is_new)
    allowed[new] = _covered(at[i[new]], at[j[new]], points.at, contact)
    cost = np.where(is_new, turn, LOYALTY * turn) + 0.01 * np.abs(bridge) / contact
    mates = np.full(len(tips), -1)
    for a, b in np.column_stack([i, j])[allowed][np.argsort(cost[allowed], kind="stable")].tolist():
        if mates[a] < 0 and mates[b] < 0:
            mates[a], mates[b] = b, a
    return mates


def _covered(starts: np.ndarray, stops: np.ndarray, places: np.ndarray, contact: float) -> np.ndarray:
    """Which bridges run along some chain all the way."""
    if not len(starts):
        return np.zeros(0, bool)
    probes = starts[:, None] + np.outer(stops - starts, np.linspace(0, 1, round(LONGEST_BRIDGE)))
    i, j = close_pairs(_plane(np.r_[probes.ravel(), places]), contact, probes.size)
    return np.isin(np.arange(probes.size), i[j >= probes.size]).reshape(probes.shape).min(axis=1)


def _routes(mates: np.ndarray, ends: np.ndarray) -> list[list[int]]:
    """For each new chain, the ends by which it enters its arms."""
    routes: list[list[int]] = []
    visited: set[int] = set()
    for start in ends[np.argsort(mates[ends] >= 0, kind="stable")].tolist():
        if start // 2 not in visited:
            routes.append([start])
            while (entry := int(mates[routes[-1][-1] ^ 1])) not in (-1, start):
                routes[-1].append(entry)
            visited.update(entry // 2 for entry in routes[-1])
    return routes


def _rebuilt(
    routes: list[list[int]],
    points: _Points,
    tips: np.ndarray,
    limits: np.ndarray,
    mates: np.ndarray,
    own: np.ndarray,
) -> list[Polyline]:
    """An arm keeps its chain's points up to its `limits`, unless a new bridge takes their place."""
    bridged = (mates >= 0) & (mates != own)
    reach, is_corner = np.where(bridged, tips, limits), points.is_vertex.copy()
    is_corner[reach[bridged | (mates < 0)]] = True

    def along(route: list[int], ends: np.ndarray) -> np.ndarray:
        spans = ((ends[k], ends[k ^ 1], 1 - 2 * (k & 1)) for k in route)
        return np.concatenate([np.arange(first, last + step, step) for first, last, step in spans])

    # A segment that two new chains share goes to the longer. One that is left with none is dropped.
    chains, taken = [], np.zeros(points.segment.max() + 1, bool)
    for route in sorted(routes, key=lambda route: -len(along(route, limits))):
        segments, drawn = points.segment[along(route, limits)], along(route, reach)
        segments = np.array(list(dict.fromkeys(segments[~taken[segments]].tolist())), int)
        corners, closed = points.at[drawn[is_corner[drawn]]], bool(mates[route[0]] >= 0)
        corners = np.append(corners, corners[: int(closed)])
        if len(segments):
            taken[segments] = True
            chains.append(Polyline(segments, _plane(corners[np.append(True, np.diff(corners) != 0)]), closed))
    return chains
