"""Compiled: what a proposed move does to the statistics, and making or forgetting it."""

import math
from collections.abc import Sequence

import numpy as np

from mppkit.compiler.primitives import call, position
from mppkit.engine.entries import ACCEPT, CHANGE, note_crowd
from mppkit.engine.grid import gather, link, unlink
from mppkit.engine.observing import ask
from mppkit.engine.structs import ChainState, MoveState

UNSIGNED_INDICES = True


def begin(move: MoveState) -> None:
    """Start a proposal that changes nothing."""
    move.n_removed = move.n_added = move.n_found = move.heading = 0
    move.void = move.steered = False


def changed(move: MoveState, j: int) -> tuple[int, float]:
    """The slot of a move's j-th object, and -1 if it goes or 1 if it comes. The removals are first."""
    if j < move.n_removed:
        return move.removed[j], -1.0
    return move.n_stored + j - move.n_removed, 1.0


def evaluate(chain: ChainState, thorough: bool) -> bool:
    """Fill `chain.change`. Unless `thorough`, give up (False) once a new object is impossible by itself."""
    move = chain.move
    change = chain.change
    memory = chain.memory
    chain.n_undo = 0
    for k in range(len(change)):
        change[k] = (move.n_added - move.n_removed) * chain.constants[k]

    # The unary terms are computed for the new objects, and remembered for the old ones.
    for slot in range(move.n_stored, move.n_stored + move.n_added):
        chain.subject = slot
        for k in range(memory.shape[1]):
            memory[slot, k] = 0.0
        for k in range(len(chain.unary)):
            call(chain.unary[k].entry, chain, chain.unary[k].part)
        for k in range(chain.n_unary):
            change[k] += memory[slot, k]
            if not math.isfinite(change[k]) and not thorough:
                if change[k] != math.inf:
                    chain.n_invalid += 1
                return False
    for j in range(move.n_removed):
        for k in range(chain.n_unary):
            change[k] -= memory[move.removed[j], k]

    if len(chain.interactions):
        for j in range(move.n_removed + move.n_added):
            _interact(chain, j)
    for k in range(move.n_observations):
        change[move.observations[k].column] = ask(move, k, CHANGE)
    return True


def _interact(chain: ChainState, j: int) -> None:
    """Add what the interactions gain from the move's j-th single change. The removals are first."""
    move = chain.move
    if j < move.n_removed:
        chain.n_gone = j + 1
        chain.n_come = 0
        chain.subject = move.removed[j]
        chain.sign = -1.0
    else:
        chain.n_gone = move.n_removed
        chain.n_come = j - move.n_removed
        chain.subject = move.n_stored + chain.n_come
        chain.sign = 1.0
    move.n_found = 0
    if chain.shared_reach >= 0.0:
        gather(move, position(move.objects[chain.subject]), chain.shared_reach, chain.n_gone, chain.n_come)
        chain.n_neighbours = move.n_found
        note_crowd(chain, chain.n_neighbours, chain.shared_reach)
    for k in range(len(chain.interactions)):
        call(chain.interactions[k].entry, chain, chain.interactions[k].part)


def set_costs(chain: ChainState, temperature: float) -> None:
    """Work out each statistic's cost per unit at a temperature."""
    for k in range(len(chain.costs)):
        chain.costs[k] = chain.energy_weights[k] / temperature + chain.reference_weights[k]


def weighted(weights: Sequence[float] | np.ndarray, statistics: Sequence[float] | np.ndarray) -> float:
    """A dot product in which an infinite weight on a zero statistic counts for nothing."""
    total = 0.0
    for k in range(len(weights)):
        weight = weights[k]
        statistic = statistics[k]
        total += (weight if statistic != 0.0 else 0.0) * statistic
    return total


def remember(chain: ChainState, slot: int, column: int, value: float) -> None:
    """Set a number in an object's memory, so that `forget` can put it back."""
    if slot != chain.subject:  # the subject's own changes only while it is new
        if chain.n_undo == len(chain.undo):
            raise ValueError("an object has too many neighbours")
        undo = chain.undo[chain.n_undo]
        undo.slot = slot
        undo.column = column
        undo.value = chain.memory[slot, column]
        chain.n_undo += 1
    chain.memory[slot, column] = value


def forget(chain: ChainState) -> None:
    """Undo what evaluating a move has written to the objects' memory."""
    for k in range(chain.n_undo - 1, -1, -1):
        undo = chain.undo[k]
        chain.memory[undo.slot, undo.column] = undo.value


def commit(chain: ChainState) -> None:
    """Make the move. Objects stay packed: the last one fills each hole."""
    move = chain.move
    for k in range(len(chain.change)):
        chain.statistics[k] += chain.change[k]
    for k in range(move.n_observations):
        ask(move, k, ACCEPT)
    for j in range(move.n_removed):
        unlink(move.grid, move.removed[j])
    n_linked = move.n_stored  # the new objects are not yet in the grid
    end = move.n_stored + move.n_added
    for _ in range(move.n_removed):
        hole = _take_highest(move)
        end -= 1
        if hole < end:
            if end < n_linked:
                unlink(move.grid, end)
            move.objects[hole] = move.objects[end]
            move.objects[hole].slot = hole
            for k in range(chain.memory.shape[1]):
                chain.memory[hole, k] = chain.memory[end, k]
            link(move.grid, move.objects[hole])
    for slot in range(n_linked, end):
        link(move.grid, move.objects[slot])
    move.n_stored = end


def _take_highest(move: MoveState) -> int:
    """Take the highest slot from `move.removed`. Filled in that order, no hole is moved into another."""
    best = 0
    for j in range(1, move.n_removed):
        if move.removed[j] > move.removed[best]:
            best = j
    slot = move.removed[best]
    move.removed[best] = -1
    return slot
