"""What a fit returns."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mppkit.common.atomic import replacing
from mppkit.common.pages import new_axes
from mppkit.errors import InputError, WriteError
from mppkit.fitting import comparison, figures, wording
from mppkit.fitting.candidate import Candidate
from mppkit.fitting.goodness.envelope import (
    SIMULATIONS,
    curves,
    suitable_requests,
    tested,
    tested_together,
)
from mppkit.fitting.goodness.residuals import residuals
from mppkit.fitting.goodness.simulation import Case
from mppkit.fitting.profile import intervals
from mppkit.fitting.region import finite_range
from mppkit.fitting.report import Assessment, page
from mppkit.parts.view import sides_of
from mppkit.scene import Model, Scene
from mppkit.scene.modelfile import model_text

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

FEW_SIMULATIONS = 39  # a curve from the model leaves their range at a given distance 1 time in 20
# Among few simulations many are the most extreme at some distance, which costs power.
SIMULATIONS_BY_POINTS = (300, 999), (10_000, SIMULATIONS), (np.inf, FEW_SIMULATIONS)
MOST_MAPS = 6


class Fit:
    """A fitted model, and how sure its weights are. Standard errors are computed when first asked for.

    Attributes:
        name: the model's file, or its name among those compared.
        weights: the estimated energy per unit of each statistic, by its name in a trace.
        log_pseudolikelihood: the maximum. It compares models only if they were fitted in one call.
        points_used: how many points lie at least `border` from the window's edge.
    """

    def __init__(self, best: Candidate, candidates: Sequence[Candidate]) -> None:
        self._best, self._candidates, self._estimate = best, candidates, best.estimate
        self._fitted = fitted = best.estimate.fitted
        self._labels = [pattern.label for pattern in best.estimate.observed.patterns]
        self.name, self.log_pseudolikelihood = best.name, float(fitted.value)
        self.border, self.points_used = fitted.samples[0].edge.region.border, fitted.n_used
        self.weights = {
            name: float(fitted.unknowns.weights[at]) for name, at in best.estimate.entries.items()
        }

    @cached_property
    def model(self) -> Model:
        """With the fitted values, ready for `sample`. Replicates get their mean rate and first window."""
        return self._estimate.model(list(range(len(self._labels))))

    @cached_property
    def replicates(self) -> dict[str, Model]:
        """Each one's fitted model, by its label."""
        return {label: self._estimate.model([k]) for k, label in enumerate(self._labels) if label}

    @property
    def obstacle(self) -> str:
        """Why the fitted model cannot be simulated. It is empty if it can."""
        return self._estimate.obstacle

    @cached_property
    def covariance(self) -> "pd.DataFrame":
        """Of the weights, allowing for the dependence between the points. NaN for an infinite one."""
        import pandas as pd

        places = self._fitted.unknowns.places()[*np.transpose([*self._estimate.entries.values()])]
        return pd.DataFrame(
            self._estimate.covariance[np.ix_(places, places)], list(self.weights), list(self.weights)
        )

    @cached_property
    def estimates(self) -> "pd.DataFrame":
        """For each weight: the term's parameter with its 95% interval, and the weight with its errors."""
        return self._estimate.table()

    @property
    def profile(self) -> "pd.DataFrame":
        """The log pseudolikelihood at each value tried, or a note of why there is none."""
        return self._best.profile.copy()

    @property
    def profiled(self) -> "pd.DataFrame":
        """Each profiled number's best value, whether that is an end, and its 95% interval (NaN if open)."""
        return intervals(self._best.profile, self._estimate.inflation)

    @cached_property
    def comparison(self) -> "pd.DataFrame":
        """The models that were fitted together, from the lowest composite likelihood AIC."""
        return comparison.ranking(self._candidates)

    @cached_property
    def nested_tests(self) -> "pd.DataFrame":
        """For each model that is a special case of another, whether the larger is needed."""
        return comparison.nested_tests(self._candidates)

    @cached_property
    def fits(self) -> dict[str, "Fit"]:
        """Of all the models that were fitted together, by name."""
        return {one.name: Fit(one, self._candidates) for one in self._candidates if not one.failure}

    def envelope_test(
        self,
        function: str | Callable = "l_function",
        simulations: int = SIMULATIONS,
        seed: int | None = 0,
        **options: Any,
    ) -> "xr.Dataset":
        """A summary function tested against the fitted model as by `mppkit.envelope_test`."""
        return tested(curves(self._cases, [(function, options)], simulations, seed)[0])

    def goodness(self, simulations: int | None = None, seed: int | None = 0) -> "xr.DataTree":
        """The envelope test of each summary function that suits the pattern, and a `p_value` for all."""
        if simulations is None:
            count = sum(len(case.objects) for case in self._cases)
            simulations = next(number for most, number in SIMULATIONS_BY_POINTS if count <= most)
        return tested_together(curves(self._cases, suitable_requests(self._cases), simulations, seed))

    def residuals(self, sigma: float | None = None, replicate: str | None = None) -> "xr.DataArray":
        """The observed less the expected points per unit area, smoothed by a Gaussian kernel."""
        if replicate is not None and str(replicate) not in self._labels:
            raise InputError(f"there is no replicate {replicate!r:.60}")
        return residuals(self._fitted, 0 if replicate is None else self._labels.index(str(replicate)), sigma)

    def envelope(self, simulations: int = FEW_SIMULATIONS, seed: int | None = 0) -> "pd.DataFrame":
        """The L function at distances `r`: `observed`, and the `low`, `mean` and `high` of simulations."""
        import pandas as pd

        summary, (observed, *others), *_ = curves(self._cases, [("l_function", {})], simulations, seed)[0]
        bands = {"low": np.min(others, 0), "mean": np.mean(others, 0), "high": np.max(others, 0)}
        return pd.DataFrame({"r": summary.r, "observed": observed, **bands})

    @cached_property
    def _cases(self) -> list[Case]:
        """A model that piles points up is still simulated with as many as were observed."""
        cases = []
        for k, sample in enumerate(self._fitted.samples):
            model, objects = self._estimate.model([k]), sample.pattern.objects
            scene = Scene(
                model.replace(n=len(objects)) if self.obstacle else model, self._estimate.observed.image
            )
            unseen = min(finite_range(scene), min(sides_of(scene.bounds)) / 4) if sample.edge.names else 0
            cases.append(Case(scene, objects, max(self.border, unseen), collapses=bool(self.obstacle)))
        return cases

    def plot(self, ax: Any = None, simulations: int = SIMULATIONS, seed: int | None = 0) -> Any:
        """Show L(r) - r in the fitted model's global envelope on matplotlib axes, and return them."""
        test = self.envelope_test("l_function", simulations, seed)
        return figures.envelope(new_axes(ax, None), test)

    def assess(self, simulations: int | None = None, seed: int | None = 0) -> Assessment:
        """The tests and the maps of residuals for the report. Printed, it is their conclusion."""
        maps = {label: self.residuals(replicate=label) for label in self._labels[:MOST_MAPS]}
        try:
            return Assessment(
                self.goodness(simulations, seed), maps, "with the observed count" * bool(self.obstacle)
            )
        except InputError as error:
            if not self.obstacle:
                raise
            return Assessment(None, maps, str(error))

    def save(
        self, path: str | Path, force: bool = False, plot: bool = False, assessment: Assessment | None = None
    ) -> list[Path]:
        """Write the model file, headed by the summary. Returns the files written.

        With `plot`, the report (.html) and the L function (.png) go beside it, from `assess()` by default.
        Where the terms cannot take the fitted values, the report is all that there is.
        """
        (file, *beside), contents = destinations(Path(path), force, plot), {}
        try:
            text = model_text(self.model)
        except InputError:
            if not plot:
                raise
            text = None
        if plot:
            assessment = assessment or self.assess()
            report = page(
                self.name, self._sections(), assessment, self.profile, self._estimate, text and text.text
            )
            contents = {
                beside[0]: figures.overview(assessment.tests, self.profile),
                beside[1]: report.encode(),
            }
        heading = "".join(f"# {line}".rstrip() + "\n" for line in str(self).splitlines())
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            for name, content in contents.items():
                with replacing(name) as opened:
                    opened.write(content)
            if text:
                text._replace(text=heading + text.text).write(file)
        except OSError as error:
            raise WriteError(f"cannot write {path}: {error.strerror}") from None
        return [*[file] * bool(text), *contents]

    def _sections(self) -> wording.Sections:
        sections = (
            wording.compared(self.name, self.comparison, self.nested_tests)
            if len(self._candidates) > 1
            else []
        )
        return sections + wording.estimated(self._estimate, self.estimates, self.profile, self.profiled)

    def __repr__(self) -> str:
        return "\n".join(map(wording.as_text, self._sections()))


def destinations(path: Path, force: bool, plot: bool) -> list[Path]:
    """The files that saving to `path` writes, if it may."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{path}: the fitted model's name should end in .yaml")
    files = [path, path.with_suffix(".png"), path.with_suffix(".html")][: 3 if plot else 1]
    for file in files:
        if file.is_dir() or (file.exists() and not force):
            raise InputError(f"{file} exists; choose another name" + ", or use --force" * file.is_file())
    return files
