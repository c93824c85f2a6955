"""Compiled: putting given objects into a chain, and asking what one more or one fewer would change."""

import math

from mppkit.engine.changes import begin, commit, evaluate, forget, set_costs, weighted
from mppkit.engine.grid import derive, link, unlink
from mppkit.engine.move import Move, varying_log_density
from mppkit.engine.structs import ChainState, Grid, Question

UNSIGNED_INDICES = True
FIX, INSERT, FILL, TRY_ADDING, TRY_REMOVING = range(5)


def query(chain: ChainState, question: Question) -> float:
    """Write each object's change of the statistics to `question.changes`, and whether it is in range.

    FIX keeps every object, INSERT those in range, and FILL those that no term forbids, up to the count
    `question.until`. TRY_ADDING and TRY_REMOVING change nothing.
    """
    move = chain.move
    set_costs(chain, 1.0)
    for k in range(len(question.objects)):
        if question.action == FILL and move.n >= question.until:
            break
        begin(move)
        if question.action == TRY_REMOVING:
            move.remove(question.objects[k])
        elif not _propose_adding(move, question, k):
            continue
        evaluate(chain, True)
        for column in range(question.changes.shape[1]):
            question.changes[k, column] = chain.change[column]
        if _keeps(chain, question.action):
            commit(chain)
        else:
            forget(chain)
    return 0.0


def _propose_adding(move: Move, question: Question, k: int) -> bool:
    """Propose the question's k-th object, and say whether it can be evaluated."""
    if len(question.without):
        move.remove(move.objects[move.n_fixed + question.without[k]])
    slot = move.add().slot
    move.objects[slot] = question.objects[k]
    move.objects[slot].slot = slot
    question.allowed[k] = move.settle(move.objects[slot])
    if question.allowed[k]:
        return True
    if question.action == FIX:  # a fixed object may lie outside the window
        derive(move, slot)
        return True
    return False


def _keeps(chain: ChainState, action: int) -> bool:
    """Whether the move that has just been evaluated is to be made."""
    if action == FILL:
        return math.isfinite(weighted(chain.costs, chain.change))
    return action in (FIX, INSERT)


def relink(move: Move, grid: Grid) -> float:
    """Number the stored objects and enter them in an empty grid."""
    for slot in range(move.n_stored):
        move.objects[slot].slot = slot
        link(grid, move.objects[slot])
    return 0.0


def recount(chain: ChainState, move: Move) -> float:
    """Evaluate the first `move.target` objects anew, where they stand, but not for the observations."""
    count = move.target
    n_observations = move.n_observations
    for slot in range(move.n_stored - 1, -1, -1):
        unlink(move.grid, slot)
    move.n_stored = 0
    move.n_observations = 0
    for slot in range(count + 1):
        if slot == move.n_fixed:  # the statistics are those of the free objects, even if there are none
            for k in range(len(chain.statistics)):
                chain.statistics[k] = 0.0
        if slot < count:
            begin(move)
            move.n_added = 1
            move.objects[slot].slot = slot
            evaluate(chain, True)
            commit(chain)
    move.n_observations = n_observations
    return 0.0


def resettle(chain: ChainState, move: Move) -> float:
    """Derive the free objects' geometry anew. Returns how many are out of range."""
    outside = 0.0
    for slot in range(move.n_fixed, move.n_stored):
        if not move.settle(move.objects[slot]):
            outside += 1.0
    return outside


def weigh_marks(chain: ChainState, move: Move) -> float:
    """The log density of the free objects' marks, as far as it can change."""
    total = 0.0
    for slot in range(move.n_fixed, move.n_stored):
        total += varying_log_density(move, slot)
    return total
