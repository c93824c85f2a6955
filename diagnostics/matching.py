"""Whether two configurations have objects in the same places.

Lines are compared point by point, since a curve can be cut into segments in many ways. Everything else is
compared by position. This is numpy alone, so that a verdict waits for no import.
"""

import itertools
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.diagnostics import reading
from mppkit.parts.view import side_of, sides_of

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
        axes = reading.axes(run)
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
        """Which of the points have one of `among` nearby."""
        return np.bincount(self._pairs(points, among)[0], minlength=len(points)) > 0

    def paired(self, points: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Which of the points have one of `among` to themselves, when the nearest pairs are formed first."""
        ours, theirs, squares = self._pairs(points, among)
        ours, theirs = np.array([ours, theirs])[:, np.argsort(squares, kind="stable")]
        paired, taken = np.zeros(len(points), bool), np.zeros(len(among), bool)
        while len(ours):
            firsts = [np.unique(ends, return_index=True)[1] for ends in (ours, theirs)]
            mutual = np.intersect1d(firsts[0], firsts[1])
            paired[ours[mutual]] = taken[theirs[mutual]] = True
            left = ~(paired[ours] | taken[theirs])
            ours, theirs = ours[left], theirs[left]
        return paired

    def _pairs(self, points: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, ...]:
        """The indices and squared distances of those that are near, by way of a sorted grid of cells."""
        pairs = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
        if not (len(points) and len(among)):
            return pairs[0]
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
            near = (squares := np.einsum("ij,ij->i", gaps, gaps)) <= self.tolerance**2
            pairs.append((point[near], (first[point] + step)[near], squares[near]))
        return tuple(map(np.concatenate, zip(*pairs, strict=True)))

    def overlap(self, a: Mapping[str, Any], b: Mapping[str, Any]) -> float:
        """The share of both configurations that the other has too. Two empty ones agree."""
        ours, theirs = self.places(a)[0], self.places(b)[0]
        found = np.concatenate([self.found(ours, theirs), self.found(theirs, ours)])
        return float(found.mean()) if len(found) else 1.0


def as_catalogued(run: mpp.Run, draws: Sequence[Mapping[str, np.ndarray]]) -> np.ndarray:
    """(objects, draws): whether each draw has each of the reported objects, by the catalogue's matching."""
    from mppkit.outputs.matching import Stack, match_draws

    tables, count = [reading.numbered(run, run.objects), *draws], len(run.objects)
    columns = {name: np.concatenate([table[name] for table in tables]) for name in draws[0]}
    counts = np.array([len(table["x"]) for table in tables])
    bounds, periods = tuple(run.trace.attrs["bounds"]), json.loads(run.trace.attrs.get("periods", "{}"))
    rows = match_draws(Stack(columns, counts, bounds, periods))
    found = np.zeros((count + 1, len(draws)), bool)  # the last takes the rows that have no reported object
    found[rows[:, 0]] = rows[:, 1:] >= 0
    return found[:count]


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
