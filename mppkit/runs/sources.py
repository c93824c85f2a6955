"""From the objects of a signal's draws to the sources that can be resolved, and how far each stands out."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from mppkit.engine.chain import Chain
from mppkit.inference.draws import Draw, hold
from mppkit.loops import filling_loop
from mppkit.observations import Signal
from mppkit.observations.signal_traits import roles_of
from mppkit.observations.traits import leading_signal
from mppkit.scene import Scene
from mppkit.space.marks import circle_of

# Measuring the signal-to-noise ratio takes a pass over all the data, so it is done in only some draws.
MEASURED_DRAWS = 24, 100  # the fewest and the most
MOST_POINTS = 4_000_000  # over all those draws

NEIGHBOURS = 4  # that an object may be joined to
FARTHEST = 5  # in widths: objects further apart are never joined
OBJECTS_AT_ONCE = 10_000
EXTENDED = 1.6  # a source this many times as wide as usual has a shape that is not known
STEPS_BETWEEN = 16  # at which a dip between two objects is looked for


class _Gaussians(NamedTuple):
    """Objects taken for Gaussians. The unit of length is a typical object's width."""

    places: np.ndarray
    heights: np.ndarray
    widths: np.ndarray
    masses: np.ndarray


class Sources:
    """The objects of some draws, end to end.

    Attributes:
        objects: Their records.
        counts: How many of them belong to each draw.
        snr: For each object, the root of twice the log likelihood that would be lost without it. Under normal
            noise that is its amplitude over the amplitude's error, if all else were known. It is NaN in the
            draws that were not measured.
    """

    def __init__(self, scene: Scene, draws: Sequence[Draw]) -> None:
        self._scene = scene
        self._draws = draws
        self._signal = leading_signal(scene)
        self._measure(scene, draws)  # first, so that its chain is gone before all the objects are copied
        self.objects = np.concatenate([draw.objects for draw in draws])
        self.counts = np.array([len(draw.objects) for draw in draws])

    def _measure(self, scene: Scene, draws: Sequence[Draw]) -> None:
        signals = tuple(term for term in scene.model.energy if isinstance(term, Signal))
        chain = Chain(scene.altered(energy=signals))
        random = np.random.default_rng(0)
        n_points = sum(data.values.size for data in scene.datasets.values())
        n_measured = np.clip(MOST_POINTS / max(n_points, 1), *MEASURED_DRAWS)
        stride = math.ceil(len(draws) / n_measured)
        snr = []
        blurs = []
        lengths = []
        for k, draw in enumerate(draws):
            if k % stride == 0:
                hold(chain, draw, random)
                losses = np.nan_to_num(chain.removing().sum(axis=1), posinf=np.inf).clip(0)
                snr.append(np.sqrt(2 * losses))
            else:
                snr.append(np.full(len(draw.objects), np.nan))
            if self._signal:
                state = chain.program.state_of(self._signal)
                blurs.append(state.blurs(self._places(draw.objects)))
                lengths.append(state.lengths[: scene.dimensions].copy())
        self.snr = np.concatenate(snr)
        if self._signal:
            self._blurs = np.concatenate(blurs)
            self._lengths = np.mean(lengths, axis=0)

    def _places(self, objects: np.ndarray) -> np.ndarray:
        return np.column_stack([objects[axis] for axis in self._scene.model.object.axes])

    @property
    def can_sum(self) -> bool:
        """Whether the objects are of one kind and have an amplitude, so that fragments can be added up."""
        if not self._signal or len(self._scene.model.object.record_layout.each_kind()) > 1:
            return False
        return roles_of(self._signal, self._scene).amplitude >= 0

    def sum_fragments(self, persists: np.ndarray) -> None:
        """Join each object to a taller one beside it, if their sum has no dip between them.

        Args:
            persists: Which objects persist across the draws. Two of these count as resolved even without
                a dip, as far as their shape can be trusted.
        """
        roots = _roots(self._as_gaussians(self.objects), self.counts, self._blurs, persists)
        sizes = np.bincount(roots, minlength=len(roots))
        fragments = np.flatnonzero(sizes[roots] > 1)
        if not len(fragments):
            return
        tallest, source = np.unique(roots[fragments], return_inverse=True)
        self.objects[tallest] = self._sums(self.objects[fragments], source, fragments.searchsorted(tallest))
        self.snr[tallest] = np.bincount(source, self.snr[fragments])

        is_root = roots == np.arange(len(roots))
        draw_of_object = np.repeat(np.arange(len(self.counts)), self.counts)
        self.objects = self.objects[is_root]
        self.snr = self.snr[is_root]
        self.counts = np.bincount(draw_of_object[is_root], minlength=len(self.counts))

    def _as_gaussians(self, objects: np.ndarray) -> _Gaussians:
        roles = roles_of(self._signal, self._scene)
        marks = list(self._scene.model.object.marks())
        widths = np.ones(len(objects))
        if roles.width >= 0:
            widths = objects[marks[roles.width]] / roles.typical_width
        masses = objects[marks[roles.amplitude]] * widths**roles.power
        heights = masses / widths**self._scene.dimensions
        return _Gaussians(self._places(objects) / self._lengths, heights, widths, masses)

    def _sums(self, fragments: np.ndarray, source: np.ndarray, tallest: np.ndarray) -> np.ndarray:
        """Make one object for each source.

        Args:
            fragments: The records of all fragments.
            source: The number of each fragment's source.
            tallest: The index of each source's tallest fragment, which gives what cannot be averaged.
        """
        kind = self._scene.model.object
        roles = roles_of(self._signal, self._scene)
        marks = list(kind.marks())
        dimensions = self._scene.dimensions
        gaussians = self._as_gaussians(fragments)

        sums = fragments[tallest]
        mass = np.bincount(source, gaussians.masses)
        circular = [name for name, mark in kind.marks().items() if circle_of(mark)]
        for name in (*kind.axes, *marks):
            if fragments[name].dtype.kind == "f" and name not in circular:
                sums[name] = np.bincount(source, gaussians.masses * fragments[name]) / mass
        if dimensions == 1:  # a peak lies at its top
            sums["x"] = _tops(gaussians, source, tallest) * self._lengths

        width = np.ones(len(sums))
        if roles.width >= 0:  # the width that keeps both the mass and the height
            offsets = gaussians.places - self._places(sums)[source] / self._lengths
            falloff = np.exp(-(offsets**2).sum(axis=1) / (2 * gaussians.widths**2))
            height = np.bincount(source, gaussians.heights * falloff)
            width = (mass / height) ** (1 / dimensions)
            sums[marks[roles.width]] = width * roles.typical_width
        sums[marks[roles.amplitude]] = mass / width**roles.power

        if kind.exported:
            derived = self._scene.placed_objects({name: sums[name] for name in kind.record_layout.columns})
            for name in kind.exported:
                sums[name] = derived[name]
        return sums

    def measures(self) -> dict[str, np.ndarray]:
        """Give `snr`, and what the leading signal measures of each object at its own draw's parameters."""
        if not self._signal:
            return {"snr": self.snr}
        objects_by_draw = np.split(self.objects, self.counts.cumsum()[:-1])
        by_draw = [
            self._signal.with_values(draw.values).measures(objects)
            for draw, objects in zip(self._draws, objects_by_draw, strict=True)
        ]
        measures = {name: np.concatenate([own[name] for own in by_draw]) for name in by_draw[0]}
        return measures | {"snr": self.snr}


