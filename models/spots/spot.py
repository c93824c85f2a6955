"""A spot, and the distributions of its flux and shape."""

import math
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

import mppkit as mpp
from mppkit.models.auto import Auto
from mppkit.models.laws import LogLogistic, Stretches
from mppkit.models.spots import shapes
from mppkit.models.spots.fields import estimates_of

LEAST_MEDIAN = 4.0  # flux errors: of fainter spots, an empty field could hold any number
FEWEST_JUDGED = 20
ODD = 0.03  # the share of spots with a flux out of the ordinary
_log_normal = mpp.LogNormal.log_density
_draw_log_normal = mpp.LogNormal.draw


class Fluxes(mpp.LogNormal):
    """A log-normal distribution in which a few values come from a `sigma` that is wider by 1.

    Through those a spot can be born faint and grow, where the background has taken most of its light.

    Attributes:
        mu: The mean of the logarithm.
        sigma: The standard deviation of the logarithm, for all but those few.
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
    """A point of light with a flux and a shape of its own.

    Its shape is the point spread function of `Light`, stretched and sheared by its marks. Each field but
    `dimensions` is the distribution of a mark, which is inferred unless it is given.

    Attributes:
        dimensions: 2 or 3. By default the image decides.
        flux: The spot's total light, in the file's counts.
        width: The factor by which it is wider than the shared shape.
        aspect: How much more it is stretched along x than along y.
        depth: How much more it is stretched along z.
        lean: Its shear in the plane.

    Example:
        ```python
        spot = Spot(flux=mpp.LogNormal(mu=7, sigma=0.3))
        ```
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
        """Give each mark that has no distribution one whose parameters are inferred."""
        if self.flux and data.image is None:
            return self
        estimates = estimates_of(data)
        least = math.log(LEAST_MEDIAN * estimates.flux_error)
        guess = max(math.log(estimates.flux), least + 0.5)
        log_flux = mpp.parameter("log_flux", mpp.Uniform(least, guess + 6, initial=guess))
        flux_spread = mpp.parameter("flux_spread", mpp.LogNormal(mu=-0.5, sigma=0.6))
        spread_prior = LogLogistic(0.04, 0.7, 0.005, 0.3, initial=0.01, calibrated=True)
        width_spread = mpp.parameter("width_spread", spread_prior)
        shape_spread = mpp.parameter("shape_spread", spread_prior)
        defaults = {
            "flux": Fluxes(mu=log_flux, sigma=flux_spread),
            "width": Stretches(spread=width_spread, low=0.5),
            "aspect": Stretches(spread=shape_spread),
            "depth": Stretches(spread=shape_spread) if self.dimensions == 3 else None,
            "lean": mpp.StudentT(nu=3, mu=0, sigma=shape_spread),
        }
        return self.replace(**{name: getattr(self, name) or default for name, default in defaults.items()})

    def _shape(self) -> dict[str, mpp.Distribution]:
        """The distributions of the marks that the data hardly measure."""
        return {name: prior for name, prior in self.marks().items() if name != "flux"}

    def carried(self) -> list[str]:
        names = (name for prior in self._shape().values() for name in prior.parameter_priors())
        return list(dict.fromkeys(names))

    def carry(self, objects: np.ndarray, moved: Self) -> float:
        new = moved._shape()
        return sum(prior.carry(objects, name, new[name]) for name, prior in self._shape().items())

    def remarks(self, scene: mpp.SceneView, result: mpp.Result) -> Iterator[mpp.Remark]:
        """Check the fluxes: the faintest spots cover whatever neither background nor noise can follow."""
        is_inferred = scene.data is not None and "log_flux" in (scene.model.parameters or {})
        if is_inferred and len(result.objects) >= FEWEST_JUDGED:
            errors = result.objects["flux"].median() / estimates_of(scene.data).flux_error
            yield mpp.Remark("flux", f"the median is {errors:.2g} times its error", "model").doubting(
                errors < 1.25 * LEAST_MEDIAN,
                "most spots are as faint as the model allows, so they may be none",
                "keep only plain ones with `--set least_snr=16`",
                fails=True,
            )
