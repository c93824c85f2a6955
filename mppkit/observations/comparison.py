"""A signal's data in the form in which they are plotted, replicated and checked. Events are binned."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from mppkit.observations.data import Data
from mppkit.observations.noise import Events, Noise, PoissonNoise, ScaledNoise
from mppkit.parts.view import area_of, cell_centres, side_of, sides_of

DISCREPANCIES = "spread", "correlation", "largest"
EVENTS_PER_BIN = 2
MOST_BINS = 10_000
POINTS_PER_BIN = 8, 5, 3  # at which the rate is summed, along each axis: on a line, in the plane, in a volume
MOST_POINTS = 4_000_000


class _Cells(NamedTuple):
    """The cells over which a rate is summed: the bin that each lies in, and its size."""

    bins: np.ndarray
    sizes: np.ndarray


class Comparison:
    """Compares a signal's data with its predicted mean, and with data that are drawn from that.

    Attributes:
        values: the observed values, or the counts of events in bins, with NaN where one is missing.
        dims: the names of their axes.
        coordinates: for x, y and z, the name of its axis and the values along it.
        needed: the points at which the predicted mean is needed.
    """

    def __init__(self, data: Data, noise: Noise, saturation: float, spread: float) -> None:
        self.needed = data
        self.values = data.values
        self._saturation = saturation
        self._cells: _Cells | None = None
        self._errors = data.errors
        self._spatial_order: slice | np.ndarray = slice(None)  # one in which neighbours follow each other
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
            self._spatial_order = KDTree(data.positions, leafsize=2).indices

    def _on_grid(self, centres: list[np.ndarray]) -> None:
        self.dims = [*"xyz"[: len(centres)][::-1]]
        self.coordinates = {axis: (axis, along) for axis, along in zip("xyz", centres, strict=False)}

    def _bin(self, data: Data, spread: float) -> list[np.ndarray]:
        """Count the events in bins. Return the centres of the bins along each axis."""
        sides = np.array(sides_of(data.bounds))
        wanted = np.clip(data.values.size / EVENTS_PER_BIN, 8, MOST_BINS)
        side = side_of(area_of(data.bounds) / wanted, len(sides))
        counts = np.ceil(sides / side).clip(1, MOST_BINS).astype(int)
        self.values = np.histogramdd(data.places(), counts, np.reshape(data.bounds, (-1, 2)).tolist())[0].T
        places, sizes = _quadrature(data, POINTS_PER_BIN[len(sides) - 1] * counts, spread)
        bins = ((places - data.bounds[::2]) / sides * counts).astype(int)
        self.needed = Data(np.ones(len(places)), data.bounds, places)
        self._cells = _Cells(np.ravel_multi_index(bins.T[::-1], self.values.shape), sizes)
        return cell_centres(data.bounds, counts)

    def mean(self, predicted: np.ndarray) -> np.ndarray:
        """Return the mean of `values`, given the predicted mean at the `needed` points."""
        if not self._cells:
            return predicted
        return np.bincount(self._cells.bins, predicted * self._cells.sizes).reshape(self.values.shape)

    def _relative_scales(self, noise: Noise, given: np.ndarray | None) -> np.ndarray | float:
        if given is not None:
            return given
        if self._errors is not None and isinstance(noise, ScaledNoise):
            return noise.relative_scales(self._errors)
        return 1.0

    def replicate(
        self, noise: Noise, mean: np.ndarray, random: np.random.Generator, scales: np.ndarray | None = None
    ) -> np.ndarray | None:
        """Draw new data, which saturate and are missing as the real ones are.

        Any `scales` replace the data's errors. It returns None if the noise cannot be drawn.
        """
        values = (PoissonNoise() if self._cells else noise).draw(random, mean)
        if values is None:
            return None
        if self._errors is not None or scales is not None:
            values = mean + (values - mean) * self._relative_scales(noise, scales)
        return np.where(np.isnan(self.values), np.nan, np.minimum(values, self._saturation))

    def scale(
        self, noise: Noise, mean: np.ndarray, random: np.random.Generator, scales: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the noise's sd at each mean. It comes from the mean deviation, since tails may be heavy."""
        if self._cells:
            return np.sqrt(mean.clip(0) + 0.25)
        levels = np.quantile(mean, [*np.linspace(0, 0.9, 7), 0.97, 0.99, 0.999, 1])
        drawn = noise.draw(random, levels[:, None].repeat(300, 1))
        assert drawn is not None  # it is only called once `replicate` has succeeded
        variances = np.abs(drawn - levels[:, None]).mean(1) ** 2 * (math.pi / 2)
        least_variance = 0.01 * variances.mean() or 1.0
        scale = np.sqrt(np.interp(mean, levels, np.maximum(variances, least_variance)))
        return scale * self._relative_scales(noise, scales)

    def scores(self, values: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """Return residuals in units of the noise. A value that saturates as it should has none."""
        return (np.minimum(values, self._saturation) - np.minimum(mean, self._saturation)) / scale

    def discrepancies(self, scores: np.ndarray) -> list[float]:
        """Return the residuals' root mean square, their correlation between neighbours, and the largest."""
        count = np.count_nonzero(~np.isnan(scores))
        clipped = np.nan_to_num(scores[self._spatial_order]).clip(-5, 5)
        sum_of_squares = float(np.vdot(clipped, clipped))
        products = []
        for axis in range(clipped.ndim):
            along = np.moveaxis(clipped, axis, 0)
            products.append((along[1:] * along[:-1]).sum())
        correlation = float(np.mean(products)) / (sum_of_squares or 1.0)
        return [math.sqrt(sum_of_squares / count), correlation, float(np.nanmax(np.abs(scores)))]


def _quadrature(events: Data, counts: np.ndarray, spread: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the centres, sorted by x, and the sizes of cells over which to sum a rate.

    They begin as a grid. Those near events are halved until they are about as small as an object's spread.
    """
    from scipy.spatial import KDTree

    tree = KDTree(events.places())
    sides = np.array(sides_of(events.bounds)) / counts
    dimensions = len(sides)
    places = np.stack(np.meshgrid(*cell_centres(events.bounds, counts)), -1).reshape(-1, dimensions)
    corners = np.array(list(itertools.product((-0.25, 0.25), repeat=dimensions)))
    centres: list[np.ndarray] = []
    sizes = []
    while sides.max() > 1.5 * spread:
        reach = 2 * spread + sides.max() / 2
        is_near = tree.query(places, p=math.inf, distance_upper_bound=reach)[0] < reach
        if sum(map(len, centres)) + is_near.sum() * len(corners) > MOST_POINTS:
            break
        centres.append(places[~is_near])
        sizes.append(np.full(np.count_nonzero(~is_near), sides.prod()))
        places = (places[is_near, None] + corners * sides).reshape(-1, dimensions)
        sides = sides / 2
    centres.append(places)
    sizes.append(np.full(len(places), sides.prod()))
    places = np.vstack(centres)
    order = places[:, 0].argsort()
    return places[order], np.concatenate(sizes)[order]
