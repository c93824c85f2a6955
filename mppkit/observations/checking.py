"""Data in the form in which they are shown, drawn anew and judged. Events are counted in bins."""

import itertools
import math
from typing import Any

import numpy as np

from mppkit.observations.data import Data
from mppkit.observations.noise import Events, Noise, PoissonNoise
from mppkit.parts.view import area_of, cell_centres, side_of, sides_of

DISCREPANCIES = "spread", "correlation", "largest"
EVENTS_PER_BIN, MOST_BINS, SITES_PER_BIN = 2, 10_000, (8, 5, 3)  # the last along each axis
MOST_SITES = 4_000_000


class Shown:
    """
    Attributes:
        values: with NaN where there are none, and `coordinates`, theirs by axis.
        probe: the sites at which the mean is needed.
    """

    def __init__(self, data: Data, noise: Noise, saturation: float, spread: float) -> None:
        self.probe, self.values, self._saturation = data, data.values, saturation
        self._cells: tuple[np.ndarray, ...] = ()
        self._errors = data.errors
        if isinstance(noise, Events):
            self._bin(data, spread)
        elif data.positions is not None:
            self.coordinates = {"x": data.positions[:, 0]}
        else:
            self.coordinates = dict(
                zip("xyz"[: data.values.ndim][::-1], map(np.arange, data.values.shape), strict=True)
            )

    def _bin(self, data: Data, spread: float) -> None:
        sides, wanted = (
            np.array(sides_of(data.bounds)),
            np.clip(data.values.size / EVENTS_PER_BIN, 8, MOST_BINS),
        )
        counts = (
            np.ceil(sides / side_of(area_of(data.bounds) / wanted, len(sides))).clip(1, MOST_BINS).astype(int)
        )
        ranges = np.reshape(data.bounds, (-1, 2)).tolist()
        self.values = np.histogramdd(data.places(), counts, ranges)[0].T
        self.coordinates = dict([*zip("xyz", cell_centres(data.bounds, counts), strict=False)][::-1])
        places, sizes = _quadrature(data, SITES_PER_BIN[len(sides) - 1] * counts, spread)
        bins = ((places - data.bounds[::2]) / sides * counts).astype(int)
        self.probe = Data(np.ones(len(places)), data.bounds, places)
        self._cells = np.ravel_multi_index(bins.T[::-1], self.values.shape), sizes

    def mean(self, at_probe: np.ndarray) -> np.ndarray:
        if not self._cells:
            return at_probe
        return np.bincount(self._cells[0], at_probe * self._cells[1]).reshape(self.values.shape)

    def replicate(self, noise: Noise, mean: np.ndarray, random: np.random.Generator) -> np.ndarray | None:
        """New data, which saturate and are missing as the real ones are."""
        values = (PoissonNoise() if self._cells else noise).draw(random, mean)
        if values is not None and self._errors is not None:
            values = mean + (values - mean) * self._errors
        return (
            None
            if values is None
            else np.where(np.isnan(self.values), np.nan, np.minimum(values, self._saturation))
        )

    def scale(self, noise: Noise, mean: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """The noise's sd at each mean. It comes from the mean deviation, since tails may be heavy."""
        if self._cells:
            return np.sqrt(mean.clip(0) + 0.25)
        levels = np.quantile(mean, [*np.linspace(0, 0.9, 7), 0.97, 0.99, 0.999, 1])
        drawn: Any = noise.draw(random, levels[:, None].repeat(300, 1))
        variances = np.abs(drawn - levels[:, None]).mean(1) ** 2 * (math.pi / 2)
        scale = np.sqrt(np.interp(mean, levels, np.maximum(variances, 0.01 * variances.mean() or 1.0)))
        return scale if self._errors is None else scale * self._errors

    def scores(self, values: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """Residuals in units of the noise. One that saturates as it should is 0."""
        return (np.minimum(values, self._saturation) - np.minimum(mean, self._saturation)) / scale


def _quadrature(events: Data, counts: np.ndarray, spread: float) -> tuple[np.ndarray, np.ndarray]:
    """The centres, by rising x, and the sizes of cells: a grid, halved round events to an object's spread."""
    from scipy.spatial import KDTree

    tree, sides = KDTree(events.places()), np.array(sides_of(events.bounds)) / counts
    done: list[tuple[np.ndarray, float]] = []
    places = np.stack(np.meshgrid(*cell_centres(events.bounds, counts)), -1).reshape(-1, len(sides))
    corners = np.array([*itertools.product((-0.25, 0.25), repeat=len(sides))])
    while sides.max() > 1.5 * spread:
        reach = 2 * spread + sides.max() / 2
        near = tree.query(places, p=math.inf, distance_upper_bound=reach)[0] < reach
        if sum(len(own) for own, _ in done) + near.sum() * len(corners) > MOST_SITES:
            break
        done.append((places[~near], sides.prod()))
        places, sides = (places[near, None] + corners * sides).reshape(-1, len(sides)), sides / 2
    done.append((places, sides.prod()))
    places, sizes = (
        np.vstack([own for own, _ in done]),
        np.concatenate([np.full(len(own), size) for own, size in done]),
    )
    order = places[:, 0].argsort()
    return places[order], sizes[order]


def discrepancies(scores: np.ndarray) -> list[float]:
    """The residuals' root mean square, their correlation between neighbours, and the largest."""
    kept, count = np.nan_to_num(scores).clip(-5, 5), np.count_nonzero(~np.isnan(scores))
    square = float(np.vdot(kept, kept))
    rows = (np.moveaxis(kept, axis, 0) for axis in range(kept.ndim))
    product = np.mean([(along[1:] * along[:-1]).sum() for along in rows])
    return [math.sqrt(square / count), product / (square or 1.0), float(np.nanmax(np.abs(scores)))]
