"""What the observed objects of one pattern, and dummy points among them, add to a model's statistics."""

import math

import numpy as np

from mppkit.engine.chain import Chain
from mppkit.fitting.dummies import Dummies, MarkedDummies, chunks, rounded_up
from mppkit.fitting.edge import Edge
from mppkit.fitting.pattern import Pattern
from mppkit.parts import Bounds
from mppkit.scene import Scene

BLOCKS = 8  # each refinement comes in blocks, whose disagreement measures the quadrature's error
HASH_BITS = 16
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio


def energies(changes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Minus the log intensity of each row of statistics. It is infinite for a row that is not allowed."""
    finite = np.isfinite(weights)
    with np.errstate(invalid="ignore"):
        totals = changes @ np.where(finite, weights, 0.0)
    totals[~np.isfinite(totals)] = math.inf
    for column in np.flatnonzero(~finite):
        totals[changes[:, column] != 0] = math.inf
    return totals


class Quadrature:
    """One pattern with its dummy points.

    Rows of statistics follow `scene.statistic_names`, and then the edge's covariates.

    Attributes:
        used: the indices of the objects in the edge's region.
        changes: what each object adds, given all the others.
        observed: the rows of `changes` of the objects that are used.
        rows: the distinct rows of the allowed dummy points.
        counts: how many dummy points have each of those rows.
        groups: the group of marks of each of those rows.
        blocks: the block of each row of the last refinement.
        tried: how many dummy points of each group lay in the region, allowed or not.
        forbidding: the statistics that were infinite for some dummy point.
        group_firsts: in a conditional fit, the index among the used objects of the first of each group.
        group_sizes: in a conditional fit, the number of used objects in each group.
    """

    def __init__(self, scene: Scene, pattern: Pattern, edge: Edge, conditional: bool) -> None:
        self.scene = scene
        self.pattern = pattern
        self.edge = edge
        self.conditional = conditional
        self.chain = Chain(scene, 0).insert(pattern.objects)
        self.used = np.flatnonzero(edge.region.holds(pattern.objects))
        self.changes = edge.with_covariates(-self.chain.removing(), pattern.objects)
        self.observed = self.changes[self.used]
        self.dummies = self.dummies_in(edge.region.bounds)
        if isinstance(self.dummies, MarkedDummies):
            self.group_firsts = self.dummies.firsts
            self.group_sizes = self.dummies.sizes

        # In a conditional fit each object is a quadrature point for its own marks too. That removes the bias
        # of the logarithm of a short sum.
        self._n_observed_rows = len(self.used) if conditional else 0
        self.rows = self.observed[: self._n_observed_rows]
        self.counts = np.ones(self._n_observed_rows)
        self.groups = self.dummies.groups(0, self._n_observed_rows)
        self.tried = np.bincount(self.groups, minlength=1).astype(float)
        self.n_dummies = 0
        n_columns = self.changes.shape[1]
        self.forbidding = np.zeros(n_columns, bool)
        self._key_factors = np.random.default_rng(0).uniform(1, 2, n_columns)

    def dummies_in(self, bounds: Bounds) -> Dummies:
        kind = self.scene.model.object
        if self.conditional:
            return MarkedDummies(kind, bounds, self.pattern.objects[self.used])
        return Dummies(kind, bounds)

    def adding(self, dummies: np.ndarray) -> np.ndarray:
        """What each dummy point alone would add to the pattern's statistics."""
        return self.edge.with_covariates(self.chain.adding(dummies), dummies)

    @property
    def group_rows(self) -> np.ndarray:
        """In a conditional fit, the observed row of the first object of each group."""
        return self.observed[self.group_firsts]

    @property
    def area(self) -> float:
        """The region's area, by the share of the dummy points that lay in it."""
        return self.edge.region.area * (self.tried.sum() - self._n_observed_rows) / self.n_dummies

    def mass(self) -> np.ndarray:
        """The part of the region that each row stands for: an area or, in a conditional fit, a share."""
        if self.conditional:
            return self.counts / self.tried[self.groups]
        return self.counts * self.edge.region.area / self.n_dummies

    def refine(self, total: float, constraints: np.ndarray) -> None:
        """Extend the quadrature to about `total` dummy points."""
        first = self.n_dummies
        self.block_size = rounded_up((total - first) / BLOCKS, self.dummies.strata)
        self.n_dummies += BLOCKS * self.block_size
        pieces = [self._try(start, stop, first, constraints) for start, stop in chunks(first, self.n_dummies)]
        rows, counts, groups, blocks = zip(*pieces, strict=True)
        self.rows = np.concatenate([self.rows, *rows])
        self.counts = np.concatenate([self.counts, *counts])
        self.groups = np.concatenate([self.groups, *groups])
        self.blocks = np.concatenate(blocks)

    def _try(self, start: int, stop: int, first: int, constraints: np.ndarray) -> tuple[np.ndarray, ...]:
        """The distinct allowed rows of some dummy points, with their counts, groups and blocks.

        The refinement that they belong to began at the dummy point `first`.
        """
        dummies = self.dummies.between(start, stop)
        groups = self.dummies.groups(start, stop)
        blocks = np.arange(start - first, stop - first) // self.block_size
        rows = self.adding(dummies)

        # Equal rows of one block and one group have equal keys, and are merged.
        with np.errstate(invalid="ignore"):
            keys = rows @ self._key_factors + math.pi * (blocks + BLOCKS * groups)
        counts = np.bincount(_representatives(keys), self.edge.region.holds(dummies))
        kept = np.flatnonzero(counts)
        rows, counts, groups, blocks = rows[kept], counts[kept], groups[kept], blocks[kept]

        in_window = ~np.isnan(rows[:, 0])
        np.add.at(self.tried, groups[in_window], counts[in_window])
        self.forbidding |= np.isinf(rows).any(0)
        allowed = np.isfinite(energies(rows, np.where(constraints, math.inf, 0.0)))
        return rows[allowed], counts[allowed], groups[allowed], blocks[allowed]

    def forget_rows(self) -> None:
        """Free the memory of the dummy points' rows."""
        del self.rows, self.counts, self.groups, self.blocks


def _representatives(keys: np.ndarray) -> np.ndarray:
    """For each key, the index of an equal key that stands for it.

    A hash table is faster than sorting. A key that loses its bucket to a different one stands for itself.
    """
    own_indices = np.arange(len(keys))
    hashes = keys.view(np.uint64) * HASH_MULTIPLIER
    buckets = (hashes >> np.uint64(64 - HASH_BITS)).view(np.int64)
    table = np.empty(2**HASH_BITS, np.int64)
    table[buckets] = own_indices
    winners = table[buckets]
    return np.where(keys[winners] == keys, winners, own_indices)
