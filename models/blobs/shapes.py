"""Discs, ellipses and rotated rectangles."""

import math
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, WrapValidator, field_validator

import mppkit as mpp
from mppkit.models.pixels import Polarity

ESTIMATED_SPREAD = 2.5
OUTLINE_VERTICES = 48
_AXES = "ux", "uy", "vx", "vy", "height", "extent"


def _auto_or(given: Any, parse: Any) -> Any:
    if not isinstance(given, str):
        return parse(given)
    if given.strip().lower() == "auto":
        return None
    try:
        number = float(given)
    except ValueError:
        raise ValueError("should be auto, a number or [smallest, largest]") from None
    return parse(number)


class Blob(mpp.ObjectType, abstract=True):
    """A shape whose `radius` is that of the disc with the same area.

    `radius` is a range, one number, or `auto` to measure the image's blobs of this `polarity`. A number or
    a measurement becomes the range from radius / `spread` to radius * `spread`.
    """

    radius: Annotated[mpp.Size | None, WrapValidator(_auto_or)] = None
    spread: float | None = Field(None, ge=1, le=100)
    polarity: Polarity = "bright"

    geometry = "polygon"
    cornered: ClassVar[bool] = False

    def for_image(self, image: mpp.Image | None) -> Self:
        if self.radius is None:
            if image is None:
                raise mpp.InputError(f"object '{self.type_name}': without an image, it needs a radius")
            from mppkit.models.blobs.survey import typical_radius

            typical, spread = image.constant(typical_radius, self.polarity), self.spread or ESTIMATED_SPREAD
        elif self.spread and self.radius[0] == self.radius[1]:
            typical, spread = self.radius[0], self.spread
        else:
            return self
        return self.replace(radius=(typical / spread, typical * spread), spread=None)

    @property
    def radii(self) -> tuple[float, float]:
        """The range of radii. Until an image settles `auto`, any."""
        return self.radius or (1e-3, 1e6)

    @property
    def typical_radius(self) -> float:
        return math.sqrt(self.radii[0] * self.radii[1])

    def marks(self) -> dict[str, Any]:
        return {"radius": mpp.Uniform(*self.radii)}

    def extent(self) -> float:
        return self.radii[1]

    def kernels(self) -> list[mpp.Kernel]:
        from mppkit.models.blobs.split_merge import SplitMerge

        moves = [mpp.BirthDeath(weight=2), mpp.Translate(weight=2), SplitMerge()]
        return [*moves, *(mpp.Perturb(marks=(name,), name=f"perturb_{name}") for name in self.marks())]

    def unit_rim(self, count: int) -> np.ndarray:
        """Evenly spaced points on the unit shape: rows of x, y and the outward normal times the spacing."""
        turns = np.exp(2j * np.pi * (np.arange(count) + 0.5) / count)
        points = np.column_stack([turns.real, turns.imag])
        return np.hstack([points, points * 2 * np.pi / count])

    def unit_outline(self) -> np.ndarray:
        return self.unit_rim(OUTLINE_VERTICES)[:, :2]

    def placed(self, objects: Any) -> Any:
        """Records with their derived geometry, from a table."""
        records = self.records(objects).view(np.recarray)
        type(self).derive(records)  # type: ignore[misc]
        return records

    def outline(self, objects: Any) -> np.ndarray:
        a, (s, t) = self.placed(objects)[:, None], self.unit_outline().T
        return np.stack([a.x + s * a.ux + t * a.vx, a.y + s * a.uy + t * a.vy], axis=-1)


def blob_type(scene: mpp.SceneView) -> Blob:
    """The scene's object type, for parts that serve blobs only."""
    if not isinstance(scene.model.object, Blob):
        raise mpp.InputError(f"it needs discs, ellipses or rectangles, not '{scene.model.object.type_name}'")
    return scene.model.object


class Disc(Blob):
    """A disc with a `radius`: a range, one number, or `auto` to measure it on the image."""

    derived = "aspect", "angle", *_AXES

    @staticmethod
    def derive(a: Any) -> None:
        a.aspect, a.angle, a.uy, a.vx = 1.0, 0.0, 0.0, 0.0
        a.ux = a.vy = a.height = a.extent = a.radius


def _set_axes(a: Any, half_side: Any) -> None:
    stretch, cos, sin = np.sqrt(a.aspect), np.cos(a.angle), np.sin(a.angle)
    long, short = half_side * stretch, half_side / stretch
    a.length, a.width = 2 * long, 2 * short
    a.ux, a.uy, a.vx, a.vy = long * cos, long * sin, -short * sin, short * cos


class Elongated(Blob, abstract=True):
    """A blob whose `length` is `aspect` times its `width`, and points along `angle` in [0, pi)."""

    aspect: mpp.Range = (1.0, 3.0)

    derived = "length", "width", *_AXES
    exported = "length", "width"

    @field_validator("aspect")
    @classmethod
    def _length_over_width(cls, ends: tuple[float, float]) -> tuple[float, float]:
        if ends[0] < 1:
            raise ValueError("is length over width, so it should be at least 1")
        return ends

    def marks(self) -> dict[str, Any]:
        return super().marks() | {"aspect": mpp.Uniform(*self.aspect), "angle": mpp.Periodic(math.pi)}


class Ellipse(Elongated):
    """An ellipse: the `radius` of a disc of its area, its `aspect` (length over width) and its `angle`."""

    def extent(self) -> float:
        return self.radii[1] * math.sqrt(self.aspect[1])

    @staticmethod
    def derive(a: Any) -> None:
        _set_axes(a, a.radius)
        a.height, a.extent = np.sqrt(a.uy**2 + a.vy**2), a.length / 2


class Rectangle(Elongated):
    """A rectangle: the `radius` of a disc of its area, its `aspect` (length over width) and its `angle`."""

    cornered = True

    def extent(self) -> float:
        return self.radii[1] * math.sqrt(math.pi * (self.aspect[1] + 1 / self.aspect[1])) / 2

    @staticmethod
    def derive(a: Any) -> None:
        _set_axes(a, a.radius * math.sqrt(math.pi) / 2)
        a.height, a.extent = np.abs(a.uy) + np.abs(a.vy), np.sqrt(a.length**2 + a.width**2) / 2

    def unit_rim(self, count: int) -> np.ndarray:
        along = (np.arange(count // 4) + 0.5) * 8 / count - 1
        normals = np.repeat([1, 1j, -1, -1j], len(along))
        points = normals * (1 + 1j * np.tile(along, 4))
        return np.column_stack([points.real, points.imag, normals.real * 8 / count, normals.imag * 8 / count])

    def unit_outline(self) -> np.ndarray:
        return np.array([[1.0, 1.0], [-1.0, 1.0], [-1.0, -1.0], [1.0, -1.0]])
