"""One chain on all cores.

The window is cut into tiles at a random offset. Within a reach of each cut, objects hold still, so the
live parts of two tiles are two reaches apart and independent given the rest. Each tile is then an ordinary
chain on its own objects, which also fit in the processor's cache. The cuts and each tile's share of the
proposals do not depend on the configuration, so the target distribution is kept exactly.
"""

import math
import queue
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mppkit.engine.chain import Chain
from mppkit.parts import Bounds, Part, SceneView
from mppkit.parts.hooks import hook
from mppkit.parts.view import area_of, ranges_of, side_of, sides_of

OBJECTS_PER_TILE = 1000, 5000  # fewer suit more cores, as long as each tile has enough to do
PROPOSALS_PER_TILE = 100_000
REACHES_PER_TILE = 12
PROPOSALS_PER_OBJECT = 4  # sorting the objects into tiles costs about half a proposal for each

Spread = Callable[[Callable, Iterable], Iterable]
"""Like `map`, perhaps on several threads."""


@hook
def range_of_influence(term: Part, scene: SceneView) -> float:
    """How far away an object can be and still change the cost of adding another."""
    return scene.reach_of(term)


@hook
def tile_margin(term: Part, scene: SceneView) -> float:
    """How far from a cut between tiles objects must hold still. Infinite if it ties them all together."""
    return scene.reach_of(term)


def why_untileable(scene: SceneView) -> str:
    """The reason why a scene cannot be tiled, or an empty string if it can."""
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


class _Box(NamedTuple):
    """A tile's place, along one axis or along all."""

    extent: Bounds
    live: Bounds  # the part in which objects may change


class _Tile(NamedTuple):
    box: _Box
    members: np.ndarray  # its objects' slots in the whole chain
    proposals: int
    seed: np.ndarray


class _Outcome(NamedTuple):
    """A tile's objects after its proposals, less the model's fixed ones, and what it adds to the totals."""

    rows: np.ndarray
    memory: np.ndarray
    statistics: np.ndarray
    tally: np.ndarray
    n_invalid: int


class Tiling:
    """Advances a chain tile by tile, with one result on any number of threads."""

    def __init__(self, chain: Chain, side: float, spread: Spread = map) -> None:
        self.chain = chain
        self.side = side
        self.spread = spread
        self._margin = margin_of(chain.scene)
        self._idle: queue.SimpleQueue[Chain] = queue.SimpleQueue()

    def advance(self, proposals: int, temperature: float) -> None:
        """Cut the window anew, and share so many proposals among the tiles."""
        state = self.chain.storage.state
        move = state.move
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

    def _strips(self, axis: str, low: float, high: float) -> tuple[list[_Box], np.ndarray]:
        """The strips along one axis, and the strip that each object is in."""
        first_cut = low + self.chain.random.random() * self.side
        cuts = np.arange(first_cut, high, self.side).tolist()
        strips = []
        for start, stop in pairwise([low, *cuts, high]):
            live_start = start + self._margin if start > low else start
            live_stop = stop - self._margin if stop < high else stop
            strips.append(_Box((start, stop), (live_start, live_stop)))
        move = self.chain.storage.state.move
        index = (move.objects[axis][: move.n_stored] - (first_cut - self.side)) / self.side
        return strips, index.clip(0, len(strips) - 1).astype(np.int32)

    def _cut(self, proposals: int) -> list[_Tile]:
        boxes = [_Box((), ())]
        homes = np.zeros(self.chain.storage.state.move.n_stored, np.int32)  # each object's box
        for axis, (low, high) in ranges_of(self.chain.scene.region).items():
            strips, index = self._strips(axis, low, high)
            homes += index * len(boxes)
            boxes = [
                _Box(box.extent + strip.extent, box.live + strip.live) for strip in strips for box in boxes
            ]
        # NumPy sorts small integers by radix.
        order = np.argsort(homes.astype(np.min_scalar_type(len(boxes))), kind="stable")
        members = np.split(order, np.bincount(homes, minlength=len(boxes)).cumsum()[:-1])
        shares = _shares(boxes, proposals)
        seeds = np.asarray(self.chain.random.bit_generator.random_raw((len(boxes), 4)))
        return [_Tile(box, members[k], shares[k], seeds[k]) for k, box in enumerate(boxes)]

    def _solve(self, tile: _Tile, temperature: float) -> _Outcome:
        whole = self.chain.storage.state
        is_fixed = tile.members < whole.move.n_fixed
        is_still = is_fixed.copy()
        columns = whole.move.floats.take(tile.members, 0).T
        for x, (low, high) in zip(columns, ranges_of(tile.box.live).values(), strict=False):
            is_still |= (x < low) | (x > high)
        # The model's fixed objects come first, then those that hold still at the cuts, then the rest.
        members = np.concatenate([tile.members[is_still], tile.members[~is_still]])
        n_fixed = int(is_fixed.sum())

        worker = self._worker(tile)
        own = worker.storage.state
        objects = whole.move.objects.take(members)
        worker.storage.load(objects, whole.memory.take(members, 0), int(is_still.sum()))
        if tile.proposals:
            worker.advance(tile.proposals, temperature)
        whole.memory[members[:n_fixed]] = own.memory[:n_fixed]
        free = slice(n_fixed, own.move.n_stored)
        outcome = _Outcome(
            own.move.floats[free], own.memory[free], own.statistics.copy(), own.tally.copy(), own.n_invalid
        )
        self._idle.put(worker)
        return outcome

    def _worker(self, tile: _Tile) -> Chain:
        """An idle chain, or a new one, set up for this tile but without its objects."""
        try:
            worker = self._idle.get_nowait()
        except queue.Empty:
            worker = Chain(self.chain.scene, None, self.chain.max_objects, self.chain.program)
        extent, live = tile.box
        worker.storage.confine(extent, live if tile.proposals else extent)
        state = worker.storage.state
        state.move.stream[:] = tile.seed
        state.heading = 1 if tile.seed[3] & 1 else -1
        state.steps[:] = self.chain.storage.state.steps
        state.statistics[:] = 0
        state.tally[:] = 0
        state.n_invalid = 0
        return worker


def _shares(boxes: list[_Box], proposals: int) -> list[int]:
    """The proposals, divided among the boxes in proportion to their live areas."""
    areas = [math.prod(max(side, 0) for side in sides_of(box.live)) for box in boxes]
    cumulative = np.cumsum(areas)
    ends = np.round(cumulative / (cumulative[-1] or 1) * proposals)
    return np.diff(ends, prepend=0).astype(int).tolist()
