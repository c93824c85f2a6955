"""Data in the form in which they are shown, drawn anew and judged. Events are counted in bins."""

import math
from typing import Any

import numpy as np

from mppkit.observations.data import Data
from mppkit.observations.noise import Events, Noise, PoissonNoise
from mppkit.parts.view import area_of, cell_centres, side_of, sides_of

DISCREPANCIES = "spread", "correlation", "largest"
EVENTS_PER_BIN, MOST_BINS, SITES_PER_BIN = 2, 10_000, (8, 5, 3)  # the last along each axis


class Shown:
    """
    Attributes:
        values: with NaN where there are none, and `coordinates`, theirs by axis.
        probe: the sites at which the mean is needed.
    """

    def __init__(self, data: Data, noise: Noise, saturation: float) -> None:
        self.probe, self.values, self._saturation, self._per_bin = data, data.values, saturation, 0
        if isinstance(noise, Events):
            self._bin(data)
        elif data.positions is not None:
            self.coordinates = {"x": data.positions[:, 0]}
        else:
            self.coordinates = dict(
                zip("xyz"[: data.values.ndim][::-1], map(np.arange, data.values.shape), strict=True)
            )

    def _bin(self, data: Data) -> None:
        sides, wanted = (
            np.array(sides_of(data.bounds)),
            np.clip(data.values.size / EVENTS_PER_BIN, 8, MOST_BINS),
        )
        counts = (
            np.ceil(sides / side_of(area_of(data.bounds) / wanted, len(sides))).clip(1, MOST_BINS).astype(int)
        )
        ranges, self._per_bin = np.reshape(data.bounds, (-1, 2)).tolist(), SITES_PER_BIN[len(sides) - 1]
        self.values = np.histogramdd(data.places(), counts, ranges)[0].T
        self.coordinates = dict([*zip("xyz", cell_centres(data.bounds, counts), strict=False)][::-1])
        places = np.stack(
            np.meshgrid(*cell_centres(data.bounds, self._per_bin * counts), indexing="ij"), -1
        ).reshape(-1, len(sides))
        self.probe = Data(np.ones(len(places)), data.bounds, places)

    def mean(self, at_probe: np.ndarray) -> np.ndarray:
        if not self._per_bin:
            return at_probe
        blocks = at_probe.reshape([n for count in self.values.shape[::-1] for n in (count, self._per_bin)])
        return blocks.mean(tuple(range(1, blocks.ndim, 2))).T * (
            area_of(self.probe.bounds) / self.values.size
        )

    def replicate(self, noise: Noise, mean: np.ndarray, random: np.random.Generator) -> np.ndarray | None:
        """New data, which saturate and are missing as the real ones are."""
        values = (PoissonNoise() if self._per_bin else noise).draw(random, mean)
        return (
            None
            if values is None
            else np.where(np.isnan(self.values), np.nan, np.minimum(values, self._saturation))
        )

    def scale(self, noise: Noise, mean: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """The noise's sd at each mean. It comes from the mean deviation, since tails may be heavy."""
        if self._per_bin:
            return np.sqrt(mean.clip(0) + 0.25)
        levels = np.quantile(mean, [*np.linspace(0, 0.9, 7), 0.97, 0.99, 0.999, 1])
        drawn: Any = noise.draw(random, levels[:, None].repeat(300, 1))
        variances = np.abs(drawn - levels[:, None]).mean(1) ** 2 * (math.pi / 2)
        return np.sqrt(np.interp(mean, levels, np.maximum(variances, 0.01 * variances.mean() or 1.0)))

    def scores(self, values: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """Residuals in units of the noise. One that saturates as it should is 0."""
        return (np.minimum(values, self._saturation) - np.minimum(mean, self._saturation)) / scale


def discrepancies(scores: np.ndarray) -> list[float]:
    """The residuals' root mean square, their correlation between neighbours, and the largest."""
    kept, count = np.nan_to_num(scores).clip(-5, 5), np.count_nonzero(~np.isnan(scores))
    square = float(np.vdot(kept, kept))
    rows = (np.moveaxis(kept, axis, 0) for axis in range(kept.ndim))
    product = np.mean([(along[1:] * along[:-1]).sum() for along in rows])
    return [math.sqrt(square / count), product / (square or 1.0), float(np.nanmax(np.abs(scores)))]
