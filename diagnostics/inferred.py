"""The verdict on a run's parameters, and on whether its signals fit the data."""

import json
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import mppkit as mpp
from mppkit.diagnostics import reading
from mppkit.diagnostics.findings import Finding

MOST_SHORTFALL = 2.0  # an auxiliary run half as long as it should be misses a posterior's sd by some 3%
MOST_ERRORS = 5.0
# With many values the least flaw is beyond chance, so it must also be large enough to matter.
MOST_SPREAD, MOST_CORRELATION, MOST_LARGEST = 1.2, 0.12, 2.0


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
        finding = _on_residuals(own, np.isfinite(fit[f"{prefix}residual"]).sum())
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


def _on_residuals(measures: dict[str, np.ndarray], count: int) -> Finding:
    seen, drawn = ({name: float(values[..., k].mean()) for name, values in measures.items()} for k in (0, 1))

    def beyond_chance(name: str) -> bool:
        error = max(measures[name][..., 1].std(), 1 / math.sqrt(2 * count))
        return abs(seen[name] - drawn[name]) > MOST_ERRORS * error

    spread, correlation = (
        seen["spread"] / (drawn["spread"] or 1.0),
        seen["correlation"] - drawn["correlation"],
    )
    measured = (
        f"{spread:.2f} times the noise, correlated {correlation:+.2f}, at most {seen['largest']:.1f} sd"
    )
    return (
        Finding("residuals", measured, about="model")
        .failing_if(
            correlation > MOST_CORRELATION and beyond_chance("correlation"),
            f"the residuals show structure that the model misses (neighbours correlate by {correlation:.2f})",
            "look at the residuals in the report; mend the signal's shape or the background, "
            "or use `correlated` noise of a higher order",
        )
        .failing_if(
            not 1 / MOST_SPREAD < spread < MOST_SPREAD and beyond_chance("spread"),
            f"the residuals are {spread:.2g} times as large as the noise allows",
            "choose another noise, or give its scale a prior",
        )
        .failing_if(
            seen["largest"] > MOST_LARGEST * drawn["largest"] and beyond_chance("largest"),
            f"a value lies {seen['largest']:.0f} standard deviations from the fit",
            "look for it in the report; leave such values out, or use `student_t` noise",
        )
    )
