"""Summary functions, each prepared once for a window and then applied to any number of patterns in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mppkit.errors import InputError
from mppkit.fitting.goodness.geometry import PairCorrection, Smoother, WindowGeometry
from mppkit.fitting.region import Columns, Region
from mppkit.parts.wording import suggestion
from mppkit.space import Categorical

STOYAN = 0.15  # the kernel's half width, in mean spacings, by Stoyan's rule of thumb
FEW_POINTS = 300  # up to which the pair correlation is corrected near 0, as in spatstat
NEAR_BINS = 1000
BINS_PER_HALF_WIDTH = 100
MOST_BINS = 4000
DEFAULT_DISTANCES = 101
MOST_DISTANCES = 5000


@dataclass(eq=False, kw_only=True)
class Summary:
    """A function of distance. Call it with a pattern's objects for its value at each of `r`.

    Attributes:
        observed: the observed objects, which settle its defaults.
        marks: the distribution of each of their marks, by its name.
        neighbours: by default `r` reaches as far as a point has this many.
    """

    geometry: WindowGeometry
    r: np.ndarray
    observed: Columns
    marks: Mapping[str, object]

    symbol: ClassVar[str]
    neighbours: ClassVar[int] = 1000

    def __call__(self, objects: Columns) -> np.ndarray:
        raise NotImplementedError

    @property
    def title(self) -> str:
        return self.symbol

    def independent(self, objects: Columns) -> np.ndarray:
        """The function's value for independent points."""
        return np.ones(len(self.r))

    def _chosen_mark(self, name: str | None, names: Sequence[str], needed: str) -> str:
        """The mark that the user named, which must be one of `names`. By default the last of them."""
        if name is None and names:
            return names[-1]
        if name is None or name not in names:
            raise InputError(f"{self.symbol} needs {needed}; {suggestion(name or '', names)}")
        return name


@dataclass(eq=False, kw_only=True)
class BetweenTypes(Summary):
    """A summary that counts from the points of one type to those of another, or else among all."""

    between: Sequence[str | int] | None = None
    mark: str | None = None

    def __post_init__(self) -> None:
        if self.between is None:
            return
        if isinstance(self.between, str) or len(self.between) != 2:
            raise InputError("`between` should be two types")
        categories = {name: mark for name, mark in self.marks.items() if isinstance(mark, Categorical)}
        if self.mark is None and "type" in categories:
            self.mark = "type"
        self._type_column = self._chosen_mark(self.mark, list(categories), "types")
        self._types = [categories[self._type_column].number(label) for label in self.between]

    @property
    def title(self) -> str:
        if self.between is None:
            return self.symbol
        first, second = self.between
        return f"{self.symbol}, {first} to {second}"

    def members(self, objects: Columns) -> tuple[np.ndarray, np.ndarray]:
        """Which objects count as the first of a pair, and which as the second."""
        if self.between is None:
            everything = np.ones(len(objects["x"]), bool)
            return everything, everything
        types = objects[self._type_column]
        return types == self._types[0], types == self._types[1]


@dataclass(eq=False, kw_only=True)
class SecondOrder(BetweenTypes):
    """A summary that is built on Ripley's K.

    Attributes:
        norm_power: spatstat's `normpower`, for an uneven intensity.
    """

    intensity: ArrayLike | str | None = None
    sigma: float | None = None
    correction: PairCorrection = "translation"

    norm_power: ClassVar[int] = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self.geometry.require(self.correction)
        if isinstance(self.intensity, str):
            if self.intensity != "smooth":
                raise InputError("the intensity should be 'smooth', or a value for each point")
            self._smoother = Smoother(self.geometry, self.sigma)

    @property
    def title(self) -> str:
        if self.intensity is None:
            return super().title
        return f"{super().title}, for an uneven intensity"

    def k_steps(self, objects: Columns, edges: np.ndarray) -> np.ndarray:
        """What Ripley's K gains in each bin, given the bins' upper edges."""
        is_first, is_second = self.members(objects)
        same = np.array_equal(is_first, is_second)
        fewest_for_a_pair = 2 if same else 1
        if min(is_first.sum(), is_second.sum()) < fewest_for_a_pair:
            return np.full(len(edges), np.nan)
        firsts = self._weights(objects, is_first)
        seconds = firsts if same else self._weights(objects, is_second)
        area = self.geometry.area
        if self.intensity is None:
            n_pairs = firsts.sum() * seconds.sum() - firsts @ seconds
            scale = area**2 / n_pairs
        elif self.between is None:  # the reciprocal intensities should add up to the area
            scale = (area / firsts.sum()) ** self.norm_power
        else:  # as in spatstat, whose functions between types are not rescaled
            scale = 1.0
        return scale * self.geometry.pair_sums(objects, firsts, seconds, edges, self.correction)

    def _weights(self, objects: Columns, chosen: np.ndarray) -> np.ndarray:
        """For each chosen object 1, or the reciprocal of an uneven intensity. For the others 0."""
        weights = chosen.astype(float)
        if isinstance(self.intensity, str):
            positions = {axis: objects[axis][chosen] for axis in self.geometry.axes}
            weights[chosen] /= self._smoother.intensity(positions)
        elif self.intensity is not None:
            given = np.asarray(self.intensity, float)
            if given.shape != weights.shape or not (np.isfinite(given) & (given > 0)).all():
                raise InputError("the intensity needs one positive number for each point")
            weights /= given
        return weights


