"""Do a distribution's draws follow its density, and does a chain follow its parameters?"""

import math
from collections.abc import Iterator

import numpy as np

import mppkit as mpp
from mppkit.diagnostics.check.context import Context, seeded_chain
from mppkit.diagnostics.check.report import CheckResult, Outcome
from mppkit.inference.updates import assign_from_prior
from mppkit.space import is_flat

TEST = "distribution"
LIMIT = 5.0
BINS = 20
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)


def check_distributions(context: Context) -> Iterator[CheckResult]:
    """Test the distribution of each mark that is not uniform, and each parameter's prior."""
    kinds = context.scene.model.object.record_layout.each_kind()
    for label, kind in kinds.items():
        owner = f" of '{label}'" if len(kinds) > 1 else ""
        for name, mark in kind.marks().items():
            if isinstance(mark, mpp.Distribution) and not is_flat(mark):
                yield CheckResult(f"mark '{name}'{owner}", TEST, *_judge(context, mark))
    for name, prior in context.scene.priors.items():
        yield CheckResult(f"prior of '{name}'", TEST, *_judge(context, prior))


def _judge(context: Context, distribution: mpp.Distribution) -> Outcome:
    count = max(context.times(20_000), 2000)
    draws = distribution.sample(context.random, count)
    low, high = distribution.support()
    if not ((low <= draws) & (draws <= high)).all():
        return "fault", f"it draws values outside its support, {low:g} to {high:g}"
    edges, chances = _bins(distribution)
    expected = count * chances
    found = np.histogram(draws, edges)[0]
    scores = np.abs(found - expected) / np.sqrt(expected + 1)
    total_score = abs((found - expected).sum()) / math.sqrt(count)
    if (scores < LIMIT).all() and total_score < LIMIT:
        return "ok", f"{count:,} draws follow its density"
    k = np.nan_to_num(scores, nan=math.inf).argmax()
    message = (
        f"its draws and its density disagree: {found[k]} of {count:,} fall from {edges[k]:.4g} to "
        f"{edges[k + 1]:.4g}, not {expected[k]:.0f}. The density must be normalised"
    )
    return "fault", message


def _bins(distribution: mpp.Distribution) -> tuple[np.ndarray, np.ndarray]:
    """Return the edges of some bins, and the probability that the density gives to each."""
    log_density = np.vectorize(distribution.log_densities)
    if distribution.is_discrete:
        low, high = distribution.support()
        values = np.arange(low, high + 1)
        return np.append(values, values[-1] + 1) - 0.5, np.exp(log_density(values))
    # The outer bins are left out, since a density may have no bound at its ends.
    edges = distribution.quantiles(np.linspace(0, 1, BINS + 3)[1:-1])
    halves = np.diff(edges) / 2
    places = edges[:-1, None] + halves[:, None] * (1 + _NODES)
    return edges, halves * (np.exp(log_density(places)) @ _WEIGHTS)


def check_assignments(context: Context) -> Iterator[CheckResult]:
    """A chain that is given new values should agree with one that had them all along."""
    scene = context.scene
    chain = seeded_chain(context.bare(), context.random)
    count = context.times(10)
    objects = context.within(context.anywhere(3), context.length, 30)
    chain.insert(objects[~np.isnan(chain.adding(objects)).any(1)])
    for _ in range(count):
        assign_from_prior(chain)
        fresh = mpp.Chain(context.bare().with_values(chain.values))
        fresh.storage.hold(chain.objects, 0)
        for ours, theirs in zip(fresh.program.observations, chain.program.observations, strict=True):
            ours.unknowns[...] = theirs.unknowns
        fresh.storage.recompute()
        found = list(chain.statistics.values())
        wanted = list(fresh.statistics.values())
        differs = ~np.isclose(found, wanted, rtol=1e-6, atol=1e-6, equal_nan=True)
        if differs.any():
            k = int(differs.argmax())
            owners = [term for term, own in zip(scene.model.energy, scene.weights, strict=True) for _ in own]
            message = f"it gives {found[k]:.7g} once its parameters have changed, but {wanted[k]:.7g} afresh"
            yield CheckResult(context.label(owners[k]), "parameters", "fault", message)
            return
    yield CheckResult("model", "parameters", "ok", f"the terms follow {count} draws from the priors")
