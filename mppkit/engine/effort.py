"""Spending a kernel's proposals where it is of use.

The warm-up counts how often each kernel is accepted in each cell of a grid. Where that is seldom, most of its
proposals are then refused before they are evaluated. The chance of that depends on the cells of the objects
that go and come, and not on which are which. So it is the same for a move and its reverse, and the chain
stays exact.
"""

import math
from typing import Any

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.engine.changes import changed
from mppkit.parts import Bounds

UNSIGNED_INDICES = True
TRIED, ACCEPTED = range(2)
USEFUL = 0.03  # the acceptance from which every proposal is evaluated
LEAST_SHARE, LEAST_WHILE_LEARNING = 0.05, 0.6
PRIOR_TRIES = 30.0  # with which a cell starts, at the kernel's acceptance over all cells
KEPT = 0.95  # of the counts, from one draw of the warm-up to the next


def new_effort(region: Bounds, side: float, n_kernels: int) -> Bundle:
    """With cells of this side, or with none, and so no refusals, if it is 0."""
    low, high = np.pad(np.reshape(region, (-1, 2)), [(0, 3 - len(region) // 2), (0, 0)]).T
    shape = np.ceil((high - low) / side).clip(1).astype(int) if side else np.zeros(3, int)
    memory = np.zeros(1 + n_kernels + shape.prod() * n_kernels * 2)
    memory[1 : 1 + n_kernels] = 1.0
    return Bundle(
        memory=memory,
        is_learning=memory[:1],
        acceptances=memory[1 : 1 + n_kernels],
        counts=memory[1 + n_kernels :].reshape(shape.prod(), n_kernels, 2),
        low=low,
        shape=shape,
        per_side=1 / side if side else 0.0,
    )


def _cell(effort: Any, move: Any, j: int) -> int:
    """Of the move's j-th object."""
    slot, cell = changed(move, j)[0], 0
    for axis in range(move.dimensions):
        place = (move.floats[slot, axis] - effort.low[axis]) * effort.per_side
        cell = cell * effort.shape[axis] + (int(min(place, effort.shape[axis] - 1.0)) if place > 0.0 else 0)
    return cell


def is_worth_trying(effort: Any, move: Any, kernel: int) -> bool:
    """Compiled: by chance, for the move that this kernel has just proposed."""
    if len(effort.counts) == 0:
        return True
    share = LEAST_WHILE_LEARNING if effort.is_learning[0] else LEAST_SHARE
    for j in range(move.n_removed + move.n_added):
        counts = effort.counts[_cell(effort, move, j), kernel]
        accepted = counts[ACCEPTED] + PRIOR_TRIES * effort.acceptances[kernel]
        share = max(share, accepted / (USEFUL * (counts[TRIED] + PRIOR_TRIES)))
    return share >= 1.0 or move.uniform() < share


def note(effort: Any, move: Any, kernel: int, is_accepted: bool) -> None:
    """Compiled: the outcome of a move that was evaluated."""
    for j in range(move.n_removed + move.n_added if effort.is_learning[0] else 0):
        counts = effort.counts[_cell(effort, move, j), kernel]
        counts[TRIED] += 1.0
        counts[ACCEPTED] += is_accepted


def learn(effort: Any, kernel: int, acceptance: float) -> None:
    """Compiled: after a draw of the warm-up, in which the kernel had this acceptance."""
    if len(effort.counts) == 0:
        return
    effort.acceptances[kernel] = math.sqrt(effort.acceptances[kernel] * (acceptance + 1e-4))
    for cell in range(len(effort.counts)):
        effort.counts[cell, kernel, TRIED] *= KEPT
        effort.counts[cell, kernel, ACCEPTED] *= KEPT
