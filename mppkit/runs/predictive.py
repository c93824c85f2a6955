"""The trace's groups that set the data beside what the model makes of them, from the stored draws."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from mppkit.common.thinning import evenly
from mppkit.engine.chain import Chain
from mppkit.errors import InputError
from mppkit.inference.constant import prior_of
from mppkit.inference.updates import assign_from_prior, drawn, follow_prior
from mppkit.observations import Events, Smooth
from mppkit.observations.checking import DISCREPANCIES, Shown, discrepancies
from mppkit.scene import Scene
from mppkit.solvers import Record

log = logging.getLogger("mppkit")
PRIOR_DRAWS, PRIOR_PREDICTIONS, PREDICTIONS = 500, 20, 100
MOST_VALUES, MOST_LIKELIHOODS = 2_000_000, 250_000_000


def prior_and_predictive(scene: Scene, records: Sequence[Record], n_draws: int) -> dict[str, xr.Dataset]:
    groups, random = {}, np.random.default_rng([scene.model.seed or 0, 1])
    if scene.priors:
        groups["prior"] = _prior(scene, random, min(PRIOR_DRAWS, 5 * n_draws * len(records)))
    if scene.model.observed is not None:
        objects = scene.model.object.records(scene.model.observed)
        groups["observed_data"] = xr.Dataset(
            {name: ("object", objects[name]) for name in scene.model.object.columns}
        )
    if scene.data is not None and all(record.configurations for record in records):
        groups |= _Predictions(scene, random).groups(records, n_draws)
    return groups


def _prior(scene: Scene, random: np.random.Generator, count: int) -> xr.Dataset:
    draws = [drawn(scene, random) for _ in range(count)]
    variables = {}
    for name, prior in scene.priors.items():
        dims = ["chain", "draw", *(f"{name}_dim_{k}" for k in range(len(prior.shape)))]
        variables[name] = dims, np.array([[draw[name] for draw in draws]])
    return xr.Dataset(variables, {"chain": [0], "draw": np.arange(count)})


class _Predictions:
    def __init__(self, scene: Scene, random: np.random.Generator) -> None:
        assert scene.model.signal and scene.data
        self.scene, self.random, self.signal = scene, random, scene.model.signal
        self.name = f"{self.signal.name or self.signal.type_name}_data"
        self.shown = Shown(
            scene.data,
            self.signal.noise,
            self.signal.saturation_in(scene.data),
            self.signal.typical_spread(scene),
        )
        self.chain = Chain(scene.observing(self.shown.probe), random.integers(2**63))
        self.affordable = MOST_VALUES // self.shown.values.size

    def _paint(
        self, values: Mapping[str, Any], objects: np.ndarray, background: Any, given_data: bool = True
    ) -> tuple[Any, np.ndarray]:
        """The noise and the mean."""
        program, fixed = self.chain.program, self.chain.fixed
        program.adopt(program.setting_for(values))
        program.canvas.coefficients[:] = background
        self.chain.storage.hold(np.concatenate([fixed, objects]), len(fixed))
        program.canvas.draw_background(self.random, given_data)
        return program.canvas.reading.part.noise, self.shown.mean(program.canvas.mean)

    def _paint_draw(self, record: Record, draw: int) -> tuple[Any, np.ndarray]:
        at = draw + record.n_warmup
        values = {name: record.variables[name][at] for name in self.scene.priors}
        return self._paint(values, record.configurations[at], record.backgrounds.get(at, 0.0))

    def _dataset(self, values: Any, draws: Sequence[int]) -> xr.Dataset:
        coords = {"chain": np.arange(len(values)), "draw": draws, **self.shown.coordinates}
        return xr.Dataset({self.name: ([*coords], np.asarray(values, np.float32))}, coords)

    def groups(self, records: Sequence[Record], n_draws: int) -> dict[str, xr.Dataset]:
        shown, first = self.shown, records[0]
        self.affordable = min(self.affordable, n_draws * len(records) // 3)  # a short run should be quick
        groups = {
            "observed_data": xr.Dataset({self.name: ([*shown.coordinates], shown.values)}, shown.coordinates)
        }
        if stored := [
            k - first.n_warmup for k in sorted(first.configurations) if 0 <= k - first.n_warmup < n_draws
        ]:
            groups |= self._posterior(
                records, evenly(stored, min(PREDICTIONS, self.affordable) // len(records) or 1)
            )
            if getattr(self.scene.model.solver, "log_likelihood", None):
                groups["log_likelihood"] = self._log_likelihood(records, stored)
        if "posterior_predictive" in groups and (predictions := self._prior_predictions()):
            groups["prior_predictive"] = self._dataset([predictions], range(len(predictions)))
        return groups

    def _posterior(self, records: Sequence[Record], draws: list[int]) -> dict[str, xr.Dataset]:
        shown, random, dims = self.shown, self.random, [*self.shown.coordinates]
        total, residuals, replicas, measures = np.zeros(shown.values.shape), 0.0, [], []
        for record in records:
            for draw in draws:
                noise, mean = self._paint_draw(record, draw)
                total += mean
                if (replica := shown.replicate(noise, mean, random)) is not None:
                    scale = shown.scale(noise, mean, random)
                    own, other = (shown.scores(values, mean, scale) for values in (shown.values, replica))
                    residuals = residuals + own
                    replicas.append(replica.astype(np.float32))
                    measures.append([discrepancies(own), discrepancies(other)])
        count = len(records) * len(draws)
        fit = {
            "mean": total / count,
            "residual": residuals / count if replicas else shown.values - total / count,
        }
        groups = {
            "fit": xr.Dataset(
                {k: (dims, np.asarray(v, np.float32)) for k, v in fit.items()}, shown.coordinates
            )
        }
        if replicas:
            shape = len(records), len(draws)
            groups["posterior_predictive"] = self._dataset(np.reshape(replicas, shape + total.shape), draws)
            coords = {"chain": np.arange(len(records)), "draw": draws, "of": ["observed", "replicated"]}
            columns = np.moveaxis(np.reshape(measures, (*shape, 2, -1)), -1, 0)
            groups["residuals"] = xr.Dataset(
                {k: ([*coords], v) for k, v in zip(DISCREPANCIES, columns, strict=True)}, coords
            )
        return groups

    def _log_likelihood(self, records: Sequence[Record], draws: list[int]) -> xr.Dataset:
        from scipy.stats import poisson

        def each(record: Record, draw: int) -> np.ndarray:
            noise, mean = self._paint_draw(record, draw)
            if isinstance(noise, Events):
                return poisson.logpmf(self.shown.values, mean.clip(1e-300))
            return self.chain.program.canvas.log_likelihoods()

        draws = evenly(draws, MOST_LIKELIHOODS // (self.shown.values.size * len(records)) or 1)
        logs = np.array([[each(record, draw).astype(np.float32) for draw in draws] for record in records])
        if (seen := ~np.isnan(self.shown.values)).all():
            return self._dataset(logs, draws)
        coords = {"chain": np.arange(len(records)), "draw": draws, "site": np.flatnonzero(seen)}
        return xr.Dataset({self.name: ([*coords], logs[:, :, seen])}, coords)

    def _prior_predictions(self) -> list[np.ndarray]:
        """None if the priors are so vague that some patterns would be far larger than the data allow."""
        scene, predictions, canvas = prior_of(self.scene), [], self.chain.program.canvas
        try:
            chain = Chain(scene, self.random.integers(2**63), int(10_000 + 10 * scene.size)).begin()
            for _ in range(min(PRIOR_PREDICTIONS, max(self.affordable // 4, 1))):
                assign_from_prior(chain, self.scene)
                follow_prior(chain, chain, 20.0)
                knots: Any = 0.0
                if isinstance(smooth := self.signal.with_values(chain.values).background, Smooth):
                    knots = smooth.draw(
                        self.random, canvas.coefficients.shape, isinstance(self.signal.noise, Events)
                    )
                predictions.append(
                    self.shown.replicate(*self._paint(chain.values, chain.objects, knots, False), self.random)
                )
        except InputError as error:
            log.info("There are no prior predictions: %s", error)
            return []
        return predictions  # type: ignore[return-value]
