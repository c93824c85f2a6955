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
    """The solver behind `evidence`. Tuning makes all neighbours swap equally often.

    `hottest` is where the last rung but one starts. Model files cannot name this solver, since its scene must
    temper the data alone.
    """

    def worker(self, scene: SceneView, seed: np.random.SeedSequence, spread: Spread) -> Worker:
        return _LadderToPrior(self, scene, seed, spread)


class _LadderToPrior(_Ladder):
    """A ladder that records each rung's energy, and which state is on it.

    Energies are computed afresh before each swap, since a running sum keeps the rounding of any huge one.
    """

    rounds_per_draw = 1

    def __init__(
        self, solver: Tempering, scene: SceneView, seed: np.random.SeedSequence, spread: Spread
    ) -> None:
        super().__init__(solver, scene, seed, spread)
        self.notes_each_draw = True
        self._energies = np.zeros(self.ladder.temperatures.shape)
        self._walkers = np.zeros(self._energies.shape, int)  # which state is on each rung
        self._order = list(range(solver.replicas))  # the state that each chain began or was restored with
        self._addresses = self.ladder.chains.tolist()
        for rung, temperature in zip(self.rungs, self.ladder.temperatures[0], strict=True):
            if rung.updates:
                # Steps are widened by the root of the temperature, but here the prior bounds them.
                for steps in rung.updates.steps:
                    steps /= math.sqrt(temperature)

    def _first_gaps(self) -> np.ndarray:
        count = self.solver.replicas - 2
        return self._to_prior(np.full(count, math.log(self.solver.hottest or 2.0) / count))

    def _tuned(self, swap_rates: np.ndarray, speed: float) -> np.ndarray:
        return self._to_prior(self.gaps[:-1] * np.exp(speed * (swap_rates[:-1] - swap_rates.mean())))

    @staticmethod
    def _to_prior(gaps: np.ndarray) -> np.ndarray:
        """Append the gap that reaches the prior. The others shrink if they leave it no room."""
        whole = math.log(PRIOR_TEMPERATURE)
        gaps = gaps * min((whole - 1) / gaps.sum(), 1.0)
        return np.append(gaps, whole - gaps.sum())

    def _note(self, draw: int, is_stored: bool) -> None:
        super()._note(draw, is_stored)
        for k, rung in enumerate(self.rungs):
            rung.chain.storage.recompute()
            self._energies[draw, k] = rung.chain.energy
        chain_on_rung = [self._addresses.index(address) for address in self.ladder.chains.tolist()]
        self._walkers[draw] = [self._order[chain] for chain in chain_on_rung]

    def state(self) -> dict[str, np.ndarray]:
        draws = self.log.draw
        return super().state() | {"energies": self._energies[:draws], "walkers": self._walkers[:draws]}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Take up a state that was saved between two draws, as when a run goes on to its next stage."""
        super().restore(state)
        draws = len(state["energies"])
        self._energies[:draws] = state["energies"]
        self._walkers[:draws] = state["walkers"]
        self._order = self._walkers[draws - 1].tolist()

    def record(self) -> Record:
        record = super().record()
        draws = len(record.stats["lp"])
        more = {"energies": self._energies[:draws], "walkers": self._walkers[:draws]}
        return dataclasses.replace(record, stats={**record.stats, **more})
