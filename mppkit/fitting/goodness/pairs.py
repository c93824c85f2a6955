"""Edge-corrected sums over the pairs of points within a distance, by bins of that distance.

scipy's `KDTree` finds the pairs, a batch at a time. A compiled loop weighs each and adds it to its bin.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mppkit.loops import filling_loop

UNSIGNED_INDICES = True
BLOCK_SIZE = 2048  # points; a batch holds at most the square of this many pairs
SLOTS_PER_BIN = 16
MOST_WEIGHT = 100.0  # of a pair that could hardly have been seen


class EdgeWeights(NamedTuple):
    """What the edge correction needs to know of a window. Arrays have three axes, whatever the window has.

    Attributes:
        sides: those of the window's box. A side is huge along an axis that has no edge.
        ratios: for each shift by whole cells, the window's overlap with itself over that of its box.
        cells_per_unit: the resolution of `ratios` along x, y and z.
        isotropic: whether to use Ripley's isotropic correction instead of the translation correction.
    """

    sides: np.ndarray
    ratios: np.ndarray
    cells_per_unit: np.ndarray
    isotropic: bool


def close_pairs(positions: np.ndarray, reach: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield every unordered pair of the (n, axes) positions within `reach` once, as two arrays of indices.

    The points are cut into compact blocks, and each batch is from one block or two, which bounds the memory.
    """
    from scipy.spatial import KDTree

    if len(positions) <= BLOCK_SIZE:
        blocks = [np.arange(len(positions))]
    else:
        # A balanced tree halves its points again and again, so a power of 2 cuts it between its branches.
        n_blocks = 2 ** math.ceil(math.log2(len(positions) / BLOCK_SIZE))
        blocks = np.array_split(KDTree(positions, BLOCK_SIZE // 2).indices, n_blocks)
    trees = [KDTree(positions[block], balanced_tree=False) for block in blocks]
    lows = np.array([tree.mins for tree in trees])
    highs = np.array([tree.maxes for tree in trees])

    for k, (block, tree) in enumerate(zip(blocks, trees, strict=True)):
        within = tree.query_pairs(reach, output_type="ndarray")
        yield block[within[:, 0]], block[within[:, 1]]
        gaps = np.maximum(lows[:k] - tree.maxes, tree.mins - highs[:k])
        for other in np.flatnonzero((gaps <= reach).all(axis=1)):
            between = tree.sparse_distance_matrix(trees[other], reach, output_type="ndarray")
            yield block[between["i"]], blocks[other][between["j"]]


def pair_sums(
    positions: np.ndarray, firsts: np.ndarray, seconds: np.ndarray, edges: np.ndarray, weights: EdgeWeights
) -> np.ndarray:
    """The sum of firsts[i] seconds[j] times the edge correction, over the ordered pairs (i, j) in each bin.

    Args:
        positions: (n, axes), from the lowest corner of the window's box.
        firsts: each point's factor as the first of a pair.
        seconds: each point's factor as the second of a pair.
        edges: the rising upper edges of the bins. A pair at an edge belongs to the bin below it.
        weights: the edge correction.
    """
    points = np.zeros((len(positions), 5))
    points[:, : positions.shape[1]] = positions
    points[:, 3] = firsts
    points[:, 4] = seconds

    # A table of equal slots gives a distance's bin, or one just before it, faster than a binary search.
    slots_per_unit = float(SLOTS_PER_BIN * len(edges) / edges[-1])
    first_bins = np.bincount((edges * slots_per_unit + 1.01).astype(int)).cumsum()

    # The search reaches a little further than the last edge, so that its rounding decides nothing.
    # What it finds beyond that edge falls in an extra bin.
    limits = np.append(edges, math.inf)
    sums = np.zeros(len(limits))
    for left, right in close_pairs(positions, edges[-1] * (1 + 1e-9)):
        _add_pairs(points, left, right, limits, first_bins, slots_per_unit, *weights, sums)
    return sums[:-1]


@filling_loop
def _add_pairs(
    points: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    limits: np.ndarray,
    first_bins: np.ndarray,
    slots_per_unit: float,
    sides: np.ndarray,
    ratios: np.ndarray,
    cells_per_unit: np.ndarray,
    isotropic: bool,
    sums: np.ndarray,
) -> None:
    """Add each pair, in both orders, to `sums`. A row of `points` is x, y, z and the two factors."""
    per_x, per_y, per_z = 1 / sides[0], 1 / sides[1], 1 / sides[2]
    is_box = ratios.size == 1
    last_slot = len(first_bins) - 1.0
    for pair in range(len(left)):
        i, j = left[pair], right[pair]
        dx = points[j, 0] - points[i, 0]
        dy = points[j, 1] - points[i, 1]
        dz = points[j, 2] - points[i, 2]
        distance = math.sqrt(dx * dx + dy * dy + dz * dz)
        forward = points[i, 3] * points[j, 4]
        backward = points[j, 3] * points[i, 4]
        if isotropic:
            weight = forward * _isotropic_weight(points[i, 0], points[i, 1], distance, sides)
            weight += backward * _isotropic_weight(points[j, 0], points[j, 1], distance, sides)
        else:
            overlap = (1 - abs(dx) * per_x) * (1 - abs(dy) * per_y) * (1 - abs(dz) * per_z)
            weight = (forward + backward) / max(overlap, 1 / MOST_WEIGHT)
        if not is_box:  # negative shifts are at the array's end
            layer = round(dz * cells_per_unit[2]) % ratios.shape[0]
            row = round(dy * cells_per_unit[1]) % ratios.shape[1]
            column = round(dx * cells_per_unit[0]) % ratios.shape[2]
            weight /= ratios[layer, row, column]

        slot = int(min(distance * slots_per_unit, last_slot))
        index = first_bins[slot]
        while distance > limits[index]:
            index += 1
        sums[index] += weight


def _isotropic_weight(x: float, y: float, radius: float, sides: np.ndarray) -> float:
    """One over the share of the circle round (x, y) that lies in the box."""
    angle_outside = 0.0
    for to_vertical in (x, sides[0] - x):
        for to_horizontal in (y, sides[1] - y):
            in_quadrant = _angle_beyond(to_vertical, radius) + _angle_beyond(to_horizontal, radius)
            angle_outside += min(in_quadrant, math.pi / 2)
    return 1 / max(1 - angle_outside / (2 * math.pi), 1 / MOST_WEIGHT)


def _angle_beyond(gap: float, radius: float) -> float:
    """Half the angle of the arc of a circle that lies beyond a line, at this distance from its centre."""
    return math.acos(gap / radius) if gap < radius else 0.0
