"""First estimates from an image, from which the model takes its priors and where its chains start."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

import mppkit as mpp
from mppkit.image import fill_with_medians, saturation_level
from mppkit.models.spots.camera import Camera, measure_camera
from mppkit.models.spots.faults import faults, padding

LEAST_SIDE = 5
EXCESS = 1.3  # times the variance of the background's photons, from which the rest is read noise
USUAL_WIDTH = 1.4  # pixels: where the search for the spots' sigma starts
WIDTHS = np.geomspace(0.7, 8, 60)  # the sigmas that it tries
LINES = 3  # along each other axis, over which a peak's profile is averaged
CLEAR = 4  # pixels from the border: the profile of a nearer peak is cut off, and counts for little
FINER = 4  # samples of a peak's profile to a pixel
PLAIN = 5.0  # standard errors, by which a peak stands out
KNOTS_APART = 25  # widths, so that the background cannot take the shape of a spot


class SpotEstimates(NamedTuple):
    """What a first look finds in an image of spots, in the file's values.

    Attributes:
        background: a low value of the image.
        background_map: a rough map of the background.
        background_range: how far that map may lie from `background`.
        widths: the spots' sigma along x, y and z.
        peaks: the table of the peaks that stand out.
        flux: their typical flux.
        birth_map: where spots are worth proposing.
        flux_error: the standard error of a faint spot's flux.
        darkness: the depth of the deepest pits over the height of the highest peaks.
    """

    camera: Camera
    background: float
    background_map: np.ndarray
    background_range: float
    saturation: float
    widths: np.ndarray
    peaks: dict[str, np.ndarray]
    flux: float
    birth_map: np.ndarray
    flux_error: float
    darkness: float

    def smooth_background(self, spacing: float | None) -> mpp.Smooth:
        """The prior of the background. Its knots are `spacing` apart, or else far wider than a spot."""
        knots = spacing or KNOTS_APART * self.widths
        return mpp.Smooth(spacing=knots, mu=self.background, sigma=self.background_range)

    @property
    def noise(self) -> float:
        """The standard deviation of the background's noise."""
        return float(self.camera.deviation(self.background))

    def camera_given(self, gain: float | None, offset: float | None) -> Camera:
        """The camera, given whatever is known of it.

        If the background is much noisier than photon counting explains, the extra is treated as read noise,
        which replaces a given offset with a lower one.
        """
        gain = gain or self.camera.gain
        if offset is not None and self.noise**2 * gain < EXCESS * max(self.background - offset, 1 / gain):
            return Camera(gain, offset)
        if gain == self.camera.gain:
            return self.camera
        return Camera(gain, self.background - gain * self.noise**2)


class _Peaks(NamedTuple):
    """Maps from a search for peaks of one width.

    Attributes:
        tops: the relief at the peaks that stand out, and 0 elsewhere.
        relief: a difference of Gaussians that suits the width.
        blurred: the narrower of those two blurs.
    """

    tops: np.ndarray
    relief: np.ndarray
    blurred: np.ndarray


def estimate_spots(image: mpp.Image) -> SpotEstimates:
    """Measure the camera, then the spots' width, and then the background and the peaks above it."""
    values, filled = image.derived(_values)
    if min(values.shape[-2:]) < LEAST_SIDE:
        raise mpp.InputError(f"the image should be at least {LEAST_SIDE} pixels wide and high")
    saturation = min(image.saturation, saturation_level(values, pile_up=True))
    background = float(np.nanquantile(values, 0.1))
    unsaturated = np.where(values < saturation, values, np.nan)
    camera = measure_camera(unsaturated)
    is_faulty = image.derived(_faults, camera, background)
    if is_faulty.any():
        camera = measure_camera(np.where(is_faulty, np.nan, unsaturated))
        filled = fill_with_medians(filled, image.derived(_faults, camera, background), border="edge")

    widths, found = _widths_and_peaks(filled, camera, np.isfinite(values))
    background_map = _background_map(found.blurred, widths)
    area = _noise_area(widths)
    flux_error = float(camera.deviation(np.median(background_map))) * math.sqrt(area)
    is_peak = found.tops > 0
    fluxes = 0.75 * area * (found.blurred - background_map)[is_peak].clip(flux_error / area)
    positions = dict(zip("xyz", np.nonzero(is_peak)[::-1], strict=False))
    return SpotEstimates(
        camera=camera,
        background=background,
        background_map=background_map,
        background_range=float(np.ptp(background_map) + 10 * camera.deviation(background)),
        saturation=saturation,
        widths=widths,
        peaks=positions | {"flux": fluxes},
        flux=float(np.median(fluxes)) if len(fluxes) else flux_error,
        birth_map=_birth_map(found.relief / camera.deviation(background_map)),
        flux_error=flux_error,
        darkness=float(_height(-found.relief) / max(_height(found.relief), 1e-300)),
    )


def _widths_and_peaks(values: np.ndarray, camera: Camera, is_seen: np.ndarray) -> tuple[np.ndarray, _Peaks]:
    """Find peaks of a width, and measure the width of those peaks, in turns."""
    widths = np.full(values.ndim, USUAL_WIDTH)
    found = _find_peaks(values, widths, camera, is_seen)
    noise = float(camera.deviation(np.median(values)))
    for _ in range(3):
        better = _widths_of(values, found.tops, noise, widths)
        if np.array_equal(better, widths):
            break
        widths = better
        found = _find_peaks(values, widths, camera, is_seen)
    return widths, found