@dataclass(eq=False, kw_only=True)
class LFunction(SecondOrder):
    symbol = "L"

    def __call__(self, objects: Columns) -> np.ndarray:
        return self.geometry.radius(self.k_steps(objects, self.r).cumsum())

    def independent(self, objects: Columns) -> np.ndarray:
        return self.r


@dataclass(eq=False, kw_only=True)
class Smoothed(Summary):
    """A summary that counts pairs in fine bins, and then smooths them with Epanechnikov's kernel."""

    bandwidth: float | None = None

    @property
    def n_neighbours(self) -> int:
        """The number of observed points that count as neighbours. Their spacing gives the bandwidth."""
        return len(self.observed["x"])

    def _half_width(self) -> float:
        if self.bandwidth is None:
            spacing = (self.geometry.area / max(self.n_neighbours, 1)) ** (1 / len(self.geometry.axes))
            half_width = STOYAN * spacing
        else:
            half_width = self.bandwidth * 5**0.5
        if not 0 < half_width < np.inf:
            raise InputError(f"the bandwidth should be greater than 0, not {self.bandwidth}")
        return half_width

    @cached_property
    def bins(self) -> tuple[np.ndarray, np.ndarray]:
        """The bins' upper edges, and the kernel from each bin to each of `r`, scaled up where it passes 0."""
        half_width = self._half_width()
        farthest = self.r[-1]
        # The bins are finest near 0, where the pair correlation divides any error by a small r.
        near = min(2 * half_width, farthest + half_width / 2)
        n_far = min(int(BINS_PER_HALF_WIDTH * farthest / half_width) + 2, MOST_BINS)
        near_edges = np.linspace(0, near, NEAR_BINS, endpoint=False)
        edges = np.append(near_edges, np.linspace(near, farthest + half_width, n_far))
        # The kernel is integrated over each bin, so that none is missed however narrow the kernel is.
        offsets = np.clip(np.subtract.outer(edges, self.r) / half_width, -1, 1)
        kernel = np.diff(3 * offsets - offsets**3, axis=0)
        return edges[1:], kernel / kernel.sum(0) / np.diff(edges)[:, None]


@dataclass(eq=False, kw_only=True)
class PairCorrelation(SecondOrder, Smoothed):
    symbol = "pair correlation"
    norm_power = 2

    @property
    def n_neighbours(self) -> int:
        _, is_second = self.members(self.observed)
        return int(is_second.sum())

    @cached_property
    def _local_linear_kernel(self) -> np.ndarray:
        """The kernel that reproduces a slope even where it is cut off at 0."""
        edges, kernel = self.bins
        widths = np.diff(edges, prepend=0)
        offsets = np.subtract.outer(edges - widths / 2, self.r)
        first_moment = widths @ (kernel * offsets)
        second_moment = widths @ (kernel * offsets**2)
        variance = np.maximum(second_moment - first_moment**2, 1e-300)
        return kernel * (second_moment - first_moment * offsets) / variance

    def __call__(self, objects: Columns) -> np.ndarray:
        edges, kernel = self.bins
        steps = self.k_steps(objects, edges)
        slopes = steps @ kernel
        if len(self.observed["x"]) <= FEW_POINTS:  # Jones and Foster's (1996) correction near 0
            ratios = steps @ self._local_linear_kernel / np.where(slopes > 0, slopes, 1)
            slopes *= np.exp(np.minimum(ratios - 1, 10))
        radii = np.where(self.r > 0, self.r, np.nan)
        surfaces = len(self.geometry.axes) * self.geometry.ball(self.r) / radii
        return slopes / surfaces


