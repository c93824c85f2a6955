"""Generated fields of spots, with their truth."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter
from scipy.special import ndtr


@dataclass(frozen=True)
class Field:
    """Gaussian spots of log-normal flux, integrated over the pixels, on a tilted ground.

    Attributes:
        shape: [z,] y, x.
        density: spots a pixel.
        width, depth: the spots' sigma across and along z.
        flux, spread: their median in photons, and the sigma of its logarithm.
        ground, glow: photons a pixel, everywhere and within a cell.
        texture, grain: the sd of a random field that is added to them, and the sigma of its blur.
        gain, offset, read_noise: photons = gain x (value - offset), read with a noise in photons.
        hot: the share of pixels that are hot.
        limit: the value at which the camera saturates.
    """

    shape: tuple[int, ...] = (64, 64)
    density: float = 0.03
    width: float = 1.3
    depth: float = 2.0
    flux: float = 1000
    spread: float = 0.3
    ground: float = 50
    glow: float = 0
    texture: float = 0
    grain: float = 4
    gain: float = 1
    offset: float = 0
    read_noise: float = 0
    hot: float = 0
    limit: int = 65535

    def draw(self, seed: int) -> tuple[np.ndarray, pd.DataFrame]:
        """The image, and the spots with their flux in its counts."""
        random, size = np.random.default_rng(seed), np.prod(self.shape)
        centres = random.random((random.poisson(self.density * size), len(self.shape))) * self.shape - 0.5
        fluxes = random.lognormal(np.log(self.flux), self.spread, len(centres))
        photons = random.poisson(self.background(seed) + self.light(centres, fluxes))
        values = random.normal(photons, self.read_noise) / self.gain + self.offset
        hot = random.choice(size, round(self.hot * size), replace=False)
        values.flat[hot] += np.exp(random.uniform(np.log(100), np.log(20_000), len(hot))) / self.gain
        truth = pd.DataFrame(dict(zip("xyz", centres.T[::-1], strict=False)) | {"flux": fluxes / self.gain})
        return values.round().clip(0, self.limit).astype(np.uint16), truth

    def background(self, seed: int) -> np.ndarray:
        random = np.random.default_rng([seed, 1])
        places = np.indices(self.shape).T / np.array(self.shape) - 0.5
        tilted = self.ground * (1 + places[..., -2:] @ random.uniform(-0.4, 0.4, 2))
        beyond = (np.hypot(places[..., -1], places[..., -2]) - 0.375) * self.shape[-1]
        mottle = gaussian_filter(random.normal(size=self.shape), self.grain)
        ground = (tilted + self.glow * (1 - np.tanh(beyond / 4)) / 2).T
        return np.maximum(ground + self.texture * mottle / mottle.std(), 0)

    def light(self, centres: np.ndarray, fluxes: np.ndarray) -> np.ndarray:
        """The mean photons of spots at ([z,] y, x)."""
        light, widths = np.zeros(self.shape), (self.depth, self.width, self.width)[-len(self.shape) :]
        for centre, flux in zip(centres, fluxes, strict=True):
            box = []
            for at, width, size in zip(centre, widths, self.shape, strict=True):
                box.append(slice(max(int(at - 7 * width), 0), min(int(at + 7 * width) + 2, size)))
                edges = np.arange(box[-1].start, box[-1].stop + 1) - 0.5
                flux = np.multiply.outer(flux, np.diff(ndtr((edges - at) / width)))
            light[tuple(box)] += flux
        return light


VOLUME = {"shape": (20, 48, 48), "flux": 3000}
FIELDS = {
    "0.01": Field(density=0.01),
    "0.03": Field(),
    "0.06": Field(density=0.06),
    "volume, 0.004": Field(density=0.004, **VOLUME),
}
VARIANTS = {
    "gain 0.25, offset 100": Field(gain=0.25, offset=100, read_noise=1.5),
    "gain 4, offset 1000": Field(gain=4, offset=1000),
    "width 0.9": Field(width=0.9),
    "width 2.5, 0.008": Field((96, 96), 0.008, width=2.5, flux=4000),
    "glowing cell, 0.005": Field((128, 128), 0.005, glow=200, flux=2000),
    "mild texture, 0.008": Field((96, 96), 0.008, ground=150, texture=10, grain=5, flux=1500),
    "strong texture, 0.008": Field((96, 96), 0.008, ground=200, texture=40, grain=3, flux=1500),
    "crowded texture, 0.025": Field(density=0.025, ground=150, texture=10, grain=5, flux=1500),
    "hot pixels, 0.01": Field(density=0.01, hot=0.004),
    "saturated, 0.01": Field(density=0.01, flux=3000, spread=0.8, limit=500),
    "one photon of ground, 0.01": Field(density=0.01, flux=100, ground=1),
    "empty": Field(density=0, gain=0.5, offset=100),
}
