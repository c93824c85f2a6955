"""Images, in the one form that every data term sees."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from mppkit.errors import InputError
from mppkit.image.levels import Levels, fill_invalid, full_scale, mend_hot_pixels
from mppkit.image.opening import open_raster
from mppkit.image.raster import Raster

MAX_PIXELS = 2**28
"""The most pixels that are read into memory at once: 16,384 x 16,384."""

LUMA = np.array([0.2125, 0.7154, 0.0721], np.float32)

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class Image:
    """An image without its gain and offset. `read_image` makes one.

    Attributes:
        pixels: (H, W, 1 or 3) float32, from 0 at the darkest to 1 at the brightest.
        stored: the same pixels with the values and type that the file holds.
        unit: the stored value that means a probability of 1.
        valid: (H, W), False where the image is transparent or has no data; None if it is valid everywhere.
        path, page, channel: where it came from.
        typical: for a tile of a larger image, the part of it that all tiles take their constants from.
    """

    pixels: np.ndarray
    stored: np.ndarray
    unit: float = 1.0
    valid: np.ndarray | None = None
    path: Path | None = None
    page: int | None = None
    channel: int | None = None
    typical: Image | None = None
    _memo: dict[Hashable, Any] = field(default_factory=dict, init=False)
    _lock: threading.RLock = field(default_factory=threading.RLock, init=False)

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.pixels.shape[0], self.pixels.shape[1]

    @cached_property
    def grey(self) -> np.ndarray:
        """(H, W) float32 brightness, on the scale of `pixels`."""
        return _brightness(self.pixels)

    @cached_property
    def probability(self) -> np.ndarray:
        """(H, W) float32, never stretched: floats as they are, integers as a share of their type's range."""
        return _brightness((self.stored / self.unit).astype(np.float32))

    @cached_property
    def digest(self) -> str:
        """A hash of the content, whatever the file's name and format."""
        digest = hashlib.sha256(f"{self.stored.shape} {self.stored.dtype}".encode())
        digest.update(np.ascontiguousarray(self.stored).data)
        if self.valid is not None:
            digest.update(np.packbits(self.valid).data)
        return digest.hexdigest()

    def derived(self, function: Callable[..., T], *args: Hashable) -> T:
        """`function(image, *args)`, computed once for all the terms, kernels and chains that ask."""
        with self._lock:
            if (function, args) not in self._memo:
                self._memo[function, args] = function(self, *args)
            return self._memo[function, args]

    def constant(self, function: Callable[..., T], *args: Hashable) -> T:
        """Like `derived`, for a figure of the whole image such as its noise: all its tiles get the same."""
        return (self.typical or self).derived(function, *args)

    def __reduce__(self) -> tuple[Any, ...]:
        return Image, tuple(getattr(self, own.name) for own in fields(self) if own.init)

    def __repr__(self) -> str:
        return f"<Image {self.path or 'from an array'}, {self.shape[1]} x {self.shape[0]}>"


def read_image(source: Any, page: int | None = None, channel: int | None = None) -> Image:
    """Read a local file, an array or a DataArray. `page` and `channel`, from 0, choose within a stack.

    >>> read_image(np.array([[10, 20, 30]], np.uint8)).grey
    array([[0. , 0.5, 1. ]], dtype=float32)
    """
    if isinstance(source, Image):
        if page in (None, source.page) and channel in (None, source.channel):
            return source
        raise InputError("this image is already read: give page and channel to read_image with its file")
    raster = open_raster(source, page, channel)
    height, width = raster.shape
    if height * width > MAX_PIXELS:
        raise InputError(
            f"{raster.name}: {width} x {height} pixels is more than the {MAX_PIXELS:,} that are read at once"
        )
    image = read_region(raster, slice(0, height), slice(0, width))
    return replace(image, path=raster.path, page=raster.page, channel=raster.channel)


def read_region(raster: Raster, rows: slice, columns: slice, levels: Levels | None = None) -> Image:
    """Part of a raster as an image, on the given scale or else on its own."""
    stored, valid = raster.read(rows, columns)
    stored = fill_invalid(stored, valid)
    mended = mend_hot_pixels(stored)
    levels = levels or Levels.of(mended)
    unit = full_scale(stored.dtype, max(stored.max(), *levels.highs))
    return Image(levels.apply(mended), levels.select(stored), unit, valid)


def _brightness(pixels: np.ndarray) -> np.ndarray:
    if pixels.shape[2] == 1:
        return pixels[..., 0]
    # Not a matrix product, whose rounding varies with the BLAS library and its threads.
    return pixels[..., 0] * LUMA[0] + pixels[..., 1] * LUMA[1] + pixels[..., 2] * LUMA[2]
