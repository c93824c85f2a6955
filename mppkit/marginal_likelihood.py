"""`evidence`: the marginal likelihood, by stepping stones (Xie, Lewis, Fan, Kuo and Chen, 2011).

Rung k samples the prior times the likelihood to the power b[k], from 1 down to 0. The ratio of two
neighbours' normalising constants is the mean, on the hotter one, of the likelihood to the power of their gap.
"""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from mppkit.common.convergence import LEAST_ESS, MOST_R_HAT, ess, mixing
from mppkit.common.progress import Report, progress_bar
from mppkit.engine.chain import Chain
from mppkit.errors import InputError, ModelError, citing_model, model_at_fault
from mppkit.inference.draws import from_prior, hold
from mppkit.inference.vague import ADVICE, is_too_vague, require_informative_marks
from mppkit.observations import Observation, name_of
from mppkit.runs.driver import resolved, seeded
from mppkit.runs.executor import Resources
from mppkit.runs.stages import in_stages
from mppkit.scene import Model, Scene, load_model
from mppkit.scene.data_terms import require_declared
from mppkit.scene.sources import Source, opened, with_columns
from mppkit.solvers import Mcmc, Record
from mppkit.solvers.stepping_stones import PRIOR_TEMPERATURE, SteppingStones
from mppkit.terms import Term

log = logging.getLogger("mppkit")
PILOT = {"replicas": 12, "tune": 60, "draws": 20}
RUNG_GAP = 0.8  # the gap between two rungs, in standard deviations of the log weights
FEWEST_REPLICAS = 4
MOST_REPLICAS = 256
FEWEST_CROSSINGS = 4  # for each ladder


@dataclass(frozen=True)
class Evidence:
    """The result of `evidence`.

    Attributes:
        log: the natural logarithm of the marginal likelihood.
        sd: the Monte Carlo standard error of `log`.
        doubts: why the error may be larger than `sd`. Empty if no reason was found.
        replicas: the number of temperatures that were used.
        seed: the seed that was used.

    Example:
        >>> print(Evidence(log=-61.0183, sd=0.07, doubts=(), replicas=9, seed=1))
        log evidence -61.018 +/- 0.070
    """

    log: float
    sd: float
    doubts: tuple[str, ...]
    replicas: int
    seed: int

    def __str__(self) -> str:
        digits = max(1 - math.floor(math.log10(self.sd)), 0) if 0 < self.sd < math.inf else 3
        return f"log evidence {self.log:.{digits}f} +/- {self.sd:.{digits}f}"


class _TemperingData(Scene):
    """A scene that tempers only its data. Every rung has the whole prior, so its constant cancels."""

    def is_tempered(self, term: Term) -> bool:
        return self.is_data(term)


