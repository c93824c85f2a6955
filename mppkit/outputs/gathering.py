"""The compiled loop that gathers the objects of many draws into rows."""

import math
from typing import Any

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.loops import filling_loop
from mppkit.outputs.neighbours import find_nearest, gridded, put_nearest_first, short_way

UNSIGNED_INDICES = True
LEAST_PROBABILITY = 0.1
NEIGHBOURHOOD = 4  # a row looks at this many objects for each draw
OVER_CHANCE = 2.0


def gathered_rows(
    points: np.ndarray, periods: np.ndarray, sides: np.ndarray, counts: np.ndarray, seeds: np.ndarray
) -> np.ndarray:
    """(rows, draws): each row's object in each draw, or -1. Rows begin at the `seeds`, in their order.

    The (objects, features) `points` begin with their places in a window of these `sides`. Each draw has
    its `counts` of them.
    """
    axes, n_draws, wanted = len(sides), len(counts), NEIGHBOURHOOD * len(counts)
    grid, order = gridded(points[:, :axes], sides, periods[:axes], wanted)
    in_grid = np.empty(len(order), int)
    in_grid[order] = np.arange(len(order))
    work = Bundle(
        grid=grid,
        points=points,
        order=order,
        periods=periods,
        sides=sides,
        draw=np.repeat(np.arange(n_draws), counts)[order],
        row=np.full(len(order), -1),
        is_tried=np.zeros(len(order), bool),
        # The draws that are left stand for more and more of the chance, but the last few not for most of it.
        hazard=np.cumsum(1 / (1.05 * n_draws - np.arange(n_draws))),
        # For each free object near a seed: its gaps from the row's centre, and its squared distance.
        gaps=np.empty((wanted, points.shape[1])),
        apart=np.empty(wanted),
        # For each draw: which of those the row takes, and the least squares among them.
        chosen=np.empty(n_draws, int),
        least=np.empty(n_draws),
        ranked=np.empty(n_draws),
    )
    _gather_rows(work, in_grid[seeds])
    table, members = np.full((work.row.max() + 1, n_draws), -1), work.row >= 0
    table[work.row[members], work.draw[members]] = order[members]
    return table


