"""What an image's blobs are like: whether there are any, their polarity, their size and their contrast."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

import mppkit as mpp
from mppkit.models.blobs.peaks import distinct, peaks_of, without_echoes
from mppkit.models.blobs.stains import is_stained
from mppkit.models.filters import box_mean
from mppkit.models.grain import has_plateaus, is_clipped_grain, smallest_step

DEFAULT_RADIUS = 8.0
CLOSE_UP = 0.15  # of the image's shorter side: the pyramid may not reach a larger radius
GLOW = 0.25  # of that side: a larger blob with no rim is the illumination, or a colony
TWO_LEVELS = 0.8  # the share of variance that a threshold explains; for a ramp or a glow, at most 0.75
MEMBER = 0.15  # the contrast of a spot in a body, over the body's own
DARK_ODDS = 1.3  # gaps between crowded bright blobs weigh as much as they do
ONE_SIDED = 3.0  # grain is as often dark as bright, so these odds are no chance
ARTEFACT_STEPS = 16  # counts: the most contrast of the blobs that compression makes
ARTEFACT_RADIUS = 6.0  # pixels: their largest radius
PLAIN = 8.0  # times the spread at its scale: a blob that chance does not give
SIZE_FAVOUR = 1.25  # the power of its radius in a blob's weight
STAINED_FAVOUR = 1.75  # more, since stained chromatin has many small peaks
SECOND_SIZE = 3.0  # times larger or smaller than the typical radius


class BlobSummary(NamedTuple):
    """What an image's bright blobs are like. A plain blob is one that chance does not give.

    Attributes:
        stands_out: whether anything stands out from the grain.
        radius: the typical radius.
        contrast: that of the median plain blob of about that radius. It is infinite if there are few.
        faintest: the least contrast of any such blob.
        odds: the weight of the bright blobs against that of the dark ones.
        second_radius: the radius of other plain blobs, too large or too small to be found with these.
        n_blobs: the number of blobs of all sizes, or infinity if they were not counted.
    """

    stands_out: bool
    radius: float
    contrast: float
    faintest: float
    odds: float
    second_radius: float | None
    n_blobs: float = math.inf


def likelier_polarity(image: mpp.Image) -> str:
    """Whether the image's blobs are `bright` or `dark`, by which have the weightier peaks."""
    if image.derived(_close_up_radius, 1):
        return "bright"
    if image.derived(_close_up_radius, -1):
        return "dark"
    bright = _weight(image.derived(_blobs, 1))
    dark = _weight(image.derived(_blobs, -1))
    return "dark" if dark > DARK_ODDS * bright else "bright"


def summarise_blobs(image: mpp.Image) -> BlobSummary:
    """Describe the bright blobs of a grey image."""
    blobs = image.derived(_blobs, 1)
    if close_up := image.derived(_close_up_radius, 1):
        return BlobSummary(
            stands_out=True,
            radius=float(f"{close_up:.3g}"),
            contrast=math.inf,
            faintest=math.inf,
            odds=math.inf,
            second_radius=_spots_in(blobs, close_up, image),
        )
    odds = _weight(blobs) / max(_weight(image.derived(_blobs, -1)), 1e-30)
    if not _stands_out(blobs, odds, image):
        return BlobSummary(False, DEFAULT_RADIUS, math.inf, faintest=0.0, odds=odds, second_radius=None)
    radius = _median_radius(blobs, image)
    contrasts = blobs["contrast"]
    apart = np.abs(np.log(blobs["radius"] / radius))
    is_plain = contrasts > PLAIN * np.minimum(blobs["spread"], 2 * blobs["grain"])
    alike = contrasts[is_plain & (apart < math.log(1.3))]
    clear = contrasts[(contrasts > PLAIN * blobs["spread"]) & (apart < math.log(2))]
    return BlobSummary(
        stands_out=True,
        radius=radius,
        contrast=float(np.median(alike)) if len(alike) >= 6 else math.inf,
        faintest=float(clear.min()) if len(clear) else 0.0,
        odds=odds,
        second_radius=_second_radius(blobs, is_plain, apart > math.log(SECOND_SIZE), image),
        n_blobs=len(blobs),
    )


def _second_radius(
    blobs: np.ndarray, is_plain: np.ndarray, has_other_size: np.ndarray, image: mpp.Image
) -> float | None:
    """The radius of the plain blobs of another size, if they are several and have a fair share of weight."""
    usual_contrast = np.average(blobs["contrast"], weights=_size_weights(blobs, image))
    others = is_plain & has_other_size & (blobs["contrast"] > 0.5 * usual_contrast)
    weights = np.where(is_plain, blobs["radius"] ** 1.5, 0)
    if others.sum() > 1 and np.average(others, weights=weights) > 0.2:
        return _median_radius(blobs[others], image)
    return None


