"""An image's bright and dark blobs of every size, as the peaks of a difference-of-Gaussians pyramid."""

import math
from collections.abc import Iterator

import numpy as np

import mppkit as mpp
from mppkit.loops import filling_loop
from mppkit.models.filters import gaussian
from mppkit.models.grain import pixel_noise, smallest_step

FIRST_SIGMA = 1.0
LEVELS = 3  # in each octave
STEP = 2 ** (1 / LEVELS)
SIGNIFICANCE = 6.0  # noise deviations
DISC = 0.17  # the response to a disc of contrast 1
MOST_FLATNESS = 20.0  # the curvatures differ 18 times; any more is a ridge
LEAST_STEPS = 2.0  # of the file's values: rounding alone makes terraces of one

ECHO = 0.35  # a blob has a ring of the other sign, with up to this share of its contrast
ECHO_REACH = 3.0  # radii, within which that ring lies

PEAK = np.dtype([(name, float) for name in ("x", "y", "radius", "contrast", "spread", "grain")])
"""`contrast` is negative for a dark blob. `spread` is its usual size at that scale, `grain` at the finest."""


def peaks_of(image: mpp.Image) -> np.ndarray:
    """A `PEAK` record for each bright or dark peak that lies on valid pixels."""
    found = np.concatenate([np.zeros((0, 6)), *_octaves(image)])
    peaks = found.view(PEAK)[:, 0]
    if image.valid is None:
        return peaks
    return peaks[image.valid[peaks["y"].astype(int), peaks["x"].astype(int)]]


