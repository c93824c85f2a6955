"""One chain on all cores.

The window is cut into tiles at a random offset. Within a reach of each cut, objects hold still, so the
live parts of two tiles are two reaches apart and independent given the rest. Each tile is then an ordinary
chain on its own objects, which also fit in the processor's cache. The cuts and each tile's share of the
proposals do not depend on the configuration, so the target law is kept exactly.
"""

import math
import queue
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from mppkit.engine.chain import Chain
from mppkit.parts import Bounds, SceneView
from mppkit.parts.hooks import hook
from mppkit.parts.view import area_of, ranges_of, side_of, sides_of

OBJECTS_PER_TILE = 1000, 5000  # fewer suit more cores, as long as each tile has enough to do
PROPOSALS_PER_TILE = 100_000
REACHES_PER_TILE = 12
PROPOSALS_PER_OBJECT = 4  # sorting the objects into tiles costs about half a proposal for each

Spread = Callable[[Callable, Iterable], Iterable]
"""Like `map`, perhaps on several threads."""


@hook
def range_of_influence(term: Any, scene: SceneView) -> float:
    """How far away an object can be and still change the cost of adding another."""
    return scene.reach_of(term)


@hook
def tile_margin(term: Any, scene: SceneView) -> float:
    """How far from a cut between tiles objects must hold still. Infinite if it ties them all together."""
    return scene.reach_of(term)


def why_untileable(scene: SceneView) -> str:
    if scene.model.window.periodic:
        return "a periodic window cannot be tiled"
    for term in scene.model.energy:
        if tile_margin(term, scene) == math.inf:
            return f"term '{term.type_name}' ties all the objects together, so it cannot be tiled"
    return ""


def margin_of(scene: SceneView) -> float:
    """How far from a cut objects hold still."""
    return max((tile_margin(term, scene) for term in scene.model.energy), default=0.0)


def paying_side(scene: SceneView, sweep: int) -> float:
    """The side of the tiles, or 0 where tiling would not pay."""
    if why_untileable(scene) or scene.size < 1 or sweep < PROPOSALS_PER_OBJECT * scene.size:
        return 0.0
    fewest, most = OBJECTS_PER_TILE
    count = min(max(sweep / PROPOSALS_PER_TILE, scene.size / most), scene.size / fewest)
    area = area_of(scene.region)
    side = max(REACHES_PER_TILE * margin_of(scene), side_of(area / count, scene.dimensions))
    return side if side <= side_of(area / 3, scene.dimensions) else 0.0


class _Tile(NamedTuple):
    extent: Bounds
    live: Bounds
    members: np.ndarray
    proposals: int
    seed: np.ndarray


class _Outcome(NamedTuple):
    rows: np.ndarray
    memory: np.ndarray
    statistics: np.ndarray
    tally: np.ndarray
    n_invalid: int


class Tiling:
    """Advances a chain tile by tile, with one result on any number of threads."""

    def __init__(self, chain: Chain, side: float, spread: Spread = map) -> None:
        self.chain, self.side, self.spread = chain, side, spread
        self._margin = margin_of(chain.scene)
        self._idle: queue.SimpleQueue[Chain] = queue.SimpleQueue()

    def advance(self, proposals: int, temperature: float) -> None:
        state, move = self.chain.storage.state, self.chain.storage.state.move
        tiles = sorted(self._cut(proposals), key=lambda tile: -tile.proposals)
        outcomes = list(self.spread(lambda tile: self._solve(tile, temperature), tiles))
        rows = np.concatenate([move.floats[: move.n_fixed], *(outcome.rows for outcome in outcomes)])
        memory = np.concatenate([state.memory[: move.n_fixed], *(outcome.memory for outcome in outcomes)])
        for outcome in outcomes:
            state.statistics[:] += outcome.statistics
            state.tally[:] += outcome.tally
            state.n_invalid += outcome.n_invalid
        del tiles, outcomes  # a million objects should not be held three times over
        self.chain.storage.load(rows.view(move.objects.dtype)[:, 0], memory, move.n_fixed)

    def _strips(self, axis: str, low: float, high: float) -> tuple[list[tuple[Bounds, Bounds]], np.ndarray]:
        """Each strip's ends and live ends along one axis, and the strip that each object is in."""
        move, reach = self.chain.storage.state.move, self._margin
        first = low + self.chain.random.random() * self.side
        ends = pairwise([low, *np.arange(first, high, self.side).tolist(), high])
        index = (move.objects[axis][: move.n_stored] - (first - self.side)) / self.side
        strips: list = [((a, b), (a + reach * (a > low), b - reach * (b < high))) for a, b in ends]
        return strips, index.clip(0, len(strips) - 1).astype(np.int32)

    def _cut(self, proposals: int) -> list[_Tile]:
        boxes: list[tuple[Bounds, Bounds]] = [((), ())]
        homes: Any = 0
        for axis, ends in ranges_of(self.chain.scene.region).items():
            strips, index = self._strips(axis, *ends)
            homes += index * len(boxes)
            boxes = [(extent + whole, live + inner) for whole, inner in strips for extent, live in boxes]
        order = np.argsort(homes.astype(np.min_scalar_type(len(boxes))), kind="stable")
        members = np.split(order, np.bincount(homes, minlength=len(boxes)).cumsum()[:-1])
        areas = np.cumsum([math.prod(max(side, 0) for side in sides_of(live)) for _, live in boxes])
        shares = np.diff(np.round(areas / (areas[-1] or 1) * proposals), prepend=0).astype(int).tolist()
        seeds = self.chain.random.bit_generator.random_raw((len(boxes), 4))
        return [_Tile(*box, *rest) for box, *rest in zip(boxes, members, shares, seeds, strict=True)]  # type: ignore

    def _solve(self, tile: _Tile, temperature: float) -> _Outcome:
        whole = self.chain.storage.state
        columns = whole.move.floats.take(tile.members, 0).T
        still = fixed = tile.members < whole.move.n_fixed
        for x, (low, high) in zip(columns, ranges_of(tile.live).values(), strict=False):
            still = still | (x < low) | (x > high)
        members, n_fixed = np.concatenate([tile.members[still], tile.members[~still]]), int(fixed.sum())

        worker = self._worker(tile)
        part = worker.storage.state
        worker.storage.load(whole.move.objects.take(members), whole.memory.take(members, 0), int(still.sum()))
        if tile.proposals:
            worker.advance(tile.proposals, temperature)
        whole.memory[members[:n_fixed]] = part.memory[:n_fixed]
        free = slice(n_fixed, part.move.n_stored)
        totals = part.statistics.copy(), part.tally.copy(), part.n_invalid
        outcome = _Outcome(part.move.floats[free], part.memory[free], *totals)
        self._idle.put(worker)
        return outcome

    def _worker(self, tile: _Tile) -> Chain:
        try:
            worker = self._idle.get_nowait()
        except queue.Empty:
            worker = Chain(self.chain.scene, None, self.chain.max_objects, self.chain.program)
        worker.storage.confine(tile.extent, tile.live if tile.proposals else tile.extent)
        state = worker.storage.state
        state.move.stream[:], state.heading = tile.seed, 1 if tile.seed[3] & 1 else -1
        state.steps[:] = self.chain.storage.state.steps
        state.statistics[:] = state.tally[:] = state.n_invalid = 0
        return worker
