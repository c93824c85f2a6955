"""Patterns from a model that are exchangeable with an observed one, if the model is true."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mppkit.engine.chain import Chain
from mppkit.inference.border import border_for, given_border
from mppkit.kernels import BirthDeath, Kernel, Perturb, Translate
from mppkit.parts.view import sides_of
from mppkit.scene import Scene
from mppkit.terms.mark_law import MarkLaw, MarkLawBirth

MASK_CELLS = 2**18  # few, since each replicate needs a mask of its own
MOST_SURVIVING = 0.1  # the share of the objects that may stay from one simulation to the next
MOST_SWEEPS = 200
LEAST_SWEEP = 200  # proposals
GAPS_TO_COLLAPSE = 50


class Case(NamedTuple):
    """An observed pattern, and how to simulate others like it.

    Attributes:
        scene: the model in the pattern's window.
        objects: the pattern's records.
        border: simulations keep the observed objects within this distance of the edge.
        collapses: whether the model gathers points into piles. That can take long, so it gets a warm-up.
    """

    scene: Scene
    objects: np.ndarray
    border: float
    collapses: bool = False


class Simulator:
    """Simulates by two chains that leave the observed pattern, which thus has a random place in one long run.

    That makes a rank test valid however slowly the chain mixes (Besag and Clifford, 1989), with no warm-up.

    The simulations are conditioned on the border, since a fit assumes nothing about what lies beyond the
    window. A free edge would crowd or thin the border, and make a good model look wrong.

    Attributes:
        mixes: whether a chain replaces most objects between two simulations. If not, a test has little power.
    """

    def __init__(self, case: Case, random: np.random.Generator) -> None:
        border = border_for(case.scene, case.border)
        scene, is_free = given_border(case.scene, case.objects, border, MASK_CELLS)
        self._scene = scene.altered(kernels=_long_range_kernels(scene))
        self._free = case.objects[is_free]
        self._in_border = case.objects[~is_free]
        self._random = random
        self._gap, self.mixes = self._measure_gap()
        self._warm_up = GAPS_TO_COLLAPSE * self._gap if case.collapses else 0

    def _new_chain(self) -> Chain:
        return Chain(self._scene, self._random.integers(2**63)).insert(self._free)

    def _measure_gap(self) -> tuple[int, bool]:
        """The proposals to make between two simulations, and whether they replace enough of the objects."""
        chain = self._new_chain()
        sweep = max(len(self._free), LEAST_SWEEP)
        for sweeps in range(1, MOST_SWEEPS + 1):
            n_surviving = np.isin(self._free["x"], chain.advance(sweep).objects["x"]).sum()
            if n_surviving <= MOST_SURVIVING * len(self._free):
                return sweeps * sweep, True
        return MOST_SWEEPS * sweep, False

    def patterns(self, count: int) -> Iterator[np.ndarray]:
        """Yield the records of `count` simulated patterns, each with the observed border."""
        n_before = self._random.integers(count + 1)
        for length in n_before, count - n_before:
            chain = self._new_chain().advance(self._warm_up)
            for _ in range(length):
                objects = chain.advance(self._gap).objects
                if len(self._in_border):
                    objects = np.concatenate([self._in_border, objects], dtype=objects.dtype)
                yield objects


def _long_range_kernels(scene: Scene) -> list[Kernel]:
    """Moves that may put an object anywhere, so that the objects left in place tell how well it mixes."""
    model = scene.model
    if model.n is None:
        if any(isinstance(term, MarkLaw) for term in model.energy):
            return [MarkLawBirth()]
        return [BirthDeath(map="uniform")]
    kernels: list[Kernel] = [Translate(step=math.hypot(*sides_of(scene.region)) / 3)]
    if model.object.marks():
        kernels.append(Perturb())
    return kernels
