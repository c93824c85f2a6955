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

FEWEST_JUDGED_DRAWS, MOST_STORED_DRAWS = 100, 1000
MOST_STORED_OBJECTS = 1_000_000


class ChainSolver(Solver, abstract=True):
    """Records a draw after every `sweep` proposals, and the objects themselves every `thin` draws.

    With `sample_all`, it also samples the parameters whose priors are `calibrated`.
    """

    draws: int = Field(1000, ge=1, le=MOST_DRAWS)
    sweep: int | None = Field(None, ge=1, le=10**12)
    thin: int | None = Field(None, ge=1)
    tile: float | None = Field(None, ge=0, le=1e100)
    sample_all: bool | None = None
    max_objects: int | None = Field(None, ge=1, le=MOST_OBJECTS)

    def default_sweep(self, scene: SceneView) -> float:
        terms = scene.model.energy
        least = min((term.least_sweep for term in terms), default=1000)
        return max(least, max((term.sweep_per_object for term in terms), default=10) * scene.size)

    def temperatures(self) -> np.ndarray:
        """The temperature of each draw, the warm-up included."""
        raise NotImplementedError

    def check(self, scene: SceneView) -> None:
        if scene.size > MOST_OBJECTS:
            raise InputError(
                f"the intensity asks for {scene.size:.3g} objects; the limit is {MOST_OBJECTS:,}"
            )
        if self.tile and why_untileable(scene):
            raise InputError(why_untileable(scene))
        if self.tile and self.tile <= max(2 * margin_of(scene), side_of(scene.area / 1e6, scene.dimensions)):
            raise InputError(
                f"tiles must be wider than two reaches ({2 * margin_of(scene):g}), and under a million"
            )

    def for_scene(self, scene: SceneView) -> Self:
        model = scene.model
        only_moves = all(type(k) in (Adjust, Translate, Perturb) or not k.weight for k in model.kernels or ())
        if only_moves and model.n is None and model.start is None and model.observed is None:
            raise InputError("kernels: none adds an object; add `birth_death`, or give `n` or `start`")
        sweep = self.sweep or round(self.default_sweep(scene))
        # An object's own mixing is judged on its stored draws.
        stored = max(storable_draws(scene), FEWEST_JUDGED_DRAWS if getattr(self, "until_mixed", None) else 1)
        thin = self.thin or math.ceil(self.draws / stored)
        tile = paying_side(scene, sweep) if self.tile is None else self.tile
        return self.replace(sweep=sweep, thin=thin, tile=tile)

    def worker(self, scene: SceneView, seed: np.random.SeedSequence, spread: Spread) -> Worker:
        return Recorder(self, scene, seed, spread)

    def stored_warmup(self, scene: SceneView) -> list[int]:
        """The warm-up draws whose objects are stored."""
        return []


def storable_draws(scene: SceneView) -> int:
    return int(np.clip(MOST_STORED_OBJECTS / max(scene.size, 1), 1, MOST_STORED_DRAWS))
