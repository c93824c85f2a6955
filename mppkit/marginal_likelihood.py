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
from typing import Any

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
from mppkit.scene.sources import opened, with_columns
from mppkit.solvers import Mcmc, Record
from mppkit.solvers.stepping_stones import PRIOR_TEMPERATURE, SteppingStones
from mppkit.terms import Term

log = logging.getLogger("mppkit")
PILOT = {"replicas": 12, "tune": 60, "draws": 20}
STONE = 0.8  # the gap between two rungs, in standard deviations of the log weights
FEWEST_CROSSINGS = 4  # for each ladder


@dataclass(frozen=True)
class Evidence:
    """What `evidence` returns.

    Attributes:
        log: the natural logarithm of the marginal likelihood, and `sd` its Monte Carlo error.
        doubts: why the error may be larger than `sd`. Empty if no reason was found.
        replicas, seed: those that were used.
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
    """Every rung has the whole prior, interactions and all, so that its constant cancels."""

    def is_tempered(self, term: Term) -> bool:
        return self.is_data(term)


def evidence(
    model: Model | str | Path,
    data: Any = None,
    *,
    draws: int = 500,
    tune: int = 200,
    chains: int = 4,
    replicas: int | None = None,
    seed: int | None = None,
    columns: Mapping[str, str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    threads: int | None = None,
    progress: bool | Report = True,
) -> Evidence:
    """The probability density of the data under a model, with its objects and parameters integrated out.

    Of the model's solver only `sweep` and `max_objects` count. The other arguments are as for `sample`.

    Args:
        draws, tune: for each rung.
        chains: how many independent ladders to run.
        replicas: the rungs of each. By default a short first run decides.
    """
    if draws < 20 or replicas is not None and replicas < 3:
        raise InputError("the evidence needs at least 20 draws and 3 replicas")
    changes = {**(overrides or {}), "chains": chains, **({} if seed is None else {"seed": seed})}
    loaded = seeded(with_columns(load_model(model, changes), columns or {}))
    with citing_model(model), progress_bar(progress, "Tempering") as report:
        given = {name: getattr(loaded.solver, name, None) for name in ("sweep", "max_objects")}
        scene = _TemperingData(loaded.replace(solver=Mcmc(), derived=None), opened(loaded, data))
        _require_meaningful(scene)
        sweep = given.pop("sweep") or round(max(200, 10 * scene.size))
        at_prior = _prior_energies(scene, draws * chains)
        possible = at_prior[at_prior < PRIOR_TEMPERATURE]
        hottest = max(float(np.quantile(possible, 0.75) - possible.min()), 2.0)
        solver = SteppingStones(draws=draws, tune=tune, sweep=sweep, thin=draws, hottest=hottest, **given)
        if replicas is None:
            [pilot] = _climbed(
                scene, solver.replace(**PILOT), 1, Resources(threads, None, lambda share: None)
            )
            replicas = _replicas_needed(pilot)
        records = _climbed(scene, solver.replace(replicas=replicas), chains, Resources(threads, None, report))
    found = _estimate(records, at_prior, loaded.seed or 0)
    for doubt in found.doubts:
        log.warning("The evidence is in doubt: %s.", doubt)
    return found


def _require_meaningful(scene: Scene) -> None:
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
    for name in (name for name, prior in scene.priors.items() if is_too_vague(prior)):
        raise ModelError(f"the prior of '{name}' is so vague that it alone would set the evidence; {ADVICE}")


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


def _climbed(scene: Scene, solver: SteppingStones, chains: int, resources: Resources) -> list[Record]:
    scene = scene.altered(solver=solver, chains=chains)
    with model_at_fault():
        solver.check(scene)
    records, complete = in_stages(resolved(scene), (), resources)
    if not complete:
        raise KeyboardInterrupt
    return records


def _kept(record: Record, name: str) -> np.ndarray:
    return record.stats[name][record.n_warmup :]


def _replicas_needed(pilot: Record) -> int:
    """From the ladder's length. The log weights' variance is about the gap times the rise in energy."""
    gaps = -np.diff(1 / pilot.stats["ladder"][-1])
    rises = np.diff(np.quantile(_kept(pilot, "energies"), 0.5, axis=0))
    return int(np.clip(math.ceil(np.sqrt(gaps * rises.clip(0)).sum() / STONE) + 1, 4, 256))


def _stones(log_weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The sum over (draw, stone) of the log mean weights, and each draw's share in its error."""
    top = log_weights.max(axis=0)
    weights = np.exp(log_weights - top)
    means = weights.mean(axis=0)
    return float((top + np.log(means)).sum()), (weights / means - 1).sum(axis=1)


def _variance_of_mean(chains: np.ndarray) -> float:
    """By the effective size or by the scatter of the chains' halves, which shows a slow drift amid noise."""
    if not np.ptp(chains):
        return 0.0
    halves = np.concatenate([half.mean(axis=1) for half in np.array_split(chains, 2, axis=1)])
    return float(max(chains.var() / ess(chains), halves.var(ddof=1) / len(halves)))


def _estimate(records: Sequence[Record], at_prior: np.ndarray, seed: int) -> Evidence:
    """Each ladder has its own temperatures, and gives its own estimate."""
    each = [_stones(np.diff(1 / _kept(own, "ladder")) * _kept(own, "energies")[:, 1:]) for own in records]
    logs = np.array([value for value, _ in each])
    # With the ladders' own levels put back, any disagreement between them lowers the effective size.
    series = np.array([value + errors for value, errors in each])
    log_share, share_errors = _stones(-at_prior[:, None] / PRIOR_TEMPERATURE)
    variance = _variance_of_mean(series) + _variance_of_mean(share_errors[None])
    replicas = records[0].stats["ladder"].shape[1]
    doubts = tuple(_doubts(records, series))
    log_mean, _ = _stones(logs[:, None])  # it is the estimates, not their logarithms, that are unbiased
    return Evidence(log_mean + log_share, math.sqrt(variance), doubts, replicas, seed)


def _doubts(records: Sequence[Record], series: np.ndarray) -> list[str]:
    doubts, summary = [], mixing(series)
    if summary.r_hat > MOST_R_HAT or summary.ess_bulk < LEAST_ESS:
        doubts.append(
            f"the ladders have not mixed (R-hat {summary.r_hat:.2f}, ESS {summary.ess_bulk:.0f}); "
            "raise `tune` and `draws`"
        )
    crossings = min(_crossings(_kept(own, "walkers")) for own in records)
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
        count += coldest in from_the_prior
        from_the_prior = from_the_prior - {coldest} | {hottest}
    return count
