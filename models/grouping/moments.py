"""The paper's similarity on one or two features, in time linear in the number of elements.

Each feature's factor is smooth, so it is interpolated on a few nodes. A cluster is then a small matrix
of moments, and the sum over tuples a contraction of that matrix with the factors' values on the nodes.
Tuples that repeat an element are sums of lower order, taken out by inclusion and exclusion.
"""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from mppkit.models.grouping.spread import profile

EXACT = 1e-9  # the interpolation error that leaves equation 4 right to 1e-8 at the paper's temperature
SKETCH = 1e-4  # the interpolation error that is enough while cooling
PANEL = 0.5  # in a feature's units
PANEL_POINTS = 14  # so many Chebyshev points pin the profile down over one panel
MAX_PANELS = 120
MAX_CONTRACTION = 3e8  # nodes ** (order + 1)
BLOCK = 2048  # elements at a time, to stay in the processor's cache

Repeats = tuple[int, ...]  # how often each distinct element stands in a tuple; the element i comes last


class Basis(NamedTuple):
    """Interpolation for one feature: f(x_i) is f(nodes) @ weights[:, i], to within `error`."""

    nodes: np.ndarray
    weights: np.ndarray
    error: float


def interpolate(values: np.ndarray, order: int, tolerance: float) -> Basis | None:
    """Choose nodes by cross approximation, so that an outlier costs one node, however far it lies."""
    points = _test_points(values)
    if points is None:
        return None
    shapes = _shapes(points, order)
    table = _sections(points, shapes, order)
    residual = table.copy()
    rows: list[int] = []
    columns: list[int] = []
    while True:
        row, column = divmod(int(np.abs(residual).argmax()), residual.shape[1])
        error = abs(residual[row, column])
        if error <= tolerance or (len(rows) + 1) ** (order + 1) > MAX_CONTRACTION:
            break
        residual -= np.outer(residual[:, column], residual[row] / residual[row, column])
        rows.append(row)
        columns.append(column)
    sections = _sections(values, shapes[:, columns], order)
    weights = np.linalg.solve(table[np.ix_(rows, columns)].T, sections.T)
    return Basis(points[rows], np.ascontiguousarray(weights), float(error))


