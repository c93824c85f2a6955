"""A first look at an image, from which the model takes its priors and where its chains start."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

import mppkit as mpp
from mppkit.models.spots.camera import Camera, measure_camera, saturation_level
from mppkit.models.spots.faults import faults, mended, padding

LEAST_SIDE = 5
EXCESS = 1.3
USUAL_WIDTH, WIDTHS = 1.4, np.geomspace(0.7, 8, 60)
PLAIN = 5.0  # errors, by which a peak stands out
KNOTS_APART = 25  # widths, so that the background cannot take the shape of a spot


class Survey(NamedTuple):
    """All in the file's values.

    Attributes:
        ground: a low value of the image.
        beneath: a rough map of the background, and `contrast`, how far it may lie from the ground.
        peaks: the table of those that stand out, with their typical `flux`.
        appeal: a map of where spots are worth proposing.
        flux_error: that of a faint spot where the background is high.
        darkness: the depth of the deepest pits over the height of the highest peaks.
    """

    camera: Camera
    ground: float
    beneath: np.ndarray
    contrast: float
    saturation: float
    widths: np.ndarray
    peaks: dict[str, np.ndarray]
    flux: float
    appeal: np.ndarray
    flux_error: float
    darkness: float

    def background(self, spacing: float | None) -> mpp.Smooth:
        return mpp.Smooth(spacing=spacing or KNOTS_APART * self.widths, mu=self.ground, sigma=self.contrast)

    @property
    def noise(self) -> float:
        return float(self.camera.deviation(self.ground))

    def camera_given(self, gain: float | None, offset: float | None) -> Camera:
        """An offset holds unless the ground is far noisier than its photons: that is read noise."""
        gain = gain or self.camera.gain
        effective = self.camera.offset if gain == self.camera.gain else self.ground - gain * self.noise**2
        if offset is not None and self.noise**2 * gain < EXCESS * max(self.ground - offset, 1 / gain):
            return Camera(gain, offset)
        return Camera(gain, effective)


def survey(image: mpp.Image) -> Survey:
    values, filled = image.derived(_values)
    if min(values.shape[-2:]) < LEAST_SIDE:
        raise mpp.InputError(f"the image should be at least {LEAST_SIDE} pixels wide and high")
    saturation = min(image.saturation, saturation_level(values))
    ground = float(np.nanquantile(values, 0.1))
    unsaturated = np.where(values < saturation, values, np.nan)
    camera = measure_camera(unsaturated)
    if (faulty := image.derived(_faults, camera, ground)).any():
        camera = measure_camera(np.where(faulty, np.nan, unsaturated))
        filled = mended(filled, image.derived(_faults, camera, ground))
    widths = np.full(values.ndim, USUAL_WIDTH)
    is_seen = np.isfinite(values)
    tops, relief, blurred = _tops(filled, widths, camera, is_seen)
    for _ in range(3):
        better = _widths_of(filled, tops, widths)
        if np.array_equal(better, widths):
            break
        widths = better
        tops, relief, blurred = _tops(filled, widths, camera, is_seen)
    sigmas = widths[::-1]
    area = _area(widths)
    opened = ndimage.grey_opening(blurred, 2 * np.ceil(4 * sigmas[-2:]).astype(int) + 1, axes=(-2, -1))
    beneath = ndimage.gaussian_filter(opened, 2 * sigmas)
    error = float(camera.deviation(np.median(beneath))) * math.sqrt(area)
    peaks = tops > 0
    fluxes = 0.75 * area * (blurred - beneath)[peaks].clip(error / area)
    return Survey(
        camera=camera,
        ground=ground,
        beneath=beneath,
        contrast=float(np.ptp(beneath) + 10 * camera.deviation(ground)),
        saturation=saturation,
        widths=widths,
        peaks=dict(zip("xyz", np.nonzero(peaks)[::-1], strict=False)) | {"flux": fluxes},
        flux=float(np.median(fluxes)) if len(fluxes) else error,
        appeal=_appeal(relief / camera.deviation(beneath)),
        flux_error=error,
        darkness=float(_extent(-relief) / max(_extent(relief), 1e-300)),
    )


def _appeal(scores: np.ndarray) -> np.ndarray:
    """High at the very top of each peak that stands out from the usual relief."""
    usual = np.median(np.abs(scores[scores != 0])) if scores.any() else 0.0  # missing pixels have none
    tops = np.maximum(ndimage.maximum_filter(scores, 5), 6 * usual)
    return (scores / tops.clip(1e-300)).clip(0) ** 8 + 1e-4


def _extent(relief: np.ndarray) -> float:
    """How high it rises, with most weight on the highest places."""
    return float(np.linalg.norm(relief[relief > 0], 4))


def _area(widths: np.ndarray) -> float:
    """Of the noise that a spot's flux gathers."""
    return float(np.prod(2 * math.sqrt(math.pi) * widths))


