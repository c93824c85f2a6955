"""From the objects of a signal's draws to the sources that can be resolved, and how far each stands out."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial import KDTree

from mppkit.engine.chain import Chain
from mppkit.inference.draws import Draw, hold
from mppkit.loops import filling_loop
from mppkit.observations import Signal
from mppkit.observations.traits import leading_signal
from mppkit.scene import Scene
from mppkit.space.marks import circle_of

MEASURED_DRAWS, MOST_POINTS = (24, 100), 4_000_000  # each such draw takes a pass over all the data
NEIGHBOURS, FARTHEST = 4, 5  # the second in widths
OBJECTS_AT_ONCE = 10_000
EXTENDED = 1.6  # times the usual width
STEPS_BETWEEN = 16


class Sources:
    """The objects of some draws, end to end.

    Attributes:
        snr: the root of twice the log likelihood that would be lost without each. Under normal noise, that is
            its strength over the error of that strength, if all else were known. It is NaN in some draws.
    """

    def __init__(self, scene: Scene, draws: Sequence[Draw]) -> None:
        self._scene, self._draws, self._signal = scene, draws, leading_signal(scene)
        self._measure(scene, draws)  # first, so that its chain is gone before all the objects are copied
        self.objects = np.concatenate([draw.objects for draw in draws])
        self.counts = np.array([len(draw.objects) for draw in draws])

    def _measure(self, scene: Scene, draws: Sequence[Draw]) -> None:
        signals = tuple(term for term in scene.model.energy if isinstance(term, Signal))
        chain, random = Chain(scene.altered(energy=signals)), np.random.default_rng(0)
        snr, blurs, lengths = [], [], []
        points = sum(data.values.size for data in scene.datasets.values())
        stride = math.ceil(len(draws) / np.clip(MOST_POINTS / max(points, 1), *MEASURED_DRAWS))
        for k, draw in enumerate(draws):
            if k % stride:
                snr.append(np.full(len(draw.objects), np.nan))
            else:
                hold(chain, draw, random)
                snr.append(np.sqrt(2 * np.nan_to_num(chain.removing().sum(axis=1), posinf=np.inf).clip(0)))
            if self._signal:
                state = chain.program.state_of(self._signal)
                blurs.append(state.blurs(self._places(draw.objects)))
                lengths.append(state.lengths[: scene.dimensions].copy())
        self.snr = np.concatenate(snr)
        if self._signal:
            self._blurs, self._lengths = np.concatenate(blurs), np.mean(lengths, axis=0)

    def _places(self, objects: np.ndarray) -> np.ndarray:
        return np.column_stack([objects[axis] for axis in self._scene.model.object.axes])

    @property
    def can_sum(self) -> bool:
        if not self._signal or len(self._scene.model.object.record_layout.each_kind()) > 1:
            return False
        return self._signal.roles(self._scene).amplitude >= 0

    def sum_fragments(self, is_sure: np.ndarray) -> None:
        """Join each object to a taller one beside it, if their sum has no dip between them.

        Two that persist across the draws are resolved without a dip, as far as their shape can be trusted.
        """
        places, heights, widths, _ = self._as_gaussians(self.objects)
        draw = np.repeat(np.arange(len(self.counts)), self.counts)
        roots = _roots(places, self.counts, heights, widths, self._blurs, is_sure)
        is_root, sizes = roots == np.arange(len(roots)), np.bincount(roots, minlength=len(roots))
        if len(fragments := np.flatnonzero(sizes[roots] > 1)):
            tallest, source = np.unique(roots[fragments], return_inverse=True)
            self.objects[tallest] = self._sums(
                self.objects[fragments], source, fragments.searchsorted(tallest)
            )
            self.snr[tallest] = np.bincount(source, self.snr[fragments])
            self.objects, self.snr = self.objects[is_root], self.snr[is_root]
            self.counts = np.bincount(draw[is_root], minlength=len(self.counts))

    def _as_gaussians(self, objects: np.ndarray) -> tuple[np.ndarray, ...]:
        """Their places, heights, widths and masses, where the unit of length is a typical object's."""
        roles, marks = self._signal.roles(self._scene), [*self._scene.model.object.marks()]
        widths = (
            objects[marks[roles.width]] / roles.typical_width if roles.width >= 0 else np.ones(len(objects))
        )
        masses = objects[marks[roles.amplitude]] * widths**roles.power
        return self._places(objects) / self._lengths, masses / widths**self._scene.dimensions, widths, masses

    def _sums(self, fragments: np.ndarray, source: np.ndarray, tallest: np.ndarray) -> np.ndarray:
        """An object for each source. What cannot be averaged is that of its `tallest` fragment."""
        roles, kind = self._signal.roles(self._scene), self._scene.model.object
        marks, dimensions = [*kind.marks()], self._scene.dimensions
        places, heights, widths, masses = self._as_gaussians(fragments)
        sums, mass = fragments[tallest], np.bincount(source, masses)
        for name in (*kind.axes, *marks):
            if fragments[name].dtype.kind == "f" and name not in self._circular:
                sums[name] = np.bincount(source, masses * fragments[name]) / mass
        if dimensions == 1:  # a peak lies at its top
            sums["x"] = _tops(places[:, 0], heights, widths, source, tallest) * self._lengths
        width = np.ones(len(sums))
        if roles.width >= 0:  # the one that keeps both the mass and the height
            squares = ((places - self._places(sums)[source] / self._lengths) ** 2).sum(axis=1)
            height = np.bincount(source, heights * np.exp(-squares / (2 * widths**2)))
            width = (mass / height) ** (1 / dimensions)
            sums[marks[roles.width]] = width * roles.typical_width
        sums[marks[roles.amplitude]] = mass / width**roles.power
        if kind.exported:
            derived = self._scene.placed_objects({name: sums[name] for name in kind.record_layout.columns})
            for name in kind.exported:
                sums[name] = derived[name]
        return sums

    @property
    def _circular(self) -> list[str]:
        return [name for name, law in self._scene.model.object.marks().items() if circle_of(law)]

    def measures(self) -> dict[str, np.ndarray]:
        """`snr`, and what the leading signal makes of each object at its draw's values of the parameters."""
        each = []
        for draw, objects in zip(self._draws, np.split(self.objects, self.counts.cumsum()), strict=False):
            each.append(self._signal.with_values(draw.values).measures(objects) if self._signal else {})
        return {name: np.concatenate([own[name] for own in each]) for name in each[0]} | {"snr": self.snr}


