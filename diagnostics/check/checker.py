"""Runs the tests in order."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np

import mppkit as mpp
from mppkit.common.progress import Report, progress_bar
from mppkit.diagnostics.check.balance import Balance
from mppkit.diagnostics.check.changes import check_changes
from mppkit.diagnostics.check.context import Context
from mppkit.diagnostics.check.generated_data import generated_data
from mppkit.diagnostics.check.gnz import check_gnz
from mppkit.diagnostics.check.laws import TEST as DISTRIBUTION_TEST
from mppkit.diagnostics.check.laws import check_assignments, check_distributions
from mppkit.diagnostics.check.likelihoods import check_likelihood
from mppkit.diagnostics.check.reach import check_reach
from mppkit.diagnostics.check.report import CheckReport, CheckResult
from mppkit.diagnostics.check.signals import check_signal
from mppkit.diagnostics.check.stability import check_stability
from mppkit.errors import CompileError, InputError
from mppkit.scene.sources import Source

MOST_EFFORT = 1000


def check_model(
    model: mpp.Model | str | Path,
    image: Source = None,
    *,
    seed: int = 0,
    effort: float = 1.0,
    overrides: Mapping[str, object] | None = None,
    progress: bool | Report = True,
) -> CheckReport:
    """Test that a model is sampled correctly, and name any part that is at fault.

    It tests each distribution's draws, each term's changes and reach, the energy's stability, each kernel's
    detailed balance, and then the whole chain. Run it whenever you have written a part of your own.

    Args:
        model: a `Model`, the path of a YAML file, or the name of a built-in model.
        image: the data, as for `sample`. A model that needs data and gets none is checked on generated data.
        seed: the report is the same for the same seed.
        effort: scales the number of trials. Four times as many show errors of half the size.
        overrides: changes to the model, as for `load_model`.
        progress: whether to show a progress bar, or a function to call with the share that is done.

    Returns:
        A `CheckReport`, which prints as a table and is true if no fault was found.

    Example:
        ```python
        from mppkit.diagnostics import check_model

        report = check_model("model.yaml", "image.png")
        assert report.passed, report
        ```
    """
    if not 0.01 <= effort <= MOST_EFFORT:
        raise InputError(f"the effort should be from 0.01 to {MOST_EFFORT}, not {effort}")
    if seed < 0:
        raise InputError(f"the seed should be 0 or more, not {seed}")
    scene, findings = _scene(mpp.load_model(model, overrides), image)
    collective = [term for term in scene.model.energy if isinstance(term, mpp.CollectiveTerm)]
    if collective:
        message = (
            f"term '{collective[0].type_name}' has no local changes, and no kernel runs, so the tests of a "
            "chain do not apply. The model is valid; `mppkit diagnose` judges a run of it"
        )
        skipped = CheckResult(f"solver '{scene.model.solver.type_name}'", "all", "skipped", message)
        return CheckReport((*findings, skipped))
    with progress_bar(progress, "Checking") as report, np.errstate(over="ignore"):
        findings += _test(Context(scene, seed, effort), report)
    return CheckReport(tuple(findings))


def _scene(model: mpp.Model, image: Source) -> tuple[mpp.Scene, list[CheckResult]]:
    """Make the scene and compile its chain. If it needs data and has none, generate some and say so."""

    def compiled(image: Source) -> mpp.Scene:
        scene = mpp.Scene(model, image)
        if not any(isinstance(term, mpp.CollectiveTerm) for term in scene.model.energy):
            _ = mpp.Chain(scene).program.kernels
        return scene

    try:
        return compiled(image), []
    except InputError as error:
        if image is not None or "needs an image" not in str(error):
            raise
    note = CheckResult("model", "image", "note", "none was given, so the tests ran on a generated one")
    return compiled(generated_data(model)), [note]


class _Findings:
    """Runs one test after another, collects what they find, and reports progress."""

    def __init__(self, n_steps: int, report: Report) -> None:
        self.results: list[CheckResult] = []
        self._n_steps = n_steps
        self._done = 0
        self._report = report

    def attempt(self, part: str, test: str, function: Callable[[], Iterable[CheckResult]]) -> None:
        """Run a test. An exception within a part's code is that part's fault."""
        try:
            self.results.extend(function())
        except InputError as error:
            # The chain reports an exception inside a part as "<part> failed with <cause>".
            culprit, failed, cause = str(error).partition(" failed with ")
            if isinstance(error, CompileError) or not failed:
                raise
            guilty = culprit if part == "model" else part
            self.results.append(CheckResult(guilty, test, "fault", f"it raises {cause}"))
        self._advance()

    def attempt_unless_faulty(
        self, test: str, function: Callable[[], Iterable[CheckResult]], needs: str | None = None
    ) -> None:
        """Run a test of the whole model, unless the test that it `needs` has failed: by default, any test."""
        failed = {result.test for result in self.results if result.status == "fault"}
        if needs in failed or (needs is None and failed):
            message = "it needs the faults above to be mended first"
            self.results.append(CheckResult("model", test, "skipped", message))
            self._advance()
        else:
            self.attempt("model", test, function)

    def _advance(self) -> None:
        self._done += 1
        self._report(self._done / self._n_steps)


def _test(context: Context, report: Report) -> list[CheckResult]:
    model = context.scene.model
    kernels = model.kernels or ()
    n_whole_tests = 4 if model.parameters else 3
    findings = _Findings(len(model.energy) + len(kernels) + n_whole_tests, report)

    findings.attempt("model", DISTRIBUTION_TEST, partial(check_distributions, context))
    for term in model.energy:
        findings.attempt(context.label(term), "changes", partial(_test_term, context, term))
    if model.parameters:
        findings.attempt_unless_faulty("parameters", partial(check_assignments, context), needs="changes")
    findings.attempt_unless_faulty("stability", partial(check_stability, context), needs="changes")
    balance = Balance(context)
    for index, kernel in enumerate(kernels):
        findings.attempt(context.label(kernel), "balance", partial(balance.check, index, kernel))
    gnz = partial(check_gnz, context, balance.changes_count, balance.crops, balance.frozen)
    findings.attempt_unless_faulty("GNZ", gnz)
    return findings.results


def _test_term(context: Context, term: mpp.Term) -> Iterator[CheckResult]:
    if not isinstance(term, mpp.Likelihood | mpp.CountBounds):  # those are functions of the whole already
        yield from check_changes(context, term)
    if isinstance(term, mpp.Signal):
        yield from check_signal(context, term)
    elif isinstance(term, mpp.Likelihood):
        yield from check_likelihood(context, term)
    elif not isinstance(term, mpp.UnaryTerm | mpp.CountBounds):
        yield check_reach(context, term)
