"""The noise of real data: correlated, uneven, heavy-tailed, and larger where an object is bright."""

import itertools

import numpy as np
from pydantic import Field

from mppkit.observations.data import Data
from mppkit.observations.noise import StudentNoise
from mppkit.parts.fields import NonNegative, Positive

MOST_LAGS = 64


class CorrelatedNoise(StudentNoise):
    """Noise for real images and curves: correlated, uneven and heavy-tailed. Its name is `correlated`.

    It is an autoregression: each residual is a weighted sum of earlier ones, plus an innovation. The weights
    are inferred. Innovations follow Student's t. Where the objects add `light` to the background, their
    squared scale is level^2 x ((`sigma` x error)^2 + light / `gain`) + (`relative` x light)^2.

    Attributes:
        sigma: the scale or, if the data have errors, the factor that multiplies them.
        nu: the degrees of freedom.
        order: how far back a residual looks, in pixels or rows. With 0 the noise is white.
        spacing: if given, the level is inferred, and may change over this many pixels or rows. Else it is 1.
        gain: the photons in one unit of the data.
        relative: the share of an object's light by which its shape may be wrong.
        least_snr: the signal-to-noise ratio below which something counts as noise, and not as an object.

    Example:
        >>> CorrelatedNoise(sigma=3, order=2, least_snr=5).nu
        20.0
    """

    type_name = "correlated"
    nu: Positive = 20.0
    order: float = Field(2, ge=0, le=16)
    spacing: float | None = Field(None, ge=8, le=1e9)
    gain: Positive | None = None
    relative: NonNegative = 0.0
    least_snr: NonNegative = 0.0

    def lags(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return an array (lags, 3): how far back along z, y and x each of the earlier points lies."""
        reaches = [min(int(self.order), side - 1) for side in (1, 1, *shape)[-3:]]
        axes = [range(-reach, reach + 1) for reach in reaches]
        near = [lag for lag in itertools.product(*axes) if np.linalg.norm(lag) <= self.order]
        earlier = [lag for lag in near if lag > (0, 0, 0)]
        return np.array(earlier, int).reshape(-1, 3)

    def reach_in(self, data: Data) -> float:
        """Return how far back a residual looks, in the objects' coordinates."""
        if data.positions is None:
            return self.order * max(data.placement.size)
        return self.order * float(np.diff(data.positions[:, 0]).max(initial=0))
