"""One tile's pixels within a larger image."""

import math
import mmap
import sys
from typing import Any, NamedTuple

import numpy as np

from mppkit.parts import Bounds

_NO_RESERVE = 0x4000  # Linux would refuse to promise more than the machine has, though it is never used
_UNBACKED: dict[str, Any] = {"flags": mmap.MAP_PRIVATE | _NO_RESERVE} if sys.platform == "linux" else {}


class Crop(NamedTuple):
    """The whole image's `shape`, the `slices` of it that are in memory, and the `region` to be solved."""

    shape: tuple[int, ...]
    slices: tuple[slice, ...]
    region: Bounds

    @property
    def bounds(self) -> Bounds:
        """The box that the pixels in memory cover."""
        return tuple(end - 0.5 for span in self.slices[::-1] for end in (span.start, span.stop))

    def pixel_axis(self, value: object) -> int | None:
        """If this array has a value for each of the crop's pixels, return the first axis of the pixels."""
        size = tuple(span.stop - span.start for span in self.slices)
        shape = value.shape if isinstance(value, np.ndarray) else ()
        return next((k for k in range(len(shape)) if shape[k : k + len(size)] == size), None)

    def placed(self, value: Any) -> Any:
        """Copy an array over the crop's pixels into one of the whole image's shape.

        Anything else is returned as it is. Only the pages of memory that are touched cost anything.
        """
        axis = self.pixel_axis(value)
        if axis is None:
            return value
        shape = (*value.shape[:axis], *self.shape, *value.shape[axis + len(self.shape) :])
        memory = mmap.mmap(-1, math.prod(shape) * value.itemsize, **_UNBACKED)
        if hasattr(mmap, "MADV_NOHUGEPAGE"):
            memory.madvise(mmap.MADV_NOHUGEPAGE)
        whole = np.frombuffer(memory, value.dtype).reshape(shape)
        whole[(slice(None),) * axis + self.slices] = value
        return whole
