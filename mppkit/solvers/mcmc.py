"""Sampling at one temperature."""

from collections.abc import Collection, Iterator, Sequence
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from mppkit.common.convergence import MOST_R_HAT, TOTALS, drift, least_ess, mixing
from mppkit.common.limits import MOST_DRAWS
from mppkit.errors import InputError
from mppkit.parts import SceneView
from mppkit.parts.fields import Positive
from mppkit.solvers.base import Record
from mppkit.solvers.chained import ChainSolver

HEAT = 100.0
FIRST_DRAWS = 250
PATIENCE = 0.15  # the share of the longest run from which one may be given up
# The length of each stage of `until_mixed`, as a multiple of the first.
GROWTH = 1, 1.25, 1.5, 1.75, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 28, 32


class Mcmc(ChainSolver):
    """Reversible-jump MCMC, which samples the density exp(-energy / temperature). It is the default solver.

    Attributes:
        draws: the number of draws after the warm-up, or "auto".
        tune: the number of draws of warm-up. Step sizes adapt during these only.
        sweep: the proposals between two draws. By default it grows with the expected number of objects.
        thin: the objects themselves are stored at every so many draws. By default, at up to 1,000 draws.
        tile: the side of the tiles that a large window is cut into, or 0 for none. By default, tiles are
            used where they pay.
        max_objects: the count at which a chain is stopped for having run away.
        sample_all: whether to sample also the parameters that a pilot run would otherwise fix.
        temperature: what the energy is divided by. It must be 1 in a model with parameters.
        heat: the warm-up starts this many times hotter, and cools in its first half. 100 with observations.
        until_mixed: whether to go on, to 32 times `draws` at most, until R-hat and ESS pass the verdict.
        first_draws: `draws: auto` means `until_mixed`, beginning with this many draws. By default 250.
        update_every: the draws between updates of the parameters, after the warm-up. An update takes as long
            as some hundreds of cheap proposals, so raise this where the objects mix in fewer.
        pilot_size: in an image of more pixels than this, or with 40 objects at the start, the chains hold
            the signal's parameters and its noise as a pilot run found them, on a part of about this size.
        log_likelihood: whether to store that of each data point, as `arviz.loo` needs.
        predictions: whether to store new data drawn from the model. By default, unless the data are large.

    Example:
        >>> solver = Mcmc(draws="auto", tune=500)
        >>> solver.draws, solver.until_mixed
        (250, True)
    """

    infers = True
    focuses = True

    tune: int = Field(200, ge=0, le=MOST_DRAWS)
    temperature: Positive = 1.0
    heat: float | None = Field(None, ge=1, le=1e100)
    log_likelihood: bool | None = None
    predictions: bool | None = None
    until_mixed: bool | None = None
    pilot_size: int | None = Field(None, ge=1000)
    first_draws: int | None = Field(None, ge=20, le=MOST_DRAWS)
    update_every: int | None = Field(None, ge=1, le=MOST_DRAWS)

    @model_validator(mode="before")
    @classmethod
    def _automatic_draws(cls, given: object) -> object:
        if isinstance(given, dict) and str(given.get("draws")).lower() == "auto":
            return {"until_mixed": True} | given | {"draws": given.get("first_draws") or FIRST_DRAWS}
        return given

    def stages(self) -> list[Self]:
        """With `until_mixed`, ever longer runs. `thin` doubles each time that the run does."""
        if not self.until_mixed:
            return [self]
        stages = [self]
        for factor in GROWTH[1:]:
            draws = round(self.draws * factor)
            doublings = int(factor).bit_length() - 1
            if draws <= MOST_DRAWS:
                thin = (self.thin or 1) * 2**doublings
                stages.append(self.model_copy(update={"draws": draws, "thin": thin}))
        return stages

    def check(self, scene: SceneView) -> None:
        super().check(scene)
        if scene.priors and self.temperature != 1:
            raise InputError("a model with parameters is sampled at temperature 1")
        if self.log_likelihood and not scene.model.observations:
            raise InputError("log_likelihood needs a signal or a likelihood in the energy")

    def for_scene(self, scene: SceneView) -> Self:
        default_heat = HEAT if scene.model.observations else None
        return super().for_scene(scene).replace(heat=self.heat or default_heat)

    def temperatures(self) -> np.ndarray:
        factors = np.ones(self.tune + self.draws)
        n_cooling = self.tune // 2
        factors[:n_cooling] = np.geomspace(self.heat or 1.0, 1.0, n_cooling)
        return self.temperature * factors


def have_mixed(records: Sequence[Record], names: Collection[str] | None = None) -> bool:
    """Whether these variables, or all, pass the verdict's limits."""
    least = least_ess(len(records))
    rows = map(mixing, _varying(records, names))
    return not any(row.r_hat > MOST_R_HAT or row.ess_bulk < least or row.ess_tail < least for row in rows)


def have_settled(records: Sequence[Record]) -> bool:
    """Whether the totals had stopped drifting when the warm-up ended, by the verdict's limits."""
    return not any(drift(draws).fails for draws in _varying(records, TOTALS))


def are_hopeless(records: Sequence[Record], spent: float, names: Collection[str] | None = None) -> bool:
    """Whether the longest run, of which this share is `spent`, would leave a variable far from mixed."""
    if spent <= PATIENCE:
        return False
    least = least_ess(len(records)) * spent / 2
    return any(mixing(draws).ess_bulk < least for draws in _varying(records, names))


def _varying(records: Sequence[Record], names: Collection[str] | None = None) -> Iterator[np.ndarray]:
    """The (chain, draw) values of each number that changes by more than rounding, the probes' included."""
    n_warmup = records[0].n_warmup
    chains = []
    for record in records:
        variables = dict(record.variables)
        if record.distances is not None:
            variables["probe distances"] = record.distances
        chains.append(variables)
    for name in chains[0] if names is None else names:
        table = np.array([variables[name][n_warmup:] for variables in chains], float)
        by_number = np.moveaxis(table.reshape(*table.shape[:2], -1), 2, 0)
        for draws in by_number:
            if not np.allclose(draws, draws[0, 0], rtol=1e-9, atol=0):
                yield draws