def evidence(
    model: Model | str | Path,
    data: Source = None,
    *,
    draws: int = 500,
    tune: int = 200,
    chains: int = 4,
    replicas: int | None = None,
    seed: int | None = None,
    columns: Mapping[str, str] | None = None,
    overrides: Mapping[str, object] | None = None,
    threads: int | None = None,
    progress: bool | Report = True,
) -> Evidence:
    """Estimate the marginal likelihood: the density of the data, with objects and parameters integrated out.

    The difference between two models' log evidences is their log Bayes factor. Of the model's solver, only
    `sweep` and `max_objects` are used.

    Args:
        model: a model, a model file or a built-in name. It needs a signal or a likelihood.
        data: the data, as for `sample`.
        draws: the draws at each temperature.
        tune: the draws of warm-up at each temperature.
        chains: how many independent ladders of temperatures to run.
        replicas: the number of temperatures in each ladder. By default a short first run decides.
        seed: the random seed. By default the model's, or else a new one.
        columns: the table's names for the columns that the model reads.
        overrides: changes to the model, as for `load_model`.
        threads: how many threads to use.
        progress: whether to show a progress bar, or a function to call with the share that is done.

    Returns:
        The log evidence, with its Monte Carlo error.

    Example:
        ```python
        narrow = mpp.evidence("narrow.yaml", "spectrum.csv", seed=1)
        broad = mpp.evidence("broad.yaml", "spectrum.csv", seed=1)
        log_bayes_factor = narrow.log - broad.log
        ```
    """
    if draws < 20 or (replicas is not None and replicas < 3):
        raise InputError("the evidence needs at least 20 draws and 3 replicas")
    changes = {**(overrides or {}), "chains": chains}
    if seed is not None:
        changes["seed"] = seed
    loaded = seeded(with_columns(load_model(model, changes), columns or {}))
    with citing_model(model), progress_bar(progress, "Tempering") as report:
        scene = _TemperingData(loaded.replace(solver=Mcmc(), derived=None), opened(loaded, data))
        _require_meaningful(scene)
        at_prior = _prior_energies(scene, draws * chains)
        solver = SteppingStones(
            draws=draws,
            tune=tune,
            thin=draws,
            sweep=getattr(loaded.solver, "sweep", None) or round(max(200, 10 * scene.size)),
            max_objects=getattr(loaded.solver, "max_objects", None),
            hottest=_first_hottest(at_prior),
        )
        if replicas is None:
            silently = Resources(threads, None, lambda share: None)
            [pilot] = _run_ladders(scene, solver.replace(**PILOT), 1, silently)
            replicas = _replicas_needed(pilot)
        resources = Resources(threads, None, report)
        records = _run_ladders(scene, solver.replace(replicas=replicas), chains, resources)
    found = _estimate(records, at_prior, loaded.seed or 0)
    for doubt in found.doubts:
        log.warning("The evidence is in doubt: %s.", doubt)
    return found


def _require_meaningful(scene: Scene) -> None:
    """Refuse a model that has no marginal likelihood, or one that would mean nothing."""
    model = scene.model
    if model.observed is not None:
        raise ModelError(
            "the likelihood of `observed` objects has a normalising constant that no ladder gives; compare "
            "such models with `mppkit.fit`, or give the points as the events of a signal"
        )
    for term in model.energy:
        with model_at_fault(f"term '{name_of(term)}'"):
            require_declared(scene, term)
            if scene.is_data(term) and not isinstance(term, Observation):
                raise InputError(
                    "it scores the data but is no normalised likelihood, so the model has no evidence; "
                    "write it as a signal, or with `mpp.likelihood`"
                )
            if scene.is_data(term) and (term.weight != 1 or "weight" in term._unknown):
                raise InputError("a likelihood with a weight is not normalised, so the model has no evidence")
    if not model.observations:
        raise ModelError("there are no data to have evidence: the model needs a signal or a likelihood")
    with model_at_fault():
        require_informative_marks(scene)
    for name, prior in scene.priors.items():
        if is_too_vague(prior):
            raise ModelError(
                f"the prior of '{name}' is so vague that it alone would set the evidence; {ADVICE}"
            )


def _first_hottest(at_prior: np.ndarray) -> float:
    """A temperature at which most draws from the prior are about as likely as the best of them."""
    possible = at_prior[at_prior < PRIOR_TEMPERATURE]
    return max(float(np.quantile(possible, 0.75) - possible.min()), 2.0)


def _prior_energies(scene: Scene, count: int) -> np.ndarray:
    """Minus the log likelihood at draws from the prior. Infinite where the data are impossible."""
    random = np.random.default_rng([scene.model.seed or 0, 2])
    energies = []
    with model_at_fault(), np.errstate(all="ignore"):
        chain = Chain(scene, 0)
        for draw in islice(from_prior(scene, random), count):
            hold(chain, draw, random)
            energies.append(chain.energy if math.isfinite(chain.energy) else math.inf)
    if not min(energies) < PRIOR_TEMPERATURE:
        raise ModelError(f"the data are impossible at each of {count:,} draws from the prior")
    return np.array(energies)


def _run_ladders(scene: Scene, solver: SteppingStones, chains: int, resources: Resources) -> list[Record]:
    scene = scene.altered(solver=solver, chains=chains)
    with model_at_fault():
        solver.check(scene)
    records, complete = in_stages(resolved(scene), (), resources)
    if not complete:
        raise KeyboardInterrupt
    return records


