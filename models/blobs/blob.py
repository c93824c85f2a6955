"""What discs, ellipses and rectangles have in common."""

import math
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator

import mppkit as mpp
from mppkit.models.blobs.reading import ReadsBlobs, plane_of

if TYPE_CHECKING:
    import pandas as pd

ESTIMATED_SPREAD = 2.5
OUTLINE_VERTICES = 48


def auto_or(given: object, parse: ValidatorFunctionWrapHandler) -> tuple[float, float] | None:
    """Read `auto` as None, and anything else as a range."""
    if not isinstance(given, str):
        return parse(given)
    if given.strip().lower() == "auto":
        return None
    try:
        number = float(given)
    except ValueError:
        raise ValueError("should be auto, a number or [smallest, largest]") from None
    return parse(number)


class Blob(ReadsBlobs, mpp.ObjectType, abstract=True):
    """A shape whose `radius` is that of the disc with the same area.

    Attributes:
        radius: A range, one number, or `auto` to measure the image's blobs of this `polarity`.
        spread: Widens a number or a measurement into the range from radius / spread to radius * spread.
    """

    radius: Annotated[mpp.Size | None, WrapValidator(auto_or)] = None
    spread: float | None = Field(None, ge=1, le=100)

    works_in = (2,)
    geometry = "polygon"
    cornered: ClassVar[bool] = False

    def for_image(self, image: mpp.Image | None) -> Self:
        self = super().for_image(image)
        if self.radius is None:
            if image is None:
                raise mpp.InputError(f"object '{self.type_name}': without an image, it needs a radius")
            from mppkit.models.blobs.summary import summarise_blobs

            typical = plane_of(image, self.reading).derived(summarise_blobs).radius
            spread = self.spread or ESTIMATED_SPREAD
        elif self.spread and self.radius[0] == self.radius[1]:
            typical = self.radius[0]
            spread = self.spread
        else:
            return self
        return self.replace(radius=(typical / spread, typical * spread), spread=None)

    @property
    def radii(self) -> tuple[float, float]:
        """The range of radii. Until an image settles `auto`, it allows any."""
        return self.radius or (1e-3, 1e6)

    @property
    def typical_radius(self) -> float:
        """The geometric mean of the ends of the range."""
        return math.sqrt(self.radii[0] * self.radii[1])

    def marks(self) -> dict[str, Any]:
        return {"radius": mpp.Uniform(*self.radii)}

    def extent(self) -> float:
        return self.radii[1]

    def unit_rim(self, count: int) -> np.ndarray:
        """Evenly spaced points on the unit shape: rows of x, y and the outward normal times the spacing."""
        turns = np.exp(2j * np.pi * (np.arange(count) + 0.5) / count)
        points = np.column_stack([turns.real, turns.imag])
        return np.hstack([points, points * 2 * np.pi / count])

    def unit_outline(self) -> np.ndarray:
        """The vertices of the unit shape, for drawing."""
        return self.unit_rim(OUTLINE_VERTICES)[:, :2]

    def placed(self, objects: "pd.DataFrame | np.ndarray") -> np.recarray:
        """The rows of a table as records, with their derived geometry."""
        records = self.record_layout.records(objects).view(np.recarray)
        type(self).derive(records)  # type: ignore[misc]
        return records

    def outline(self, objects: Any) -> np.ndarray:
        a = self.placed(objects)[:, None].view(np.recarray)
        s, t = self.unit_outline().T
        return np.stack([a.x + s * a.ux + t * a.vx, a.y + s * a.uy + t * a.vy], axis=-1)


def blob_type(scene: mpp.SceneView) -> Blob:
    """The scene's object type, for parts that serve blobs only."""
    if not isinstance(scene.model.object, Blob):
        raise mpp.InputError(f"it needs discs, ellipses or rectangles, not '{scene.model.object.type_name}'")
    return scene.model.object
