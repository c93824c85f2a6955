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
    """Where objects may lie: a box of one to three axes, which a mask or a polygon may cut down.

    The window holds the objects' positions. Their outlines may reach beyond it. A range that is left out is
    that of the polygon, else of the image, else of the mask. Over an image, coordinates are in pixels, with
    the first pixel's centre at 0.

    Attributes:
        x: the lowest and the highest x.
        y: the lowest and the highest y, in the plane or a volume.
        z: the lowest and the highest z, in a volume.
        polygon: in the plane, a list of [x, y] corners, a list of such rings for a polygon with holes, a
            shapely geometry, or GeoJSON or the path of its file.
        mask: an array or the path of an image, which is inside wherever it is neither zero nor missing.
            Unless it is georeferenced, it is stretched over the box, indexed [z, y, x] from the lowest ends.
        periodic: joins the opposite sides of a plain box, as on a torus, so that there are no edge effects.

    Example:
        >>> Window(x=(0, 10), y=(0, 5), periodic=True).bounds()
        (0.0, 10.0, 0.0, 5.0)
        >>> Window(polygon=[[0, 0], [4, 0], [0, 3]]).bounds()
        (0.0, 4.0, 0.0, 3.0)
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
        """Whether it has neither a mask nor a polygon."""
        return self.mask is None and self.polygon is None

    @property
    def dimensions(self) -> int | None:
        """The number of axes, or None if an image may bring more than are named."""
        if self.mask is not None:
            return self.mask.ndim
        if self.z:
            return 3
        if self.polygon is not None or (self.x and self.y):
            return 2
        return None

    def bounds(self, image: Image | None = None, shape: tuple[int, ...] | None = None) -> Bounds:
        """Return the window's box: the lowest and highest x, and then y and z if it has them.

        Args:
            image: the image that the window must fit, and that fills in missing ranges.
            shape: the shape of the whole image, if `image` is a tile of it.
        """
        if self.mask is not None and not self.mask.any():
            raise ModelError("the window's mask has nothing inside: it is zero or without data everywhere")
        shape = shape or (image.shape if image else None)
        defaults = self._defaults(image, shape)
        ranges = [own or default for own, default in zip_longest((self.x, self.y, self.z), defaults)]
        count = sum(ends is not None for ends in ranges)
        if not count or None in ranges[:count]:
            raise ModelError("the model needs an image, or a window such as {x: [0, 1], y: [0, 1]}")
        bounds = tuple(float(end) for ends in ranges[:count] for end in ends)
        if shape:
            self._check_fit(bounds, shape, image)
        if self.polygon:
            require_overlap("the window's polygon", self.polygon.bounds, bounds)
        if self.mask is not None and is_placed(self.mask, image):
            extent = MapGrid.of(self.mask, bounds, image).extent(self.mask.shape)
            require_overlap("the window's mask", extent, bounds)
        return bounds

    def _defaults(self, image: Image | None, shape: tuple[int, ...] | None) -> list[tuple[float, float]]:
        """Return the range of each axis, for those that were not given."""
        mask_shape = () if self.mask is None else self.mask.shape
        pixels = [(-0.5, size - 0.5) for size in (shape or mask_shape)[::-1]]
        if self.polygon and (self.mask is None or is_placed(self.mask, image)):
            own = list(ranges_of(self.polygon.bounds).values())
            if not shape or len(shape) != 2:
                return own
            require_overlap("the window's polygon", self.polygon.bounds, sum(pixels, ()), _hint(image))
            # Where the polygon reaches more than half a pixel beyond the image, the image's edge is the end.
            return [
                (low if low >= -1 else first, high if high <= last + 0.5 else last)
                for (low, high), (first, last) in zip(own, pixels, strict=True)
            ]
        if self.mask is not None and not shape and is_placed(self.mask):
            extent = MapGrid.of(self.mask, ()).extent(self.mask.shape)
            return list(ranges_of(extent).values())
        return pixels

    def _check_fit(self, bounds: Bounds, shape: tuple[int, ...], image: Image | None) -> None:
        size = " x ".join(map(str, shape[::-1]))
        if len(bounds) != 2 * len(shape):
            raise ModelError(f"the window has {len(bounds) // 2} axes, but the image is {size} pixels")
        if min(bounds[::2]) < -1 or np.greater(bounds[1::2], shape[::-1]).any():
            raise ModelError(f"the window reaches beyond the image, which is {size} pixels{_hint(image)}")
        is_stretched = self.x or self.y or self.z or is_placed(self.mask, image)
        if self.mask is not None and not is_stretched and self.mask.shape != shape:
            raise ModelError(f"the window's mask has shape {self.mask.shape}, the image {shape}")

    def touches(self, box: Bounds, bounds: Bounds, image: Image | None) -> bool:
        """Tell whether a box within the window's `bounds` may reach into its mask and its polygon."""
        if self.mask is not None and not MapGrid.of(self.mask, bounds, image).part(self.mask, box).any():
            return False
        return not self.polygon or self.polygon.index.touches(box)


def _hint(image: Image | None) -> str:
    if image is not None and image.calibration.on_a_map:
        return "; over an image, only GeoJSON or a polygon with a `crs` is in the map's coordinates"
    return ""


def require_overlap(what: str, extent: Bounds, bounds: Bounds, hint: str = "") -> None:
    if np.greater_equal(extent[::2], bounds[1::2]).any() or np.less_equal(extent[1::2], bounds[::2]).any():
        raise ModelError(f"{what} lies at {_in_words(extent)}, outside {_in_words(bounds)}{hint}")


def _in_words(box: Bounds) -> str:
    return " and ".join(f"{axis} {low:.10g} to {high:.10g}" for axis, (low, high) in ranges_of(box).items())
