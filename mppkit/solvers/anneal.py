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
    """Simulated annealing, which looks for the configuration of lowest energy.

    It cools as its `Schedule` says, makes `draws` at the final temperature, and keeps the stored draw that
    is lowest in energy. Without a `start`, it begins at the typical energy of one object. It also takes
    `sweep`, `thin`, `tile` and `max_objects`, as `Mcmc` does.

    Attributes:
        draws: the number of draws at the final temperature.
        effort: scales the work if no `sweep` is given. 1 is 80 proposals a pixel in 200 steps.

    Example:
        >>> Anneal(start=10, end=0.1, steps=2, draws=2).temperatures().round(3).tolist()
        [10.0, 1.0, 0.1, 0.1]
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
    energies = []
    for _ in range(20):
        chain.advance(100, temperature=1e300)
        energies.append(chain.energies(chain.removing()))
    sizes = np.abs(np.concatenate(energies))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(f"{np.median(sizes).clip(1e-100, 1e100):.3g}") if len(sizes) else 1.0
