"""The verdict passes good runs, and names what is wrong with bad ones."""

import dataclasses
import subprocess
import sys

import numpy as np
import pytest

import mppkit as mpp
from mppkit.diagnostics import diagnose, report
from mppkit.inference.vague import is_too_vague
from mppkit.models import ImageTrend


def failed(run):
    return [problem.name for problem in diagnose(run).problems]


def edited(run, group, **values):
    trace = run.trace.copy(deep=True)
    for name, new in values.items():
        trace[group][name].values[:] = new
    return dataclasses.replace(run, trace=trace)


@pytest.mark.parametrize("seed", range(3))
def test_well_mixed(strauss, seed):
    assert diagnose(strauss(seed)).line.startswith("Verdict: converged")


@pytest.mark.parametrize(("sweep", "draws"), [(1, 200), (20, 1000)])
def test_still_filling_up(strauss, sweep, draws):
    line = diagnose(strauss(tune=0, sweep=sweep, draws=draws)).line
    assert "do not trust" in line and "filling up" in line and "solver.tune" in line


def test_settled_but_slow(strauss):
    verdict = diagnose(strauss(tune=2000, sweep=5))
    assert "precision" in [problem.name for problem in verdict.problems] and "filling" not in repr(verdict)


def test_chains_that_agree_in_count_and_differ_in_place(spots):
    wells = mpp.Model(
        "point",
        n=1,
        energy=ImageTrend(weight=60),
        kernels=[mpp.Translate(step=1)],
        solver={"type": "mcmc", "draws": 200, "sweep": 200},
    )
    line = diagnose(mpp.sample(wells, spots[0], seed=1, progress=False)).line
    assert "stuck in different modes" in line and "differ in place" in line


def test_the_verdict_comes_first_and_the_probes_take_one_line(strauss):
    verdict = diagnose(strauss())
    lines = repr(verdict).splitlines()
    probes = verdict.table.filter(like="probe[", axis=0)
    assert lines[0] == verdict.line and len(probes) == 12
    worst = [f"{probes.r_hat.max():.3f}", f"{probes.ess_bulk.min():.0f}", f"{probes.ess_tail.min():.0f}"]
    assert lines[-1].startswith("worst of 12 probes") and lines[-1].split()[-3:] == worst
    assert not any(line.startswith("probe[") for line in lines)
    assert all(isinstance(finding, mpp.Remark) for finding in verdict.findings)


def test_one_chain(strauss):
    verdict = diagnose(strauss(chains=1, draws=500))
    assert verdict.trusted and "one chain" in verdict.line
    assert not diagnose(strauss(chains=1, tune=0, sweep=1)).trusted


def test_too_few_draws(strauss):
    runs = [strauss(draws=draws, tune=0) for draws in (1, 3, 10)]
    assert [failed(run) for run in runs] == [["draws"]] * 3 and "too few draws" in report(runs[0])


def test_constants_and_their_rounding_are_no_fault(strauss):
    rounding = 1e-13 * np.random.default_rng(0).normal(size=(4, 200)).cumsum(axis=1)
    verdict = diagnose(edited(strauss(), "posterior", n_objects=7, energy=rounding, strauss=3 + rounding))
    assert verdict.trusted and verdict.table.loc[["n_objects", "energy", "strauss"], "r_hat"].isna().all()


def test_an_empty_posterior(strauss):
    run = strauss(beta=1e-12)
    assert diagnose(run).trusted and "no draw has any object" in repr(diagnose(run))


def test_a_chain_that_never_moves(strauss):
    assert failed(edited(strauss(), "sample_stats", acceptance=0)) == ["moving"]


def test_a_trace_with_nan(strauss):
    assert failed(edited(strauss(), "posterior", energy=np.nan)) == ["numbers"]


@pytest.mark.parametrize("solver", ["mcmc", "anneal", "tempering"])
def test_an_interrupted_run(solver):
    def interrupt(share):
        raise KeyboardInterrupt

    endless = {"solver": {"type": solver, "sweep": 100_000 if solver == "anneal" else 10**9}}
    run = mpp.sample("strauss", seed=1, chains=2, overrides=endless, progress=interrupt)
    assert "mppkit resume" in diagnose(run).line
    assert solver != "anneal" or "interrupted" in report(run)  # its chains stop at different steps


@pytest.mark.parametrize("seed", range(3))
def test_well_cooled(find_spots, seed):
    verdict = diagnose(find_spots(seed=seed))
    assert verdict.trusted and "agree on 100%" in verdict.line
    assert "hat" not in repr(verdict).replace("that", "") and not verdict.variables


@pytest.mark.parametrize("chains", [1, 2])
@pytest.mark.parametrize("solver", [{"steps": 3}, {"sweep": 1}], ids=str)
def test_cooled_too_fast(find_spots, solver, chains):
    assert "cooled too fast" in diagnose(find_spots(chains=chains, **solver)).line


