"""The volume that two convex solids share, from the planes of their faces."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace

import numpy as np

from mppkit.compiler.tracing import traced
from mppkit.errors import InputError
from mppkit.objects.overlap import Overlap, Sizes
from mppkit.parts.record import ObjectRecord

Vector = tuple[float, float, float]
Solid = tuple[Vector, ...]  # its centre, and then each face's plane
MOST_FACES = 64
NUDGE = 1e-9
"""Each face moves inward by its own multiple of this, so that no two coincide and no three share a line."""


def of_solids(
    vertices: Callable, trials: Sequence[dict[str, float]], categories: Mapping[str, int]
) -> Overlap:
    """The overlap of convex solids. Each category's faces are found from `trials`, some continuous fields."""
    faces = {}
    for case in itertools.product(*map(range, categories.values())):
        fixed = dict(zip(categories, case, strict=True))
        found = [_faces(np.array(vertices(SimpleNamespace(**trial, **fixed)))) for trial in trials]
        if any(other.keys() != found[0].keys() for other in found):
            raise InputError(
                "it needs a solid whose faces keep their vertices as its continuous marks change"
            )
        faces[case] = list(found[0].values())
    count = max(map(len, faces.values()))
    if count > MOST_FACES:
        raise InputError(f"it needs a solid of at most {MOST_FACES} faces, not {count}")

    def centre_and_planes(a: SimpleNamespace) -> list[Vector]:
        """The inside of a plane p is where p . (x - centre) < 1. Repeats fill up the count."""
        points = np.array(vertices(a))
        own = faces[tuple(getattr(a, name) for name in categories)]
        rows = [points.sum(axis=0) / len(points)]
        for k in range(count):
            first, second, third = points[own[k % len(own)]]
            normal = _cross(second - first, third - first)
            rows.append(_scaled(normal, 1.0 / _dot(normal, first - rows[0])))
        return rows

    solid = traced(centre_and_planes, list(trials[0]), categories)

    def sizes(a: ObjectRecord, b: ObjectRecord) -> Sizes:
        first = solid(a)
        second = solid(b)
        if _beyond_a_face(vertices(a), second) or _beyond_a_face(vertices(b), first):
            return 0.0, 0.0, 0.0
        # In one order, whichever is given first, because the nudges depend on it.
        one, other = (first, second) if first[0] <= second[0] else (second, first)
        shared = _volume(one, other, 2 * count)
        if shared <= 0.0:
            return 0.0, 0.0, 0.0
        return shared, _volume(first, first, count), _volume(second, second, count)

    return sizes


def _faces(points: np.ndarray) -> dict[tuple[int, ...], np.ndarray]:
    """For the vertices of each face of the hull, the three that make its largest triangle."""
    from scipy.spatial import ConvexHull

    points = points - points.mean(axis=0)
    if np.linalg.matrix_rank(points, 1e-9 * np.abs(points).max()) < 3:
        raise InputError("it needs a solid, but the outline is flat")
    hull = ConvexHull(points)
    on_plane = np.abs(1 + hull.equations[:, :3] @ points.T / hull.equations[:, 3:]) < 1e-9
    sides = points[hull.simplices[:, 1:]] - points[hull.simplices[:, :1]]
    by_area = np.argsort(np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1))
    return {tuple(np.flatnonzero(on_plane[k])): hull.simplices[k] for k in by_area}


def _beyond_a_face(points: tuple[Vector, ...], solid: Solid) -> bool:
    """Whether all the points lie outside one face. This quickly settles most pairs that do not meet."""
    for normal in solid[1:]:
        nearest = math.inf
        for point in points:
            nearest = min(nearest, _dot(normal, _minus(point, solid[0])))
        if nearest >= 1.0:
            return True
    return False


def _volume(first: Solid, second: Solid, count: int) -> float:
    """The volume within the first `count` planes of two solids: a signed sum of two tetrahedra on each edge.

    Their other corners are the origin, and its foot on either of the edge's planes.
    """
    total = 0.0
    for i in range(count):
        m, c = _plane(first, second, i)
        for j in range(i):
            n, d = _plane(first, second, j)
            along = _cross(m, n)
            square = _dot(along, along)
            if square == 0.0:
                continue
            point = _scaled(_cross(_minus(_scaled(n, c), _scaled(m, d)), along), 1.0 / square)
            length = _span(first, second, count, i, j, point, along)
            if length > 0.0:
                feet = _minus(_scaled(m, c / _dot(m, m)), _scaled(n, d / _dot(n, n)))
                total += length * _dot(along, _cross(feet, point))
    return total / 6.0


def _span(first: Solid, second: Solid, count: int, i: int, j: int, point: Vector, along: Vector) -> float:
    """How much of the line of planes i and j is inside all the others, in multiples of `along`."""
    low, high = -math.inf, math.inf
    for k in range(count):
        if k in (i, j):
            continue
        normal, offset = _plane(first, second, k)
        slope = _dot(normal, along)
        room = offset - _dot(normal, point)
        if slope > 0.0:
            high = min(high, room / slope)
        elif slope < 0.0:
            low = max(low, room / slope)
        if low >= high or (slope == 0.0 and room < 0.0):
            return 0.0
    return high - low


def _plane(first: Solid, second: Solid, k: int) -> tuple[Vector, float]:
    """A normal and its offset from the first solid's centre. The second's planes follow the first's."""
    offset = 1.0 - NUDGE * math.sqrt(k + math.pi)
    if k + 1 < len(first):
        return first[k + 1], offset
    normal = second[k + 2 - len(first)]
    return normal, offset + _dot(normal, _minus(second[0], first[0]))


def _dot(u: Vector, v: Vector) -> float:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


def _cross(u: Vector, v: Vector) -> Vector:
    return u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]


def _minus(u: Vector, v: Vector) -> Vector:
    return u[0] - v[0], u[1] - v[1], u[2] - v[2]


def _scaled(u: Vector, factor: float) -> Vector:
    return u[0] * factor, u[1] * factor, u[2] * factor
