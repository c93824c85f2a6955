"""Stahl and Wang's ratio grouping: the closed contours with the least gap length per enclosed area."""

import numpy as np

from mppkit.models.closing.mesh import Mesh

# What a unit of length costs, where a gap costs 1.
ON_SEGMENT = 0.01  # so that of two contours without gaps, the larger wins
ON_OTHER_CLUSTER = 0.7


def ratio_contours(ends: np.ndarray, count: int, clusters: np.ndarray | None = None) -> list[np.ndarray]:
    """Up to `count` polygons among rows of x0, y0, x1, y1. Each uses up the segments that it follows.

    With `clusters`, a contour belongs to one cluster, and the segments of others count mostly as gap.
    """
    lengths = np.hypot(*(ends[:, 2:] - ends[:, :2]).T)
    labels = np.zeros(len(ends), int) if clusters is None else np.unique(clusters, return_inverse=True)[1]
    _, left = np.unique(np.sort(ends.reshape(-1, 2, 2) @ [1, 1j]), axis=0, return_index=True)  # no copies
    left = np.sort(left[lengths[left] > 0])
    found: list[np.ndarray] = []
    while len(found) < count and len(left) > 1:
        mesh = Mesh.of(ends[left], step=float(np.median(lengths[left])) / 2)
        cycle = _best_of_clusters(mesh, labels[left])
        owner, length, area = mesh.owner[cycle], mesh.length[cycle], mesh.area[cycle].sum()
        if area <= 1e-6 * length.sum() ** 2 or (owner < 0).all():
            break
        found.append(_corners(mesh.points[mesh.tail[cycle]]))
        left = np.delete(left, owner[owner >= 0])
    return found


def _best_of_clusters(mesh: Mesh, labels: np.ndarray) -> np.ndarray:
    length, area = mesh.length, mesh.area
    best, most = np.empty(0, int), -np.inf
    for label in np.unique(labels):
        rate = np.append(np.where(labels == label, ON_SEGMENT, ON_OTHER_CLUSTER), 1.0)
        cost = length * rate[mesh.owner]
        cycle = mesh.best_cycle(area, cost)
        if (ratio := area[cycle].sum() / cost[cycle].sum()) > most:
            best, most = cycle, ratio
    return best


def _corners(vertices: np.ndarray) -> np.ndarray:
    """Without the points that lie along a straight side."""
    sides = (np.roll(vertices, -1, axis=0) - vertices) @ [1, 1j]
    return vertices[np.abs(np.angle(sides / np.roll(sides, 1))) > 1e-9]
