"""Compiled: the uniform grid that finds an object's neighbours.

Each cell is a linked list kept in falling slot order, so that the order of neighbours, and with it the
whole chain, depends on the stored objects alone and not on how they got there.
"""

import math
from typing import Any

from mppkit.engine.primitives import call


def _clamp(position: float, cells: int) -> int:
    return int(min(max(position, 0.0), cells - 1.0))


def _cell(grid: Any, a: Any) -> int:
    column = _clamp((a.x - grid.x) * grid.per_x, grid.columns)
    return _clamp((a.y - grid.y) * grid.per_y, grid.rows) * grid.columns + column


def _link_to(grid: Any, slot: int) -> int:
    """The place in `links` that leads to a slot, or would. The cells' heads follow the slots."""
    links, place = grid.links, grid.heads[slot]
    while links[place] > slot:
        place = links[place]
    return place


def link(grid: Any, a: Any) -> None:
    grid.heads[a.slot] = grid.first_head + _cell(grid, a)
    place = _link_to(grid, a.slot)
    grid.links[a.slot] = grid.links[place]
    grid.links[place] = a.slot


def unlink(grid: Any, slot: int) -> None:
    grid.links[_link_to(grid, slot)] = grid.links[slot]


def _span(low: float, high: float, cells: int, periodic: bool) -> tuple[int, int]:
    """The first cell that an interval touches, and how many."""
    if not periodic:
        first = _clamp(low, cells)
        return first, _clamp(high, cells) - first + 1
    if not high - low < cells - 1:
        return 0, cells
    return math.floor(low) % cells, math.floor(high) - math.floor(low) + 1


def gather(move: Any, x: float, y: float, radius: float, n_removed: int, n_added: int) -> int:
    """Copy the objects within `radius` of (x, y), part-way through a move, to the end of `move.found`.

    Returns where they begin. They end at `move.n_found`.
    """
    grid = move.grid
    links = grid.links
    u, v = (x - grid.x) * grid.per_x, (y - grid.y) * grid.per_y
    first_column, columns = _span(
        u - radius * grid.per_x, u + radius * grid.per_x, grid.columns, grid.periodic
    )
    first_row, rows = _span(v - radius * grid.per_y, v + radius * grid.per_y, grid.rows, grid.periodic)
    start = end = move.n_found
    if start + move.n_stored + n_added >= len(move.found):
        raise ValueError("it asks for too many neighbours in one proposal")
    # Whether a cell is empty, or an object near enough, is a coin toss to the processor. So both loops
    # write first and then move on by 0 or 1, with no branch to mispredict.
    queue, queued = grid.queue, 0
    wrapped = max(first_column + columns - grid.columns, 0)
    for row in range(first_row, first_row + rows):
        heads = grid.first_head + (row if row < grid.rows else row - grid.rows) * grid.columns
        queued = _enqueue(grid, heads + first_column, columns - wrapped, queued)
        queued = _enqueue(grid, heads, wrapped, queued)
    for slot in range(move.n_stored, move.n_stored + n_added):
        queue[queued], links[slot] = slot, -1
        queued += 1
    k = 0
    while k < queued:
        slot = queue[k]
        queue[queued] = following = links[slot]
        queued += following >= 0
        move.found[end] = move.objects[slot]
        b = move.objects[slot]
        if grid.periodic:
            _bring_near(move, end, x, y)
            b = move.found[end]
        wanted = (b.x - x) ** 2 + (b.y - y) ** 2 <= radius * radius
        for j in range(n_removed):
            wanted &= move.removed[j] != b.slot
        end += wanted
        k += 1
    move.n_found = end
    return start


def _enqueue(grid: Any, first: int, count: int, queued: int) -> int:
    for place in range(first, first + count):
        grid.queue[queued] = head = grid.links[place]
        queued += head >= 0
    return queued


def _bring_near(move: Any, place: int, x: float, y: float) -> None:
    """Shift a copy to its nearest periodic image, so that terms can use plain distances."""
    b, grid = move.found[place], move.grid
    turns_x, turns_y = math.floor((b.x - x) / grid.width + 0.5), math.floor((b.y - y) / grid.height + 0.5)
    if turns_x or turns_y:
        b.x -= turns_x * grid.width
        b.y -= turns_y * grid.height
        derive(move, -1 - place)


def derive(move: Any, target: int) -> None:
    """Fill in the derived geometry of a slot or, counting down from -1, of a copy in `move.found`."""
    if move.derive_entry:
        move.target = target
        call(move.derive_entry, move, move.derive_part)
