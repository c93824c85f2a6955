"""Terms in which each object counts by a total over its neighbours."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.compiler.primitives import Numbers, as_floats, reals, unpack
from mppkit.engine.changes import remember
from mppkit.engine.entries import Binding, adder, within
from mppkit.engine.structs import ChainState
from mppkit.parts import SceneView
from mppkit.parts.record import ObjectRecord
from mppkit.terms.base import Reach, Term, term_from

UNSIGNED_INDICES = True


class NeighbourhoodTerm(Term, abstract=True):
    """A term in which each object counts by a total over its neighbours.

    A subclass defines `reach` and two compiled static methods. `contribution(a, b, ...)` is what the
    neighbour `b` adds to the total of `a`, and the term is the sum of `statistic(a, total, ...)` over the
    objects. For a term that needs only functions, use the decorator `neighbourhood_term`.

    Attributes:
        totals: how many totals each object has. Above 1, a contribution is a tuple and `total` is an array.

    Example:
        ```python
        class Lonely(mpp.NeighbourhoodTerm):
            r: mpp.Positive = 5.0

            def reach(self, scene):
                return self.r

            @staticmethod
            def contribution(a, b):
                return 1

            @staticmethod
            def statistic(a, total):
                return total == 0
        ```
    """

    statistic: ClassVar[Callable[..., Any]]
    contribution: ClassVar[Callable[..., Any]]
    totals: ClassVar[int] = 1

    def range_of_influence(self, scene: SceneView) -> float:
        """Twice the reach: an object changes its neighbours' totals, on which the cost of theirs depends."""
        return 2 * scene.reach_of(self)

    def chain_binding(self, scene: SceneView) -> Binding:
        statistic = self.statistic_for(scene)
        entry = neighbourhood_entry(statistic, self.indexed, self.contribution, self.totals)
        functions = {"arguments": (statistic, 2), "contribution_arguments": (self.contribution, 2)}
        return Binding(entry, functions, memory=3 * self.totals)


def neighbourhood_term(
    contribution: Callable, *, reach: Reach, totals: int = 1, is_data: bool | None = None
) -> Callable[[Callable], Any]:
    """Decorator that makes a term of `statistic(a, total, ...)`, which is summed over the objects.

    Further arguments of either function become the term's parameters.

    Args:
        contribution: `contribution(a, b, ...)` is what the neighbour `b` adds to the `total` of `a`.
        reach: the distance within which objects are neighbours: a number, the name of a parameter, or a
            function of parameters and the object type's `extent`.
        totals: how many totals each object has. Above 1, a contribution is a tuple and `total` is an array.
        is_data: whether the term belongs to the likelihood rather than to the objects' prior.

    Example:
        ```python
        def touches(a, b):
            return mpp.distance(a, b) < a.radius + b.radius

        @mpp.neighbourhood_term(touches, reach=lambda extent: 2 * extent)
        def lonely(a, total):
            return total == 0
        ```
    """
    members = {"contribution": staticmethod(contribution), "totals": totals, "is_data": is_data}
    return lambda statistic: term_from(NeighbourhoodTerm, statistic, 2, reach, **members)


def neighbourhood_entry(statistic: Callable, indexed: bool, contribution: Callable, totals: int) -> Callable:
    """An object's memory holds its totals, then what rounding took from each, then their numbers of parts."""
    add = adder(indexed)
    read = _one_total if totals == 1 else _all_totals

    def count(chain: ChainState, part: Bundle, a: ObjectRecord, sign: float) -> None:
        total = read(chain.memory[a.slot], part.column, totals)
        add(chain.change, part, statistic(a, total, *unpack(part.arguments)), sign)

    def shift(chain: ChainState, part: Bundle, slot: int, given: Numbers) -> None:
        values = as_floats(given)
        if len(values) != totals:
            raise ValueError("its contribution must return as many values as its `totals` says")
        for k in range(totals):
            column = part.column + k
            value = chain.sign * values[k]
            if len(reals(given)) == 1:  # integers add up exactly
                remember(chain, slot, column, chain.memory[slot, column] + value)
            elif value != 0.0:
                _add_exactly(chain, slot, column, totals, value)

    def entry(chain: ChainState, part: Bundle) -> float:
        a = chain.move.objects[chain.subject]
        found = chain.move.found
        for k in range(chain.n_neighbours):
            b = found[k]
            if not within(a, b, part.reach):
                continue
            to_b = contribution(b, a, *unpack(part.contribution_arguments))
            if not _is_zero(as_floats(to_b)):
                count(chain, part, b, -1.0)
                shift(chain, part, b.slot, to_b)
                count(chain, part, b, 1.0)
            if chain.sign > 0:
                shift(chain, part, a.slot, contribution(a, b, *unpack(part.contribution_arguments)))
        count(chain, part, a, chain.sign)
        return 0.0

    return entry


def _one_total(memory: np.ndarray, column: int, totals: int) -> float:
    return memory[column]


def _all_totals(memory: np.ndarray, column: int, totals: int) -> np.ndarray:
    return memory[column : column + totals]


def _is_zero(values: tuple[float, ...]) -> bool:
    zero = True
    for value in values:
        zero &= value == 0.0
    return zero


def _add_exactly(chain: ChainState, slot: int, column: int, stride: int, value: float) -> None:
    """Sum in twice a float's digits, so that a total is its parts' rounded sum whatever came and went."""
    memory = chain.memory[slot]
    parts = memory[column + 2 * stride] + chain.sign
    total, lost = _sum_and_error(memory[column], value)
    if parts:
        total, lost = _sum_and_error(total, lost + memory[column + stride])
    else:
        total = lost = 0.0
    for k, new in enumerate((total, lost, parts)):
        remember(chain, slot, column + k * stride, new)


def _sum_and_error(a: float, b: float) -> tuple[float, float]:
    """Knuth's two-sum."""
    total = a + b
    if not math.isfinite(total):
        return total, 0.0
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)
