"""Compiled: putting given objects into a chain, and asking what one more or one fewer would change."""

import math
from typing import Any

from mppkit.engine.changes import begin, commit, evaluate, forget, set_costs, weighted
from mppkit.engine.grid import derive, link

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
