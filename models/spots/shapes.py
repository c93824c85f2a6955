"""Compiled: the light of one spot, and how far it matters. Its shape is a Gaussian, or else measured."""

import math
import operator
from typing import Any

import numpy as np

import mppkit as mpp

PIXEL = 1 / 12  # the variance that a pixel's area adds to a spot's
FINENESS = {2: 10, 3: 4}  # the least samples to a pixel between which a straight line will do
MOST_SAMPLES = 30_000_000
_winged = mpp.winged


def of_gaussian(widths: tuple[float, ...], tilt: float, wings: float, halo: float) -> dict[str, Any]:
    """The arguments of `gaussian` and its reach. Whatever its wings, it is as wide at half its height."""
    plain = np.ones(3)
    plain[: len(widths)] = [1 / math.sqrt(2 * (width * width + PIXEL)) for width in widths]
    plain[1] /= math.sqrt(1 - tilt * tilt)
    top = _winged(0.0, len(widths), wings, halo)
    sharpness = plain * math.sqrt(top)
    peak = math.prod(sharpness[: len(widths)]) / math.pi ** (len(widths) / 2) / (1 + wings + halo)
    shear = tilt / math.sqrt(1 - tilt * tilt)
    return {
        "sharpness": sharpness,
        "peak": peak,
        "shear": shear,
        "at_half_height": plain,
        "height": peak * top,
    }


def keep_cores(spots: np.ndarray, old: dict[str, Any], new: dict[str, Any]) -> float:
    """Keep the spots' heights and widths when the shared shape changes, and return the log Jacobian."""
    x, y, z = np.log(new["at_half_height"] / old["at_half_height"])
    shifts = {"width": (x + y) / 2, "aspect": x - y, "depth": z - (x + y) / 2}
    shifts["flux"] = math.log(old["height"] / new["height"]) + x + y + z
    log_jacobian = mpp.rescale(spots, "lean", 1.0, old["shear"] - new["shear"])
    for name, shift in shifts.items():
        if name in (spots.dtype.names or ()):
            log_jacobian += mpp.rescale(spots, name, 1.0, shift, in_logs=True)
    return log_jacobian


def sigmas(spots: np.ndarray, widths: tuple[float, ...]) -> dict[str, np.ndarray]:
    """Each spot's own sigma along each axis, in pixels."""
    root = np.sqrt(spots["aspect"])
    stretches = {"x": root, "y": 1 / root}
    if len(widths) == 3:
        stretches["z"] = spots["depth"]
    found = {}
    for (axis, stretch), width in zip(stretches.items(), widths, strict=True):
        variances = (spots["width"] * stretch) ** 2 * (width**2 + PIXEL) - PIXEL
        found[f"sigma_{axis}"] = np.sqrt(variances.clip(0))
    return found


def derive(a: mpp.ObjectRecord) -> None:
    """Set the factors from the image's pixels to the shared shape's, and the brightness on that shape."""
    a.per_x = 1 / (a.width * math.sqrt(a.aspect))
    a.per_y = a.per_x * a.aspect
    a.per_z = 1.0
    a.brightness = a.flux * a.per_x * a.per_y


def derive_in_volume(a: mpp.ObjectRecord) -> None:
    derive(a)
    a.per_z = 1 / (a.width * a.depth)
    a.brightness *= a.per_z


def _offsets(a: mpp.ObjectRecord, at: tuple) -> tuple[float, float, float]:
    """The offsets of a point from the spot's centre, in pixels of the shared shape."""
    x, y, z = (mpp.per_axis(operator.sub, at, mpp.position(a)) + (0.0,))[:3]
    return x * a.per_x, y * a.per_y, z * a.per_z


