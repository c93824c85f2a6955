"""What the tests of one check share, and random objects to try on its scene."""

import math
from collections.abc import Iterator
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
        self.scene, self.random, self.effort = scene, np.random.default_rng(seed), effort

    def bare(self, **changes: Any) -> mpp.Scene:
        """The model without its given objects or count."""
        return self.scene.altered(**{"n": None, "start": None, "fixed": None} | changes)

    def side(self, area: float) -> float:
        return side_of(area, self.scene.dimensions)

    def times(self, count: int) -> int:
        return math.ceil(count * self.effort)

    def label(self, part: mpp.Term | mpp.Kernel) -> str:
        """A part's kind and name. Among namesakes, its place in the model tells it apart."""
        parts: Any = self.scene.model.energy if part.kind == "term" else self.scene.model.kernels
        name = part.name or part.type_name
        places = [k for k, other in enumerate(parts, 1) if (other.name or other.type_name) == name]
        place = next(k for k in places if parts[k - 1] is part)
        return f"{part.kind} '{name}'" + f" (number {place})" * (len(places) > 1)

    @cached_property
    def length(self) -> float:
        """The distance over which this model's objects have to do with one another."""
        model, side = self.scene.model, self.side(self.scene.area)
        lengths = [2 * model.object.extent(), *map(self.scene.reach_of, model.energy)]
        lengths += [kernel.within for kernel in model.kernels or () if isinstance(kernel, mpp.Bijection)]
        longest = max((length for length in lengths if length < math.inf), default=0.0)
        return min(longest or self.side(self.scene.area / max(self.scene.size, 16)), side)

    def anywhere(self, count: int) -> np.ndarray:
        """Up to `count` objects of the reference process."""
        for tries in count, 30 * count, 1_000_000:
            objects = self.scene.random_objects(tries, self.random)
            objects = objects[mpp.inside(self.scene, objects)]
            if len(objects) >= count / 2:
                break
        if not len(objects):
            raise InputError("the window has no room for objects")
        return objects[:count]

    def around(self, centres: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """Those in the window of new objects at these distances from randomly chosen centres.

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
        """Each with its name, and which of the objects are of a kind that has it."""
        for kind, rows in self.scene.model.object.record_layout.rows_by_kind(objects):
            for name, mark in kind.marks().items():
                if isinstance(mark, mpp.Uniform):
                    yield name, mark, rows

    def within(self, centres: np.ndarray, radius: float, count: int) -> np.ndarray:
        return self.around(centres, radius * self.random.random(count) ** (1 / self.scene.dimensions))

    def shaken(self, objects: np.ndarray, share: float) -> np.ndarray:
        """Those in the window of copies whose positions and continuous marks are off by up to this share."""
        objects = objects.copy()
        marks = self.scene.model.object.marks()
        spans = {name: np.ptp(ends(mark)) for name, mark in marks.items() if objects.dtype[name].kind == "f"}
        for name, span in (dict.fromkeys(self.scene.model.object.axes, self.length) | spans).items():
            objects[name] += self.random.uniform(-share, share, len(objects)) * span
        for name, mark, rows in self._uniform_marks(objects):
            objects[name][rows] = objects[name][rows].clip(mark.low, mark.high)
        return objects[mpp.inside(self.scene, objects)]

    def box(self, centre: Any, area: float) -> Bounds:
        """A part of the window's box with about this area, round an object, and as square as fits."""
        ranges = ranges_of(self.scene.bounds)
        for k, axis in enumerate(sorted(ranges, key=lambda axis: np.ptp(ranges[axis]))):
            low, high = ranges[axis]
            side = min(side_of(area, len(ranges) - k), high - low)
            start = float(min(max(centre[axis] - side / 2, low), high - side))
            ranges[axis], area = (start, start + side), area / side
        return sum(ranges.values(), ())

    def describe(self, a: Any) -> str:
        columns = self.scene.model.object.record_layout.columns
        return "(" + ", ".join(f"{name}={a[name]:.4g}" for name in columns) + ")"
