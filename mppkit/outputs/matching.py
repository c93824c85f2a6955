"""Which objects of different draws are the same one.

Rows are formed at the densest place first, and each takes at most one object from a draw. A row reaches as
far as objects turn up, in the draws that have not yet given it one, more often than chance would have them.
So no tolerance need be set. Rows that overlap then trade objects, until each has those most like it.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from mppkit.compiler.bundle import Bundle
from mppkit.loops import filling_loop
from mppkit.outputs.gathering import LEAST_PROBABILITY, gathered_rows
from mppkit.outputs.neighbours import short_way
from mppkit.parts import Bounds

SEED_DRAWS = 24  # rows begin at the objects of about this many draws
SEED_NEIGHBOURS = 4  # the distance to this neighbour says how dense a place is
TRADES = 3  # rounds of exchanges between rows


@dataclass(frozen=True)
class Stack:
    """The objects of many draws, one draw after another.

    Attributes:
        columns: the objects' positions and marks. Integers are categories. An object has NaN, or -1 among
            integers, in a column that its kind lacks.
        counts: the number of objects in each draw.
        bounds: the window's.
        periods: the period of each column that wraps round.
        starts: where such a mark's values begin, if not at 0. An axis begins at its lower bound.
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
    if len(table) > 1:
        for _ in range(TRADES):
            space.trade(table)
    return table[(table >= 0).sum(axis=1) >= LEAST_PROBABILITY * space.n_draws]


def wrapped(gaps: np.ndarray, period: np.ndarray | float) -> np.ndarray:
    """Differences the short way round. A period of 0 is none."""
    if not np.any(period):
        return gaps
    return gaps - period * np.round(gaps / np.where(period, period, np.inf))


def _features(stack: Stack) -> Iterator[tuple[np.ndarray, float]]:
    """The values and the period of each number by which objects are matched. The position comes first."""
    for axis, low in zip(stack.axes, stack.bounds[::2], strict=True):
        yield stack.columns[axis] - np.float64(low), stack.periods.get(axis, 0.0)
    for name, values in stack.columns.items():
        if name in stack.axes or not np.ptp(values) > 0:  # a mark that is constant, or that some kind lacks
            continue
        period = stack.periods.get(name, 0.0)
        if values.dtype.kind in "iu":  # a category is matched by its bits
            for bit in range(int(values.max()).bit_length()):
                yield values >> bit & 1, 0.0
        elif values.min() > 0 and not period:
            yield np.log(values), 0.0
        else:
            yield values, period


class _Space:
    """Positions and then marks, each in units of how much an object usually varies between draws."""

    def __init__(self, stack: Stack) -> None:
        self.n_draws = len(stack.counts)
        self.axes = len(stack.axes)
        self.draw = np.repeat(np.arange(self.n_draws), stack.counts)
        low, high = np.reshape(stack.bounds, (-1, 2)).T
        features = list(_features(stack))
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
        # The remainder is taken twice, since that of a tiny negative number rounds to the period itself.
        return KDTree(np.where(periods, points % whole % whole, points), 32, boxsize=periods)

    def _usual_changes(self, counts: np.ndarray, sides: np.ndarray) -> np.ndarray:
        """How much each feature usually differs between an object and the nearest one half the run away."""
        ends = np.cumsum(counts)
        occupied = np.flatnonzero(counts)
        gaps = []
        for k in np.unique(np.linspace(0, len(occupied) - 1, 6).astype(int)):
            pair = occupied[k], occupied[k - len(occupied) // 2]
            ours, theirs = (self.points[ends[draw] - counts[draw] : ends[draw]] for draw in pair)
            _, nearest = self._tree(theirs[:, : self.axes]).query(ours[:, : self.axes])
            gaps.append(np.abs(wrapped(ours - theirs[nearest], self.periods)))
        usual = np.median(np.concatenate(gaps), axis=0)
        # A feature that usually does not change gets a small share of its range.
        fallback = np.r_[np.full(self.axes, 1e-3 * sides.max()), self.points[:, self.axes :].std(axis=0) / 4]
        return np.where(usual > 0, usual, np.where(fallback > 0, fallback, 1))

    def seeds(self) -> np.ndarray:
        """The objects of some draws, from the densest place down."""
        sample = self.sample if len(self.sample) else np.arange(len(self.draw))
        distances = self._tree(self.points[sample]).query(self.points[sample], [SEED_NEIGHBOURS + 1])[0]
        return sample[np.argsort(distances[:, 0], kind="stable")]

    def trade(self, table: np.ndarray) -> None:
        """In each draw, let two neighbouring rows exchange what they have if that suits both together."""
        counts = (table >= 0).sum(axis=1).clip(1)
        moments = np.zeros((2, len(table), len(self.periods)))
        _fill_moments(moments, table, self.points, self.periods)
        centres = moments[0]
        variances = np.maximum(moments[1], 0) + 1 / counts[:, None]
        log_odds_present = np.log(counts / (1.05 * self.n_draws - counts))
        rows = Bundle(
            points=self.points,
            periods=self.periods,
            centres=centres,
            variances=variances,
            log_odds_at_centre=log_odds_present - np.log(variances).sum(axis=1) / 2,
        )
        _exchange(table, self._neighbouring_rows(centres, variances), rows)

    def _neighbouring_rows(self, centres: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """The (pairs, 2) rows that are within a few standard deviations of each other, each pair once."""
        positions = centres[:, : self.axes]
        spread = np.sqrt(variances[:, : self.axes].sum(axis=1))
        distances, others = self._tree(positions).query(positions, min(4, len(positions)))
        row, k = np.nonzero(distances < 4 * (spread[:, None] + spread[others]))
        pairs = np.unique(np.sort([row, others[row, k]], axis=0), axis=1)
        return np.ascontiguousarray(pairs[:, pairs[0] != pairs[1]].T)


@filling_loop
def _exchange(table: np.ndarray, pairs: np.ndarray, rows: Bundle) -> None:
    for k in range(len(pairs)):
        a, b = pairs[k, 0], pairs[k, 1]
        for draw in range(table.shape[1]):
            ours, theirs = table[a, draw], table[b, draw]
            if_exchanged = _log_odds(rows, a, theirs) + _log_odds(rows, b, ours)
            if_kept = _log_odds(rows, a, ours) + _log_odds(rows, b, theirs)
            if if_exchanged > if_kept:
                table[a, draw], table[b, draw] = theirs, ours


def _log_odds(rows: Bundle, row: int, member: int) -> float:
    """The log odds of a row having this object, by Student's t distribution, against its having none."""
    if member < 0:
        return 0.0
    n_features = len(rows.periods)
    square = 0.0
    for k in range(n_features):
        gap = short_way(rows.points[member, k] - rows.centres[row, k], rows.periods[k])
        square += gap**2 / rows.variances[row, k]
    return rows.log_odds_at_centre[row] - (3 + n_features / 2) * math.log(1 + square / 4)


@filling_loop
def _fill_moments(moments: np.ndarray, table: np.ndarray, points: np.ndarray, periods: np.ndarray) -> None:
    """Each row's centre and variances. They come from the gaps to one member, since some may wrap round."""
    for row in range(len(table)):
        count = 0
        last = 0
        for member in table[row]:
            if member >= 0:
                count += 1
                last = max(last, member)
        for k in range(len(periods)):
            shift = 0.0
            square = 0.0
            for member in table[row]:
                if member >= 0:
                    gap = short_way(points[member, k] - points[last, k], periods[k])
                    shift += gap / count
                    square += gap * gap / count
            moments[0, row, k] = points[last, k] + shift
            moments[1, row, k] = square - shift**2
