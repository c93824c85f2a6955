"""Do a distribution's draws follow its density, a noise's its own, and the chain its parameters?"""

import math
from collections.abc import Iterator

import numpy as np

import mppkit as mpp
from mppkit.diagnostics.check.context import Context, seeded_chain
from mppkit.diagnostics.check.report import CheckResult
from mppkit.inference.updates import assign_from_prior
from mppkit.space import Mark, is_flat

LIMIT, BINS = 5.0, 20
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)


def check_distributions(context: Context) -> Iterator[CheckResult]:
    kinds = context.scene.model.object.record_layout.each_kind()
    marks: dict[str, Mark] = {}
    for label, kind in kinds.items():
        owner = f" of '{label}'" if len(kinds) > 1 else ""
        marks |= {f"mark '{name}'{owner}": law for name, law in kind.marks().items() if not is_flat(law)}
    for part, law in (
        marks | {f"prior of '{name}'": law for name, law in context.scene.priors.items()}
    ).items():
        yield _distribution(context, part, law)  # type: ignore[arg-type]


def _distribution(context: Context, part: str, law: mpp.Distribution) -> CheckResult:
    count = max(context.times(20_000), 2000)
    draws, (low, high) = law.sample(context.random, count), law.support()
    if not ((low <= draws) & (draws <= high)).all():
        return CheckResult(part, "law", "fault", f"it draws values outside its support, {low:g} to {high:g}")
    edges, chances = _bins(law)
    expected = count * chances
    found = np.histogram(draws, edges)[0]
    scores = np.append(
        (found - expected) / np.sqrt(expected + 1), (found - expected).sum() / math.sqrt(count)
    )
    if not (np.abs(scores) < LIMIT).all():
        k = np.nan_to_num(np.abs(scores[:-1]), nan=math.inf).argmax()
        message = (
            f"its draws and its density disagree: {found[k]} of {count:,} fall from {edges[k]:.4g} to "
            f"{edges[k + 1]:.4g}, not {expected[k]:.0f}. The density must be normalised"
        )
        return CheckResult(part, "law", "fault", message)
    return CheckResult(part, "law", "ok", f"{count:,} draws follow its density")


def _bins(law: mpp.Distribution) -> tuple[np.ndarray, np.ndarray]:
    """Their edges, and the probability of each by the density."""
    if law.is_discrete:
        values = np.arange(law.support()[0], law.support()[1] + 1)
        return np.append(values, values[-1] + 1) - 0.5, np.exp(np.vectorize(law.log_densities)(values))
    # The outer bins are left out, since a density may have no bound at its ends.
    edges = law.quantiles(np.linspace(0, 1, BINS + 3)[1:-1])
    halves = np.diff(edges) / 2
    places = edges[:-1, None] + halves[:, None] * (1 + _NODES)
    return edges, halves * (np.exp(np.vectorize(law.log_densities)(places)) @ _WEIGHTS)


def check_assignments(context: Context) -> Iterator[CheckResult]:
    """A chain that is given new values should agree with one that had them all along."""
    scene = context.scene
    chain, count = seeded_chain(context.bare(), context.random), context.times(10)
    objects = context.within(context.anywhere(3), context.length, 30)
    chain.insert(objects[~np.isnan(chain.adding(objects)).any(1)])
    for _ in range(count):
        assign_from_prior(chain)
        fresh = mpp.Chain(context.bare().with_values(chain.values))
        fresh.storage.hold(chain.objects, 0)
        for ours, theirs in zip(fresh.program.observations, chain.program.observations, strict=True):
            ours.unknowns[...] = theirs.unknowns
        fresh.storage.recompute()
        found, wanted = ([*own.statistics.values()] for own in (chain, fresh))
        owners = [
            term for term, weights in zip(scene.model.energy, scene.weights, strict=True) for _ in weights
        ]
        for k in np.flatnonzero(~np.isclose(found, wanted, rtol=1e-6, atol=1e-6, equal_nan=True))[:1]:
            message = f"it gives {found[k]:.7g} once its parameters have changed, but {wanted[k]:.7g} afresh"
            yield CheckResult(context.label(owners[k]), "parameters", "fault", message)
            return
    yield CheckResult("model", "parameters", "ok", f"the terms follow {count} draws from the priors")
