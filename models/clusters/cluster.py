"""A cluster: its centre, its expected number of points, and their normal distribution."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

import mppkit as mpp
from mppkit.models.auto import Auto
from mppkit.models.clusters.guess import guess
from mppkit.models.laws import LogLogistic

FEWEST_POINTS = 3.0  # smaller clusters could not be told from strays
WIDEST = 4.0  # times the typical spread
LONGEST = 12.0  # times a cluster's own breadth
POINTS, WIDTH, ELONGATION, ANGLE, TILT = range(5)  # the marks' numbers, for kernels


def _set_shape(
    a: mpp.ObjectRecord, width: float, elongation: float, angle: float, tilt: float, axes: int
) -> None:
    """Set the derived fields. The width is the geometric mean of the sigmas along the principal axes."""
    a.across = width * elongation ** (-1.0 / axes)
    excess = a.across * math.sqrt(max(elongation * elongation - 1.0, 0.0))
    a.along_x = excess * math.cos(tilt) * math.cos(angle)
    a.along_y = excess * math.cos(tilt) * math.sin(angle)
    a.along_z = excess * math.sin(tilt)


def _all_alike(a: mpp.ObjectRecord) -> None:
    _set_shape(a, 1.0, 1.0, 0.0, 0.0, 1)


def _round(a: mpp.ObjectRecord) -> None:
    _set_shape(a, a.width, 1.0, 0.0, 0.0, 1)


def _ellipse(a: mpp.ObjectRecord) -> None:
    _set_shape(a, a.width, a.elongation, a.angle, 0.0, 2)


def _spindle(a: mpp.ObjectRecord) -> None:
    _set_shape(a, a.width, a.elongation, a.angle, a.tilt, 3)


class Cluster(mpp.Carrier, mpp.ObjectType):
    """The hidden centre of a cluster, with its expected number of points and its shape.

    Its marks are `points`, its `width` in units of the signal's spread, its `elongation` (length over
    breadth), its `angle` from x and, in a volume, its `tilt` towards z. Unless the distribution of `points`
    is given, the model infers their mean `size` and their `variation`, the `width_variation`, and the
    `elongation_scale`.

    In units of the spread, a point lies `across` times a standard normal vector from the centre, plus
    (`along_x`, `along_y`, `along_z`) times one standard normal number.

    Attributes:
        variation: the sd of `points` over their mean. By default it is inferred.
        elongated: whether clusters may be long. By default they may, unless the points' errors blur them.
        points: the distribution of the expected number of points.
        width: the distribution of the width.
        elongation: the distribution of the elongation.

    Example:
        ```python
        cluster = Cluster(variation=0.2, elongated=False)
        ```
    """

    revision = 2
    derived = "across", "along_x", "along_y", "along_z"

    variation: Annotated[float | None, Auto] = Field(None, ge=0.05, le=1)
    elongated: Annotated[bool | None, Auto] = None
    points: mpp.Law | None = None
    width: mpp.Law | None = None
    elongation: mpp.Law | None = None

    def marks(self) -> dict[str, Any]:
        """Return each mark's distribution. Marks that the clusters' shape does not need are left out."""
        marks: dict[str, Any] = {"points": self.points or mpp.Uniform(1, 1)}
        if self.width or self._has_direction:
            marks["width"] = self.width or mpp.Uniform(1, 1)
        if self._has_direction:
            marks |= {"elongation": self.elongation, "angle": mpp.Periodic(math.pi)}
            if len(self.axes) == 3:
                marks["tilt"] = mpp.Periodic(math.pi)
        return marks

    @property
    def _has_direction(self) -> bool:
        return self.elongation is not None and len(self.axes) > 1

    @property
    def derive(self) -> Callable[..., None]:  # type: ignore[override]
        """The compiled function that sets a cluster's `derived` fields whenever its marks change."""
        if self._has_direction:
            return _ellipse if len(self.axes) == 2 else _spindle
        return _round if self.width else _all_alike

    def for_data(self, data: mpp.Data) -> Self:
        """Return a copy with priors that are centred on a first guess, unless `points` was given."""
        if self.points:
            return self
        first = guess(data)
        size = mpp.parameter("size", LogLogistic(first.size, 0.5, FEWEST_POINTS, 10 * first.size))
        variation: Any = self.variation or mpp.parameter(
            "variation", LogLogistic(0.25, 0.4, 0.15, 1, initial=0.25)
        )
        width_variation = mpp.parameter("width_variation", LogLogistic(0.06, 0.6, 0.04, 0.5, initial=0.08))
        elongation = self.elongation
        elongated = first.is_resolved if self.elongated is None else self.elongated
        if elongation is None and elongated and len(data.axes) > 1:
            scale = mpp.parameter("elongation_scale", LogLogistic(0.1, 0.6, 0.1, 1.5, initial=0.2))
            elongation = LogLogistic(1, scale, 1, LONGEST)
        return self.replace(
            points=mpp.Gamma(alpha=variation**-2, beta=variation**-2 / size),
            width=self.width or LogLogistic(1, width_variation, 1 / WIDEST, WIDEST),
            elongation=elongation,
        )

    def carried(self) -> list[str]:
        """Return all the parameters, whose updates take the marks along with them.

        A few dozen points hardly measure a cluster's marks, so those follow their distributions.
        """
        return [*self.parameter_priors()]

    def carry(self, objects: np.ndarray, moved: Self) -> float:
        """Change the marks to suit the parameters of `moved`. Return the log Jacobian."""
        log_jacobian = 0.0
        for name in "points", "width", "elongation":
            before = getattr(self, name)
            after = getattr(moved, name)
            if before is not after and isinstance(before, mpp.Distribution) and name in self.marks():
                log_jacobian += before.carry(objects, name, after)
        return log_jacobian


def require_clusters(scene: mpp.SceneView) -> None:
    """Raise `InputError` unless the objects are clusters with a signal, as some kernels need."""
    if not isinstance(scene.model.object, Cluster) or not scene.model.signal:
        raise mpp.InputError("it needs objects of the type `cluster`, and their signal")