def _octaves(image: mpp.Image) -> Iterator[np.ndarray]:
    """The peaks of each octave, as rows with the fields of `PEAK`."""
    sigmas = FIRST_SIGMA * STEP ** np.arange(LEVELS + 3)
    noise = image.derived(pixel_noise)
    least = max(DISC * LEAST_STEPS * image.derived(smallest_step), 1e-5)
    base = gaussian(image.grey, FIRST_SIGMA, truncate=3)
    spacing = 1  # the image's pixels to one of this octave
    grain = 0.0
    while min(base.shape) >= 8:
        stack, next_base = _differences(base, sigmas)
        # One difference of Gaussians passes about 0.08 / sigma of white noise.
        floors = np.maximum(SIGNIFICANCE * 0.08 * noise / (sigmas * spacing), least)
        x, y, level, response, flatness = _round_extremes(stack, floors)
        sample = np.abs(stack[:, :: 1 + len(base) // 48, :: 1 + base.shape[1] // 48])
        spreads = 1.48 * np.median(sample, axis=(1, 2)) / DISC
        if spacing == 1:
            grain = spreads[0]
        # A long blob answers at little more than its width.
        radius = math.sqrt(2) * FIRST_SIGMA * STEP ** (level + 0.5) * (flatness / 4) ** 0.3
        places = np.column_stack([x, y, radius]) * spacing
        spread = spreads[np.rint(level).astype(int)]
        yield np.column_stack([places, response / DISC, spread, np.full(len(x), grain)])
        base = next_base
        spacing *= 2


def _differences(base: np.ndarray, sigmas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One octave's differences of Gaussians, and the halved image from which the next octave starts."""
    blurred = [base]
    stack = np.empty((LEVELS + 2, *base.shape), np.float32)
    for level, more in zip(stack, np.sqrt(np.diff(sigmas**2)), strict=True):
        blurred.append(gaussian(blurred[-1], more, truncate=3))
        np.subtract(blurred[-2], blurred[-1], out=level)
    return stack, blurred[LEVELS][::2, ::2]


def _round_extremes(stack: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """The x, y, fractional level, value and flatness of extremes over space and scale that are not ridges."""
    extreme = np.zeros(stack.shape, bool)
    _mark_extremes(extreme, stack, floors)
    k, y, x = np.unravel_index(np.flatnonzero(extreme), stack.shape)
    top = stack[k, y, x].astype(float)
    below = abs(top - stack[k - 1, y, x])
    above = abs(top - stack[k + 1, y, x])
    near = np.arange(-1, 2)[:, None]
    flat = _flatness(stack[k, y + near[:, None], x + near].astype(float))
    level = k + (below - above) / (2 * (below + above) + 1e-12)
    return np.array([x, y, level, top, flat])[:, flat < MOST_FLATNESS]


@filling_loop
def _mark_extremes(extreme: np.ndarray, stack: np.ndarray, floors: np.ndarray) -> None:
    for k in range(1, len(stack) - 1):
        for y in range(1, stack.shape[1] - 1):
            for x in range(1, stack.shape[2] - 1):
                if abs(stack[k, y, x]) >= floors[k] and _is_extreme(stack, k, y, x):
                    extreme[k, y, x] = True


def _is_extreme(stack: np.ndarray, k: int, y: int, x: int) -> bool:
    top = stack[k, y, x]
    for dk in 0, -1, 1:
        for dy in 0, -1, 1:
            for dx in -1, 1, 0:
                if (stack[k + dk, y + dy, x + dx] - top) * top > 0:
                    return False
    return True


def _flatness(patch: np.ndarray) -> np.ndarray:
    """The squared sum of a 3 x 3 patch's two curvatures over their product: 4 if it is round."""
    xx = patch[1, 0] + patch[1, 2] - 2 * patch[1, 1]
    yy = patch[0, 1] + patch[2, 1] - 2 * patch[1, 1]
    xy = (patch[0, 0] + patch[2, 2] - patch[0, 2] - patch[2, 0]) / 4
    return (xx + yy) ** 2 / np.maximum(xx * yy - xy * xy, 1e-30)


def distinct(peaks: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The peaks that no stronger one covers."""
    # A slight favour to size lets a nucleus claim the bright spots within it, but not a clump its nuclei.
    peaks = peaks[np.argsort(-np.abs(peaks["contrast"]) * peaks["radius"] ** 0.3, kind="stable")]
    kept = np.zeros(len(peaks), bool)
    _mark_unclaimed(kept, peaks, np.zeros(shape, bool))
    return peaks[kept]


def without_echoes(peaks: np.ndarray, opposite: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The peaks that are more than the rings round those of the other sign."""
    rings = np.zeros((shape[0] // 4 + 1, shape[1] // 4 + 1))
    discs = np.column_stack([opposite["x"], opposite["y"], ECHO_REACH * opposite["radius"]]) / 4
    _raise_to(rings, discs, ECHO * np.abs(opposite["contrast"]))
    return peaks[np.abs(peaks["contrast"]) > rings[peaks["y"].astype(int) // 4, peaks["x"].astype(int) // 4]]


@filling_loop
def _raise_to(plane: np.ndarray, discs: np.ndarray, levels: np.ndarray) -> None:
    """Raise the square round each disc to at least that disc's level."""
    for i in range(len(discs)):
        x, y = int(discs[i, 0]), int(discs[i, 1])
        half = int(discs[i, 2] + 0.5)
        for row in range(max(y - half, 0), min(y + half + 1, plane.shape[0])):
            for column in range(max(x - half, 0), min(x + half + 1, plane.shape[1])):
                plane[row, column] = max(plane[row, column], levels[i])


@filling_loop
def _mark_unclaimed(kept: np.ndarray, peaks: np.ndarray, claimed: np.ndarray) -> None:
    """Which peaks, taken in order, lie mostly clear of those kept before them."""
    for i in range(len(peaks)):
        x, y = int(peaks[i].x), int(peaks[i].y)
        half = int(0.9 * peaks[i].radius + 0.5)
        rows = range(max(y - half, 0), min(y + half + 1, claimed.shape[0]))
        columns = range(max(x - half, 0), min(x + half + 1, claimed.shape[1]))
        taken = 0
        for row in rows:
            for column in columns:
                taken += claimed[row, column]
        if taken < 0.25 * len(rows) * len(columns):
            kept[i] = True
            for row in rows:
                for column in columns:
                    claimed[row, column] = True
