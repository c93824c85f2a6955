"""What one observation predicts at some draws, as groups of the trace.

A *replica* is a new set of data, drawn from the model at one draw.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from mppkit.common.thinning import evenly
from mppkit.engine.cells import grid_positions
from mppkit.engine.chain import Chain
from mppkit.inference.draws import Draw, hold
from mppkit.observations import CorrelatedNoise, Data, Events, Observation, Signal, name_of
from mppkit.observations.base import has_objects_among, prefix_of
from mppkit.observations.comparison import DISCREPANCIES, Comparison
from mppkit.observations.signal_traits import integrates_baseline, saturation_in, typical_spread
from mppkit.parts.view import cell_centres
from mppkit.scene import Scene

# Numbers of draws.
PREDICTIONS = 100
GRID_PREDICTIONS = 400
FEWEST_FOR_A_BAND = 20
FOR_RESIDUALS = 4  # as many as the verdict needs

# Numbers of values in one variable of the trace.
MOST_VALUES = 2_000_000
MOST_LIKELIHOODS = 125_000_000

GRID_CELLS = {1: (500,), 2: (64, 64)}  # by the number of axes
BAND = 0.025, 0.975

Groups = dict[str, xr.Dataset]
DrawsByNumber = Mapping[int, list[Draw]]
"""For each draw's number, that draw of every chain."""


class DataAxes(NamedTuple):
    """The names of the data's axes, and for each coordinate its axis and the values along that."""

    dims: Sequence[str]
    coordinates: Mapping[str, tuple[str, np.ndarray]]


class Check(NamedTuple):
    """A comparison of a signal with its data at one draw.

    Attributes:
        mean: The predicted mean.
        replica: New data, or None if the noise cannot draw any.
        scores: The residuals of the data and of the replica, in units of the noise.
    """

    mean: np.ndarray
    replica: np.ndarray | None = None
    scores: tuple[np.ndarray, np.ndarray] | None = None


