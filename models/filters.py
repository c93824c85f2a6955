"""Filters of float32 planes. They give what scipy.ndimage's do, several times faster, and import nothing.

Each is a few sums or maxima of shifted copies, which NumPy vectorises. Borders are mirrored.
"""

import numpy as np


def _span(values: np.ndarray, axis: int, start: int, length: int) -> np.ndarray:
    return values[:, start : start + length] if axis else values[start : start + length]


def _mirrored(values: np.ndarray, axis: int, before: int, after: int) -> np.ndarray:
    side = values.shape[axis]
    if max(before, after) > side:
        return np.pad(values, [(0, 0), (before, after)][:: 1 if axis else -1], "symmetric")
    ends = _span(values, axis, 0, before), _span(values, axis, side - after, after)
    return np.concatenate([np.flip(ends[0], axis), values, np.flip(ends[1], axis)], axis)


def _sliding(combine: np.ufunc, values: np.ndarray, size: int) -> np.ndarray:
    """Combine each square of `size`, from runs of 1, 2, 4, ... values."""
    for axis, side in enumerate(values.shape):
        runs, length, done = _mirrored(values, axis, size // 2, (size - 1) // 2), 1, 0
        while done < size:
            if size & length:
                piece = _span(runs, axis, done, side)
                values, done = combine(values, piece) if done else piece, done + length
            if done < size:
                count = runs.shape[axis] - length
                runs, length = (
                    combine(_span(runs, axis, 0, count), _span(runs, axis, length, count)),
                    2 * length,
                )
    return values


def highest(values: np.ndarray, size: int) -> np.ndarray:
    return _sliding(np.maximum, values, size)


def lowest(values: np.ndarray, size: int) -> np.ndarray:
    return _sliding(np.minimum, values, size)


def box_mean(values: np.ndarray, size: int) -> np.ndarray:
    return _sliding(np.add, values, size) * np.float32(1 / size**2)


def opening(values: np.ndarray, size: int) -> np.ndarray:
    """Without whatever is bright and narrower than `size`, which is odd."""
    return highest(lowest(values, size), size)


def closing(values: np.ndarray, size: int) -> np.ndarray:
    return lowest(highest(values, size), size)


def gaussian(values: np.ndarray, sigma: float, truncate: float = 4.0) -> np.ndarray:
    reach = int(truncate * sigma + 0.5)
    if not reach:
        return values
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    taps = (taps / taps.sum()).astype(np.float32)
    for _ in range(2):
        rows = np.lib.stride_tricks.sliding_window_view(_mirrored(values, 0, reach, reach), len(taps), 0)
        values = np.ascontiguousarray(np.einsum("ijk,k->ij", rows, taps).T)
    return values


def slope(values: np.ndarray, axis: int) -> np.ndarray:
    """Central differences, with the border repeated."""
    padded, side = _mirrored(values, axis, 1, 1), values.shape[axis]
    return (_span(padded, axis, 2, side) - _span(padded, axis, 0, side)) * np.float32(0.5)


def odd(length: float) -> int:
    return 2 * max(round((length - 1) / 2), 1) + 1
