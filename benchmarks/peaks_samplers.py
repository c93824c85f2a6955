"""Effective samples of the count a second, for one model of peaks on a line: mppkit, BayesBay and Eryn.

python -m benchmarks.peaks_samplers

The count is Poisson, the marks are uniform and the noise is known. The peers share one compiled likelihood,
start at the truth, and run at three step sizes, of which the best counts. mppkit has its default moves.
"""

import math

import numba
import numpy as np
import pandas as pd

import mppkit as mpp
from benchmarks.common import sized
from benchmarks.peers import Number, Problem, best_rate, rate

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
def log_target(parameters, x, height, width):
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


if __name__ == "__main__":
    print("| Sampler | Count | ESS | CPU seconds | ESS a second |")
    own = rate("mppkit", with_mppkit, 20_000)
    columns = [Number(*ends, step) for ends, step in zip(RANGES.values(), STEPS, strict=True)]
    problem = Problem(log_target, columns, [], (1, MOST), TRUTH, np.zeros(0))
    print(f"{own / best_rate(problem, sized(1.0, 0.01)):.0f} times the faster peer")