class Predictions:
    """Makes the groups of one observation. If there are several, its variables and axes begin with its name.

    Attributes:
        size: The number of values in one prediction.
    """

    size: int

    def __init__(self, scene: Scene, term: Observation, data: Data, random: np.random.Generator) -> None:
        self.scene = scene
        self.term = term
        self.random = random
        self.name = f"{name_of(term)}_data"
        self.prefix = prefix_of(term, scene)
        self.chain = self._chain_on(data)
        self.state = self.chain.program.state_of(term)
        self._span = slice(None)
        self._keeps_replicas = True

    def _chain_on(self, data: Data) -> Chain:
        return Chain(self.scene.observing(self.term, data), self.random.integers(2**63))

    def groups(self, draws: DrawsByNumber, span: slice, size: int, most: int) -> Groups:
        """Give the groups for the observed data and for the posterior's predictions.

        Args:
            draws: The stored draws.
            span: The part of a draw's `unknowns` that belongs to this observation.
            size: The number of values to allow for in each prediction.
            most: The most draws to use, unless log likelihoods were asked for.
        """
        self._span = span
        self._keeps_replicas = self._should_keep_replicas(size)
        groups = self._observed()
        if not draws:
            return groups
        numbers = list(draws)
        n_chains = len(draws[numbers[0]])
        chosen = evenly(numbers, max(self._count_of_draws(size, most) // n_chains, 1))
        groups |= self._posterior({number: draws[number] for number in chosen})
        chosen = evenly(numbers, max(min(GRID_PREDICTIONS, most) // n_chains, 1))
        groups |= self._on_grid([draw for number in chosen for draw in draws[number]])
        return groups

    @property
    def _wants_likelihoods(self) -> bool:
        return bool(getattr(self.scene.model.solver, "log_likelihood", None))

    def _should_keep_replicas(self, size: int) -> bool:
        """Unless the solver says, keep them if enough to plot fit, or if `arviz.loo_pit` may need them."""
        asked = getattr(self.scene.model.solver, "predictions", None)
        if asked is not None:
            return asked
        return size * FEWEST_FOR_A_BAND <= MOST_VALUES or self._wants_likelihoods

    def _count_of_draws(self, size: int, most: int) -> int:
        """Choose at how many draws to predict, over all chains."""
        if self._wants_likelihoods:
            return MOST_LIKELIHOODS // size
        if self._keeps_replicas:
            room = max(MOST_VALUES // size, min(FEWEST_FOR_A_BAND, MOST_LIKELIHOODS // size))
            return min(PREDICTIONS, room, most)
        return min(FOR_RESIDUALS, MOST_VALUES // size)

    def _observed(self) -> Groups:
        """Give the group `observed_data`."""
        raise NotImplementedError

    def _posterior(self, draws: DrawsByNumber) -> Groups:
        """Give the groups that predict at the data points."""
        raise NotImplementedError

    def _on_grid(self, draws: list[Draw]) -> Groups:
        """Give the group `grid`, which predicts between the data points, if that is possible."""
        raise NotImplementedError

    def prior_groups(self, draws: list[Draw]) -> Groups:
        """Give the group `prior_predictive` from draws of the prior, if replicas can be drawn."""
        return {}

    def _dataset(
        self, variables: Mapping[str, np.ndarray], axes: DataAxes, **leading_axes: ArrayLike
    ) -> xr.Dataset:
        """Make a group. The leading axes come first, and keep their names, while the data's take a prefix."""
        dims = [*leading_axes, *(self.prefix + dim for dim in axes.dims)]
        coordinates = {
            self.prefix + name: (self.prefix + dim, values)
            for name, (dim, values) in axes.coordinates.items()
        }
        return xr.Dataset(
            {name: (dims, values) for name, values in variables.items()}, {**leading_axes, **coordinates}
        )

    def _by_draw(self, values: ArrayLike, numbers: Sequence[int], axes: DataAxes) -> xr.Dataset:
        """Make a group from values whose first axis is the draw, and whose second is the chain."""
        by_chain = np.asarray(values, np.float32).swapaxes(0, 1)
        return self._dataset({self.name: by_chain}, axes, chain=np.arange(len(by_chain)), draw=numbers)

    def _with_band(self, means: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        """Average the draws' predicted means, and add a credible band if there are enough of them."""
        summary = {"mean": np.mean(means, axis=0, dtype=float)}
        if len(means) >= FEWEST_FOR_A_BAND:
            summary["lower"], summary["upper"] = np.quantile(means, BAND, axis=0)
        return {self.prefix + name: values.astype(np.float32) for name, values in summary.items()}


class SignalPredictions(Predictions):
    """The predictions of a signal.

    Attributes:
        shown: The data in the form in which they are compared: as they are or, for events, in bins.
    """

    term: Signal

    def __init__(self, scene: Scene, term: Signal, random: np.random.Generator) -> None:
        self.data = scene.data_of(term)
        self.shown = Comparison(
            self.data, term.noise, saturation_in(term, self.data), typical_spread(term, scene)
        )
        self.size = self.shown.values.size
        self._axes = DataAxes(self.shown.dims, self.shown.coordinates)
        self._are_events = isinstance(term.noise, Events)
        super().__init__(scene, term, self.shown.needed, random)

    def _predicted(self, chain: Chain, draw: Draw) -> np.ndarray:
        """Put a draw into a chain, and give the predicted mean at that chain's data points."""
        state = chain.program.state_of(self.term)
        if draw.unknowns is not None:
            draw = draw._replace(unknowns=draw.unknowns[self._span])
        hold(chain, draw, self.random)
        state.draw_background(self.random, given_data=draw.unknowns is not None)
        return state.predicted()

    def _observed(self) -> Groups:
        observed = self._dataset({self.name: self.shown.values}, self._axes)
        observed[self.name].attrs = {
            "holds": "events" if self._are_events else "values",
            "among_objects": int(has_objects_among(self.term, self.data, self.scene.model.object)),
            "along": next(iter(self.data.headings.values()), "x"),
        }
        return {"observed_data": observed}

    def check_at(self, draw: Draw) -> Check:
        """Compare the data with one draw. Until the next call, `log_likelihoods` are those of this draw."""
        shown = self.shown
        mean = shown.mean(self._predicted(self.chain, draw))
        noise = self.state.reading.part.noise
        centres, scales = self.state.forecast() or (mean, None)
        replica = shown.replicate(noise, centres, self.random, scales)
        if replica is None:
            return Check(mean)
        scale = shown.scale(noise, centres, self.random, scales)
        scores = shown.scores(shown.values, centres, scale), shown.scores(replica, centres, scale)
        return Check(mean, replica, scores)

    def log_likelihoods(self, mean: np.ndarray) -> np.ndarray:
        """Give the log likelihood of each data point or bin, at the draw that was last checked."""
        if self._are_events:
            from scipy.stats import poisson

            return poisson.logpmf(self.shown.values, mean.clip(1e-300))
        return self.state.log_likelihoods()

    def _posterior(self, draws: DrawsByNumber) -> Groups:
        means = []
        backgrounds = []
        log_likelihoods = []
        replicas = []
        discrepancies = []
        summed_scores: np.ndarray | float = 0.0
        for draw in (draw for of_chains in draws.values() for draw in of_chains):
            mean, replica, scores = self.check_at(draw)
            means.append(mean.astype(np.float32))
            if self.state.has_baseline and not self._are_events:
                backgrounds.append(self.state.baseline())
            if self._wants_likelihoods:
                log_likelihoods.append(self.log_likelihoods(mean).astype(np.float32))
            if replica is not None and scores is not None:
                summed_scores = summed_scores + scores[0]
                discrepancies.append([self.shown.discrepancies(own) for own in scores])
                if self._keeps_replicas:
                    replicas.append(replica.astype(np.float32))

        mean_scores = summed_scores / len(means) if discrepancies else None
        groups = {"fit": self._fit_group(means, mean_scores, backgrounds)}
        numbers = list(draws)
        n_chains = len(means) // len(numbers)
        shape = (len(numbers), n_chains, *self.shown.values.shape)
        if replicas:
            groups["posterior_predictive"] = self._by_draw(np.reshape(replicas, shape), numbers, self._axes)
        if discrepancies:
            table = np.reshape(discrepancies, (len(numbers), n_chains, 2, -1))
            groups["residuals"] = self._residuals_group(table, numbers)
        if log_likelihoods:
            groups["log_likelihood"] = self._without_missing(np.reshape(log_likelihoods, shape), numbers)
        return groups

    def _fit_group(
        self, means: list[np.ndarray], mean_scores: np.ndarray | float | None, backgrounds: list[np.ndarray]
    ) -> xr.Dataset:
        """The residuals are in units of the noise if that can draw replicas, and else in the data's."""
        fit = self._with_band(means)
        residual = self.shown.values - fit[f"{self.prefix}mean"] if mean_scores is None else mean_scores
        fit[f"{self.prefix}residual"] = np.asarray(residual, np.float32)
        if backgrounds:
            fit[f"{self.prefix}background"] = np.mean(backgrounds, axis=0).astype(np.float32)
        return self._dataset(fit, self._axes)

    def _residuals_group(self, table: np.ndarray, numbers: list[int]) -> xr.Dataset:
        """The table's axes are the draw, the chain, observed or replicated, and the discrepancy."""
        by_name = zip(DISCREPANCIES, table.transpose(3, 1, 0, 2), strict=True)
        return self._dataset(
            {self.prefix + name: values for name, values in by_name},
            DataAxes([], {}),
            chain=np.arange(table.shape[1]),
            draw=numbers,
            of=["observed", "replicated"],
        )

    def _without_missing(self, logs: np.ndarray, numbers: list[int]) -> xr.Dataset:
        is_valid = ~np.isnan(self.shown.values)
        if is_valid.all():
            return self._by_draw(logs, numbers, self._axes)
        sites = DataAxes(["site"], {"site": ("site", np.flatnonzero(is_valid))})
        return self._by_draw(logs[:, :, is_valid], numbers, sites)

    def _can_predict_on_grid(self) -> bool:
        """Whether the data are a table, and the signal needs no more of a data point than its place."""
        data = self.data
        term = self.term
        most_axes = 1 if self._are_events else 2
        if data.positions is None or len(data.axes) > most_axes or not term.shares_space(data):
            return False
        if any(name not in {*data.axes} for name in term.wanted_columns()):
            return False
        has_background_by_point = isinstance(term.background, np.ndarray) and not self._are_events
        return not (
            has_background_by_point or integrates_baseline(term) or isinstance(term.noise, CorrelatedNoise)
        )

    def _on_grid(self, draws: list[Draw]) -> Groups:
        if not self._can_predict_on_grid():
            return {}
        data = self.data
        centres = cell_centres(data.bounds, GRID_CELLS[len(data.axes)])
        places = np.column_stack(list(grid_positions(centres).values()))
        by_x = np.argsort(places[:, 0], kind="stable")
        ones = np.ones(len(places))
        # The grid has errors and exposures if the data have, so that the same compiled code serves.
        grid = Data(
            ones,
            data.bounds,
            places[by_x],
            errors=None if data.errors is None else ones,
            exposures=None if data.exposures is None else ones,
        )
        chain = self._chain_on(grid)
        unsorted = np.argsort(by_x)
        shape = [len(along) for along in centres[::-1]]
        means = [self._predicted(chain, draw)[unsorted].reshape(shape) for draw in draws]
        coordinates = {axis: (axis, along) for axis, along in zip(data.axes, centres, strict=True)}
        return {"grid": self._dataset(self._with_band(means), DataAxes(list(data.axes[::-1]), coordinates))}

    def prior_groups(self, draws: list[Draw]) -> Groups:
        replicas = []
        for draw in draws:
            with np.errstate(all="ignore"):  # a vague prior may give means that overflow
                mean = self.shown.mean(self._predicted(self.chain, draw))
                mean = np.nan_to_num(mean.clip(-1e30, 1e30))
            replicas.append(self.shown.replicate(self.state.reading.part.noise, mean, self.random))
        as_one_chain = np.asarray(replicas, np.float32)[:, None]
        return {"prior_predictive": self._by_draw(as_one_chain, range(len(draws)), self._axes)}


def pixel_likelihoods(term: Observation, logs: np.ndarray, draws: Sequence[int]) -> xr.Dataset:
    """Make a mosaic's group `log_likelihood` from values by chain, draw and pixel, which may be NaN."""
    is_valid = ~np.isnan(logs[0, 0])
    if is_valid.all():
        names = "zyx"[-is_valid.ndim :]
        pixels = {axis: np.arange(size) for axis, size in zip(names, is_valid.shape, strict=True)}
    else:
        logs = logs[:, :, is_valid]
        pixels = {"site": np.flatnonzero(is_valid)}
    coordinates = {"chain": np.arange(len(logs)), "draw": draws, **pixels}
    return xr.Dataset({f"{name_of(term)}_data": (list(coordinates), logs)}, coordinates)