@dataclass(eq=False, kw_only=True)
class MarkCorrelation(Smoothed):
    mark: str | None = None
    correction: PairCorrection = "translation"

    symbol = "mark correlation"

    def __post_init__(self) -> None:
        self.geometry.require(self.correction)
        self._column = self._chosen_mark(self.mark, list(self.marks), "a mark")

    @property
    def title(self) -> str:
        return f"{self.symbol} of {self._column}"

    def __call__(self, objects: Columns) -> np.ndarray:
        edges, kernel = self.bins
        marks = objects[self._column]

        def smoothed_products(factor: np.ndarray) -> np.ndarray:
            return self.geometry.pair_sums(objects, factor, factor, edges, self.correction) @ kernel

        if isinstance(self.marks[self._column], Categorical):
            factors = [(marks == value).astype(float) for value in np.unique(marks)]
        else:
            factors = [marks.astype(float)]
        mean_product = sum((factor.sum() / max(len(marks), 1)) ** 2 for factor in factors)
        by_chance = smoothed_products(np.ones(len(marks))) * mean_product
        products = sum(smoothed_products(factor) for factor in factors)
        return products / np.where(by_chance > 0, by_chance, np.nan)


@dataclass(eq=False, kw_only=True)
class NearestNeighbour(BetweenTypes):
    symbol = "G"
    neighbours = 7

    @cached_property
    def _region(self) -> Region:
        return Region(self.geometry.scene, min(self.r[-1], 0.499 * self.geometry.sides.min()))

    def __call__(self, objects: Columns) -> np.ndarray:
        """Kaplan and Meier's estimate: a point nearer to the edge than to its neighbour is censored there."""
        is_first, is_second = self.members(objects)
        if not is_first.any():
            return np.full(len(self.r), np.nan)
        to_neighbour = self._nearest_distances(objects, is_first, is_second)
        to_edge = np.inf if self.geometry.periodic else self._region.depths(objects)[is_first]
        followed = np.minimum(to_neighbour, to_edge)
        is_censored = to_neighbour > to_edge

        order = np.lexsort([is_censored, followed])
        at_risk = np.arange(len(followed), 0, -1)
        hazards = np.where(is_censored[order], 0.0, 1 / at_risk)
        survival = np.append(1, np.cumprod(1 - hazards))
        return 1 - survival[np.searchsorted(followed[order], self.r, "right")]

    def _nearest_distances(self, objects: Columns, is_first: np.ndarray, is_second: np.ndarray) -> np.ndarray:
        from scipy.spatial import KDTree

        positions = self.geometry.positions(objects)
        periods = None
        if self.geometry.periodic:
            periods = self.geometry.sides
            positions = positions % periods
        tree = KDTree(positions[is_second], balanced_tree=False, boxsize=periods)
        rank = 2 if np.array_equal(is_first, is_second) else 1  # among its own type, the first is itself
        found, _ = tree.query(positions[is_first], [rank])
        return found[:, 0]

    def independent(self, objects: Columns) -> np.ndarray:
        _, is_second = self.members(objects)
        return -np.expm1(-is_second.sum() / self.geometry.area * self.geometry.ball(self.r))


SUMMARIES: dict[str, type[Summary]] = {
    "l_function": LFunction,
    "pair_correlation": PairCorrelation,
    "nearest_neighbour": NearestNeighbour,
    "mark_correlation": MarkCorrelation,
}


def distances(
    given: ArrayLike | None,
    geometries: Sequence[WindowGeometry],
    count: int,
    neighbours: float,
    least_reach: float = 0.0,
) -> np.ndarray:
    """The distances that the user gave, checked, or else the default ones.

    Those reach as far as one of `count` points has so many `neighbours`, and at least to `least_reach`, but
    never beyond a quarter of the shortest side.
    """
    shortest = min(geometry.sides.min() for geometry in geometries)
    if given is None:
        area = sum(geometry.area for geometry in geometries)
        reach = max(geometries[0].radius(neighbours * area / count), least_reach)
        return np.linspace(0, min(reach, shortest / 4), DEFAULT_DISTANCES)
    r = np.array(given, float)
    is_list = r.ndim == 1 and 0 < len(r) <= MOST_DISTANCES
    if not (is_list and r[0] >= 0 and r[-1] > 0 and (np.diff(r) > 0).all()):
        raise InputError(f"r should be up to {MOST_DISTANCES:,} distances from 0 upwards, in rising order")
    if r[-1] > shortest / 2:
        raise InputError(f"r reaches {r[-1]:g}, over half of the window's shortest side")
    return r
