"""Is a likelihood a function of the objects alone, and the same when compiled as in Python?"""

import math
from collections.abc import Iterator

import numpy as np

import mppkit as mpp
from mppkit.diagnostics.check.context import Context, seeded_chain
from mppkit.diagnostics.check.report import CheckResult
from mppkit.inference.constant import prior_of

TRIALS = 30
PROPOSALS = 200  # between two trials


def check_likelihood(context: Context, term: mpp.Likelihood) -> Iterator[CheckResult]:
    """Test a likelihood on objects that are drawn from the prior."""
    part = context.label(term)
    count = context.times(TRIALS)
    prior = seeded_chain(prior_of(context.scene), context.random).begin()
    chain = seeded_chain(context.bare(energy=(term.replace(weight=1),)), context.random)
    (state,) = chain.program.observations
    n_finite = 0
    for _ in range(count):
        objects = np.concatenate([prior.fixed, prior.advance(PROPOSALS).objects])
        chain.storage.hold(objects, 0)
        found = -chain.storage.state.statistics[0]
        with np.errstate(all="ignore"):
            once, again = (state.in_python(term.statistic, objects).sum() for _ in range(2))  # type: ignore[attr-defined]
        fault = _fault(found, once, again, len(objects))
        if fault:
            yield CheckResult(part, "likelihood", "fault", fault)
            return
        if math.isfinite(found):
            n_finite += 1
    if n_finite:
        yield CheckResult(part, "likelihood", "ok", f"{count} draws from the prior give repeatable numbers")
    else:
        yield CheckResult(
            part, "likelihood", "note", f"the data are impossible under {count} draws from the prior"
        )


def _fault(found: float, once: float, again: float, n_objects: int) -> str:
    """Say what is wrong with the chain's value and two from plain Python, or return "" if nothing is."""
    if math.isnan(once) or once == math.inf:
        return f"it gives {once} for {n_objects} objects; minus infinity is the way to forbid them"
    if once != again:
        return f"it gives {once:.7g} and then {again:.7g} for the same objects: it must not be random"
    if not math.isclose(found, once, rel_tol=1e-7, abs_tol=1e-7):
        return f"it gives {found:.7g} in the chain, but {once:.7g} as plain Python: try compile=False"
    return ""
