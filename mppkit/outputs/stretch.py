"""A grey scale on which faint and bright sources both show."""

from typing import NamedTuple, Self

import numpy as np

from mppkit.image import Image

SOFTENING = 3
"""The scale is linear up to about so many times the noise, and logarithmic above."""
MOST_CONTRAST = 50
"""White is at most so many times that above black, or a very bright source would darken all others."""
MOST_SAMPLES = 2**20


class Stretch(NamedTuple):
    """asinh((value - black) / softening), scaled to reach 1 at `white`."""

    black: float
    white: float
    softening: float

    @classmethod
    def of(cls, image: Image) -> Self:
        """The grey scale for an image's `pixels`."""
        values = image.grey if image.valid is None else np.where(image.valid, image.grey, np.nan)
        lines = values.reshape(-1, values.shape[-1])[:: 1 + values.size // MOST_SAMPLES]
        # The noise is measured two pixels apart, since neighbours may be correlated.
        steps = np.abs(lines[:, 2:] - lines[:, :-2])
        changing = steps > 0  # not padding, saturation or missing data
        if not changing.any():
            return cls(0.0, 1.0, 1.0)
        noise = 1.4826 * float(np.median(steps[changing])) / np.sqrt(2)
        levels = np.minimum(lines[:, 2:], lines[:, :-2])[changing]
        black = float(np.quantile(levels, 0.02))
        softening = SOFTENING * noise
        brightest_background = float(np.quantile(levels, 0.9))
        white = max(black + MOST_CONTRAST * softening, brightest_background)
        return cls(black, min(white, 1.0), softening)

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        """Turn pixels into grey levels from 0 to 1."""
        top = np.arcsinh((self.white - self.black) / self.softening)
        return (np.arcsinh((pixels - self.black) / self.softening) / float(top)).clip(0, 1)
