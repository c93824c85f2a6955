"""Compiled: how parts meet the chain. Each is wrapped in an entry, a function of two bundles.

An interaction's entry adds to `chain.change` what the statistics gain when one object, `chain.subject`,
is added (`chain.sign` is 1) or removed (-1). A move is a sequence of such changes.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.compiler.primitives import Numbers, as_floats, unpack
from mppkit.engine.structs import ChainState, MoveState
from mppkit.parts.record import ObjectRecord
from mppkit.space.geometry import squared_distance

UNSIGNED_INDICES = True
# What `move.request` asks of the entry of an observation, and of a mark's distribution.
CHANGE, ACCEPT, PREVIEW, RECOMPUTE, DRAW, DENSITY, PROFILE, SCORES, SLOPE = range(9)
PLACES = 24  # at which a profile is taken
MOST_SLOPES = 32
GRADIENT = MOST_SLOPES  # the row of `move.scratch` after those of the slopes' products


class Binding(NamedTuple):
    """How a term joins the chain.

    Attributes:
        entry: `entry(chain, part)`, or a number that every object adds to the term's one statistic.
        functions: for each field of `part` that holds a function's further arguments, that function and
            how many arguments come before them.
        neighbours: `none` for a value that is computed once for each object and remembered; `shared` to
            find them in `move.found`, gathered once for all such terms; `own` to gather them itself.
        memory: how many numbers it keeps for each object, from `part.column` of `chain.memory` on.
        state: for a term that judges a whole move at once, its class of `ObservationState`.
    """

    entry: Callable | float
    functions: Mapping[str, tuple[Callable, int]]
    neighbours: Literal["none", "shared", "own"] = "shared"
    memory: int = 0
    state: Callable[..., Any] | None = None


def _counted(part: Bundle, value: float) -> float:
    """What a value adds to its statistic. A term of weight 0 forbids nothing, so it drops infinite values."""
    return 0.0 if part.off and not math.isfinite(value) else value


def _add_each(into: np.ndarray, part: Bundle, statistic: Numbers, sign: float) -> None:
    values = as_floats(statistic)
    if len(values) != part.size:
        raise ValueError("its statistic must return one value for each of its coefficients")
    for k in range(len(values)):
        into[part.offset + k] += sign * _counted(part, values[k])


def _add_indexed(into: np.ndarray, part: Bundle, statistic: Numbers, sign: float) -> None:
    values = as_floats(statistic)
    if len(values) != 2 or not 0 <= values[0] < part.size:
        raise ValueError("its statistic must return the index of one of its coefficients, and a value")
    value = values[len(values) - 1]  # not `values[1]`, which would not compile for a single number
    into[part.offset + int(values[0])] += sign * _counted(part, value)


def adder(indexed: bool) -> Callable:
    """The compiled function `add(into, part, statistic, sign)`, which adds a term's values to its columns."""
    return _add_indexed if indexed else _add_each


def within(a: ObjectRecord, b: ObjectRecord, reach: float) -> bool:
    return squared_distance(a, b) <= reach * reach


def note_crowd(chain: ChainState, n_neighbours: int, reach: float) -> None:
    """Keep the greatest number of neighbours, by which a runaway pile is noticed."""
    if n_neighbours > chain.crowd and reach < math.inf:
        chain.crowd = n_neighbours


def kernel_entry(propose: Callable) -> Callable:
    """The entry of a kernel, which returns its log proposal ratio."""

    def entry(move: MoveState, part: Bundle) -> float:
        return as_floats(propose(move, *unpack(part.arguments)))[0]

    return entry


def derive_entry(derive: Callable) -> Callable:
    """The entry that fills in one object's derived fields. `grid.derive` calls it."""

    def entry(move: MoveState, part: Bundle) -> float:
        a = move.objects[move.target] if move.target >= 0 else move.found[-1 - move.target]
        derive(a, *unpack(part.arguments))
        return 0.0

    return entry


def distribution_entry(draw: Callable, log_density: Callable) -> Callable:
    """The entry of a mark's distribution, which returns a draw, or else the log density at `move.value`."""

    def entry(move: MoveState, part: Bundle) -> float:
        if move.request == DRAW:
            return as_floats(draw(move, *unpack(part.draw_arguments)))[0]
        return as_floats(log_density(move.value, *unpack(part.arguments)))[0]

    return entry
