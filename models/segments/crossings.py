"""Polylines that run straight through their crossings.

Where two lines cross at a shallow angle they merge for a stretch, which the segments cover only once. So
the chains are cut wherever they come close, and their arms are joined again in the straightest way.
"""

from typing import NamedTuple

import numpy as np

import mppkit as mpp
from mppkit.models.segments.linking import (
    Polyline,
    as_complex,
    as_xy,
    close_pairs,
    entries_from,
    matched_greedily,
)

# Lengths, in units of `contact`, the distance within which two lines may merge.
STEP = 0.25  # between the points along a chain
SHORTEST_ARM = 0.5
SHORTEST_LOOP = 4.0  # points of one chain that are closer along it than this do not count as touching
HEADING = 4.0  # the stretch over which an arm's direction is measured
LONGEST_BRIDGE = 14.0

MOST_TURN = 0.3  # radians, between an arm and its bridge
OWN_DISCOUNT = 0.6  # a chain's own way through a crossing counts as this share of its turn
SPAN_COST = 0.01  # a bridge's cost for each unit of length, in radians of turn


class _Points(NamedTuple):
    """Points at short steps along all the chains, one chain after the other."""

    at: np.ndarray  # complex numbers
    chain: np.ndarray
    segment: np.ndarray
    is_vertex: np.ndarray

    @classmethod
    def of(cls, chains: list[Polyline], step: float) -> "_Points":
        corners = as_complex(np.concatenate([chain.points for chain in chains]))
        owner = np.repeat(np.arange(len(chains)), [len(chain.points) for chain in chains])
        segment = np.concatenate([np.append(chain.segments, chain.segments[-1]) for chain in chains])
        # A chain's last corner has no edge after it, and gives one point. An edge gives at least two.
        edge = np.append(np.where(np.diff(owner) == 0, np.diff(corners), 0), 0)
        counts = np.maximum(np.ceil(np.abs(edge) / step), np.where(edge == 0, 1, 2)).astype(int)
        corner, rank = mpp.ragged_range(counts)
        at = corners[corner] + edge[corner] * rank / counts[corner]
        return cls(at, owner[corner], segment[corner], rank == 0)


class _Ends(NamedTuple):
    """The ends of the arms. End 2k is the first point of arm k, and end 2k + 1 its last.

    Attributes:
        tip: The index of the end's point.
        heading: The direction in which the arm leaves through this end, as a complex number.
        own_mate: The end of the next arm along the same chain, or -1 if there is none.
        limit: The last point that belongs to the arm if the stretch beyond its tip is shared out. That is
            halfway to its own mate, or else the end of its chain.
    """

    tip: np.ndarray
    heading: np.ndarray
    own_mate: np.ndarray
    limit: np.ndarray

    @classmethod
    def of(cls, arms: np.ndarray, points: _Points) -> "_Ends":
        tip = arms.ravel()
        is_first = np.arange(len(tip)) % 2 == 0

        own_mate = np.full(len(tip), -1)
        followed = 2 * np.flatnonzero(np.diff(points.chain[arms[:, 0]]) == 0) + 1
        own_mate[followed] = followed + 1
        own_mate[followed + 1] = followed

        chain = points.chain[tip]
        chain_start = np.searchsorted(points.chain, chain)
        chain_stop = np.searchsorted(points.chain, chain, side="right") - 1
        chain_end = np.where(is_first, chain_start, chain_stop)
        halfway = (tip + tip[own_mate] + is_first.astype(int)) // 2
        limit = np.where(own_mate < 0, chain_end, halfway)

        steps_back = np.minimum(np.repeat(arms[:, 1] - arms[:, 0], 2), round(HEADING / STEP))
        behind = np.where(is_first, tip + steps_back, tip - steps_back)
        return cls(tip, points.at[tip] - points.at[behind], own_mate, limit)


def straightened(chains: list[Polyline], contact: float) -> list[Polyline]:
    """Pair the chains' arms anew wherever that runs straighter, and give the chains, longest first."""
    if len(chains) < 2:
        return chains
    points = _Points.of(chains, STEP * contact)
    arms = _arms(points, contact, np.array([chain.closed for chain in chains]))
    ends = _Ends.of(arms, points)
    mates = _mates(points, ends, contact)

    chain_of_end = points.chain[ends.tip]
    is_changed = np.isin(np.arange(len(chains)), chain_of_end[mates != ends.own_mate])
    routes = _routes(mates, np.flatnonzero(is_changed[chain_of_end]))
    kept = [chain for chain, changed in zip(chains, is_changed, strict=True) if not changed]
    return sorted(kept + _rebuilt(routes, points, ends, mates), key=lambda chain: -chain.length)


