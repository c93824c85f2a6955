"""Compiled: choosing an ordered group of objects, and the chance of choosing the new ones in return."""

import math
import operator

from mppkit.compiler.primitives import per_axis, place, position
from mppkit.engine.grid import derive
from mppkit.engine.move import Move
from mppkit.space.geometry import squared_distance


def choose(move: Move, slot: int, count: int, within: float) -> float:
    """Remove an object and partners near it, with copies from `slot` on. Returns the log of the chance."""
    wanted = move.n_removed + count
    log_chance = choose_up_to(move, slot, count, within)
    move.void |= move.n_removed < wanted
    return log_chance


def choose_up_to(move: Move, slot: int, most: int, within: float) -> float:
    """Like `choose`, but it makes do with fewer partners where there are no more."""
    ways = 1.0
    for k in range(most):
        if k == 0 or within == math.inf:  # picking one object twice voids the move
            a = move.pick()
            choices = move.n
        else:
            near = move.near(position(move.objects[slot]), within)
            if move.void or len(near) == 0:
                break
            choices = len(near)
            a = near[move.integer(choices)]
        move.remove(a)
        move.objects[slot + k] = a
        move.objects[slot + k].slot = slot + k
        ways *= choices
    return -math.log(ways)


def log_chance_back(move: Move, slot: int, count: int, within: float) -> float:
    """What `choose` would return for the new objects, once the move is made."""
    n = move.n + move.n_added - move.n_removed
    if count < 2 or within == math.inf:
        return -count * math.log(max(n, 1))
    a = move.objects[slot]
    ways = float(n)
    others = len(move.near(position(a), within))
    for k in range(1, count):
        if squared_distance(a, move.objects[slot + k]) > within * within:
            return -math.inf
        ways *= others + count - k
    return -math.log(ways)


def settle_together(move: Move, slot: int, count: int) -> bool:
    """Show the new objects as the way back would find them: wrapped, but still beside the first."""
    if count == 0:
        return True
    a = move.objects[slot]
    unwrapped = position(a)
    for k in range(count):
        b = move.objects[slot + k]
        offset = per_axis(operator.sub, position(b), unwrapped)
        if not move.settle(b):
            return False
        if move.grid.periodic and k > 0:
            place(b, per_axis(operator.add, position(a), offset))
            derive(move, slot + k)
    return True
