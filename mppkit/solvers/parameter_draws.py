"""The parameters and the backgrounds of a recorded chain, at each draw."""

from collections.abc import Mapping

import numpy as np

from mppkit.engine.storage import gathered
from mppkit.inference.updates import Updates
from mppkit.observations.base import prefix_of
from mppkit.parts.unknowns import flattened, shaped
from mppkit.solvers.rung import Rung


class ParameterDraws:
    """Notes what `Updates` changes.

    Attributes:
        rows: for each draw, the parameters' numbers, the observations' summaries, and the sample statistics.
        backgrounds: at each stored draw, the coefficients of all the observations, end to end.
    """

    def __init__(self, rung: Rung, updates: Updates, draws: int) -> None:
        self.rung = rung
        self._updates = updates
        self._stat_names = list(updates.sample_stats(rung.chain))
        self.rows = np.zeros((draws, len(self._row())))
        self.backgrounds: dict[int, np.ndarray] = {}
        self.note(0, is_stored=False)  # all that there is to show if the first sweep is interrupted

    def _summaries(self) -> dict[str, float]:
        chain = self.rung.chain
        return {
            prefix_of(observation.part, chain.scene) + name: value
            for observation in chain.program.observations
            for name, value in observation.summaries().items()
        }

    def _row(self) -> np.ndarray:
        chain = self.rung.chain
        summaries = list(self._summaries().values()) or [0.0]  # a checkpoint always has one such column
        stats = list(self._updates.sample_stats(chain).values())
        return np.concatenate([flattened(chain.values), summaries, stats])

    def note(self, draw: int, is_stored: bool) -> None:
        self.rows[draw] = self._row()
        observations = self.rung.chain.program.observations
        if is_stored and any(observation.unknowns.size for observation in observations):
            self.backgrounds[draw] = gathered(observation.unknowns for observation in observations)

    def variables(self, draws: int) -> dict[str, np.ndarray]:
        """The first `draws` values for `posterior`."""
        n_numbers = len(flattened(self.rung.chain.values))
        summaries = dict(zip(self._summaries(), self.rows[:draws, n_numbers:].T, strict=False))
        return summaries | shaped(self._updates.priors, self.rows[:draws])

    def stats(self, draws: int) -> dict[str, np.ndarray]:
        """The first `draws` values for `sample_stats`."""
        return dict(zip(self._stat_names, self.rows[:draws, -len(self._stat_names) :].T, strict=True))

    def state(self, draws: int) -> dict[str, np.ndarray]:
        return {"unknowns": self.rows[: max(draws, 1)], "backgrounds": np.array([*self.backgrounds.values()])}

    def restore(self, state: Mapping[str, np.ndarray], stored: list[int]) -> None:
        """Take up a saved state, whose backgrounds are those of the `stored` draws."""
        # A checkpoint from 0.2.0, in a polygon or a mask, has further columns that are no longer recorded.
        rows = state["unknowns"][:, : self.rows.shape[1]]
        self.rows[: len(rows)] = rows
        self.backgrounds = dict(zip(stored, map(np.ravel, state["backgrounds"]), strict=False))
