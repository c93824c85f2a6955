"""Maps of where blobs and their rims are, each place judged against the brightness close by."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

import mppkit as mpp
from mppkit.models.blobs.relief import levels, needed_blur, relief
from mppkit.models.blobs.summary import summarise_blobs
from mppkit.models.filters import highest, odd, slope

# Lengths are in typical radii.
PEAK_WINDOW = 1.2  # a height is judged against the greatest in this window
EDGE_WINDOW = 0.6  # and a slope against the steepest in this one
LEVEL = 0.42  # a body ends at this share of the peak nearby
STAINED_LEVEL = 0.5  # the tissue round a nucleus takes some of its stain
STAINED_SENSITIVITY = 0.6
HOLE = 40  # cells: a smaller gap in a body is a nucleolus or noise
SHARPNESS = 4.0
SEAM = 0.3  # how strongly a valley counts against a body
PLAIN = 0.65  # from this share of a typical blob's height, a body is certain
# Whatever is fainter than both of these is no longer scaled up to full contrast.
FAINTEST = 0.22  # of a typical blob's height
SIGNIFICANCE = 8.0  # noise deviations
# Nor is a slope gentler than these.
GENTLEST = 0.4  # of the peak nearby, over one radius
FAINT_SLOPE = 1.5  # of the faintest height, over one radius
EDGE_SIGNIFICANCE = 3.0  # noise deviations, over the blur


class Evidence(NamedTuple):
    """Maps with `zoom` cells to a pixel."""

    body: np.ndarray  # from -1 outside blobs and on the seams between them to 1 inside
    edges: np.ndarray  # (H, W, 2) vectors that point out of blobs, of length 1 on a rim
    depth: np.ndarray  # how far inside a body, in pixels
    zoom: float


def evidence(
    image: mpp.Image, radius: float, sensitivity: float, knee: float | None, stained: bool
) -> Evidence:
    """Make the maps for an image of bright blobs of this typical radius."""
    level = LEVEL
    if stained:
        level = STAINED_LEVEL
        sensitivity *= STAINED_SENSITIVITY
    blur = needed_blur(image, radius)
    height, zoom, cells = image.derived(relief, radius, blur)
    zero, noise, typical, bright = image.constant(levels, radius, blur)
    height = height - np.float32(zero)
    floor = max(FAINTEST * typical, SIGNIFICANCE * noise) / sensitivity
    if knee:
        bend = knee * bright
        height = np.minimum(height, bend) + bend * np.log(np.maximum(height / bend, 1))
    peak = np.maximum(highest(height, odd(PEAK_WINDOW * cells)), floor)
    dx = slope(height, 1)
    dy = slope(height, 0)

    seams = SEAM * cells**2 * _valleys(dx, dy) / peak
    # A dim body is doubtful, and must earn its place by its rim: it may be cytoplasm or haze.
    certainty = np.minimum((peak * (sensitivity / (PLAIN * typical))) ** 2, 1)
    body = np.clip(np.minimum(SHARPNESS * (height / peak - level), 1 - seams), -1, certainty)

    steepest = highest(np.sqrt(dx * dx + dy * dy), odd(EDGE_WINDOW * cells))
    gentlest = np.maximum(GENTLEST * peak, max(FAINT_SLOPE * floor, EDGE_SIGNIFICANCE * noise / blur)) / cells
    scale = -1 / np.maximum(steepest, gentlest)
    seen = _seen(image, height.shape, zoom)
    if seen is not None:
        body = np.where(seen, body, -1)
        scale = np.where(seen, scale, 0)
    return Evidence(body, np.dstack([dx * scale, dy * scale]), _depth(body > 0) / zoom, zoom)


def _seen(image: mpp.Image, shape: tuple[int, ...], zoom: float) -> np.ndarray | None:
    """The cells in which a blob may be, or None if it may be in any."""
    if not image.constant(summarise_blobs).stands_out:
        return np.zeros(shape, bool)
    if image.valid is None:
        return None
    y = np.minimum((np.arange(shape[0]) + 0.5) / zoom, image.shape[0] - 1)
    x = np.minimum((np.arange(shape[1]) + 0.5) / zoom, image.shape[1] - 1)
    return image.valid[np.ix_(y.astype(int), x.astype(int))]


def _valleys(dx: np.ndarray, dy: np.ndarray) -> np.ndarray:
    """The larger eigenvalue of the Hessian, which is high along a valley."""
    xx = slope(dx, 1)
    xy = slope(dx, 0)
    yy = slope(dy, 0)
    return (xx + yy) / 2 + np.sqrt(((xx - yy) / 2) ** 2 + xy**2)


def _depth(inside: np.ndarray) -> np.ndarray:
    """Each cell's distance from the outside, with small holes filled."""
    gaps, _ = ndimage.label(~inside)
    small = np.bincount(gaps.ravel()) < HOLE
    return ndimage.distance_transform_edt(inside | small[gaps]).astype(np.float32)
