"""The conclusion of a fit's tests, and its report: one file that needs no other."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from mppkit.common.pages import Block, Listing, Picture, Table, html_report
from mppkit.fitting import figures
from mppkit.fitting.estimate import Estimate
from mppkit.fitting.goodness.envelope import LEVEL
from mppkit.fitting.weights import FOR_CLUSTERS
from mppkit.fitting.wording import Sections, number

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


@dataclass(frozen=True, repr=False)
class Assessment:
    """The goodness of a fit. Printed, it is the conclusion of the tests.

    Attributes:
        tests: the global envelope test of each summary function, or None if the model cannot be simulated.
        residuals: a map of the smoothed residuals for each replicate.
        remark: how the model was simulated or, if there are no tests, why it could not be.
    """

    tests: "xr.DataTree | None"
    residuals: Mapping[str, "xr.DataArray"]
    remark: str = ""

    @property
    def passed(self) -> bool:
        """Whether the tests were made, mean something, and do not reject the model."""
        if self.tests is None:
            return False
        return float(self.tests["p_value"]) > LEVEL and bool(self.tests["L"].attrs["mixes"])

    def __repr__(self) -> str:
        if self.tests is None:
            return f"The fit was not tested: {self.remark}."
        tests = self.tests.children
        p_value = float(self.tests["p_value"])
        simulations = f"{tests['L'].attrs['simulations']} simulations {self.remark}".strip()
        outcome = f"p = {p_value:.3g} ({len(tests)} summary functions, {simulations})"
        if self.passed:
            return f"The pattern is consistent with the fitted model: {outcome}."
        if p_value > LEVEL:
            return f"The test says little, as the simulations hardly left the observed pattern: {outcome}."
        lines = [f"The fitted model does not describe the pattern: {outcome}."]
        for name, test in tests.items():
            if departures := list(_departures(test)):
                lines.append(f"- {name}: {', and '.join(departures)}.")
        l_functions = [test for test in tests.values() if test.attrs["symbol"] == "L"]
        if any((test["observed"] > test["high"]).any() for test in l_functions):
            lines.append(
                f"The points are more clustered than the model's: {FOR_CLUSTERS}; "
                "if the residuals show a slope or patches, add a trend or a covariate's map."
            )
        return "\n".join(lines)


def _departures(test: "xr.DataTree") -> Iterator[str]:
    """Say at which distances a summary function leaves its envelope."""
    sides = {"above": test["observed"] > test["high"], "below": test["observed"] < test["low"]}
    for side, is_outside in sides.items():
        if is_outside.any():
            r = test.dataset["r"].values[is_outside]
            yield f"{side} its envelope for r in {r[0]:.3g} to {r[-1]:.3g}"


def page(
    name: str,
    sections: Sections,
    assessment: Assessment,
    profile: "pd.DataFrame",
    estimate: Estimate,
    model: str | None,
) -> str:
    """The HTML report of a fit. `sections` are its sentences and tables, and `model` its model file."""
    maps = list(_maps(assessment, estimate))
    tests = {} if assessment.tests is None else assessment.tests.children
    envelopes = {
        key: _picture(test.attrs["function"], partial(figures.envelope, test=test))
        for key, test in tests.items()
    }
    # The report opens with the first pattern and the L function. The other pictures follow the estimates.
    opening = maps[:1]
    if "L" in envelopes:
        opening.append(envelopes.pop("L"))
    estimates: list[Block] = [part if isinstance(part, str) else _table(part) for part in sections]
    if len(profile):
        estimates.append(_picture("Profile: the values tried", partial(figures.profile, table=profile)))
    return html_report(
        f"mppkit fit: {name}",
        conclusion=str(assessment).splitlines(),
        passed=assessment.passed,
        sections={
            "The pattern and the model": opening,
            "Estimates": estimates,
            "Summary functions": list(envelopes.values()),
            "Maps": maps[1:],
            "Fitted model": [Listing(model)] if model else [],
        },
    )


def _maps(assessment: Assessment, estimate: Estimate) -> Iterator[Picture]:
    """The points, and then the residuals, of each replicate that has a map of residuals."""
    for (label, values), sample in zip(assessment.residuals.items(), estimate.fitted.samples, strict=False):
        whose = f" of {label}" if label else ""
        yield _picture(f"The points{whose}", partial(figures.pattern, sample=sample))
        caption = f"Smoothed residuals{whose}: red has more points than expected"
        yield _picture(caption, partial(figures.residuals, values=values))


def _picture(caption: str, panel: figures.Panel) -> Picture:
    return Picture(caption, figures.png([panel]))


def _table(frame: "pd.DataFrame") -> Table:
    header = [str(frame.index.name or ""), *map(str, frame.columns)]
    return Table(header, [[_cell(value) for value in row] for row in frame.itertuples(name=None)])


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "-" if math.isnan(value) else number(value)
    return "-" if value is None else str(value)
