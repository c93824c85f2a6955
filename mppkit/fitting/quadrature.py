"""What the observed objects of one pattern, and trial objects among them, add to a model's statistics."""

import math
from typing import Any

import numpy as np

from mppkit.engine.chain import Chain
from mppkit.fitting.dummies import CHUNK, Dummies, MarkedDummies
from mppkit.fitting.edge import Edge
from mppkit.fitting.pattern import Pattern
from mppkit.scene import Scene

BLOCKS = 8  # each refinement comes in blocks, whose disagreement measures the quadrature's error


def energies(changes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Minus the log intensity of each row of statistics; infinite for one that is not allowed."""
    finite = np.isfinite(weights)
    with np.errstate(invalid="ignore"):
        totals = changes @ np.where(finite, weights, 0.0)
    totals[~np.isfinite(totals)] = math.inf
    for column in np.flatnonzero(~finite):
        totals[changes[:, column] != 0] = math.inf
    return totals


class Quadrature:
    """Rows of statistics follow `scene.statistic_names`, and then the edge's covariates.

    Attributes:
        used: the indices of the objects in the edge's region.
        changes: what each object adds, given all the others.
        rows: the distinct rows of the allowed trial objects, each with its count and its group.
        tried: how many trial objects of each group lay in the region, allowed or not.
        blocks: the block of each row of the last refinement.
        forbidding: the statistics that were infinite for some trial object.
    """

    def __init__(self, scene: Scene, pattern: Pattern, edge: Edge, conditional: bool) -> None:
        self.scene, self.pattern, self.edge = scene, pattern, edge
        self.chain = Chain(scene, 0).insert(pattern.objects)
        self.used = np.flatnonzero(edge.region.holds(pattern.objects))
        self.changes = edge.extended(-self.chain.removing(), pattern.objects)
        self.observed, self.conditional = self.changes[self.used], conditional
        self.dummies: Any = self.dummies_in(edge.region.bounds)
        # Each object is tried for its own marks too. That removes the bias of the logarithm of a short sum.
        own = len(self.used) if conditional else 0
        self.rows, self.counts, self.groups = self.observed[:own], np.ones(own), self.dummies.groups(0, own)
        self.tried = np.bincount(self.groups, minlength=1).astype(float)
        self.n_dummies, self.forbidding = 0, np.zeros(self.changes.shape[1], bool)
        self._keys = np.random.default_rng(0).uniform(1, 2, self.changes.shape[1])

    def dummies_in(self, bounds: Any) -> Dummies:
        kind, objects = self.scene.model.object, self.pattern.objects[self.used]
        return MarkedDummies(kind, bounds, objects) if self.conditional else Dummies(kind, bounds)

    def adding(self, trials: np.ndarray, without: Any = ()) -> np.ndarray:
        return self.edge.extended(self.chain.adding(trials, without), trials)

    @property
    def area(self) -> float:
        """Of the region."""
        return self.edge.region.area * (self.tried.sum() - self.conditional * len(self.used)) / self.n_dummies

    def mass(self) -> np.ndarray:
        """The part of the region that each row stands for: an area, or for a group a share."""
        if self.conditional:
            return self.counts / self.tried[self.groups]
        return self.counts * self.edge.region.area / self.n_dummies

    def refine(self, total: float, constraints: np.ndarray) -> None:
        """Extend the quadrature to about `total` trial objects."""
        first, strata = self.n_dummies, self.dummies.strata
        self.block_size = math.ceil((total - first) / BLOCKS / strata) * strata
        self.n_dummies += BLOCKS * self.block_size
        chunks = (self._chunk(start, first, constraints) for start in range(first, self.n_dummies, CHUNK))
        rows, counts, groups, blocks = zip(*chunks, strict=True)
        self.rows = np.concatenate([self.rows, *rows])
        self.counts = np.concatenate([self.counts, *counts])
        self.groups = np.concatenate([self.groups, *groups])
        self.blocks = np.concatenate(blocks)

    def _chunk(self, start: int, first: int, constraints: np.ndarray) -> tuple[np.ndarray, ...]:
        stop = min(start + CHUNK, self.n_dummies)
        dummies, groups = self.dummies.between(start, stop), self.dummies.groups(start, stop)
        rows, blocks = self.adding(dummies), np.arange(start - first, stop - first) // self.block_size
        with np.errstate(invalid="ignore"):
            leaders = _leaders(rows @ self._keys + math.pi * (blocks + BLOCKS * groups))
        counts = np.bincount(leaders, self.edge.region.holds(dummies))
        kept = np.flatnonzero(counts)
        rows, counts, groups = rows[kept], counts[kept], groups[kept]
        np.add.at(self.tried, groups, counts * ~np.isnan(rows[:, 0]))
        self.forbidding |= np.isinf(rows).any(0)
        allowed = np.isfinite(energies(rows, np.where(constraints, math.inf, 0.0)))
        return rows[allowed], counts[allowed], groups[allowed], blocks[kept[allowed]]

    def forget_rows(self) -> None:
        del self.rows, self.counts, self.groups, self.blocks


def _leaders(keys: np.ndarray) -> np.ndarray:
    """For each key, the index of an equal one that stands for it. Keys that collide stand for themselves."""
    own = np.arange(len(keys))
    buckets = (keys.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(48)).view(np.int64)
    table = np.empty(2**16, np.int64)
    table[buckets] = own
    leaders = table[buckets]
    return np.where(keys[leaders] == keys, leaders, own)