@filling_loop
def _gather_rows(work: Any, seeds: np.ndarray) -> None:
    grid, n_draws, n_rows = work.grid, len(work.chosen), 0
    for seed in seeds:
        if work.row[seed] >= 0 or work.is_tried[seed]:
            continue
        count, edge = _find_free(work, seed)
        if count < LEAST_PROBABILITY * n_draws:
            continue
        members = _choose(work, seed, count, edge)
        if members >= LEAST_PROBABILITY * n_draws:
            for near in work.chosen:
                if near >= 0:
                    work.row[grid.found[near]] = n_rows
            n_rows += 1
        if members:  # the nearest would make a like row
            alike = min(max(n_draws // 6, 1), count)
            put_nearest_first(grid, count, alike)
            for near in range(alike):
                work.is_tried[grid.found[near]] = True


def _find_free(work: Any, seed: int) -> tuple[int, float]:
    """How many of the seed's neighbours are in no row, and how far the neighbourhood reaches."""
    grid, count, edge = work.grid, 0, 0.0
    find_nearest(grid, seed)
    if grid.wanted < len(work.row):
        edge = math.sqrt(grid.squares[grid.wanted - 1])
    else:
        for side in work.sides:
            edge = max(edge, side)
    for near in range(grid.wanted):
        other = grid.found[near]
        if work.row[other] < 0:
            grid.found[count], grid.squares[count] = other, grid.squares[near]
            for k in range(len(work.periods)):
                gap = work.points[work.order[other], k] - work.points[work.order[seed], k]
                work.gaps[count, k] = short_way(gap, work.periods[k])
            count += 1
    return count, edge


def _choose(work: Any, seed: int, count: int, edge: float) -> int:
    """Around the seed, and then around the centre of what that gave. Returns the number of members."""
    members = 0
    for _ in range(2):
        gate = _gate(work, seed, count, edge)
        if gate < 0:
            return 0
        members = _take_likest(work, count, gate)
        for k in range(len(work.periods)):
            total = 0.0
            for near in work.chosen:
                if near >= 0:
                    total += work.gaps[near, k]
            for near in range(count):
                work.gaps[near, k] -= total / members
    return members


def _squared_gap(work: Any, near: int, features: int) -> float:
    square = 0.0
    for k in range(features):
        square += work.gaps[near, k] ** 2
    return square


def _take_likest(work: Any, count: int, gate: float) -> int:
    """From each draw, of those within the gate."""
    members = 0
    for draw in range(len(work.chosen)):
        work.chosen[draw], work.least[draw] = -1, math.inf
    for near in range(count):
        if work.apart[near] <= gate:
            draw, unlike = work.draw[work.grid.found[near]], _squared_gap(work, near, len(work.periods))
            if work.chosen[draw] < 0:
                members += 1
            elif unlike >= work.least[draw]:
                continue
            work.chosen[draw], work.least[draw] = near, unlike
    return members


def _gate(work: Any, seed: int, count: int, edge: float) -> float:
    """The squared distance to which the row reaches, or -1 for a stray that is far from any row."""
    n_draws, n_ranked = len(work.chosen), _rank_draws(work, count)
    per_volume = count / n_draws / (_volume(work, seed, edge) or 1.0)
    fewest = min(math.ceil(LEAST_PROBABILITY * n_draws), n_ranked)
    before_void = _before_void(work.ranked, n_ranked, LEAST_PROBABILITY * n_draws)
    best, gate, core = -math.inf, 0.0, 0.0
    for k in range(n_ranked):
        gain = work.hazard[k] - OVER_CHANCE * per_volume * _volume(work, seed, math.sqrt(work.ranked[k]))
        if k == fewest - 1 and gain < 0:
            return -1.0
        if gain > best:
            best, gate = gain, work.ranked[k]
        if k < before_void:
            core = gate
    return gate if gate > core and _is_lacked(work, count, core, gate) else core


def _rank_draws(work: Any, count: int) -> int:
    """Sort the draws' least squared distances, by Shell's method. Returns how many draws have one."""
    least, ranked, n_ranked = work.least, work.ranked, 0
    for draw in range(len(least)):
        least[draw] = math.inf
    for near in range(count):
        draw = work.draw[work.grid.found[near]]
        work.apart[near] = _squared_gap(work, near, len(work.sides))
        least[draw] = min(least[draw], work.apart[near])
    for square in least:
        if square < math.inf:
            ranked[n_ranked] = square
            n_ranked += 1
    stride = n_ranked
    while stride > 1:
        stride = stride // 4 | 1
        for end in range(stride, n_ranked):
            square, k = ranked[end], end
            while k >= stride and ranked[k - stride] > square:
                ranked[k] = ranked[k - stride]
                k -= stride
            ranked[k] = square
    return n_ranked


def _volume(work: Any, seed: int, radius: float) -> float:
    """Of the part of the window within the radius, but for a constant factor."""
    volume = 1.0
    for axis in range(len(work.sides)):
        side = work.sides[axis]
        at = side / 2 if work.periods[axis] else work.grid.places[seed, axis]
        volume *= min(at + radius, side) - max(at - radius, 0.0)
    return volume


def _before_void(squares: np.ndarray, count: int, fewest: float) -> int:
    """How many of these rising squared distances come before twice the distance adds hardly any."""
    reached = 0
    for k in range(count):
        while reached < count and squares[reached] <= 4 * squares[k]:
            reached += 1
        if reached < 1.03 * (k + 1) and k + 1 >= fewest:
            return reached
    return count


def _is_lacked(work: Any, count: int, core: float, gate: float) -> bool:
    """What lies beyond a void is the same object only if the core's draws mostly lack it."""
    served = beyond = served_beyond = 0
    for square in work.least:
        served += square <= core
    for near in range(count):
        if core < work.apart[near] <= gate:
            beyond += 1
            served_beyond += work.least[work.draw[work.grid.found[near]]] <= core
    return served_beyond / beyond < served / len(work.least) / 2
