"""The verdict on a run's parameters, and on whether its signals fit the data."""

import json
from collections.abc import Iterator

import numpy as np

import mppkit as mpp
from mppkit.diagnostics import reading
from mppkit.diagnostics.findings import search_check
from mppkit.parts import Remark
from mppkit.runs.residuals import judged

MOST_SHORTFALL = 2.0  # an auxiliary run half as long as it should be misses a posterior's sd by some 3%


def on_parameters(run: mpp.Run) -> Iterator[Remark]:
    """Check that every parameter moves, and that the exchange algorithm's auxiliary runs are long enough."""
    parameters = reading.parameters(run)
    if not parameters:
        return
    rates = {name: (np.diff(values) != 0).mean(axis=1).min() for name, values in parameters.items()}
    slowest = min(rates, key=lambda name: rates[name])
    measured = f"{slowest} changes at {rates[slowest]:.0%} of the slowest chain's draws"
    yield search_check("parameters", measured).doubting(
        rates[slowest] == 0,
        f"{slowest} never changed in a chain",
        "raise solver.tune, or give its prior an `initial`",
        fails=True,
    )

    stats = reading.group(run, "sample_stats")
    if "auxiliary_length" not in stats:
        return
    used = np.median(stats["auxiliary_length"], axis=1)
    needed = np.median(stats["auxiliary_needed"], axis=1)
    chain = (needed / used).argmax()
    measured = f"{used[chain]:.0f} proposals for each object; {needed[chain]:.0f} are needed"
    yield search_check("auxiliary", measured).doubting(
        needed[chain] > MOST_SHORTFALL * used[chain],
        "the auxiliary patterns of the exchange algorithm did not forget where they began",
        "raise solver.tune, or keep the priors from so tight a packing",
        fails=True,
    )


def on_residuals(run: mpp.Run) -> Iterator[Remark]:
    """Compare each observation's residuals with those of data that were drawn from the fitted model."""
    measures = reading.group(run, "residuals")
    fit = reading.group(run, "fit")
    prefixes = [name.removesuffix("spread") for name in measures if name.endswith("spread")]
    for prefix in prefixes:
        own = {name: measures[prefix + name] for name in ("spread", "correlation", "largest")}
        remark = judged(own, np.isfinite(fit[f"{prefix}residual"]).sum())
        if prefix:  # there are several observations
            name = prefix.removesuffix("_")
            problem = f"in '{name}', {remark.problem}" if remark.problem else ""
            remark = remark._replace(name=f"residuals of {name}", problem=problem)
        yield remark


def caveats(run: mpp.Run) -> Iterator[str]:
    """Sentences on what a passing verdict does not vouch for."""
    if not run.trace.attrs.get("has_data", True):
        yield "There are no data, so the draws follow the prior."
    names = json.loads(run.trace.attrs.get("observations", "[]"))
    measures = reading.group(run, "residuals")
    for name in names:
        prefix = f"{name}_" if len(names) > 1 else ""
        if f"{prefix}spread" not in measures:
            yield f"The fit of '{name}' was not checked, since no new data can be drawn from it."
