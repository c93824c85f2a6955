"""The predictions of a user's own likelihood, from its function `predict`."""

import inspect
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from mppkit.errors import InputError
from mppkit.inference.draws import Draw
from mppkit.observations import Likelihood, name_of
from mppkit.runs.predictions import GRID_CELLS, DataAxes, DrawsByNumber, Groups, Predictions
from mppkit.scene import Scene


class LikelihoodPredictions(Predictions):
    """The predicted curve runs along the first column that `predict` takes.

    It is shown beside the first column that `predict` does not take. If `predict` takes them all, the data
    are a sample and the curve is their density.
    """

    term: Likelihood

    def __init__(self, scene: Scene, term: Likelihood, random: np.random.Generator) -> None:
        self.data = scene.data_of(term)
        self.size = max(self.data.values.size, 1)
        super().__init__(scene, term, self.data, random)
        arguments = inspect.signature(term.prediction).parameters if term.prediction else ()
        self._inputs = [name for name in arguments if name in self.data.columns]

    @property
    def _axes(self) -> DataAxes:
        return DataAxes(["x"], {"x": ("x", self.data.columns[self._inputs[0]])})

    def _call(
        self, function: Callable[..., ArrayLike] | None, draw: Draw, **columns: np.ndarray
    ) -> np.ndarray:
        """Call one of the likelihood's functions at a draw, with these columns in place of the data's."""
        program = self.chain.program
        program.adopt(program.setting_for(draw.values))
        objects = np.concatenate([self.chain.fixed, draw.objects])
        return self.state.in_python(function, objects, **columns)

    def _curve(self, draw: Draw, **columns: np.ndarray) -> np.ndarray:
        curve = self._call(self.term.prediction, draw, **columns)
        count = len(next(iter(columns.values()), self.data.values))
        if curve.shape not in ((), (count,)):
            raise InputError(
                f"term '{name_of(self.term)}': `predict` gives {curve.shape} values for {count} rows"
            )
        return np.broadcast_to(curve, count)

    def _observed(self) -> Groups:
        if not self._inputs:
            return {}
        along = self._inputs[0]
        shown = next((name for name in self.data.columns if name not in self._inputs), along)
        observed = self._dataset({self.name: self.data.columns[shown]}, self._axes)
        observed[self.name].attrs = {
            "holds": "sample" if shown == along else "values",
            "among_objects": 0,
            "along": self.data.headings.get(along, along),
        }
        return {"observed_data": observed}

    def _posterior(self, draws: DrawsByNumber) -> Groups:
        groups = {}
        if self._inputs:
            means = [self._curve(draw) for of_chains in draws.values() for draw in of_chains]
            groups["fit"] = self._dataset(self._with_band(means), self._axes)
        if self._wants_likelihoods:
            logs = [
                [self._call(self.term.statistic, draw).ravel() for draw in of_chains]
                for of_chains in draws.values()
            ]
            rows = DataAxes(["row"], {"row": ("row", np.arange(len(logs[0][0])))})
            groups["log_likelihood"] = self._by_draw(logs, list(draws), rows)
        return groups

    def _on_grid(self, draws: list[Draw]) -> Groups:
        if len(self._inputs) != 1 or self._inputs[0] in self.data.labels:
            return {}
        name = self._inputs[0]
        column = self.data.columns[name]
        along = np.linspace(column.min(), column.max(), GRID_CELLS[1][0])
        means = [self._curve(draw, **{name: along}) for draw in draws]
        return {"grid": self._dataset(self._with_band(means), DataAxes(["x"], {"x": ("x", along)}))}
