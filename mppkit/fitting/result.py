"""What a fit returns."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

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
from mppkit.fitting.report import Assessment, page
from mppkit.inference.border import interaction_range
from mppkit.parts.view import sides_of
from mppkit.scene import Model, Scene
from mppkit.scene.modelfile import model_text

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.axes import Axes

FEW_SIMULATIONS = 39  # a curve from the model leaves their range at a given distance 1 time in 20
# Among few simulations many are the most extreme at some distance, which costs power.
SIMULATIONS_BY_POINTS = (300, 999), (10_000, SIMULATIONS), (np.inf, FEW_SIMULATIONS)
MOST_MAPS = 6


class Fit:
    """The result of `fit`: a fitted model, its estimates, and tests of how well it describes the pattern.

    Printing it gives a summary. Standard errors are computed when they are first needed.

    Attributes:
        name: the model's file, or its name among those compared.
        weights: the estimated energy per unit of each statistic, by its name in a trace.
        log_pseudolikelihood: the maximum. It compares models only if they were fitted in one call.
        border: the width of the border, whose points count only as neighbours.
        points_used: how many points lie at least `border` from the window's edge.

    Example:
        ```python
        result = mpp.fit("strauss", "trees.csv")
        print(result.estimates[["parameter", "value", "low", "high"]])
        print(result.assess())
        run = mpp.sample(result.model)
        ```
    """

    def __init__(self, best: Candidate, candidates: Sequence[Candidate]) -> None:
        self._best = best
        self._candidates = candidates
        self._estimate = best.estimate
        self._fitted = fitted = best.estimate.fitted
        self._labels = [pattern.label for pattern in best.estimate.observed.patterns]
        self.name = best.name
        self.log_pseudolikelihood = float(fitted.value)
        self.border = fitted.samples[0].edge.region.border
        self.points_used = fitted.n_used
        self.weights = {
            name: float(fitted.parameters.weights[entry]) for name, entry in best.estimate.entries.items()
        }

    @cached_property
    def model(self) -> Model:
        """The fitted model, ready for `sample`. With replicates it has their mean rate and first window."""
        return self._estimate.model(list(range(len(self._labels))))

    @cached_property
    def replicates(self) -> dict[str, Model]:
        """The fitted model of each replicate, by its label."""
        return {label: self._estimate.model([k]) for k, label in enumerate(self._labels) if label}

    @property
    def obstacle(self) -> str:
        """Why the fitted model cannot be simulated. It is empty if it can."""
        return self._estimate.obstacle

    @cached_property
    def covariance(self) -> "pd.DataFrame":
        """The covariance of the weights, allowing for the dependence between the points.

        It is NaN for an infinite weight.
        """
        import pandas as pd

        all_indices = self._fitted.parameters.indices()
        indices = [all_indices[entry] for entry in self._estimate.entries.values()]
        names = list(self.weights)
        return pd.DataFrame(self._estimate.covariance[np.ix_(indices, indices)], names, names)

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
        """The `Fit` of each of the models that were fitted together, by its name."""
        fitted = [candidate for candidate in self._candidates if not candidate.failure]
        return {candidate.name: Fit(candidate, self._candidates) for candidate in fitted}

    def envelope_test(
        self,
        function: str | Callable = "l_function",
        simulations: int = SIMULATIONS,
        seed: int | None = 0,
        **options: object,
    ) -> "xr.Dataset":
        """Test one summary function of the pattern against simulations of the fitted model.

        Args:
            function: a summary function, such as `mpp.pair_correlation`, or its name.
            simulations: the number of simulated patterns.
            seed: the seed of the simulations.
            **options: the function's own options, such as `r` or `between`.

        Returns:
            The p-value and the global envelope, as from `mppkit.envelope_test`.
        """
        [found] = curves(self._cases, [(function, options)], simulations, seed)
        return tested(found)

    def goodness(self, simulations: int | None = None, seed: int | None = 0) -> "xr.DataTree":
        """Run the envelope test of every summary function that suits the pattern.

        Args:
            simulations: the number of simulated patterns. By default from 999 for a few points to 39.
            seed: the seed of the simulations.

        Returns:
            A tree with one test for each function, and at its root a `p_value` for them all.
        """
        if simulations is None:
            count = sum(len(case.objects) for case in self._cases)
            simulations = next(number for most, number in SIMULATIONS_BY_POINTS if count <= most)
        return tested_together(curves(self._cases, suitable_requests(self._cases), simulations, seed))

    def residuals(self, sigma: float | None = None, replicate: str | None = None) -> "xr.DataArray":
        """A map of the observed less the expected points per unit area, smoothed by a Gaussian kernel.

        Args:
            sigma: the kernel's standard deviation. By default an eighth of the window's shortest side.
            replicate: the label of a replicate. By default the first.
        """
        if replicate is None:
            return residuals(self._fitted, 0, sigma)
        if str(replicate) not in self._labels:
            raise InputError(f"there is no replicate {replicate!r:.60}")
        return residuals(self._fitted, self._labels.index(str(replicate)), sigma)

    def envelope(self, simulations: int = FEW_SIMULATIONS, seed: int | None = 0) -> "pd.DataFrame":
        """The pointwise envelope of the L function.

        Args:
            simulations: the number of simulated patterns.
            seed: the seed of the simulations.

        Returns:
            At each distance `r`, the `observed` value and the `low`, `mean` and `high` of the simulations.
        """
        import pandas as pd

        [found] = curves(self._cases, [("l_function", {})], simulations, seed)
        simulated = found.values[1:]
        bands = {"low": simulated.min(0), "mean": simulated.mean(0), "high": simulated.max(0)}
        return pd.DataFrame({"r": found.summary.r, "observed": found.values[0], **bands})

    @cached_property
    def _cases(self) -> list[Case]:
        """Each pattern with the scene in which to simulate others like it."""
        cases = []
        for replicate, sample in enumerate(self._fitted.samples):
            objects = sample.pattern.objects
            model = self._estimate.model([replicate])
            if self.obstacle:  # a model that piles points up can still be simulated with a fixed count
                model = model.replace(n=len(objects))
            scene = Scene(model, self._estimate.observed.image)
            border = self.border
            if sample.edge.names:  # the covariate correction has no border, but simulations need one
                border = max(border, min(interaction_range(scene), min(sides_of(scene.bounds)) / 4))
            cases.append(Case(scene, objects, border, collapses=bool(self.obstacle)))
        return cases

    def plot(self, ax: "Axes | None" = None, simulations: int = SIMULATIONS, seed: int | None = 0) -> "Axes":
        """Plot L(r) - r within the global envelope of the fitted model.

        Args:
            ax: the matplotlib axes to draw on. By default new ones.
            simulations: the number of simulated patterns.
            seed: the seed of the simulations.

        Returns:
            The axes.
        """
        test = self.envelope_test("l_function", simulations, seed)
        return figures.envelope(new_axes(ax, None), test)

    def assess(self, simulations: int | None = None, seed: int | None = 0) -> Assessment:
        """Run the tests of `goodness` and map the residuals. Print the result to read the conclusion.

        Args:
            simulations: the number of simulated patterns. By default from 999 for a few points to 39.
            seed: the seed of the simulations.
        """
        maps = {label: self.residuals(replicate=label) for label in self._labels[:MOST_MAPS]}
        try:
            tests = self.goodness(simulations, seed)
        except InputError as error:
            if not self.obstacle:
                raise
            return Assessment(None, maps, str(error))
        return Assessment(tests, maps, "with the observed count" if self.obstacle else "")

    def save(
        self, path: str | Path, force: bool = False, plot: bool = False, assessment: Assessment | None = None
    ) -> list[Path]:
        """Write the fitted model to a file, with the summary as a comment at its head.

        If the terms cannot take the fitted values, only the report and the plot are written.

        Args:
            path: the model file, whose name ends in .yaml.
            force: whether to replace files that exist.
            plot: whether to write the report (.html) and the L function (.png) beside it.
            assessment: the tests for those. By default `assess()` is called.

        Returns:
            The files that were written.
        """
        model_file, *report_files = destinations(Path(path), force, plot)
        try:
            source = model_text(self.model)
        except InputError:
            if not plot:
                raise
            source = None
        contents = {}
        if plot:
            picture_file, page_file = report_files
            assessment = assessment or self.assess()
            text = source.text if source else None
            report = page(self.name, self._sections(), assessment, self.profile, self._estimate, text)
            contents[picture_file] = figures.overview(assessment.tests, self.profile)
            contents[page_file] = report.encode()
        heading = "".join(f"# {line}".rstrip() + "\n" for line in str(self).splitlines())
        try:
            model_file.parent.mkdir(parents=True, exist_ok=True)
            for file, content in contents.items():
                with replacing(file) as opened:
                    opened.write(content)
            if source:
                source._replace(text=heading + source.text).write(model_file)
        except OSError as error:
            raise WriteError(f"cannot write {path}: {error.strerror}") from None
        return [model_file, *contents] if source else list(contents)

    def _sections(self) -> wording.Sections:
        sections: wording.Sections = []
        if len(self._candidates) > 1:
            sections = wording.compared(self.name, self.comparison, self.nested_tests)
        return sections + wording.estimated(self._estimate, self.estimates, self.profile, self.profiled)

    def __repr__(self) -> str:
        return "\n".join(map(wording.as_text, self._sections()))


def destinations(path: Path, force: bool, plot: bool) -> list[Path]:
    """The files that saving a fit to `path` writes. Raises an `InputError` if one is in the way."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{path}: the fitted model's name should end in .yaml")
    files = [path]
    if plot:
        files += [path.with_suffix(".png"), path.with_suffix(".html")]
    for file in files:
        if file.is_dir() or (file.exists() and not force):
            advice = "choose another name, or use --force" if file.is_file() else "choose another name"
            raise InputError(f"{file} exists; {advice}")
    return files
