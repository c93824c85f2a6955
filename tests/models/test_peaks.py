"""The model `peaks`, with the polynomial background and the move for blends that it needs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import mppkit as mpp
from mppkit.diagnostics import diagnose
from mppkit.models import LogLogistic, Peak, Spectrum
from mppkit.models.laws import Stretches
from mppkit.models.peaks import BirthAtBumps
from mppkit.models.peaks.limits import beyond_limits
from mppkit.models.peaks.voigt import voigt, widths
from mppkit.observations.blends import Refit
from mppkit.solvers.starting import started
from tests.laws import LIMIT, summaries, z_score

EXAMPLE = Path(__file__).parents[2] / "examples/spectrum.txt"
X = np.sort(np.random.default_rng(0).uniform(0, 10, 41))
CURVE = pd.DataFrame({"x": X, "y": np.where(np.arange(41) == 7, np.nan, np.sin(X))})
KIND = Peak(
    height=LogLogistic(3, 0.3, 0.01, 900), width=LogLogistic(2, 0.2, 0.02, 200), tails=mpp.Normal(0.5, 0.25)
)
GROUND = mpp.Polynomial(mu=1, sigma=2, decay=0.5, degree=4)
SIGNAL = Spectrum(noise=mpp.NormalNoise(sigma=0.5), background=GROUND, floor=1e-9)


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.9, 1])
def test_the_profile_is_voigts_with_a_full_width_of_one(share):
    x, (sigma, gamma) = np.linspace(0, 30, 3001), widths(share)
    wanted = special.voigt_profile(x, sigma, gamma)
    assert np.abs(voigt(x, sigma, gamma) - wanted).max() < 3.1e-4 * wanted[0]
    assert wanted[50] == pytest.approx(wanted[0] / 2, rel=1e-3)


def _profile(x, **marks):
    """Of one skewed peak at 0, and its area."""
    kind = KIND.replace(skew=mpp.Normal(0, 1))
    scene = mpp.Scene(mpp.Model(kind, energy=mpp.intensity(1) + SIGNAL), CURVE)
    (a,) = scene.placed_objects(
        {name: [value] for name, value in ({"x": 1, "height": 1} | marks).items()}
    ).view(np.recarray)
    return SIGNAL.statistic_for(scene)(a, x + 1), a.area


@pytest.mark.parametrize("tails", [0, 0.37, 1])
@pytest.mark.parametrize("skew", [-0.62, 0.03, 0.33, 2])
def test_a_skewed_peak_has_its_top_height_width_and_area(tails, skew):
    x = np.sinh(np.linspace(-9, 9, 40001))
    profile, area = _profile(x, width=2, tails=tails, skew=skew)
    assert x[profile.argmax()] == pytest.approx(0, abs=0.02) and profile.max() == pytest.approx(1, abs=1e-3)
    assert np.ptp(x[profile > 0.5]) == pytest.approx(2, rel=0.005)
    assert integrate.trapezoid(profile, x) == pytest.approx(area, rel=0.002)


@pytest.mark.parametrize("ratio", [0.3, 1, 2])
def test_a_skewed_gaussian_is_the_exponentially_modified_one(ratio):
    x = np.linspace(-8, 40, 9601)
    wanted = stats.exponnorm.pdf(x, ratio)
    width, top = np.ptp(x[wanted > wanted.max() / 2]), x[wanted.argmax()]
    for side in 1, -1:
        found, _ = _profile(side * (x - top), width=width, tails=0, skew=side * ratio / width)
        assert np.abs(found - wanted / wanted.max()).max() < 0.012


@pytest.mark.parametrize("law", [LogLogistic(2, 0.7, 1.5, 30), Stretches(spread=0.2, low=0.5)])
def test_the_draws_of_a_cut_law_follow_its_density(law):
    moments = [
        integrate.quad(lambda x, k=k: x**k * np.exp(law.log_densities(x)), *law.support())[0] for k in (0, 1)
    ]
    assert (
        moments[0] == pytest.approx(1)
        and z_score(law.sample(np.random.default_rng(0), 5000), moments[1]) < LIMIT
    )


@pytest.mark.slow
def test_a_polynomial_background_is_integrated_out_and_can_be_drawn():
    chain = mpp.Chain(mpp.Scene(mpp.Model(KIND, energy=mpp.intensity(0.4) + SIGNAL), CURVE), 0).advance(
        3000, 300.0
    )
    (x, y), peaks = CURVE.dropna().values.T, chain.objects.view(np.recarray)
    mean = 1 + sum(Spectrum.statistic(a, x) * (abs(x - a.x) <= Spectrum.own_reach(a, 1e-9)) for a in peaks)
    terms = np.linalg.qr(np.vander(x - 5, 5, increasing=True))[0] * np.sqrt(40) * 2 * 0.5 ** np.arange(5)
    covariance = terms @ terms.T + 0.25 * np.eye(40)
    assert len(peaks) and chain.energy == pytest.approx(
        -stats.multivariate_normal.logpdf(y, mean, covariance)
    )

    def drawn():
        chain.storage.recompute()
        chain.program.observations[0].draw_background(chain.random, True)
        return chain.program.observations[0].mean[CURVE.y.notna()]

    gain = terms @ terms.T @ np.linalg.inv(covariance)
    offsets = np.array([drawn() for _ in range(2000)]) - mean - gain @ (y - mean)
    assert z_score(offsets, 0) < LIMIT and z_score(offsets**2, 0.25 * gain.diagonal()) < LIMIT


def _askew(move, roles, followers, alone):
    ratio = RIGHT(move, roles, followers, alone)
    if alone and not move.void:
        return ratio + 4 * np.log(move.objects[move.n_stored].width / move.objects[move.removed[0]].width)
    return ratio + 0.3 * (move.n_added - move.n_removed)


RIGHT = Refit.propose
AskewRefit = type("AskewRefit", (Refit,), {"propose": staticmethod(_askew), "__module__": __name__})


def _keeps_the_poisson_law(kernels, curve):
    """With data that steer them but have no weight. Of all gaps, 0.19 are under a tenth of the line."""

    def features(chain):
        a = chain.objects
        marks = np.array([np.log(a["height"] / 3) / 0.3, np.log(a["width"] / 2) / 0.2, 4 * a["tails"] - 2])
        return (
            len(a),
            *marks.sum(1),
            *(marks**2).sum(1),
            (np.abs(a["x"] - a["x"][:, None]) < 1).sum() - len(a),
        )

    kernels = [mpp.BirthDeath(weight=0.03), *kernels]
    model = mpp.Model(KIND, window={"x": [0, 10]}, energy=mpp.intensity(0.5) + 0 * SIGNAL, kernels=kernels)
    found, logistic = summaries(model, features, curve, sweep=300), 5 * np.pi**2 / 3
    return z_score(found, [5, 0, 0, 0, logistic, logistic, 5, 25 * 0.19]) < LIMIT


@pytest.mark.parametrize(("kernel", "is_right"), [(Refit, True), (AskewRefit, False)])
@pytest.mark.parametrize("alone", [False, True])
@pytest.mark.slow
def test_refitting_keeps_the_poisson_law(kernel, is_right, alone):
    assert _keeps_the_poisson_law([kernel(followers=k, alone=alone) for k in (1, 2, 3)], CURVE) == is_right


RIGHT_BIRTH = BirthAtBumps.propose


class AskewBirth(BirthAtBumps):
    @staticmethod
    def propose(move, bumps):
        return RIGHT_BIRTH(move, bumps) + 0.6 * (move.n_added - move.n_removed)


@pytest.mark.parametrize(("kernel", "is_right"), [(BirthAtBumps, True), (AskewBirth, False)])
def test_births_at_bumps_keep_the_poisson_law(kernel, is_right):
    x = np.linspace(0, 10, 200)
    y = np.random.default_rng(0).normal(sum(_bump(x, at, 5, 2) for at in (1.5, 5, 8.5)), 0.05)
    assert _keeps_the_poisson_law([kernel()], {"x": x, "y": y}) == is_right


@pytest.mark.slow
def test_the_example_gives_its_peaks_with_no_options():
    run = mpp.sample("peaks", EXAMPLE, seed=1, progress=False)
    found = run.catalogue.query("probability > 0.5").sort_values("x")
    assert found["x"].values == pytest.approx([520, 790, 815, 1005, 1180, 1205, 1235, 1450], abs=3)
    first = found.iloc[0]
    assert (first.height, first.width, first.area) == pytest.approx((60, 30, 60 * 30 * 1.0645), rel=0.1)
    assert (
        float(run.trace["posterior"]["noise"].mean()) == pytest.approx(1, rel=0.1) and diagnose(run).trusted
    )
    assert (run.overlay().max(2) < 100).any(0).sum() > 900  # the fit, drawn across the plot


def test_counts_are_noisier_on_peaks_and_are_not_split_for_it(tmp_path):
    x, centres = np.arange(400.0), [80, 200, 310]
    mean = 20 + sum(5000 * 0.5 ** ((x - centre) / 6) ** 2 for centre in centres)
    counts = {"x": x, "y": np.random.default_rng(0).poisson(mean)}
    mpp.sample(
        "peaks", counts, draws=50, chains=1, seed=1, log_likelihood=True, output=tmp_path, progress=False
    )
    run = mpp.resume(tmp_path, counts, draws=100, progress=False)
    assert sorted(run.catalogue.query("probability > 0.5")["x"]) == pytest.approx(centres, abs=0.2)
    errors = run.trace["posterior_predictive"]["spectrum_data"].std(["chain", "draw"]).values
    assert np.median(errors[mean > 1000] / np.sqrt(mean[mean > 1000])) == pytest.approx(1, rel=0.3)
    assert np.median(errors[mean < 21]) == pytest.approx(np.sqrt(20), rel=0.2)
    logs = run.trace["log_likelihood"]["spectrum_data"].mean(["chain", "draw"])
    assert float(logs.sum()) == pytest.approx(
        stats.norm.logpdf(counts["y"], mean, np.sqrt(mean)).sum(), abs=15
    )


def test_peaks_that_tail_are_not_split():
    x, centres = np.arange(240.0), [30, 90, 130, 190]
    peaks = [900 * stats.exponnorm.pdf(x, 1.7, centre, 2.5) for centre in centres]
    curve = {"x": -x, "y": np.random.default_rng(0).normal(sum(peaks))}
    options = {"overrides": {"solver.tune": 60}, "chains": 1, "draws": 60, "seed": 1, "progress": False}
    found = mpp.sample("peaks", curve, **options).catalogue.query("probability > 0.5").sort_values("x")
    assert found["x"].values == pytest.approx(-x[np.argmax(peaks, 1)][::-1], abs=0.7)
    assert found["area"].values == pytest.approx(900, rel=0.08) and (found["skew"] < -0.3).all()


def test_peaks_that_point_down_fail_the_verdict():
    x = np.arange(300.0)
    curve = {"x": x, "y": np.random.default_rng(0).normal(100 - 40 * np.exp(-((x % 100 - 50) ** 2) / 18))}
    run = mpp.sample("peaks", curve, overrides={"solver.tune": 1}, chains=1, draws=4, seed=1, progress=False)
    assert "the peaks point down" in [finding.problem for finding in diagnose(run).findings]


def test_an_edge_before_a_steep_continuum_does_not_point_down():
    x = np.arange(1000.0)
    curve = {"x": x, "y": np.random.default_rng(0).poisson(2e4 * np.exp(-x / 30) * (x > 10) + 3)}
    run = mpp.sample("peaks", curve, overrides={"solver.tune": 1}, chains=1, draws=4, seed=1, progress=False)
    assert "the peaks point down" not in [finding.problem for finding in diagnose(run).findings]


def test_a_saturated_peak_is_one_and_gets_its_height():
    x = np.arange(150.0)
    y = np.random.default_rng(0).normal(50 * np.exp(-((x - 70) ** 2) / 72)).clip(None, 32)
    run = mpp.sample("peaks", pd.DataFrame({"x": x, "y": y}), chains=1, draws=200, seed=1, progress=False)
    assert run.catalogue.query("probability > 0.5")["height"].tolist() == pytest.approx([50], rel=0.1)


def test_a_first_guess_that_is_forbidden_leaves_the_others(monkeypatch):
    x = np.arange(200.0)
    curve = {"x": x, "y": np.random.default_rng(0).normal(_bump(x, 50, 40, 10) + _bump(x, 150, 40, 10))}
    guesses = {"x": [50, 50.5, 150]} | {
        name: [value] * 3 for name, value in {"height": 40, "width": 10, "tails": 0, "skew": 0}.items()
    }
    monkeypatch.setattr(Spectrum, "first_objects", lambda self, scene: guesses)
    chain = started(mpp.Chain(mpp.Scene(mpp.load_model("peaks"), curve), 0))
    assert sorted(chain.objects["x"]) == [50, 150] and chain.is_allowed


def test_only_flat_tops_and_dead_ends_are_beyond_the_limits():
    random = np.random.default_rng(0)
    assert not beyond_limits(random.poisson(0.5, 999).clip(0, 1) * 1.0).any()
    assert not beyond_limits(np.round(1000 * np.exp(-(np.linspace(-5, 5, 200) ** 2)))).any()
    decay = random.poisson(1e4 * np.exp(-np.arange(100) / 25)) * (np.arange(100) >= 7)
    assert np.flatnonzero(beyond_limits(decay * 1.0)).tolist() == [*range(7)]
    assert np.flatnonzero(beyond_limits(decay[::-1] * 1.0)).tolist() == [*range(93, 100)]


def _bump(x, at, height, width):
    return height * 0.5 ** (2 * (x - at) / width) ** 2


def _after_a_threshold(random):
    x = np.arange(400.0)
    mean = 20000 * np.exp(-(x - 11) / 25) + 5 + _bump(x, 110, 1500, 9) + _bump(x, 220, 300, 14)
    return x, random.poisson((x > 10) * mean), [110, 220]


def _on_its_own_step(random):
    x = np.arange(200.0)
    line = _bump(x, 85, 3000, 20)
    return x, random.poisson(1000 + line + 500 * np.cumsum(line) / line.sum()), [85]


def _across_a_gap(random):
    x = np.r_[0:100.0, 900:1000.0]
    return x, random.normal(_bump(x, 50, 20, 8) + _bump(x, 950, 20, 8)), [50, 950]


def _finely_sampled(random):
    x = np.r_[0:200:2.0, 200:210:0.2, 210:400:2.0]
    return x, random.normal(_bump(x, 100, 20, 12) + _bump(x, 205, 8, 1.5)), [100, 205]


def _filling_the_window(random):
    x = np.arange(160.0)
    return x, random.normal(_bump(x, 80, 50, 50)), [80]


def _of_one_sample(random):
    x = np.arange(200.0)
    centres = [30.2, 70.5, 121, 160.7]
    return x, random.normal(sum(_bump(x, at, 200, 1.3) for at in centres)), centres


def _of_a_shape_that_is_not_ours(random):
    x = np.arange(300.0)
    return x, random.normal(3e4 * stats.gamma.pdf(x, 7, 80, 7) / stats.gamma.pdf(42, 7, 0, 7)), [122]


@pytest.mark.parametrize(
    "curve",
    [
        _after_a_threshold,
        _on_its_own_step,
        _across_a_gap,
        _finely_sampled,
        _filling_the_window,
        _of_one_sample,
        _of_a_shape_that_is_not_ours,
    ],
)
def test_each_peak_is_one_row(curve):
    x, y, centres = curve(np.random.default_rng(1))
    run = mpp.sample("peaks", {"x": x, "y": y}, chains=1, draws=40, seed=1, progress=False)
    found = run.catalogue.query("probability > 0.5").sort_values("x")
    assert len(found) == len(centres) and (abs(found["x"] - centres) < 0.15 * found["width"]).all()
    assert float(run.trace["posterior"]["n_objects"].mean()) < len(centres) + 2


@pytest.mark.parametrize("shape", ["gaussian", "lorentzian"])
@pytest.mark.slow
def test_a_curved_baseline_has_no_peaks(shape):
    x = np.linspace(9e-6, 1e-6, 300)
    y = 1e6 + 400 * np.exp(-x / 3e-6) + 50 * np.sin(x / 1e-6) + np.random.default_rng(0).normal(0, 3, 300)
    overrides = {"shape": shape, "solver.tune": 60}
    run = mpp.sample(
        "peaks", np.column_stack([x, y]), overrides=overrides, draws=60, chains=1, seed=1, progress=False
    )
    assert not (run.catalogue["probability"] > 0.5).any()


@pytest.mark.parametrize(
    ("data", "overrides", "message"),
    [
        (CURVE[:5], {}, "at least 12 samples"),
        (CURVE.assign(y=1), {}, "not all equal"),
        (CURVE, {"shape": "square"}, "gaussian"),
        (CURVE, {"energy.spectrum.noise": {"type": "student_t", "sigma": 1}}, "with `normal` noise"),
        (CURVE, {"solver.tile": 3}, "cannot be tiled"),
    ],
)
def test_what_does_not_suit_is_refused(data, overrides, message):
    with pytest.raises(mpp.InputError, match=message):
        mpp.sample("peaks", data, overrides=overrides, progress=False)


def test_none_is_the_same_as_leaving_a_setting_out():
    data = mpp.Scene(mpp.load_model("peaks"), EXAMPLE).data
    assert Spectrum(noise=None, floor=None, saturates=None).for_data(data) == Spectrum().for_data(data)


def test_peaks_are_kept_apart_however_wide_the_user_allows_them_to_be():
    model = mpp.load_model("peaks", {"object.width": {"type": "uniform", "lower": 5, "upper": 2000}})
    scene = mpp.Scene(model, EXAMPLE)
    [apart] = [term for term in scene.model.energy if term.type_name == "apart"]
    assert scene.reach_of(apart) >= apart.share * 2000
