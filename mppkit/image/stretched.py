"""Images: a raster's values in memory, and beside them the prepared picture that most data terms see."""

from __future__ import annotations

import hashlib
import math
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from mppkit.errors import InputError
from mppkit.image.calibration import Calibration
from mppkit.image.levels import Levels, brightness, fill_invalid, full_scale, mend_hot_pixels, own_values
from mppkit.image.opening import check_dimensions, open_raster
from mppkit.image.raster import Raster, Region

DETECTOR_LIMITS = {2**bits - 1 for bits in range(8, 17)} | {2**16 - 2**spare for spare in (2, 4, 6)}
"""The highest counts of 8 to 16 bits, and of 10 to 14 bits that are stored at the top of 16."""

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class Image:
    """A line, plane or volume of pixels, indexed [z, y, x]. `read_image` makes one.

    Attributes:
        pixels: float32 with 1 or 3 bands last, from 0 at the darkest to 1 at the brightest.
        stored: the same pixels with the values and type that the file holds, wherever they are valid.
        unit: the stored value that means a probability of 1.
        valid: False where the image is transparent or has no data; None if it is valid everywhere.
        path, page, channel: where it came from.
        calibration: the size of its pixels, and where they lie on a map. A tile has the whole image's.
        numbers, palette: the file's values and their colours, if `stored` holds those colours instead.
        typical: for a tile of a larger image, the part of it that all tiles take their constants from.
        gain: the electrons a count, if a FITS header gives it.
        stated_saturation: the level that a FITS header gives. `saturation` takes it into account.
    """

    pixels: np.ndarray
    stored: np.ndarray
    unit: float = 1.0
    valid: np.ndarray | None = None
    path: Path | None = None
    page: int | None = None
    channel: int | None = None
    calibration: Calibration = Calibration()
    numbers: np.ndarray | None = None
    palette: np.ndarray | None = None
    typical: Image | None = None
    gain: float | None = None
    stated_saturation: float | None = None
    _memo: dict[Hashable, Any] = field(default_factory=dict, init=False)
    _lock: threading.RLock = field(default_factory=threading.RLock, init=False)

    @property
    def shape(self) -> tuple[int, ...]:
        """The sizes along [z, [y,]] x."""
        return self.pixels.shape[:-1]

    @property
    def proportions(self) -> tuple[float, ...]:
        """The steps along x, y and z as multiples of that along x. One that the file does not give is 1."""
        return self.calibration.proportions[: len(self.shape)]

    def cropped(self, slices: tuple[slice, ...]) -> Image:
        """These pixels as an image of their own, on the same scale of brightness."""
        arrays = {name: getattr(self, name) for name in ("pixels", "stored", "valid", "numbers")}
        return replace(self, **{name: own[slices].copy() for name, own in arrays.items() if own is not None})

    @property
    def _values(self) -> np.ndarray:
        return self.stored if self.numbers is None else self.numbers

    @cached_property
    def raw(self) -> np.ndarray:
        """The file's own values as floats, neither stretched nor mended, and NaN where it has none."""
        return own_values(self._values, self.valid)

    @cached_property
    def saturation(self) -> float:
        """The value from which `raw` is clipped. A header's is not believed if most pixels reach it."""
        stated = self.stated_saturation
        if stated is not None and stated > np.median(self._values):
            return min(stated, self._detector_limit)
        return self._detector_limit

    @property
    def _detector_limit(self) -> float:
        """The highest value if a detector ends there, else the highest of its type."""
        if (top := float(self._values.max())) in DETECTOR_LIMITS:
            return top
        return math.inf if self._values.dtype.kind == "f" else float(np.iinfo(self._values.dtype).max)

    @cached_property
    def grey(self) -> np.ndarray:
        """The float32 brightness, on the scale of `pixels`."""
        return brightness(self.pixels)

    @cached_property
    def probability(self) -> np.ndarray:
        """float32, never stretched: floats as they are, integers as a share of their type's range."""
        return brightness((self.stored / self.unit).astype(np.float32))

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

    def as_raster(self) -> Raster:
        """Its values, to be read a region at a time."""

        def decode(*region: slice) -> Region:
            return self._values[region], None if self.valid is None else self.valid[region]

        name = str(self.path or "the image")
        return Raster(
            name,
            self.shape,
            decode,
            self.path,
            calibration=self.calibration,
            palette=self.palette,
            measured=True,
            gain=self.gain,
            saturation=self.stated_saturation,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Image, tuple(getattr(self, own.name) for own in fields(self) if own.init)

    def __repr__(self) -> str:
        return f"<Image {self.path or 'from an array'}, {' x '.join(map(str, self.shape[::-1]))}>"


def read_image(
    source: Any, page: int | None = None, channel: int | None = None, dimensions: int | None = 2
) -> Image:
    """Read a local file, an array or a DataArray. `page` and `channel`, from 0, choose within a stack.

    `dimensions` asks for a line, a plane or a volume. With None, the data say which they are.

    >>> read_image(np.array([[10, 20, 30]], np.uint8)).grey
    array([[0. , 0.5, 1. ]], dtype=float32)
    """
    if isinstance(source, Image):
        check_dimensions(str(source.path or "the image"), source.shape, dimensions)
        if page in (None, source.page) and channel in (None, source.channel):
            return source
        raise InputError("this image is already read: give page and channel to read_image with its file")
    raster = open_raster(source, page, channel, dimensions)
    return replace(read_region(raster), path=raster.path, page=raster.page, channel=raster.channel)


def read_region(raster: Raster, *region: slice, levels: Levels | None = None) -> Image:
    """Part of a raster as an image, on the given scale or else on its own."""
    stored, valid = raster.as_picture().read(*region)
    stored = fill_invalid(stored, valid)
    mended = mend_hot_pixels(stored)
    levels = levels or Levels.of(mended)
    unit = full_scale(stored.dtype, max(stored.max(), *levels.highs))
    # The numbers of a photograph's colours mean nothing.
    counts = raster.measured or raster.calibration.on_a_map
    palette = (
        raster.palette if raster.palette is not None and (counts or raster.palette.shape[1] == 1) else None
    )
    return Image(
        levels.apply(mended),
        levels.select(stored),
        unit,
        valid,
        calibration=raster.calibration,
        numbers=None if palette is None else raster.read(*region)[0],
        palette=palette,
        gain=raster.gain,
        stated_saturation=raster.saturation,
    )
