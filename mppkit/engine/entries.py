"""Compiled: the entries that wrap each kind of part.

An interaction's entry adds to `chain.change` what the statistics gain when one object, `chain.subject`,
is added (`chain.sign` is 1) or removed (-1). A move is a sequence of such changes.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mppkit.engine.grid import gather
from mppkit.engine.primitives import as_floats, unpack

# Contributions are rounded to this grain, so that adding and taking away leaves no residue in a total.
_GRAIN = 2.0**40


def _add_each(into: Any, part: Any, values: Any, sign: float) -> None:
    if len(values) != part.size:
        raise ValueError("its statistic must return one value for each of its coefficients")
    for k in range(len(values)):
        into[part.offset + k] += sign * values[k]


def _add_indexed(into: Any, part: Any, values: Any, sign: float) -> None:
    if len(values) != 2 or not 0 <= values[0] < part.size:
        raise ValueError("its statistic must return the index of one of its coefficients, and a value")
    into[part.offset + int(values[0])] += sign * values[len(values) - 1]


def _adder(indexed: bool) -> Callable:
    return _add_indexed if indexed else _add_each


def _within(a: Any, b: Any, reach: float) -> bool:
    return (b.x - a.x) ** 2 + (b.y - a.y) ** 2 <= reach * reach


def unary_entry(statistic: Callable, indexed: bool) -> Callable:
    add = _adder(indexed)

    def entry(chain: Any, part: Any) -> float:
        value = statistic(chain.move.objects[chain.subject], *unpack(part.arguments))
        add(chain.memory[chain.subject], part, as_floats(value), 1.0)
        return 0.0

    return entry


def pair_entry(statistic: Callable, indexed: bool) -> Callable:
    add = _adder(indexed)

    def entry(chain: Any, part: Any) -> float:
        a, found = chain.move.objects[chain.subject], chain.move.found
        for k in range(chain.n_neighbours):
            if _within(a, found[k], part.reach):
                add(
                    chain.change, part, as_floats(statistic(a, found[k], *unpack(part.arguments))), chain.sign
                )
        return 0.0

    return entry


def local_entry(statistic: Callable, indexed: bool) -> Callable:
    add = _adder(indexed)

    def entry(chain: Any, part: Any) -> float:
        a = chain.move.objects[chain.subject]
        chain.move.n_found = chain.n_neighbours
        start = gather(chain.move, a.x, a.y, part.reach, chain.n_gone, chain.n_come)
        neighbours = chain.move.found[start : chain.move.n_found]
        note_crowd(chain, len(neighbours), part.reach)
        add(chain.change, part, as_floats(statistic(a, neighbours, *unpack(part.arguments))), chain.sign)
        return 0.0

    return entry


def note_crowd(chain: Any, n_neighbours: int, reach: float) -> None:
    if n_neighbours > chain.crowd and reach < math.inf:
        chain.crowd = n_neighbours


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


def neighbourhood_entry(statistic: Callable, indexed: bool, contribution: Callable, totals: int) -> Callable:
    add = _adder(indexed)
    read = _one_total if totals == 1 else _all_totals

    def count(chain: Any, part: Any, a: Any, sign: float) -> None:
        total = read(chain, part, a.slot)
        add(chain.change, part, as_floats(statistic(a, total, *unpack(part.arguments))), sign)

    def entry(chain: Any, part: Any) -> float:
        a, found = chain.move.objects[chain.subject], chain.move.found
        for k in range(chain.n_neighbours):
            b = found[k]
            if not _within(a, b, part.reach):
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


def kernel_entry(propose: Callable) -> Callable:
    def entry(move: Any, part: Any) -> float:
        return as_floats(propose(move, *unpack(part.arguments)))[0]

    return entry


def derive_entry(derive: Callable) -> Callable:
    def entry(move: Any, part: Any) -> float:
        a = move.objects[move.target] if move.target >= 0 else move.found[-1 - move.target]
        derive(a, *unpack(part.arguments))
        return 0.0

    return entry
