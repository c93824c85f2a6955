"""Which objects of different draws are the same one.

Rows are formed at the densest place first, and each takes at most one object from a draw. A row reaches as
far as objects turn up, in the draws that have not yet given it one, more often than chance would have them.
So no length need be known. Rows that overlap then trade objects until each has those that are most like it.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from mppkit.compiler.bundle import Bundle
from mppkit.loops import filling_loop
from mppkit.outputs.gathering import LEAST_PROBABILITY, gathered_rows
from mppkit.outputs.neighbours import short_way
from mppkit.parts import Bounds

SEED_DRAWS, SEED_NEIGHBOURS = 24, 4
TRADES = 3


@dataclass(frozen=True)
class Stack:
    """The objects of many draws. `periods` names the columns that wrap round; integers are categories.

    Such a column's values begin at its axis's lower bound, at its entry in `starts`, or else at 0. An object
    has NaN in a column that its kind lacks, or -1 among integers.
    """

    columns: Mapping[str, np.ndarray]
    counts: np.ndarray
    bounds: Bounds
    periods: Mapping[str, float]
    starts: Mapping[str, float] = field(default_factory=dict)

    @property
    def axes(self) -> str:
        return "xyz"[: len(self.bounds) // 2]


def match_draws(stack: Stack) -> np.ndarray:
    """(rows, draws): the index in the stack of each row's object in each draw, or -1."""
    if not stack.counts.any():
        return np.empty((0, len(stack.counts)), int)
    space = _Space(stack)
    table = gathered_rows(space.points, space.periods, space.sides, stack.counts, space.seeds())
    for _ in range(TRADES if len(table) > 1 else 0):
        space.trade(table)
    return table[(table >= 0).sum(axis=1) >= LEAST_PROBABILITY * space.n_draws]


def wrapped(gaps: np.ndarray, period: np.ndarray | float) -> np.ndarray:
    """Differences the short way round. A period of 0 is none."""
    return gaps - period * np.round(gaps / np.where(period, period, np.inf)) if np.any(period) else gaps


