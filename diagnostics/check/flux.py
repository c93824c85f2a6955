"""Compiled: short runs of one kernel from exact Poisson samples, and what flows in them.

Every sum here changes sign when a move is reversed. For a correct kernel a run is as likely as the same
run backwards, so each row of sums is symmetric about zero, however short the runs or rare the moves.
"""

import math

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.compiler.primitives import per_axis, place, position, summed
from mppkit.engine.changes import begin, changed, commit, evaluate, set_costs
from mppkit.engine.grid import nearest_image
from mppkit.engine.move import CATEGORICAL, MOST_CHANGED, PERIODIC, Move
from mppkit.engine.step import accepts, in_range, log_odds, propose
from mppkit.engine.structs import ChainState
from mppkit.space.geometry import pixel, squared_distance, squared_gap

RATIO_LEVELS = 1e-3, 0.3, 1.0, 3.0
BINS = 8
OCTAVES = 10
GAPS = 4
RINGS = 4

# A row of sums has one block for the move as a whole, then one for each coordinate and each mark.
# These are the columns at which the groups of sums begin in the first block:
GROWTH = 0  # the change in the count
FROM_EMPTY = 1  # the same, for moves that involve every object
WHEN_FEW = 2  # the same, weighted by whether there are fewer objects than on average
RATIO = 3  # two for each of the RATIO_LEVELS
PLACE = 11  # the fine guide, the coarse guide and the image, where objects come and go
CROWD = 14  # the neighbours within each of the RINGS
HEADING = 18  # the direction that `move.onward` chose
DISTANCE = 19  # OCTAVES of distance for each role of the other object
BLOCK = DISTANCE + 3 * OCTAVES

# And these in the block of a coordinate or a mark:
MEAN = 0
DRIFT = 1  # the direction in which it changes
EDGE = 2  # one for each end of its range
HISTOGRAM = 4  # BINS over its range
GAP = HISTOGRAM + BINS  # GAPS of difference for each role of the other object

# The roles of the other object in a pair:
NEIGHBOUR = 0  # the nearest one that the move leaves alone
COMPANION = 1  # one that comes or goes together with it
PREDECESSOR = 2  # one that goes as it comes


def run(chain: ChainState, job: Bundle) -> float:
    """Make one short run from each of the job's counts, and add up its accepted moves in the job's sums."""
    move = chain.move
    set_costs(chain, 1.0)
    for trial in range(len(job.counts)):
        chain.steps[job.kernel] = job.factors[trial % len(job.factors)]
        _scatter(chain, job.counts[trial])
        row = job.sums[trial % len(job.sums)]
        for _ in range(job.steps):
            if move.n_stored + MOST_CHANGED >= len(move.objects):
                break
            chain.heading = 2 * move.integer(2) - 1
            log_ratio = propose(chain, job.kernel)
            if log_ratio == -math.inf or not in_range(move):
                continue
            job.proposed[move.n_removed, move.n_added] += 1
            if not math.isfinite(log_ratio):
                job.invalid[0] += 1
            if accepts(chain, job.kernel, log_ratio):
                job.accepted[move.n_removed, move.n_added] += 1
                _observe(move, job, row, log_odds(chain, log_ratio))
                commit(chain)
    return 0.0


def _scatter(chain: ChainState, count: int) -> None:
    """Replace the chain's objects by `count` from the reference process, less any outside the window."""
    move = chain.move
    for k in range(-move.n, count):  # removals while k is negative, and then additions
        begin(move)
        if k < 0:
            move.remove(move.objects[move.n_stored - 1])
        else:
            a = move.add()
            place(a, move.anywhere())
            move.draw_marks(a)
            if not move.settle(a):
                continue
        if move.n_observations:
            evaluate(chain, True)
        commit(chain)


def _observe(move: Move, job: Bundle, row: np.ndarray, log_ratio: float) -> None:
    """Add an accepted move to a row of sums."""
    growth = move.n_added - move.n_removed
    count = move.n_removed + move.n_added
    fewer = move.n + min(growth, 0)
    row[GROWTH] += growth
    if move.steered:
        row[HEADING] += move.heading
    if fewer <= min(move.n_added, move.n_removed):
        row[FROM_EMPTY] += growth
    row[WHEN_FEW] += growth * (-0.5 if fewer < job.mean else 0.5)
    for k in range(len(RATIO_LEVELS)):
        if abs(log_ratio) > RATIO_LEVELS[k]:
            row[RATIO + 2 * k] += math.copysign(1.0, log_ratio)
            row[RATIO + 2 * k + 1] += growth
    for j in range(count):
        slot, sign = changed(move, j)
        _observe_object(move, job, row, slot, sign)
        for i in range(j):
            other, other_sign = changed(move, i)
            if other_sign == sign:
                _observe_pair(move, job, row, slot, other, COMPANION, sign)
            else:
                _observe_pair(move, job, row, slot, other, PREDECESSOR, float(growth))


