"""Terms in which each object counts by a total over its neighbours."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from mppkit.compiler.primitives import as_floats, unpack
from mppkit.engine.entries import Binding, adder, within
from mppkit.terms.base import Reach, Term, term_from

UNSIGNED_INDICES = True
# Contributions are rounded to this grain, so that adding and taking away leaves no residue in a total.
_GRAIN = 2.0**40


class NeighbourhoodTerm(Term, abstract=True):
    """The sum of `statistic(a, total, ...)`, where `total` sums the neighbours' `contribution(a, b, ...)`.

    With `totals` above 1, a contribution is a tuple of that length and `total` is an array.
    """

    statistic: ClassVar[Callable[..., Any]]
    contribution: ClassVar[Callable[..., Any]]
    totals: ClassVar[int] = 1

    def binding(self) -> Binding:
        entry = neighbourhood_entry(self.statistic, self.indexed, self.contribution, self.totals)
        functions = {"arguments": (self.statistic, 2), "contribution_arguments": (self.contribution, 2)}
        return Binding(entry, functions, totals=self.totals)


def neighbourhood_term(contribution: Callable, *, reach: Reach, totals: int = 1) -> Callable[[Callable], Any]:
    """A term from `statistic(a, total, ...)`, with `total` the neighbours' `contribution(a, b, ...)`."""
    members = {"contribution": staticmethod(contribution), "totals": totals}
    return lambda statistic: term_from(NeighbourhoodTerm, statistic, 2, reach, **members)


def neighbourhood_entry(statistic: Callable, indexed: bool, contribution: Callable, totals: int) -> Callable:
    add = adder(indexed)
    read = _one_total if totals == 1 else _all_totals

    def count(chain: Any, part: Any, a: Any, sign: float) -> None:
        total = read(chain, part, a.slot)
        add(chain.change, part, as_floats(statistic(a, total, *unpack(part.arguments))), sign)

    def entry(chain: Any, part: Any) -> float:
        a, found = chain.move.objects[chain.subject], chain.move.found
        for k in range(chain.n_neighbours):
            b = found[k]
            if not within(a, b, part.reach):
                continue
            to_b = as_floats(contribution(b, a, *unpack(part.contribution_arguments)))
            if not _is_zero(to_b):
                count(chain, part, b, -1.0)
                _shift_totals(chain, part, b.slot, to_b, True)
                count(chain, part, b, 1.0)
            if chain.sign > 0:
                to_a = as_floats(contribution(a, b, *unpack(part.contribution_arguments)))
                _shift_totals(chain, part, a.slot, to_a, False)
        count(chain, part, a, chain.sign)
        return 0.0

    return entry


def _one_total(chain: Any, part: Any, slot: int) -> Any:
    return chain.memory[slot, part.column]


def _all_totals(chain: Any, part: Any, slot: int) -> Any:
    return chain.memory[slot, part.column : part.column + part.totals]


def _is_zero(values: Any) -> bool:
    zero = True
    for value in values:
        zero &= value == 0.0
    return zero


def _shift_totals(chain: Any, part: Any, slot: int, values: Any, undoable: bool) -> None:
    if len(values) != part.totals:
        raise ValueError("its contribution must return as many values as its `totals` says")
    for k in range(len(values)):
        column = part.column + k
        if undoable:
            if chain.n_undo == len(chain.undo):
                raise ValueError("an object has too many neighbours")
            undo = chain.undo[chain.n_undo]
            undo.slot, undo.column, undo.value = slot, column, chain.memory[slot, column]
            chain.n_undo += 1
        chain.memory[slot, column] += chain.sign * np.rint(values[k] * _GRAIN) / _GRAIN
