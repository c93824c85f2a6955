"""Whether two configurations have objects in the same places.

Lines are compared point by point, since a curve can be cut into segments in many ways. Everything else is
compared by position. This is numpy alone, so that a verdict waits for no import.
"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.diagnostics import reading
from mppkit.parts.view import ranges_of, side_of, sides_of

LINE_TOLERANCE = 0.0075  # of the diagonal, as in boundary benchmarks
POINT_TOLERANCE = 0.03
LEAST_PIXELS = 2.0
_STRIDES = np.array([1, 2**21, 2**42])  # cells that share a number only cost a comparison


@dataclass(frozen=True)
class Matcher:
    """Places are the same if they are within `tolerance`."""

    lines: bool
    tolerance: float
    axes: str = "xy"

    @classmethod
    def of(cls, run: mpp.Run, tolerance: float | None = None) -> "Matcher":
        axes = "".join(ranges_of(run.trace.attrs["bounds"]))
        lines = axes == "xy" and run.result.geometry == "line" and {"length", "angle"} <= set(run.objects)
        if tolerance is not None and not 0 < tolerance < math.inf:
            raise mpp.InputError(f"the tolerance must be a positive distance, not {tolerance}")
        return cls(lines, tolerance or _usual_tolerance(run, lines), axes)

    def places(self, objects: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        """(n, axes) points, and the object that each belongs to."""
        centres = np.column_stack([objects[axis] for axis in self.axes]).astype(float)
        if not self.lines:
            return centres, np.arange(len(centres))
        length, angle = np.asarray(objects["length"], float), np.asarray(objects["angle"], float)
        counts = np.ceil(length / self.tolerance).clip(1, 1000).astype(int)
        owners, steps = mpp.ragged_range(counts)
        spans = np.column_stack([length * np.cos(angle), length * np.sin(angle)])[owners]
        return centres[owners] + spans * ((steps + 0.5) / counts[owners] - 0.5)[:, None], owners

    def found(self, points: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Which of the points have one of `among` nearby, by way of a sorted grid of cells."""
        found = np.zeros(len(points), bool)
        if not (len(points) and len(among)):
            return found
        strides = _STRIDES[: len(self.axes)]
        cells, others = (
            np.floor((p - among[0]) / self.tolerance).astype(int) @ strides for p in (points, among)
        )
        order = np.argsort(others)
        others, among = others[order], among[order]
        for row in map(sum, itertools.product(*((-stride, 0, stride) for stride in strides[1:]))):
            first = np.searchsorted(others, cells + row - 1)
            point, step = mpp.ragged_range(np.searchsorted(others, cells + row + 2) - first)
            gaps = points[point] - among[first[point] + step]
            found[point[np.einsum("ij,ij->i", gaps, gaps) <= self.tolerance**2]] = True
        return found

    def overlap(self, a: Mapping[str, Any], b: Mapping[str, Any]) -> float:
        """The share of both configurations that the other has too. Two empty ones agree."""
        ours, theirs = self.places(a)[0], self.places(b)[0]
        found = np.concatenate([self.found(ours, theirs), self.found(theirs, ours)])
        return float(found.mean()) if len(found) else 1.0


def typical_radius(run: mpp.Run) -> float:
    """The median distance from the middle of a reported outline to its vertices."""
    outlines = run.result.outlines
    if not len(outlines):
        return 0.0
    return float(np.median(np.linalg.norm(outlines - outlines.mean(axis=1, keepdims=True), axis=2)))


def _usual_tolerance(run: mpp.Run, lines: bool) -> float:
    sides = sides_of(run.trace.attrs["bounds"])
    diagonal, radius = math.hypot(*sides), typical_radius(run)
    least = LEAST_PIXELS if reading.image_shape(run) else 0.0
    if lines:
        return max(min(LINE_TOLERANCE * diagonal, radius or math.inf), least)
    if radius:
        return max(radius / 2, least)
    room = math.prod(sides) / max(len(run.objects), 1) / 8  # which matches one point in eight by chance
    return min(side_of(room / mpp.ball_volume(1.0, len(sides)), len(sides)), POINT_TOLERANCE * diagonal)