def _after_warmup(record: Record, name: str) -> np.ndarray:
    return record.stats[name][record.n_warmup :]


def _replicas_needed(pilot: Record) -> int:
    """How many rungs keep each gap to `RUNG_GAP`, by a short run.

    The variance of a rung's log weights is about its gap in inverse temperature times the rise in energy.
    """
    gaps = -np.diff(1 / pilot.stats["ladder"][-1])
    rises = np.diff(np.quantile(_after_warmup(pilot, "energies"), 0.5, axis=0))
    length = np.sqrt(gaps * rises.clip(0)).sum()
    return int(np.clip(math.ceil(length / RUNG_GAP) + 1, FEWEST_REPLICAS, MOST_REPLICAS))


def _log_mean_weights(log_weights: np.ndarray) -> tuple[float, np.ndarray]:
    """For log weights by (draw, rung): the sum of each rung's log mean, and each draw's part in its error."""
    top = log_weights.max(axis=0)
    weights = np.exp(log_weights - top)
    means = weights.mean(axis=0)
    return float((top + np.log(means)).sum()), (weights / means - 1).sum(axis=1)


def _variance_of_mean(chains: np.ndarray) -> float:
    """The variance of the mean of (chain, draw) values.

    It is the larger of two estimates: by the effective sample size, and by the scatter of the chains' halves,
    which shows a slow drift amid noise.
    """
    if not np.ptp(chains):
        return 0.0
    halves = np.concatenate([half.mean(axis=1) for half in np.array_split(chains, 2, axis=1)])
    return float(max(chains.var() / ess(chains), halves.var(ddof=1) / len(halves)))


def _estimate(records: Sequence[Record], at_prior: np.ndarray, seed: int) -> Evidence:
    """Combine the ladders, each of which has its own temperatures and gives its own estimate."""
    estimates = []
    series = []
    for record in records:
        gaps = np.diff(1 / _after_warmup(record, "ladder"))
        estimate, errors = _log_mean_weights(gaps * _after_warmup(record, "energies")[:, 1:])
        estimates.append(estimate)
        # With each ladder's own estimate put back, any disagreement between them lowers the effective size.
        series.append(estimate + errors)
    # It is the estimates, not their logarithms, that are unbiased.
    log_mean, _ = _log_mean_weights(np.array(estimates)[:, None])
    # The last rung has only the share of the prior at which the data are possible.
    log_share, share_errors = _log_mean_weights(-at_prior[:, None] / PRIOR_TEMPERATURE)
    variance = _variance_of_mean(np.array(series)) + _variance_of_mean(share_errors[None])
    return Evidence(
        log=log_mean + log_share,
        sd=math.sqrt(variance),
        doubts=tuple(_doubts(records, np.array(series))),
        replicas=records[0].stats["ladder"].shape[1],
        seed=seed,
    )


def _doubts(records: Sequence[Record], series: np.ndarray) -> list[str]:
    doubts = []
    summary = mixing(series)
    if summary.r_hat > MOST_R_HAT or summary.ess_bulk < LEAST_ESS:
        doubts.append(
            f"the ladders have not mixed (R-hat {summary.r_hat:.2f}, ESS {summary.ess_bulk:.0f}); "
            "raise `tune` and `draws`"
        )
    crossings = min(_crossings(_after_warmup(record, "walkers")) for record in records)
    if crossings < FEWEST_CROSSINGS:
        doubts.append(
            f"only {crossings} states crossed a ladder from the prior to the posterior; "
            "raise `draws`, or `solver.sweep`"
        )
    return doubts


def _crossings(walkers: np.ndarray) -> int:
    """How often a state that was last at the prior reached the posterior. A jump in energy stops them."""
    from_the_prior: set[int] = set()
    count = 0
    for coldest, hottest in walkers[:, [0, -1]].tolist():
        if coldest in from_the_prior:
            count += 1
            from_the_prior.remove(coldest)
        from_the_prior.add(hottest)
    return count
