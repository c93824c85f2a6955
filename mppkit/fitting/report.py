"""The conclusion of a fit's tests, and its report: one file that needs no other."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mppkit.common.pages import embedded, rendered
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
    """The envelope tests of a fit, and maps of its residuals by replicate.

    `remark` says how the model was simulated or, if there are no tests, why it could not be.
    """

    tests: "xr.DataTree | None"
    residuals: Mapping[str, "xr.DataArray"]
    remark: str = ""

    @property
    def passed(self) -> bool:
        return (
            self.tests is not None
            and float(self.tests["p_value"]) > LEVEL
            and bool(self.tests["L"].attrs["mixes"])
        )

    def __repr__(self) -> str:
        if self.tests is None:
            return f"The fit was not tested: {self.remark}."
        tests = self.tests.children
        counts = (
            f"{len(tests)} summary functions, {tests['L'].attrs['simulations']} simulations {self.remark}"
        )
        outcome = f"p = {float(self.tests['p_value']):.3g} ({counts.strip()})"
        if self.passed:
            return f"The pattern is consistent with the fitted model: {outcome}."
        if float(self.tests["p_value"]) > LEVEL:
            return f"The test says little, as the simulations hardly left the observed pattern: {outcome}."
        lines = [f"The fitted model does not describe the pattern: {outcome}."]
        for name, test in tests.items():
            sides = {"above": test["observed"] > test["high"], "below": test["observed"] < test["low"]}
            spans = {side: test.dataset["r"].values[at] for side, at in sides.items() if at.any()}
            if where := [
                f"{side} its envelope for r in {r[0]:.3g} to {r[-1]:.3g}" for side, r in spans.items()
            ]:
                lines.append(f"- {name}: {', and '.join(where)}.")
        if any(
            (test["observed"] > test["high"]).any() for test in tests.values() if test.attrs["symbol"] == "L"
        ):
            lines.append(
                f"The points are more clustered than the model's: {FOR_CLUSTERS}; "
                "if the residuals show a slope or patches, `trend` or `image_trend`."
            )
        return "\n".join(lines)


def page(
    name: str,
    sections: Sections,
    assessment: Assessment,
    profile: "pd.DataFrame",
    estimate: Estimate,
    model: str | None,
) -> str:
    maps = {}
    for (label, values), sample in zip(assessment.residuals.items(), estimate.fitted.samples, strict=False):
        whose = f" of {label}" * bool(label)
        maps[f"The points{whose}"] = partial(figures.pattern, sample=sample)
        maps[f"Smoothed residuals{whose}: red has more points than expected"] = partial(
            figures.residuals, values=values
        )
    tests = {} if assessment.tests is None else assessment.tests.children
    groups = {
        "Profile": {"The values tried": partial(figures.profile, table=profile)} if len(profile) else {},
        "Summary functions": {
            test.attrs["function"]: partial(figures.envelope, test=test) for test in tests.values()
        },
        "Maps": maps,
    }
    return rendered(
        Path(__file__).with_name("report.html"),
        name=name,
        passed=assessment.passed,
        conclusion=str(assessment).splitlines(),
        sections=[
            (True, part)
            if isinstance(part, str)
            else (False, part.to_html(float_format=number, na_rep="-", border=0))
            for part in sections
        ],
        pictures={
            heading: {caption: embedded(figures.png([panel])) for caption, panel in panels.items()}
            for heading, panels in groups.items()
            if panels
        },
        model=model,
    )
