"""Summary functions, each prepared once for a window and then applied to any number of patterns in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from mppkit.errors import InputError
from mppkit.fitting.goodness.frame import Frame, PairCorrection, Smoother
from mppkit.fitting.region import Region
from mppkit.parts.wording import suggestion
from mppkit.space import Categorical

STOYAN = 0.15  # the kernel's half width, in mean spacings
FEW_POINTS = 300
NEAR_BINS, BINS_A_KERNEL, MOST_BINS = 1000, 100, 4000


@dataclass(eq=False, kw_only=True)
class Summary:
    """A function of the distances `r`. The `observed` points settle its defaults, and `marks` are theirs."""

    frame: Frame
    r: np.ndarray
    observed: Any
    marks: Mapping[str, Any]

    symbol: ClassVar[str]
    neighbours: ClassVar[int] = 1000
    """By default it reaches as far as a point has this many."""

    def __call__(self, objects: Any) -> np.ndarray:
        raise NotImplementedError

    @property
    def title(self) -> str:
        return self.symbol

    def independent(self, objects: Any) -> np.ndarray:
        """Its value for independent points."""
        return np.ones(len(self.r))

    def _mark(self, name: str | None, categorical: bool) -> str:
        fitting = [k for k, mark in self.marks.items() if isinstance(mark, Categorical) or not categorical]
        if name is None and fitting:
            return "type" if categorical and "type" in fitting else fitting[-1]
        if name not in fitting:
            needed = "types" if categorical else "a mark"
            raise InputError(f"{self.symbol} needs {needed}; {suggestion(name or '', fitting)}")
        return name


@dataclass(eq=False, kw_only=True)
class BetweenTypes(Summary):
    """From the points of one type to those of another, or else among all."""

    between: Sequence[Any] | None = None
    mark: str | None = None

    def __post_init__(self) -> None:
        if self.between is not None:
            if isinstance(self.between, str) or len(self.between) != 2:
                raise InputError("`between` should be two types")
            self.mark = self._mark(self.mark, True)
            self._types = [self.marks[self.mark].number(label) for label in self.between]

    @property
    def title(self) -> str:
        return self.symbol if self.between is None else "{}, {} to {}".format(self.symbol, *self.between)

    def members(self, objects: Any) -> list[np.ndarray]:
        if self.between is None:
            return [np.ones(len(objects["x"]), bool)] * 2
        return [objects[self.mark] == number for number in self._types]


@dataclass(eq=False, kw_only=True)
class SecondOrder(BetweenTypes):
    intensity: Any = None
    sigma: float | None = None
    correction: PairCorrection = "translation"

    norm_power: ClassVar[int] = 1
    """spatstat's `normpower`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.frame.require(self.correction)
        if isinstance(self.intensity, str):
            if self.intensity != "smooth":
                raise InputError("the intensity should be 'smooth', or a value for each point")
            self._smoother = Smoother(self.frame, self.sigma)

    @property
    def title(self) -> str:
        return super().title + ", for an uneven intensity" * (self.intensity is not None)

    def k_steps(self, objects: Any, edges: np.ndarray) -> np.ndarray:
        """What Ripley's K gains up to each edge."""
        members = self.members(objects)
        same = np.array_equal(members[0], members[1])
        if min(chosen.sum() for chosen in members) < 1 + same:
            return np.full(len(edges), np.nan)
        firsts = self._weights(objects, members[0])
        seconds = firsts if same else self._weights(objects, members[1])
        if self.intensity is None:
            scale = self.frame.area**2 / (firsts.sum() * seconds.sum() - firsts @ seconds)
        elif self.between is None:  # the reciprocals should add up to the area
            scale = (self.frame.area / firsts.sum()) ** self.norm_power
        else:  # as in spatstat, whose functions between types are not rescaled
            scale = 1.0
        return scale * self.frame.pair_sums(objects, firsts, seconds, edges, self.correction)

    def _weights(self, objects: Any, chosen: np.ndarray) -> np.ndarray:
        weights = chosen.astype(float)
        if isinstance(self.intensity, str):
            weights[chosen] /= self._smoother.intensity(
                {axis: objects[axis][chosen] for axis in self.frame.axes}
            )
        elif self.intensity is not None:
            given = np.asarray(self.intensity, float)
            if given.shape != weights.shape or not (np.isfinite(given) & (given > 0)).all():
                raise InputError("the intensity needs one positive number for each point")
            weights /= given
        return weights


@dataclass(eq=False, kw_only=True)
class LFunction(SecondOrder):
    symbol = "L"

    def __call__(self, objects: Any) -> np.ndarray:
        return self.frame.radius(self.k_steps(objects, self.r).cumsum())

    def independent(self, objects: Any) -> np.ndarray:
        return self.r


@dataclass(eq=False, kw_only=True)
class Smoothed(Summary):
    """Pairs are counted in fine bins, over which Epanechnikov's kernel is then run."""

    bandwidth: float | None = None

    @property
    def n_neighbours(self) -> int:
        """The number of observed points that count as neighbours. Their spacing gives the bandwidth."""
        return len(self.observed["x"])

    @cached_property
    def bins(self) -> tuple[np.ndarray, np.ndarray]:
        """Their upper edges, and the kernel from each to each distance, scaled up where it passes 0."""
        spacing = (self.frame.area / max(self.n_neighbours, 1)) ** (1 / len(self.frame.axes))
        half = STOYAN * spacing if self.bandwidth is None else self.bandwidth * 5**0.5
        if not 0 < half < np.inf:
            raise InputError(f"the bandwidth should be greater than 0, not {self.bandwidth}")
        # Finest near 0, where the pair correlation divides any error by a small r.
        near, count = (
            min(2 * half, self.r[-1] + half / 2),
            min(int(BINS_A_KERNEL * self.r[-1] / half) + 2, MOST_BINS),
        )
        edges = np.append(
            np.linspace(0, near, NEAR_BINS, endpoint=False), np.linspace(near, self.r[-1] + half, count)
        )
        # Integrated over each bin, so that none is missed however narrow the kernel is.
        reached = np.clip(np.subtract.outer(edges, self.r) / half, -1, 1)
        kernel = np.diff(3 * reached - reached**3, axis=0)
        return edges[1:], kernel / kernel.sum(0) / np.diff(edges)[:, None]


