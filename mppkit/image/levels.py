"""From stored values to pixels between 0 and 1."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mppkit.image.hot_pixels import fill_with_medians, find_hot_pixels

LUMA = np.array([0.2125, 0.7154, 0.0721], np.float32)


@dataclass(frozen=True)
class Levels:
    """The range of each band, and whether the bands differ. `|` combines the levels of an image's parts."""

    lows: tuple[float, ...]
    highs: tuple[float, ...]
    differ: tuple[bool, ...]
    """Whether band i differs anywhere from band i - 1, cyclically."""

    @classmethod
    def of(cls, values: np.ndarray) -> Levels:
        """Measure an array that has its bands last."""
        bands = [values[..., i] for i in range(values.shape[-1])]
        differ = [len(bands) > 1 and not np.array_equal(band, bands[i - 1]) for i, band in enumerate(bands)]
        return cls(
            lows=tuple(float(band.min()) for band in bands),
            highs=tuple(float(band.max()) for band in bands),
            differ=tuple(differ),
        )

    def __or__(self, other: Levels) -> Levels:
        return Levels(
            tuple(map(min, self.lows, other.lows)),
            tuple(map(max, self.highs, other.highs)),
            tuple(map(max, self.differ, other.differ)),
        )

    @property
    def bands(self) -> slice:
        """All three bands of a colour image, or the one that holds all of the signal."""
        varying = [i for i, (low, high) in enumerate(zip(self.lows, self.highs, strict=True)) if high > low]
        if any(self.differ[i] and (i - 1) % 3 in varying for i in varying):
            return slice(0, 3)
        first = min(varying, default=0)
        return slice(first, first + 1)

    def select(self, values: np.ndarray) -> np.ndarray:
        """Keep only the bands that hold the signal."""
        return np.ascontiguousarray(values[..., self.bands])

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Stretch to [0, 1] with one gain and offset for all bands, so that hues do not change."""
        low = min(self.lows[self.bands])
        high = max(self.highs[self.bands])
        exact = np.float32 if values.itemsize <= 2 and values.dtype.kind != "f" else np.float64
        scaled = np.subtract(values[..., self.bands], low, dtype=exact, order="C")
        scaled /= high - low or 1.0
        if values.dtype.kind == "f":
            scaled = _snap_to_steps(scaled)
        return scaled.clip(0, 1, out=scaled).astype(np.float32, copy=False)


def brightness(pixels: np.ndarray) -> np.ndarray:
    """The one band of a grey image, or the luma of a colour image."""
    if pixels.shape[-1] == 1:
        return pixels[..., 0]
    # Not a matrix product, whose rounding varies with the BLAS library and its threads.
    return pixels[..., 0] * LUMA[0] + pixels[..., 1] * LUMA[1] + pixels[..., 2] * LUMA[2]


def own_values(values: np.ndarray, valid: np.ndarray | None) -> np.ndarray:
    """One float for each pixel, on the file's scale, and NaN where there is none. Floats never wrap round."""
    floats = brightness(values.astype(np.result_type(values, np.float32)))
    if valid is not None:
        floats[~valid] = np.nan
    return floats


def full_scale(dtype: np.dtype, top: float) -> float:
    """The stored value that means a probability of 1, in an image whose highest is `top`."""
    if dtype.kind == "f" or top <= 1:
        return 1.0
    if dtype.itemsize > 2:  # No format fills such a type: these are 8 or 16 bits, widened.
        return 255.0 if top <= 255 else 65535.0
    return float(np.iinfo(dtype).max)


def fill_invalid(values: np.ndarray, valid: np.ndarray | None) -> np.ndarray:
    """Fill the missing pixels of an image with a mirror image of the valid ones.

    The rim of a hole then shows no edge, and noise keeps its strength.

    Args:
        values: The image, with any bands last.
        valid: The mask of the pixels that hold data, or None if all do.

    Returns:
        A filled copy, or `values` itself if `valid` is None.

    Example:
        >>> fill_invalid(np.array([1, 2, 3, 0, 0]), np.array([True, True, True, False, False]))
        array([1, 2, 3, 2, 1])
    """
    if valid is None:
        return values
    if not valid.any():
        return np.zeros_like(values)
    from scipy.ndimage import distance_transform_edt

    holes = np.nonzero(~valid)
    nearest = distance_transform_edt(~valid, return_distances=False, return_indices=True)[:, *holes]
    mirrored = np.clip(2 * nearest - holes, 0, np.array(valid.shape)[:, None] - 1)
    filled = values.copy()
    filled[holes] = values[*np.where(valid[*mirrored], mirrored, nearest)]
    return filled


def mend_hot_pixels(values: np.ndarray) -> np.ndarray:
    """Mend a plane that has its bands last. One hot pixel would squeeze the rest into a sliver of the scale.

    A line or a volume is returned as it is.
    """
    if values.ndim != 3:
        return values
    planes = np.moveaxis(values, -1, 0)
    return np.moveaxis(fill_with_medians(planes, find_hot_pixels(planes)), 0, -1)


def _snap_to_steps(scaled: np.ndarray) -> np.ndarray:
    """Undo the rounding in a float copy of an integer image, so that both give the very same pixels."""
    gaps = np.diff(np.unique(scaled.ravel()[:: 1 + scaled.size // 2**18]))
    if not gaps.size or gaps.min() < 2**-17:
        return scaled
    steps = max(1, round(1 / gaps[gaps < 1.5 * gaps.min()].mean()))
    snapped = np.rint(scaled * steps) / steps
    return snapped if np.abs(snapped - scaled).max() < min(1e-5, 0.1 / steps) else scaled
