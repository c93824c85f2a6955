"""`peaks` with no options: NIST's Gauss3, curves with no peaks, and spectra beside find_peaks and a fit.

python -m benchmarks.peaks [--data FOLDER] [nist] [empty] [spaced] [random] [tailing]
"""

import math
from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import least_squares
from scipy.signal import find_peaks

import mppkit as mpp
from benchmarks.common import data_parser, some, timed
from benchmarks.peaks_scenes import Spectrum, errors, spectrum
from mppkit.diagnostics import diagnose


def ours(curve, seed: int = 1) -> tuple[np.ndarray, bool, float]:
    run, seconds = timed(mpp.sample, "peaks", curve, seed=seed, threads=1, progress=False)
    return np.sort(run.catalogue.query("probability > 0.5")["x"]), diagnose(run).trusted, seconds


def maxima(scene: Spectrum, smoothing: float, prominence: float) -> np.ndarray:
    """The peer is told the noise and the typical width."""
    x, y = scene.curve.to_numpy().T
    sigma = smoothing * scene.truth.width.median() / np.median(np.diff(x))
    noise = scene.noise / math.sqrt(max(2 * math.sqrt(math.pi) * sigma, 1))
    return x[find_peaks(gaussian_filter1d(y, sigma), prominence=prominence * noise)[0]]


@cache
def best_settings(**options) -> tuple[float, float]:
    scenes = [spectrum(seed, **options) for seed in some(range(30))]
    grid = [(smoothing, least) for smoothing in (0.03, 0.06, 0.1, 0.15, 0.2) for least in (2, 3, 4, 5, 6, 8)]
    return min(grid, key=lambda settings: sum(errors(maxima(s, *settings), s.truth) for s in scenes))


def fitted(scene: Spectrum, places: np.ndarray) -> np.ndarray:
    """Least squares of pseudo-Voigt peaks on a polynomial, which is projected out."""
    width = scene.truth.width.median()
    x, y = scene.curve.x.to_numpy() / width, (scene.curve.y - scene.curve.y.min()).to_numpy() / scene.noise
    terms = np.linalg.qr(np.polynomial.legendre.legvander(np.interp(x, x[[0, -1]], [-1, 1]), 7))[0]

    def model(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (centre, height, own), share = numbers[:-1].reshape(3, -1), numbers[-1]
        u = 2 * (x[:, None] - centre) / own
        gauss, lorentz = 0.5 ** (u * u), 1 / (1 + u * u)
        shape = (1 - share) * gauss + share * lorentz
        fall = 2 * u * height / own * ((1 - share) * math.log(2) * gauss + share * lorentz**2)
        columns = np.column_stack([shape @ height - y, 2 * fall, shape, u * fall, (lorentz - gauss) @ height])
        columns -= terms @ (terms.T @ columns)
        return columns[:, 0], columns[:, 1:]

    count, share = len(places), {"gaussian": 0.01, "lorentzian": 0.99, "voigt": 0.5}[scene.shape]
    start = np.r_[places / width, np.interp(places / width, x, y) / 2 + 1, np.ones(count), share]
    bounds = (np.r_[np.repeat([x[0], 0, 0.2], count), 0], np.r_[np.repeat([x[-1], np.inf, 5], count), 1])
    fit = least_squares(lambda p: model(p)[0], start, lambda p: model(p)[1], bounds, ftol=1e-4, x_scale="jac")
    return fit.x[:count] * width


def beside_scipy(seeds: range, **options) -> None:
    rows = []
    for seed in some(seeds):
        scene = spectrum(seed, **options)
        (found, trusted, seconds), first = ours(scene.curve), maxima(scene, *best_settings(**options))
        theirs, their_seconds = timed(fitted, scene, first)
        counts = [errors(own, scene.truth) for own in (found, theirs, first)]
        rows.append([len(scene.truth), *counts, trusted, seconds, their_seconds])
        print(seed, scene.shape, len(scene.curve), np.round(rows[-1], 2).tolist(), flush=True)
    peaks, *counts, trusted = np.sum(rows, axis=0)[:5].astype(int)
    print(f"{peaks} peaks. Errors: {counts[0]}; the fit {counts[1]}; find_peaks alone {counts[2]}")
    print(
        f"{trusted} of {len(rows)} verdicts pass; median CPU seconds {np.median(rows, axis=0)[5:].round(2)}"
    )


if __name__ == "__main__":
    parser = data_parser(__doc__)
    parser.add_argument("parts", nargs="*", default=["nist", "empty", "spaced", "random", "tailing"])
    options = parser.parse_args()
    if "nist" in options.parts:
        print("Gauss3, certified 111.636 and 147.762:", ours(options.data / "nist/gauss3.csv", seed=2))
    if "empty" in options.parts:
        for seed, samples in some([(300, 200), (301, 400), (302, 600)]):
            print("No peaks:", ours(spectrum(seed, 0, samples).curve), flush=True)
    if "spaced" in options.parts:
        beside_scipy(range(130, 136), gap=0.5)
    if "random" in options.parts:
        beside_scipy(range(201, 204))
    if "tailing" in options.parts:
        beside_scipy(range(1400, 1406), gap=2, count=5, apart=2, tail=0.6)
