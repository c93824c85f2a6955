"""A tempering ladder whose last rung is the prior, and which keeps the energy of every rung."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np

from mppkit.engine.tiles import Spread
from mppkit.parts import SceneView
from mppkit.solvers.base import Record, Worker
from mppkit.solvers.tempering import Tempering, _Ladder

PRIOR_TEMPERATURE = 1e100
"""Finite, so that the last rung too keeps away from states in which the data are impossible."""


class SteppingStones(Tempering, abstract=True):
    """Tuning makes all neighbours swap equally often. `hottest` is where the last rung but one starts.

    It is no solver for model files, since its scene must temper the data alone.
    """

    def worker(self, scene: SceneView, seed: np.random.SeedSequence, spread: Spread) -> Worker:
        return _LadderToPrior(self, scene, seed, spread)


class _LadderToPrior(_Ladder):
    """Energies are worked out afresh before each swap: a running sum keeps the rounding of any huge one."""

    rounds_per_draw = 1

    def __init__(
        self, solver: Tempering, scene: SceneView, seed: np.random.SeedSequence, spread: Spread
    ) -> None:
        super().__init__(solver, scene, seed, spread)
        self.notes_each_draw = True
        self._energies = np.zeros(self.ladder.temperatures.shape)
        self._walkers = np.zeros(self._energies.shape, int)  # which state is on each rung
        self._order = list(range(solver.replicas))
        self._addresses = self.ladder.chains.tolist()
        for rung, temperature in zip(self.rungs, self.ladder.temperatures[0], strict=True):
            for steps in rung.updates.steps if rung.updates else ():
                steps /= math.sqrt(temperature)  # by which they are widened, though the prior bounds them

    def _first_gaps(self) -> np.ndarray:
        count = self.solver.replicas - 2
        return self._to_prior(np.full(count, math.log(self.solver.hottest or 2.0) / count))

    def _tuned(self, swap_rates: np.ndarray, speed: float) -> np.ndarray:
        return self._to_prior(self.gaps[:-1] * np.exp(speed * (swap_rates[:-1] - swap_rates.mean())))

    @staticmethod
    def _to_prior(gaps: np.ndarray) -> np.ndarray:
        whole = math.log(PRIOR_TEMPERATURE)
        gaps = gaps * min((whole - 1) / gaps.sum(), 1.0)
        return np.append(gaps, whole - gaps.sum())

    def _note(self, draw: int, is_stored: bool) -> None:
        super()._note(draw, is_stored)
        for k, rung in enumerate(self.rungs):
            rung.chain.storage.recompute()
            self._energies[draw, k] = rung.chain.energy
        self._walkers[draw] = [self._order[self._addresses.index(own)] for own in self.ladder.chains.tolist()]

    def state(self) -> dict[str, np.ndarray]:
        draws = self.log.draw
        return super().state() | {"energies": self._energies[:draws], "walkers": self._walkers[:draws]}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Only between two draws, as when a run goes on to its next stage."""
        super().restore(state)
        draws = len(state["energies"])
        self._energies[:draws], self._walkers[:draws] = state["energies"], state["walkers"]
        self._order = self._walkers[draws - 1].tolist()

    def record(self) -> Record:
        record = super().record()
        draws = len(record.stats["lp"])
        more = {"energies": self._energies[:draws], "walkers": self._walkers[:draws]}
        return dataclasses.replace(record, stats={**record.stats, **more})
