"""The compiled loop that gathers the objects of many draws into rows."""

import math

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.loops import filling_loop
from mppkit.outputs.neighbours import find_nearest, gridded, put_nearest_first, short_way

UNSIGNED_INDICES = True
LEAST_PROBABILITY = 0.1
NEIGHBOURHOOD = 4  # a row looks at this many objects for each draw
OVER_CHANCE = 2.0  # a row reaches as far as objects turn up this many times as often as by chance


def gathered_rows(
    points: np.ndarray, periods: np.ndarray, sides: np.ndarray, counts: np.ndarray, seeds: np.ndarray
) -> np.ndarray:
    """Gather objects into rows, each with at most one object from each draw.

    Args:
        points: the (objects, features) values of all draws in turn. The position comes first.
        periods: each feature's period, or 0 if it has none.
        sides: the window's sides.
        counts: the number of objects in each draw.
        seeds: the objects at which rows may begin, in the order in which they are tried.

    Returns:
        A (rows, draws) table of each row's object in each draw, or -1.
    """
    axes = len(sides)
    n_draws = len(counts)
    wanted = NEIGHBOURHOOD * n_draws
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
        # The evidence for a row once k draws have joined it. Each adds more, as fewer are left that could,
        # and the 1.05 keeps the last few from outweighing all the others.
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
    table = np.full((work.row.max() + 1, n_draws), -1)
    members = work.row >= 0
    table[work.row[members], work.draw[members]] = order[members]
    return table


@filling_loop
def _gather_rows(work: Bundle, seeds: np.ndarray) -> None:
    """Try to form a row at each seed, and note each object's row in `work.row`."""
    grid = work.grid
    n_draws = len(work.chosen)
    n_rows = 0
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
        if members:  # as seeds, the nearest objects would only give much the same row again
            alike = min(max(n_draws // 6, 1), count)
            put_nearest_first(grid, count, alike)
            for near in range(alike):
                work.is_tried[grid.found[near]] = True


def _find_free(work: Bundle, seed: int) -> tuple[int, float]:
    """How many of the seed's neighbours are in no row, and how far the neighbourhood reaches."""
    grid = work.grid
    count = 0
    edge = 0.0
    find_nearest(grid, seed)
    if grid.wanted < len(work.row):
        edge = math.sqrt(grid.squares[grid.wanted - 1])
    else:
        for side in work.sides:
            edge = max(edge, side)
    for near in range(grid.wanted):
        other = grid.found[near]
        if work.row[other] < 0:
            grid.found[count] = other
            grid.squares[count] = grid.squares[near]
            for k in range(len(work.periods)):
                gap = work.points[work.order[other], k] - work.points[work.order[seed], k]
                work.gaps[count, k] = short_way(gap, work.periods[k])
            count += 1
    return count, edge


def _choose(work: Bundle, seed: int, count: int, edge: float) -> int:
    """Choose a row's members around the seed, and then again around their centre. Returns how many."""
    members = 0
    for _ in range(2):
        gate = _gate(work, seed, count, edge)
        if gate < 0:
            return 0
        members = _take_most_alike(work, count, gate)
        for k in range(len(work.periods)):
            total = 0.0
            for near in work.chosen:
                if near >= 0:
                    total += work.gaps[near, k]
            for near in range(count):
                work.gaps[near, k] -= total / members
    return members


def _squared_gap(work: Bundle, near: int, features: int) -> float:
    square = 0.0
    for k in range(features):
        square += work.gaps[near, k] ** 2
    return square


def _take_most_alike(work: Bundle, count: int, gate: float) -> int:
    """From each draw, choose the object within the gate that is most like the row. Returns how many."""
    members = 0
    for draw in range(len(work.chosen)):
        work.chosen[draw] = -1
        work.least[draw] = math.inf
    for near in range(count):
        if work.apart[near] <= gate:
            draw = work.draw[work.grid.found[near]]
            unlike = _squared_gap(work, near, len(work.periods))
            if work.chosen[draw] < 0:
                members += 1
            elif unlike >= work.least[draw]:
                continue
            work.chosen[draw] = near
            work.least[draw] = unlike
    return members


def _gate(work: Bundle, seed: int, count: int, edge: float) -> float:
    """The squared distance to which the row reaches, or -1 for a stray that is far from any row."""
    n_draws = len(work.chosen)
    n_ranked = _rank_draws(work, count)
    per_volume = count / n_draws / (_volume(work, seed, edge) or 1.0)
    fewest = min(math.ceil(LEAST_PROBABILITY * n_draws), n_ranked)
    before_void = _before_void(work.ranked, n_ranked, LEAST_PROBABILITY * n_draws)
    best = -math.inf
    gate = 0.0
    core = 0.0  # the best gate that crosses no void
    for k in range(n_ranked):
        gain = work.hazard[k] - OVER_CHANCE * per_volume * _volume(work, seed, math.sqrt(work.ranked[k]))
        if k == fewest - 1 and gain < 0:
            return -1.0
        if gain > best:
            best = gain
            gate = work.ranked[k]
        if k < before_void:
            core = gate
    if gate > core and _is_lacked(work, count, core, gate):
        return gate
    return core


def _rank_draws(work: Bundle, count: int) -> int:
    """Put the draws' least squared distances in rising order. Returns how many draws have one."""
    least, ranked = work.least, work.ranked
    n_ranked = 0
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
    _shell_sort(ranked, n_ranked)
    return n_ranked


def _shell_sort(values: np.ndarray, count: int) -> None:
    """Sort the first `count` values in place. NumPy's own sort would allocate memory."""
    stride = count
    while stride > 1:
        stride = stride // 4 | 1
        for end in range(stride, count):
            value = values[end]
            k = end
            while k >= stride and values[k - stride] > value:
                values[k] = values[k - stride]
                k -= stride
            values[k] = value


def _volume(work: Bundle, seed: int, radius: float) -> float:
    """The volume of the window within this radius of the seed, up to a constant factor."""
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


def _is_lacked(work: Bundle, count: int, core: float, gate: float) -> bool:
    """Whether the objects beyond a void are mostly in draws that have none in the core.

    Only then can they be the same object as the core's.
    """
    draws_in_core = 0
    for square in work.least:
        if square <= core:
            draws_in_core += 1
    beyond = 0
    beyond_and_in_core = 0
    for near in range(count):
        if core < work.apart[near] <= gate:
            beyond += 1
            if work.least[work.draw[work.grid.found[near]]] <= core:
                beyond_and_in_core += 1
    return beyond_and_in_core / beyond < draws_in_core / len(work.least) / 2
