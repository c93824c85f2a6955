"""A spot, and the laws of its flux and shape."""

import math
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

import mppkit as mpp
from mppkit.models.auto import Auto
from mppkit.models.laws import LogLogistic, Stretches
from mppkit.models.spots import shapes
from mppkit.models.spots.fields import survey_of

LEAST_MEDIAN = 4.0  # flux errors: of fainter spots, an empty field could hold any number
FEWEST_JUDGED = 20
ODD = 0.03  # the share of spots with a flux out of the ordinary
_log_normal = mpp.LogNormal.log_density
_draw_log_normal = mpp.LogNormal.draw


class Fluxes(mpp.LogNormal):
    """Log-normal, but for a few with a `sigma` that is wider by 1.

    Through those a spot can be born faint and grow, where the background has taken most of its light.
    """

    @staticmethod
    def log_density(value: float, mu: float, sigma: float) -> float:
        wide = _log_normal(value, mu, sigma + 1)
        odds = math.exp(_log_normal(value, mu, sigma) - wide) if value > 0 else 0.0
        return wide + math.log(ODD + (1 - ODD) * odds)

    @staticmethod
    def draw(random: Any, mu: float, sigma: float) -> float:
        if random.uniform(0.0, 1.0) < ODD:
            sigma += 1
        return _draw_log_normal(random, mu, sigma)


class Spot(mpp.Carrier, mpp.ObjectType):
    """A point with a `flux`, in the file's counts, and a shape of its own.

    That is the shared shape, stretched by its `width`, by its `aspect` more along x than along y, by its
    `depth` more along z, and sheared by its `lean`. Each mark's law is inferred, unless it is given.
    """

    works_in = 2, 3
    derived = "per_x", "per_y", "per_z", "brightness"
    dimensions: Annotated[int | None, Auto] = Field(None, ge=2, le=3)
    flux: mpp.Law | None = None
    width: mpp.Law | None = None
    aspect: mpp.Law | None = None
    depth: mpp.Law | None = None
    lean: mpp.Law | None = None

    def marks(self) -> dict[str, Any]:
        marks = {name: getattr(self, name) or mpp.Uniform(1, 1) for name in ("flux", "width", "aspect")}
        if self.dimensions == 3:
            marks["depth"] = self.depth or mpp.Uniform(1, 1)
        return marks | {"lean": self.lean or mpp.Uniform(0, 0)}

    @property
    def derive(self) -> Callable:  # type: ignore[override]
        return shapes.derive_in_volume if self.dimensions == 3 else shapes.derive

    def for_data(self, data: mpp.Data) -> Self:
        if self.flux and data.image is None:
            return self
        seen = survey_of(data)
        least = math.log(LEAST_MEDIAN * seen.flux_error)
        guess = max(math.log(seen.flux), least + 0.5)
        middle = mpp.parameter("log_flux", mpp.Uniform(least, guess + 6, initial=guess))
        in_width, in_shape = (
            mpp.parameter(name, LogLogistic(0.04, 0.7, 0.005, 0.3, initial=0.01, calibrated=True))
            for name in ("width_spread", "shape_spread")
        )
        laws = {
            "flux": Fluxes(mu=middle, sigma=mpp.parameter("flux_spread", mpp.LogNormal(mu=-0.5, sigma=0.6))),
            "width": Stretches(spread=in_width, low=0.5),
            "aspect": Stretches(spread=in_shape),
            "depth": Stretches(spread=in_shape) if self.dimensions == 3 else None,
            "lean": mpp.StudentT(nu=3, mu=0, sigma=in_shape),
        }
        return self.replace(**{name: getattr(self, name) or law for name, law in laws.items()})

    def _shape(self) -> dict[str, mpp.Distribution]:
        """The laws of the marks that the data hardly measure."""
        return {name: law for name, law in self.marks().items() if name != "flux"}

    def carried(self) -> list[str]:
        return [*{name: None for law in self._shape().values() for name in law.parameter_priors()}]

    def carry(self, objects: np.ndarray, moved: Self) -> float:
        laws = moved._shape()
        return sum(law.carry(objects, name, laws[name]) for name, law in self._shape().items())

    def remarks(self, scene: mpp.SceneView, result: mpp.Result) -> Iterator[mpp.Remark]:
        """Whatever neither the background nor the noise can follow is covered with the faintest spots."""
        is_inferred = scene.data is not None and "log_flux" in (scene.model.parameters or {})
        if is_inferred and len(result.objects) >= FEWEST_JUDGED:
            errors = result.objects["flux"].median() / survey_of(scene.data).flux_error
            yield mpp.Remark("flux", f"the median is {errors:.2g} times its error", "model").doubting(
                errors < 1.25 * LEAST_MEDIAN,
                "most spots are as faint as the model allows, so they may be none",
                "keep only plain ones with `--set least_snr=16`",
                fails=True,
            )
