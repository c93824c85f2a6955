"""Fits with marks of unknown law, of replicates, and of several models."""

import math

import numpy as np
import pandas as pd
import pytest

import mppkit as mpp
from mppkit.models import Hardcore, MultitypeStrauss, Strauss
from mppkit.terms.mark_law import MarkLaw, MarkLawBirth, reference_share
from tests.laws import LIMIT, summaries, z_score

SQUARE = {"x": [0, 1], "y": [0, 1]}
STRAUSS = mpp.Model(window=SQUARE, energy=mpp.intensity(200) + Strauss(gamma=0.4, r=0.05))
Stem = mpp.object_type("stem", dbh=mpp.Uniform(5, 80))


@mpp.pair_term(reach=16)
def shade(a, b):
    return max(0.0, 1 - mpp.distance(a, b) / (0.1 * (a.dbh + b.dbh)))


@mpp.unary_term
def girth(a):
    return a.dbh


FOREST = mpp.Model(Stem, window={"x": [0, 100], "y": [0, 100]}, energy=shade)


def patterns(model, count, seed=1):
    chain = mpp.Chain(mpp.Scene(model), seed).advance(50_000)
    return [pd.DataFrame(chain.advance(20_000).objects) for _ in range(count)]


def test_the_law_of_the_marks_is_not_taken_for_an_interaction():
    random = np.random.default_rng(0)
    x, y = random.uniform(0, 100, (2, 400))
    trees = pd.DataFrame({"x": x, "y": y, "dbh": np.minimum(5 + random.exponential(11, 400), 79).round()})
    row = mpp.fit(FOREST, trees).estimates.loc["shade"]
    assert abs(row["weight"]) < 3 * row["std_error"] < 0.8
    trusting = FOREST.replace(energy=mpp.intensity(0.06) + shade)
    assert mpp.fit(trusting, trees, hold="intensity").weights["shade"] > 0.6


def test_weights_of_places_and_of_marks_have_honest_errors(monkeypatch):
    monkeypatch.setattr("mppkit.fitting.variance.LEAST_DUMMIES", 5000)
    truth = FOREST.replace(
        energy=mpp.intensity(0.3) + 0.07 * girth + 2 * shade, window={"x": [0, 80], "y": [0, 80]}
    )
    weights = [-math.log(0.3), 0.07, 2]
    fits = [mpp.fit(truth, trees, border=0).estimates for trees in patterns(truth, 50)]
    scores = np.array([(table["weight"] - weights) / table["std_error"] for table in fits])
    assert z_score(scores, 0) < 3.5 and z_score(scores**2, 1) < 3.5


def test_the_fitted_model_simulates_marks_like_the_observed(tmp_path):
    (trees,) = patterns(FOREST.replace(energy=mpp.intensity(0.5) + 0.07 * girth + 2 * shade), 1)
    result = mpp.fit(FOREST, trees, border=0)
    result.save(tmp_path / "fitted.yaml")
    simulated = pd.concat(patterns(mpp.load_model(tmp_path / "fitted.yaml"), 20))
    assert len(simulated) / 20 == pytest.approx(len(trees), rel=0.05)
    shares = [0.1, 0.5, 0.9]
    assert simulated["dbh"].quantile(shares).values == pytest.approx(trees["dbh"].quantile(shares), rel=0.06)
    assert mpp.fit(result.model, trees, border=0).weights == pytest.approx(result.weights, abs=0.01)


class CarelessBirth(MarkLawBirth):
    def prepare(self, scene):
        boxes = super().prepare(scene)["boxes"]
        return {"boxes": boxes | {"densities": boxes["densities"][::-1].copy()}}


@pytest.mark.parametrize("kernel, exact", [(MarkLawBirth, True), (CarelessBirth, False)])
def test_births_from_the_law_of_the_marks_are_exact(kernel, exact):
    """The boxes overlap, and the first that holds a mark decides."""
    law = MarkLaw(marks=["dbh"], boxes=[[5, 5.75, 300], [5.5, 12.5, 20]])
    model = mpp.Model(Stem, window=SQUARE, energy=law, kernels=[kernel])
    counts = summaries(model, lambda chain: np.histogram(chain.objects["dbh"], [5, 5.75, 80])[0], sweep=100)
    assert (z_score(counts, [3, 1.8]) < LIMIT) == exact


def test_each_type_gets_its_own_law_however_narrow():
    kind = mpp.object_type("sapling", type=mpp.Categorical(2), dbh=mpp.Uniform(0, 5000))
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.random((300, 2)), columns=["x", "y"]).assign(type=["ash", "elm", "elm"] * 100)
    table["dbh"] = np.where(table["type"] == "ash", 30, 2) + random.random(300)
    result = mpp.fit(mpp.Model(kind, window=SQUARE), table)
    simulated = result.model.object.record_layout.labelled(pd.concat(patterns(result.model, 20)))
    found = simulated.groupby("type")["dbh"].agg(["mean", "size"]).to_numpy()
    assert found == pytest.approx(np.array([[30.5, 2000], [2.5, 4000]]), rel=0.06)


def test_a_box_has_the_share_of_a_marks_distribution():
    box = np.array([[1, math.e], [0, 0]])
    assert reference_share([mpp.LogNormal(0, 1), mpp.Categorical(4)], box) == pytest.approx(0.34134 / 4, 1e-3)


