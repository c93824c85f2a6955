"""Simulated annealing."""

from typing import Self

import numpy as np
from pydantic import Field

from mppkit.common.limits import MOST_DRAWS
from mppkit.engine.chain import Chain
from mppkit.parts import SceneView
from mppkit.solvers.chained import ChainSolver, storable_draws
from mppkit.solvers.schedule import Schedule

STORED_STEPS = 40


class Anneal(Schedule, ChainSolver):
    """Cools in `steps`, makes `draws` at the final temperature, and keeps the stored draw lowest in energy.

    Without a `sweep`, the work grows with the image: `effort` 1 is 80 proposals a pixel in 200 steps.
    """

    mode = "cools"
    default_chains = 2

    draws: int = Field(20, ge=1, le=MOST_DRAWS)
    effort: float = Field(1.0, gt=0, le=1e6)

    def default_sweep(self, scene: SceneView) -> float:
        return max(self.effort * max(1000, 40 * scene.size), 1)

    def for_scene(self, scene: SceneView) -> Self:
        start = self.start or max(melting_temperature(scene), self.end or 0)
        return super().for_scene(scene).replace(start=start)

    def temperatures(self) -> np.ndarray:
        return np.pad(self.cooling(), (0, self.draws - 1), mode="edge")

    def stored_warmup(self, scene: SceneView) -> list[int]:
        count = min(STORED_STEPS, storable_draws(scene) // 2)
        return np.linspace(0, self.steps - 1, count).astype(int).tolist()


def melting_temperature(scene: SceneView) -> float:
    """The typical size of one object's energy in a chain too hot to feel it."""
    chain = Chain(scene, seed=0).begin()
    sizes = np.abs(np.concatenate([chain.energies(chain.advance(100, 1e300).removing()) for _ in range(20)]))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(f"{np.median(sizes).clip(1e-100, 1e100):.3g}") if len(sizes) else 1.0
