"""Filters of float32 planes. They match scipy.ndimage's, several times faster and without importing it.

Each is a few sums or maxima of shifted copies, which NumPy vectorises. Borders are mirrored.
"""

import numpy as np


def _span(values: np.ndarray, axis: int, start: int, length: int) -> np.ndarray:
    return values[:, start : start + length] if axis else values[start : start + length]


def _mirrored(values: np.ndarray, axis: int, before: int, after: int) -> np.ndarray:
    """Pad one axis with mirror images. It is faster than `np.pad`, which only wide margins need."""
    side = values.shape[axis]
    if max(before, after) > side:
        widths = [(0, 0), (0, 0)]
        widths[axis] = before, after
        return np.pad(values, widths, "symmetric")
    start = _span(values, axis, 0, before)
    end = _span(values, axis, side - after, after)
    return np.concatenate([np.flip(start, axis), values, np.flip(end, axis)], axis)


def _sliding(combine: np.ufunc, values: np.ndarray, size: int) -> np.ndarray:
    """Combine the values in the square of this size around each pixel."""
    for axis in range(values.ndim):
        values = _sliding_along(combine, values, size, axis)
    return values


def _sliding_along(combine: np.ufunc, values: np.ndarray, size: int, axis: int) -> np.ndarray:
    """Build the window from runs of 1, 2, 4, ... values: one run for each binary digit of its size."""
    side = values.shape[axis]
    runs = _mirrored(values, axis, size // 2, (size - 1) // 2)
    length = 1  # of the run that each element of `runs` combines
    done = 0  # how much of the window is in `values`
    while done < size:
        if size & length:
            run = _span(runs, axis, done, side)
            values = combine(values, run) if done else run
            done += length
        if done < size:
            count = runs.shape[axis] - length
            runs = combine(_span(runs, axis, 0, count), _span(runs, axis, length, count))
            length *= 2
    return values


def highest(values: np.ndarray, size: int) -> np.ndarray:
    """The maximum over the square of this size around each pixel."""
    return _sliding(np.maximum, values, size)


def lowest(values: np.ndarray, size: int) -> np.ndarray:
    """The minimum over the square of this size around each pixel."""
    return _sliding(np.minimum, values, size)


def box_mean(values: np.ndarray, size: int) -> np.ndarray:
    """The mean over the square of this size around each pixel."""
    return _sliding(np.add, values, size) * np.float32(1 / size**2)


def opening(values: np.ndarray, size: int) -> np.ndarray:
    """Remove whatever is bright and narrower than `size`, which is odd."""
    return highest(lowest(values, size), size)


def closing(values: np.ndarray, size: int) -> np.ndarray:
    """Remove whatever is dark and narrower than `size`, which is odd."""
    return lowest(highest(values, size), size)


def gaussian(values: np.ndarray, sigma: float, truncate: float = 4.0) -> np.ndarray:
    """Blur with a Gaussian that is cut off at `truncate` sigmas."""
    reach = int(truncate * sigma + 0.5)
    if not reach:
        return values
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    taps = (taps / taps.sum()).astype(np.float32)
    for _ in range(2):  # Each pass blurs down the columns, and then transposes.
        rows = np.lib.stride_tricks.sliding_window_view(_mirrored(values, 0, reach, reach), len(taps), 0)
        values = np.ascontiguousarray(np.einsum("ijk,k->ij", rows, taps).T)
    return values


def slope(values: np.ndarray, axis: int) -> np.ndarray:
    """Central differences, with the border repeated."""
    padded = _mirrored(values, axis, 1, 1)
    side = values.shape[axis]
    return (_span(padded, axis, 2, side) - _span(padded, axis, 0, side)) * np.float32(0.5)


def odd(length: float) -> int:
    """The nearest odd number, and at least 3."""
    return 2 * max(round((length - 1) / 2), 1) + 1