def _spots_in(blobs: np.ndarray, radius: float, image: mpp.Image) -> float | None:
    """The radius of a close-up's plain small blobs, if it has several."""
    spots = blobs[(blobs["radius"] < radius / 8) & (blobs["contrast"] > 2 * PLAIN * blobs["spread"])]
    return _median_radius(spots, image) if len(spots) >= 6 else None


def _distinct(image: mpp.Image, sign: int) -> np.ndarray:
    """The peaks of one sign that no stronger one covers, without those as large as a glow."""
    peaks = image.derived(peaks_of)
    is_modest = peaks["radius"] < max(GLOW * min(image.shape), DEFAULT_RADIUS)
    return distinct(peaks[is_modest & (sign * peaks["contrast"] > 0)], image.shape)


def _blobs(image: mpp.Image, sign: int) -> np.ndarray:
    """The bright blobs for sign 1, or the dark ones for -1. Either have positive contrasts."""
    blobs = without_echoes(image.derived(_distinct, sign), image.derived(_distinct, -sign), image.shape)
    blobs["contrast"] = _tamed(sign * blobs["contrast"], 12)
    return blobs


def _tamed(values: np.ndarray, most: float) -> np.ndarray:
    """The values capped at `most` times the fourth highest, so that a glaring speck cannot rule."""
    return np.minimum(values, most * np.sort(values)[-4:][0]) if len(values) else values


def _weight(blobs: np.ndarray) -> float:
    """How much these blobs count in choosing the polarity."""
    return float((_tamed(blobs["contrast"], 5) ** 3 * blobs["radius"]).sum())


def _stands_out(blobs: np.ndarray, odds: float, image: mpp.Image) -> bool:
    if not len(blobs) or is_clipped_grain(image):
        return False
    if odds > ONE_SIDED:
        return True
    radius = _median_radius(blobs, image)
    faint = ARTEFACT_STEPS * image.derived(smallest_step)
    if radius < ARTEFACT_RADIUS and blobs["contrast"].max() < faint:
        return False
    return (blobs["contrast"] > PLAIN * blobs["spread"]).any() or has_plateaus(image.grey, radius)


def _size_weights(blobs: np.ndarray, image: mpp.Image) -> np.ndarray:
    """Each blob's weight in choosing the size. Plainer ones count for more, but only up to the usual."""
    plainness = np.maximum(blobs["contrast"] - 1.5 * blobs["spread"], 0.1 * blobs["contrast"])
    by_area = _median(plainness, plainness**0.75 * blobs["radius"] ** 2)
    by_number = _median(plainness, plainness**0.5)
    usual = max(by_area, by_number)
    favour = STAINED_FAVOUR if image.derived(is_stained) else SIZE_FAVOUR
    weights = np.minimum(plainness, usual) ** 2 * blobs["radius"] ** favour
    return np.minimum(weights, max(np.sort(weights)[-4:][0], weights.max() / 4))


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _median_radius(blobs: np.ndarray, image: mpp.Image) -> float:
    return float(f"{_median(blobs['radius'], _size_weights(blobs, image)):.3g}")


def _close_up_radius(image: mpp.Image, sign: int) -> float | None:
    """The radius of a blob too large for the pyramid, if the image is a close-up of plain bodies."""
    from skimage.filters import threshold_otsu

    step = max(min(image.shape) // 64, 1)
    cells = sign * box_mean(image.grey, 2 * step + 1)[::step, ::step]
    body = cells > threshold_otsu(cells.ravel())
    if not body.any() or np.corrcoef(cells.ravel(), body.ravel())[0, 1] ** 2 < TWO_LEVELS:
        return None
    if np.r_[body[0], body[-1], body[:, 0], body[:, -1]].mean() > 0.45:  # this is the background
        return None
    depth = step * ndimage.distance_transform_edt(ndimage.binary_fill_holes(body))
    if not max(CLOSE_UP * min(image.shape), DEFAULT_RADIUS) < depth.max() < min(image.shape):
        return None
    # A colony shows its members. A single blob has peaks only along its rim, and faint ones in its grain.
    peaks = image.derived(peaks_of)
    inner = depth[(peaks["y"] // step).astype(int), (peaks["x"] // step).astype(int)] > 2 * peaks["radius"]
    members = inner & (sign * peaks["contrast"] > MEMBER * (cells[body].mean() - cells[~body].mean()))
    covered = math.pi * np.square(peaks["radius"][members]).sum()
    return None if covered > 0.05 * body.sum() * step**2 else depth.max()