def _tops(
    values: np.ndarray, widths: np.ndarray, camera: Camera, is_seen: np.ndarray | bool = True
) -> tuple[np.ndarray, ...]:
    """The relief at plain peaks of these widths (else 0), the relief everywhere, and the blurred image."""
    blurred = ndimage.gaussian_filter(values, 0.7 * widths[::-1])
    relief = np.where(is_seen, blurred - ndimage.gaussian_filter(values, 1.5 * widths[::-1]), 0.0)
    is_plain = relief > PLAIN * camera.deviation(blurred) / math.sqrt(_area(widths))
    return np.where(is_plain & (relief == ndimage.maximum_filter(relief, 3)), relief, 0), relief, blurred


def _widths_of(values: np.ndarray, tops: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """Along x, y and z: the sigma of the Mexican hat that best fits the peaks' mean profile."""
    places, heights = np.nonzero(tops), tops[tops > 0]
    if not len(heights):
        return otherwise
    weights = np.minimum(heights, np.quantile(heights, 0.97)) ** 3 / heights  # no one source decides
    offsets = np.arange(-4 * int(WIDTHS[-1]), 4 * int(WIDTHS[-1]) + 1)
    finer = np.linspace(offsets[0], offsets[-1], 4 * len(offsets))
    scores = finer / WIDTHS[:, None]
    hats = (1 - scores**2) * np.exp(-(scores**2) / 2) / WIDTHS[:, None] ** 1.5
    widths = []
    for axis in reversed(range(values.ndim)):
        along = [at[:, None] for at in places]
        along[axis] = (along[axis] + offsets).clip(0, values.shape[axis] - 1)
        profile = ndimage.map_coordinates(weights @ values[tuple(along)], [finer - offsets[0]], mode="mirror")
        fits = hats @ (profile - profile.min())
        widths.append(WIDTHS[np.append(np.diff(fits) < 0, True).argmax()])  # a later rise is the background's
    return np.array(widths)


def persistence(image: mpp.Image) -> float:
    """In a stack: how much of a plain peak's relief is left in the planes beside it. 1 if there is none."""
    seen, filled = image.constant(survey), image.derived(_values)[1]
    tops, relief, _ = np.swapaxes([_tops(plane, seen.widths[:2], seen.camera) for plane in filled], 0, 1)
    beside = ndimage.correlate1d(relief, [0.5, 0, 0.5], axis=0, mode="mirror")
    return float(beside[tops > 0].sum() / tops.sum()) if tops.any() else 1.0


def faulty(image: mpp.Image) -> np.ndarray:
    """The survey has found them already, unless this is a tile and the camera that of another."""
    seen, values = image.constant(survey), image.derived(_values)[0]
    return image.derived(_faults, seen.camera, seen.ground) | np.isnan(values)


def _faults(image: mpp.Image, camera: Camera, ground: float) -> np.ndarray:
    values, filled = image.derived(_values)
    return faults(filled, np.isfinite(values), camera, ground)


def _values(image: mpp.Image) -> tuple[np.ndarray, np.ndarray]:
    """With NaN where they are missing or mere padding, and with the nearest value there."""
    values = np.array(image.raw, float)
    missing = ~np.isfinite(values) | padding(values)
    if not missing.any():
        return values, values
    values[missing] = np.nan
    nearest = ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True)
    return values, values[tuple(nearest)]