def gaussian(
    a: mpp.ObjectRecord,
    at: tuple,
    sharpness: np.ndarray,
    peak: float,
    shear: float,
    wings: float,
    halo: float,
) -> float:
    """The light that a Gaussian spot puts on the point `at`."""
    x, y, z = _offsets(a, at)
    x *= sharpness[0]
    y *= sharpness[1]
    z *= sharpness[2]
    square = x * x + (y - (shear + a.lean) * x) ** 2 + z * z
    return a.brightness * peak * _winged(square, len(at), wings, halo)


def gaussian_reach(
    a: mpp.ObjectRecord,
    sharpness: np.ndarray,
    peak: float,
    shear: float,
    wings: float,
    halo: float,
    faintest: float,
) -> tuple:
    """How far along each axis the spot's core, wings or halo stay above `faintest`."""
    height = a.brightness * peak / faintest
    share = 0.5 ** len(mpp.position(a))  # how much lower a Gaussian is when it is twice as wide
    square = math.log(max(height, 20.0))
    if height * wings * share > 1.0:
        square = max(square, 4 * math.log(height * wings * share))
    if height * halo * share**2 > 1.0:
        square = max(square, 16 * math.log(height * halo * share**2))
    distance = math.sqrt(square)
    slant = math.sqrt(1 + (shear + a.lean) ** 2)
    x = distance / (a.per_x * sharpness[0])
    y = slant * distance / (a.per_y * sharpness[1])
    z = distance / (a.per_z * sharpness[2])
    return x, y, z


def _sample(at: float, offset: float, size: int, fineness: float) -> float:
    """The place in the table, along one axis, of an offset from the spot's centre."""
    return offset * fineness + (size - 1) / 2


def measured(a: mpp.ObjectRecord, at: tuple, table: np.ndarray, fineness: float) -> float:
    """The light that a spot of the measured shape puts on the point `at`."""
    x, y, z = _offsets(a, at)
    y -= a.lean * x
    sizes = table.shape[::-1]
    if len(at) == 2:
        return a.brightness * mpp.pixel(table, mpp.per_axis(_sample, at, (x, y), sizes, fineness))
    return a.brightness * mpp.pixel(table, mpp.per_axis(_sample, at, (x, y, z), sizes, fineness))


def _beyond(tails: np.ndarray, axis: int, least: float) -> float:
    """The distance along an axis, in pixels, from which the measured spot stays below `least`."""
    reach = 2
    while reach < tails.shape[1] and tails[axis, reach] > least:
        reach += 1
    return float(reach)


def measured_reach(a: mpp.ObjectRecord, tails: np.ndarray, faintest: float) -> tuple:
    """How far along each axis a spot of the measured shape stays above `faintest`."""
    least = faintest / a.brightness
    x = _beyond(tails, 0, least)
    y = _beyond(tails, 1, least)
    z = _beyond(tails, len(tails) - 1, least)
    return x / a.per_x, y / a.per_y, z / a.per_z


def of_measured(psf: np.ndarray, oversampling: int) -> dict[str, Any]:
    """The arguments of `measured` and its reach: a finer table of unit flux, and each axis's tail."""
    from scipy import ndimage

    values = np.array(psf, float)
    zoom = math.ceil(FINENESS[psf.ndim] / oversampling)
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
    table = np.pad(table.clip(0), 1)
    fineness = zoom * oversampling
    return {"table": table.astype(np.float32), "fineness": float(fineness), "tails": _tails(table, fineness)}


def _tails(table: np.ndarray, fineness: int) -> np.ndarray:
    """A row for each of x, y and z, with the table's highest value at or beyond each distance in pixels."""
    tails = []
    for axis in reversed(range(table.ndim)):
        peaks = np.moveaxis(table, axis, 0).reshape(table.shape[axis], -1).max(axis=1)
        outward = np.maximum(peaks, peaks[::-1])[len(peaks) // 2 :]
        tails.append(np.maximum.accumulate(outward[::-1])[::-1][::fineness])
    longest = max(map(len, tails))
    return np.array([np.pad(tail, (0, longest - len(tail))) for tail in tails])
