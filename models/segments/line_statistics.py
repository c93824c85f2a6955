"""What an image's lines are like: their polarity and their width."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import mppkit as mpp
from mppkit.models.filters import gaussian
from mppkit.models.grain import is_clipped_grain, is_compression, is_gaussian_grain, smallest_step

FINEST = 2**-0.5  # pixels: the first of the Gaussian scales, which grow by half octaves
RUN = 16  # cells over which a line should hold its direction
FINE_FAVOUR = 0.1  # a line's contrast is divided by this power of its scale, since shadows are broad
WIDTH = 2.2  # of a line, over the scale at which it is clearest
LINE = 0.3  # the response to a line of contrast 1
EVEN = 1.4  # noise alone may favour one polarity this much
LEAST_STEPS = 2.5  # of the file's values: rounding and compression alone draw fainter lines
RIVAL = 0.85  # a second width is reported if its contrast is this share of the best
SMALLEST_SIDE = 8  # cells


class Lines(NamedTuple):
    """The lines of one polarity."""

    width: float
    clarity: float  # by which the polarities compare
    stands_out: bool
    second_width: float | None  # far from `width`, and nearly as clear


def measure_lines(image: mpp.Image) -> dict[str, Lines]:
    """Measure an image's `bright` lines and its `dark` ones."""
    by_scale = [_contrasts(cells, sigma) for sigma, cells in _scale_space(image.grey)]
    # By scale, polarity and length of run. An image that is too small for any scale has no contrast.
    contrasts = np.array(by_scale) if by_scale else np.zeros((1, 2, 2))
    least = LINE * max(LEAST_STEPS * smallest_step(image), 1e-4)
    bright = _lines(contrasts[:, 0, 0], contrasts[:, 0, 1], least)
    dark = _lines(contrasts[:, 1, 0], contrasts[:, 1, 1], least)
    is_even = max(bright.clarity, dark.clarity) < EVEN * min(bright.clarity, dark.clarity)
    if is_even and (is_compression(image) or is_clipped_grain(image) or is_gaussian_grain(image)):
        bright = bright._replace(stands_out=False)
        dark = dark._replace(stands_out=False)
    return {"bright": bright, "dark": dark}


def _lines(contrast: np.ndarray, long_contrast: np.ndarray, least: float) -> Lines:
    """Describe one polarity from the contrast at each scale of its runs, and of runs twice as long."""
    sigmas = FINEST * 2 ** (np.arange(len(contrast)) / 2)
    merit = contrast * sigmas**-FINE_FAVOUR + 1e-30
    best = int(merit.argmax())
    near = slice(max(best - 2, 0), best + 3)
    sigma = math.exp(np.average(np.log(sigmas[near]), weights=(merit[near] / merit[best]) ** 12))

    is_far = np.abs(np.arange(len(merit)) - best) > 3
    is_peak = (merit > np.r_[0, merit[:-1]]) & (merit > np.r_[merit[1:], 0])
    rivals = np.where(is_far & is_peak, merit, 0)
    second_width = WIDTH * sigmas[rivals.argmax()] if rivals.max() > RIVAL * merit[best] else None

    clarity = float(((long_contrast * sigmas**-FINE_FAVOUR) ** 4).sum() ** 0.25)
    return Lines(WIDTH * sigma, clarity, bool(contrast.max() > least), second_width)


def _scale_space(grey: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
    """Yield the image ever more blurred and reduced: the blur in cells, and the cells."""
    if min(grey.shape) < SMALLEST_SIDE:
        return
    cells = gaussian(grey, FINEST, 2.5)
    yield FINEST, cells
    cells = gaussian(cells, FINEST, 2.5)
    while min(cells.shape) >= SMALLEST_SIDE:
        yield 1.0, cells
        cells = gaussian(cells, 1.0, 2.5)
        yield 2**0.5, cells
        cells = np.ascontiguousarray(gaussian(cells, 2**0.5, 2.5)[::2, ::2])


def _contrasts(cells: np.ndarray, sigma: float) -> list[tuple[float, float]]:
    """For bright and then dark lines, give the contrast of the clearest runs, and of runs twice as long.

    Curvature is summed with its direction, so that noise and blobs cancel and lines do not.
    """
    twice = 2 * cells[1:-1, 1:-1]
    xx = cells[1:-1, 2:] + cells[1:-1, :-2] - twice
    yy = cells[2:, 1:-1] + cells[:-2, 1:-1] - twice
    dx = cells[:, 2:] - cells[:, :-2]
    dy = cells[2:, 1:-1] - cells[:-2, 1:-1]
    # The Hessian's directed part is a vector at twice the line's angle.
    straight = xx - yy
    diagonal = (dx[2:] - dx[:-2]) * np.float32(0.5)
    size = np.sqrt(straight * straight + diagonal * diagonal) + np.float32(1e-12)
    laplacian = xx + yy
    of_edge = np.sqrt(dx[1:-1] * dx[1:-1] + dy * dy) * np.float32(0.5 / sigma)  # an edge curves too
    contrasts = []
    for curvature in -laplacian, laplacian:
        share = np.maximum(np.minimum(curvature, size) - of_edge, 0) / size
        blocks = _block_sums(straight * share, 3) + 1j * _block_sums(diagonal * share, 3)
        of_runs = _strongest_runs(blocks) * sigma / RUN
        of_long_runs = _strongest_runs(_block_sums(blocks, 1)) * sigma / (2 * RUN)
        contrasts.append((of_runs, of_long_runs))
    return contrasts


def _block_sums(values: np.ndarray, times: int) -> np.ndarray:
    """Sum blocks of 2 x 2 so many times, for as long as there are rows and columns to spare."""
    for _ in range(times):
        if len(values) >= 4:
            values = values[:-1:2] + values[1::2]
        if values.shape[1] >= 4:
            values = values[:, :-1:2] + values[:, 1::2]
    return values


def _strongest_runs(blocks: np.ndarray) -> float:
    """Give the mean size of the greatest sums of 2 x 2 blocks: as many as one line across the image gives."""
    rows = blocks[1:] + blocks[:-1]
    sizes = np.sort(np.abs(rows[:, 1:] + rows[:, :-1]), axis=None)
    count = max(math.isqrt(len(sizes)), 2)
    return float(sizes[-count:].mean())
