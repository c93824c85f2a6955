"""Compiled: rounds of replica exchange. A round is swaps and then each rung's proposals, rung 0's last.

So a run ends on the state that it recorded. Even and odd pairs swap in turn, which carries states fastest.
"""

import math
from typing import Any

from mppkit.compiler.primitives import call, like
from mppkit.engine.changes import weighted

UNSIGNED_INDICES = True


def behind(ladder: Any, log: Any) -> int:
    """The proposals that a rung has yet to make in this round."""
    return ladder.round * log.sweep // ladder.rounds - log.draw * log.sweep - log.done


def climb(ladder: Any, chain: Any) -> float:
    """Go on until rung 0's `stop`, the budget's end, or a chain that needs Python. Any `chain` will do."""
    while ladder.log.draw < ladder.log.stop and ladder.budget:
        if not behind(ladder, ladder.log):
            _swap(ladder, chain)
            ladder.round += 1
        for turn in range(1, len(ladder.logs) + 1):
            k = turn % len(ladder.logs)
            log = like(ladder.log, ladder.logs[k])
            log.budget = given = min(behind(ladder, log), ladder.budget)
            if given:
                call(ladder.run_entry, like(chain, ladder.chains[k]), ladder.logs[k])
            ladder.budget -= given - log.budget
            if behind(ladder, log):
                return 0.0
    return 0.0


def _energy(chain: Any) -> float:
    return weighted(chain.energy_weights, chain.statistics)


def _swap(ladder: Any, chain: Any) -> None:
    draw, chains, coldest = ladder.log.draw, ladder.chains, like(chain, ladder.chains[0])
    for k in range(len(chains) - 1):
        colder = 1 / ladder.temperatures[draw, k + 1] - 1 / ladder.temperatures[draw, k]
        odds = colder * (_energy(like(chain, chains[k + 1])) - _energy(like(chain, chains[k])))
        ladder.chances[k] = math.exp(min(odds, 0.0))
        ladder.swap_rates[draw, k] += ladder.chances[k] / ladder.rounds
    for k in range(ladder.round % 2, len(chains) - 1, 2):
        if coldest.move.uniform() < ladder.chances[k]:
            low, high = like(chain, chains[k]), like(chain, chains[k + 1])
            chains[k], chains[k + 1] = chains[k + 1], chains[k]
            # Step sizes and their tallies belong to the rung, not to the configuration.
            for j in range(len(low.steps)):
                low.steps[j], high.steps[j] = high.steps[j], low.steps[j]
                for i in range(len(low.tally)):
                    low.tally[i, j], high.tally[i, j] = high.tally[i, j], low.tally[i, j]
