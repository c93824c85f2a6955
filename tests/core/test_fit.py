"""Fits against closed forms and against the truth behind simulated patterns."""

import math

import numpy as np
import pandas as pd
import pytest

import mppkit as mpp
from mppkit.models import (
    DiggleGratton,
    Geyer,
    Hardcore,
    ImageTrend,
    MultitypeStrauss,
    Softcore,
    Strauss,
    Trend,
)
from tests.laws import z_score

SQUARE = {"x": [0, 1], "y": [0, 1]}
STRAUSS = mpp.Model(window=SQUARE, energy=mpp.intensity(200) + Strauss(gamma=0.5, r=0.05))
POISSON = STRAUSS.replace(energy=mpp.intensity(1))
UNIFORM = np.random.default_rng(0).uniform(size=(200, 2))
CLUSTERED = np.concatenate([UNIFORM[:40] * 0.9 + 0.03 * UNIFORM[40 * k : 40 * k + 40] for k in (1, 2, 3)])
LATTICE = (np.indices((10, 10)).reshape(2, -1).T + 0.5) / 10


def simulated(model, seed=1):
    return mpp.Chain(mpp.Scene(model), seed).advance(60_000).objects


@mpp.pair_term(reach=0.05)
def close(a, b):
    return 1.0


def test_a_poisson_fit_is_the_count_over_the_area():
    result = mpp.fit(POISSON, UNIFORM, border=0.1)
    count = (np.abs(UNIFORM - 0.5).max(1) <= 0.4).sum()
    row = result.estimates.loc["intensity"]
    assert result.points_used == count and result.model.energy[0].beta == pytest.approx(count / 0.64)
    assert row["std_error"] == pytest.approx(count**-0.5, rel=1e-3)
    assert (row["parameter"], row["high"]) == (
        "beta",
        pytest.approx(row["value"] * math.exp(1.96 / count**0.5), 1e-3),
    )
    assert result.log_pseudolikelihood == pytest.approx(count * math.log(count / 0.64) - count)


def test_the_quadrature_converges_to_the_exact_maximum():
    """Four lone points and a pair: the areas with 0, 1 and 2 neighbours are known."""
    from scipy.optimize import brentq

    r = 0.1
    points = [[0.15, 0.15], [0.85, 0.15], [0.15, 0.85], [0.85, 0.85], [0.46, 0.5], [0.54, 0.5]]
    two = mpp.lens_area(r, r, 0.08)
    one = 6 * math.pi * r * r - 2 * two
    areas = np.polynomial.Polynomial([1 - one - two, one, two])
    gamma = brentq(lambda g: g * areas.deriv()(g) / areas(g) - 2 / 6, 0.01, 100)
    model = POISSON.replace(energy=mpp.intensity(1) + Strauss(gamma=1, r=r), n=6)
    intensity, strauss = mpp.fit(model, points, border=0).model.energy
    assert np.log([intensity.beta, strauss.gamma]) == pytest.approx(
        np.log([6 / areas(gamma), gamma]), abs=0.01
    )


@pytest.mark.parametrize(
    "window, area",
    [
        ({"polygon": [[0, 0], [1, 0], [0, 1]]}, 0.5 * (1 - 0.05 * (2 + 2**0.5)) ** 2),
        (SQUARE | {"mask": [[1, 1], [1, 0]]}, 0.81 - 0.25 + 0.05**2 * (1 - math.pi / 4)),
    ],
)
def test_the_border_follows_polygons_and_masks(window, area):
    result = mpp.fit(POISSON.replace(window=window), UNIFORM, border=0.05, drop=True)
    assert result.points_used / result.model.energy[0].beta == pytest.approx(area, rel=0.01)


