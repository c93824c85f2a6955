"""Patterns from a model that are exchangeable with an observed one, if the model is true."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mppkit.engine.cells import grid_positions, window_cells
from mppkit.engine.chain import Chain
from mppkit.engine.window import inside
from mppkit.fitting.goodness.frame import is_box
from mppkit.fitting.region import Region
from mppkit.kernels import BirthDeath, Perturb, Translate
from mppkit.parts.view import cell_centres, sides_of
from mppkit.scene import Scene
from mppkit.terms.mark_law import MarkLaw, MarkLawBirth

CELLS = 4096, 256, 48  # along the longest side, by the number of axes
SURVIVORS, MOST_SWEEPS, LEAST_SWEEP = 0.1, 200, 200
GAPS_TO_COLLAPSE = 50


class Case(NamedTuple):
    """An observed pattern, the model for it, and how deep a border its simulations keep.

    A model that `collapses` into piles can take long to do so, and gets a warm-up.
    """

    scene: Scene
    objects: np.ndarray
    border: float
    collapses: bool = False


class Simulator:
    """Two chains leave the observed pattern, which thus has a random place in one long run.

    That makes a rank test valid however slowly the chain mixes (Besag and Clifford, 1989), with no warm-up.
    It has power only if the chain `mixes`: if it replaces nine in ten of the objects between two simulations.
    """

    def __init__(self, case: Case, random: np.random.Generator) -> None:
        self._scene, free = _given_the_border(case.scene, case.objects, case.border)
        self._free, self._kept, self._random = case.objects[free], case.objects[~free], random
        chain, sweep = self._chain(), max(len(self._free), LEAST_SWEEP)
        self._gap, self.mixes = 0, False
        while not self.mixes and self._gap < MOST_SWEEPS * sweep:
            survivors = np.isin(self._free["x"], chain.advance(sweep).objects["x"]).sum()
            self._gap, self.mixes = self._gap + sweep, bool(survivors <= SURVIVORS * len(self._free))
        self._warm_up = GAPS_TO_COLLAPSE * self._gap * case.collapses

    def _chain(self) -> Chain:
        return Chain(self._scene, self._random.integers(2**63)).insert(self._free)

    def patterns(self, count: int) -> Iterator[np.ndarray]:
        for length in (before := self._random.integers(count + 1)), count - before:
            chain = self._chain().advance(self._warm_up)
            for _ in range(length):
                objects = chain.advance(self._gap).objects
                yield (
                    np.concatenate([self._kept, objects], dtype=objects.dtype) if len(self._kept) else objects
                )


def _given_the_border(scene: Scene, objects: np.ndarray, border: float) -> tuple[Scene, np.ndarray]:
    """The scene with the observed objects of the border fixed, and which objects are left free.

    The fit assumes nothing about what lies beyond the window. Simulating a free edge would: it crowds or
    thins the border, and makes a good model look wrong.
    """
    model, region = scene.model, Region(scene, 0 if scene.model.window.periodic else border)
    window = model.window
    if region.border and not is_box(scene):
        cells = window_cells(scene, CELLS[scene.dimensions - 1])
        centres = cell_centres(scene.bounds, cells.shape[::-1])
        window = window.replace(mask=cells & region.holds(grid_positions(centres)).reshape(cells.shape))
    inner = scene.altered(region=region.bounds, window=window)
    free = inside(inner, objects) & region.holds(objects)
    # Every move that is accepted puts an object anywhere, so that survivors tell how well the chain mixes.
    has_law = any(isinstance(term, MarkLaw) for term in model.energy)
    births = MarkLawBirth() if has_law else BirthDeath(map="uniform")
    leap = Translate(step=math.hypot(*sides_of(region.bounds)) / 3)
    kernels = [births] if model.n is None else [leap, *[Perturb()] * bool(model.object.marks())]
    fixed = np.concatenate([Chain(scene, 0).fixed, objects[~free]], dtype=objects.dtype)
    return inner.altered(fixed=fixed, kernels=kernels), free