def _tops(gaussians: _Gaussians, source: np.ndarray, tallest: np.ndarray) -> np.ndarray:
    """Find the top of each source's sum of Gaussians on a line, by mean shift from its tallest."""
    places = gaussians.places[:, 0]
    widths = gaussians.widths
    tops = places[tallest]
    for _ in range(20):
        weights = gaussians.heights / widths**2 * np.exp(-0.5 * ((places - tops[source]) / widths) ** 2)
        tops = np.bincount(source, weights * places) / np.bincount(source, weights)
    return tops


def _roots(gaussians: _Gaussians, counts: np.ndarray, blurs: np.ndarray, persists: np.ndarray) -> np.ndarray:
    """For each object, find the tallest of those that it is joined to, which may be itself."""
    places, heights, widths, _ = gaussians
    parents = np.arange(len(places))
    usual_width = np.median(widths)
    for objects, neighbours, distances in _neighbours(places, counts, FARTHEST * widths.max()):
        may_join = heights[neighbours] > heights[objects]
        low = objects[may_join]
        tall = neighbours[may_join]
        blur = blurs[tall]
        if places.shape[1] > 1:  # in an image, the shape of an extended source is not known at all
            extent = np.log(np.maximum(widths[low], widths[tall]) / usual_width) / math.log(EXTENDED)
            blur = np.maximum(blur, extent.clip(0, 1) ** 2)
        blur = np.where(persists[low] & persists[tall], blur, 1.0).clip(1e-6)
        _join_without_dips(parents, low, tall, distances[may_join] / blur, heights, widths)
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
    """Make each tall object the parent of its low one, unless their sum falls and rises between them."""
    for k in range(len(lows)):
        low = lows[k]
        tall = talls[k]
        previous = -math.inf
        has_fallen = False
        has_dip = False
        for step in range(STEPS_BETWEEN + 1):
            along = distances[k] * step / STEPS_BETWEEN
            height = heights[tall] * math.exp(-0.5 * (along / widths[tall]) ** 2)
            height += heights[low] * math.exp(-0.5 * ((distances[k] - along) / widths[low]) ** 2)
            if has_fallen and height > previous:
                has_dip = True
                break
            if height < previous:
                has_fallen = True
            previous = height
        if not has_dip:
            parents[low] = tall


def _neighbours(
    places: np.ndarray, counts: np.ndarray, reach: float
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield objects, a neighbour in the same draw for each, and their distances. The nearest comes last."""
    draw_of_object = np.repeat(np.arange(len(counts)), counts)
    draw_ends = counts.cumsum()
    batch_ends = draw_ends[np.diff(draw_ends // OBJECTS_AT_ONCE, prepend=0) > 0]
    for batch in np.split(np.arange(len(places)), batch_ends):
        if not len(batch):
            continue
        # A further coordinate keeps the draws out of each other's reach.
        points = np.column_stack([places[batch], 2 * reach * draw_of_object[batch]])
        tree = KDTree(points, balanced_tree=False, compact_nodes=False)
        distances, near = tree.query(points, range(2, NEIGHBOURS + 2), distance_upper_bound=reach)
        for k in reversed(range(NEIGHBOURS)):
            is_near = np.isfinite(distances[:, k])
            yield batch[is_near], batch[near[is_near, k]], distances[is_near, k]
