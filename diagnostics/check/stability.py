"""Can objects pile up for ever? Ruelle's stability asks for a B with energy >= -B n.

A pile is many near-copies of a few objects that attract one another. A hard core, however small, stops
it. Otherwise, what each further object adds to the energy shows where the pile is going.
"""

from collections.abc import Iterator

import numpy as np

import mppkit as mpp
from mppkit.diagnostics.check.context import Context, seeded_chain
from mppkit.diagnostics.check.report import CheckResult

SMALL_PILE, LARGE_PILE = (16, 32, 64, 128), (128, 256, 512, 1024)
_JITTER = 1e-6


def check_stability(context: Context) -> list[CheckResult]:
    model = context.scene.model
    tests = ["stability", "minimum"] if model.solver.mode == "cools" else ["stability"]
    if model.n is not None:
        return [
            CheckResult("model", test, "skipped", "n is fixed, so objects cannot pile up") for test in tests
        ]
    piles, faults, count = _Piles(context), dict[str, CheckResult](), 0
    judges = {"stability": piles.unstable, "minimum": piles.bottomless}
    for motif in piles.motifs():
        count += 1
        small = piles.costs(motif, SMALL_PILE)
        # Only a large pile tells a gain that never stops from one that saturates.
        for test in (test for test in tests if test not in faults and judges[test](small, motif)):
            if fault := judges[test](piles.costs(motif, LARGE_PILE), motif):
                faults[test] = fault
        if "stability" in faults:
            return [faults["stability"]]
    passed = {"stability": f"none of {count} piles gains ever faster", "minimum": "no pile gains for ever"}
    return [faults.get(test) or CheckResult("model", test, "ok", passed[test]) for test in tests]


def best_objects(context: Context, chain: mpp.Chain, count: int) -> np.ndarray:
    """Objects of low energy on their own, by a random search that narrows."""
    objects = context.anywhere(context.times(5000))
    for share in 0.3, 0.1, 0.1, 0.03, 0.03, 0:
        objects = objects[np.argsort(chain.energies(chain.adding(objects)), kind="stable")[: 10 * count]]
        if share:
            objects = np.concatenate([objects, context.shaken(objects.repeat(20), share)])
    return objects[::10]


class _Piles:
    def __init__(self, context: Context) -> None:
        self.context, self.terms = context, context.scene.model.energy
        self.chain = seeded_chain(context.bare(), context.random)
        self.empty = self.chain.storage.save()
        owners = [k for k, own in enumerate(context.scene.weights) for _ in own]
        self.owned = np.arange(len(self.terms))[:, None] == np.array(owners, int)
        self.interacting = np.array([not isinstance(term, mpp.UnaryTerm) for term in self.terms], bool)
        self.tempered = np.array([term.tempered for term in self.terms], bool)

    def by_term(self, statistics: np.ndarray) -> np.ndarray:
        """Each term's energy, along a new last axis."""
        return self.chain.energies(np.where(self.owned, statistics[..., None, :], 0), reference=True)

    def motifs(self) -> Iterator[np.ndarray]:
        """Groups of 1, 2, 4 and 8 objects, each grown by the candidate that it attracts the most."""
        context = self.context
        best, ordinary = (
            best_objects(context, self.chain, context.times(4)),
            context.anywhere(context.times(12)),
        )
        for number, seed in enumerate(np.concatenate([best, ordinary])):
            motif, heeded = np.array([seed]), self.interacting | (number < len(best))
            for size in range(1, 9):
                if size in (1, 2, 4, 8):
                    yield motif
                self.chain.storage.restore(self.empty)
                distances = context.length * context.random.random(500) ** (1 + number % 3)
                candidates = context.around(motif, distances)
                costs = self.by_term(self.chain.insert(motif).adding(candidates))
                allowed = np.isfinite(costs).all(1)
                if not allowed.any():
                    break
                motif = np.append(motif, candidates[allowed][costs[allowed][:, heeded].sum(1).argmin()])

    def costs(self, motif: np.ndarray, sizes: tuple[int, ...]) -> np.ndarray | None:
        """Each term's energy for one more object as the pile doubles. None if the pile is forbidden."""
        pile = self.context.shaken(np.tile(motif, 4 * sizes[-1] // len(motif)), _JITTER)
        self.chain.storage.restore(self.empty)
        totals = []
        for layer in np.split(pile, sizes)[:-1]:
            totals.append(self.by_term(np.array([*self.chain.insert(layer).statistics.values()])))
            if not len(layer) or not np.isfinite(totals[-1]).all():
                return None
        return np.diff(totals, axis=0) / np.diff(sizes)[:, None]

    def unstable(self, costs: np.ndarray | None, motif: np.ndarray) -> CheckResult | None:
        if costs is None:
            return None
        first, second, third = costs[:, self.interacting].sum(1)
        if not (third < 0 and third - second < min(0.9 * (second - first), 0.02 * third)):
            return None
        return CheckResult(
            self.context.label(self.terms[(costs[2] - costs[1]).argmin()]),
            "stability",
            "fault",
            f"the energy is unstable: in {self._pile(motif)}, each new object gains {-second:.3g} at first "
            f"and {-third:.3g} at twice the size. The model has no density; add a hard core, or fix n",
        )

    def bottomless(self, costs: np.ndarray | None, motif: np.ndarray) -> CheckResult | None:
        if costs is None:
            return None
        first, second, third = costs[:, self.tempered].sum(1)
        rise = max(third - second, 0.0)
        if not (third + 4 * rise < 0 and rise <= max(0.8 * (second - first), -1e-5 * third)):
            return None
        return CheckResult(
            self.context.label(self.terms[np.where(self.tempered, costs[2], np.inf).argmin()]),
            "minimum",
            "fault",
            f"the energy has no minimum: in {self._pile(motif)}, each new object still gains {-third:.3g}, "
            "so annealing stacks them. Add a hard core or a cost for overlap",
        )

    def _pile(self, motif: np.ndarray) -> str:
        company = f" and {len(motif) - 1} beside it" * (len(motif) > 1)
        return f"a pile of copies of {self.context.describe(motif[0])}{company}"
