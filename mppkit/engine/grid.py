"""Compiled: the uniform grid that finds an object's neighbours.

Each cell is a linked list kept in falling slot order, so that the order of neighbours, and with it the
whole chain, depends on the stored objects alone and not on how they got there.
"""

import math
from typing import Any

import numpy as np

from mppkit.compiler.primitives import call, eight_bytes, lowest_bit, per_axis, place, position
from mppkit.space.geometry import squared_distance

UNSIGNED_INDICES = True
Position = tuple[float, ...]
Ball = tuple[Position, float]  # the centre and the squared radius


def cell_index(steps: float, cells: int) -> int:
    """The cell that holds a coordinate given in cells, or the nearest one."""
    return int(min(max(steps, 0.0), cells - 1.0))


def cell_along(x: float, low: float, per_unit: float, cells: int) -> int:
    return cell_index((x - low) * per_unit, cells)


def _cell(grid: Any, a: Any) -> int:
    column, row, layer = (per_axis(cell_along, position(a), grid.low, grid.per_unit, grid.shape) + (0, 0))[:3]
    shape = grid.shape + (1,)
    return (layer * shape[1] + row) * shape[0] + column


def _link_to(grid: Any, slot: int) -> int:
    """The index in `links` that leads to a slot, or would. The cells' heads follow the slots."""
    links, index = grid.links, grid.first_head + grid.cells[slot]
    while links[index] > slot:
        index = links[index]
    return index


def link(grid: Any, a: Any) -> None:
    grid.cells[a.slot] = cell = _cell(grid, a)
    grid.occupied[cell] = 1
    index = _link_to(grid, a.slot)
    grid.links[a.slot] = grid.links[index]
    grid.links[index] = a.slot


def unlink(grid: Any, slot: int) -> None:
    grid.links[_link_to(grid, slot)] = grid.links[slot]
    cell = grid.cells[slot]
    grid.occupied[cell] = grid.links[grid.first_head + cell] >= 0


def _span(
    x: float, radius: float, start: float, per_unit: float, cells: int, periodic: bool
) -> tuple[int, int]:
    """Along one axis, the first cell that a ball touches, and how many."""
    middle, half = (x - start) * per_unit, radius * per_unit
    low, high = middle - half, middle + half
    if not periodic:
        first = cell_index(low, cells)
        return first, cell_index(high, cells) - first + 1
    if not high - low < cells - 1:
        return 0, cells
    return math.floor(low) % cells, math.floor(high) - math.floor(low) + 1


def gather(move: Any, at: Position, radius: float, n_removed: int, n_added: int) -> int:
    """Copy the objects within `radius` of a position, part-way through a move, to the end of `move.found`.

    Returns where they begin. They end at `move.n_found`.
    """
    grid, ball = move.grid, (at, radius * radius)
    spans = per_axis(_span, at, radius, grid.low, grid.per_unit, grid.shape, grid.periodic) + ((0, 1), (0, 1))
    (layer, layers), shape = spans[2], grid.shape + (1, 1)
    start = end = move.n_found
    if start + move.n_stored + n_added >= len(move.found):
        raise ValueError("it asks for too many neighbours in one proposal")
    for _ in range(layers):
        end = _offer_layer(move, layer * shape[1] * shape[0], spans, end, ball, n_removed)
        layer = layer + 1 if layer + 1 < shape[2] else 0
    for slot in range(move.n_stored, move.n_stored + n_added):
        end += _offer(move, slot, end, ball, 0)
    move.n_found = end
    return start


def _offer_layer(move: Any, origin: int, spans: Any, end: int, ball: Ball, n_removed: int) -> int:
    """In blocks of at most 8 x 8 cells, which end where a periodic grid wraps round."""
    (row, rows), (all_columns, all_rows) = spans[1], (move.grid.shape + (1,))[:2]
    while rows:
        height, (column, columns) = min(rows, 8, all_rows - row), spans[0]
        while columns:
            width = min(columns, 8, all_columns - column)
            end = _offer_block(move, origin + row * all_columns + column, height, width, end, ball, n_removed)
            column, columns = column + width if column + width < all_columns else 0, columns - width
        row, rows = row + height if row + height < all_rows else 0, rows - height
    return end


def _offer_block(
    move: Any, corner: int, height: int, width: int, end: int, ball: Ball, n_removed: int
) -> int:
    """Whether a cell is empty is a coin toss to the processor, so each sets a bit and takes no branch."""
    grid, occupied = move.grid, 0
    for row in range(height):
        occupied |= eight_bytes(grid.occupied, corner + row * grid.shape[0]) << row
    occupied &= ~(-256 << 8 * (width - 1))
    while occupied:
        bit = lowest_bit(occupied)
        occupied &= occupied - 1
        slot = grid.links[grid.first_head + corner + (bit & 7) * grid.shape[0] + (bit >> 3)]
        while True:
            end += _offer(move, slot, end, ball, n_removed)
            slot = grid.links[slot]
            if slot < 0:
                break
    return end


def _offer(move: Any, slot: int, index: int, ball: Ball, n_removed: int) -> bool:
    """Copy one object to `move.found[index]`, and say whether it stays. Copying first spares a branch."""
    at, squared_radius = ball
    move.found[index] = b = move.objects[slot]
    if move.grid.periodic:
        _bring_near(move, index, at)
        b = move.found[index]
    wanted = squared_distance(b, at) <= squared_radius
    for k in range(n_removed):
        wanted &= move.removed[k] != slot
    return wanted


def nearest_image(x: float, near: float, period: float) -> float:
    return x - np.floor((x - near) / period + 0.5) * period


def _bring_near(move: Any, index: int, at: Position) -> None:
    """Shift a copy to its nearest periodic image, so that terms can use plain distances."""
    b = move.found[index]
    image = per_axis(nearest_image, position(b), at, move.grid.sides)
    if image != position(b):
        place(b, image)
        derive(move, -1 - index)


def derive(move: Any, target: int) -> None:
    """Fill in the derived geometry of a slot or, counting down from -1, of a copy in `move.found`."""
    if move.derive_entry:
        move.target = target
        call(move.derive_entry, move, move.derive_part)