def _test_points(values: np.ndarray) -> np.ndarray | None:
    """Choose points that stand for all values: Chebyshev points where they crowd, and else the values."""
    values = np.unique(values)
    panels = np.split(values, np.flatnonzero(np.diff(values // PANEL)) + 1)
    if len(panels) > MAX_PANELS:
        return None
    spacing = (1 - np.cos(np.linspace(0, np.pi, PANEL_POINTS))) / 2
    points = []
    for panel in panels:
        is_crowded = len(panel) > PANEL_POINTS
        points.append(panel[0] + np.ptp(panel) * spacing if is_crowded else panel)
    return np.concatenate(points)


def _shapes(points: np.ndarray, order: int) -> np.ndarray:
    """List what one element may see of a tuple: its own repeats, and the others' mean and sum of squares."""
    means = np.unique(np.round(points * 8)[:, None] + np.arange(-16, 17)) / 8
    means = np.unique(means.clip(points[0], points[-1]))
    leverage = [m * (order - m) / order for m in range(1, order // 2 + 1)]
    squares = [0.0] if order == 2 else (order - 1) * np.array([0, 0.2, 0.5, 1, 1.6, 2.4])
    return np.array(np.meshgrid(leverage, means, squares)).reshape(3, -1)


def _sections(values: np.ndarray, shapes: np.ndarray, order: int) -> np.ndarray:
    """Give the profile of each value in each shape of tuple, with a row for each value."""
    leverage, mean, squares = shapes
    return profile(leverage * np.square(values[:, None] - mean) + squares, order)


@cache
def _inclusion_exclusion(order: int) -> dict[Repeats, int]:
    """Write the sum over distinct tuples as a signed sum of free sums, one for each way of tying places."""
    ways: dict[Repeats, int] = {(1,): 1}
    for _ in range(order - 1):
        grown: Counter[Repeats] = Counter()
        for repeats, count in ways.items():
            grown[(1, *repeats)] += count
            for place, size in enumerate(repeats):
                tied = (*repeats[:place], size + 1, *repeats[place + 1 :])
                grown[(*sorted(tied[:-1]), tied[-1])] -= size * count
        ways = dict(grown)
    return ways


def _core(nodes: np.ndarray, repeats: Repeats) -> np.ndarray:
    """Give one feature's factor on every tuple of nodes."""
    axes = np.ix_(*[nodes] * len(repeats))
    mean = sum(m * x for m, x in zip(repeats, axes, strict=True)) / sum(repeats)
    squares = sum(m * np.square(x - mean) for m, x in zip(repeats, axes, strict=True))
    core = profile(np.asarray(squares), sum(repeats))
    return np.where(core < 1e-30, 0, core)  # subnormal numbers would slow every product


def _symmetry(nodes: int, repeats: Repeats) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sort tuples of nodes into kinds that differ only by swaps between places of equal repeats.

    Returns the flat index of one tuple of each kind, each tuple's kind, and the size of each kind.
    """
    shape = (nodes,) * len(repeats)
    tuples = np.indices(shape).reshape(len(repeats), -1)
    for size in set(repeats):
        places = np.equal(repeats, size)
        tuples[places] = np.sort(tuples[places], axis=0)
    return np.unique(np.ravel_multi_index(tuple(tuples), shape), return_inverse=True, return_counts=True)


class Cores(NamedTuple):
    """Both features' factors as matrices, without the rows that symmetry repeats."""

    first: np.ndarray  # a column for each node of the first place
    unfold: np.ndarray  # restores its rows
    second: np.ndarray  # a column for each node of the last place; a row counts for all of its kind
    fold: np.ndarray  # the rows that it kept

    @classmethod
    def of(cls, first: np.ndarray, second: np.ndarray, repeats: Repeats) -> "Cores":
        kept, unfold, _ = _symmetry(len(first), repeats[1:])
        fold, _, counts = _symmetry(len(second), repeats[:-1])
        opening = _core(first, repeats).reshape(len(first), -1).T[kept]
        closing = _core(second, repeats).reshape(-1, len(second))[fold] * counts[:, None]
        return cls(opening, unfold, closing, fold)

    def contract(self, moments: list[np.ndarray]) -> np.ndarray:
        """Sum over every place but the last, each with its own matrix of moments."""
        nodes = len(moments[0])
        partial = (self.first @ moments[0]).take(self.unfold, axis=0)
        for moment in moments[1:]:
            partial = partial.reshape(nodes, -1).T @ moment
        return partial.reshape(nodes, -1).take(self.fold, axis=1) @ self.second


@dataclass(frozen=True)
class Moments:
    """A route to s(C; i) from the interpolation weights of two features."""

    standard: np.ndarray
    order: int
    first: np.ndarray
    second: np.ndarray
    cores: dict[Repeats, Cores]
    error: float
    sample: int = 0

    @classmethod
    def of(cls, standard: np.ndarray, order: int, tolerance: float, allowed: float) -> "Moments | None":
        """Aim at `tolerance`, and give up if the nodes that are affordable leave more than `allowed`."""
        bases = []
        for column in standard.T:
            basis = interpolate(column, order, tolerance)
            if basis is None or basis.error > allowed:
                return None
            bases.append(basis)
        error = max((basis.error for basis in bases), default=0.0)
        constant = Basis(np.zeros(1), np.ones((1, len(standard))), 0.0)
        first, second = [*bases, constant, constant][:2]
        tied = [repeats for repeats in _inclusion_exclusion(order) if len(repeats) > 1]
        cores = {repeats: Cores.of(first.nodes, second.nodes, repeats) for repeats in tied}
        # In a cluster of one element, the errors of all order! free sums can add up.
        return cls(standard, order, first.weights, second.weights, cores, error * math.factorial(order))

    def sketch(self, elements: np.ndarray) -> "Moments":
        """Make a rougher route for some of the elements. It has a few digits only, and so fewer nodes."""
        sketch = self.of(self.standard[elements], self.order, SKETCH, np.inf)
        assert sketch is not None  # fewer elements need no more panels
        return sketch

    def expected(self, within: np.ndarray) -> np.ndarray:
        powers = np.cumprod(np.broadcast_to(within, (self.order - 1, *within.shape)), axis=0)
        blocks = [slice(start, start + BLOCK) for start in range(0, within.shape[1], BLOCK)]
        all_tied = (self.order,)
        total = _inclusion_exclusion(self.order)[all_tied] * powers[-1]  # s(i, ..., i) is 1
        for cluster, row in enumerate(total):
            own = powers[:, cluster]
            moments = np.zeros((len(own), len(self.first), len(self.second)))
            for block in blocks:
                moments += (self.first[:, block] * own[:, None, block]) @ self.second[:, block].T
            fields = self._fields(moments)
            for block in blocks:
                values = np.einsum("mki,ki->mi", fields @ self.second[:, block], self.first[:, block])
                row[block] += values[0] + (values[1:] * own[:-1, block]).sum(axis=0)
        return total

    def _fields(self, moments: np.ndarray) -> np.ndarray:
        """Give on the nodes the sum over the other elements, for each number of repeats of the element i."""
        fields = np.zeros_like(moments)
        for repeats, cores in self.cores.items():
            field = cores.contract([moments[size - 1] for size in repeats[:-1]])
            fields[repeats[-1] - 1] += _inclusion_exclusion(self.order)[repeats] * field
        return fields
