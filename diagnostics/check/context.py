"""What the tests of one check share, and random objects to try on its scene."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.errors import InputError
from mppkit.parts import Bounds
from mppkit.parts.view import ranges_of, side_of
from mppkit.space import ends
from mppkit.stability import around


def seeded_chain(
    scene: mpp.SceneView, random: np.random.Generator, max_objects: int | None = None
) -> mpp.Chain:
    return mpp.Chain(scene, random.integers(2**63), max_objects)


class Context:
    """What the tests share: the scene, the random stream and how hard to try."""

    def __init__(self, scene: mpp.Scene, seed: int, effort: float) -> None:
        self.scene = scene
        self.random = np.random.default_rng(seed)
        self.effort = effort

    def bare(self, **changes: Any) -> mpp.Scene:
        """Return the scene without its given objects or its fixed count."""
        return self.scene.altered(**{"n": None, "start": None, "fixed": None} | changes)

    def side(self, area: float) -> float:
        """Return the side of an interval, square or cube of this size."""
        return side_of(area, self.scene.dimensions)

    def times(self, count: int) -> int:
        """Scale a number of trials by the effort."""
        return math.ceil(count * self.effort)

    def label(self, part: mpp.Term | mpp.Kernel) -> str:
        """Return a part's kind and name. Among namesakes, its position in the model tells it apart."""
        model = self.scene.model
        parts: Sequence[mpp.Term | mpp.Kernel] = model.energy if part.kind == "term" else model.kernels or ()
        name = part.name or part.type_name
        namesakes = [other for other in parts if (other.name or other.type_name) == name]
        if len(namesakes) == 1:
            return f"{part.kind} '{name}'"
        number = next(k for k, other in enumerate(parts, 1) if other is part)
        return f"{part.kind} '{name}' (number {number})"

    @cached_property
    def length(self) -> float:
        """The distance over which this model's objects affect one another."""
        model = self.scene.model
        lengths = [2 * model.object.extent(), *map(self.scene.reach_of, model.energy)]
        lengths += [kernel.within for kernel in model.kernels or () if isinstance(kernel, mpp.Bijection)]
        longest = max((length for length in lengths if length < math.inf), default=0.0)
        if not longest:  # take the typical spacing of objects instead
            longest = self.side(self.scene.area / max(self.scene.size, 16))
        return min(longest, self.side(self.scene.area))

    def anywhere(self, count: int) -> np.ndarray:
        """Draw up to `count` objects of the reference process, within the window."""
        for tries in count, 30 * count, 1_000_000:
            objects = self.scene.random_objects(tries, self.random)
            objects = objects[mpp.inside(self.scene, objects)]
            if len(objects) >= count / 2:
                break
        if not len(objects):
            raise InputError("the window has no room for objects")
        return objects[:count]

    def around(self, centres: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """Draw objects at these distances from randomly chosen centres, and keep the ones in the window.

        Half have marks near the ends of their ranges, where faults hide.
        """
        count = len(distances)
        objects = around(self.scene, self.random.choice(centres, count), distances, self.random)
        for name, mark, rows in self._uniform_marks(objects):
            shares = self.random.beta(0.3, 0.3, count).clip(1e-6, 1 - 1e-6)
            extreme = rows & (self.random.random(count) < 0.5)
            objects[name][extreme] = (mark.low + shares * (mark.high - mark.low))[extreme]
        return objects[mpp.inside(self.scene, objects)]

    def _uniform_marks(self, objects: np.ndarray) -> Iterator[tuple[str, mpp.Uniform, np.ndarray]]:
        """Yield each uniform mark's name and distribution, and which of the objects have that mark."""
        for kind, rows in self.scene.model.object.record_layout.rows_by_kind(objects):
            for name, mark in kind.marks().items():
                if isinstance(mark, mpp.Uniform):
                    yield name, mark, rows

    def within(self, centres: np.ndarray, radius: float, count: int) -> np.ndarray:
        """Draw up to `count` objects that lie within `radius` of one of the centres."""
        return self.around(centres, radius * self.random.random(count) ** (1 / self.scene.dimensions))

    def shaken(self, objects: np.ndarray, share: float) -> np.ndarray:
        """Shift copies' positions and continuous marks by up to this share, and keep those in the window."""
        objects = objects.copy()
        marks = self.scene.model.object.marks()
        spans = dict.fromkeys(self.scene.model.object.axes, self.length)
        spans |= {name: np.ptp(ends(mark)) for name, mark in marks.items() if objects.dtype[name].kind == "f"}
        for name, span in spans.items():
            objects[name] += self.random.uniform(-share, share, len(objects)) * span
        for name, mark, rows in self._uniform_marks(objects):
            objects[name][rows] = objects[name][rows].clip(mark.low, mark.high)
        return objects[mpp.inside(self.scene, objects)]

    def box(self, centre: np.void, area: float) -> Bounds:
        """Return a part of the window's box round an object, with about this area and as square as fits."""
        ranges = ranges_of(self.scene.bounds)
        shortest_first = sorted(ranges, key=lambda axis: np.ptp(ranges[axis]))
        for k, axis in enumerate(shortest_first):
            low, high = ranges[axis]
            side = min(side_of(area, len(ranges) - k), high - low)
            start = float(min(max(centre[axis] - side / 2, low), high - side))
            ranges[axis] = start, start + side
            area /= side
        return sum(ranges.values(), ())

    def describe(self, a: np.void) -> str:
        columns = self.scene.model.object.record_layout.columns
        return "(" + ", ".join(f"{name}={a[name]:.4g}" for name in columns) + ")"
