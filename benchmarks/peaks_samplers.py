"""Effective samples of the count a second, for one model of peaks on a line: mppkit, BayesBay and Eryn.

python -m benchmarks.peaks_samplers

The count is Poisson, the marks are uniform and the noise is known. The peers share one compiled likelihood,
start at the truth, and run at three step sizes, of which the best counts. mppkit has its default moves.
"""

import math
import random
import warnings

import numba
import numpy as np
import pandas as pd

import mppkit as mpp
from benchmarks.common import timed
from mppkit.common.convergence import ess

LENGTH, HEIGHTS, WIDTHS, MOST, REACH = 100.0, (1.0, 10.0), (0.8, 2.5), 20, 6.0
EXPECTED = 6.0
RANGES = {"x": (0.0, LENGTH), "height": HEIGHTS, "width": WIDTHS}
STEPS = np.array([0.4, 0.8, 0.3])  # about twice the posterior's errors
TRUTH = np.array([[12, 6, 1.5], [30, 7, 1.2], [33.5, 4, 1.6], [55, 1.5, 1.2], [71, 5, 2], [88, 8, 1]], float)
X = np.arange(200) / 2 + 0.25


@numba.njit(fastmath=True)
def curve(x, height, width):
    mean = np.zeros(len(X))
    for k in range(len(x)):
        first, end = np.searchsorted(X, x[k] - REACH * width[k]), np.searchsorted(X, x[k] + REACH * width[k])
        for site in range(first, end):
            mean[site] += height[k] * math.exp(-0.5 * ((X[site] - x[k]) / width[k]) ** 2)
    return mean


Y = curve(*TRUTH.T) + np.random.default_rng(0).normal(size=len(X))


@numba.njit(fastmath=True)
def log_likelihood(x, height, width):
    """With the factor that turns the peers' uniform count into a Poisson one."""
    count = len(x) * math.log(EXPECTED) - math.lgamma(len(x) + 1)
    return count - 0.5 * ((Y - curve(x, height, width)) ** 2).sum()


@mpp.signal(reach=lambda a: REACH * a.width, noise=mpp.NormalNoise(sigma=1))
def hill(a, x):
    return a.height * math.exp(-0.5 * ((x - a.x) / a.width) ** 2)


def with_mppkit(draws: int) -> np.ndarray:
    kind = mpp.object_type("hill", height=mpp.Uniform(*HEIGHTS), width=mpp.Uniform(*WIDTHS))
    model = mpp.Model(kind, energy=mpp.intensity(EXPECTED / LENGTH) + hill, solver={"sweep": 200})
    run = mpp.sample(model, pd.DataFrame({"x": X, "y": Y}), chains=1, draws=draws, seed=1, progress=False)
    return run.trace["posterior"]["n_objects"].values


def with_bayesbay(iterations: int, scale: float) -> np.ndarray:
    import bayesbay as bb

    priors = [
        bb.prior.UniformPrior(name, *ends, perturb_std=scale * step)
        for (name, ends), step in zip(RANGES.items(), STEPS, strict=True)
    ]
    space = bb.parameterization.ParameterSpace(
        "peaks", n_dimensions_min=1, n_dimensions_max=MOST, parameters=priors
    )
    start = bb.State(
        {"peaks": bb.ParameterSpaceState(len(TRUTH), dict(zip(RANGES, TRUTH.T.copy(), strict=True)))}
    )
    likelihood = bb.likelihood.LogLikelihood(
        log_like_func=lambda state: log_likelihood(*(state["peaks"][k] for k in RANGES))
    )
    inversion = bb.BayesianInversion(
        bb.parameterization.Parameterization(space), likelihood, 1, [start], False
    )
    inversion.run(n_iterations=iterations, save_every=20, verbose=False, parallel_config={"n_jobs": 1})
    return np.array([inversion.get_results()["peaks.n_dimensions"]])


def with_eryn(iterations: int, scale: float, walkers: int = 16) -> np.ndarray:
    from eryn.ensemble import EnsembleSampler
    from eryn.moves import GaussianMove
    from eryn.prior import uniform_dist
    from eryn.state import State

    np.in1d = np.isin  # Eryn 1.2.6 needs this, which NumPy has dropped
    coordinates, present = np.zeros((1, walkers, MOST, 3)), np.zeros((1, walkers, MOST), bool)
    coordinates[:, :, : len(TRUTH)], present[:, :, : len(TRUTH)] = TRUTH, True
    sampler = EnsembleSampler(
        walkers,
        {"peaks": 3},
        lambda peaks: log_likelihood(*peaks.T),
        {"peaks": {k: uniform_dist(*ends) for k, ends in enumerate(RANGES.values())}},
        branch_names=["peaks"],
        nleaves_max={"peaks": MOST},
        nleaves_min={"peaks": 1},
        moves=GaussianMove({"peaks": np.diag((scale * STEPS / 4) ** 2)}),  # it moves every peak at once
        rj_moves=True,
    )
    sampler.run_mcmc(State({"peaks": coordinates}, inds={"peaks": present}), iterations // 5, thin_by=5)
    return sampler.get_nleaves()["peaks"][:, 0].T


def rate(name: str, function, length: int, *settings) -> float:
    """After a short run that compiles. The peers start at the truth, so they are charged no warm-up."""
    function(20, *settings)
    counts, seconds = timed(function, length, *settings)
    count, effective = f"{counts.mean():.2f} +/- {counts.std():.2f}", ess(counts.astype(float))
    print(f"| {name} | {count} | {effective:.0f} | {seconds:.1f} | {effective / seconds:.1f} |")
    return effective / seconds


if __name__ == "__main__":
    np.random.seed(0)
    random.seed(0)
    warnings.simplefilter("ignore")
    print("| Sampler | Count | ESS | CPU seconds | ESS a second |")
    own = rate("mppkit", with_mppkit, 20_000)
    peers = [rate(f"BayesBay, steps x {scale}", with_bayesbay, 200_000, scale) for scale in (0.5, 1, 2)]
    peers += [rate(f"Eryn, steps x {scale}", with_eryn, 3000, scale) for scale in (0.5, 1, 2)]
    print(f"{own / max(peers):.0f} times the faster peer")
