"""Compiled: the one Metropolis-Hastings-Green step, and the loop that records draws."""

import math
from typing import Any

import numpy as np

from mppkit.compiler.primitives import call
from mppkit.engine.changes import begin, commit, evaluate, forget, weighted
from mppkit.engine.move import MOST_CHANGED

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
    begin(move)
    move.step, move.heading = chain.steps[kernel], chain.heading
    log_ratio = call(chain.kernels[kernel].entry, move, chain.kernels[kernel].part)
    if _accepts(chain, kernel, log_ratio):
        chain.tally[ACCEPTED, kernel] += 1
        commit(chain)
    elif move.steered:
        chain.heading = -chain.heading


def _accepts(chain: Any, kernel: int, log_ratio: float) -> bool:
    move = chain.move
    growth = move.n_added - move.n_removed
    if move.void or move.n_added + move.n_removed == 0 or (chain.fixed_count and growth != 0):
        return False
    if not math.isfinite(log_ratio):
        chain.n_invalid += log_ratio != -math.inf
        return False
    chain.tally[TRIED, kernel] += 1
    for slot in range(move.n_stored, move.n_stored + move.n_added):
        if not move.settle(move.objects[slot]):
            return False
    u = move.uniform()
    if not evaluate(chain, False):
        return False
    cost = weighted(chain.costs, chain.change)
    if not math.isfinite(cost):
        chain.n_invalid += not cost > 0.0
    elif _log_is_below(u, log_ratio + growth * move.mark_log_density - cost):
        return True
    forget(chain)
    return False


def _log_is_below(u: float, level: float) -> bool:
    """Exactly log(u) < level. A float's bits give its logarithm to within 0.06, which mostly settles it."""
    rough = np.float64(u).view(np.int64) * (math.log(2.0) * 2.0**-52) + (0.03 - 1023.0 * math.log(2.0))
    return (math.log(u) if abs(rough - level) < 0.031 else rough) < level


def _set_costs(chain: Any) -> None:
    for k in range(len(chain.costs)):
        chain.costs[k] = chain.energy_weights[k] / chain.temperature + chain.reference_weights[k]


def run(chain: Any, log: Any) -> float:
    """Make up to `log.budget` proposals, recording a draw after each sweep, until draw `log.stop`.

    Returns early when the storage is full or the objects are too crowded. It can stop anywhere and go on
    to the same result.
    """
    move = chain.move
    while log.draw < log.stop:
        chain.temperature = log.temperatures[log.draw]
        _set_costs(chain)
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
        log.draw += 1
    return 0.0


def _record(chain: Any, log: Any) -> None:
    """One row: count, energy, log density, the statistics, acceptance by kernel, distances to the probes."""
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
        x, y, nearest = log.probes[k, 0], log.probes[k, 1], log.diagonal**2
        for slot in range(move.n_fixed, move.n_stored):
            nearest = min(nearest, (move.objects[slot].x - x) ** 2 + (move.objects[slot].y - y) ** 2)
        row[place + k] = math.sqrt(nearest)


def _close_sweep(chain: Any, tuning: bool) -> None:
    for k in range(len(chain.kernels)):
        tried = chain.tally[TRIED, k]
        if tuning:
            surplus = (chain.tally[ACCEPTED, k] - TARGET_ACCEPTANCE * tried) / (tried + 30)
            chain.steps[k] = min(max(chain.steps[k] * math.exp(surplus), STEP_RANGE[0]), STEP_RANGE[1])
        chain.tally[PROPOSED, k] = chain.tally[TRIED, k] = chain.tally[ACCEPTED, k] = 0
