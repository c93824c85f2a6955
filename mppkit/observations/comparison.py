"""A signal's data in the form in which they are shown, drawn anew and judged. Events are counted in bins."""

import itertools
import math
from typing import Any

import numpy as np

from mppkit.observations.data import Data
from mppkit.observations.noise import Events, Noise, PoissonNoise, ScaledNoise
from mppkit.parts.view import area_of, cell_centres, side_of, sides_of

DISCREPANCIES = "spread", "correlation", "largest"
EVENTS_PER_BIN, MOST_BINS, POINTS_PER_BIN = 2, 10_000, (8, 5, 3)  # the last along each axis
MOST_POINTS = 4_000_000


class Comparison:
    """
    Attributes:
        values: with NaN where there are none.
        dims: the names of their axes, and `coordinates`: for x, y and z, the axis and the values along it.
        needed: the points at which the mean is needed.
    """

    def __init__(self, data: Data, noise: Noise, saturation: float, spread: float) -> None:
        self.needed, self.values, self._saturation = data, data.values, saturation
        self._cells: tuple[np.ndarray, ...] = ()
        self._errors = data.errors
        self._neighbourly: Any = slice(None)
        if isinstance(noise, Events):
            self._on_grid(self._bin(data, spread))
        elif data.positions is None:
            centres = data.placement.centres(data.values.shape)
            self._on_grid([along.astype(int) if (along % 1 == 0).all() else along for along in centres])
        elif data.axes == "x":
            self._on_grid([data.positions[:, 0]])
        else:
            from scipy.spatial import KDTree

            self.dims = ["point"]
            self.coordinates = {k: ("point", v) for k, v in zip(data.axes, data.positions.T, strict=True)}
            self._neighbourly = KDTree(data.positions, leafsize=2).indices

    def _on_grid(self, centres: list[np.ndarray]) -> None:
        self.dims = [*"xyz"[: len(centres)][::-1]]
        self.coordinates = {axis: (axis, along) for axis, along in zip("xyz", centres, strict=False)}

    def _bin(self, data: Data, spread: float) -> list[np.ndarray]:
        """Returns the centres of the bins along each axis."""
        sides = np.array(sides_of(data.bounds))
        wanted = np.clip(data.values.size / EVENTS_PER_BIN, 8, MOST_BINS)
        side = side_of(area_of(data.bounds) / wanted, len(sides))
        counts = np.ceil(sides / side).clip(1, MOST_BINS).astype(int)
        self.values = np.histogramdd(data.places(), counts, np.reshape(data.bounds, (-1, 2)).tolist())[0].T
        places, sizes = _quadrature(data, POINTS_PER_BIN[len(sides) - 1] * counts, spread)
        bins = ((places - data.bounds[::2]) / sides * counts).astype(int)
        self.needed = Data(np.ones(len(places)), data.bounds, places)
        self._cells = np.ravel_multi_index(bins.T[::-1], self.values.shape), sizes
        return cell_centres(data.bounds, counts)

    def mean(self, predicted: np.ndarray) -> np.ndarray:
        """Of `values`, from that at the `needed` points."""
        if not self._cells:
            return predicted
        return np.bincount(self._cells[0], predicted * self._cells[1]).reshape(self.values.shape)

    def _relative_scales(self, noise: Noise, given: np.ndarray | None) -> Any:
        if given is not None:
            return given
        if self._errors is not None and isinstance(noise, ScaledNoise):
            return noise.relative_scales(self._errors)
        return 1.0

    def replicate(
        self, noise: Noise, mean: np.ndarray, random: np.random.Generator, scales: np.ndarray | None = None
    ) -> np.ndarray | None:
        """New data, which saturate and are missing as the real ones are. `scales` replace their errors."""
        values = (PoissonNoise() if self._cells else noise).draw(random, mean)
        if values is None:
            return None
        if self._errors is not None or scales is not None:
            values = mean + (values - mean) * self._relative_scales(noise, scales)
        return np.where(np.isnan(self.values), np.nan, np.minimum(values, self._saturation))

    def scale(
        self, noise: Noise, mean: np.ndarray, random: np.random.Generator, scales: np.ndarray | None = None
    ) -> np.ndarray:
        """The noise's sd at each mean. It comes from the mean deviation, since tails may be heavy."""
        if self._cells:
            return np.sqrt(mean.clip(0) + 0.25)
        levels = np.quantile(mean, [*np.linspace(0, 0.9, 7), 0.97, 0.99, 0.999, 1])
        drawn: Any = noise.draw(random, levels[:, None].repeat(300, 1))
        variances = np.abs(drawn - levels[:, None]).mean(1) ** 2 * (math.pi / 2)
        scale = np.sqrt(np.interp(mean, levels, np.maximum(variances, 0.01 * variances.mean() or 1.0)))
        return scale * self._relative_scales(noise, scales)

    def scores(self, values: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """Residuals in units of the noise. One that saturates as it should is 0."""
        return (np.minimum(values, self._saturation) - np.minimum(mean, self._saturation)) / scale

    def discrepancies(self, scores: np.ndarray) -> list[float]:
        """The residuals' root mean square, their correlation between neighbours, and the largest."""
        kept, count = (
            np.nan_to_num(scores[self._neighbourly]).clip(-5, 5),
            np.count_nonzero(~np.isnan(scores)),
        )
        square = float(np.vdot(kept, kept))
        rows = (np.moveaxis(kept, axis, 0) for axis in range(kept.ndim))
        product = np.mean([(along[1:] * along[:-1]).sum() for along in rows])
        return [math.sqrt(square / count), product / (square or 1.0), float(np.nanmax(np.abs(scores)))]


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
        if sum(len(own) for own, _ in done) + near.sum() * len(corners) > MOST_POINTS:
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
