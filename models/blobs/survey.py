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
ARTEFACT_STEPS, ARTEFACT_RADIUS = 16, 6.0  # the counts and the pixels of the blobs that compression makes
PLAIN = 8.0  # times the spread at its scale: a blob that chance does not give
SIZE_FAVOUR, STAINED_FAVOUR = 1.25, 1.75  # powers of the radius: stained chromatin has many small peaks
SECOND_SIZE = 3.0  # times larger or smaller than the typical radius


class Survey(NamedTuple):
    """Of an image's bright blobs."""

    stands_out: bool
    radius: float
    contrast: float  # of the median plain blob of about that radius; infinite if there are few
    faintest: float  # the least contrast of any such blob
    odds: float  # their weight against that of the dark blobs
    second_radius: float | None  # of other plain blobs, too large or too small to be found with these
    blobs: float = math.inf  # of all sizes


def likelier_polarity(image: mpp.Image) -> str:
    bright, dark = image.derived(_blobs, 1), image.derived(_blobs, -1)
    for sign, name in (1, "bright"), (-1, "dark"):
        if image.derived(_close_up_radius, sign):
            return name
    return "dark" if _weight(dark) > DARK_ODDS * _weight(bright) else "bright"


def survey(image: mpp.Image) -> Survey:
    blobs = image.derived(_blobs, 1)
    odds = _weight(blobs) / max(_weight(image.derived(_blobs, -1)), 1e-30)
    if close_up := image.derived(_close_up_radius, 1):
        return Survey(
            True, float(f"{close_up:.3g}"), math.inf, math.inf, math.inf, _spots_in(blobs, close_up, image)
        )
    if not _stands_out(blobs, odds, image):
        return Survey(False, DEFAULT_RADIUS, math.inf, 0.0, odds, None)
    radius = _median_radius(blobs, image)
    plain = blobs["contrast"] > PLAIN * np.minimum(blobs["spread"], 2 * blobs["grain"])
    apart = np.abs(np.log(blobs["radius"] / radius))
    alike, others = blobs[plain & (apart < math.log(1.3))], plain & (apart > math.log(SECOND_SIZE))
    contrast = float(np.median(alike["contrast"])) if len(alike) >= 6 else math.inf
    others &= blobs["contrast"] > 0.5 * np.average(blobs["contrast"], weights=_say(blobs, image))
    is_mixed = others.sum() > 1 and np.average(others, weights=plain * blobs["radius"] ** 1.5) > 0.2
    clear = blobs["contrast"][(blobs["contrast"] > PLAIN * blobs["spread"]) & (apart < math.log(2))]
    faintest = float(clear.min()) if len(clear) else 0.0
    return Survey(
        True,
        radius,
        contrast,
        faintest,
        odds,
        _median_radius(blobs[others], image) if is_mixed else None,
        len(blobs),
    )


def _spots_in(blobs: np.ndarray, radius: float, image: mpp.Image) -> float | None:
    """The radius of a close-up's plain small blobs, if it has several."""
    spots = blobs[(blobs["radius"] < radius / 8) & (blobs["contrast"] > 2 * PLAIN * blobs["spread"])]
    return _median_radius(spots, image) if len(spots) >= 6 else None


def _distinct(image: mpp.Image, sign: int) -> np.ndarray:
    peaks = image.derived(peaks_of)
    is_modest = peaks["radius"] < max(GLOW * min(image.shape), DEFAULT_RADIUS)
    return distinct(peaks[is_modest & (sign * peaks["contrast"] > 0)], image.shape)


def _blobs(image: mpp.Image, sign: int) -> np.ndarray:
    blobs = without_echoes(image.derived(_distinct, sign), image.derived(_distinct, -sign), image.shape)
    blobs["contrast"] = _tamed(sign * blobs["contrast"], 12)
    return blobs


def _tamed(values: np.ndarray, most: float) -> np.ndarray:
    """At `most` so many times the fourth highest, so that a glaring speck cannot rule."""
    return np.minimum(values, most * np.sort(values)[-4:][0]) if len(values) else values


def _weight(blobs: np.ndarray) -> float:
    return float((_tamed(blobs["contrast"], 5) ** 3 * blobs["radius"]).sum())


def _stands_out(blobs: np.ndarray, odds: float, image: mpp.Image) -> bool:
    if not len(blobs) or is_clipped_grain(image):
        return False
    if odds > ONE_SIDED:
        return True
    radius, faint = _median_radius(blobs, image), ARTEFACT_STEPS * image.derived(smallest_step)
    if radius < ARTEFACT_RADIUS and blobs["contrast"].max() < faint:
        return False
    return (blobs["contrast"] > PLAIN * blobs["spread"]).any() or has_plateaus(image.grey, radius)


def _say(blobs: np.ndarray, image: mpp.Image) -> np.ndarray:
    """Each blob's weight in choosing the size. Plainer ones count for more, but only up to the usual."""
    plainness = np.maximum(blobs["contrast"] - 1.5 * blobs["spread"], 0.1 * blobs["contrast"])
    usual = max(_median(plainness, w) for w in (plainness**0.75 * blobs["radius"] ** 2, plainness**0.5))
    favour = STAINED_FAVOUR if image.derived(is_stained) else SIZE_FAVOUR
    weights = np.minimum(plainness, usual) ** 2 * blobs["radius"] ** favour
    return np.minimum(weights, max(np.sort(weights)[-4:][0], weights.max() / 4))


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _median_radius(blobs: np.ndarray, image: mpp.Image) -> float:
    return float(f"{_median(blobs['radius'], _say(blobs, image)):.3g}")


def _close_up_radius(image: mpp.Image, sign: int) -> float | None:
    """The radius of a blob too large for the pyramid, if the image is one of plain bodies on plain ground."""
    from skimage.filters import threshold_otsu

    step = max(min(image.shape) // 64, 1)
    cells = sign * box_mean(image.grey, 2 * step + 1)[::step, ::step]
    body = cells > threshold_otsu(cells.ravel())
    if not body.any() or np.corrcoef(cells.ravel(), body.ravel())[0, 1] ** 2 < TWO_LEVELS:
        return None
    if np.r_[body[0], body[-1], body[:, 0], body[:, -1]].mean() > 0.45:  # this is the ground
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
