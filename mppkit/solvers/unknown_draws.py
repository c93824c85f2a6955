"""What a recorded chain's parameters and smooth background were at each draw."""

from collections.abc import Mapping

import numpy as np

from mppkit.parts.unknowns import flattened, shaped
from mppkit.solvers.rung import Rung


class UnknownDraws:
    """A row holds the parameters' numbers, the mean of the background, and the facts of the updates."""

    def __init__(self, rung: Rung, draws: int) -> None:
        assert rung.updates
        self.rung, self._updates = rung, rung.updates
        self._facts = [*self._updates.facts(rung.chain)]
        self.rows = np.zeros((draws, len(self._row())))
        self.backgrounds: dict[int, np.ndarray] = {}
        self.note(0, False)  # all that there is to show if the first sweep is interrupted

    def _row(self) -> np.ndarray:
        chain = self.rung.chain
        level = chain.program.canvas.level if self._updates.steps.size else 0.0
        return np.concatenate([flattened(chain.values), [level, *self._updates.facts(chain).values()]])

    def note(self, draw: int, is_stored: bool) -> None:
        self.rows[draw] = self._row()
        if is_stored and self._updates.steps.size:
            self.backgrounds[draw] = self.rung.chain.program.canvas.coefficients.copy()

    def variables(self, draws: int) -> dict[str, np.ndarray]:
        level = {"background": self.rows[:draws, -1 - len(self._facts)]} if self._updates.steps.size else {}
        return level | shaped(self._updates.priors, self.rows[:draws])

    def stats(self, draws: int) -> dict[str, np.ndarray]:
        return dict(zip(self._facts, self.rows[:draws, -len(self._facts) :].T, strict=True))

    def state(self, draws: int) -> dict[str, np.ndarray]:
        return {"unknowns": self.rows[: max(draws, 1)], "backgrounds": np.array([*self.backgrounds.values()])}

    def restore(self, state: Mapping[str, np.ndarray], stored: list[int]) -> None:
        self.rows[: len(state["unknowns"])] = state["unknowns"]
        self.backgrounds = dict(zip(stored, state["backgrounds"], strict=False))
