"""The trace's groups that set the data beside what the model makes of them, from the stored draws."""

import logging
from collections.abc import Sequence
from itertools import islice

import numpy as np
import xarray as xr

from mppkit.errors import InputError
from mppkit.inference.draws import Draw, from_prior
from mppkit.inference.observed import conditioned
from mppkit.inference.updates import drawn
from mppkit.observations import Likelihood, Signal
from mppkit.runs.for_arviz import with_whole_counts
from mppkit.runs.likelihood_predictions import LikelihoodPredictions
from mppkit.runs.patterns import pattern_groups
from mppkit.runs.predictions import MOST_VALUES, Groups, Predictions, SignalPredictions
from mppkit.runs.stored_draws import shared_length, stored_draws
from mppkit.scene import Scene
from mppkit.solvers import Record

log = logging.getLogger("mppkit")
PRIOR_DRAWS = 500  # of the parameters
PRIOR_PREDICTIONS = 20  # of whole data sets


def prior_and_predictive(scene: Scene, records: Sequence[Record]) -> Groups:
    """Give the groups for the prior, the observed data and the predictions, as far as the model has them."""
    random = np.random.default_rng([scene.model.seed or 0, 1])
    groups = {}
    if scene.priors:
        n_draws = shared_length(records) * len(records)
        groups["prior"] = _prior(scene, random, min(PRIOR_DRAWS, 5 * n_draws))
    if scene.datasets and all(record.configurations for record in records):
        groups |= _observation_groups(conditioned(scene), records, random)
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


def _observation_groups(scene: Scene, records: Sequence[Record], random: np.random.Generator) -> Groups:
    observations: list[Predictions] = []
    for term in scene.model.observations:
        if isinstance(term, Signal):
            observations.append(SignalPredictions(scene, term, random))
        elif isinstance(term, Likelihood):
            observations.append(LikelihoodPredictions(scene, term, random))
    draws = stored_draws(scene, records)
    # The observations share the trace's axis of draws, so the largest decides how many there is room for.
    size = max((predictions.size for predictions in observations), default=1)
    most_draws = shared_length(records) * len(records) // 3  # so that a short run stays quick

    found = []
    replicated = []
    start = 0
    for predictions in observations:
        stop = start + predictions.state.unknowns.size
        groups = predictions.groups(draws, slice(start, stop), size, most_draws)
        found.append(groups)
        if "posterior_predictive" in groups:
            replicated.append(predictions)
        start = stop
    if replicated:
        prior_draws = _prior_draws(scene, random, min(MOST_VALUES // size, most_draws))
        if prior_draws:
            found += [predictions.prior_groups(prior_draws) for predictions in replicated]
    return with_whole_counts(_merged(found))


def _merged(of_observations: Sequence[Groups]) -> Groups:
    """Merge the observations' groups that have the same name."""
    by_name: dict[str, list[xr.Dataset]] = {}
    for groups in of_observations:
        for name, group in groups.items():
            by_name.setdefault(name, []).append(group)
    return {name: xr.merge(pieces, join="exact") for name, pieces in by_name.items()}


def _prior_draws(scene: Scene, random: np.random.Generator, affordable: int) -> list[Draw]:
    """Draw whole states from the prior, or none if it is so vague that some would be far too large."""
    count = min(PRIOR_PREDICTIONS, max(affordable // 4, 1))
    try:
        return list(islice(from_prior(scene, random), count))
    except InputError as error:
        log.info("There are no prior predictions: %s", error)
        return []
