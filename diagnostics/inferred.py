"""The verdict on a run's parameters, and on whether its signal fits the data."""

import math
from collections.abc import Iterator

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
    """Sets them beside those of data that were drawn from the fitted model."""
    if not (measures := reading.group(run, "residuals")):
        return
    count = np.isfinite(reading.group(run, "fit")["residual"]).sum()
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
    yield (
        Finding("residuals", measured, about="model")
        .failing_if(
            correlation > MOST_CORRELATION and beyond_chance("correlation"),
            f"the residuals show structure that the model misses (neighbours correlate by {correlation:.2f})",
            "if the data were smoothed or enlarged, use the raw ones; "
            "else look at the residuals in the report, and mend the signal's shape or the background",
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