@pytest.mark.parametrize(
    "energy, types, periodic",
    [
        (mpp.intensity(400) + Strauss(gamma=0.4, r=0.04) + Hardcore(h=0.01) + Trend(bx=-1, by=1), 1, False),
        (mpp.intensity(100) + Geyer(gamma=1.5, r=0.04, sat=2), 1, True),
        (mpp.intensity(300) + DiggleGratton(delta=0.01, rho=0.05, kappa=0.7), 1, False),
        (mpp.intensity(400) + Softcore(sigma=0.04, kappa=0.5), 1, False),
        (mpp.intensity(200) + 0.8 * close + ImageTrend(b=1.5, map=[[0, 1], [0.5, 0]]), 1, False),
        (mpp.intensity([300, 200]) + MultitypeStrauss(gamma=[[0.3, 0.7], [0.7, 0]], r=0.04), 2, False),
    ],
)
def test_the_truth_is_recovered_and_written_back(energy, types, periodic):
    model = mpp.Model(mpp.Point(types=types), window=SQUARE | {"periodic": periodic}, energy=energy)
    result = mpp.fit(model, simulated(model))
    truth, written = (
        {k: w for own in mpp.Scene(m).weights for k, w in own.items()} for m in (model, result.model)
    )
    table = result.estimates
    if "softcore" in written:  # its weight goes into sigma
        written["softcore"] = (result.model.energy[1].sigma / 0.04) ** 4
    assert result.weights == pytest.approx({name: w for name, w in written.items() if math.isfinite(w)})
    assert ((table["weight"] - pd.Series(truth)[table.index]).abs() < 3.5 * table["std_error"]).all()
    assert (table["std_error"] < 0.5).all() and not (table["low"] >= table["value"]).any()


def test_a_continuous_mark_of_a_users_object_is_fitted():
    @mpp.unary_term
    def size(a):
        return a.radius

    model = mpp.Model(mpp.object_type("ball", radius=mpp.Uniform(0, 2)), window=SQUARE, energy=size)
    radii = np.random.default_rng(0).triangular(0, 0, 2, 200)
    result = mpp.fit(model, {"x": UNIFORM[:, 0], "y": UNIFORM[:, 1], "radius": radii})
    w, beta = result.weights["size"], result.model.energy[0].beta
    assert 1 / w - 2 / math.expm1(2 * w) == pytest.approx(radii.mean(), abs=0.003)
    assert beta * -math.expm1(-2 * w) / (2 * w) == pytest.approx(200, rel=0.005)


@pytest.mark.slow
def test_standard_errors_match_the_spread_and_exceed_the_naive_ones(monkeypatch):
    monkeypatch.setattr("mppkit.fitting.variance.LEAST_DUMMIES", 5000)
    monkeypatch.setattr("mppkit.fitting.pseudolikelihood.TOLERANCE", 1)
    model = STRAUSS.replace(energy=mpp.intensity(600) + Strauss(gamma=0.3, r=0.05))
    chain = mpp.Chain(mpp.Scene(model), 1).advance(50_000)
    fits = [mpp.fit(model, chain.advance(15_000).objects) for _ in range(100)]
    squares = np.array([(result.weights["strauss"] + math.log(0.3)) ** 2 for result in fits])
    assert z_score(squares / [result.covariance.iat[1, 1] for result in fits], 1) < 3
    assert z_score(squares / [np.linalg.inv(result._fitted.information)[1, 1] for result in fits], 1) > 3


def test_the_first_guess_does_not_matter():
    points = simulated(STRAUSS)
    far = STRAUSS.replace(energy=mpp.intensity(1e-9) + 3 * Strauss(gamma=1e-5, r=0.05))
    assert mpp.fit(far, points).weights == pytest.approx(mpp.fit(STRAUSS, points).weights, abs=1e-6)


def test_a_profile_finds_the_range_with_one_border():
    model = STRAUSS.replace(energy=mpp.intensity(400) + Strauss(gamma=0.2, r=0.05))
    result = mpp.fit(model, simulated(model), profile={"r": [1e-7, 0.03, 0.04, 0.05, 0.06, 0.07]})
    assert (result.model.energy[1].r, result.border) == (0.05, 0.07)
    assert result.profile["log_pseudolikelihood"].isna().tolist() == [True] + [False] * 5
    assert "strauss.r = 0.05; 1 had no finite estimate" in str(result)


def test_a_profile_gives_an_interval_or_says_that_it_ends_too_soon():
    points = simulated(STRAUSS.replace(energy=mpp.intensity(400) + Strauss(gamma=0.2, r=0.051)))
    row = mpp.fit(STRAUSS, points, profile={"r": np.linspace(0.04, 0.06, 11)}).profiled.loc["strauss.r"]
    assert 0.044 < row["low"] < 0.051 < row["high"] < 0.058 and not row["at_edge"]
    short = mpp.fit(STRAUSS, points, profile={"r": [0.02, 0.03, 0.04]})
    assert "at the edge of the profile" in str(short) and math.isnan(short.profiled.at["strauss.r", "high"])


