"""One trans-dimensional model in BayesBay and in Eryn, each of which returns its draws of the count.

Both take a uniform count and simple priors. A problem's `log_target` turns those into the model's own.
"""

import math
import random
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benchmarks.common import some, timed
from mppkit.common.convergence import ess

SCALES = 0.3, 1, 3


@dataclass
class Number:
    """Uniform from `a` to `b` or, if `normal`, with mean `a` and sd `b`. `step` is about twice its error."""

    a: float
    b: float
    step: float
    normal: bool = False

    def logpdf(self, values):
        if self.normal:
            return -0.5 * ((values - self.a) / self.b) ** 2 - math.log(self.b * math.sqrt(2 * math.pi))
        return np.where((self.a <= values) & (values <= self.b), -math.log(self.b - self.a), -np.inf)

    def rvs(self, size=1):
        return (np.random.normal if self.normal else np.random.uniform)(self.a, self.b, size)


class Problem(NamedTuple):
    """`log_target(parameters, *columns)`. The peers start at `first_objects` and `first_parameters`."""

    log_target: Callable
    columns: list[Number]
    parameters: list[Number]
    counts: tuple[int, int]
    first_objects: np.ndarray
    first_parameters: np.ndarray
    cells: bool = False
    """Whether the first two columns are centres of Voronoi cells, for which BayesBay has its own moves."""


def with_bayesbay(problem: Problem, iterations: int, scale: float) -> np.ndarray:
    import bayesbay as bb

    def priors(numbers):
        kinds = bb.prior.UniformPrior, bb.prior.GaussianPrior
        return [kinds[n.normal](str(k), n.a, n.b, perturb_std=scale * n.step) for k, n in enumerate(numbers)]

    def state_of(rows):
        return bb.ParameterSpaceState(len(rows), {str(k): column.copy() for k, column in enumerate(rows.T)})

    fewest, most = problem.counts
    space = bb.parameterization.ParameterSpace
    spaces = [space("objects", None, fewest, most, parameters=priors(problem.columns))]
    start = {"objects": state_of(problem.first_objects)}
    if problem.cells:
        (x, y, _), (_, _, value) = problem.columns, priors(problem.columns)
        box = {"vmin": [x.a, y.a], "vmax": [x.b, y.b], "perturb_std": scale * x.step}
        counts = {"n_dimensions_min": fewest, "n_dimensions_max": most}
        spaces = [bb.discretization.Voronoi2D("objects", **box, **counts, parameters=[value])]
        first = {"discretization": problem.first_objects[:, :2], "2": problem.first_objects[:, 2]}
        start = {"objects": bb.ParameterSpaceState(len(problem.first_objects), first)}
    columns, parameters = ([*map(str, range(len(own)))] for own in (problem.columns, problem.parameters))
    if parameters:
        spaces.append(space("parameters", 1, parameters=priors(problem.parameters)))
        start["parameters"] = state_of(problem.first_parameters[None])

    def log_target(state):
        values, objects = np.array([state["parameters"][k][0] for k in parameters]), state["objects"]
        if problem.cells:
            return problem.log_target(values, *objects["discretization"].T.copy(), objects["2"])
        return problem.log_target(values, *[objects[k] for k in columns])

    likelihood = bb.likelihood.LogLikelihood(log_like_func=log_target)
    inversion = bb.BayesianInversion(
        bb.parameterization.Parameterization(spaces), likelihood, 1, [bb.State(start)], False
    )
    inversion.run(n_iterations=iterations, save_every=20, verbose=False, parallel_config={"n_jobs": 1})
    return np.array([inversion.get_results()["objects.n_dimensions"]])


def with_eryn(problem: Problem, iterations: int, scale: float, walkers: int = 16) -> np.ndarray:
    from eryn.ensemble import EnsembleSampler
    from eryn.moves import GaussianMove
    from eryn.state import State

    np.in1d = np.isin  # Eryn 1.2.6 needs this, which NumPy has dropped
    branches = {"objects": (problem.columns, problem.counts, problem.first_objects)}
    if problem.parameters:
        branches["parameters"] = problem.parameters, (1, 1), problem.first_parameters[None]
    coordinates, present, covariances = {}, {}, {}
    for name, (numbers, (_, most), first) in branches.items():
        coordinates[name] = np.zeros((1, walkers, most, len(numbers)))
        present[name] = np.zeros((1, walkers, most), bool)
        coordinates[name][:, :, : len(first)], present[name][:, :, : len(first)] = first, True
        covariances[name] = np.diag(
            [(scale * number.step / 4) ** 2 for number in numbers]
        )  # all move at once

    def log_target(given):
        objects, values = (given[0], given[1][0]) if problem.parameters else (given, np.zeros(0))
        objects = np.zeros((0, len(problem.columns))) if objects is None else objects
        return problem.log_target(values, *objects.T.copy())

    sampler = EnsembleSampler(
        walkers,
        {name: len(own[0]) for name, own in branches.items()},
        log_target,
        {name: dict(enumerate(own[0])) for name, own in branches.items()},
        nbranches=len(branches),
        branch_names=[*branches],
        nleaves_min={name: own[1][0] for name, own in branches.items()},
        nleaves_max={name: own[1][1] for name, own in branches.items()},
        moves=GaussianMove(covariances),
        rj_moves=True,
    )
    sampler.run_mcmc(State(coordinates, inds=present), iterations // 5, thin_by=5)
    return sampler.get_nleaves()["objects"][:, 0].T


def rate(name: str, function: Callable[[int], np.ndarray], length: int) -> float:
    """Effective samples of the count a CPU second, after a short run that compiles."""
    function(20)
    counts, seconds = timed(function, length)
    count, effective = f"{counts.mean():.2f} +/- {counts.std():.2f}", np.nan_to_num(ess(counts.astype(float)))
    print(f"| {name} | {count} | {effective:.0f} | {seconds:.1f} | {effective / seconds:.1f} |", flush=True)
    return effective / seconds


def best_rate(problem: Problem, effort: float = 1.0) -> float:
    """Of either peer at any of three step sizes. They start at a good fit, and are charged no warm-up."""
    np.random.seed(0)
    random.seed(0)
    rates = []
    with warnings.catch_warnings(action="ignore"):
        for name, peer, length in ("BayesBay", with_bayesbay, 200_000), ("Eryn", with_eryn, 3000):
            for scale in some(SCALES):
                run = lambda length, peer=peer, scale=scale: peer(problem, length, scale)  # noqa: E731
                rates.append(rate(f"{name}, steps x {scale}", run, round(effort * length)))
    return max(rates)
