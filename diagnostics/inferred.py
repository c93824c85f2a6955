"""The verdict on a run's parameters, and on whether its signals fit the data."""

import json
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import mppkit as mpp
from mppkit.diagnostics import reading
from mppkit.diagnostics.findings import Finding
from mppkit.runs.residuals import judged

MOST_SHORTFALL = 2.0  # an auxiliary run half as long as it should be misses a posterior's sd by some 3%


def on_parameters(run: mpp.Run) -> Iterator[Finding]:
    if not (parameters := reading.parameters(run)):
        return
    rates = {name: (np.diff(values) != 0).mean(axis=1).min() for name, values in parameters.items()}
    name = min(rates, key=rates.__getitem__)
    yield Finding(
        "parameters", f"{name} changes at {rates[name]:.0%} of the slowest chain's draws"
    ).failing_if(
        not rates[name],
        f"{name} never changed in a chain",
        "raise solver.tune, or give its prior an `initial`",
    )
    stats = reading.group(run, "sample_stats")
    if "auxiliary_length" in stats:
        used, needed = (np.median(stats[f"auxiliary_{key}"], axis=1) for key in ("length", "needed"))
        k = (needed / used).argmax()
        yield Finding(
            "auxiliary", f"{used[k]:.0f} proposals for each object; {needed[k]:.0f} are needed"
        ).failing_if(
            needed[k] > MOST_SHORTFALL * used[k],
            "the auxiliary patterns of the exchange algorithm did not forget where they began",
            "raise solver.tune, or keep the priors from so tight a packing",
        )


def on_residuals(run: mpp.Run) -> Iterator[Finding]:
    """Sets each observation's beside those of data that were drawn from the fitted model."""
    measures, fit = reading.group(run, "residuals"), reading.group(run, "fit")
    for prefix in (name.removesuffix("spread") for name in measures if name.endswith("spread")):
        own = {name: measures[prefix + name] for name in ("spread", "correlation", "largest")}
        finding = Finding.of(judged(own, np.isfinite(fit[f"{prefix}residual"]).sum()))
        if name := prefix.removesuffix("_"):
            problem = finding.problem and f"in '{name}', {finding.problem}"
            finding = replace(finding, name=f"residuals of {name}", problem=problem)
        yield finding


def caveats(run: mpp.Run) -> Iterator[str]:
    """What a passing verdict does not vouch for."""
    if not run.trace.attrs.get("has_data", True):
        yield "There are no data, so the draws follow the prior."
    names, measures = json.loads(run.trace.attrs.get("observations", "[]")), reading.group(run, "residuals")
    for name in names:
        if (f"{name}_spread" if len(names) > 1 else "spread") not in measures:
            yield f"The fit of '{name}' was not checked, since no new data can be drawn from it."
