"""From the objects of a signal's draws to the sources that can be resolved, and how far each stands out."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from mppkit.engine.chain import Chain
from mppkit.inference.draws import Draw, hold
from mppkit.observations import Signal
from mppkit.observations.traits import leading_signal
from mppkit.scene import Scene
from mppkit.space.marks import circle_of

MEASURED_DRAWS, MOST_POINTS = (24, 100), 4_000_000  # each such draw takes a pass over all the data
NEIGHBOURS = 4
EXTENDED = 1.6  # times the usual width
_BETWEEN = np.linspace(0, 1, 17)


class Sources:
    """The objects of some draws, end to end.

    Attributes:
        snr: the root of twice the log likelihood that would be lost without each. Under normal noise, that is
            its strength over the error of that strength, if all else were known. It is NaN in some draws.
    """

    def __init__(self, scene: Scene, draws: Sequence[Draw]) -> None:
        self._scene, self._draws, self._signal = scene, draws, leading_signal(scene)
        self.objects = np.concatenate([draw.objects for draw in draws])
        self.counts = np.array([len(draw.objects) for draw in draws])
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
        if not self._signal or len(self._scene.model.object.each_kind()) > 1:
            return False
        return self._signal.roles(self._scene).amplitude >= 0

    def sum_fragments(self, is_sure: np.ndarray) -> None:
        """Join each object to a taller one beside it, if their sum has no dip between them.

        Two that persist across the draws are resolved without a dip, as far as their shape can be trusted.
        """
        roles, kind = self._signal.roles(self._scene), self._scene.model.object
        marks, objects, dimensions = [*kind.marks()], self.objects, self._scene.dimensions
        amplitude = marks[roles.amplitude]
        widths = (
            objects[marks[roles.width]] / roles.typical_width if roles.width >= 0 else np.ones(len(objects))
        )
        masses = objects[amplitude] * widths**roles.power
        places, heights = self._places(objects) / self._lengths, masses / widths**dimensions
        draw = np.repeat(np.arange(len(self.counts)), self.counts)
        roots = _roots(places, draw, heights, widths, self._blurs, is_sure)
        kept, source = np.unique(roots, return_inverse=True)
        sums, mass = objects[kept], np.bincount(source, masses)
        is_joined = np.bincount(source) > 1
        for name in (*kind.axes, *marks):
            if objects[name].dtype.kind == "f" and name not in self._circular:
                sums[name][is_joined] = (np.bincount(source, masses * objects[name]) / mass)[is_joined]
        if dimensions == 1:  # a peak lies at its top
            sums["x"][is_joined] = (_tops(places[:, 0], heights, widths, source, kept) * self._lengths)[
                is_joined
            ]
        width = np.ones(len(kept))
        if roles.width >= 0:  # the one that keeps both the mass and the height
            squares = ((places - self._places(sums)[source] / self._lengths) ** 2).sum(axis=1)
            height = np.bincount(source, heights * np.exp(-squares / (2 * widths**2)))
            width = (mass / height) ** (1 / dimensions)
            sums[marks[roles.width]][is_joined] = (width * roles.typical_width)[is_joined]
        sums[amplitude][is_joined] = (mass / width**roles.power)[is_joined]
        if kind.exported and is_joined.any():
            derived = self._scene.placed_objects({name: sums[name][is_joined] for name in kind.columns})
            for name in kind.exported:
                sums[name][is_joined] = derived[name]
        self.objects, self.snr = sums, np.bincount(source, self.snr)
        self.counts = np.bincount(draw[kept], minlength=len(self.counts))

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
    draw: np.ndarray,
    heights: np.ndarray,
    widths: np.ndarray,
    blurs: np.ndarray,
    is_sure: np.ndarray,
) -> np.ndarray:
    """For each object, the tallest of those that it is joined to. Each is taken for a Gaussian."""
    apart = np.column_stack([places, draw * (1 + 1e3 * widths.max())])
    distances, near = KDTree(apart).query(
        apart, range(2, NEIGHBOURS + 2), distance_upper_bound=5 * widths.max()
    )
    parents = np.arange(len(places))
    for k in reversed(range(NEIGHBOURS)):  # the nearest has the last word
        low = np.flatnonzero(np.isfinite(distances[:, k]))
        low = low[heights[near[low, k]] > heights[low]]
        tall = near[low, k]
        blur = blurs[tall]
        if places.shape[1] > 1:  # in an image, the shape of an extended source is not known at all
            extent = np.log(np.maximum(widths[low], widths[tall]) / np.median(widths)) / math.log(EXTENDED)
            blur = np.maximum(blur, extent.clip(0, 1) ** 2)
        blur = np.where(is_sure[low] & is_sure[tall], blur, 1.0).clip(1e-6)
        along = distances[low, k] / blur * _BETWEEN[:, None]
        profile = heights[tall] * np.exp(-0.5 * (along / widths[tall]) ** 2)
        profile += heights[low] * np.exp(-0.5 * ((along[-1] - along) / widths[low]) ** 2)
        slopes = np.diff(profile, axis=0)
        has_dip = ((slopes > 0) & np.logical_or.accumulate(slopes < 0)).any(axis=0)
        parents[low[~has_dip]] = tall[~has_dip]
    while (parents != parents[parents]).any():
        parents = parents[parents]
    return parents
