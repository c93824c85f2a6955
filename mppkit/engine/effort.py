"""Spending a kernel's proposals where it is of use.

The warm-up counts how often each kernel is accepted in each cell of a grid. Where that is seldom, most of its
proposals are then refused before they are evaluated. The chance of that depends on the cells of the objects
that go and come, and not on which are which. So it is the same for a move and its reverse, and the chain
stays exact.
"""

import math

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.engine.changes import changed
from mppkit.engine.move import Move
from mppkit.parts import Bounds

UNSIGNED_INDICES = True
TRIED, ACCEPTED = range(2)
USEFUL = 0.03  # the acceptance from which every proposal is evaluated
LEAST_SHARE = 0.05  # of the proposals that are evaluated
LEAST_WHILE_LEARNING = 0.6
PRIOR_TRIES = 30.0  # with which a cell starts, at the kernel's acceptance over all cells
KEPT = 0.95  # of the counts, from one draw of the warm-up to the next


class Effort(Bundle):
    """What the warm-up has learnt of where each kernel is accepted.

    Attributes:
        memory: the next three arrays end to end, for checkpoints.
        is_learning: one number, which is 1 during the warm-up.
        acceptances: each kernel's acceptance over all cells.
        counts: for each cell and kernel, how many proposals were tried and how many accepted.
        low: the corner of the grid.
        shape: its number of cells along each of three axes.
        per_side: the number of cells in a unit of length.
    """


def new_effort(region: Bounds, side: float, n_kernels: int) -> Effort:
    """An `Effort` with cells of this side. With a side of 0 it has no cells, and refuses nothing."""
    ranges = np.reshape(region, (-1, 2))
    low, high = np.pad(ranges, [(0, 3 - len(ranges)), (0, 0)]).T
    shape = np.ceil((high - low) / side).clip(1).astype(int) if side else np.zeros(3, int)
    n_cells = shape.prod()
    memory = np.zeros(1 + n_kernels + n_cells * n_kernels * 2)
    acceptances = memory[1 : 1 + n_kernels]
    acceptances[:] = 1.0
    return Effort(
        memory=memory,
        is_learning=memory[:1],
        acceptances=acceptances,
        counts=memory[1 + n_kernels :].reshape(n_cells, n_kernels, 2),
        low=low,
        shape=shape,
        per_side=1 / side if side else 0.0,
    )


def _cell(effort: Effort, move: Move, j: int) -> int:
    """The cell of the move's j-th object."""
    slot, _ = changed(move, j)
    cell = 0
    for axis in range(move.dimensions):
        place = (move.floats[slot, axis] - effort.low[axis]) * effort.per_side
        index = int(min(place, effort.shape[axis] - 1.0)) if place > 0.0 else 0
        cell = cell * effort.shape[axis] + index
    return cell


def is_worth_trying(effort: Effort, move: Move, kernel: int) -> bool:
    """Compiled: decide by chance whether to evaluate the move that this kernel has just proposed."""
    if len(effort.counts) == 0:
        return True
    share = LEAST_WHILE_LEARNING if effort.is_learning[0] else LEAST_SHARE
    for j in range(move.n_removed + move.n_added):
        counts = effort.counts[_cell(effort, move, j), kernel]
        accepted = counts[ACCEPTED] + PRIOR_TRIES * effort.acceptances[kernel]
        share = max(share, accepted / (USEFUL * (counts[TRIED] + PRIOR_TRIES)))
    return share >= 1.0 or move.uniform() < share


def note(effort: Effort, move: Move, kernel: int, is_accepted: bool) -> None:
    """Compiled: during the warm-up, count the outcome of a move that was evaluated."""
    if not effort.is_learning[0]:
        return
    for j in range(move.n_removed + move.n_added):
        counts = effort.counts[_cell(effort, move, j), kernel]
        counts[TRIED] += 1.0
        if is_accepted:
            counts[ACCEPTED] += 1.0


def learn(effort: Effort, kernel: int, acceptance: float) -> None:
    """Compiled: close a draw of the warm-up, in which the kernel had this acceptance."""
    if len(effort.counts) == 0:
        return
    effort.acceptances[kernel] = math.sqrt(effort.acceptances[kernel] * (acceptance + 1e-4))
    for cell in range(len(effort.counts)):
        effort.counts[cell, kernel, TRIED] *= KEPT
        effort.counts[cell, kernel, ACCEPTED] *= KEPT
