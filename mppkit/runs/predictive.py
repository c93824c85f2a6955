"""The trace's groups that set the data beside what the model makes of them, from the stored draws."""

import logging
from collections.abc import Sequence
from itertools import islice, pairwise

import numpy as np
import xarray as xr

from mppkit.errors import InputError
from mppkit.inference.draws import Draw, from_prior
from mppkit.inference.observed import conditioned
from mppkit.inference.updates import drawn
from mppkit.observations import Likelihood, Signal
from mppkit.runs.for_arviz import with_whole_counts
from mppkit.runs.patterns import pattern_groups
from mppkit.runs.predictions import MOST_VALUES, LikelihoodPredictions, Predictions, SignalPredictions
from mppkit.runs.stored_draws import shared_length, stored_draws
from mppkit.scene import Scene
from mppkit.solvers import Record

log = logging.getLogger("mppkit")
PRIOR_DRAWS, PRIOR_PREDICTIONS = 500, 20


def prior_and_predictive(scene: Scene, records: Sequence[Record]) -> dict[str, xr.Dataset]:
    groups, random = {}, np.random.default_rng([scene.model.seed or 0, 1])
    if scene.priors:
        groups["prior"] = _prior(scene, random, min(PRIOR_DRAWS, 5 * shared_length(records) * len(records)))
    if scene.datasets and all(record.configurations for record in records):
        groups |= _of_observations(conditioned(scene), records, random)
    elif scene.model.observed is not None:
        groups |= pattern_groups(conditioned(scene), records, random)
    return groups


def _prior(scene: Scene, random: np.random.Generator, count: int) -> xr.Dataset:
    draws = [drawn(scene, random) for _ in range(count)]
    variables = {}
    for name, prior in scene.priors.items():
        dims = ["chain", "draw", *(f"{name}_dim_{k}" for k in range(len(prior.shape)))]
        variables[name] = dims, np.array([[draw[name] for draw in draws]])
    return xr.Dataset(variables, {"chain": [0], "draw": np.arange(count)})


def _of_observations(
    scene: Scene, records: Sequence[Record], random: np.random.Generator
) -> dict[str, xr.Dataset]:
    kinds = {Signal: SignalPredictions, Likelihood: LikelihoodPredictions}
    each: list[Predictions] = [
        predictions(scene, term, random)
        for term in scene.model.observations
        for kind, predictions in kinds.items()
        if isinstance(term, kind)
    ]
    draws = stored_draws(scene, records)
    # The observations share the trace's axis of draws, so the largest decides how many there is room for.
    size = max((own.size for own in each), default=1)
    most = shared_length(records) * len(records) // 3  # a short run is quick
    ends = np.cumsum([0, *(own.state.unknowns.size for own in each)]).tolist()
    found = [
        own.groups(draws, slice(*span), size, most) for own, span in zip(each, pairwise(ends), strict=True)
    ]
    checked = [own for own, groups in zip(each, found, strict=True) if "posterior_predictive" in groups]
    if checked and (prior := _prior_draws(scene, random, min(MOST_VALUES // size, most))):
        found += [own.prior_groups(prior) for own in checked]
    names = dict.fromkeys(name for groups in found for name in groups)
    merged = {name: xr.merge([own[name] for own in found if name in own], join="exact") for name in names}
    return with_whole_counts(merged)


def _prior_draws(scene: Scene, random: np.random.Generator, affordable: int) -> list[Draw]:
    """None if the priors are so vague that some patterns would be far larger than the data allow."""
    count = min(PRIOR_PREDICTIONS, max(affordable // 4, 1))
    try:
        return list(islice(from_prior(scene, random), count))
    except InputError as error:
        log.info("There are no prior predictions: %s", error)
        return []
