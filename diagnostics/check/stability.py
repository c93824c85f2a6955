"""Can objects pile up for ever? `mppkit.stability` builds the piles, and this words what they show."""

import numpy as np

import mppkit as mpp
from mppkit.diagnostics.check.context import Context, seeded_chain
from mppkit.diagnostics.check.report import CheckResult
from mppkit.stability import SEEDS, Piles


def check_stability(context: Context) -> list[CheckResult]:
    """Test that the energy has a density and, if the solver anneals, that it has a minimum."""
    model = context.scene.model
    cools = model.solver.mode == "cools"
    tests = ["stability", "minimum"] if cools else ["stability"]
    if model.n is not None:
        return [
            CheckResult("model", test, "skipped", "n is fixed, so objects cannot pile up") for test in tests
        ]
    piles = Piles(context.scene, context.length, context.random)
    best = best_objects(context, seeded_chain(piles.scene, context.random), context.times(4))
    motifs = [
        *piles.motifs(best, np.ones(len(model.energy), bool)),
        *piles.motifs(context.anywhere(context.times(SEEDS)), piles.interacting),
    ]
    stability = _stability(context, piles, motifs)
    if cools and stability.status == "ok":
        return [stability, _minimum(context, piles, motifs)]
    return [stability]


def best_objects(context: Context, chain: mpp.Chain, count: int) -> np.ndarray:
    """Find objects that have a low energy on their own, by a random search that narrows."""
    objects = context.anywhere(context.times(5000))
    for share in 0.3, 0.1, 0.1, 0.03, 0.03, 0:
        energies = chain.energies(chain.adding(objects))
        objects = objects[np.argsort(energies, kind="stable")[: 10 * count]]
        if share:
            objects = np.concatenate([objects, context.shaken(objects.repeat(20), share)])
    return objects[::10]


def _stability(context: Context, piles: Piles, motifs: list[np.ndarray]) -> CheckResult:
    for motif in motifs:
        costs = piles.judged(motif, piles.unstable)
        if costs is not None:
            _, second, third = costs[:, piles.interacting].sum(1)
            return CheckResult(
                context.label(context.scene.model.energy[(costs[2] - costs[1]).argmin()]),
                "stability",
                "fault",
                f"the energy is unstable: in {_pile(context, motif)}, each new object gains {-second:.3g} at "
                f"first and {-third:.3g} at twice the size. The model has no density; "
                "add a hard core, or fix n",
            )
    message = f"objects do not pile up without limit, in any of {len(motifs)} dense arrangements"
    return CheckResult("model", "stability", "ok", message)


def _minimum(context: Context, piles: Piles, motifs: list[np.ndarray]) -> CheckResult:
    terms = context.scene.model.energy
    tempered = np.array([term.tempered for term in terms], bool)

    def bottomless(costs: np.ndarray) -> bool:
        first, second, third = costs[:, tempered].sum(1)
        rise = max(third - second, 0.0)
        return third + 4 * rise < 0 and rise <= max(0.8 * (second - first), -1e-5 * third)

    for motif in motifs:
        costs = piles.judged(motif, bottomless)
        if costs is not None:
            return CheckResult(
                context.label(terms[np.where(tempered, costs[2], np.inf).argmin()]),
                "minimum",
                "fault",
                f"the energy has no minimum: in {_pile(context, motif)}, each new object still gains "
                f"{-costs[2, tempered].sum():.3g}, so annealing stacks them. "
                "Add a hard core or a cost for overlap",
            )
    return CheckResult("model", "minimum", "ok", "no pile gains for ever")


def _pile(context: Context, motif: np.ndarray) -> str:
    text = f"a pile of copies of {context.describe(motif[0])}"
    if len(motif) > 1:
        text += f" and {len(motif) - 1} beside it"
    return text
