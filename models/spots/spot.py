"""A spot, and the law of its flux."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import Field

import mppkit as mpp
from mppkit.models.auto import Auto
from mppkit.models.spots.fields import survey_of

LEAST_MEDIAN = 4.0  # flux errors: of fainter spots, an empty field could hold any number
FEWEST_JUDGED = 20
ODD = 0.03  # the share of spots with a flux out of the ordinary
_log_normal = mpp.LogNormal.log_density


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
        return math.exp(min(random.normal(mu, sigma + (random.uniform(0.0, 1.0) < ODD)), 700.0))


class Spot(mpp.ObjectType):
    """A point with a `flux`, in the file's counts. By default its law is log-normal, and inferred."""

    works_in = 2, 3
    dimensions: Annotated[int | None, Auto] = Field(None, ge=2, le=3)
    flux: mpp.Law | None = None

    def marks(self) -> dict[str, Any]:
        return {"flux": self.flux or mpp.LogNormal()}

    def for_data(self, data: mpp.Data) -> Self:
        if self.flux:
            return self
        seen = survey_of(data)
        least = math.log(LEAST_MEDIAN * seen.flux_error)
        guess = max(math.log(seen.flux), least + 0.5)
        middle = mpp.parameter("log_flux", mpp.Uniform(least, guess + 6, initial=guess))
        return self.replace(
            flux=Fluxes(mu=middle, sigma=mpp.parameter("flux_spread", mpp.LogNormal(mu=-0.5, sigma=0.6)))
        )

    def remarks(self, scene: mpp.SceneView, result: mpp.Result) -> Iterator[mpp.Remark]:
        """Whatever the background cannot follow is covered with a carpet of the faintest spots."""
        is_inferred = scene.data is not None and "log_flux" in (scene.model.parameters or {})
        if is_inferred and len(result.objects) >= FEWEST_JUDGED:
            errors = result.objects["flux"].median() / survey_of(scene.data).flux_error
            yield mpp.Remark("flux", f"the median is {errors:.2g} times its error", "model").doubting(
                errors < 1.25 * LEAST_MEDIAN,
                "most spots are as faint as the model allows, so they may be none",
                "give raw, unsmoothed pixels with bright spots; on a textured ground, set `spacing`",
                fails=True,
            )
