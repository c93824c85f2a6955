"""Runs the tests in order."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.common.progress import Report, progress_bar
from mppkit.diagnostics.check.balance import Balance
from mppkit.diagnostics.check.changes import check_changes
from mppkit.diagnostics.check.context import Context
from mppkit.diagnostics.check.generated_data import generated_data
from mppkit.diagnostics.check.gnz import check_gnz
from mppkit.diagnostics.check.laws import check_assignments, check_distributions
from mppkit.diagnostics.check.likelihoods import check_likelihood
from mppkit.diagnostics.check.reach import check_reach
from mppkit.diagnostics.check.report import CheckReport, CheckResult
from mppkit.diagnostics.check.signals import check_signal
from mppkit.diagnostics.check.stability import check_stability
from mppkit.errors import CompileError, InputError

MOST_EFFORT = 1000


def check_model(
    model: mpp.Model | str | Path,
    image: Any = None,
    *,
    seed: int = 0,
    effort: float = 1.0,
    overrides: Mapping[str, Any] | None = None,
    progress: bool | Report = True,
) -> CheckReport:
    """Test a model's terms, its kernels and its whole chain, and name the part that is at fault.

    Args:
        model: a `Model`, a YAML file or a built-in model's name.
        image: as for `sample`. A model that needs one and gets none is checked on a generated image.
        seed: the report is the same for the same seed.
        effort: scales the number of trials. Four times as many show errors half the size.
        overrides: changes to the model, as for `load_model`.
        progress: whether to show a bar, or a function to call with the share that is done.
    """
    if not 0.01 <= effort <= MOST_EFFORT:
        raise InputError(f"the effort should be from 0.01 to {MOST_EFFORT}, not {effort}")
    if seed < 0:
        raise InputError(f"the seed should be 0 or more, not {seed}")
    scene, findings = _scene(mpp.load_model(model, overrides), image)
    if collective := [term for term in scene.model.energy if isinstance(term, mpp.CollectiveTerm)]:
        message = (
            f"term '{collective[0].type_name}' has no local changes, and no kernel runs, so the tests of a "
            "chain do not apply. The model is valid; `mppkit diagnose` judges a run of it"
        )
        skipped = CheckResult(f"solver '{scene.model.solver.type_name}'", "all", "skipped", message)
        return CheckReport((*findings, skipped))
    with progress_bar(progress, "Checking") as report, np.errstate(over="ignore"):
        findings += _test(Context(scene, seed, effort), report)
    return CheckReport(tuple(findings))


def _scene(model: mpp.Model, image: Any) -> tuple[mpp.Scene, list[CheckResult]]:
    def compiled(image: Any) -> mpp.Scene:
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


def _test(context: Context, report: Report) -> list[CheckResult]:
    model, findings = context.scene.model, list[CheckResult]()
    kernels = model.kernels or ()
    shares = iter(
        np.linspace(0, 1, len(model.energy) + len(kernels) + 4 + bool(model.parameters))[1:].tolist()
    )

    def attempt(part: str, test: str, function: Callable[[], Iterable[CheckResult]]) -> None:
        try:
            findings.extend(function())
        except InputError as error:
            # The chain reports an exception inside a part as "<part> failed with <cause>".
            culprit, failed, cause = str(error).partition(" failed with ")
            if isinstance(error, CompileError) or not failed:
                raise
            findings.append(
                CheckResult(culprit if part == "model" else part, test, "fault", f"it raises {cause}")
            )
        report(next(shares))

    def clean(*tests: str) -> bool:
        return not any(f.status == "fault" and (not tests or f.test in tests) for f in findings)

    def unless_faulty(test: str, function: Callable[[], Iterable[CheckResult]], *causes: str) -> None:
        skipped = [CheckResult("model", test, "skipped", "it needs the faults above to be mended first")]
        attempt("model", test, function if clean(*causes) else lambda: skipped)

    attempt("model", "law", partial(check_distributions, context))
    for term in model.energy:
        attempt(context.label(term), "changes", partial(_test_term, context, term))
    if model.parameters:
        unless_faulty("parameters", partial(check_assignments, context), "changes")
    unless_faulty("stability", partial(check_stability, context), "changes")
    balance = Balance(context)
    for index, kernel in enumerate(kernels):
        attempt(context.label(kernel), "balance", partial(balance.check, index, kernel))
    unless_faulty("GNZ", partial(check_gnz, context, balance.changes_count, balance.crops, balance.frozen))
    return findings


def _test_term(context: Context, term: mpp.Term) -> Iterator[CheckResult]:
    if not isinstance(term, mpp.Likelihood | mpp.CountBounds):  # those are functions of the whole already
        yield from check_changes(context, term)
    if isinstance(term, mpp.Signal):
        yield from check_signal(context, term)
    elif isinstance(term, mpp.Likelihood):
        yield from check_likelihood(context, term)
    elif not isinstance(term, mpp.UnaryTerm | mpp.CountBounds):
        yield check_reach(context, term)