def _arms(points: _Points, contact: float, is_closed: np.ndarray) -> np.ndarray:
    """Give the first and the last point of each stretch of an open chain that is clear of all others."""
    i, j = close_pairs(as_xy(points.at), contact)
    touch = (points.chain[i] != points.chain[j]) | (j - i > SHORTEST_LOOP / STEP)
    is_clear = ~is_closed[points.chain]
    is_clear[i[touch]] = False
    is_clear[j[touch]] = False
    is_clear_step = is_clear[1:] & is_clear[:-1] & (np.diff(points.chain) == 0)
    arms = np.flatnonzero(np.diff(np.r_[0, is_clear_step, 0])).reshape(-1, 2)
    return arms[arms[:, 1] - arms[:, 0] >= SHORTEST_ARM / STEP]


def _mates(points: _Points, ends: _Ends, contact: float) -> np.ndarray:
    """Give the end to which each arm's end is joined, or -1."""
    at = points.at[ends.tip]
    # The candidates are each chain's own way through, and then bridges between any two ends that were cut.
    own = np.flatnonzero(ends.own_mate > np.arange(len(at)))
    cut = np.flatnonzero(ends.limit != ends.tip)
    first, second = close_pairs(as_xy(at[cut]), LONGEST_BRIDGE * contact)
    i = np.r_[own, cut[first]]
    j = np.r_[ends.own_mate[own], cut[second]]
    is_new = ends.own_mate[i] != j

    bridge = at[j] - at[i]
    turn_at_i = np.abs(np.angle(bridge * ends.heading[i].conj()))
    turn_at_j = np.abs(np.angle(-bridge * ends.heading[j].conj()))
    turn = np.maximum(turn_at_i, turn_at_j)
    cost = np.where(is_new, turn, OWN_DISCOUNT * turn) + SPAN_COST * np.abs(bridge) / contact

    is_allowed = ~is_new
    straight = np.flatnonzero(is_new & (turn < MOST_TURN) & (i // 2 != j // 2))
    is_allowed[straight] = _follow_chains(at[i[straight]], at[j[straight]], points, contact)
    return matched_greedily(len(at), i[is_allowed], j[is_allowed], cost[is_allowed])


def _follow_chains(starts: np.ndarray, stops: np.ndarray, points: _Points, contact: float) -> np.ndarray:
    """Say which bridges stay within `contact` of some chain all the way."""
    from scipy.spatial import KDTree

    if not len(starts):
        return np.zeros(0, bool)
    samples = starts[:, None] + np.outer(stops - starts, np.linspace(0, 1, round(LONGEST_BRIDGE)))
    distances, _ = KDTree(as_xy(points.at)).query(as_xy(samples.ravel()), distance_upper_bound=contact)
    return (distances < contact).reshape(samples.shape).all(axis=1)


def _routes(mates: np.ndarray, ends: np.ndarray) -> list[list[int]]:
    """For each new chain, list the ends by which it enters its arms. Open chains start at a loose end."""
    routes = []
    visited_arms: set[int] = set()
    for start in ends[np.argsort(mates[ends] >= 0, kind="stable")].tolist():
        if start // 2 not in visited_arms:
            route = entries_from(start, mates)
            visited_arms.update(entry // 2 for entry in route)
            routes.append(route)
    return routes


def _points_along(route: list[int], extent: np.ndarray) -> np.ndarray:
    """List the points of a route's arms in order. `extent` is the point up to which each end reaches."""
    pieces = []
    for entry in route:
        step = 1 if entry % 2 == 0 else -1
        pieces.append(np.arange(extent[entry], extent[entry ^ 1] + step, step))
    return np.concatenate(pieces)


def _rebuilt(routes: list[list[int]], points: _Points, ends: _Ends, mates: np.ndarray) -> list[Polyline]:
    """Make the new chains. An arm keeps its points up to its limit, unless a new bridge takes their place."""
    is_bridged = (mates >= 0) & (mates != ends.own_mate)
    drawn_extent = np.where(is_bridged, ends.tip, ends.limit)
    is_corner = points.is_vertex.copy()
    is_corner[drawn_extent[is_bridged | (mates < 0)]] = True

    # A segment that two new chains share goes to the longer. A chain that is left with none is dropped.
    chains = []
    is_taken = np.zeros(points.segment.max() + 1, bool)
    for route in sorted(routes, key=lambda route: -len(_points_along(route, ends.limit))):
        passed = points.segment[_points_along(route, ends.limit)]
        segments = np.array(list(dict.fromkeys(passed[~is_taken[passed]].tolist())), int)
        if not len(segments):
            continue
        is_taken[segments] = True
        drawn = _points_along(route, drawn_extent)
        corners = points.at[drawn[is_corner[drawn]]]
        is_closed = bool(mates[route[0]] >= 0)
        if is_closed:
            corners = np.append(corners, corners[:1])
        is_distinct = np.append(True, np.diff(corners) != 0)
        chains.append(Polyline(segments, as_xy(corners[is_distinct]), is_closed))
    return chains