def test_no_close_pair_is_an_estimate_with_an_upper_limit():
    result = mpp.fit(STRAUSS.replace(energy=Strauss(gamma=0.5, r=0.04)), LATTICE, border=0)
    covered, row = 100 * math.pi * 0.04**2, result.estimates.loc["strauss"]
    assert result.model.energy[0].beta == pytest.approx(beta := 100 / (1 - covered), rel=0.01)
    assert (result.model.energy[1].gamma, row["value"], row["low"], result.obstacle) == (0, 0, 0, "")
    assert row["high"] * beta * covered / 2 == pytest.approx(-math.log(0.025), rel=0.02)  # the pairs expected


@pytest.mark.parametrize("rare", [slice(0, 1), slice(0, 2), slice(0, None, 70)])
def test_a_rare_type_leaves_the_other_weights_estimated(rare):
    table = pd.DataFrame(simulated(STRAUSS)).assign(type="Tumor")
    table.loc[table.index[rare], "type"] = "B cell"
    model = mpp.Model(mpp.Point(types=2), window=SQUARE, energy=MultitypeStrauss(gamma=0.5, r=0.05))
    result, alone = mpp.fit(model, table), mpp.fit(STRAUSS, table)
    assert result.weights["multitype_strauss_Tumor_Tumor"] == pytest.approx(alone.weights["strauss"], abs=0.1)
    assert "B cell_B cell" in str(result) and result.model.object.types == ("B cell", "Tumor")


@pytest.mark.parametrize("term", [Strauss(gamma=2, r=0.05), close, DiggleGratton(delta=0, rho=0.05)])
def test_attraction_is_estimated_though_it_cannot_be_simulated(term):
    result = mpp.fit(POISSON.replace(energy=term), CLUSTERED)
    assert result.estimates["std_error"].gt(0).all() and f"'{term.type_name}'" in result.obstacle
    assert all(
        words in str(result) for words in ("cannot be simulated", "Geyer's saturation", "cluster process")
    )


def test_covariates_keep_the_border_and_remove_its_bias(monkeypatch):
    monkeypatch.setattr("mppkit.fitting.pseudolikelihood.TOLERANCE", 1)
    model = STRAUSS.replace(energy=mpp.intensity(600) + Strauss(gamma=0.5, r=0.1))
    chain = mpp.Chain(mpp.Scene(model.replace(window={"x": [0, 30], "y": [-0.3, 1.3]})), 1).advance(300_000)
    strip = model.replace(window={"x": [1, 29], "y": [0.3, 0.7]})
    for options, unbiased in ({"correction": "covariate"}, True), ({"border": 0}, False):
        result = mpp.fit(strip, chain.objects, drop=True, **options)
        table = result.estimates
        assert ((table["weight"] + np.log([600, 0.5])).abs() < 3 * table["std_error"]).all() == unbiased
        assert result.points_used == mpp.inside(mpp.Scene(strip), chain.objects).sum()


def test_a_trend_on_a_maps_coordinates_needs_no_origin():
    near = mpp.fit(POISSON.replace(energy=Trend()), UNIFORM**2)
    window = {"x": [500_000, 500_001], "y": [4_000_000, 4_000_001]}
    far = mpp.fit(mpp.Model(window=window, energy=Trend()), UNIFORM**2 + [500_000, 4_000_000])
    assert far.model.energy[1].bx == pytest.approx(near.model.energy[1].bx, abs=0.01)


def test_held_weights_stay():
    model = STRAUSS.replace(energy=[*STRAUSS.energy, Trend(by=0.25)])
    result = mpp.fit(model, UNIFORM, hold=["strauss", "trend_y"])
    assert list(result.weights) == ["intensity", "trend_x"]
    assert (result.model.energy[1].gamma, result.model.energy[2].by) == (0.5, 0.25)


@pytest.mark.parametrize(
    "terms, points, options, cause",
    [
        (Strauss(gamma=0.5, r=1e-7), LATTICE, {}, "no estimate.*zero wherever.*longer reach"),
        (Strauss(gamma=0.5, r=0.095), [*LATTICE, [0.5, 0.5]], {}, "no finite estimate.*shorter reach"),
        (close, [*UNIFORM, [math.nan, 0.5]], {}, r"no. 201\) with a value missing"),
        (close, UNIFORM, {"correction": "covariates"}, "did you mean 'covariate'"),
        (Hardcore(h=0.11), LATTICE, {}, "'hardcore' forbids 100 points"),
        (mpp.count, UNIFORM, {}, "cannot tell 'intensity', 'count' apart"),
        (close, UNIFORM, {"border": 0.5}, "leaves nothing"),
        (close, UNIFORM, {"border": math.nan}, "0 or more"),
        (close, UNIFORM, {"hold": "clos"}, "did you mean 'close'"),
        (close, np.zeros((0, 2)), {}, "no points"),
        (close, np.zeros((5, 3)), {}, "rows of x, y"),
        (close, [*UNIFORM, [2, 0]], {}, r"no. 201\) outside the window"),
    ],
)
def test_what_cannot_be_fitted_is_explained(terms, points, options, cause):
    with pytest.raises(mpp.InputError, match=cause):
        mpp.fit(POISSON.replace(energy=mpp.intensity(1) + terms), points, **options)


