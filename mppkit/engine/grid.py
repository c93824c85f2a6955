"""Compiled: the uniform grid that finds an object's neighbours.

Each cell is a linked list kept in falling slot order, so that the order of neighbours, and with it the
whole chain, depends on the stored objects alone and not on how they got there.
"""

import math

import numpy as np

from mppkit.compiler.primitives import call, eight_bytes, lowest_bit, per_axis, place, position
from mppkit.engine.structs import Grid, MoveState
from mppkit.parts.record import ObjectRecord
from mppkit.space.geometry import squared_distance

UNSIGNED_INDICES = True
Position = tuple[float, ...]
Ball = tuple[Position, float]  # the centre and the squared radius
Spans = tuple[tuple[int, int], ...]  # along each axis, the first cell and the number of cells
BLOCK = 8  # the side of a block of cells, whose occupancy fills the 64 bits of an integer


def cell_index(steps: float, cells: int) -> int:
    """The cell that holds a coordinate given in cells, or the nearest one."""
    return int(min(max(steps, 0.0), cells - 1.0))


def cell_along(x: float, low: float, per_unit: float, cells: int) -> int:
    """The cell that holds a coordinate along one axis, or the nearest one."""
    return cell_index((x - low) * per_unit, cells)


def _cell(grid: Grid, a: ObjectRecord) -> int:
    # The tuples are padded, so that the same code serves one, two and three axes.
    indices = per_axis(cell_along, position(a), grid.low, grid.per_unit, grid.shape) + (0, 0)
    column, row, layer = indices[:3]
    shape = grid.shape + (1,)
    return (layer * shape[1] + row) * shape[0] + column


def _link_to(grid: Grid, slot: int) -> int:
    """The index in `links` that leads to a slot, or would. The cells' heads follow the slots."""
    links = grid.links
    index = grid.first_head + grid.cells[slot]
    while links[index] > slot:
        index = links[index]
    return index


def link(grid: Grid, a: ObjectRecord) -> None:
    """Enter a stored object in its cell."""
    cell = _cell(grid, a)
    grid.cells[a.slot] = cell
    grid.occupied[cell] = 1
    index = _link_to(grid, a.slot)
    grid.links[a.slot] = grid.links[index]
    grid.links[index] = a.slot


def unlink(grid: Grid, slot: int) -> None:
    """Take a slot out of its cell."""
    grid.links[_link_to(grid, slot)] = grid.links[slot]
    cell = grid.cells[slot]
    grid.occupied[cell] = grid.links[grid.first_head + cell] >= 0


def _span(
    x: float, radius: float, start: float, per_unit: float, cells: int, periodic: bool
) -> tuple[int, int]:
    """Along one axis, the first cell that a ball touches, and how many."""
    middle = (x - start) * per_unit
    half = radius * per_unit
    low = middle - half
    high = middle + half
    if not periodic:
        first = cell_index(low, cells)
        return first, cell_index(high, cells) - first + 1
    if not high - low < cells - 1:
        return 0, cells
    return math.floor(low) % cells, math.floor(high) - math.floor(low) + 1


def gather(move: MoveState, at: Position, radius: float, n_removed: int, n_added: int) -> int:
    """Copy the objects within `radius` of a position to the end of `move.found`.

    The move's first `n_removed` removals and `n_added` additions count as made. Returns where the copies
    begin. They end at `move.n_found`.
    """
    grid = move.grid
    ball = at, radius * radius
    spans = per_axis(_span, at, radius, grid.low, grid.per_unit, grid.shape, grid.periodic) + ((0, 1), (0, 1))
    shape = grid.shape + (1, 1)
    start = move.n_found
    if start + move.n_stored + n_added >= len(move.found):
        raise ValueError("it asks for too many neighbours in one proposal")
    end = start
    layer, n_layers = spans[2]
    for _ in range(n_layers):
        end = _offer_layer(move, layer * shape[1] * shape[0], spans, end, ball, n_removed)
        layer = layer + 1 if layer + 1 < shape[2] else 0
    for slot in range(move.n_stored, move.n_stored + n_added):
        end += _offer(move, slot, end, ball, 0)
    move.n_found = end
    return start


def _offer_layer(move: MoveState, origin: int, spans: Spans, end: int, ball: Ball, n_removed: int) -> int:
    """Offer one layer's objects block by block. A block ends where a periodic grid wraps round."""
    all_columns, all_rows = (move.grid.shape + (1,))[:2]
    row, rows_left = spans[1]
    while rows_left:
        height = min(rows_left, BLOCK, all_rows - row)
        column, columns_left = spans[0]
        while columns_left:
            width = min(columns_left, BLOCK, all_columns - column)
            end = _offer_block(move, origin + row * all_columns + column, height, width, end, ball, n_removed)
            column = column + width if column + width < all_columns else 0
            columns_left -= width
        row = row + height if row + height < all_rows else 0
        rows_left -= height
    return end


def _offer_block(
    move: MoveState, corner: int, height: int, width: int, end: int, ball: Ball, n_removed: int
) -> int:
    """Offer the objects of one block of cells, and return the new end of `move.found`.

    The processor cannot predict whether a cell is empty. So each sets a bit of `occupied`, in which a byte
    is a column and a bit within it a row, and only the set bits are visited.
    """
    grid = move.grid
    occupied = 0
    for row in range(height):
        occupied |= eight_bytes(grid.occupied, corner + row * grid.shape[0]) << row
    occupied &= ~(-256 << 8 * (width - 1))  # keeps the first `width` bytes
    while occupied:
        bit = lowest_bit(occupied)
        occupied &= occupied - 1  # clears that bit
        cell = corner + (bit & 7) * grid.shape[0] + (bit >> 3)
        slot = grid.links[grid.first_head + cell]
        while True:
            end += _offer(move, slot, end, ball, n_removed)
            slot = grid.links[slot]
            if slot < 0:
                break
    return end


def _offer(move: MoveState, slot: int, index: int, ball: Ball, n_removed: int) -> bool:
    """Copy one object to `move.found[index]`, and say whether it stays there.

    The caller adds the answer to its index, so that the hottest loop of the chain takes no branch on it.
    """
    at, squared_radius = ball
    b = move.objects[slot]
    move.found[index] = b
    if move.grid.periodic:
        _bring_near(move, index, at)
        b = move.found[index]
    wanted = squared_distance(b, at) <= squared_radius
    for k in range(n_removed):
        wanted &= move.removed[k] != slot
    return wanted


def nearest_image(x: float, near: float, period: float) -> float:
    """A coordinate, shifted by whole periods to lie as close as it can to `near`."""
    return x - np.floor((x - near) / period + 0.5) * period


def _bring_near(move: MoveState, index: int, at: Position) -> None:
    """Shift a copy to its nearest periodic image, so that terms can use plain distances."""
    b = move.found[index]
    image = per_axis(nearest_image, position(b), at, move.grid.sides)
    if image != position(b):
        place(b, image)
        derive(move, -1 - index)


def derive(move: MoveState, target: int) -> None:
    """Fill in the derived geometry of a slot or, counting down from -1, of a copy in `move.found`."""
    if move.derive_entry:
        move.target = target
        call(move.derive_entry, move, move.derive_part)
