"""Compiled: the uniform grid that finds an object's neighbours.

Each cell is a linked list kept in falling slot order, so that the order of neighbours, and with it the
whole chain, depends on the stored objects alone and not on how they got there.
"""

import math
from typing import Any

from mppkit.compiler.primitives import call, eight_bytes, lowest_bit

UNSIGNED_INDICES = True
Disc = tuple[float, float, float]


def cell_index(position: float, cells: int) -> int:
    """The cell that holds a position given in cells, or the nearest one."""
    return int(min(max(position, 0.0), cells - 1.0))


def _cell(grid: Any, a: Any) -> int:
    column = cell_index((a.x - grid.x) * grid.per_x, grid.columns)
    return cell_index((a.y - grid.y) * grid.per_y, grid.rows) * grid.columns + column


def _link_to(grid: Any, slot: int) -> int:
    """The place in `links` that leads to a slot, or would. The cells' heads follow the slots."""
    links, place = grid.links, grid.first_head + grid.cells[slot]
    while links[place] > slot:
        place = links[place]
    return place


def link(grid: Any, a: Any) -> None:
    grid.cells[a.slot] = cell = _cell(grid, a)
    grid.occupied[cell] = 1
    place = _link_to(grid, a.slot)
    grid.links[a.slot] = grid.links[place]
    grid.links[place] = a.slot


def unlink(grid: Any, slot: int) -> None:
    grid.links[_link_to(grid, slot)] = grid.links[slot]
    cell = grid.cells[slot]
    grid.occupied[cell] = grid.links[grid.first_head + cell] >= 0


def _span(low: float, high: float, cells: int, periodic: bool) -> tuple[int, int]:
    """The first cell that an interval touches, and how many."""
    if not periodic:
        first = cell_index(low, cells)
        return first, cell_index(high, cells) - first + 1
    if not high - low < cells - 1:
        return 0, cells
    return math.floor(low) % cells, math.floor(high) - math.floor(low) + 1


def gather(move: Any, x: float, y: float, radius: float, n_removed: int, n_added: int) -> int:
    """Copy the objects within `radius` of (x, y), part-way through a move, to the end of `move.found`.

    Returns where they begin. They end at `move.n_found`.
    """
    grid, disc = move.grid, (x, y, radius * radius)
    u, du = (x - grid.x) * grid.per_x, radius * grid.per_x
    v, dv = (y - grid.y) * grid.per_y, radius * grid.per_y
    first_column, columns = _span(u - du, u + du, grid.columns, grid.periodic)
    first_row, rows = _span(v - dv, v + dv, grid.rows, grid.periodic)
    start = end = move.n_found
    if start + move.n_stored + n_added >= len(move.found):
        raise ValueError("it asks for too many neighbours in one proposal")
    row = first_row
    while rows:  # in blocks of at most 8 x 8 cells, which end where a periodic grid wraps round
        height, column, columns_left = min(rows, 8, grid.rows - row), first_column, columns
        while columns_left:
            width = min(columns_left, 8, grid.columns - column)
            end = _offer_block(move, row * grid.columns + column, height, width, end, disc, n_removed)
            column = column + width if column + width < grid.columns else 0
            columns_left -= width
        row, rows = row + height if row + height < grid.rows else 0, rows - height
    for slot in range(move.n_stored, move.n_stored + n_added):
        end += _offer(move, slot, end, disc, 0)
    move.n_found = end
    return start


def _offer_block(
    move: Any, corner: int, height: int, width: int, end: int, disc: Disc, n_removed: int
) -> int:
    """Whether a cell is empty is a coin toss to the processor, so each sets a bit and takes no branch."""
    grid, occupied = move.grid, 0
    for row in range(height):
        occupied |= eight_bytes(grid.occupied, corner + row * grid.columns) << row
    occupied &= ~(-256 << 8 * (width - 1))
    while occupied:
        bit = lowest_bit(occupied)
        occupied &= occupied - 1
        slot = grid.links[grid.first_head + corner + (bit & 7) * grid.columns + (bit >> 3)]
        while True:
            end += _offer(move, slot, end, disc, n_removed)
            slot = grid.links[slot]
            if slot < 0:
                break
    return end


def _offer(move: Any, slot: int, place: int, disc: Disc, n_removed: int) -> bool:
    """Copy one object to `place`, and say whether it stays. Copying first spares a branch."""
    x, y, squared_radius = disc
    move.found[place] = b = move.objects[slot]
    if move.grid.periodic:
        _bring_near(move, place, x, y)
        b = move.found[place]
    wanted = (b.x - x) ** 2 + (b.y - y) ** 2 <= squared_radius
    for k in range(n_removed):
        wanted &= move.removed[k] != slot
    return wanted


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