class _Space:
    """Positions and then marks, each in units of how much an object usually varies between draws."""

    def __init__(self, stack: Stack) -> None:
        self.n_draws, self.axes = len(stack.counts), len(stack.axes)
        self.draw = np.repeat(np.arange(self.n_draws), stack.counts)
        low, high = np.reshape(stack.bounds, (-1, 2)).T
        features = [
            (stack.columns[a] - end, stack.periods.get(a, 0.0))
            for a, end in zip(stack.axes, low, strict=True)
        ]
        for name, values in stack.columns.items():
            if name in stack.axes or not np.ptp(values) > 0:  # or some kind lacks it
                continue
            if values.dtype.kind in "iu":  # the bits of a category
                features += [(values >> bit & 1, 0.0) for bit in range(int(values.max()).bit_length())]
            else:
                period = stack.periods.get(name, 0.0)
                features.append((np.log(values) if values.min() > 0 and not period else values, period))
        self.points = np.column_stack([values for values, _ in features]).astype(float, copy=False)
        self.periods = np.array([period for _, period in features], float)
        self.sample = np.flatnonzero(self.draw % max(self.n_draws // SEED_DRAWS, 1) == 0)
        scales = self._usual_changes(stack.counts, high - low)
        self.points /= scales
        self.periods /= scales
        self.sides = (high - low) / scales[: self.axes]

    def _tree(self, points: np.ndarray) -> KDTree:
        periods = self.periods[: points.shape[1]]
        if not periods.any():
            return KDTree(points, 32, balanced_tree=False, compact_nodes=False)
        whole = np.where(periods, periods, 1)
        return KDTree(np.where(periods, points % whole % whole, points), 32, boxsize=periods)

    def _usual_changes(self, counts: np.ndarray, sides: np.ndarray) -> np.ndarray:
        """From objects to the nearest in a draw half the run away."""
        ends, held, gaps = np.cumsum(counts), np.flatnonzero(counts), []
        for k in np.unique(np.linspace(0, len(held) - 1, 6).astype(int)):
            pair = held[k], held[k - len(held) // 2]
            ours, theirs = (self.points[ends[draw] - counts[draw] : ends[draw]] for draw in pair)
            nearest = self._tree(theirs[:, : self.axes]).query(ours[:, : self.axes])[1]
            gaps.append(np.abs(wrapped(ours - theirs[nearest], self.periods)))
        usual = np.median(np.concatenate(gaps), axis=0)
        spans = np.r_[np.full(self.axes, 1e-3 * sides.max()), self.points[:, self.axes :].std(axis=0) / 4]
        return np.where(usual > 0, usual, np.where(spans > 0, spans, 1))

    def seeds(self) -> np.ndarray:
        """The objects of some draws, from the densest place down."""
        sample = self.sample if len(self.sample) else np.arange(len(self.draw))
        distances = self._tree(self.points[sample]).query(self.points[sample], [SEED_NEIGHBOURS + 1])[0]
        return sample[np.argsort(distances[:, 0], kind="stable")]

    def trade(self, table: np.ndarray) -> None:
        """In each draw, let two neighbouring rows exchange what they have if that suits both together."""
        counts = (table >= 0).sum(axis=1).clip(1)
        centres, variances = moments = np.zeros((2, len(table), len(self.periods)))
        _fill_moments(moments, table, self.points, self.periods)
        variances = np.maximum(variances, 0) + 1 / counts[:, None]
        bonus = np.log(counts / (1.05 * self.n_draws - counts)) - np.log(variances).sum(axis=1) / 2

        at, spread = centres[:, : self.axes], np.sqrt(variances[:, : self.axes].sum(axis=1))
        distances, others = self._tree(at).query(at, min(4, len(at)))
        a, k = np.nonzero(distances < 4 * (spread[:, None] + spread[others]))
        pairs = np.unique(np.sort([a, others[a, k]], axis=0), axis=1)
        pairs = pairs[:, pairs[0] != pairs[1]]
        rows = Bundle(
            points=self.points, periods=self.periods, centres=centres, variances=variances, bonus=bonus
        )
        _exchange(table, np.ascontiguousarray(pairs.T), rows)


@filling_loop
def _exchange(table: np.ndarray, pairs: np.ndarray, rows: Any) -> None:
    for k in range(len(pairs)):
        a, b = pairs[k, 0], pairs[k, 1]
        for draw in range(table.shape[1]):
            ours, theirs = table[a, draw], table[b, draw]
            if _suits(rows, a, theirs) + _suits(rows, b, ours) > _suits(rows, a, ours) + _suits(
                rows, b, theirs
            ):
                table[a, draw], table[b, draw] = theirs, ours


def _suits(rows: Any, row: int, member: int) -> float:
    """The log odds of a row having this object, by Student's law, against its having none."""
    if member < 0:
        return 0.0
    square, features = 0.0, len(rows.periods)
    for k in range(features):
        square += (
            short_way(rows.points[member, k] - rows.centres[row, k], rows.periods[k]) ** 2
            / rows.variances[row, k]
        )
    return rows.bonus[row] - (3 + features / 2) * math.log(1 + square / 4)


@filling_loop
def _fill_moments(moments: np.ndarray, table: np.ndarray, points: np.ndarray, periods: np.ndarray) -> None:
    """Each row's centre and variances. They come from the gaps to one member, since some may wrap round."""
    for row in range(len(table)):
        count, last = 0, 0
        for member in table[row]:
            count, last = count + (member >= 0), max(last, member)
        for k in range(len(periods)):
            shift = square = 0.0
            for member in table[row]:
                if member >= 0:
                    gap = short_way(points[member, k] - points[last, k], periods[k])
                    shift, square = shift + gap / count, square + gap * gap / count
            moments[0, row, k], moments[1, row, k] = points[last, k] + shift, square - shift**2