def test_unequal_types_are_not_taken_for_an_interaction():
    (table,) = patterns(STRAUSS, 1)
    table["type"] = np.where(np.arange(len(table)) % 4, "common", "scarce")
    term, kind = MultitypeStrauss(gamma=1, r=0.05), mpp.Point(types=2)
    models = [mpp.Model(kind, window=SQUARE, energy=mpp.intensity(beta) + term) for beta in (1, [1, 1])]
    one, each = mpp.fit(models, table).fits.values()
    assert one.log_pseudolikelihood == pytest.approx(each.log_pseudolikelihood, abs=0.3)
    columns = ["weight", "std_error"]
    assert one.estimates[columns][-3:].values == pytest.approx(each.estimates[columns][-3:].values, rel=0.05)


@pytest.fixture(scope="module")
def cores():
    return pd.concat([table.assign(Image=f"core {k}") for k, table in enumerate(patterns(STRAUSS, 3))])


def test_overlapping_images_must_be_told_apart(cores):
    with pytest.raises(mpp.InputError, match="3 patterns that overlap.*--by 'Image'.*--pool"):
        mpp.fit(STRAUSS, cores)
    assert mpp.fit(STRAUSS, cores, by=False).model.energy[1].gamma > 0.65
    (table,) = patterns(STRAUSS, 1)
    assert mpp.fit(STRAUSS, table.assign(plot=table["x"] // 0.25)).weights == mpp.fit(STRAUSS, table).weights


def test_copies_of_a_pattern_give_its_estimate_more_surely():
    (table,) = patterns(STRAUSS, 1)
    copies = pd.concat([table.assign(x=table["x"] + 5 * k, site=k) for k in range(4)])
    windows = {k: SQUARE | {"x": [5 * k, 5 * k + 1]} for k in range(4)}
    one, four = mpp.fit(STRAUSS, table).estimates, mpp.fit(STRAUSS, copies, by="site", windows=windows)
    assert four.weights["intensity[3]"] == pytest.approx(one.at["intensity", "weight"], abs=0.01)
    row = four.estimates.loc["strauss"]
    assert [row["weight"], 2 * row["std_error"]] == pytest.approx(
        one.loc["strauss", "weight":"std_error"], 0.03
    )
    assert four.replicates["2"].window.x == (10, 11)
    boxed = mpp.fit(STRAUSS.replace(window={}), copies, by="site")
    assert boxed.weights["strauss"] == pytest.approx(row["weight"], abs=0.1)
    with pytest.raises(mpp.InputError, match="span 6% of the model's window"):
        mpp.fit(STRAUSS, copies, by="site", overrides={"window.x": [0, 16]})


def test_each_replicate_has_its_own_rates_even_of_an_absent_type(cores):
    table = cores.assign(type=np.where((cores["Image"] != "core 1") & (cores.index % 3 == 0), "B", "T"))
    result = mpp.fit(mpp.Model(mpp.Point(types=2), window=SQUARE), table, by="image")
    for (image, label), count in table.groupby(["Image", "type"]).size().items():
        assert result.estimates.at[f"intensity_{label}[{image}]", "value"] == pytest.approx(count)
    assert result.estimates.loc["intensity_B[core 1]", "value":"high"].tolist() == pytest.approx(
        [0, 0, 3.689], 0.01
    )
    assert result.model.energy[0].beta["B"] == pytest.approx((table["type"] == "B").sum() / 3)


def test_models_are_ranked_on_one_border_and_nested_ones_tested():
    (table,) = patterns(STRAUSS, 1)
    terms = {
        "poisson": [],
        "strauss": Strauss(gamma=1, r=0.05),
        "wide": Strauss(gamma=1, r=0.1),
        "both": Strauss(gamma=1, r=0.05) + Strauss(gamma=1, r=0.1),
        "hard": Hardcore(h=0.1),
    }
    result = mpp.fit({name: STRAUSS.replace(energy=energy) for name, energy in terms.items()}, table)
    assert result.name == "strauss" and {fit.border for fit in result.fits.values()} == {0.1}
    assert "forbids" in result.comparison.at["hard", "note"]
    assert result.comparison.at["strauss", "parameters"] == pytest.approx(2, abs=0.6)
    tests = result.nested_tests.set_index(["smaller", "larger"])["p_value"]
    assert len(tests) == 5 and tests["poisson", "strauss"] < 0.01 < tests["strauss", "both"]
    with pytest.raises(mpp.InputError, match="same window"):
        mpp.fit([STRAUSS, STRAUSS.replace(window=SQUARE | {"x": [0, 2]})], table)


def test_the_nested_statistic_has_the_mean_of_a_chi_square(monkeypatch):
    """Without its adjustment, the mean is 2."""
    monkeypatch.setattr("mppkit.fitting.variance.LEAST_DUMMIES", 5000)
    monkeypatch.setattr("mppkit.fitting.nesting.TRIALS", 500)
    monkeypatch.setattr("mppkit.fitting.pseudolikelihood.TOLERANCE", 1)
    models, random = [STRAUSS.replace(energy=[]), STRAUSS], np.random.default_rng(0)
    found = [mpp.fit(models, random.random((120, 2))).nested_tests.at[0, "statistic"] for _ in range(75)]
    assert z_score(found, 1) < 3.5 < z_score(found, 2)
