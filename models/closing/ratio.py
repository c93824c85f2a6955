"""Stahl and Wang's ratio grouping: the closed contours with the least gap length per enclosed area."""

import numpy as np

from mppkit.models.closing.mesh import Mesh
from mppkit.models.segments.linking import as_complex

# What a unit of length costs, where a gap costs 1.
ON_SEGMENT = 0.01  # so that of two contours without gaps, the larger wins
ON_OTHER_CLUSTER = 0.7


def ratio_contours(ends: np.ndarray, count: int, clusters: np.ndarray | None = None) -> list[np.ndarray]:
    """Find up to `count` polygons among rows of x0, y0, x1, y1. Each uses up the segments that it follows.

    With `clusters`, a contour belongs to one cluster, and the segments of others count mostly as gap.
    """
    lengths = np.hypot(*(ends[:, 2:] - ends[:, :2]).T)
    labels = np.zeros(len(ends), int) if clusters is None else np.unique(clusters, return_inverse=True)[1]
    undirected = np.sort(as_complex(ends.reshape(-1, 2, 2)))
    _, distinct = np.unique(undirected, axis=0, return_index=True)
    remaining = np.sort(distinct[lengths[distinct] > 0])
    polygons: list[np.ndarray] = []
    while len(polygons) < count and len(remaining) > 1:
        mesh = Mesh.of(ends[remaining], step=float(np.median(lengths[remaining])) / 2)
        cycle = _best_of_clusters(mesh, labels[remaining])
        owner = mesh.owner[cycle]
        is_flat = mesh.area[cycle].sum() <= 1e-6 * mesh.length[cycle].sum() ** 2
        if is_flat or (owner < 0).all():
            break
        polygons.append(_corners(mesh.points[mesh.tail[cycle]]))
        remaining = np.delete(remaining, owner[owner >= 0])
    return polygons


def _best_of_clusters(mesh: Mesh, labels: np.ndarray) -> np.ndarray:
    """Find each cluster's best cycle, and give the best of those."""
    length = mesh.length
    area = mesh.area
    best = np.empty(0, int)
    best_ratio = -np.inf
    for label in np.unique(labels):
        # The last rate is that of a gap, whose owner is -1.
        rate = np.append(np.where(labels == label, ON_SEGMENT, ON_OTHER_CLUSTER), 1.0)
        cost = length * rate[mesh.owner]
        cycle = mesh.best_cycle(area, cost)
        ratio = area[cycle].sum() / cost[cycle].sum()
        if ratio > best_ratio:
            best = cycle
            best_ratio = ratio
    return best


def _corners(vertices: np.ndarray) -> np.ndarray:
    """Drop the vertices that lie along a straight side."""
    sides = as_complex(np.roll(vertices, -1, axis=0) - vertices)
    turns = np.angle(sides / np.roll(sides, 1))
    return vertices[np.abs(turns) > 1e-9]
