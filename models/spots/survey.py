"""A first look at an image, from which the model takes its priors and where its chains start."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

import mppkit as mpp
from mppkit.models.spots.camera import Camera, faulty_pixels, measure_camera, padding, saturation_level
from mppkit.models.spots.spectrum import between, measure_scales, mended

LEAST_SIDE = 5
EXCESS = 1.3
LEANING = 3.0  # standard errors
CLOSEST_KNOTS = 2.4  # widths, so that the background cannot take the shape of a spot
FARTHEST_KNOTS = 128  # pixels, for a background that is no more than a slope
MOTTLED_KNOTS = 6.0  # widths, for a texture whose scale does not show


class Survey(NamedTuple):
    """All in the file's values.

    Attributes:
        ground: a low value of the image.
        tilt: the correlation of x and y within a spot, or 0 if the peaks show none.
        beneath: a rough map of the background, and `contrast`, how far it may lie from the ground.
        spacing: that of the knots which it needs, along each axis.
        peaks: the table of those that stand out, with their typical `flux`.
        flux_error: that of a faint spot where the background is high.
        darkness: the depth of the deepest pits over the height of the highest peaks.
    """

    camera: Camera
    ground: float
    beneath: np.ndarray
    contrast: float
    saturation: float
    widths: np.ndarray
    tilt: float
    spacing: np.ndarray
    peaks: dict[str, np.ndarray]
    flux: float
    flux_error: float
    darkness: float

    def background(self, spacing: float | None) -> mpp.Smooth:
        """It bends about as sharply as the rough map does anywhere, so no bump of it can rival a spot."""
        steps = np.broadcast_to(spacing or self.spacing, self.beneath.ndim)
        smooth = mpp.Smooth(spacing=steps, mu=self.ground, sigma=self.contrast)
        if not spacing and self.spacing.min() >= FARTHEST_KNOTS:
            return smooth.replace(degree=1)
        knots = self.beneath[tuple(np.s_[:: math.ceil(step)] for step in steps[::-1])]
        sharpest = np.abs(ndimage.laplace(knots, mode="nearest")).max()
        return smooth.replace(roughness=float(sharpest / 2 + self.noise))

    @property
    def noise(self) -> float:
        return float(self.camera.deviation(self.ground))

    def camera_given(self, gain: float | None, offset: float | None) -> Camera:
        """An offset holds unless the ground is far noisier than its photons: that is read noise."""
        gain = gain or self.camera.gain
        effective = self.camera.offset if gain == self.camera.gain else self.ground - gain * self.noise**2
        is_explained = offset is not None and self.noise**2 * gain < EXCESS * max(
            self.ground - offset, 1 / gain
        )
        return Camera(gain, offset if offset is not None and is_explained else effective)


def survey(image: mpp.Image) -> Survey:
    values, filled = image.derived(_values)
    if min(values.shape[-2:]) < LEAST_SIDE:
        raise mpp.InputError(f"the image should be at least {LEAST_SIDE} pixels wide and high")
    saturation = min(image.saturation, saturation_level(values))
    ground, faulty = float(np.nanquantile(values, 0.1)), np.zeros(values.shape, bool)
    for _ in range(2):
        camera = measure_camera(np.where((values < saturation) & ~faulty, values, np.nan))
        faulty = faulty_pixels(filled, camera, ground)
        if not faulty.any():
            break
    lift = 5 * camera.deviation(ground)
    heights = mended((filled - ground).clip(-0.9 * lift) + lift, faulty | (values >= saturation))
    widths, scale = measure_scales(heights)
    mended_values, sigmas = heights + ground - lift, widths[::-1]
    blurred = ndimage.gaussian_filter(mended_values, 0.7 * sigmas)
    relief = blurred - ndimage.gaussian_filter(mended_values, 1.5 * sigmas)
    area = float(np.prod(2 * math.sqrt(math.pi) * widths))  # of the noise that a spot's flux gathers
    tops = np.where(relief == ndimage.maximum_filter(relief, 3), relief, 0)
    plain = area * tops * (tops > 4 * camera.deviation(blurred) / math.sqrt(area))
    clear = ndimage.gaussian_filter(plain, 1.2 * sigmas) < camera.deviation(ground) / 4
    finer, is_mottled = between(mended_values, clear, widths, scale)
    scale = min(scale, finer)
    beneath = np.full(values.shape, ground)
    if scale < math.inf:
        opened = ndimage.grey_opening(blurred, 2 * np.ceil(4 * sigmas[-2:]).astype(int) + 1, axes=(-2, -1))
        beneath = ndimage.gaussian_filter(opened, sigmas)
    spacing = np.maximum(min(scale, FARTHEST_KNOTS), CLOSEST_KNOTS * widths)
    error = float(camera.deviation(np.quantile(beneath, 0.9))) * math.sqrt(area)
    peaks = tops > 4 * error / area
    error *= 1 + (3 * widths[0] / spacing[0]) ** 2  # the background takes a part of each spot
    fluxes = 0.75 * area * (blurred - beneath)[peaks].clip(error / area)
    return Survey(
        camera=camera,
        ground=ground,
        beneath=beneath,
        contrast=float(np.ptp(beneath) + 10 * camera.deviation(ground)),
        saturation=saturation,
        widths=widths,
        tilt=_tilt(relief, peaks),
        spacing=np.minimum(spacing, MOTTLED_KNOTS * widths) if is_mottled else spacing,
        peaks=dict(zip("xyz", np.nonzero(peaks)[::-1], strict=False)) | {"flux": fluxes},
        flux=float(np.median(fluxes)) if len(fluxes) else error,
        flux_error=error,
        darkness=float(-np.quantile(relief, 0.005) / max(np.quantile(relief, 0.995), error / area)),
    )


def _tilt(relief: np.ndarray, peaks: np.ndarray) -> float:
    """From the curvature of the peaks, if most of them lean one way. Blends lean at random."""
    (xx, xy), (_, yy) = (np.gradient(slope, axis=(-1, -2)) for slope in np.gradient(relief, axis=(-1, -2)))
    round_tops = peaks & (xx < 0) & (yy < 0)
    leans = xy[round_tops] / np.sqrt((xx * yy)[round_tops])
    if np.sign(leans).sum() ** 2 <= LEANING**2 * len(leans):
        return 0.0
    return float(np.median(leans).clip(-0.8, 0.8))


def faulty(image: mpp.Image) -> np.ndarray:
    seen = image.constant(survey)
    values, filled = image.derived(_values)
    return faulty_pixels(filled, seen.camera, seen.ground) | np.isnan(values)


def _values(image: mpp.Image) -> tuple[np.ndarray, np.ndarray]:
    """With NaN where they are missing or mere padding, and with the nearest value there."""
    values = np.array(image.raw, float)
    missing = ~np.isfinite(values) | padding(values)
    values[missing] = np.nan
    return values, values[
        tuple(ndimage.distance_transform_edt(missing, None, False, True))
    ] if missing.any() else values
