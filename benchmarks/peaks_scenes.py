"""Generated spectra with their true peaks. Each seed has its own units, noise, widths and baseline."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.signal import lfilter
from scipy.special import voigt_profile

SHAPES = "gaussian", "lorentzian", "voigt"
SIGMAS_PER_WIDTH = math.sqrt(8 * math.log(2))


class Spectrum(NamedTuple):
    curve: pd.DataFrame
    truth: pd.DataFrame
    shape: str
    noise: float


def profile(offset, ratio: float):
    """Of height and full width 1, for this ratio of the Lorentzian's width to the sum of both."""

    def scaled(at):
        widths = (1 - ratio) / SIGMAS_PER_WIDTH, ratio / 2
        return voigt_profile(at, *widths) / voigt_profile(0, *widths)

    return scaled(offset * 2 * brentq(lambda at: scaled(at) - 0.5, 0, 1))


def tailing(offset, ratio: float, tail: float):
    """That profile after an exponential decay of this length, to the left if negative. Its top is at 0."""
    grid, kept = np.arange(-200, 200, 0.005), math.exp(-0.005 / abs(tail))
    curve = lfilter([1], [1, -kept], profile(grid, ratio))
    return np.interp(offset * np.sign(tail), grid - grid[curve.argmax()], curve / curve.max())


def baseline(t: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A decay, a wave, a hump or a parabola, of size about 1 on (0, 1)."""
    a, b = random.uniform(size=2)
    wave, hump = np.sin(2 * np.pi * ((0.5 + a) * t + b)) / 2, np.exp(-(((t - a) / (0.3 + b / 3)) ** 2))
    return [np.exp(-(1 + 7 * a) * t), wave, hump, 2 * (t - a) ** 2][random.integers(4)]


def spectrum(seed: int, count=None, samples=None, gap=0.0, tail=0.0, apart=1.0) -> Spectrum:
    """5 to 30 peaks at random places, on average 2 to 4 widths apart, typically 15 to 100 times the noise.

    No two are closer than `gap` times the typical width, and they decay over `tail` times that.
    `apart` multiplies their distances.
    """
    random, shape = np.random.default_rng(seed), SHAPES[seed % 3]
    count = int(random.integers(5, 31)) if count is None else count
    width = 1 / (random.uniform(2, 4) * apart * max(count, 8))
    t = np.linspace(0, 1, samples or int(random.uniform(8, 20) / width))
    if seed % 2:  # a warped axis, with jitter
        t = (np.sort(t + random.uniform(-0.4, 0.4, len(t)) / len(t)) + 0.5) ** 2 / 2 - 0.125
    height = math.exp(random.uniform(math.log(15), math.log(100)))
    truth = pd.DataFrame(
        {
            "x": np.sort(random.uniform(0.04, 0.96 - gap * width * count, count))
            + gap * width * np.arange(count),
            "height": height * random.lognormal(0, 0.5, count),
            "width": width * random.lognormal(0, random.uniform(0.1, 0.35), count),
        }
    )
    ratios = {"gaussian": (0, 0), "lorentzian": (1, 1), "voigt": (0.25, 0.55)}[shape]
    y = random.normal(size=len(t)) + height * random.uniform(0.3, 2) * baseline(t, random)
    for a in truth.itertuples():
        shape_of = (t - a.x) / a.width, random.uniform(*ratios)
        y += a.height * (tailing(*shape_of, tail * width / a.width) if tail else profile(*shape_of))
    length, noise = 10 ** random.uniform(-3, 4), 10 ** random.uniform(-5, 4)
    start, level = length * random.uniform(-1, 5), noise * random.uniform(-100, 1000)
    truth = truth.assign(x=start + length * truth.x, height=noise * truth.height, width=length * truth.width)
    return Spectrum(pd.DataFrame({"x": start + length * t, "y": level + noise * y}), truth, shape, noise)


def errors(found: np.ndarray, truth: pd.DataFrame) -> int:
    """Missed and false peaks, matched one to one within a quarter of the true width."""
    from scipy.optimize import linear_sum_assignment

    near = np.abs(np.subtract.outer(np.asarray(found), truth.x.to_numpy())) <= truth.width.to_numpy() / 4
    return len(found) + len(truth) - 2 * int(near[linear_sum_assignment(near, maximize=True)].sum())