def test_an_energy_that_still_falls_or_differs(find_spots):
    run = find_spots()
    assert failed(edited(run, "posterior", energy=np.linspace(-15, -20, 20))) == ["levelled off"]
    for search, problems in (run, []), (find_spots(sweep=35), ["same energy"]):
        apart = np.where(np.arange(2) == search.trace.attrs["result_chain"], -20, -15)[:, None]
        assert failed(edited(search, "posterior", energy=apart)) == problems
        assert "different energies" in repr(diagnose(edited(search, "posterior", energy=apart)))


def test_equally_good_answers_in_different_places(strauss):
    assert failed(strauss(type="anneal", chains=2, draws=20)) == ["same places"]


def test_finding_nothing(find_spots):
    run = find_spots(weight=0.0, seed=1)
    assert not diagnose(run).trusted  # with no data, the chains' discs lie anywhere
    model = run.scene.model.replace(energy=[*run.scene.model.energy, 5 * mpp.count])
    empty = mpp.sample(model, run.scene.image, progress=False)
    assert not len(empty.objects) and diagnose(empty).trusted and "nothing was found" in report(empty)


def test_restarts_are_judged_by_their_fixed_point(find_spots):
    run = find_spots()
    stats = run.trace["sample_stats"]
    for converged in True, False:
        stats["converged"] = 0 * stats["lp"] + converged
        assert diagnose(run).trusted == converged


def test_the_verdict_imports_nothing_heavy(strauss, find_spots, tmp_path):
    strauss().save(tmp_path / "a")
    find_spots().save(tmp_path / "b")
    code = (
        "import sys; from mppkit.diagnostics import diagnose; [diagnose(path) for path in sys.argv[1:]];"
        "print(*{'arviz', 'numba', 'matplotlib'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", code, tmp_path / "a", tmp_path / "b"]).strip()


SQUARE = {"x": [0, 1], "y": [0, 1]}


def pressed(model, data=None):
    run = mpp.sample(model, data, tune=100, draws=40, chains=1, seed=1, progress=False)
    return [problem.problem for problem in diagnose(run).problems if problem.name == "priors"]


@pytest.mark.parametrize(
    ("prior", "problems"),
    [
        (mpp.Uniform(1, 10), ["density is pressed against the upper end of its prior, 10"]),
        (mpp.LogUniform(300, 1e4), ["density is pressed against the lower end of its prior, 300"]),
        (mpp.Uniform(100, 5000), []),  # the truth lies at the end
    ],
)
def test_a_parameter_that_is_pressed_against_its_prior(prior, problems):
    energy, points = mpp.intensity(mpp.parameter("density", prior)), np.random.default_rng(0).random((100, 2))
    assert pressed(mpp.Model(window=SQUARE, energy=energy, observed=points)) == problems


@mpp.likelihood(compile=False)
def weighing(objects, mass, jitter=0.0):
    variance = 0.01 + jitter**2
    return -0.5 * ((mass - objects.flux.sum()) ** 2 / variance + np.log(variance))


@pytest.mark.parametrize(
    ("truth", "n", "side"),
    [(12, 1, "upper"), (0.3, 1, "lower"), (10, 1, None), (1, 1, None), (0, None, None)],
)
def test_a_mark_that_is_pressed_against_its_prior(truth, n, side):
    kind, data = mpp.object_type("weighed", flux=mpp.Uniform(1, 10)), {"mass": [truth] * 4}
    model = mpp.Model(kind, window=SQUARE, n=n, energy=weighing, solver={"sweep": 20})
    end = {"lower": 1, "upper": 10}.get(side)
    expected = [f"the mark flux is pressed against the {side} end of its prior, {end}"] if side else []
    assert pressed(model, data) == expected


@pytest.mark.parametrize("prior", [mpp.HalfNormal(5), mpp.Uniform(0, 5), mpp.LogUniform(0.001, 5)])
def test_a_jitter_may_be_near_zero(prior):
    energy = weighing(jitter=mpp.parameter("jitter", prior))
    model = mpp.Model(mpp.object_type("weighed", flux=mpp.Uniform(1, 10)), window=SQUARE, n=0, energy=energy)
    assert not pressed(model.replace(solver={"sweep": 1}), {"mass": np.zeros(50)})


def test_a_prior_that_is_too_vague_to_sample_is_refused():
    model = mpp.Model(mpp.object_type("weighed", flux=mpp.Gamma(1e-3, 1e-3)), window=SQUARE, energy=weighing)
    with pytest.raises(mpp.InputError, match="'flux' is too vague"):
        mpp.sample(model, {"mass": [1.0]})


def test_a_likely_category_is_no_vague_prior():
    assert not is_too_vague(mpp.Categorical(p=[0.6, 0.4])) and is_too_vague(mpp.InverseGamma(1e-3, 1e-3))
