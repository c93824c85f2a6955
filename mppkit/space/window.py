"""Where objects may be."""

from itertools import zip_longest
from typing import Self

import numpy as np
from pydantic import field_validator, model_validator

from mppkit.errors import ModelError
from mppkit.image import Image
from mppkit.parts import Bounds
from mppkit.parts.fields import Array, Range
from mppkit.parts.spec import Spec


class Window(Spec):
    """A box of one to three axes, cut down by a mask or, in the plane, by a polygon.

    It holds the objects' positions, not their outlines. The ranges default to the polygon's box, else the
    image, else the mask's own pixels. The mask is stretched over the box, indexed [z, y, x] from the lowest
    ends, and is inside wherever it is not zero.
    """

    x: Range | None = None
    y: Range | None = None
    z: Range | None = None
    polygon: Array | None = None
    mask: Array | None = None
    periodic: bool = False

    @field_validator("x", "y", "z")
    @classmethod
    def _not_empty(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and not ends[1] - ends[0] > 1e-100:
            raise ValueError("should be [lowest, highest], with room between them")
        return ends

    @field_validator("polygon")
    @classmethod
    def _has_corners(cls, corners: np.ndarray | None) -> np.ndarray | None:
        if corners is not None:
            if corners.shape[1:] != (2,) or len(corners) < 3 or not np.isfinite(corners).all():
                raise ValueError("should be a list of at least three [x, y]")
            if np.linalg.matrix_rank(corners - corners[0].astype(float)) < 2:
                raise ValueError("has no area")
        return corners

    @field_validator("mask")
    @classmethod
    def _is_a_picture(cls, mask: np.ndarray | None) -> np.ndarray | None:
        if mask is None:
            return None
        if mask.ndim > 3 or mask.size == 0:
            raise ValueError("should have one to three axes, none of them empty")
        return np.nan_to_num(mask) != 0

    @model_validator(mode="after")
    def _is_one_shape(self) -> Self:
        if self.periodic and (self.mask is not None or self.polygon is not None):
            raise ValueError("a periodic window must be a plain rectangle")
        if self.polygon is not None and (self.z or (self.mask is not None and self.mask.ndim != 2)):
            raise ValueError("a polygon is only for the plane")
        if self.mask is not None and any((self.x, self.y, self.z)[self.mask.ndim :]):
            raise ValueError(f"the mask has {self.mask.ndim} axes, fewer than the window")
        return self

    @property
    def dimensions(self) -> int | None:
        """The number of axes, or None if an image may bring more than are named."""
        if self.mask is not None:
            return self.mask.ndim
        return 3 if self.z else 2 if self.polygon is not None or (self.x and self.y) else None

    def bounds(self, image: Image | None = None) -> Bounds:
        """The lowest and highest x, and then y and z if it has them, once it is known to fit the image."""
        picture = image if image is not None else self.mask
        defaults = [] if picture is None else [(-0.5, size - 0.5) for size in picture.shape[::-1]]
        if self.polygon is not None and self.mask is None:
            defaults = list(zip(self.polygon.min(0), self.polygon.max(0), strict=True))
        ranges = [own or default for own, default in zip_longest((self.x, self.y, self.z), defaults)]
        count = sum(ends is not None for ends in ranges)
        if not count or None in ranges[:count]:
            raise ModelError("the model needs an image, or a window such as {x: [0, 1], y: [0, 1]}")
        bounds = tuple(float(end) for ends in ranges[:count] for end in ends)
        if image is not None:
            self._check_fit(bounds, image.shape)
        return bounds

    def _check_fit(self, bounds: Bounds, shape: tuple[int, ...]) -> None:
        size = " x ".join(map(str, shape[::-1]))
        if len(bounds) != 2 * len(shape):
            raise ModelError(f"the window has {len(bounds) // 2} axes, but the image is {size} pixels")
        if min(bounds[::2]) < -1 or np.greater(bounds[1::2], shape[::-1]).any():
            raise ModelError(f"the window reaches beyond the image, which is {size} pixels")
        if self.mask is not None and not (self.x or self.y or self.z) and self.mask.shape != shape:
            raise ModelError(f"the window's mask has shape {self.mask.shape}, the image {shape}")
