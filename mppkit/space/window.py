"""Where objects may be."""

from itertools import zip_longest
from typing import Self

import numpy as np
from pydantic import field_validator, model_validator

from mppkit.errors import ModelError
from mppkit.image import Image
from mppkit.image.maps import calibration_of, placed
from mppkit.parts import Bounds
from mppkit.parts.fields import Array, Range
from mppkit.parts.spec import Spec
from mppkit.parts.view import ranges_of
from mppkit.space.maps import MapGrid, is_placed
from mppkit.space.polygons import Polygon


class Window(Spec):
    """A box of one to three axes, cut down by a mask or, in the plane, by a polygon.

    It holds the objects' positions, not their outlines. The ranges default to the polygon's box, else the
    image, else the mask's own extent. A mask is inside wherever it is not zero. Unless it is georeferenced,
    it is stretched over the box, indexed [z, y, x] from the lowest ends.
    """

    x: Range | None = None
    y: Range | None = None
    z: Range | None = None
    polygon: Polygon | None = None
    mask: Array | None = None
    periodic: bool = False

    @field_validator("x", "y", "z")
    @classmethod
    def _not_empty(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and not ends[1] - ends[0] > 1e-100:
            raise ValueError("should be [lowest, highest], with room between them")
        return ends

    @field_validator("mask")
    @classmethod
    def _is_a_picture(cls, mask: np.ndarray | None) -> np.ndarray | None:
        if mask is None:
            return None
        if mask.ndim > 3 or mask.size == 0:
            raise ValueError("should have one to three axes, none of them empty")
        return placed(np.nan_to_num(mask) != 0, calibration_of(mask))

    @model_validator(mode="after")
    def _is_one_shape(self) -> Self:
        if self.periodic and not self.is_box:
            raise ValueError("a periodic window must be a plain rectangle")
        if self.polygon is not None and (self.z or (self.mask is not None and self.mask.ndim != 2)):
            raise ValueError("a polygon is only for the plane")
        if self.mask is not None and any((self.x, self.y, self.z)[self.mask.ndim :]):
            raise ValueError(f"the mask has {self.mask.ndim} axes, fewer than the window")
        return self

    @property
    def is_box(self) -> bool:
        return self.mask is None and self.polygon is None

    @property
    def dimensions(self) -> int | None:
        """The number of axes, or None if an image may bring more than are named."""
        if self.mask is not None:
            return self.mask.ndim
        return 3 if self.z else 2 if self.polygon is not None or (self.x and self.y) else None

    def bounds(self, image: Image | None = None, shape: tuple[int, ...] | None = None) -> Bounds:
        """The lowest and highest x, and then y and z if it has them, once it is known to fit the image.

        `shape` is that of the whole image, if this is a tile of it.
        """
        if self.mask is not None and not self.mask.any():
            raise ModelError("the window's mask has nothing inside: it is zero or without data everywhere")
        shape = shape or (image.shape if image else None)
        ranges = [
            own or default
            for own, default in zip_longest((self.x, self.y, self.z), self._defaults(image, shape))
        ]
        count = sum(ends is not None for ends in ranges)
        if not count or None in ranges[:count]:
            raise ModelError("the model needs an image, or a window such as {x: [0, 1], y: [0, 1]}")
        bounds = tuple(float(end) for ends in ranges[:count] for end in ends)
        if shape:
            self._check_fit(bounds, shape, image)
        if self.polygon:
            require_overlap("the window's polygon", self.polygon.bounds, bounds)
        if self.mask is not None and is_placed(self.mask, image):
            require_overlap(
                "the window's mask", MapGrid.of(self.mask, bounds, image).extent(self.mask.shape), bounds
            )
        return bounds

    def _defaults(self, image: Image | None, shape: tuple[int, ...] | None) -> list[tuple[float, float]]:
        pixels = [(-0.5, size - 0.5) for size in (shape or np.shape(self.mask))[::-1]]  # type: ignore[arg-type]
        if self.polygon and (self.mask is None or is_placed(self.mask, image)):
            own = [*ranges_of(self.polygon.bounds).values()]
            if not shape or len(shape) != 2:
                return own
            require_overlap("the window's polygon", self.polygon.bounds, sum(pixels, ()), _hint(image))
            return [
                (low if low >= -1 else first, high if high <= last + 0.5 else last)
                for (low, high), (first, last) in zip(own, pixels, strict=True)
            ]
        if self.mask is not None and not shape and is_placed(self.mask):
            return [*ranges_of(MapGrid.of(self.mask, ()).extent(self.mask.shape)).values()]
        return pixels

    def _check_fit(self, bounds: Bounds, shape: tuple[int, ...], image: Image | None) -> None:
        size, hint = " x ".join(map(str, shape[::-1])), _hint(image)
        if len(bounds) != 2 * len(shape):
            raise ModelError(f"the window has {len(bounds) // 2} axes, but the image is {size} pixels")
        if min(bounds[::2]) < -1 or np.greater(bounds[1::2], shape[::-1]).any():
            raise ModelError(f"the window reaches beyond the image, which is {size} pixels{hint}")
        is_stretched = self.x or self.y or self.z or is_placed(self.mask, image)
        if self.mask is not None and not is_stretched and self.mask.shape != shape:
            raise ModelError(f"the window's mask has shape {self.mask.shape}, the image {shape}")

    def touches(self, box: Bounds, bounds: Bounds, image: Image | None) -> bool:
        """False only if the mask or the polygon leaves out all of a box within the window's `bounds`."""
        if self.mask is not None and not MapGrid.of(self.mask, bounds, image).part(self.mask, box).any():
            return False
        return not self.polygon or self.polygon.index.touches(box)


def _hint(image: Image | None) -> str:
    on_a_map = image is not None and image.calibration.on_a_map
    return "; over an image, only GeoJSON or a polygon with a `crs` is in the map's coordinates" * on_a_map


def require_overlap(what: str, extent: Bounds, bounds: Bounds, hint: str = "") -> None:
    if np.greater_equal(extent[::2], bounds[1::2]).any() or np.less_equal(extent[1::2], bounds[::2]).any():
        there, here = (
            " and ".join(f"{axis} {low:.10g} to {high:.10g}" for axis, (low, high) in ranges_of(box).items())
            for box in (extent, bounds)
        )
        raise ModelError(f"{what} lies at {there}, outside {here}{hint}")
