"""The sizes of spots and background, from the power spectrum. Crowding does not change its shape.

Spots at random places have the spectrum of one spot. The background adds a power law, and noise a constant.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import fft, ndimage, optimize
from scipy.sparse import linalg

WIDTHS = 0.5, 8.0
BANDS, TAPER = 20, 10
LEAST_CLEAR = 0.4  # of the pixels: in a crowd, what lies between the plain spots is fainter ones
FEWEST_CLEAR, MOTTLE = 20, 0.3  # pixels; how far the darker patches lie below the usual ones, over the noise
EVIDENCE = 10.0  # the gain in log likelihood from which the background is more than a slope
USUAL, SPREAD = 1.4, 0.4  # a log-normal prior on the width, which decides if the image has no spots


class Scales(NamedTuple):
    """A Gaussian spot's sigma along x, y and z, and the length below which noise hides the ground."""

    widths: np.ndarray
    background: float


def measure_scales(values: np.ndarray, known_widths: np.ndarray | None = None) -> Scales:
    squares, power, counts = _banded_power(values)
    logs = np.log(squares.sum(axis=0))
    ranges = [WIDTHS] * values.ndim if known_widths is None else [(w, w) for w in known_widths[::-1]]

    def parts_of(guess: np.ndarray) -> np.ndarray:
        blur = np.exp(-(np.exp(2 * guess[4:]) + 1 / 12) @ squares)  # a pixel adds a twelfth to the variance
        return np.exp(guess[:3, None]) * [blur, blur * np.exp(-guess[3] * logs), np.ones_like(blur)]

    def misfit(guess: np.ndarray) -> tuple[float, np.ndarray]:
        """Whittle's, with its gradient."""
        parts, unusual = parts_of(guess), (guess[4:] - math.log(USUAL)) / SPREAD
        expected = parts.sum(axis=0)
        pull = counts * (expected - power) / expected**2
        along = -2 * np.exp(2 * guess[4:]) * (squares @ (pull * (parts[0] + parts[1])))
        gradient = np.r_[parts @ pull, -(logs * parts[1]) @ pull, along + unusual / SPREAD]
        return float(counts @ (np.log(expected) + power / expected) + unusual @ unusual / 2), gradient

    def fitted(start: list[float], most_ground: float = 30) -> optimize.OptimizeResult:
        limits = [(-30, 30), (-30, most_ground), (-10, 10), (1.5, 4), *np.log(ranges)]
        return optimize.minimize(misfit, start, jac=True, bounds=limits, options={"ftol": 1e-6})

    starts = ([3, 0, 0, 1.5, *[math.log(width)] * values.ndim] for width in (1.0, 2.5))
    best = min(map(fitted, starts), key=lambda fit: fit.fun)
    flat = fitted([best.x[0], -30, *best.x[2:]], -30)
    if flat.fun - best.fun < EVIDENCE:
        return Scales(np.exp(flat.x[4:])[::-1], math.inf)
    spots, ground, noise = parts_of(best.x)
    widths = (
        np.exp(best.x[4:])[::-1] if (spots > np.maximum(ground, noise)).any() else np.full(values.ndim, USUAL)
    )
    return Scales(widths, np.pi * math.exp(-logs[ground > noise].max(initial=-20) / 2))


def between(values: np.ndarray, clear: np.ndarray, widths: np.ndarray, known: float) -> tuple[float, bool]:
    """The background's scale in the clear pixels alone, since the spots' power hides a mild texture.

    In a crowd they are too few for a scale, but still show whether it is mottled: faint spots only add light.
    What is known of it, a slope and all at the scale `known`, is taken off, or the gaps would show.
    """
    if np.count_nonzero(clear) < FEWEST_CLEAR:
        return math.inf, False

    def blurred(seen: np.ndarray, sigmas: Any) -> np.ndarray:
        total, weight = (ndimage.gaussian_filter(each, sigmas)[clear] for each in (seen, clear * 1.0))
        return total / weight

    rest, places = np.zeros(values.shape), np.c_[np.argwhere(clear), np.ones(np.count_nonzero(clear))]
    rest[clear] = values[clear] - places @ np.linalg.lstsq(places, values[clear])[0]
    if known < max(values.shape):
        rest[clear] -= blurred(rest, known / 2)
    patches = blurred(rest, 2.5 * widths[::-1])
    is_mottled = np.ptp(np.quantile(patches, [0.1, 0.5])) > MOTTLE * (rest[clear] - patches).std()
    return math.inf if clear.mean() < LEAST_CLEAR else measure_scales(rest, widths).background, is_mottled


def _banded_power(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For bands of frequencies: their squares along each axis, their mean power, and half their number."""
    tapered = values - values.mean()
    offsets: list[np.ndarray] = [*np.ix_(*(np.arange(size) - (size - 1) / 2 for size in values.shape))]
    for offset in offsets:
        tapered -= offset * (offset * tapered).mean() / ((offset**2).mean() or 1)
    for offset in offsets:  # spots that the border cuts would seem sharp
        tapered *= np.sin(np.minimum((offset.max() + 0.5 - np.abs(offset)) / TAPER, 1) * np.pi / 2)
    power, squares, sizes = fft.dctn(tapered, norm="ortho") ** 2, [], []
    for axis, size in enumerate(values.shape):
        starts = np.unique((size * np.linspace(0, 1, BANDS * 2 // values.ndim, False) ** 1.5).astype(int))
        sizes.append(np.diff(starts, append=size))
        squares.append(np.add.reduceat((np.pi * np.arange(size) / size) ** 2, starts) / sizes[-1])
        power = np.add.reduceat(power, starts, axis)
    counts = np.prod(np.meshgrid(*sizes, indexing="ij"), axis=0).ravel()[1:]
    means = power.ravel()[1:] / counts + 1e-300
    bands = np.reshape(np.meshgrid(*squares, indexing="ij"), (values.ndim, -1))[:, 1:]
    return bands, means / np.quantile(means, 0.2), counts / 2


def mended(heights: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Positive heights, with logarithms that bend as evenly as can be across the gaps: a Gaussian's top."""
    logs = np.log(heights)

    def stiffness(values: np.ndarray) -> np.ndarray:
        return ndimage.laplace(ndimage.laplace(values))[gaps]

    def of_gaps(filling: np.ndarray) -> np.ndarray:
        values = np.zeros(gaps.shape)
        values[gaps] = filling
        return stiffness(values)

    if count := int(gaps.sum()):
        change = linalg.cg(linalg.LinearOperator((count, count), of_gaps), -stiffness(logs), maxiter=60)[0]
        logs[gaps] += change.clip(None, 5)
    return np.exp(logs)
