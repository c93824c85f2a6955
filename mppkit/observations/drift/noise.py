"""All that a measured curve holds besides its objects."""

from typing import Any

from pydantic import Field

from mppkit.errors import InputError
from mppkit.observations.data import Data
from mppkit.observations.noise import NormalNoise
from mppkit.parts.fields import NonNegative


class DriftingNoise(NormalNoise):
    """Normal noise about a baseline that drifts, and may break at a spike, a step or a kink.

    The baseline is a smoothing spline that is integrated out, so objects never wait for it to give way. A
    pilot run estimates its roughness and its breaks, the noise's scale and growth, and the error of the
    objects' shape. The chains hold those fixed.

    Attributes:
        relative: the largest share of the objects' signal by which their shape may be wrong.
        least_snr: what stands out less than this from the noise and the drift is no object.
        grows: whether the variance may rise with the curve's level, as that of counts does.
    """

    type_name = "drifting"
    relative: float = Field(0.018, ge=0, le=1)
    least_snr: NonNegative = 4.0
    grows: bool = True

    @property
    def needs_errors(self) -> bool:
        return False

    def check_round(self, signal: Any, data: Data) -> None:
        if self.sigma != 1 or self.jitter is not None or self._unknown:
            raise InputError("`drifting` noise finds its own scale: give it no sigma, jitter or prior")
        if data.axes != "x":
            raise InputError("`drifting` noise needs a curve: a table along x alone")
        signal._require_plain_sum(data)