@dataclass(eq=False, kw_only=True)
class PairCorrelation(SecondOrder, Smoothed):
    symbol = "pair correlation"
    norm_power = 2

    @property
    def n_neighbours(self) -> int:
        return int(self.members(self.observed)[1].sum())

    @cached_property
    def _linear(self) -> np.ndarray:
        """The kernel that reproduces a slope even where it is cut off at 0."""
        edges, kernel = self.bins
        offsets = np.subtract.outer(edges - (widths := np.diff(edges, prepend=0)) / 2, self.r)
        first, second = (widths @ (kernel * offsets**power) for power in (1, 2))
        return kernel * (second - first * offsets) / np.maximum(second - first**2, 1e-300)

    def __call__(self, objects: Any) -> np.ndarray:
        edges, kernel = self.bins
        steps = self.k_steps(objects, edges)
        slopes = steps @ kernel
        if len(self.observed["x"]) <= FEW_POINTS:  # Jones and Foster's (1996) correction near 0
            slopes *= np.exp(np.minimum(steps @ self._linear / np.where(slopes > 0, slopes, 1) - 1, 10))
        spheres = len(self.frame.axes) * self.frame.ball(self.r) / np.where(self.r > 0, self.r, np.nan)
        return slopes / spheres


@dataclass(eq=False, kw_only=True)
class MarkCorrelation(Smoothed):
    mark: str | None = None
    correction: PairCorrection = "translation"

    symbol = "mark correlation"

    def __post_init__(self) -> None:
        self.frame.require(self.correction)
        self.mark = self._mark(self.mark, False)

    @property
    def title(self) -> str:
        return f"{self.symbol} of {self.mark}"

    def __call__(self, objects: Any) -> np.ndarray:
        (edges, kernel), marks = self.bins, objects[self.mark]
        categorical = isinstance(self.marks[self.mark or ""], Categorical)
        factors = [(marks == value) * 1.0 for value in np.unique(marks)] if categorical else [marks * 1.0]
        pairs, *products = (
            self.frame.pair_sums(objects, factor, factor, edges, self.correction) @ kernel
            for factor in (np.ones(len(marks)), *factors)
        )
        by_chance = sum((factor.sum() / max(len(marks), 1)) ** 2 for factor in factors)
        return sum(products) / np.where(pairs * by_chance > 0, pairs * by_chance, np.nan)


@dataclass(eq=False, kw_only=True)
class NearestNeighbour(BetweenTypes):
    symbol = "G"
    neighbours = 7

    @cached_property
    def _region(self) -> Region:
        return Region(self.frame.scene, min(self.r[-1], 0.499 * self.frame.sides.min()))

    def __call__(self, objects: Any) -> np.ndarray:
        """By Kaplan and Meier: a point nearer to the edge than to its neighbour is censored there."""
        from scipy.spatial import KDTree

        (firsts, seconds), frame = self.members(objects), self.frame
        if not firsts.any():
            return np.full(len(self.r), np.nan)
        positions = frame.positions(objects).T
        positions = positions % frame.sides if frame.periodic else positions
        tree = KDTree(
            positions[seconds], balanced_tree=False, boxsize=frame.sides if frame.periodic else None
        )
        nearest = tree.query(positions[firsts], [1 + np.array_equal(firsts, seconds)])[0][:, 0]
        depths = np.inf if frame.periodic else self._region.depths(objects)[firsts]
        ends, censored = np.minimum(nearest, depths), nearest > depths
        order = np.lexsort([censored, ends])
        surviving = np.cumprod(1 - ~censored[order] / np.arange(len(ends), 0, -1))
        return 1 - np.append(1, surviving)[np.searchsorted(ends[order], self.r, "right")]

    def independent(self, objects: Any) -> np.ndarray:
        return -np.expm1(-self.members(objects)[1].sum() / self.frame.area * self.frame.ball(self.r))


SUMMARIES: dict[str, type[Summary]] = {
    "l_function": LFunction,
    "pair_correlation": PairCorrelation,
    "nearest_neighbour": NearestNeighbour,
    "mark_correlation": MarkCorrelation,
}
MOST_DISTANCES = 5000


def distances(
    given: Any, frames: Sequence[Frame], count: int, neighbours: float, least: float = 0.0
) -> np.ndarray:
    """The user's, checked; or else up to a number of neighbours, or `least`, within a quarter of a side."""
    shortest = min(frame.sides.min() for frame in frames)
    if given is None:
        telling = frames[0].radius(neighbours * sum(frame.area for frame in frames) / count)
        return np.linspace(0, min(max(telling, least), shortest / 4), 101)
    r = np.array(given, float)
    if (
        r.ndim != 1
        or not 0 < len(r) <= MOST_DISTANCES
        or not (r[0] >= 0 and r[-1] > 0 and (np.diff(r) > 0).all())
    ):
        raise InputError(f"r should be up to {MOST_DISTANCES:,} distances from 0 upwards, in rising order")
    if r[-1] > shortest / 2:
        raise InputError(f"r reaches {r[-1]:g}, over half of the window's shortest side")
    return r
