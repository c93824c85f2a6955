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
FINE_FAVOUR = 0.1  # shadows and markings are broad, so a broad line must be that much plainer
WIDTH = 2.2  # of a line, over the scale at which it is plainest
LINE = 0.3  # the figure for a line of contrast 1
EVEN = 1.4  # grain may favour one polarity this much
LEAST_STEPS = 2.5  # of the file's values: rounding and compression alone draw fainter lines


class Lines(NamedTuple):
    """Of one polarity."""

    width: float
    plainness: float  # by which the polarities compare
    stands_out: bool
    second_width: float | None  # far from `width`, and nearly as plain


def survey(image: mpp.Image) -> dict[str, Lines]:
    """For `bright` and for `dark`."""
    rows = [_plainest(cells, sigma) for sigma, cells in _levels(image.grey)]
    contrast, held = np.reshape(rows or np.zeros(4), (-1, 2, 2)).T
    least = LINE * max(LEAST_STEPS * smallest_step(image), 1e-4)
    bright, dark = (_lines(contrast[k], held[k], least) for k in range(2))
    is_even = max(bright.plainness, dark.plainness) < EVEN * min(bright.plainness, dark.plainness)
    if is_even and any(test(image) for test in (is_compression, is_clipped_grain, is_gaussian_grain)):
        bright, dark = bright._replace(stands_out=False), dark._replace(stands_out=False)
    return {"bright": bright, "dark": dark}


def _lines(contrast: np.ndarray, held: np.ndarray, least: float) -> Lines:
    sigmas = FINEST * 2 ** (np.arange(len(contrast)) / 2)
    merit = contrast * sigmas**-FINE_FAVOUR + 1e-30
    best = int(merit.argmax())
    near = slice(max(best - 2, 0), best + 3)
    sigma = math.exp(np.average(np.log(sigmas[near]), weights=(merit[near] / merit[best]) ** 12))
    others = merit * (np.abs(np.arange(len(merit)) - best) > 3) * (merit > np.r_[0, merit[:-1]])
    others *= merit > np.r_[merit[1:], 0]
    second = WIDTH * sigmas[others.argmax()] if others.max() > 0.85 * merit[best] else None
    plainness = float(((held * sigmas**-FINE_FAVOUR) ** 4).sum() ** 0.25)
    return Lines(WIDTH * sigma, plainness, bool(contrast.max() > least), second)


def _levels(grey: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
    """The image ever more blurred and reduced: the blur in cells, and the cells."""
    if min(grey.shape) < 8:
        return
    cells = gaussian(grey, FINEST, 2.5)
    yield FINEST, cells
    cells = gaussian(cells, FINEST, 2.5)
    while min(cells.shape) >= 8:
        yield 1.0, cells
        cells = gaussian(cells, 1.0, 2.5)
        yield 2**0.5, cells
        cells = np.ascontiguousarray(gaussian(cells, 2**0.5, 2.5)[::2, ::2])


def _plainest(cells: np.ndarray, sigma: float) -> list[float]:
    """For bright and then dark lines: the contrast of the plainest runs, and of runs twice as long.

    Curvature is summed with its direction, so that grain and blobs cancel and lines do not.
    """
    twice = 2 * cells[1:-1, 1:-1]
    xx, yy = cells[1:-1, 2:] + cells[1:-1, :-2] - twice, cells[2:, 1:-1] + cells[:-2, 1:-1] - twice
    dx, dy = cells[:, 2:] - cells[:, :-2], cells[2:, 1:-1] - cells[:-2, 1:-1]
    square, skew, trace = xx - yy, (dx[2:] - dx[:-2]) * np.float32(0.5), xx + yy
    size = np.sqrt(square * square + skew * skew) + np.float32(1e-12)
    step = np.sqrt(dx[1:-1] * dx[1:-1] + dy * dy) * np.float32(0.5 / sigma)  # an edge curves too
    figures = []
    for curvature in -trace, trace:
        share = np.maximum(np.minimum(curvature, size) - step, 0) / size
        blocks = _halved(square * share, 3) + 1j * _halved(skew * share, 3)
        figures += [_top(blocks) * sigma / RUN, _top(_halved(blocks, 1)) * sigma / (2 * RUN)]
    return figures


def _halved(values: np.ndarray, times: int) -> np.ndarray:
    """Sums of blocks, for as long as there are rows and columns to spare."""
    for _ in range(times):
        if len(values) >= 4:
            values = values[:-1:2] + values[1::2]
        if values.shape[1] >= 4:
            values = values[:, :-1:2] + values[:, 1::2]
    return values


def _top(blocks: np.ndarray) -> float:
    """The mean size of the greatest sums of 2 x 2 blocks: as many as one line across the image gives."""
    rows = blocks[1:] + blocks[:-1]
    sizes = np.sort(np.abs(rows[:, 1:] + rows[:, :-1]), axis=None)
    return float(sizes[-max(math.isqrt(len(sizes)), 2) :].mean())