def test_rounded_points_all_count():
    rounded = UNIFORM // 0.1 * 0.1 + 0.05
    for drop in False, True:
        result = mpp.fit(POISSON, rounded, drop=drop)
        assert result.model.energy[0].beta == pytest.approx(200)
    assert f"place of another: {200 - len(np.unique(rounded, axis=0))}." in str(result)
    assert (
        mpp.envelope_test(POISSON.replace(energy=mpp.intensity(200)), rounded, simulations=19).p_value == 0.05
    )


@pytest.mark.parametrize("core", [Hardcore(h=0.05), Softcore(sigma=0.05, kappa=0.5)])
def test_repeats_are_refused_where_the_model_forbids_them(core):
    model = POISSON.replace(energy=mpp.intensity(100) + core)
    points = simulated(model)
    twice = np.append(points, points[:1])
    with pytest.raises(mpp.InputError, match="forbids 2 points.*repeated.*--drop"):
        mpp.fit(model, twice)
    with pytest.raises(mpp.InputError, match="forbids 2 points"):
        mpp.envelope_test(model, twice)
    assert mpp.fit(model, twice, drop=True).weights == mpp.fit(model, points).weights


def test_errors_allow_for_clusters_that_the_model_does_not_explain():
    """Forty tight clusters say as much of the intensity as forty points do."""
    random, members, errors = np.random.default_rng(0), 30, []
    model = mpp.Model(window=SQUARE | {"periodic": True}, energy=Strauss(gamma=0.99, r=0.01))
    for _ in range(8):
        centres = random.random((40, 2))
        points = random.normal(centres.repeat(members, axis=0), 0.01) % 1
        errors.append(mpp.fit(model, points, hold="strauss").estimates.at["intensity", "std_error"])
    assert np.mean(errors) == pytest.approx(40**-0.5, rel=0.2)  # not 1200**-0.5


def test_types_may_be_words_or_count_from_one():
    model = mpp.Model(mpp.Point(types=2), window=SQUARE, energy=mpp.intensity([1, 1]))
    table = pd.DataFrame(UNIFORM, columns=["X", "Y"])
    for first, second in ("off", "on"), (1, 2), (0, 1):
        result = mpp.fit(model, table.assign(Type=[second] * 50 + [first] * 150))
        assert result.estimates["value"].to_dict() == pytest.approx(
            {f"intensity_{first}": 150, f"intensity_{second}": 50}
        )
    with pytest.raises(mpp.InputError, match="2 values of type, the table 3"):
        mpp.fit(model, table.assign(type=["on"] * 50 + ["On"] * 50 + ["off"] * 100))


def test_the_envelope_holds_the_right_model_and_not_a_wrong_one():
    points = simulated(STRAUSS.replace(energy=mpp.intensity(400) + Strauss(gamma=0.2, r=0.05)))
    right, wrong = (mpp.fit(model, points).envelope(19).set_index("r") for model in (STRAUSS, POISSON))
    right, wrong = right.loc[0.05:].iloc[0], wrong.loc[0.05:].iloc[0]
    assert right["low"] < right["observed"] < right["high"] and wrong["observed"] < wrong["low"]


@pytest.mark.parametrize("n", [None, 30])
def test_the_envelope_assumes_nothing_beyond_the_window(n):
    """A strongly repelling process, seen through part of its window: a free edge would crowd the border."""
    model = STRAUSS.replace(energy=mpp.intensity(2000) + Strauss(gamma=0.1, r=0.1))
    whole = simulated(model.replace(window={"x": [-0.5, 1.5], "y": [-0.5, 1.5]}))
    curves = mpp.fit(model.replace(n=n), whole, drop=True).envelope(19).iloc[-20:].mean()
    assert curves["low"] < curves["observed"] < curves["high"]
