"""Derived quantities are in the posterior at every draw, however the run is made."""

import numpy as np
import pytest

import mppkit as mpp
from mppkit.cli import main
from mppkit.diagnostics import diagnose, plot_trace, report
from mppkit.models import Strauss
from mppkit.runs import packed_model

SQUARE = {"x": [0, 1], "y": [0, 1]}
density = mpp.parameter("density", mpp.Gamma(20, 1))


def moment(objects, scale=1.0):
    return scale * objects.x.sum()


def halves(objects):
    return np.histogram(objects.y, [0, 0.5, 1])[0]


def sampled(model, draws=12, **options):
    return mpp.sample(model, draws=draws, chains=1, seed=1, progress=False, **options)


def test_they_are_of_the_same_draw_as_the_objects_and_the_parameters():
    scaled = mpp.derived(moment)(scale=density)
    derived = [scaled, halves, {"spacing": density**-0.5, "count": lambda objects: len(objects)}]
    model = mpp.Model(window=SQUARE, energy=mpp.intensity(density), derived=derived, solver={"tune": 3})
    run = sampled(model)
    posterior = run.trace["posterior"]
    assert posterior["spacing"].values == pytest.approx(posterior["density"].values ** -0.5)
    assert (posterior["count"] == posterior["n_objects"]).all()
    assert (posterior["halves"].sum("halves_dim_0") == posterior["n_objects"]).all()
    sums = [objects["x"].sum() for _, _, objects in run.configurations()]
    assert posterior["moment"].values[0] == pytest.approx(posterior["density"].values[0] * sums)
    assert {"moment", "halves[1]"} <= diagnose(run).variables.keys()
    assert plot_trace(run, "halves[1]").has_data()
    assert (sampled(model.replace(derived=None)).trace["posterior"]["density"] == posterior["density"]).all()


@pytest.mark.parametrize(
    "solver",
    [
        {"tune": 3, "tile": 0.4},
        {"type": "tempering", "tune": 3, "replicas": 2},
        {"type": "anneal", "steps": 3},
    ],
    ids=["tiles", "tempering", "anneal"],
)
def test_they_go_on_from_a_checkpoint(solver, tmp_path):
    energy, solver = mpp.intensity(50) + Strauss(gamma=0.5, r=0.05), solver | {"sweep": 200, "thin": 1}
    model = mpp.Model(window=SQUARE, energy=energy, derived=[moment], solver=solver)
    sampled(model, 5, output=tmp_path)
    run = mpp.resume(tmp_path, draws=12, progress=False)
    sums = [objects["x"].sum() for _, _, objects in run.configurations()]
    assert run.trace["posterior"]["moment"].values[0] == pytest.approx(sums)
    assert run.trace["posterior"].equals(sampled(model).trace["posterior"])


def test_they_are_packed_for_a_cluster():
    def largest(objects):
        return objects.x.max(initial=0)

    largest.__module__ = "__main__"  # as in a notebook
    derived = [largest, {"twice": 2 * density}]
    model = mpp.Model(window=SQUARE, energy=mpp.intensity(density), derived=derived, solver={"tune": 3})
    packed = packed_model.PackedModel.of(model)
    packed_model._known.clear()
    assert sampled(packed.open()).trace["posterior"].equals(sampled(model).trace["posterior"])


def test_a_model_file_names_them(tmp_path, capsys):
    (tmp_path / "own.py").write_text(
        "import mppkit as mpp\n@mpp.derived\ndef left(objects, of=0.5):\n    return (objects.x < of).sum()\n"
    )
    (tmp_path / "model.yaml").write_text(
        "plugins: own.py\nobject: point\nwindow: {x: [0, 1], y: [0, 1]}\n"
        "parameters: {density: {type: gamma, alpha: 20, beta: 1}}\n"
        "energy: {type: intensity, beta: $density}\n"
        "derived: [left, {all: {type: left, of: 1}, twice: 2 * $density}]\n"
        "solver: {tune: 3, draws: 12}\n"
    )
    with pytest.raises(SystemExit):
        main(["sample", str(tmp_path / "model.yaml"), "--chains", "1", "-o", str(tmp_path / "out")])
    assert "twice = " in capsys.readouterr().out
    posterior = mpp.load(tmp_path / "out").trace["posterior"]
    assert (posterior["all"] == posterior["n_objects"]).all() and (posterior["left"] < posterior["all"]).any()
    assert (posterior["twice"] == 2 * posterior["density"]).all()
    assert mpp.sample(tmp_path / "out" / "model.yaml", progress=False).trace["posterior"].equals(posterior)


def test_one_without_a_value_does_not_count_against_the_run():
    derived = {"middle": lambda objects: objects.x.sum() / len(objects)}
    run = sampled(mpp.Model(window=SQUARE, derived=derived, solver={"tune": 3, "sweep": 20}), 40)
    assert run.trace["posterior"]["middle"].isnull().any()
    assert "numbers" not in [problem.name for problem in diagnose(run).problems]


@pytest.mark.parametrize(
    ("derived", "message"),
    [
        ([2 * density], "needs a name"),
        ([lambda objects: 1], "needs a name"),
        ({"density": halves}, "'density' is taken"),
        ([halves, halves], "'halves' is taken"),
        ({"other": 2 * mpp.parameter("unused", mpp.Normal())}, "parameter 'unused'"),
        ({"xs": lambda objects: objects.x}, "'xs': its shape went from"),
        ({"mass": lambda objects: objects.mass.sum()}, "'mass'.*no 'mass'"),
        ({"word": lambda objects: "many"}, "should return a number"),
    ],
)
def test_faults_are_named(derived, message):
    with pytest.raises(mpp.InputError, match=message):
        sampled(mpp.Model(window=SQUARE, energy=mpp.intensity(density), derived=derived))


def test_the_report_of_an_annealed_run_shows_an_array():
    solver = {"type": "anneal", "steps": 3}
    model = mpp.Model(window=SQUARE, energy=mpp.intensity(20), derived=[halves], solver=solver)
    assert "halves[1] against temperature" in report(sampled(model))
