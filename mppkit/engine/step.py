"""Compiled: the one Metropolis-Hastings-Green step, and the loop that records draws."""

import math

import numpy as np

from mppkit.compiler.primitives import call, per_axis, position, summed
from mppkit.engine.changes import begin, changed, commit, evaluate, forget, set_costs, weighted
from mppkit.engine.effort import is_worth_trying, learn, note
from mppkit.engine.move import MOST_CHANGED, Move, varying_log_density
from mppkit.engine.structs import ChainState, Plan
from mppkit.space.geometry import squared_gap

UNSIGNED_INDICES = True
PROPOSED, TRIED, ACCEPTED = range(3)
TARGET_ACCEPTANCE = 0.3
STEP_RANGE = 0.01, 100.0
_LOG_2 = math.log(2.0)


def step(chain: ChainState) -> None:
    """Make one proposal, and accept or reject it."""
    move = chain.move
    kernel = _choose_kernel(chain)
    chain.tally[PROPOSED, kernel] += 1
    log_ratio = propose(chain, kernel)
    is_accepted = False
    if log_ratio != -math.inf and is_worth_trying(chain.effort, move, kernel):
        is_accepted = accepts(chain, kernel, log_ratio)
        note(chain.effort, move, kernel, is_accepted)
    if is_accepted:
        chain.tally[ACCEPTED, kernel] += 1
        commit(chain)
    elif move.steered:
        chain.heading = -chain.heading


def _choose_kernel(chain: ChainState) -> int:
    kernel = 0
    if len(chain.kernels) > 1:
        choice = chain.move.uniform()
        for k in range(len(chain.kernels) - 1):
            kernel += choice >= chain.cumulative[k]  # a sum, since the processor could not predict a branch
    return kernel


def propose(chain: ChainState, kernel: int) -> float:
    """Let a kernel build a move, and return its log ratio: minus infinity if it has none to offer."""
    move = chain.move
    begin(move)
    move.step = chain.steps[kernel]
    move.heading = chain.heading
    log_ratio = call(chain.kernels[kernel].entry, move, chain.kernels[kernel].part)
    if move.void or move.n_added + move.n_removed == 0:
        return -math.inf
    return log_ratio


def accepts(chain: ChainState, kernel: int, log_ratio: float) -> bool:
    """Evaluate the proposed move and decide. One that is accepted has yet to be committed."""
    move = chain.move
    if chain.fixed_count and move.n_added != move.n_removed:
        return False
    if not math.isfinite(log_ratio):
        if log_ratio != -math.inf:
            chain.n_invalid += 1
        return False
    chain.tally[TRIED, kernel] += 1
    if not in_range(move):
        return False
    u = move.uniform()
    if not evaluate(chain, False):
        return False
    odds = log_odds(chain, log_ratio)
    if math.isfinite(odds):
        if _log_is_below(u, odds):
            return True
    elif odds != -math.inf:
        chain.n_invalid += 1
    forget(chain)
    return False


def in_range(move: Move) -> bool:
    """Settle the new objects, and say whether all are in range."""
    slot = move.n_stored
    end = move.n_stored + move.n_added
    while slot < end and move.settle(move.objects[slot]):
        slot += 1
    return slot == end


def log_odds(chain: ChainState, log_ratio: float) -> float:
    """The log of an evaluated move's acceptance ratio."""
    move = chain.move
    marks = (move.n_added - move.n_removed) * move.flat_log_density
    if len(move.varying_marks):
        for j in range(move.n_removed + move.n_added):
            slot, sign = changed(move, j)
            marks += sign * varying_log_density(move, slot)
    return log_ratio + marks - weighted(chain.costs, chain.change)


def _log_is_below(u: float, level: float) -> bool:
    """Exactly log(u) < level. A float's bits give its logarithm to within 0.06, which mostly settles it."""
    rough = np.float64(u).view(np.int64) * (_LOG_2 * 2.0**-52) + (0.03 - 1023.0 * _LOG_2)
    is_close = abs(rough - level) < 0.031
    return (math.log(u) if is_close else rough) < level


def run(chain: ChainState, plan: Plan) -> float:
    """Make up to `plan.budget` proposals, recording a draw after each sweep, until draw `plan.stop`.

    Returns early when the storage is full or the objects are too crowded. It can stop anywhere and go on
    to the same result.
    """
    move = chain.move
    while plan.draw < plan.stop:
        set_costs(chain, plan.temperatures[plan.draw])
        while plan.done < plan.sweep:
            is_full = move.n_stored + MOST_CHANGED >= len(move.objects)
            if plan.budget == 0 or is_full or chain.crowd > chain.most_crowded:
                return 0.0
            step(chain)
            plan.done += 1
            plan.budget -= 1
        plan.done = 0
        is_tuning = plan.draw < plan.tune
        if len(plan.rows):
            _record(chain, plan)
        if len(plan.rows) or is_tuning:
            _close_sweep(chain, is_tuning)
            chain.effort.is_learning[0] = len(chain.effort.counts) > 0 and plan.draw + 1 < plan.tune
        plan.draw += 1
    return 0.0


def _record(chain: ChainState, plan: Plan) -> None:
    """Fill one row: count, energy, log density, the statistics, acceptance by kernel, and the probes."""
    move = chain.move
    row = plan.rows[plan.draw]
    row[0] = move.n
    row[1] = weighted(chain.energy_weights, chain.statistics)
    row[2] = -weighted(chain.costs, chain.statistics)
    column = 3
    for k in range(len(chain.statistics)):
        row[column + k] = chain.statistics[k]
    column += len(chain.statistics)
    for k in range(len(chain.kernels)):
        row[column + k] = chain.tally[ACCEPTED, k] / max(chain.tally[PROPOSED, k], 1)
    column += len(chain.kernels)
    n_probes = len(plan.probes)
    for k in range(n_probes):
        if len(move.probed):  # the middle one of each of as many equal stretches
            row[column + k] = move.probed[(2 * k + 1) * len(move.probed) // (2 * n_probes)]
        else:
            row[column + k] = _distance_to_nearest(move, plan.probes[k], plan.diagonal)


def _distance_to_nearest(move: Move, probe: np.ndarray, longest: float) -> float:
    nearest = longest**2
    for slot in range(move.n_fixed, move.n_stored):
        nearest = min(nearest, summed(per_axis(squared_gap, position(move.objects[slot]), probe)))
    return math.sqrt(nearest)


def _close_sweep(chain: ChainState, tuning: bool) -> None:
    """Clear the tallies. While tuning, first move each kernel's step towards the target acceptance."""
    for k in range(len(chain.kernels)):
        tried = chain.tally[TRIED, k]
        if tuning:
            learn(chain.effort, k, (chain.tally[ACCEPTED, k] + 0.1) / (tried + 1))
            surplus = (chain.tally[ACCEPTED, k] - TARGET_ACCEPTANCE * tried) / (tried + 30)
            chain.steps[k] = min(max(chain.steps[k] * math.exp(surplus), STEP_RANGE[0]), STEP_RANGE[1])
        chain.tally[PROPOSED, k] = chain.tally[TRIED, k] = chain.tally[ACCEPTED, k] = 0
