"""Compiled: putting given objects into a chain, and asking what one more or one fewer would change."""

import math
from typing import Any

from mppkit.engine.changes import begin, commit, evaluate, forget, set_costs, weighted
from mppkit.engine.grid import derive, link, unlink
from mppkit.engine.move import log_density_of_laws

UNSIGNED_INDICES = True
FIX, INSERT, FILL, TRY_ADDING, TRY_REMOVING = range(5)


def query(chain: Any, ask: Any) -> float:
    """Write each object's change of the statistics to `ask.changes`, and whether it is in range.

    FIX keeps every object, INSERT those in range, and FILL those that no term forbids, up to `ask.until`.
    """
    move = chain.move
    set_costs(chain, 1.0)
    for k in range(len(ask.objects)):
        if ask.action == FILL and move.n >= ask.until:
            break
        begin(move)
        if ask.action == TRY_REMOVING:
            move.remove(ask.objects[k])
        else:
            if len(ask.without):
                move.remove(move.objects[move.n_fixed + ask.without[k]])
            slot = move.add().slot
            move.objects[slot] = ask.objects[k]
            move.objects[slot].slot = slot
            ask.allowed[k] = move.settle(move.objects[slot])
            if not ask.allowed[k]:
                if ask.action != FIX:
                    continue
                derive(move, slot)
        evaluate(chain, True)
        for column in range(ask.changes.shape[1]):
            ask.changes[k, column] = chain.change[column]
        if ask.action < FILL or (ask.action == FILL and math.isfinite(weighted(chain.costs, chain.change))):
            commit(chain)
        else:
            forget(chain)
    return 0.0


def relink(move: Any, grid: Any) -> float:
    """Number the stored objects and enter them in an empty grid."""
    for slot in range(move.n_stored):
        move.objects[slot].slot = slot
        link(grid, move.objects[slot])
    return 0.0


def recount(chain: Any, move: Any) -> float:
    """Evaluate the first `move.target` objects anew, where they stand, but not for the observations."""
    count, n_observations = move.target, move.n_observations
    for slot in range(move.n_stored - 1, -1, -1):
        unlink(move.grid, slot)
    move.n_stored = move.n_observations = 0
    for slot in range(count + 1):
        if slot == move.n_fixed:
            for k in range(len(chain.statistics)):
                chain.statistics[k] = 0.0
        if slot < count:
            begin(move)
            move.n_added, move.objects[slot].slot = 1, slot
            evaluate(chain, True)
            commit(chain)
    move.n_observations = n_observations
    return 0.0


def resettle(chain: Any, move: Any) -> float:
    """Derive the free objects' geometry anew. Returns how many are out of range."""
    outside = 0.0
    for slot in range(move.n_fixed, move.n_stored):
        outside += not move.settle(move.objects[slot])
    return outside


def weigh_marks(chain: Any, move: Any) -> float:
    """The log density of the free objects' marks, as far as it can change."""
    total = 0.0
    for slot in range(move.n_fixed, move.n_stored):
        total += log_density_of_laws(move, slot)
    return total
