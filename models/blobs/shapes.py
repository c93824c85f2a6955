"""Discs, ellipses and rotated rectangles."""

import math
from typing import Annotated, Any, Self

import numpy as np
from pydantic import WrapValidator, field_validator

import mppkit as mpp
from mppkit.models.blobs.blob import Blob, auto_or
from mppkit.models.blobs.split_merge import SplitMerge

USUAL_ASPECTS = 1.0, 3.0
TISSUE_ASPECTS = 1.0, 4.5
_AXES = "ux", "uy", "vx", "vy", "height", "extent"


class Shape(Blob, abstract=True):
    """A blob that brings its moves."""

    def kernels(self) -> list[mpp.Kernel]:
        moves = [mpp.BirthDeath(weight=2), mpp.Translate(weight=2), SplitMerge()]
        return [*moves, *(mpp.Perturb(marks=(name,), name=f"perturb_{name}") for name in self.marks())]


class Disc(Shape):
    """A disc with a `radius`.

    Attributes:
        radius: A range, one number, or `auto` to measure it on the image.
        spread: Widens a number or a measurement into the range from radius / spread to radius * spread.

    Example:
        >>> Disc(radius=(4, 9)).typical_radius
        6.0
    """

    derived = "aspect", "angle", *_AXES

    @staticmethod
    def derive(a: mpp.ObjectRecord) -> None:
        a.aspect = 1.0
        a.angle = a.uy = a.vx = 0.0
        a.ux = a.vy = a.height = a.extent = a.radius


def _set_axes(a: mpp.ObjectRecord, half_side: float) -> None:
    """Set the axes u and v, which run from the centre to the ends of the length and of the width."""
    stretch = np.sqrt(a.aspect)
    long = half_side * stretch
    short = half_side / stretch
    cos = np.cos(a.angle)
    sin = np.sin(a.angle)
    a.length = 2 * long
    a.width = 2 * short
    a.ux, a.uy = long * cos, long * sin
    a.vx, a.vy = -short * sin, short * cos


class Elongated(Shape, abstract=True):
    """A blob whose `length` is `aspect` times its `width`, and points along `angle` in [0, pi).

    An `aspect` of `auto` allows more for stained tissue, in which many nuclei are spindles.
    """

    aspect: Annotated[mpp.Range | None, WrapValidator(auto_or)] = USUAL_ASPECTS

    derived = "length", "width", *_AXES
    exported = "length", "width"

    @field_validator("aspect")
    @classmethod
    def _length_over_width(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and ends[0] < 1:
            raise ValueError("is length over width, so it should be at least 1")
        return ends

    @property
    def aspects(self) -> tuple[float, float]:
        return self.aspect or (USUAL_ASPECTS if self.stain == "none" else TISSUE_ASPECTS)

    def for_image(self, image: mpp.Image | None) -> Self:
        settled = super().for_image(image)
        return settled.replace(aspect=settled.aspects)

    def marks(self) -> dict[str, Any]:
        return super().marks() | {"aspect": mpp.Uniform(*self.aspects), "angle": mpp.Periodic(math.pi)}


class Ellipse(Elongated):
    """An ellipse with a `radius`, an `aspect` and an `angle`. Results also have its `length` and `width`.

    Attributes:
        radius: The radius of a disc of its area: a range, one number, or `auto` to measure it on the image.
        spread: Widens a number or a measurement into the range from radius / spread to radius * spread.
        aspect: The range of its length over its width. `auto` allows more in stained tissue.

    Example:
        >>> Ellipse(radius=(4, 9), aspect=(1, 4)).extent()
        18.0
    """

    def extent(self) -> float:
        return self.radii[1] * math.sqrt(self.aspects[1])

    @staticmethod
    def derive(a: mpp.ObjectRecord) -> None:
        _set_axes(a, a.radius)
        a.height = np.sqrt(a.uy**2 + a.vy**2)
        a.extent = a.length / 2


class Rectangle(Elongated):
    """A rectangle with a `radius`, an `aspect` and an `angle`. Results also have its `length` and `width`.

    Attributes:
        radius: The radius of a disc of its area: a range, one number, or `auto` to measure it on the image.
        spread: Widens a number or a measurement into the range from radius / spread to radius * spread.
        aspect: The range of its length over its width.
    """

    cornered = True

    def extent(self) -> float:
        return self.radii[1] * math.sqrt(math.pi * (self.aspects[1] + 1 / self.aspects[1])) / 2

    @staticmethod
    def derive(a: mpp.ObjectRecord) -> None:
        _set_axes(a, a.radius * math.sqrt(math.pi) / 2)
        a.height = np.abs(a.uy) + np.abs(a.vy)
        a.extent = np.sqrt(a.length**2 + a.width**2) / 2

    def unit_rim(self, count: int) -> np.ndarray:
        along = (np.arange(count // 4) + 0.5) * 8 / count - 1
        normals = np.repeat([1, 1j, -1, -1j], len(along))
        points = normals * (1 + 1j * np.tile(along, 4))
        return np.column_stack([points.real, points.imag, normals.real * 8 / count, normals.imag * 8 / count])

    def unit_outline(self) -> np.ndarray:
        return np.array([[1.0, 1.0], [-1.0, 1.0], [-1.0, -1.0], [1.0, -1.0]])
