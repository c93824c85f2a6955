"""Whether two configurations have objects in the same places.

Lines are compared point by point, since a curve can be cut into segments in many ways. Everything else is
compared by position. This is numpy alone, so that a verdict waits for no import.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.diagnostics import reading

LINE_TOLERANCE = 0.0075  # of the diagonal, as in boundary benchmarks
POINT_TOLERANCE = 0.03
LEAST_PIXELS = 2.0


@dataclass(frozen=True)
class Matcher:
    """Places are the same if they are within `tolerance`."""

    lines: bool
    tolerance: float

    @classmethod
    def of(cls, run: mpp.Run, tolerance: float | None = None) -> "Matcher":
        lines = run.result.geometry == "line" and {"length", "angle"} <= set(run.objects)
        if tolerance is not None and not 0 < tolerance < math.inf:
            raise mpp.InputError(f"the tolerance must be a positive distance, not {tolerance}")
        return cls(lines, tolerance or _usual_tolerance(run, lines))

    def places(self, objects: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        """Points as complex numbers, and the object that each belongs to."""
        centres = np.asarray(objects["x"], float) + 1j * np.asarray(objects["y"], float)
        if not self.lines:
            return centres, np.arange(len(centres))
        spans = np.asarray(objects["length"], float) * np.exp(1j * np.asarray(objects["angle"], float))
        counts = np.ceil(np.abs(spans) / self.tolerance).clip(1, 1000).astype(int)
        owners, steps = mpp.ragged_range(counts)
        return centres[owners] + spans[owners] * ((steps + 0.5) / counts[owners] - 0.5), owners

    def found(self, points: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Which of the points have one of `among` nearby, by way of a sorted grid of cells."""
        found = np.zeros(len(points), bool)
        if not (len(points) and len(among)):
            return found
        cells, others = self._cells(points, among[0]), self._cells(among, among[0])
        order = np.argsort(others)
        others, among = others[order], among[order]
        for row in -1 << 32, 0, 1 << 32:
            first = np.searchsorted(others, cells + row - 1)
            point, step = mpp.ragged_range(np.searchsorted(others, cells + row + 2) - first)
            found[point[np.abs(points[point] - among[first[point] + step]) <= self.tolerance]] = True
        return found

    def overlap(self, a: Mapping[str, Any], b: Mapping[str, Any]) -> float:
        """The share of both configurations that the other has too. Two empty ones agree."""
        ours, theirs = self.places(a)[0], self.places(b)[0]
        found = np.concatenate([self.found(ours, theirs), self.found(theirs, ours)])
        return float(found.mean()) if len(found) else 1.0

    def _cells(self, points: np.ndarray, origin: complex) -> np.ndarray:
        scaled = (points - origin) / self.tolerance
        return (np.floor(scaled.imag).astype(np.int64) << 32) + np.floor(scaled.real).astype(np.int64)


def typical_radius(run: mpp.Run) -> float:
    """The median distance from the middle of a reported outline to its vertices."""
    outlines = run.result.outlines
    if not len(outlines):
        return 0.0
    return float(np.median(np.linalg.norm(outlines - outlines.mean(axis=1, keepdims=True), axis=2)))


def _usual_tolerance(run: mpp.Run, lines: bool) -> float:
    xmin, xmax, ymin, ymax = run.trace.attrs["bounds"]
    diagonal, radius = math.hypot(xmax - xmin, ymax - ymin), typical_radius(run)
    least = LEAST_PIXELS if reading.image_shape(run) else 0.0
    if lines:
        return max(min(LINE_TOLERANCE * diagonal, radius or math.inf), least)
    if radius:
        return max(radius / 2, least)
    # A fifth of the spacing matches one point in eight by chance.
    spacing = math.sqrt((xmax - xmin) * (ymax - ymin) / max(len(run.objects), 1))
    return min(spacing / 5, POINT_TOLERANCE * diagonal)
