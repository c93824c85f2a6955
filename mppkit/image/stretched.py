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
from mppkit.image.raster import Raster, Region, cut_region
from mppkit.image.saturation import saturation_level

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class Image:
    """A line, plane or volume of pixels in memory, indexed [z, y, x]. `read_image` makes one.

    Attributes:
        pixels: The prepared picture: float32 with 1 or 3 bands last, from 0 at the darkest to 1 at the
            brightest. Hot pixels are mended, and missing ones are filled in.
        stored: The same pixels with the values and type that the file holds, wherever they are valid.
        unit: The stored value that means a probability of 1.
        valid: False where the image is transparent or has no data. None if it is valid everywhere.
        path: The file that it came from, if any.
        page: The page that was chosen, if any.
        channel: The channel that was chosen, if any.
        calibration: The size of its pixels, and where they lie on a map. A tile has the whole image's.
        numbers: The file's values, if `stored` holds their colours instead.
        palette: The colour of each of those values.
        typical: For a tile of a larger image, the part of it that all tiles take their constants from.
        gain: The electrons per count, if a FITS header gives it.
        stated_saturation: The level that a FITS header gives. `saturation` takes it into account.

    Example:
        >>> image = read_image(np.array([[100, 200, 300]], np.uint16))
        >>> image.raw.tolist(), image.grey.tolist()
        ([[100.0, 200.0, 300.0]], [[0.0, 0.5, 1.0]])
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
        """Copy a region as an image of its own, on the same scale of brightness."""
        return replace(
            self,
            pixels=self.pixels[slices].copy(),
            stored=self.stored[slices].copy(),
            valid=None if self.valid is None else self.valid[slices].copy(),
            numbers=None if self.numbers is None else self.numbers[slices].copy(),
        )

    @property
    def _values(self) -> np.ndarray:
        return self.stored if self.numbers is None else self.numbers

    @cached_property
    def raw(self) -> np.ndarray:
        """The file's own values as floats, neither stretched nor mended, and NaN where it has none."""
        return own_values(self._values, self.valid)

    @cached_property
    def saturation(self) -> float:
        """The value from which `raw` is clipped. A header's level is ignored if most pixels reach it."""
        values = self._values
        top_of_type = math.inf if values.dtype.kind == "f" else float(np.iinfo(values.dtype).max)
        level = min(saturation_level(values), top_of_type)
        stated = self.stated_saturation
        if stated is not None and stated > np.median(values):
            return min(stated, level)
        return level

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
        """Compute `function(image, *args)` once, and share it among all terms, kernels and chains.

        Args:
            function: A function of this image. The same function object must be passed each time.
            *args: Its further arguments, which must be hashable.
        """
        with self._lock:
            if (function, args) not in self._memo:
                self._memo[function, args] = function(self, *args)
            return self._memo[function, args]

    def constant(self, function: Callable[..., T], *args: Hashable) -> T:
        """Like `derived`, for a figure of the whole image, such as its noise level.

        In a mosaic it is computed on one typical part, so that all tiles get the same answer.
        """
        return (self.typical or self).derived(function, *args)

    def as_raster(self) -> Raster:
        """The image's own values as a `Raster`, to be read a region at a time."""

        def decode(*region: slice) -> Region:
            return cut_region(self._values, self.valid, region)

        return Raster(
            name=str(self.path or "the image"),
            shape=self.shape,
            decode=decode,
            path=self.path,
            calibration=self.calibration,
            palette=self.palette,
            measured=True,
            gain=self.gain,
            saturation=self.stated_saturation,
        )

    def __reduce__(self) -> tuple[type[Image], tuple]:
        return Image, tuple(getattr(self, own.name) for own in fields(self) if own.init)

    def __repr__(self) -> str:
        return f"<Image {self.path or 'from an array'}, {' x '.join(map(str, self.shape[::-1]))}>"


def read_image(
    source: object, page: int | None = None, channel: int | None = None, dimensions: int | None = 2
) -> Image:
    """Read an image into memory.

    Args:
        source: The path of a local file, a NumPy or Dask array, an xarray `DataArray`, or a `Raster`.
        page: Which plane of a stack to read, counting from 0.
        channel: Which channel or colour to read, counting from 0.
        dimensions: 1 for a line, 2 for a plane or 3 for a volume. With None, the data say which they are.

    Returns:
        The file's own values, and the picture that is prepared from them.

    Raises:
        InputError: If the file cannot be read, or has several pages or channels and none is chosen.

    Example:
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
    """Read part of a raster as an image. It is stretched by the given levels, or else by its own."""
    stored, valid = raster.as_picture().read(*region)
    stored = fill_invalid(stored, valid)
    mended = mend_hot_pixels(stored)
    levels = levels or Levels.of(mended)
    palette = raster.palette if _has_meaningful_numbers(raster) else None
    return Image(
        pixels=levels.apply(mended),
        stored=levels.select(stored),
        unit=full_scale(stored.dtype, max(stored.max(), *levels.highs)),
        valid=valid,
        calibration=raster.calibration,
        numbers=None if palette is None else raster.read(*region)[0],
        palette=palette,
        gain=raster.gain,
        stated_saturation=raster.saturation,
    )


def _has_meaningful_numbers(raster: Raster) -> bool:
    """Whether its palette merely displays measurements. A photograph numbers its colours in any order."""
    if raster.palette is None:
        return False
    return raster.measured or raster.calibration.on_a_map or raster.palette.shape[1] == 1
