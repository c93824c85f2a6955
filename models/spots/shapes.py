"""Compiled: the light of one spot, and how far it matters. Its shape is a Gaussian, or else measured."""

import math
import operator
from typing import Any

import numpy as np

import mppkit as mpp

PIXEL = 1 / 12  # the variance that a pixel's area adds to a spot's
FINENESS = {2: 10, 3: 4}  # the least samples to a pixel between which a straight line will do
MOST_SAMPLES = 30_000_000


def of_gaussian(widths: tuple[float, ...]) -> dict[str, Any]:
    """The arguments of `gaussian` and its reach."""
    sharpness = [1 / math.sqrt(2 * (width * width + PIXEL)) for width in widths]
    return {"sharpness": sharpness, "peak": math.prod(sharpness) / math.pi ** (len(widths) / 2)}


def _scaled(at: float, centre: float, sharpness: float) -> float:
    return (at - centre) * sharpness


def gaussian(a: Any, at: tuple, sharpness: np.ndarray, peak: float) -> float:
    x, y, z = (mpp.per_axis(_scaled, at, mpp.position(a), sharpness) + (0.0,))[:3]
    return a.flux * peak * math.exp(-x * x - y * y - z * z)


def tilted(a: Any, at: tuple, sharpness: np.ndarray, peak: float, tilt: float) -> float:
    """A Gaussian in which x and y have the correlation `tilt`."""
    x, y, z = (mpp.per_axis(_scaled, at, mpp.position(a), sharpness) + (0.0,))[:3]
    across = 1 / math.sqrt(1 - tilt * tilt)
    return a.flux * peak * across * math.exp(-x * x - ((y - tilt * x) * across) ** 2 - z * z)


def _unscaled(at: float, distance: float, sharpness: float) -> float:
    return distance / sharpness


def gaussian_reach(a: Any, sharpness: np.ndarray, peak: float, faintest: float) -> tuple:
    distance = math.sqrt(math.log(min(max(a.flux * peak / faintest, 20.0), 1e6)))
    return mpp.per_axis(_unscaled, mpp.position(a), distance, sharpness)


def _sample(offset: float, size: int, fineness: float) -> float:
    return offset * fineness + (size - 1) / 2


def measured(a: Any, at: tuple, table: np.ndarray, fineness: float) -> float:
    offset = mpp.per_axis(operator.sub, at, mpp.position(a))
    return a.flux * mpp.pixel(table, mpp.per_axis(_sample, offset, table.shape[::-1], fineness))


def _beyond(tails: np.ndarray, axis: int, least: float) -> float:
    reach = 2
    while reach < tails.shape[1] and tails[axis, reach] > least:
        reach += 1
    return float(reach)


def measured_reach(a: Any, tails: np.ndarray, faintest: float) -> tuple:
    least = faintest / a.flux
    return _beyond(tails, 0, least), _beyond(tails, 1, least), _beyond(tails, len(tails) - 1, least)


def of_measured(psf: np.ndarray, oversampling: int) -> dict[str, Any]:
    """The arguments of `measured` and its reach: a finer table of unit flux, and each axis's tail."""
    from scipy import ndimage

    values, zoom = np.array(psf, float), math.ceil(FINENESS[psf.ndim] / oversampling)
    rim = np.ones(values.shape, bool)
    rim[..., 1:-1, 1:-1] = False
    values -= np.median(values[rim])
    if not (np.isfinite(values).all() and values.sum() > 0 and min(values.shape) >= 3 * oversampling):
        raise mpp.InputError(
            "psf: should be a bright spot in the middle of at least 3 x 3 pixels, with no gaps"
        )
    if values.size * zoom**values.ndim > MOST_SAMPLES:
        raise mpp.InputError(f"psf: has over {MOST_SAMPLES // zoom**values.ndim:,} values; crop it")
    zooms = [((size - 1) * zoom + 1) / size for size in values.shape]
    table = ndimage.zoom(values * (oversampling**values.ndim / values.sum()), zooms, order=5, mode="mirror")
    table, fineness, tails = np.pad(table.clip(0), 1), zoom * oversampling, []
    for axis in reversed(range(table.ndim)):
        peaks = np.moveaxis(table, axis, 0).reshape(table.shape[axis], -1).max(axis=1)
        outward = np.maximum(peaks, peaks[::-1])[len(peaks) // 2 :]
        tails.append(np.maximum.accumulate(outward[::-1])[::-1][::fineness])
    tails = [np.pad(tail, (0, max(map(len, tails)) - len(tail))) for tail in tails]
    return {"table": table.astype(np.float32), "fineness": float(fineness), "tails": np.array(tails)}
