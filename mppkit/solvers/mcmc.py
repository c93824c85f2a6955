"""Sampling at one temperature."""

from typing import Self

import numpy as np
from pydantic import Field

from mppkit.common.limits import MOST_DRAWS
from mppkit.errors import InputError
from mppkit.parts import SceneView
from mppkit.parts.fields import Positive
from mppkit.solvers.chained import ChainSolver

HEAT = 100.0


class Mcmc(ChainSolver):
    """Samples exp(-energy / temperature). Step sizes adapt during the first `tune` draws only.

    Attributes:
        heat: the warm-up starts this many times hotter, and cools in its first half. 100 for a signal.
        log_likelihood: whether to store that of each of a signal's values, as `arviz.loo` needs.
    """

    infers = True

    tune: int = Field(200, ge=0, le=MOST_DRAWS)
    temperature: Positive = 1.0
    heat: float | None = Field(None, ge=1, le=1e100)
    log_likelihood: bool | None = None

    def check(self, scene: SceneView) -> None:
        super().check(scene)
        if scene.priors and self.temperature != 1:
            raise InputError("a model with parameters is sampled at temperature 1")
        if self.log_likelihood and scene.model.signal is None:
            raise InputError("log_likelihood needs a signal in the energy")

    def for_scene(self, scene: SceneView) -> Self:
        return super().for_scene(scene).replace(heat=self.heat or (HEAT if scene.model.signal else None))

    def temperatures(self) -> np.ndarray:
        cooling = np.geomspace(self.heat or 1.0, 1.0, self.tune // 2)
        return self.temperature * np.pad(
            cooling, (0, self.tune + self.draws - len(cooling)), constant_values=1
        )
