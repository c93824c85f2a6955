"""What a recorded chain's parameters, and its observations' own unknowns, were at each draw."""

from collections.abc import Mapping

import numpy as np

from mppkit.engine.storage import gathered
from mppkit.observations.base import prefix_of
from mppkit.parts.unknowns import flattened, shaped
from mppkit.solvers.rung import Rung


class UnknownDraws:
    """A row holds the parameters' numbers, the observations' summaries, and the facts of the updates."""

    def __init__(self, rung: Rung, draws: int) -> None:
        assert rung.updates
        self.rung, self._updates = rung, rung.updates
        self._facts = [*self._updates.facts(rung.chain)]
        self.rows = np.zeros((draws, len(self._row())))
        self.backgrounds: dict[int, np.ndarray] = {}
        self.note(0, False)  # all that there is to show if the first sweep is interrupted

    def _summaries(self) -> dict[str, float]:
        chain = self.rung.chain
        return {
            prefix_of(own.part, chain.scene) + name: value
            for own in chain.program.observations
            for name, value in own.summaries().items()
        }

    def _row(self) -> np.ndarray:
        chain = self.rung.chain
        summaries = [*self._summaries().values()] or [0.0]  # a checkpoint always has one such column
        return np.concatenate([flattened(chain.values), summaries, [*self._updates.facts(chain).values()]])

    def note(self, draw: int, is_stored: bool) -> None:
        self.rows[draw] = self._row()
        observations = self.rung.chain.program.observations
        if is_stored and any(own.unknowns.size for own in observations):
            self.backgrounds[draw] = gathered(own.unknowns for own in observations)

    def variables(self, draws: int) -> dict[str, np.ndarray]:
        first = len(flattened(self.rung.chain.values))
        summaries = dict(zip(self._summaries(), self.rows[:draws, first:].T, strict=False))
        return summaries | shaped(self._updates.priors, self.rows[:draws])

    def stats(self, draws: int) -> dict[str, np.ndarray]:
        return dict(zip(self._facts, self.rows[:draws, -len(self._facts) :].T, strict=True))

    def state(self, draws: int) -> dict[str, np.ndarray]:
        return {"unknowns": self.rows[: max(draws, 1)], "backgrounds": np.array([*self.backgrounds.values()])}

    def restore(self, state: Mapping[str, np.ndarray], stored: list[int]) -> None:
        # In a polygon or a mask, 0.2.0's rows end with the lengths of an auxiliary run that is not needed.
        rows = state["unknowns"][:, : self.rows.shape[1]]
        self.rows[: len(rows)] = rows
        self.backgrounds = dict(zip(stored, map(np.ravel, state["backgrounds"]), strict=False))
