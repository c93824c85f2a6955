"""The summary of a fit, as sentences and tables, for the terminal and the report alike."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from mppkit.fitting.estimate import Estimate
from mppkit.fitting.pattern import repeats
from mppkit.fitting.profile import profiled_names
from mppkit.fitting.weights import FOR_CLUSTERS

if TYPE_CHECKING:
    import pandas as pd

Sections = list["str | pd.DataFrame"]
SMALL_SHARE = 0.6  # of the points; if the border leaves fewer, the other edge correction is suggested
MOST_NAMES_SHOWN = 10


def number(value: float) -> str:
    return f"{value:.5g}"


def as_text(section: "str | pd.DataFrame") -> str:
    return section if isinstance(section, str) else section.to_string(float_format=number, na_rep="-")


def compared(name: str, ranking: "pd.DataFrame", tests: "pd.DataFrame") -> Sections:
    """The comparison of several models, which leads up to the estimates of the one called `name`."""
    shown = ranking.drop(columns=["quadrature_error", "note"]).map("{:.1f}".format, na_action="ignore")
    sections: Sections = ["The models, fitted to the same points; a lower AIC is better:", shown]
    sections += [f"{model}: {note}." for model, note in ranking["note"].items() if note]
    for test in tests.itertuples():
        noun = "weights" if test.extra_weights > 1 else "weight"
        sections.append(
            f"{test.larger} against its special case {test.smaller}: p = {test.p_value:.2g} "
            f"({test.extra_weights} more {noun})."
        )
    error = ranking["quadrature_error"].max()
    if error > 0.5:
        sections.append(f"Differences in AIC below {6 * error:.0f} may come from the quadrature.")
    return [*sections, "", f"The estimates of {name}:"]


def estimated(
    estimate: Estimate, table: "pd.DataFrame", profile: "pd.DataFrame", profiled: "pd.DataFrame"
) -> Sections:
    """One model's table of estimates, with what the user should know about them."""
    import pandas as pd

    parameters = estimate.fitted.parameters
    sections: Sections = [*_on_points(estimate), *estimate.observed.notes, *_on_profile(profile, profiled)]
    held = parameters.names[~parameters.estimated.any(0) & ~parameters.constraints & ~parameters.covariate]
    if len(held):
        sections.append(f"Not estimated: {_listed(held.tolist())}.")

    shown = table.drop(columns="quadrature_error")
    if len(profiled):
        shown = pd.concat([shown, profiled.drop(columns="at_edge")])
    sections.append(shown.rename(columns={"low": "2.5%", "high": "97.5%"}))

    infinite = [name for name, entry in estimate.entries.items() if parameters.boundary[entry]]
    if infinite:
        sections.append(f"On the boundary, being zero at every point used: {_listed(infinite)}.")
    obstacle = estimate.obstacle
    if obstacle:
        sections.append(f"The estimates stand, but this model cannot be simulated: {obstacle}.")
        if "pile up" in obstacle and FOR_CLUSTERS not in obstacle:
            sections.append(f"{FOR_CLUSTERS[0].upper()}{FOR_CLUSTERS[1:]}.")
    return sections


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(names[:MOST_NAMES_SHOWN])
    if len(names) > MOST_NAMES_SHOWN:
        shown += f" and {len(names) - MOST_NAMES_SHOWN} more"
    return shown


def _on_points(estimate: Estimate) -> Iterator[str]:
    fitted = estimate.fitted
    patterns = estimate.observed.patterns
    edge = fitted.samples[0].edge
    count = sum(len(pattern.objects) for pattern in patterns)
    how = f"covariates within {edge.reach:g} of the edge" if edge.names else f"border {edge.region.border:g}"
    replicates = f" in {len(patterns)} replicates" if len(patterns) > 1 else ""
    yield f"Fitted to {fitted.n_used:,} of {count:,} points{replicates} ({how})."
    n_repeated = sum(repeats(pattern.objects).sum() for pattern in patterns)
    if n_repeated:
        yield f"Points at the very place of another: {n_repeated:,}. Each counts."
    if fitted.n_used < SMALL_SHARE * count and not edge.names:
        yield "To keep the points of the border, use --correction covariate."
    if fitted.conditional:
        yield "Positions were fitted given the marks. The term mark_law describes the marks' distribution."


def _on_profile(profile: "pd.DataFrame", profiled: "pd.DataFrame") -> Iterator[str]:
    if not len(profile):
        return
    values = profile["log_pseudolikelihood"]
    best = ", ".join(f"{name} = {profile.at[values.idxmax(), name]}" for name in profiled_names(profile))
    failed = f"; {values.isna().sum()} had no finite estimate" if values.isna().any() else ""
    yield f"The best of {len(profile)} profiled is {best}{failed}."
    for name, row in profiled.iterrows():
        if row["at_edge"]:
            yield f"The best {name} is at the edge of the profile, so a better one may lie beyond: widen it."
        elif row[["low", "high"]].isna().any():
            yield f"The interval of {name} reaches beyond the values tried."
