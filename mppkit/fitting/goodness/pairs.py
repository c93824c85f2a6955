"""Edge-corrected sums over the pairs of points within a distance, by bins of that distance.

scipy's `KDTree` cuts the points into small blocks and finds the blocks that are near each other. A compiled
loop then weighs their pairs. That is several times as fast as listing every pair of points with the tree.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mppkit.loops import fast_loop

BLOCK_SIZE = 16  # points, at most
BLOCKS_AT_ONCE = 512  # whose neighbours are listed together, which bounds the memory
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


class _Bins(NamedTuple):
    """Distances up to each of the `limits`. The last is huge, and takes the pairs that are out of reach.

    A table of equal slots gives a distance's bin, or one just before it, faster than a binary search.
    """

    limits: np.ndarray
    first_bins: np.ndarray
    slots_per_unit: float


def _blocks(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An order in which the points form compact blocks, and the places in it at which to cut them."""
    from scipy.spatial import KDTree

    # A balanced tree halves its points again and again, so halving its order cuts it between its branches.
    cuts = np.array([0, len(positions)])
    while np.diff(cuts).max() > BLOCK_SIZE:
        cuts = np.union1d(cuts, (cuts[:-1] + cuts[1:]) // 2)
    return KDTree(positions, BLOCK_SIZE).indices, cuts


def _near_blocks(
    positions: np.ndarray, cuts: np.ndarray, reach: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each unordered pair of blocks that may have points within reach, sorted by the first block."""
    from scipy.spatial import KDTree

    lows = np.minimum.reduceat(positions, cuts[:-1])
    highs = np.maximum.reduceat(positions, cuts[:-1])
    centres = (lows + highs) / 2
    radii = np.linalg.norm(highs - lows, axis=1) / 2

    # Each block looks for those that are no larger, so that a few wide ones do not widen every search.
    by_size = np.argsort(radii)
    ranks = np.argsort(by_size)
    tree = KDTree(centres)
    for start in range(0, len(centres), BLOCKS_AT_ONCE):
        blocks = by_size[start : start + BLOCKS_AT_ONCE]
        furthest = reach + 2 * radii[blocks].max()
        found = KDTree(centres[blocks]).sparse_distance_matrix(tree, furthest, output_type="ndarray")
        larger = blocks[found["i"]]
        smaller = found["j"]
        is_needed = (ranks[smaller] < ranks[larger]) & (found["v"] <= reach + radii[larger] + radii[smaller])
        # Each block is also paired with itself, and that pair comes first.
        firsts = np.append(blocks, larger[is_needed])
        seconds = np.append(blocks, smaller[is_needed])
        order = np.argsort(firsts, kind="stable")
        yield firsts[order], seconds[order]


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
    if len(positions) < 2:
        return np.zeros(len(edges))
    order, cuts = _blocks(positions)
    points = np.zeros((5, len(positions)))
    points[: positions.shape[1]] = positions[order].T
    points[3] = firsts[order]
    points[4] = seconds[order]

    slots_per_unit = float(SLOTS_PER_BIN * len(edges) / edges[-1])
    first_bins = np.bincount((edges * slots_per_unit + 1.01).astype(int)).cumsum(dtype=np.uint64)
    bins = _Bins(np.append(edges, 1e300), first_bins, slots_per_unit)

    sums = np.zeros(len(bins.limits))
    reach = edges[-1] * (1 + 1e-9)  # so that the search's rounding decides nothing
    for left, right in _near_blocks(positions[order], cuts, reach):
        _add_blocks(points, cuts, left, right, weights, bins, sums)
    return sums[:-1]


@fast_loop
def _add_blocks(
    points: np.ndarray,
    cuts: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    correction: EdgeWeights,
    bins: _Bins,
    sums: np.ndarray,
) -> None:
    """Add the pairs between each `left` block and its `right` ones. `points` has x, y, z and both factors."""
    near = np.empty_like(points)
    distances = np.empty(points.shape[1])
    weights = np.empty(points.shape[1])
    count = 0
    for pair, block in enumerate(left):
        for j in range(cuts[right[pair]], cuts[right[pair] + 1]):
            for row in range(len(points)):
                near[row, count] = points[row, j]
            count += 1
        if pair + 1 < len(left) and left[pair + 1] == block:
            continue
        for i in range(cuts[block + 1] - cuts[block]):  # the block's own points lead the list
            _weigh(near, i, count, correction, distances, weights)
            _add_to_bins(distances[: count - i - 1], weights, bins, sums)
        count = 0


@fast_loop
def _weigh(
    near: np.ndarray, i: int, count: int, correction: EdgeWeights, distances: np.ndarray, weights: np.ndarray
) -> None:
    """Find the distance from point i to each later one, and that pair's weight in both orders together."""
    x, y, z, first, second = near[:, i]
    xs, ys, zs = near[0, i + 1 : count], near[1, i + 1 : count], near[2, i + 1 : count]
    firsts, seconds = near[3, i + 1 : count], near[4, i + 1 : count]
    sides = correction.sides
    per_x, per_y, per_z = 1 / sides[0], 1 / sides[1], 1 / sides[2]
    for j in range(len(xs)):  # this loop has no branch, so that it is vectorised
        dx, dy, dz = xs[j] - x, ys[j] - y, zs[j] - z
        distances[j] = math.sqrt(dx * dx + dy * dy + dz * dz)
        overlap = (1 - abs(dx) * per_x) * (1 - abs(dy) * per_y) * (1 - abs(dz) * per_z)
        weights[j] = (first * seconds[j] + firsts[j] * second) / max(overlap, 1 / MOST_WEIGHT)
    if correction.isotropic:
        for j in range(len(xs)):
            weights[j] = first * seconds[j] * _isotropic_weight(x, y, distances[j], sides)
            weights[j] += firsts[j] * second * _isotropic_weight(xs[j], ys[j], distances[j], sides)
    ratios, cells = correction.ratios, correction.cells_per_unit
    if ratios.size > 1:
        for j in range(len(xs)):  # negative shifts are at the array's end
            layer = round((zs[j] - z) * cells[2]) % ratios.shape[0]
            row = round((ys[j] - y) * cells[1]) % ratios.shape[1]
            column = round((xs[j] - x) * cells[0]) % ratios.shape[2]
            weights[j] /= ratios[layer, row, column]


@fast_loop
def _add_to_bins(distances: np.ndarray, weights: np.ndarray, bins: _Bins, sums: np.ndarray) -> None:
    limits, first_bins, slots_per_unit = bins
    last_slot = len(first_bins) - 1.0
    for j in range(len(distances)):
        index = first_bins[np.uint64(min(distances[j] * slots_per_unit, last_slot))]
        while distances[j] > limits[index]:
            index += np.uint64(1)
        sums[index] += weights[j]


@fast_loop
def _isotropic_weight(x: float, y: float, radius: float, sides: np.ndarray) -> float:
    """One over the share of the circle round (x, y) that lies in the box."""
    angle_outside = 0.0
    for to_vertical in (x, sides[0] - x):
        for to_horizontal in (y, sides[1] - y):
            in_quadrant = _angle_beyond(to_vertical, radius) + _angle_beyond(to_horizontal, radius)
            angle_outside += min(in_quadrant, math.pi / 2)
    return 1 / max(1 - angle_outside / (2 * math.pi), 1 / MOST_WEIGHT)


@fast_loop
def _angle_beyond(gap: float, radius: float) -> float:
    """Half the angle of the arc of a circle that lies beyond a line, at this distance from its centre."""
    return math.acos(gap / radius) if gap < radius else 0.0
