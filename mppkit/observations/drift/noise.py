"""The noise and the drifting baseline of a measured curve."""

from pydantic import Field

from mppkit.observations.noise import NormalNoise
from mppkit.parts.fields import NonNegative


class DriftingNoise(NormalNoise):
    """Normal noise on a curve whose baseline drifts. Its name is `drifting`.

    The baseline is a smoothing spline that may break at a spike, a step or a kink. It is integrated out, so
    objects never wait for it to give way. A pilot run estimates its roughness and its breaks, the noise's
    scale and growth, and the error of the objects' shape. The chains hold those fixed.

    Attributes:
        relative: the largest share of the objects' signal by which their shape may be wrong.
        least_snr: the signal-to-noise ratio below which something counts as noise or drift, not as an object.
        grows: whether the variance may rise with the curve's level, as that of counts does.

    Example:
        >>> DriftingNoise(grows=False).least_snr
        4.0
    """

    type_name = "drifting"
    relative: float = Field(0.018, ge=0, le=1)
    least_snr: NonNegative = 4.0
    grows: bool = True

    @property
    def needs_errors(self) -> bool:
        return False
