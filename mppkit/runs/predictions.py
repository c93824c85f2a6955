"""What one observation predicts at some draws, as groups of the trace."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from mppkit.common.thinning import evenly
from mppkit.engine.cells import grid_positions
from mppkit.engine.chain import Chain
from mppkit.errors import InputError
from mppkit.inference.draws import Draw, hold
from mppkit.observations import CorrelatedNoise, Data, Events, name_of
from mppkit.observations.base import prefix_of
from mppkit.observations.comparison import DISCREPANCIES, Comparison
from mppkit.parts.view import cell_centres
from mppkit.scene import Scene

PREDICTIONS, GRID_PREDICTIONS, FEWEST_FOR_A_BAND = 100, 400, 20
FOR_RESIDUALS = 4  # the draws that the verdict needs
MOST_VALUES, MOST_LIKELIHOODS = 2_000_000, 125_000_000
GRID_CELLS = {1: (500,), 2: (64, 64)}
BAND = 0.025, 0.975

Groups = dict[str, xr.Dataset]


def _keeps_replicas(scene: Scene, size: int) -> bool:
    """Unasked, only if there is room for enough of them to plot, or if `arviz.loo_pit` may need them."""
    solver = scene.model.solver
    if (asked := getattr(solver, "predictions", None)) is not None:
        return asked
    return size * FEWEST_FOR_A_BAND <= MOST_VALUES or bool(getattr(solver, "log_likelihood", None))


class Check(NamedTuple):
    """At one draw. `scores` are the residuals, in units of the noise, of the data and of their `replica`."""

    mean: np.ndarray
    replica: np.ndarray | None = None
    scores: tuple[np.ndarray, np.ndarray] | None = None


class Predictions:
    """With several observations, each one's variables and axes begin with its name."""

    size: int

    def __init__(self, scene: Scene, term: Any, data: Data, random: np.random.Generator) -> None:
        self.scene, self.term, self.random = scene, term, random
        self.name, self.prefix = f"{name_of(term)}_data", prefix_of(term, scene)
        self.chain = self._chain_on(data)
        self.state = self.chain.program.state_of(term)
        self._span = slice(None)
        self._keeps_replicas = True

    def _chain_on(self, data: Data) -> Chain:
        return Chain(self.scene.observing(self.term, data), self.random.integers(2**63))

    def groups(self, draws: Mapping[int, list[Draw]], span: slice, size: int, most: int) -> Groups:
        """From each chain's stored draws, in whose unknowns its own are this `span`.

        It uses at `most` so many, and as many as there is room for if each holds `size` values.
        """
        self._span, n_chains = span, len(next(iter(draws.values()), [None]))
        wants_likelihoods = bool(getattr(self.scene.model.solver, "log_likelihood", None))
        self._keeps_replicas = _keeps_replicas(self.scene, size)
        if wants_likelihoods:
            count = MOST_LIKELIHOODS // size
        elif self._keeps_replicas:
            room = max(MOST_VALUES // size, min(FEWEST_FOR_A_BAND, MOST_LIKELIHOODS // size))
            count = min(PREDICTIONS, room, most)
        else:
            count = min(FOR_RESIDUALS, MOST_VALUES // size)
        groups = self._observed()
        if draws:
            chosen = {k: draws[k] for k in evenly([*draws], count // n_chains or 1)}
            groups |= self._posterior(chosen, wants_likelihoods)
            for_grid = evenly([*draws], min(GRID_PREDICTIONS, most) // n_chains or 1)
            groups |= self._on_grid([draw for k in for_grid for draw in draws[k]])
        return groups

    def _observed(self) -> Groups:
        raise NotImplementedError

    def _posterior(self, draws: Mapping[int, list[Draw]], wants_likelihoods: bool) -> Groups:
        raise NotImplementedError

    def _on_grid(self, draws: list[Draw]) -> Groups:
        raise NotImplementedError

    def prior_groups(self, draws: list[Draw]) -> Groups:
        return {}

    def _dataset(
        self, variables: Mapping[str, Any], dims: Sequence[str], coordinates: Mapping[str, Any], **shared: Any
    ) -> xr.Dataset:
        """The `shared` axes come first, and keep their names."""
        coords = {self.prefix + name: (self.prefix + dim, at) for name, (dim, at) in coordinates.items()}
        all_dims = [*shared, *(self.prefix + dim for dim in dims)]
        return xr.Dataset({name: (all_dims, values) for name, values in variables.items()}, shared | coords)

    def _by_draw(
        self, values: Any, draws: Sequence[int], dims: Sequence[str], coordinates: Any
    ) -> xr.Dataset:
        """From values by draw and then by chain."""
        by_chain = np.asarray(values, np.float32).swapaxes(0, 1)
        return self._dataset(
            {self.name: by_chain}, dims, coordinates, chain=np.arange(len(by_chain)), draw=draws
        )

    def _with_band(self, means: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        summary = {"mean": np.mean(means, axis=0, dtype=float)}
        if len(means) >= FEWEST_FOR_A_BAND:
            summary["lower"], summary["upper"] = np.quantile(means, BAND, axis=0)
        return {self.prefix + name: values.astype(np.float32) for name, values in summary.items()}


class SignalPredictions(Predictions):
    def __init__(self, scene: Scene, term: Any, random: np.random.Generator) -> None:
        self.data = data = scene.data_of(term)
        self.shown = Comparison(data, term.noise, term.saturation_in(data), term.typical_spread(scene))
        self.size, self._axes = self.shown.values.size, (self.shown.dims, self.shown.coordinates)
        super().__init__(scene, term, self.shown.needed, random)

    def _predicted(self, chain: Chain, draw: Draw) -> np.ndarray:
        state = chain.program.state_of(self.term)
        own = None if draw.unknowns is None else draw.unknowns[self._span]
        hold(chain, draw._replace(unknowns=own), self.random)
        state.draw_background(self.random, given_data=draw.unknowns is not None)
        return state.predicted()

    def _observed(self) -> Groups:
        observed = self._dataset({self.name: self.shown.values}, *self._axes)
        is_among_objects = self.term.has_objects_among(self.data, self.scene.model.object)
        observed[self.name].attrs = {
            "holds": "events" if isinstance(self.term.noise, Events) else "values",
            "among_objects": int(is_among_objects),
            "along": next(iter(self.data.headings.values()), "x"),
        }
        return {"observed_data": observed}

    def check_at(self, draw: Draw) -> Check:
        """Some noises cannot draw new data. Until the next call, `log_likelihoods` are those of this draw."""
        shown, random = self.shown, self.random
        mean = shown.mean(self._predicted(self.chain, draw))
        noise = self.state.reading.part.noise
        centres, scales = self.state.forecast() or (mean, None)
        if (replica := shown.replicate(noise, centres, random, scales)) is None:
            return Check(mean)
        scale = shown.scale(noise, centres, random, scales)
        own, other = (shown.scores(values, centres, scale) for values in (shown.values, replica))
        return Check(mean, replica, (own, other))

    def _posterior(self, draws: Mapping[int, list[Draw]], wants_likelihoods: bool) -> Groups:
        shown = self.shown
        means, replicas, measures, logs, residuals = [], [], [], [], 0.0
        baselines = []
        for draw in (draw for own in draws.values() for draw in own):
            mean, replica, scores = self.check_at(draw)
            means.append(mean.astype(np.float32))
            if self.state.has_baseline and not isinstance(self.term.noise, Events):
                baselines.append(self.state.baseline())
            if wants_likelihoods:
                logs.append(self.log_likelihoods(mean).astype(np.float32))
            if replica is not None and scores:
                residuals = residuals + scores[0]
                if self._keeps_replicas:
                    replicas.append(replica.astype(np.float32))
                measures.append([*map(shown.discrepancies, scores)])
        fit = self._with_band(means)
        residual = residuals / len(means) if measures else shown.values - fit[f"{self.prefix}mean"]
        fit[f"{self.prefix}residual"] = np.asarray(residual, np.float32)
        if baselines:
            fit[f"{self.prefix}background"] = np.mean(baselines, axis=0).astype(np.float32)
        groups, shape = {"fit": self._dataset(fit, *self._axes)}, (len(draws), len(means) // len(draws))
        if replicas:
            replicated = np.reshape(replicas, shape + shown.values.shape)
            groups["posterior_predictive"] = self._by_draw(replicated, [*draws], *self._axes)
        if measures:
            columns = np.reshape(measures, (*shape, 2, -1)).transpose(3, 1, 0, 2)
            named = {self.prefix + name: column for name, column in zip(DISCREPANCIES, columns, strict=True)}
            axes = {"chain": np.arange(shape[1]), "draw": [*draws], "of": ["observed", "replicated"]}
            groups["residuals"] = self._dataset(named, [], {}, **axes)
        if logs:
            groups["log_likelihood"] = self._without_missing(
                np.reshape(logs, shape + shown.values.shape), [*draws]
            )
        return groups

    def log_likelihoods(self, mean: np.ndarray) -> np.ndarray:
        if isinstance(self.term.noise, Events):
            from scipy.stats import poisson

            return poisson.logpmf(self.shown.values, mean.clip(1e-300))
        return self.state.log_likelihoods()

    def _without_missing(self, logs: np.ndarray, draws: list[int]) -> xr.Dataset:
        if (seen := ~np.isnan(self.shown.values)).all():
            return self._by_draw(logs, draws, *self._axes)
        return self._by_draw(logs[:, :, seen], draws, ["site"], {"site": ("site", np.flatnonzero(seen))})

    def _on_grid(self, draws: list[Draw]) -> Groups:
        """Between the points of a table, if the signal needs no more of a point than its place."""
        data, term, are_events = self.data, self.term, isinstance(self.term.noise, Events)
        needs_rows = term.wanted_columns().keys() - {*data.axes} or not term.shares_space(data)
        is_at_points_only = term.integrates_baseline or (
            isinstance(term.background, np.ndarray) and not are_events
        )
        if (
            data.positions is None
            or needs_rows
            or is_at_points_only
            or isinstance(term.noise, CorrelatedNoise)
            or len(data.axes) > (1 if are_events else 2)
        ):
            return {}
        centres = cell_centres(data.bounds, GRID_CELLS[len(data.axes)])
        places = np.column_stack([*grid_positions(centres).values()])
        order, ones = np.argsort(places[:, 0], kind="stable"), np.ones(len(places))
        # With errors and exposures where the data have them, so that the same compiled code serves.
        scales = {name: ones for name in ("errors", "exposures") if getattr(data, name) is not None}
        chain = self._chain_on(Data(ones, data.bounds, places[order], **scales))  # type: ignore[arg-type]
        back, shape = np.argsort(order), [len(along) for along in centres[::-1]]
        means = [self._predicted(chain, draw)[back].reshape(shape) for draw in draws]
        coordinates = {axis: (axis, along) for axis, along in zip(data.axes, centres, strict=True)}
        return {"grid": self._dataset(self._with_band(means), [*data.axes[::-1]], coordinates)}

    def prior_groups(self, draws: list[Draw]) -> Groups:
        replicas = []
        for draw in draws:
            with np.errstate(all="ignore"):
                mean = np.nan_to_num(self.shown.mean(self._predicted(self.chain, draw)).clip(-1e30, 1e30))
            replicas.append([self.shown.replicate(self.state.reading.part.noise, mean, self.random)])
        return {"prior_predictive": self._by_draw(replicas, range(len(draws)), *self._axes)}


def pixel_likelihoods(term: Any, logs: np.ndarray, draws: Sequence[int]) -> xr.Dataset:
    """The group for a mosaic, from values by chain, draw and pixel that are NaN where there are no data."""
    seen = ~np.isnan(logs[0, 0])
    pixels = {axis: np.arange(size) for axis, size in zip("zyx"[-seen.ndim :], seen.shape, strict=True)}
    if not seen.all():
        logs, pixels = logs[:, :, seen], {"site": np.flatnonzero(seen)}
    coordinates = {"chain": np.arange(len(logs)), "draw": draws, **pixels}
    return xr.Dataset({f"{name_of(term)}_data": ([*coordinates], logs)}, coordinates)


class LikelihoodPredictions(Predictions):
    """Its curve runs along the first column that `predict` takes, beside the first that it does not."""

    def __init__(self, scene: Scene, term: Any, random: np.random.Generator) -> None:
        self.data = data = scene.data_of(term)
        self.size = max(data.values.size, 1)
        super().__init__(scene, term, data, random)
        taken = inspect.signature(term.prediction).parameters if term.prediction else ()
        self._inputs = [name for name in taken if name in data.columns]
        if self._inputs:
            self._axes: Any = ["x"], {"x": ("x", data.columns[self._inputs[0]])}

    def _at(self, function: Any, draw: Draw, **columns: np.ndarray) -> np.ndarray:
        program = self.chain.program
        program.adopt(program.setting_for(draw.values))
        return self.state.in_python(function, np.concatenate([self.chain.fixed, draw.objects]), **columns)

    def _observed(self) -> Groups:
        if not self._inputs:
            return {}
        along = self._inputs[0]
        shown = next((name for name in self.data.columns if name not in self._inputs), along)
        observed = self._dataset({self.name: self.data.columns[shown]}, *self._axes)
        holds = "sample" if shown == along else "values"
        observed[self.name].attrs = {
            "holds": holds,
            "among_objects": 0,
            "along": self.data.headings.get(along, along),
        }
        return {"observed_data": observed}

    def _posterior(self, draws: Mapping[int, list[Draw]], wants_likelihoods: bool) -> Groups:
        groups = {}
        if self._inputs:
            means = [self._curve(draw) for own in draws.values() for draw in own]
            groups["fit"] = self._dataset(self._with_band(means), *self._axes)
        if wants_likelihoods:
            logs = np.array(
                [[self._at(self.term.statistic, draw).ravel() for draw in own] for own in draws.values()]
            )
            rows = {"row": ("row", np.arange(logs.shape[2]))}
            groups["log_likelihood"] = self._by_draw(logs, [*draws], ["row"], rows)
        return groups

    def _curve(self, draw: Draw, **columns: np.ndarray) -> np.ndarray:
        curve = self._at(self.term.prediction, draw, **columns)
        count = len(next(iter(columns.values()), self.data.values))
        if curve.shape not in ((), (count,)):
            raise InputError(
                f"term '{name_of(self.term)}': `predict` gives {curve.shape} values for {count} rows"
            )
        return np.broadcast_to(curve, count)

    def _on_grid(self, draws: list[Draw]) -> Groups:
        if len(self._inputs) != 1 or self._inputs[0] in self.data.labels:
            return {}
        column = self.data.columns[self._inputs[0]]
        along = np.linspace(column.min(), column.max(), GRID_CELLS[1][0])
        means = [self._curve(draw, **{self._inputs[0]: along}) for draw in draws]
        return {"grid": self._dataset(self._with_band(means), ["x"], {"x": ("x", along)})}
