"""Compiled: rounds of replica exchange. A round is swaps and then each rung's proposals, rung 0's last.

So a run ends on the state that it recorded. Even and odd pairs swap in turn, which carries states fastest.
The solver makes the `ladder`, which holds the addresses of each rung's chain and plan.
"""

import math

from mppkit.compiler.bundle import Bundle
from mppkit.compiler.primitives import call, like
from mppkit.engine.changes import weighted
from mppkit.engine.structs import ChainState, Plan

UNSIGNED_INDICES = True


def behind(ladder: Bundle, plan: Plan) -> int:
    """The proposals that a rung has yet to make in this round."""
    due = ladder.round * plan.sweep // ladder.rounds
    return due - plan.draw * plan.sweep - plan.done


def climb(ladder: Bundle, chain: ChainState) -> float:
    """Go on until rung 0's `stop`, the budget's end, or a chain that needs Python.

    `chain` gives only the chains' type, so any of them will do.
    """
    while ladder.log.draw < ladder.log.stop and ladder.budget:
        if not behind(ladder, ladder.log):
            _swap(ladder, chain)
            ladder.round += 1
        for turn in range(1, len(ladder.logs) + 1):
            rung = turn % len(ladder.logs)
            plan = like(ladder.log, ladder.logs[rung])
            given = min(behind(ladder, plan), ladder.budget)
            plan.budget = given
            if given:
                call(ladder.run_entry, like(chain, ladder.chains[rung]), ladder.logs[rung])
            ladder.budget -= given - plan.budget
            if behind(ladder, plan):
                return 0.0
    return 0.0


def _energy(chain: ChainState) -> float:
    return weighted(chain.energy_weights, chain.statistics)


def _swap(ladder: Bundle, chain: ChainState) -> None:
    """Note every pair's chance of a swap, and try those of every other pair."""
    draw = ladder.log.draw
    chains = ladder.chains
    for k in range(len(chains) - 1):
        inverse_temperature_gap = 1 / ladder.temperatures[draw, k + 1] - 1 / ladder.temperatures[draw, k]
        energy_gap = _energy(like(chain, chains[k + 1])) - _energy(like(chain, chains[k]))
        ladder.chances[k] = math.exp(min(inverse_temperature_gap * energy_gap, 0.0))
        ladder.swap_rates[draw, k] += ladder.chances[k] / ladder.rounds

    coldest = like(chain, chains[0])
    for k in range(ladder.round % 2, len(chains) - 1, 2):
        if coldest.move.uniform() < ladder.chances[k]:
            _swap_tuning(like(chain, chains[k]), like(chain, chains[k + 1]))
            chains[k], chains[k + 1] = chains[k + 1], chains[k]


def _swap_tuning(low: ChainState, high: ChainState) -> None:
    """Step sizes and their tallies belong to the rung, not to the configuration."""
    for kernel in range(len(low.steps)):
        low.steps[kernel], high.steps[kernel] = high.steps[kernel], low.steps[kernel]
        for row in range(len(low.tally)):
            low.tally[row, kernel], high.tally[row, kernel] = high.tally[row, kernel], low.tally[row, kernel]
