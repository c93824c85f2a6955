"""Where objects may be."""

from typing import Self

import numpy as np
from pydantic import field_validator, model_validator

from mppkit.errors import ModelError
from mppkit.image import Image
from mppkit.parts import Bounds
from mppkit.parts.fields import Array, Range
from mppkit.parts.spec import Spec


class Window(Spec):
    """A rectangle, cut down by a polygon or a mask. It holds the objects' positions, not their outlines.

    `x` and `y` default to the polygon's box, else the image, else the mask's own pixels. The mask is
    stretched over the rectangle, row 0 at the lowest y, and is inside wherever it is not zero.
    """

    x: Range | None = None
    y: Range | None = None
    polygon: Array | None = None
    mask: Array | None = None
    periodic: bool = False

    @field_validator("x", "y")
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
        if mask.ndim != 2 or mask.size == 0:
            raise ValueError("should have rows and columns")
        return np.nan_to_num(mask) != 0

    @model_validator(mode="after")
    def _periodic_is_plain(self) -> Self:
        if self.periodic and (self.mask is not None or self.polygon is not None):
            raise ValueError("a periodic window must be a plain rectangle")
        return self

    def bounds(self, image: Image | None = None) -> Bounds:
        """(xmin, xmax, ymin, ymax), once the window is known to fit the image."""
        x, y = self.x, self.y
        if self.polygon is not None and self.mask is None:
            (xmin, ymin), (xmax, ymax) = self.polygon.min(0).tolist(), self.polygon.max(0).tolist()
            x, y = x or (xmin, xmax), y or (ymin, ymax)
        picture = image if image is not None else self.mask
        if picture is not None:
            x, y = x or (-0.5, picture.shape[1] - 0.5), y or (-0.5, picture.shape[0] - 0.5)
        if x is None or y is None:
            raise ModelError("the model needs an image, or a window such as {x: [0, 1], y: [0, 1]}")
        bounds = float(x[0]), float(x[1]), float(y[0]), float(y[1])
        if image is not None:
            self._check_fit(bounds, image.shape)
        return bounds

    def _check_fit(self, bounds: Bounds, shape: tuple[int, int]) -> None:
        (xmin, xmax, ymin, ymax), (rows, columns) = bounds, shape
        if min(xmin, ymin) < -1 or xmax > columns or ymax > rows:
            raise ModelError(f"the window reaches beyond the image, which is {columns} x {rows} pixels")
        if self.mask is not None and not (self.x or self.y) and self.mask.shape != shape:
            raise ModelError(f"the window's mask has shape {self.mask.shape}, the image {shape}")
