"""Several observations, the ways of combining objects, tables' columns, and likelihoods of any form."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import mppkit as mpp
from mppkit.diagnostics import check_model, diagnose, report
from mppkit.diagnostics.check.balance import Balance
from mppkit.diagnostics.check.context import Context
from mppkit.engine.tiles import Tiling
from mppkit.kernels import general
from mppkit.observations import territories
from mppkit.stability import Piles
from tests.combining import Cell, calibration, cells, combined, domes, steps


def chain_on(term, data, expected=6, kind=Cell, seed=0, **fields):
    return mpp.Chain(
        mpp.Scene(mpp.Model(kind, energy=mpp.intensity(expected=expected) + term, **fields), data), seed
    )


def sampled(model, data, draws=100, **options):
    return mpp.sample(
        model, data, draws=draws, **{"chains": 2, "seed": 1, "tune": 50, "progress": False} | options
    )


@pytest.mark.parametrize(("term", "on_pixels"), [(cells, False), (domes, True)], ids=["nearest", "max"])
@settings(max_examples=15)
@given(st.integers(2, 25), st.integers(2, 25), st.sampled_from([1, 6, 60]), st.integers(0, 2000))
def test_the_running_likelihood_is_that_of_the_owners(term, on_pixels, rows, columns, expected, proposals):
    random = np.random.default_rng(proposals)
    values = random.normal(2, 2, (rows, columns))
    y, x = np.indices(values.shape) if on_pixels else random.uniform(0, 20, (2, rows, columns))
    data = values if on_pixels else {"x": x.ravel(), "y": y.ravel(), "value": values.ravel()}
    chain = chain_on(term, data, expected, seed=proposals).advance(proposals, 30.0)
    wanted = -stats.norm.logpdf(values, 1 + combined(term, chain.objects, x, y), 2).sum()
    assert chain.energy == pytest.approx(wanted)
    chain.storage.recompute()
    assert chain.energy == pytest.approx(wanted)


def test_tiles_of_a_maximum_keep_the_likelihood():
    values = np.random.default_rng(0).normal(2, 2, (60, 60))
    chain = chain_on(domes, values, 200)
    for _ in range(5):
        Tiling(chain, 25).advance(3000, 10.0)
    mean = 1 + combined(domes, chain.objects, *np.indices(values.shape)[::-1])
    assert len(chain.objects) > 100 and chain.energy == pytest.approx(
        -stats.norm.logpdf(values, mean, 2).sum()
    )


@pytest.mark.parametrize("term", [steps, steps(combine="nearest", link="exp")], ids=["previous", "nearest"])
@pytest.mark.slow
def test_steps_in_a_rate_are_integrated_exactly(term):
    times = np.random.default_rng(0).uniform(0, 10, 25).round(1)
    chain = chain_on(term, times, window=[0, 10])
    link = np.exp if term.link else np.asarray
    for _ in range(5):
        objects = chain.advance(300, 10.0).objects
        places = np.sort(objects["x"])
        jumps = [*places, *(places[1:] + places[:-1]) / 2]

        def rate(x, objects=objects):
            return link(1 + combined(term, objects, np.asarray(x)))

        expected = integrate.quad(rate, 0, 10, points=jumps, limit=200)[0]
        assert chain.energy == pytest.approx(expected - np.log(rate(times)).sum(), abs=1e-8)


@pytest.mark.slow
def test_ranks_of_the_truth_are_uniform_but_not_if_a_move_misses_points(monkeypatch):
    assert min(calibration(steps, 40).values()) > 1e-3
    rule = territories.RULES["previous"]
    whole = rule.territory

    def half(move, trial, a, reach):
        low, high = whole(move, trial, a, reach)
        return low, ((low[0] + min(high[0], 10.0)) / 2, 0.0, 0.0)

    monkeypatch.setitem(territories.RULES, "previous", rule._replace(territory=half))
    assert min(calibration(steps, 40).values()) < 1e-3


def test_a_rate_cannot_dip_below_zero_between_the_events():
    @mpp.signal(reach=5, noise="events", background=2.0)
    def dip(a, x):
        return -a.level * math.exp(-0.5 * (x - a.x) ** 2)

    chain = chain_on(dip, np.array([1.0, 19.0]), window=[0, 20])
    shallow, deep = chain.adding({"x": [10, 10], "level": [1.99, 2.05]})[:, 1]
    assert shallow == pytest.approx(-1.99 * math.sqrt(2 * math.pi), rel=1e-4) and deep > 1000


def test_a_poisson_mean_cannot_be_negative():
    assert mpp.PoissonNoise.log_density(0.0, -0.01) < -1000 < mpp.PoissonNoise.log_density(0.0, 0.0)


Wave = mpp.object_type(
    "tone",
    position={"frequency": (0.05, 0.5)},
    size=mpp.LogUniform(0.5, 20),
    derived={"period": lambda a: 1 / a.frequency},
)
offsets = mpp.parameter("offsets", mpp.Normal(0, 10), shape=2)


@mpp.signal(noise=mpp.NormalNoise(jitter=0.5), background=lambda site, offsets=offsets: offsets[site])
def tones(a, time):
    return a.size * math.sin(2 * math.pi * time / a.period)


def series():
    random = np.random.default_rng(0)
    time, site, error = (
        random.uniform(0, 60, 80),
        random.choice(["north", "east"], 80),
        random.uniform(0.3, 1, 80),
    )
    mean = 4 * np.sin(2 * np.pi * 0.2 * time) + 3 * (site == "north")
    speed = random.normal(mean, np.hypot(error, 0.5))
    return pd.DataFrame({"Time (d)": time, "speed": speed, "speed_err": error, "site": site, "note": "-"})


def test_columns_errors_and_exposures_enter_the_likelihood():
    table = series().assign(exposure=np.linspace(0, 2, 80))
    chain = chain_on(tones(columns={"y": "speed"}), table, kind=Wave).assign(
        {"offsets": np.array([1.0, 2.0])}
    )
    chain.insert({"frequency": [0.2], "size": [3]})
    mean = table.exposure * (3 * np.sin(0.4 * np.pi * table["Time (d)"]) + 1 + (table.site == "north"))
    assert chain.energy == pytest.approx(
        -stats.norm.logpdf(table.speed, mean, np.hypot(table.speed_err, 0.5))[1:].sum()
    )


@pytest.mark.parametrize(
    ("text", "errors"),
    [
        ("Exposure time;10\n1;5\n2;6\n", None),
        ("x,y,dy\n1,5,0.5\n2,6,0.25\n", [0.5, 0.25]),
        ("X;Error (mV);x_err;Y\n2;0,25;9;6\n1;0,5;9;5\n", [0.5, 0.25]),
    ],
)
def test_errors_are_found_by_their_usual_names(text, errors, tmp_path):
    (tmp_path / "curve.csv").write_text(text)
    data = steps(noise=mpp.NormalNoise(sigma=1)).read(tmp_path / "curve.csv", mpp.Window(), 1)
    assert data.values.tolist() == [5, 6] and errors == (errors and data.errors.tolist())
    assert data.digest != replace(data, errors=np.ones(2)).digest != replace(data, bounds=(0, 9)).digest


def test_a_label_is_one_however_its_accents_and_spaces_are_typed():
    sites = ["Ha\u00fcte Provence", "Hau\u0308te  Provence", "r", "R"]
    table = series()[:4].assign(site=sites, speed=1.0)
    data = tones(columns={"y": "speed"}).read(table, mpp.Window(), 1)
    assert data.labels["site"] == [sites[0], "R", "r"]


@pytest.mark.slow
def test_a_frequency_is_found_and_the_run_says_what_it_read(tmp_path):
    series().to_csv(tmp_path / "series.csv", index=False)
    model = mpp.Model(Wave, energy=mpp.intensity(expected=0.5) + tones)
    run = sampled(
        model, tmp_path / "series.csv", columns={"y": "speed"}, output=tmp_path / "out", log_likelihood=True
    )
    (row,) = run.catalogue.query("probability > 0.5").itertuples()
    assert abs(row.frequency - 0.2) < 4 * row.frequency_sd and row.period == pytest.approx(5, rel=0.01)
    assert "x" not in run.objects and "frequency" in run.configuration()
    assert run.trace["posterior"]["offsets"].mean(["chain", "draw"]).values == pytest.approx([0, 3], abs=0.6)
    said = run.remarks[0].measured
    assert all(
        text in said for text in ("error from 'speed_err'", "0 for east, 1 for north", "leaving 'note'")
    )
    assert "Residuals" in report(mpp.load(tmp_path / "out"))
    assert mpp.resume(tmp_path / "out", draws=110, progress=False).trace["posterior"].sizes["draw"] == 110


Star = mpp.object_type("lamp", flux=mpp.LogNormal(6, 0.3), colour=mpp.Uniform(-1, 1))


@mpp.signal(reach=6, noise="poisson", background=10)
def light(a, x, y, tint=0.0, area=1.0):
    return area * a.flux * math.exp(tint * a.colour - ((x - a.x) ** 2 + (y - a.y) ** 2) / 4) / (4 * math.pi)


def two_bands(side=16):
    star, random = (
        np.rec.fromrecords([(6.3, 8.1, 500, 0.5)], names="x,y,flux,colour")[0],
        np.random.default_rng(0),
    )
    fine, coarse = np.indices((side, side))[::-1], 0.5 + 2 * np.indices((side // 2, side // 2))[::-1]
    value = np.vectorize(lambda *given: light.statistic(star, *given))
    images = {"g": random.poisson(10 + value(*fine)), "r": random.poisson(10 + value(*coarse, 1.0, 4.0))}
    smooth = mpp.Smooth(spacing=40, mu=10, sigma=2)
    red = light(name="r", tint=1.0, area=4.0, pixels={"size": 2}, background=smooth)
    return mpp.intensity(expected=1) + light(name="g", background=smooth) + red, images


@pytest.mark.slow
def test_two_bands_on_their_own_grids_each_have_their_entries():
    energy, images = two_bands()
    run = sampled(mpp.Model(Star, energy=energy), images, 300)
    (row,) = run.catalogue.query("probability > 0.5").itertuples()
    for name, truth in {"x": 6.3, "y": 8.1, "flux": 500, "colour": 0.5}.items():
        assert abs(getattr(row, name) - truth) < 4 * getattr(row, f"{name}_sd") < 0.6 * truth
    assert run.trace["fit"]["r_mean"].dims == ("r_y", "r_x") and run.trace["fit"]["r_x"][0] == 0.5
    assert {"g", "r", "g_background", "r_background"} <= {*run.trace["posterior"]}
    assert {"residuals of g", "residuals of r"} <= {finding.name for finding in diagnose(run).findings}
    assert "r. Residuals" in report(run)


@pytest.mark.parametrize("solver", [{"tile": 16}, {"type": "tempering", "replicas": 2}], ids=str)
def test_two_bands_go_on_from_a_checkpoint(solver, tmp_path):
    energy, images = two_bands(40)
    model = mpp.Model(Star, energy=energy, solver={"sweep": 200, "thin": 2} | solver)
    files = {name: tmp_path / f"{name}.npy" for name in images}
    for name, path in files.items():
        np.save(path, images[name])
    whole = sampled(model, images, 20, tune=10, log_likelihood=True)
    sampled(model, files, 10, tune=10, output=tmp_path / "out")
    assert (
        mpp.resume(tmp_path / "out", draws=20, progress=False)
        .trace["posterior"]
        .equals(whole.trace["posterior"])
    )
    total = sum(logs.values[0, -1].sum() for logs in whole.trace["log_likelihood"].data_vars.values())
    assert total == pytest.approx(-whole.trace["posterior"]["energy"].values[0, -1], rel=1e-5)


def test_a_lone_image_may_have_pixels_of_its_own(tmp_path):
    energy, images = two_bands()
    model = mpp.Model(Star, energy=[energy.terms[0], energy.terms[2]], solver={"sweep": 200})
    run = sampled(model, images["r"], 30, output=tmp_path)
    assert run.catalogue.loc[0, ["x", "y"]].tolist() == pytest.approx([6.3, 8.1], abs=0.4)


Term = mpp.object_type("addend", position=None, size=mpp.Normal(0, 1))


def compiled_sum(addends, value):
    return -0.5 * (value - addends["size"].sum()) ** 2


def python_sum(addends, value):
    return stats.norm.logpdf(value, sum(a.size for a in addends)) + 0.5 * math.log(2 * math.pi)


@pytest.mark.parametrize("function", [compiled_sum, python_sum])
def test_any_function_of_the_objects_is_a_likelihood(function):
    values, counts = np.array([2.5, 3.5]), np.arange(1, 5)
    term = mpp.likelihood(function)
    model = mpp.Model(Term, energy=mpp.count_prior(lower=1, upper=4) + term, solver={"sweep": 10})
    run = sampled(model, values, 600)
    weights = stats.norm.pdf(values.mean(), 0, np.sqrt(counts + 0.5))
    assert run.trace["posterior"]["n_objects"].mean() == pytest.approx(
        counts @ weights / weights.sum(), abs=0.2
    )
    assert any("plain Python" in remark.measured for remark in run.remarks) == (function is python_sum)
    assert "was not checked" in diagnose(run).line and "x" not in run.catalogue
    assert "Distribution of the count" in report(run)


def test_a_likelihoods_faults_are_named():
    def hidden(addends, value):
        return -((value - addends.size).sum() ** 2)

    def raises(addends, value):
        return {}["key"] if len(addends) else 0.0

    for function, message in (hidden, r'write addends\["size"\]'), (raises, "'raises' failed with KeyError"):
        with pytest.raises(mpp.InputError, match=message):
            sampled(mpp.Model(Term, energy=mpp.likelihood(function, compile=False)), np.ones(2))


def test_a_term_that_may_hold_data_must_say_so():
    def misfit(a, values, mu):
        total = 0.0
        for value in values:
            total += 0.5 * (value - mu) ** 2
        return total

    def run(**declared):
        term = mpp.unary_term(**declared)(misfit)(
            values=np.full(100, 3.0), mu=mpp.parameter("mu", mpp.Normal(0, 5))
        )
        return sampled(mpp.Model(window=[0, 1], n=1, energy=term, solver={"sweep": 1}), None, 200)

    with pytest.raises(mpp.InputError, match="whether it is a likelihood"):
        run()
    declared = run(is_data=True)
    assert declared.trace["posterior"]["mu"].mean() == pytest.approx(3, abs=0.05)
    assert "no data" not in diagnose(declared).line and "no data" in diagnose(run(is_data=False)).line


def with_a_share(kernel):
    """Of its log ratio."""
    right = kernel.propose

    def adjust(move, index, length, by_factors, share):
        move.step *= 4  # so that the ratio matters
        return share * right(move, index, length, by_factors)

    def birth(move, spans, by_factors, share):
        return share * right(move, spans, by_factors)

    def split(move, amount, spans, by_factors, share):
        return share * right(move, amount, spans, by_factors)

    propose = {general.Adjust: adjust, general.BirthLikeNeighbour: birth, general.Split: split}[kernel]
    members = {"propose": staticmethod(propose), "__annotations__": {"share": float}, "__module__": __name__}
    return type(f"Partial{kernel.__name__}", (kernel,), members)


@pytest.mark.parametrize(
    ("kernel", "fields"),
    [
        (general.Adjust, {"column": "flux"}),
        (general.BirthLikeNeighbour, {}),
        (general.Split, {"shared": "flux"}),
    ],
    ids=["adjust", "birth_like_neighbour", "split"],
)
def test_a_general_move_is_in_balance_and_with_a_wrong_ratio_is_not(kernel, fields):
    partial, kind = with_a_share(kernel), Star(colour=mpp.Gamma(4, 2))
    kernels = [partial(share=share, **fields) for share in (1, 0 if kernel is general.Adjust else 0.7)]
    scene = mpp.Scene(mpp.Model(kind, window={"x": [0, 3], "y": [0, 3]}, kernels=kernels))
    balance = Balance(Context(scene, 0, 0.1))
    assert [balance.check(k, own)[-1].status for k, own in enumerate(scene.model.kernels)] == ["ok", "fault"]


@pytest.mark.slow
def test_check_passes_owners_and_finds_a_likelihood_that_keeps_a_state():
    model = mpp.Model(
        Cell, window=[0, 10], energy=mpp.intensity(expected=4) + steps, kernels=mpp.BirthDeath()
    )
    found = check_model(model, effort=0.05, progress=False)
    assert "`previous`" in str(found) and found.passed
    calls = []

    def drifting(addends, value):
        calls.append(0)
        return compiled_sum(addends, value) + 1e-3 * len(calls)

    for function, guilty in (compiled_sum, []), (drifting, ["term 'drifting'"]):
        term = mpp.likelihood(function, compile=not guilty)
        model = mpp.Model(Term, energy=mpp.count_prior(lower=1, upper=4) + term)
        assert check_model(model, np.ones(2), effort=0.02, progress=False).guilty == guilty


def test_copies_that_own_nothing_are_no_unstable_pile():
    scene = chain_on(steps, np.random.default_rng(0).uniform(0, 10, 200), window=[0, 10]).scene
    piles = Piles(scene, 5.0, np.random.default_rng(0))
    motifs = piles.motifs(scene.random_objects(8, piles.random), piles.interacting)
    for motif in motifs:
        assert piles.judged(motif, lambda costs: costs[:, piles.interacting].any()) is None


def test_steps_on_a_polynomial_are_predicted():
    x = np.linspace(0, 10, 40)
    truth = 0.5 * x + np.where(x > 5, 2.0, 0.0)
    term = steps(noise=mpp.NormalNoise(sigma=0.1), background=mpp.Polynomial(sigma=3, degree=1))
    random = np.random.default_rng(0)
    chain = chain_on(term, {"x": x, "y": random.normal(truth, 0.1)})
    chain.insert({"x": [5.0], "level": [2.0 + term.otherwise]})
    (state,) = chain.program.observations
    state.draw_background(random, given_data=True)
    assert state.predicted() == pytest.approx(truth, abs=0.3)


def test_a_label_is_the_same_number_in_a_likelihood_and_in_its_prediction():
    def predict(objects, counted="oak"):
        return np.count_nonzero(objects.species == counted)

    @mpp.likelihood(compile=False, predict=predict)
    def survey(objects, value, counted="oak"):
        return -0.5 * (value - predict(objects, counted)) ** 2

    tree = mpp.object_type("tree", species=mpp.Categorical(["ash", "oak"]))
    chain = chain_on(survey, {"value": [1.0, 3.0]}, kind=tree, window=[0, 1])
    chain.insert({"x": [0.2, 0.7], "species": ["oak", "ash"]})
    (state,) = chain.program.observations
    assert state.in_python(survey.prediction, chain.objects) == 1
    assert state.in_python(survey.statistic, chain.objects).sum() == -chain.energy == -2.0


def test_arguments_may_be_called_as_a_bundles_own_attributes_are():
    @mpp.likelihood(compile=False)
    def scaled(objects, layout, address=2.0):
        return -address * layout

    assert chain_on(scaled, {"layout": [1.0, 3.0]}, window=[0, 1]).energy == 8.0
