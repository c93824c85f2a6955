"""What the solvers that run a Markov chain have in common."""

import math
from typing import Self

import numpy as np
from pydantic import Field

from mppkit.common.limits import MOST_DRAWS, MOST_OBJECTS
from mppkit.engine.tiles import Spread, margin_of, paying_side, why_untileable
from mppkit.errors import InputError
from mppkit.kernels import Adjust, Perturb, Translate
from mppkit.parts import SceneView
from mppkit.parts.view import side_of
from mppkit.solvers.base import Solver, Worker
from mppkit.solvers.recorder import Recorder

FEWEST_JUDGED_DRAWS = 100
MOST_STORED_DRAWS = 1000
MOST_STORED_OBJECTS = 1_000_000


class ChainSolver(Solver, abstract=True):
    """The base of the solvers that run a Markov chain and record its draws.

    Attributes:
        draws: the number of draws after the warm-up.
        sweep: the proposals between two draws. By default it grows with the expected number of objects.
        thin: the objects themselves are stored at every so many draws.
        tile: the side of the tiles that a large window is cut into, or 0 for none.
        sample_all: whether to sample also the parameters whose priors are `calibrated`.
        max_objects: the count at which a chain is stopped for having run away.
    """

    draws: int = Field(1000, ge=1, le=MOST_DRAWS)
    sweep: int | None = Field(None, ge=1, le=10**12)
    thin: int | None = Field(None, ge=1)
    tile: float | None = Field(None, ge=0, le=1e100)
    sample_all: bool | None = None
    max_objects: int | None = Field(None, ge=1, le=MOST_OBJECTS)

    def default_sweep(self, scene: SceneView) -> float:
        """Return the proposals between two draws. It is called before a run, if no `sweep` is given."""
        terms = scene.model.energy
        least = min((term.least_sweep for term in terms), default=1000)
        per_object = max((term.sweep_per_object for term in terms), default=10)
        return max(least, per_object * scene.size)

    def temperatures(self) -> np.ndarray:
        """Return the temperature of each draw, the warm-up included. Each worker asks when it is made."""
        raise NotImplementedError

    def check(self, scene: SceneView) -> None:
        if scene.size > MOST_OBJECTS:
            raise InputError(
                f"the intensity asks for {scene.size:.3g} objects; the limit is {MOST_OBJECTS:,}"
            )
        if not self.tile:
            return
        obstacle = why_untileable(scene)
        if obstacle:
            raise InputError(obstacle)
        two_reaches = 2 * margin_of(scene)
        if self.tile <= max(two_reaches, side_of(scene.area / 1e6, scene.dimensions)):
            raise InputError(f"tiles must be wider than two reaches ({two_reaches:g}), and under a million")

    def for_scene(self, scene: SceneView) -> Self:
        model = scene.model
        kernels = [kernel for kernel in model.kernels or () if kernel.weight]
        only_moves = all(type(kernel) in (Adjust, Translate, Perturb) for kernel in kernels)
        if only_moves and model.n is None and model.start is None and model.observed is None:
            raise InputError("kernels: none adds an object; add `birth_death`, or give `n` or `start`")
        sweep = self.sweep or round(self.default_sweep(scene))
        stored = storable_draws(scene)
        if getattr(self, "until_mixed", None):  # an object's own mixing is judged on its stored draws
            stored = max(stored, FEWEST_JUDGED_DRAWS)
        thin = self.thin or math.ceil(self.draws / stored)
        tile = paying_side(scene, sweep) if self.tile is None else self.tile
        return self.replace(sweep=sweep, thin=thin, tile=tile)

    def worker(self, scene: SceneView, seed: np.random.SeedSequence, spread: Spread) -> Worker:
        return Recorder(self, scene, seed, spread)

    def stored_warmup(self, scene: SceneView) -> list[int]:
        """Return the draws of the warm-up whose objects are stored. Each worker asks when it is made."""
        return []


def storable_draws(scene: SceneView) -> int:
    """At how many draws a chain can afford to store its objects."""
    return int(np.clip(MOST_STORED_OBJECTS / max(scene.size, 1), 1, MOST_STORED_DRAWS))
