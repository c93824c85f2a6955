"""The trace's groups that set the data beside what the model makes of them, from the stored draws."""

import logging
from collections.abc import Sequence
from itertools import islice, pairwise

import numpy as np
import xarray as xr

from mppkit.errors import InputError
from mppkit.inference.prior_draws import from_prior
from mppkit.inference.updates import drawn
from mppkit.observations import Likelihood, Signal
from mppkit.runs.predictions import MOST_VALUES, Draw, LikelihoodPredictions, Predictions, SignalPredictions
from mppkit.scene import Scene
from mppkit.solvers import Record

log = logging.getLogger("mppkit")
PRIOR_DRAWS, PRIOR_PREDICTIONS = 500, 20


def prior_and_predictive(scene: Scene, records: Sequence[Record], n_draws: int) -> dict[str, xr.Dataset]:
    groups, random = {}, np.random.default_rng([scene.model.seed or 0, 1])
    if scene.priors:
        groups["prior"] = _prior(scene, random, min(PRIOR_DRAWS, 5 * n_draws * len(records)))
    if scene.model.observed is not None:
        objects = scene.model.object.records(scene.model.observed)
        groups["observed_data"] = xr.Dataset(
            {name: ("object", objects[name]) for name in scene.model.object.columns}
        )
    if scene.datasets and all(record.configurations for record in records):
        groups |= _of_observations(scene, records, n_draws, random)
    return groups


def _prior(scene: Scene, random: np.random.Generator, count: int) -> xr.Dataset:
    draws = [drawn(scene, random) for _ in range(count)]
    variables = {}
    for name, prior in scene.priors.items():
        dims = ["chain", "draw", *(f"{name}_dim_{k}" for k in range(len(prior.shape)))]
        variables[name] = dims, np.array([[draw[name] for draw in draws]])
    return xr.Dataset(variables, {"chain": [0], "draw": np.arange(count)})


def _of_observations(
    scene: Scene, records: Sequence[Record], n_draws: int, random: np.random.Generator
) -> dict[str, xr.Dataset]:
    kinds = {Signal: SignalPredictions, Likelihood: LikelihoodPredictions}
    each: list[Predictions] = [
        predictions(scene, term, random)
        for term in scene.model.observations
        for kind, predictions in kinds.items()
        if isinstance(term, kind)
    ]
    first = records[0]
    stored = [k - first.n_warmup for k in sorted(first.configurations) if 0 <= k - first.n_warmup < n_draws]
    draws = {k: [_stored_draw(scene, record, k) for record in records] for k in stored}
    # The observations share the trace's axis of draws, so the largest decides how many there is room for.
    size, most = (
        max((own.size for own in each), default=1),
        n_draws * len(records) // 3,
    )  # a short run is quick
    ends = np.cumsum([0, *(own.state.unknowns.size for own in each)]).tolist()
    found = [
        own.groups(draws, slice(*span), size, most) for own, span in zip(each, pairwise(ends), strict=True)
    ]
    checked = [own for own, groups in zip(each, found, strict=True) if "posterior_predictive" in groups]
    if checked and (prior := _prior_draws(scene, random, min(MOST_VALUES // size, most))):
        found += [own.prior_groups(prior) for own in checked]
    names = dict.fromkeys(name for groups in found for name in groups)
    return {name: xr.merge([own[name] for own in found if name in own], join="exact") for name in names}


def _stored_draw(scene: Scene, record: Record, draw: int) -> Draw:
    at = draw + record.n_warmup
    values = {name: record.variables[name][at] for name in scene.priors}
    return Draw(values, record.configurations[at], record.backgrounds.get(at, np.zeros(0)))


def _prior_draws(scene: Scene, random: np.random.Generator, affordable: int) -> list[Draw]:
    """None if the priors are so vague that some patterns would be far larger than the data allow."""
    count = min(PRIOR_PREDICTIONS, max(affordable // 4, 1))
    try:
        return [Draw(chain.values, chain.objects, None) for chain in islice(from_prior(scene, random), count)]
    except InputError as error:
        log.info("There are no prior predictions: %s", error)
        return []
