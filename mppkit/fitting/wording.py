"""What is said of a fit: sentences and tables, for the terminal and the report alike."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from mppkit.fitting.estimate import Estimate
from mppkit.fitting.pattern import repeats
from mppkit.fitting.weights import FOR_CLUSTERS

if TYPE_CHECKING:
    import pandas as pd

Sections = list["str | pd.DataFrame"]
SMALL_SHARE = 0.6


def number(value: float) -> str:
    return f"{value:.5g}"


def as_text(section: "str | pd.DataFrame") -> str:
    return section if isinstance(section, str) else section.to_string(float_format=number, na_rep="-")


def compared(name: str, ranking: "pd.DataFrame", tests: "pd.DataFrame") -> Sections:
    shown = ranking.drop(columns=["quadrature_error", "note"]).map("{:.1f}".format, na_action="ignore")
    sections: Sections = ["The models, fitted to the same points; a lower AIC is better:", shown]
    sections += [f"{model}: {note}." for model, note in ranking["note"].items() if note]
    sections += [
        f"{test.larger} against its special case {test.smaller}: p = {test.p_value:.2g} "
        f"({test.extra_weights} more weight{'s' * (test.extra_weights > 1)})."
        for test in tests.itertuples()
    ]
    if (error := ranking["quadrature_error"].max()) > 0.5:
        sections.append(f"Differences in AIC below {6 * error:.0f} may come from the quadrature.")
    return [*sections, "", f"The estimates of {name}:"]


def estimated(
    estimate: Estimate, table: "pd.DataFrame", profile: "pd.DataFrame", profiled: "pd.DataFrame"
) -> Sections:
    import pandas as pd

    unknowns, shown = estimate.fitted.unknowns, table.drop(columns="quadrature_error")
    if len(profiled):
        shown = pd.concat([shown, profiled.drop(columns="at_edge")])
    sections: Sections = [*_sample(estimate), *estimate.observed.notes, *_profile(profile, profiled)]
    if len(held := unknowns.names[~unknowns.estimated.any(0) & ~unknowns.constraints & ~unknowns.covariate]):
        sections.append(f"Not estimated: {_some(held)}.")
    sections.append(shown.rename(columns={"low": "2.5%", "high": "97.5%"}))
    if infinite := [name for name, at in estimate.entries.items() if unknowns.boundary[at]]:
        sections.append(f"On the boundary, being zero at every point used: {_some(infinite)}.")
    if estimate.obstacle:
        sections.append(f"The estimates stand, but this model cannot be simulated: {estimate.obstacle}.")
        sections += [f"{FOR_CLUSTERS.capitalize()}."] * (
            "pile up" in estimate.obstacle and FOR_CLUSTERS not in estimate.obstacle
        )
    return sections


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:10]) + f" and {len(names) - 10} more" * (len(names) > 10)


def _sample(estimate: Estimate) -> Iterator[str]:
    fitted, patterns = estimate.fitted, estimate.observed.patterns
    edge, count = fitted.samples[0].edge, sum(len(pattern.objects) for pattern in patterns)
    how = f"covariates within {edge.reach:g} of the edge" if edge.names else f"border {edge.region.border:g}"
    replicates = f" in {len(patterns)} replicates" * (len(patterns) > 1)
    yield f"Fitted to {fitted.n_used:,} of {count:,} points{replicates} ({how})."
    if repeated := sum(repeats(pattern.objects).sum() for pattern in patterns):
        yield f"Points at the very place of another: {repeated:,}. Each counts."
    if fitted.n_used < SMALL_SHARE * count and not edge.names:
        yield "To keep the points of the border, use --correction covariate."
    if fitted.conditional:
        yield "Places were fitted given the marks, whatever their law; the term mark_law then describes it."


def _profile(profile: "pd.DataFrame", profiled: "pd.DataFrame") -> Iterator[str]:
    if not len(profile):
        return
    values = profile["log_pseudolikelihood"]
    best = ", ".join(f"{name} = {profile.at[values.idxmax(), name]}" for name in profile.columns[:-2])
    failed = f"; {values.isna().sum()} had no finite estimate" if values.isna().any() else ""
    yield f"The best of {len(profile)} profiled is {best}{failed}."
    for name, row in profiled.iterrows():
        if row["at_edge"]:
            yield f"The best {name} is at the edge of the profile, so a better one may lie beyond: widen it."
        elif row[["low", "high"]].isna().any():
            yield f"The interval of {name} reaches beyond the values tried."
