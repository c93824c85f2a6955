"""Whether two configurations have objects in the same places.

Lines are compared point by point, since a curve can be cut into segments in many ways. Everything else is
compared by position.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

import mppkit as mpp
from mppkit.diagnostics import reading
from mppkit.parts.view import side_of, sides_of

# The default tolerances, as shares of the window's diagonal. That for lines is usual in boundary benchmarks.
LINE_TOLERANCE = 0.0075
POINT_TOLERANCE = 0.03
LEAST_PIXELS = 2.0
MOST_POINTS_PER_LINE = 1000


@dataclass(frozen=True)
class Matcher:
    """Compares configurations.

    Attributes:
        lines: whether the objects are segments, which are compared along their length.
        tolerance: the distance within which two places are the same.
        axes: the names of the coordinates.
    """

    lines: bool
    tolerance: float
    axes: str = "xy"

    @classmethod
    def of(cls, run: mpp.Run, tolerance: float | None = None) -> "Matcher":
        """The matcher that suits a run's objects."""
        if tolerance is not None and not 0 < tolerance < math.inf:
            raise mpp.InputError(f"the tolerance must be a positive distance, not {tolerance}")
        axes = reading.axes(run)
        lines = axes == "xy" and run.result.geometry == "line" and {"length", "angle"} <= set(run.objects)
        return cls(lines, tolerance or _default_tolerance(run, lines), axes)

    def places(self, objects: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The (n, axes) points that stand for the objects, and the object that each belongs to."""
        centres = np.column_stack([objects[axis] for axis in self.axes]).astype(float)
        if not self.lines:
            return centres, np.arange(len(centres))
        length = np.asarray(objects["length"], float)
        angle = np.asarray(objects["angle"], float)
        counts = np.ceil(length / self.tolerance).clip(1, MOST_POINTS_PER_LINE).astype(int)
        owners, steps = mpp.ragged_range(counts)
        spans = np.column_stack([length * np.cos(angle), length * np.sin(angle)])
        along = (steps + 0.5) / counts[owners] - 0.5
        return centres[owners] + spans[owners] * along[:, None], owners

    def found(self, points: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Which of the points have one of `among` within the tolerance."""
        from scipy.spatial import KDTree

        distances, _ = KDTree(among).query(points, distance_upper_bound=2 * self.tolerance)
        return distances <= self.tolerance

    def paired(self, points: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Which of the points have one of `among` to themselves, when the nearest pairs are formed first."""
        from scipy.spatial import KDTree

        pairs = KDTree(points).sparse_distance_matrix(KDTree(among), self.tolerance, output_type="ndarray")
        pairs = pairs[np.argsort(pairs["v"], kind="stable")]  # the fields are two indices and a distance
        is_paired = np.zeros(len(points), bool)
        is_taken = np.zeros(len(among), bool)
        while len(pairs):
            _, nearest_for_ours = np.unique(pairs["i"], return_index=True)
            _, nearest_for_theirs = np.unique(pairs["j"], return_index=True)
            mutual = pairs[np.intersect1d(nearest_for_ours, nearest_for_theirs)]
            is_paired[mutual["i"]] = True
            is_taken[mutual["j"]] = True
            pairs = pairs[~is_paired[pairs["i"]] & ~is_taken[pairs["j"]]]
        return is_paired

    def overlap(self, a: Mapping[str, np.ndarray], b: Mapping[str, np.ndarray]) -> float:
        """The share of both configurations that the other has too. Two empty ones agree."""
        ours, _ = self.places(a)
        theirs, _ = self.places(b)
        found = np.concatenate([self.found(ours, theirs), self.found(theirs, ours)])
        return float(found.mean()) if len(found) else 1.0


def as_catalogued(run: mpp.Run, draws: Sequence[Mapping[str, np.ndarray]]) -> np.ndarray:
    """(objects, draws): whether each draw has each of the reported objects, by the catalogue's matching."""
    from mppkit.outputs.matching import Stack, match_draws

    tables = [reading.numbered_objects(run), *draws]
    stack = Stack(
        columns={name: np.concatenate([table[name] for table in tables]) for name in draws[0]},
        counts=np.array([len(table["x"]) for table in tables]),
        bounds=tuple(run.trace.attrs["bounds"]),
        periods=json.loads(run.trace.attrs.get("periods", "{}")),
    )
    rows = match_draws(stack)
    rows = rows[rows[:, 0] >= 0]  # those that have one of the reported objects
    found = np.zeros((len(run.objects), len(draws)), bool)
    found[rows[:, 0]] = rows[:, 1:] >= 0
    return found


def typical_radius(run: mpp.Run) -> float:
    """The median distance from the middle of a reported outline to its vertices."""
    outlines = run.result.outlines
    if not len(outlines):
        return 0.0
    return float(np.median(np.linalg.norm(outlines - outlines.mean(axis=1, keepdims=True), axis=2)))


def _default_tolerance(run: mpp.Run, lines: bool) -> float:
    sides = sides_of(run.trace.attrs["bounds"])
    diagonal = math.hypot(*sides)
    radius = typical_radius(run)
    least = LEAST_PIXELS if reading.image_shape(run) else 0.0
    if lines:
        return max(min(LINE_TOLERANCE * diagonal, radius or math.inf), least)
    if radius:
        return max(radius / 2, least)
    # For points, it is the radius of a ball that holds another point by chance one time in eight.
    volume = math.prod(sides) / max(len(run.objects), 1) / 8
    radius = side_of(volume / mpp.ball_volume(1.0, len(sides)), len(sides))
    return min(radius, POINT_TOLERANCE * diagonal)