def _background_map(blurred: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """What is left when everything as narrow as a spot is taken off the top."""
    sigmas = widths[::-1]
    sides = 2 * np.ceil(4 * sigmas[-2:]).astype(int) + 1
    return ndimage.gaussian_filter(ndimage.grey_opening(blurred, sides, axes=(-2, -1)), 2 * sigmas)


def _birth_map(scores: np.ndarray) -> np.ndarray:
    """A map that is high at the very top of each peak that stands out from the usual relief."""
    usual = np.median(np.abs(scores[scores != 0])) if scores.any() else 0.0  # missing pixels have none
    tops = np.maximum(ndimage.maximum_filter(scores, 5), 6 * usual)
    return (scores / tops.clip(1e-300)).clip(0) ** 8 + 1e-4


def _height(relief: np.ndarray) -> float:
    """How high the relief rises, with most weight on the highest places."""
    return float(np.linalg.norm(relief[relief > 0], 4))


def _noise_area(widths: np.ndarray) -> float:
    """The number of pixels whose noise enters a spot's flux, in effect."""
    return float(np.prod(2 * math.sqrt(math.pi) * widths))


def _blur_and_relief(values: np.ndarray, widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    blurred = ndimage.gaussian_filter(values, 0.7 * widths[::-1])
    return blurred, blurred - ndimage.gaussian_filter(values, 1.5 * widths[::-1])


def _noise_of_relief(widths: np.ndarray) -> float:
    """The standard deviation of the relief of white noise, from the relief of a single point."""
    point = np.pad(np.ones([1] * len(widths)), [(math.ceil(4 * width),) * 2 for width in widths[::-1]])
    return float(np.linalg.norm(_blur_and_relief(point, widths)[1]))


def _find_peaks(
    values: np.ndarray, widths: np.ndarray, camera: Camera, is_seen: np.ndarray | bool = True
) -> _Peaks:
    blurred, relief = _blur_and_relief(values, widths)
    relief = np.where(is_seen, relief, 0.0)
    noise = camera.deviation(blurred) * _noise_of_relief(widths)
    for axis in range(values.ndim):  # the blur mirrors a border, and so counts the noise there twice
        np.moveaxis(noise, axis, 0)[[0, -1]] *= math.sqrt(2)
    is_plain = relief > PLAIN * noise
    is_top = relief == ndimage.maximum_filter(relief, 3)
    return _Peaks(np.where(is_plain & is_top, relief, 0), relief, blurred)


def _widths_of(values: np.ndarray, tops: np.ndarray, noise: float, otherwise: np.ndarray) -> np.ndarray:
    """Along x, y and z: the sigma of the Mexican hat that best fits the peaks' mean profile."""
    places = np.nonzero(tops)
    heights = tops[tops > 0]
    if not len(heights):
        return otherwise
    strengths = np.minimum(heights, np.quantile(heights, 0.97)) ** 3 / heights  # no one source decides
    offsets = np.arange(-4 * int(WIDTHS[-1]), 4 * int(WIDTHS[-1]) + 1)
    finer = np.linspace(offsets[0], offsets[-1], FINER * len(offsets))
    scores = finer / WIDTHS[:, None]
    hats = (1 - scores**2) * np.exp(-(scores**2) / 2) / WIDTHS[:, None] ** 1.5
    errors = noise * math.sqrt(FINER / LINES ** (values.ndim - 1)) * np.linalg.norm(hats, axis=1)
    widths = []
    for axis in reversed(range(values.ndim)):
        to_border = np.minimum(places[axis] + 1, values.shape[axis] - places[axis])
        weights = strengths * np.minimum(to_border / CLEAR, 1) ** 4
        along = [at[:, None] for at in places]
        along[axis] = (along[axis] + offsets).clip(0, values.shape[axis] - 1)
        # One line through a peak is noisy, and the lines beside it have the same shape.
        lines = ndimage.uniform_filter(values, LINES, axes=[k for k in range(values.ndim) if k != axis])
        profile = ndimage.map_coordinates(weights @ lines[tuple(along)], [finer - offsets[0]], mode="mirror")
        # The narrowest hats fit noise best, so each fit counts less two standard errors.
        fits = hats @ (profile - profile.min()) - 2 * errors * np.linalg.norm(weights)
        first_maximum = np.append(np.diff(fits) < 0, True).argmax()  # a later rise is the background's
        widths.append(WIDTHS[first_maximum])
    return np.array(widths)


def persistence(image: mpp.Image) -> float:
    """How much of a plain peak's relief is left in the planes beside it, in a stack. 1 without peaks."""
    estimates = image.constant(estimate_spots)
    _, filled = image.derived(_values)
    planes = [_find_peaks(plane, estimates.widths[:2], estimates.camera) for plane in filled]
    tops = np.array([plane.tops for plane in planes])
    relief = np.array([plane.relief for plane in planes])
    beside = ndimage.correlate1d(relief, [0.5, 0, 0.5], axis=0, mode="mirror")
    return float(beside[tops > 0].sum() / tops.sum()) if tops.any() else 1.0


def faulty(image: mpp.Image) -> np.ndarray:
    """Mark the pixels to leave out. They are known already, unless this is a tile with another's camera."""
    estimates = image.constant(estimate_spots)
    values, _ = image.derived(_values)
    return image.derived(_faults, estimates.camera, estimates.background) | np.isnan(values)


def _faults(image: mpp.Image, camera: Camera, background: float) -> np.ndarray:
    values, filled = image.derived(_values)
    return faults(filled, np.isfinite(values), camera, background)


def _values(image: mpp.Image) -> tuple[np.ndarray, np.ndarray]:
    """The values with NaN where they are missing or mere padding, and a copy with the nearest value there."""
    values = np.array(image.raw, float)
    missing = ~np.isfinite(values) | padding(values)
    if not missing.any():
        return values, values
    values[missing] = np.nan
    nearest = ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True)
    return values, values[tuple(nearest)]
