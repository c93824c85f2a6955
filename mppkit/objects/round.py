"""Objects with a radius: intervals, discs and spheres."""

from typing import Any, Self

import numpy as np

from mppkit.errors import InputError
from mppkit.image import Image
from mppkit.objects.base import ObjectType, Size, round_outlines
from mppkit.objects.overlap import Overlap, of_balls
from mppkit.parts import SceneView
from mppkit.parts.fields import Positive
from mppkit.space import Distribution, Mark, Uniform, ends


class Round(ObjectType, abstract=True):
    """An object with a mark `radius`, which is measured along x.

    In a volume, `proportions` are a voxel's sides along x, y and z, in any unit: by default the image's.
    """

    proportions: tuple[Positive, Positive, Positive] | None = None

    def for_image(self, image: Image | None) -> Self:
        if self.proportions or image is None or len(image.shape) < 3 or set(image.proportions) == {1}:
            return self
        return self.replace(proportions=image.proportions)

    def check(self, scene: SceneView) -> None:
        if self.proportions and scene.dimensions < 3:
            raise InputError("`proportions` are only for a volume")

    @property
    def steps(self) -> tuple[float, ...]:
        """The length of one unit along each axis, as a multiple of that along x."""
        sides = self.proportions or (1.0,) * 3
        return tuple(side / sides[0] for side in sides[: len(self.axes)])

    def extent(self) -> float:
        radius = self.marks()["radius"]
        _, largest = radius.widest_support() if isinstance(radius, Distribution) else ends(radius)
        return largest / min(self.steps)

    def outline(self, objects: Any) -> np.ndarray:
        a = self.record_layout.records(objects)
        centres = super().outline(a)
        return centres + round_outlines(np.zeros_like(centres), a["radius"]) / self.steps

    def overlap(self) -> Overlap:
        return of_balls(self.steps)


class Sphere(Round):
    """A ball in a volume. It is round even where voxels are oblong.

    Attributes:
        radius: the range of radii, or one number. It is measured along x.
        proportions: a voxel's sides along x, y and z, in any unit. By default, the image's.

    Example:
        >>> Sphere(radius=(2, 5)).extent()
        5.0
    """

    radius: Size

    works_in = (3,)
    geometry = "ellipsoid"

    def marks(self) -> dict[str, Mark]:
        return {"radius": Uniform(*self.radius)}