def _tops(
    places: np.ndarray, heights: np.ndarray, widths: np.ndarray, source: np.ndarray, tallest: np.ndarray
) -> np.ndarray:
    """Of the sums of Gaussians, by mean shift from the tallest of each."""
    tops = places[tallest]
    for _ in range(20):
        weights = heights / widths**2 * np.exp(-0.5 * ((places - tops[source]) / widths) ** 2)
        tops = np.bincount(source, weights * places) / np.bincount(source, weights)
    return tops


def _roots(
    places: np.ndarray,
    counts: np.ndarray,
    heights: np.ndarray,
    widths: np.ndarray,
    blurs: np.ndarray,
    is_sure: np.ndarray,
) -> np.ndarray:
    """For each object, the tallest of those that it is joined to. Each is taken for a Gaussian."""
    parents, usual = np.arange(len(places)), np.median(widths)
    for low, tall, distances in _neighbours(places, counts, FARTHEST * widths.max()):
        may_join = heights[tall] > heights[low]
        low, tall, distances = low[may_join], tall[may_join], distances[may_join]
        blur = blurs[tall]
        if places.shape[1] > 1:  # in an image, the shape of an extended source is not known at all
            extent = np.log(np.maximum(widths[low], widths[tall]) / usual) / math.log(EXTENDED)
            blur = np.maximum(blur, extent.clip(0, 1) ** 2)
        blur = np.where(is_sure[low] & is_sure[tall], blur, 1.0).clip(1e-6)
        _join_without_dips(parents, low, tall, distances / blur, heights, widths)
    while (parents != parents[parents]).any():
        parents = parents[parents]
    return parents


@filling_loop
def _join_without_dips(
    parents: np.ndarray,
    lows: np.ndarray,
    talls: np.ndarray,
    distances: np.ndarray,
    heights: np.ndarray,
    widths: np.ndarray,
) -> None:
    for k in range(len(lows)):
        low, tall, before, has_fallen = lows[k], talls[k], -math.inf, False
        for step in range(STEPS_BETWEEN + 1):
            along = distances[k] * step / STEPS_BETWEEN
            height = heights[tall] * math.exp(-0.5 * (along / widths[tall]) ** 2)
            height += heights[low] * math.exp(-0.5 * ((distances[k] - along) / widths[low]) ** 2)
            if has_fallen and height > before:
                break
            before, has_fallen = height, has_fallen or height < before
        else:
            parents[low] = tall


def _neighbours(places: np.ndarray, counts: np.ndarray, reach: float) -> Iterator[tuple[np.ndarray, ...]]:
    """Objects, a near one of the same draw for each, and their distances. An object's nearest comes last."""
    draw, ends = np.repeat(np.arange(len(counts)), counts), counts.cumsum()
    cuts = ends[np.diff(ends // OBJECTS_AT_ONCE, prepend=0) > 0]
    for batch in filter(len, np.split(np.arange(len(places)), cuts)):
        apart = np.column_stack([places[batch], 2 * reach * draw[batch]])
        tree = KDTree(apart, balanced_tree=False, compact_nodes=False)
        distances, near = tree.query(apart, range(2, NEIGHBOURS + 2), distance_upper_bound=reach)
        for k in reversed(range(NEIGHBOURS)):
            is_near = np.isfinite(distances[:, k])
            yield batch[is_near], batch[near[is_near, k]], distances[is_near, k]
