"""Terms in which each object counts by a total over its neighbours."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

from mppkit.compiler.primitives import as_floats, reals, unpack
from mppkit.engine.changes import remember
from mppkit.engine.entries import Binding, adder, within
from mppkit.parts import SceneView
from mppkit.terms.base import Reach, Term, term_from

UNSIGNED_INDICES = True


class NeighbourhoodTerm(Term, abstract=True):
    """The sum of `statistic(a, total, ...)`, where `total` sums the neighbours' `contribution(a, b, ...)`.

    With `totals` above 1, a contribution is a tuple of that length and `total` is an array.
    """

    statistic: ClassVar[Callable[..., Any]]
    contribution: ClassVar[Callable[..., Any]]
    totals: ClassVar[int] = 1

    def range_of_influence(self, scene: SceneView) -> float:
        return 2 * scene.reach_of(self)

    def chain_binding(self, scene: SceneView) -> Binding:
        statistic = self.statistic_for(scene)
        entry = neighbourhood_entry(statistic, self.indexed, self.contribution, self.totals)
        functions = {"arguments": (statistic, 2), "contribution_arguments": (self.contribution, 2)}
        return Binding(entry, functions, memory=3 * self.totals)


def neighbourhood_term(
    contribution: Callable, *, reach: Reach, totals: int = 1, is_data: bool | None = None
) -> Callable[[Callable], Any]:
    """A term from `statistic(a, total, ...)`, with `total` the neighbours' `contribution(a, b, ...)`."""
    members = {"contribution": staticmethod(contribution), "totals": totals, "is_data": is_data}
    return lambda statistic: term_from(NeighbourhoodTerm, statistic, 2, reach, **members)


def neighbourhood_entry(statistic: Callable, indexed: bool, contribution: Callable, totals: int) -> Callable:
    """An object's memory holds its totals, then what rounding took from each, then their numbers of parts."""
    add = adder(indexed)
    read = _one_total if totals == 1 else _all_totals

    def count(chain: Any, part: Any, a: Any, sign: float) -> None:
        total = read(chain.memory[a.slot], part.column, totals)
        add(chain.change, part, statistic(a, total, *unpack(part.arguments)), sign)

    def shift(chain: Any, part: Any, slot: int, given: Any) -> None:
        values = as_floats(given)
        if len(values) != totals:
            raise ValueError("its contribution must return as many values as its `totals` says")
        for k in range(totals):
            column, value = part.column + k, chain.sign * values[k]
            if len(reals(given)) == 1:  # integers add up exactly
                remember(chain, slot, column, chain.memory[slot, column] + value)
            elif value != 0.0:
                _add_exactly(chain, slot, column, totals, value)

    def entry(chain: Any, part: Any) -> float:
        a, found = chain.move.objects[chain.subject], chain.move.found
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


def _one_total(memory: Any, column: int, totals: int) -> Any:
    return memory[column]


def _all_totals(memory: Any, column: int, totals: int) -> Any:
    return memory[column : column + totals]


def _is_zero(values: Any) -> bool:
    zero = True
    for value in values:
        zero &= value == 0.0
    return zero


def _add_exactly(chain: Any, slot: int, column: int, stride: int, value: float) -> None:
    """Sum in twice a float's digits, so that a total is its parts' rounded sum whatever came and went."""
    memory, parts = chain.memory[slot], chain.memory[slot, column + 2 * stride] + chain.sign
    total, lost = _sum_and_error(memory[column], value)
    total, lost = _sum_and_error(total, lost + memory[column + stride]) if parts else (0.0, 0.0)
    for k, new in enumerate((total, lost, parts)):
        remember(chain, slot, column + k * stride, new)


def _sum_and_error(a: float, b: float) -> tuple[float, float]:
    """Knuth's two-sum."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b) if math.isfinite(total) else 0.0
