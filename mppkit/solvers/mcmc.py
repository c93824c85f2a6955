"""Sampling at one temperature."""

import numpy as np
from pydantic import Field

from mppkit.common.limits import MOST_DRAWS
from mppkit.parts.fields import Positive
from mppkit.solvers.chained import ChainSolver


class Mcmc(ChainSolver):
    """Samples exp(-energy / temperature). Step sizes adapt during the first `tune` draws only."""

    tune: int = Field(200, ge=0, le=MOST_DRAWS)
    temperature: Positive = 1.0

    def temperatures(self) -> np.ndarray:
        return np.full(self.tune + self.draws, self.temperature)
