"""The typical size of an image's blobs, from the peaks of a difference-of-Gaussians pyramid."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import ndimage

import mppkit as mpp
from mppkit.loops import loop
from mppkit.models.pixels import signed

DEFAULT_RADIUS = 8.0
FIRST_SIGMA, LEVELS = 1.0, 3
STEP = 2 ** (1 / LEVELS)
SIGNIFICANCE = 6.0  # noise deviations
CLOSE_UP = 0.15  # of the image's shorter side: the pyramid may not reach a larger radius
TWO_LEVELS = 0.8  # the share of variance that a threshold explains; for a ramp or a glow, at most 0.75
MEMBER = 0.025  # the response to a spot in a body, over the body's contrast; a lone disc gives 0.17


def pixel_noise(image: mpp.Image) -> float:
    """The deviation of white noise, by Immerkaer's mask."""
    if min(image.shape) < 3:
        return 1.0
    rough = np.abs(np.diff(np.diff(image.grey, 2, 0), 2, 1)) / 6
    if (rough < 1e-6).mean() > 0.5:  # rare counts on a flat ground, whose long tails need more room
        return 1.4 * float(np.sqrt(np.square(rough).mean()))
    return float(rough.mean() * math.sqrt(math.pi / 2))


def capped(values: np.ndarray, few: int) -> np.ndarray:
    """Values with the `few` highest cut down, eightfold at most, so that a glaring speck cannot rule."""
    rank = max(len(values) - 1 - few, 0)
    return np.minimum(values, max(np.partition(values, rank)[rank], values.max() / 8))


def typical_radius(image: mpp.Image, polarity: str) -> float:
    """The median radius of the image's blobs, the plainer ones counting for more."""
    grey = signed(image, polarity)
    peaks = np.concatenate([np.zeros((0, 4)), *_peaks(grey, image.derived(pixel_noise))])
    if close_up := _close_up_radius(grey, peaks):
        return float(f"{close_up:.3g}")
    # A slight favour to size lets a nucleus claim the bright spots within it, but not a clump its nuclei.
    peaks = peaks[np.argsort(-peaks[:, 3] * peaks[:, 2] ** 0.3, kind="stable")]
    _, _, radius, response = peaks[_unclaimed(peaks, *image.shape)].T
    if not len(radius):
        return DEFAULT_RADIUS
    weights = capped(response * radius**1.25, 3)
    return float(f"{np.quantile(radius, 0.5, weights=weights, method='inverted_cdf'):.3g}")


def _close_up_radius(grey: np.ndarray, peaks: np.ndarray) -> float | None:
    """The radius of a blob too large for the pyramid, if the image is one of plain bodies on plain ground."""
    from skimage.filters import threshold_otsu

    step = max(min(grey.shape) // 64, 1)
    cells = ndimage.uniform_filter(grey, 2 * step + 1)[::step, ::step]
    body = cells > threshold_otsu(cells.ravel())
    if not body.any() or np.corrcoef(cells.ravel(), body.ravel())[0, 1] ** 2 < TWO_LEVELS:
        return None
    depth = step * ndimage.distance_transform_edt(ndimage.binary_fill_holes(body))
    if not max(CLOSE_UP * min(grey.shape), DEFAULT_RADIUS) < depth.max() < min(grey.shape):
        return None
    # A colony shows its members. A single blob has peaks only along its rim, and faint ones in its grain.
    x, y, radius, response = peaks.T
    inner = depth[(y // step).astype(int), (x // step).astype(int)] > 2 * radius
    members = inner & (response > MEMBER * (cells[body].mean() - cells[~body].mean()))
    return None if math.pi * np.square(radius[members]).sum() > 0.05 * body.sum() * step**2 else depth.max()


def _peaks(grey: np.ndarray, noise: float) -> Iterator[np.ndarray]:
    """For each octave, rows of x, y, radius and response."""
    sigmas = FIRST_SIGMA * STEP ** np.arange(LEVELS + 3)
    base, spacing = ndimage.gaussian_filter(grey, FIRST_SIGMA, truncate=3), 1
    while min(base.shape) >= 12:
        blurred = [base]
        for more in np.sqrt(np.diff(sigmas**2)):
            blurred.append(ndimage.gaussian_filter(blurred[-1], more, truncate=3))
        # One difference of Gaussians passes about 0.08 / sigma of white noise.
        floors = np.maximum(SIGNIFICANCE * 0.08 * noise / (sigmas * spacing), 1e-3)
        peaks = np.array(_round_maxima(-np.diff(blurred, axis=0), floors)).reshape(-1, 4)
        peaks[:, 2] = math.sqrt(2) * FIRST_SIGMA * STEP ** (peaks[:, 2] + 0.5)
        yield peaks * [spacing, spacing, spacing, 1]
        base, spacing = blurred[LEVELS][::2, ::2], 2 * spacing


@loop
def _round_maxima(stack: np.ndarray, floors: np.ndarray) -> list[tuple[float, float, float, float]]:
    """The x, y, fractional level and height of maxima over space and scale that are not ridges."""
    found: list[tuple[float, float, float, float]] = []
    for k in range(1, len(stack) - 1):
        level = stack[k]
        for y in range(1, level.shape[0] - 1):
            for x in range(1, level.shape[1] - 1):
                top = level[y, x]
                if top < floors[k] or top < level[y, x + 1] or top < level[y, x - 1] or top < level[y + 1, x]:
                    continue
                if top < stack[k - 1 : k + 2, y - 1 : y + 2, x - 1 : x + 2].max():
                    continue
                below, above = top - stack[k - 1, y, x], top - stack[k + 1, y, x]
                if _is_round(level[y - 1 : y + 2, x - 1 : x + 2]):
                    shift = (below - above) / (2 * (below + above) + 1e-12)
                    found.append((float(x), float(y), k + shift, np.float64(top)))
    return found


@loop
def _is_round(patch: np.ndarray) -> bool:
    """Whether the two curvatures of a 3 x 3 patch are within a factor of eight."""
    xx, yy = patch[1, 0] + patch[1, 2] - 2 * patch[1, 1], patch[0, 1] + patch[2, 1] - 2 * patch[1, 1]
    xy = (patch[0, 0] + patch[2, 2] - patch[0, 2] - patch[2, 0]) / 4
    return (xx + yy) ** 2 < 10 * (xx * yy - xy * xy)


@loop
def _unclaimed(peaks: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Which peaks, taken in order, lie mostly clear of the discs of those kept before them."""
    claimed, kept = np.zeros((rows, columns), np.bool_), np.zeros(len(peaks), np.bool_)
    for i in range(len(peaks)):
        x, y, half = int(peaks[i, 0]), int(peaks[i, 1]), int(0.9 * peaks[i, 2] + 0.5)
        box = claimed[max(y - half, 0) : y + half + 1, max(x - half, 0) : x + half + 1]
        if box.mean() < 0.25:
            kept[i], box[:] = True, True
    return kept
