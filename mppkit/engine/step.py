"""Compiled: the one Metropolis-Hastings-Green step, and the loop that records draws."""

import math
from typing import Any

import numpy as np

from mppkit.compiler.primitives import call, per_axis, position, summed
from mppkit.engine.changes import begin, changed, commit, evaluate, forget, set_costs, weighted
from mppkit.engine.effort import is_worth_trying, learn, note
from mppkit.engine.move import MOST_CHANGED, log_density_of_laws
from mppkit.space.geometry import squared_gap

UNSIGNED_INDICES = True
PROPOSED, TRIED, ACCEPTED = range(3)
TARGET_ACCEPTANCE = 0.3
STEP_RANGE = 0.01, 100.0


def step(chain: Any) -> None:
    move, kernel = chain.move, 0
    if len(chain.kernels) > 1:
        choice = move.uniform()
        for k in range(len(chain.kernels) - 1):
            kernel += choice >= chain.cumulative[k]
    chain.tally[PROPOSED, kernel] += 1
    log_ratio = propose(chain, kernel)
    is_tried = log_ratio != -math.inf and is_worth_trying(chain.effort, move, kernel)
    is_accepted = is_tried and accepts(chain, kernel, log_ratio)
    if is_tried:
        note(chain.effort, move, kernel, is_accepted)
    if is_accepted:
        chain.tally[ACCEPTED, kernel] += 1
        commit(chain)
    elif move.steered:
        chain.heading = -chain.heading


def propose(chain: Any, kernel: int) -> float:
    """Let a kernel build a move, and return its log ratio: minus infinity if it has none to offer."""
    move = chain.move
    begin(move)
    move.step, move.heading = chain.steps[kernel], chain.heading
    log_ratio = call(chain.kernels[kernel].entry, move, chain.kernels[kernel].part)
    return -math.inf if move.void or move.n_added + move.n_removed == 0 else log_ratio


def accepts(chain: Any, kernel: int, log_ratio: float) -> bool:
    move = chain.move
    if chain.fixed_count and move.n_added != move.n_removed:
        return False
    if not math.isfinite(log_ratio):
        chain.n_invalid += log_ratio != -math.inf
        return False
    chain.tally[TRIED, kernel] += 1
    if not in_range(move):
        return False
    u = move.uniform()
    if not evaluate(chain, False):
        return False
    odds = log_odds(chain, log_ratio)
    if not math.isfinite(odds):
        chain.n_invalid += not odds < 0.0
    elif _log_is_below(u, odds):
        return True
    forget(chain)
    return False


def in_range(move: Any) -> bool:
    slot, end = move.n_stored, move.n_stored + move.n_added
    while slot < end and move.settle(move.objects[slot]):
        slot += 1
    return slot == end


def log_odds(chain: Any, log_ratio: float) -> float:
    """The log of an evaluated move's acceptance ratio."""
    move = chain.move
    marks = (move.n_added - move.n_removed) * move.flat_log_density
    for j in range(move.n_removed + move.n_added if len(move.laws) else 0):
        slot, sign = changed(move, j)
        marks += sign * log_density_of_laws(move, slot)
    return log_ratio + marks - weighted(chain.costs, chain.change)


def _log_is_below(u: float, level: float) -> bool:
    """Exactly log(u) < level. A float's bits give its logarithm to within 0.06, which mostly settles it."""
    rough = np.float64(u).view(np.int64) * (math.log(2.0) * 2.0**-52) + (0.03 - 1023.0 * math.log(2.0))
    return (math.log(u) if abs(rough - level) < 0.031 else rough) < level


def run(chain: Any, log: Any) -> float:
    """Make up to `log.budget` proposals, recording a draw after each sweep, until draw `log.stop`.

    Returns early when the storage is full or the objects are too crowded. It can stop anywhere and go on
    to the same result.
    """
    move = chain.move
    while log.draw < log.stop:
        set_costs(chain, log.temperatures[log.draw])
        while log.done < log.sweep:
            full = move.n_stored + MOST_CHANGED >= len(move.objects)
            if log.budget == 0 or full or chain.crowd > chain.most_crowded:
                return 0.0
            step(chain)
            log.done += 1
            log.budget -= 1
        log.done = 0
        if len(log.rows):
            _record(chain, log)
        if len(log.rows) or log.draw < log.tune:
            _close_sweep(chain, log.draw < log.tune)
            chain.effort.is_learning[0] = len(chain.effort.counts) > 0 and log.draw + 1 < log.tune
        log.draw += 1
    return 0.0


def _record(chain: Any, log: Any) -> None:
    """One row: count, energy, log density, the statistics, acceptance by kernel, and the probes."""
    row, move = log.rows[log.draw], chain.move
    row[0] = move.n
    row[1] = weighted(chain.energy_weights, chain.statistics)
    row[2] = -weighted(chain.costs, chain.statistics)
    place = 3
    for k in range(len(chain.statistics)):
        row[place + k] = chain.statistics[k]
    place += len(chain.statistics)
    for k in range(len(chain.kernels)):
        row[place + k] = chain.tally[ACCEPTED, k] / max(chain.tally[PROPOSED, k], 1)
    place += len(chain.kernels)
    for k in range(len(log.probes)):
        if len(move.probed):
            row[place + k] = move.probed[(2 * k + 1) * len(move.probed) // (2 * len(log.probes))]
        else:
            row[place + k] = _distance_to_nearest(move, log.probes[k], log.diagonal)


def _distance_to_nearest(move: Any, probe: np.ndarray, longest: float) -> float:
    nearest = longest**2
    for slot in range(move.n_fixed, move.n_stored):
        nearest = min(nearest, summed(per_axis(squared_gap, position(move.objects[slot]), probe)))
    return math.sqrt(nearest)


def _close_sweep(chain: Any, tuning: bool) -> None:
    for k in range(len(chain.kernels)):
        tried = chain.tally[TRIED, k]
        if tuning:
            learn(chain.effort, k, (chain.tally[ACCEPTED, k] + 0.1) / (tried + 1))
            surplus = (chain.tally[ACCEPTED, k] - TARGET_ACCEPTANCE * tried) / (tried + 30)
            chain.steps[k] = min(max(chain.steps[k] * math.exp(surplus), STEP_RANGE[0]), STEP_RANGE[1])
        chain.tally[PROPOSED, k] = chain.tally[TRIED, k] = chain.tally[ACCEPTED, k] = 0