def _share(move: Move, slot: int, axis: int) -> float:
    """Return how far along its range a coordinate or a mark is: NaN if the object's kind lacks the mark."""
    if axis < move.dimensions:
        low, high = move.window.low[axis], move.window.high[axis]
        return (move.floats[slot, axis] - low) / (high - low)
    mark = move.marks[axis - move.dimensions]
    column = axis + 1  # the slot comes between the coordinates and the marks
    value = move.integers[slot, column] + 0.5 if mark.kind == CATEGORICAL else move.floats[slot, column]
    return (value - mark.low) / (mark.high - mark.low) if mark.high > mark.low else 0.5


def _bin(share: float, bins: int) -> int:
    return int(min(share * bins, bins - 1.0)) if share > 0.0 else 0


def _bin_along(x: float, low: float, high: float, bins: int) -> int:
    return _bin((x - low) / (high - low), bins)


def _observe_object(move: Move, job: Bundle, row: np.ndarray, slot: int, sign: float) -> None:
    for axis in range(move.dimensions + len(move.marks)):
        share = _share(move, slot, axis)
        block = BLOCK * (1 + axis)
        if math.isnan(share):
            continue
        row[block + MEAN] += sign * (share - 0.5)
        row[block + HISTOGRAM + _bin(share, BINS)] += sign
        if abs(share - 0.5) > 0.4999:
            row[block + EDGE + int(share > 0.5)] += sign
    at = position(move.objects[slot])
    cell = per_axis(_bin_along, at, move.window.low, move.window.high, len(job.map))
    job.map[cell] += sign
    row[PLACE] += sign * job.fine_guide[cell]
    row[PLACE + 1] += sign * job.coarse_guide[cell]
    row[PLACE + 2] += sign * (pixel(job.image, at) - job.image_mean)
    move.n_found = 0
    nearest = -1
    least = math.inf
    for b in move.near(at, math.sqrt(2.0) * job.spacing):
        square = squared_distance(b, at)
        for ring in range(RINGS):
            if square * (1 << ring) < 2 * job.spacing**2:
                row[CROWD + ring] += sign
        if square < least:
            nearest = b.slot
            least = square
    if nearest >= 0:
        _observe_pair(move, job, row, slot, nearest, NEIGHBOUR, sign)


def _offset(x: float, origin: float, side: float, periodic: bool) -> float:
    return (nearest_image(x, origin, side) if periodic else x) - origin


def _observe_pair(
    move: Move, job: Bundle, row: np.ndarray, slot: int, other: int, role: int, sign: float
) -> None:
    here = position(move.objects[slot])
    there = position(move.objects[other])
    grid = move.grid
    offset = per_axis(_offset, here, there, grid.sides, grid.periodic)
    distance = math.sqrt(summed(per_axis(squared_gap, offset, 0.0)))
    octave = _bin(math.log2(3.1 * job.length / distance) / OCTAVES, OCTAVES)
    row[DISTANCE + role * OCTAVES + octave] += sign
    for axis in range(move.dimensions + len(move.marks)):
        block = BLOCK * (1 + axis)
        gap = _share(move, slot, axis) - _share(move, other, axis)
        if math.isnan(gap):
            continue
        wraps = grid.periodic if axis < len(offset) else move.marks[axis - len(offset)].kind == PERIODIC
        if wraps:
            gap -= math.floor(gap + 0.5)
        if role == PREDECESSOR and abs(gap) > 1e-9 and abs(abs(gap) - 0.5) > 1e-9:
            row[block + DRIFT] += math.copysign(1.0, gap)
        size = abs(offset[axis]) / distance if axis < len(offset) else math.sqrt(abs(gap))
        row[block + GAP + role * GAPS + _bin(0.987 * size, GAPS)] += sign  # round gaps miss the bins' edges


def meaning(column: int, axes: list[str]) -> str:
    """Say in words what a column of the sums follows."""
    block, within = divmod(column, BLOCK)
    if block:
        name = f"'{axes[block - 1]}'"
        words = {
            MEAN: f"the values of {name}",
            DRIFT: f"the direction in which {name} moves",
            EDGE: f"the ends of the range of {name}",
            HISTOGRAM: f"the values of {name}",
            GAP: f"the differences in {name} between objects",
        }
    else:
        words = {
            GROWTH: "the count",
            RATIO: "the size of its ratio",
            PLACE: "where objects are",
            CROWD: "the number of neighbours",
            HEADING: "move.onward(), which must choose between a move and its reverse",
            DISTANCE: "the distances between objects",
        }
    return words[max(start for start in words if start <= within)]
