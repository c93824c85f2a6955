"""`check` finds planted faults and names their parts, and passes sound models of every kind."""

import math

import numpy as np
import pytest

import mppkit as mpp
from mppkit.cli import main
from mppkit.diagnostics.check import check_model
from tests import faults
from tests.faults import births, company, model, overlap, resize, trade

CHEAP = [births, resize]
DIMENSIONS = [2, pytest.param(1, marks=pytest.mark.slow), pytest.param(3, marks=pytest.mark.slow)]


def checked(subject, image=None, **options):
    return check_model(subject, image, **{"effort": 0.05, "progress": False} | options)


def outcome(report, part, test):
    return next((f.status, f.message) for f in report.findings if (f.part, f.test) == (part, test))


@pytest.mark.parametrize("name", faults.planted(2))
@pytest.mark.parametrize("dimensions", DIMENSIONS)
def test_a_planted_fault_is_found_and_its_part_named(name, dimensions):
    subject, part, test = faults.planted(dimensions)[name]
    report = checked(subject, effort=1.0 if "neighbour" in name else 0.05)
    assert [(fault.part, fault.test) for fault in report.faults] == [(part, test)]
    assert not report and report.guilty == [part] and part in report.verdict


@pytest.mark.parametrize("dimensions", DIMENSIONS)
def test_a_sound_model_passes_every_test(dimensions):
    report = checked(faults.sound(dimensions), effort=0.1)
    assert {finding.status for finding in report.findings} == {"ok"}
    tests = {"changes", "symmetry", "reach", "stability", "round trip", "balance", "GNZ"}
    assert report and {finding.test for finding in report.findings} == tests


def test_the_report_repeats():
    assert checked(model(kernels=CHEAP)) == checked(model(kernels=CHEAP))


@pytest.mark.slow
@pytest.mark.parametrize(
    "fields",
    [
        {"window": {"x": [0, 30], "y": [0, 30], "periodic": True}},
        {"window": {"x": [0, 60], "y": [0, 60], "mask": np.eye(3)}},
        {"window": {"x": [1e6, 1e6 + 3000], "y": [0, 3000]}},
        {"fixed": {"x": [30, -2], "y": [30, 30], "radius": [6, 6]}},
        {"solver": {"type": "mcmc", "tile": 30}},
        {"n": 25},
    ],
    ids=["periodic", "mask", "large", "fixed", "tiled", "n"],
)
def test_sound_models_of_every_kind_pass(fields):
    hard = company(weight=math.inf)
    report = checked(model(hard, kernels=[births, "translate", trade, resize], **fields))
    assert report.passed and outcome(report, "model", "GNZ")[0] == "ok"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["spots", "peaks", "clusters"])
def test_the_built_in_likelihoods_pass_on_generated_data(name):
    assert checked(name, effort=0.01, overrides={"kernels": ["birth_death"]})


def test_attraction_is_stable_with_a_hard_core_or_a_fixed_count():
    assert checked(model(-2 * overlap, company(weight=math.inf), kernels=CHEAP, solver="anneal"))
    report = checked(model(-0.1 * overlap, kernels=[resize, "translate"], n=5))
    assert report and outcome(report, "model", "stability")[0] == "skipped"


def test_a_kernel_that_never_fires_is_not_called_sound():
    report = checked(model(kernels=[births, trade(within=1e-9)]))
    status, message = outcome(report, faults.TRADE, "balance")
    assert report and status == "note" and message.startswith("never exercised")


def test_a_kernel_unfit_for_tiles_is_only_noted_in_a_model_without_them():
    report = checked(model(kernels=[births(fault=faults.WHOLE_AREA)]))
    assert report and outcome(report, faults.BIRTHS, "tiles")[0] == "note"


def test_namesakes_are_told_apart():
    report = checked(model(kernels=[births, births(fault=faults.NO_MARK_DENSITY)]))
    assert report.guilty == ["kernel 'births' (number 2)"]


def test_a_missing_image_is_generated():
    report = checked(mpp.Model(faults.Disc, energy=mpp.intensity(0.001), kernels=[births]))
    assert report and outcome(report, "model", "image")[0] == "note"


def test_a_solver_without_a_chain_says_what_does_not_apply():
    report = checked("grouping")
    assert report and outcome(report, "solver 'iclust'", "all")[0] == "skipped"
    assert report.verdict.startswith("Nothing was tested")


@pytest.mark.parametrize(
    "options, status, words",
    [
        ([], 0, "Passed"),
        (["--set", "kernels.births.fault=1"], 1, "FAILED: at fault is kernel 'births'"),
        (["--set", "kernels.births.falt=1"], 2, "did you mean 'fault'"),
        (["--effort", "0"], 2, "effort"),
    ],
)
def test_the_command_and_its_exit_status(tmp_path, capsys, options, status, words):
    path = tmp_path / "model.yaml"
    path.write_text("object: planted_disc\nwindow: {x: [0, 6], y: [0, 6]}\nkernels: [{type: births}]\n")
    with pytest.raises(SystemExit) as stop:
        main(["check", str(path), "--effort", "0.05", *options])
    assert stop.value.code == status and words in "".join(capsys.readouterr())
