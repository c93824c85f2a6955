"""Likelihoods: the running mean, the noises, the moves, and what a run then holds."""

import math
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, special, stats

import mppkit as mpp
from mppkit.compiler.bundle import Bundle
from mppkit.compiler.cache import compiled
from mppkit.diagnostics import check_model, diagnose, plot_fit, report
from mppkit.diagnostics.check.balance import Balance
from mppkit.diagnostics.check.context import Context
from mppkit.observations import moves
from mppkit.observations.signal_traits import is_separable
from mppkit.scene.modelfile import model_text, parse_model
from tests.laws import LIMIT, summaries, z_score

Star = mpp.object_type("weighed", flux=mpp.LogNormal(6, 0.4))
Peak = mpp.object_type("bump", height=mpp.Gamma(4, 1), width=mpp.Uniform(0.5, 2), lean=mpp.Uniform(0, 0.2))
density = mpp.parameter("density", mpp.Gamma(4, 300))
ground = mpp.parameter("ground", mpp.Gamma(10, 0.5))
width = mpp.parameter("width", mpp.Uniform(1, 1.6))


def gaussian(offset, sigma):
    return np.exp(-0.5 * (offset / sigma) ** 2) / (sigma * math.sqrt(2 * math.pi))


@mpp.signal(reach=7, noise="poisson", background=20)
def light(a, x, y, sigma=1.3):
    return a.flux * gaussian(x - a.x, sigma) * gaussian(y - a.y, sigma)


@mpp.signal(reach=lambda a: 5 * a.width, noise=mpp.NormalNoise(sigma=1))
def hill(a, x):
    offset = (x - a.x) / a.width
    return a.height * np.exp(-0.5 * offset**2) * (1 + a.lean * np.tanh(offset))


def lit(stars, shape, sigma=1.3):
    y, x = np.indices(shape)
    near = [(abs(x - a.x) <= 7) & (abs(y - a.y) <= 7) for a in stars]
    return sum(
        (light.statistic(a, x, y, sigma) * own for a, own in zip(stars, near, strict=True)), np.zeros(shape)
    )


def field(seed, side=24, rate=0.013, background=20, sigma=1.3):
    random = np.random.default_rng(seed)
    count = random.poisson(rate * side**2)
    columns = [*random.uniform(-0.5, side - 0.5, (2, count)), random.lognormal(6, 0.4, count)]
    stars = np.rec.fromarrays(columns, names="x,y,flux")
    return random.poisson(background + lit(stars, (side, side), sigma)), stars


IMAGE, STARS = field(3)
X = np.sort(np.random.default_rng(0).uniform(0, 20, 60))
CURVE = pd.DataFrame({"x": X, "y": 5 * gaussian(X - 8, 1) + np.random.default_rng(1).normal(size=60)})
MODEL = mpp.Model(Star, energy=mpp.intensity(density) + light(sigma=width, background=ground))


def sampled(model, data, draws=300, **options):
    return mpp.sample(
        model, data, draws=draws, **{"chains": 1, "seed": 1, "tune": 60, "progress": False} | options
    )


def chain_on(data, term, kind=Star):
    return mpp.Chain(mpp.Scene(mpp.Model(kind, energy=[mpp.intensity(0.02), term]), data), 0)


@pytest.fixture(scope="module")
def run():
    return sampled(MODEL, IMAGE, 500, chains=2, log_likelihood=True)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(1, 30), st.integers(1, 30), st.integers(0, 3000))
def test_the_running_mean_and_likelihood_are_those_of_the_objects(rows, columns, proposals):
    counts = (
        np.ma.masked_greater(np.resize(IMAGE, (rows, columns)), 90)
        if rows > 9
        else np.resize(IMAGE, (rows, columns))
    )
    chain = chain_on(counts, light).advance(proposals, 20.0)
    mean = 20 + lit(chain.objects.view(np.recarray), (rows, columns))
    assert chain.program.observations[0].mean == pytest.approx(mean)
    assert chain.energy == pytest.approx(
        -stats.poisson.logpmf(counts, mean)[~np.ma.getmaskarray(counts)].sum()
    )


@pytest.mark.slow
def test_a_curve_may_be_uneven_and_in_any_order():
    ramp = np.linspace(0, 1, 60)
    chain = chain_on(CURVE[::-1], hill(background=ramp[::-1]), Peak)
    chain.advance(3000, 5.0).insert({"x": [0.5], "height": [3], "width": [1.5], "lean": [0.1]})
    peaks = chain.objects.view(np.recarray)
    mean = ramp + sum(hill.statistic(a, X) * (abs(X - a.x) <= 5 * a.width) for a in peaks)
    assert chain.energy == pytest.approx(-stats.norm.logpdf(CURVE.y, mean).sum())
    assert chain.scene.reach == 10


def test_a_volume_and_a_signal_that_is_no_product():
    @mpp.signal(reach=lambda a: (3, 3, 2), noise=mpp.StudentNoise(sigma=2, nu=3))
    def halo(a, at):
        return 9 / (1 + mpp.squared_distance(a, at))

    values = np.random.default_rng(0).normal(size=(5, 8, 9))
    balls = {"x": [2.2, 7.9], "y": [3.1, 0.4], "z": [1.5, 4.2]}
    chain = chain_on(values, halo, mpp.Point(dimensions=3)).insert(balls)
    offsets = np.indices(values.shape)[::-1, ..., None] - np.reshape([*balls.values()], (3, 1, 1, 1, 2))
    near = (np.abs(offsets).T <= (3, 3, 2)).T.all(0)
    mean = (9 / (1 + (offsets**2).sum(0)) * near).sum(-1)
    assert chain.energy == pytest.approx(-stats.t.logpdf(values, 3, mean, 2).sum())


def test_only_a_product_is_painted_as_one():
    def is_product(function, **parameters):
        term = mpp.signal(reach=12, noise="poisson")(function)(**parameters)
        return is_separable(term, mpp.Scene(mpp.Model(Star, energy=term), IMAGE))

    def hat(a, x, y):
        return a.flux * (math.hypot(x - a.x, y - a.y) < 1.5)

    def turned(a, x, y, skew):
        return math.exp(-((x - a.x) ** 2) - (y - a.y) ** 2 + skew * (x - a.x) * (y - a.y))

    assert is_product(light.statistic) and is_product(turned, skew=0.0) and not is_product(hat)
    assert not is_product(turned, skew=mpp.parameter("skew", mpp.Uniform(-1, 1)))


def test_a_rare_kind_of_object_is_not_taken_for_a_product():
    @mpp.signal(reach=7, noise="poisson", background=20)
    def glare(a, x, y):
        square = (x - a.x) ** 2 + (y - a.y) ** 2
        return a.flux * (np.exp(-square / 3) + (a.flux > 3000) * 0.01 * np.exp(-square / 30))

    star = np.rec.fromarrays([[7.0], [7.0], [5000.0]], names="x,y,flux")
    chain = chain_on(IMAGE[:15, :15], glare).insert(star)
    assert is_separable(glare, chain.scene)
    assert chain.program.observations[0].mean == pytest.approx(
        20 + glare.statistic(star[0], *np.indices((15, 15)))
    )


@pytest.mark.parametrize("radius", [3, 5, 8, 20])
def test_a_signal_with_an_edge_adds_as_many_events_as_it_should(radius):
    def disc(a, x, y, r):
        return 100 / (math.pi * r * r) * ((x - a.x) ** 2 + (y - a.y) ** 2 < r * r)

    term = mpp.signal(reach=20, noise="events", background=1)(disc)(r=float(radius))
    scene = mpp.Scene(
        mpp.Model(Star, window={"x": [0, 60], "y": [0, 60]}, energy=term), np.array([[59.0, 59.0]])
    )
    stars = {"x": [30, 0, 0], "y": [25, 25, 0], "flux": [400] * 3}
    assert mpp.Chain(scene).adding(stars)[:, 0] == pytest.approx([100, 50, 25], rel=2e-3)


@pytest.mark.slow
def test_a_smooth_rate_of_events_is_never_negative():
    events, window = np.random.default_rng(0).uniform(0, [12, 24], (300, 2)), {"x": [0, 24], "y": [0, 24]}
    term = light(noise="events", background=mpp.Smooth(spacing=6, mu=0.5, sigma=0.5))
    trace = sampled(mpp.Model(Star, window=window, energy=term, n=0, solver={"sweep": 1}), events, 60).trace
    assert trace["fit"]["mean"].min() >= 0 and trace["fit"]["mean"].sum() == pytest.approx(300, rel=0.15)
    with pytest.raises(mpp.InputError, match="cannot be negative"):
        term(background=-1)


def test_the_log_likelihood_that_a_model_asks_for_can_be_switched_off():
    model = mpp.load_model(MODEL, {"solver.log_likelihood": True})
    assert "log_likelihood" not in sampled(model, IMAGE, 4, tune=0, log_likelihood=False).trace.children


def test_missing_values_have_no_log_likelihood():
    logs = sampled(MODEL, np.ma.masked_greater(IMAGE, 30), 4, tune=0, log_likelihood=True).trace[
        "log_likelihood"
    ]
    assert (logs["site"] == np.flatnonzero(IMAGE <= 30)).all() and (logs["light_data"] < 0).all()


def test_events_have_the_likelihood_of_a_poisson_process():
    events, window = np.random.default_rng(0).uniform(0, 24, (300, 2)), {"x": [0, 24], "y": [0, 24]}
    term = light(noise="events", background=0.3, margin=3)
    chain = mpp.Chain(mpp.Scene(mpp.Model(Star, window=window, energy=term), events))
    stars = np.rec.fromarrays([[5, -1, 23.5], [9, 12, 25], [300, 400, 500]], names="x,y,flux")
    rate = 0.3 + sum(light.statistic(a, *events.T) * (np.abs(events - (a.x, a.y)) <= 7).all(1) for a in stars)
    shares = [np.diff(stats.norm.cdf([[0], [24]], stars[axis], 1.3), axis=0)[0] for axis in "xy"]
    expected = 0.3 * 24**2 + (stars.flux * shares[0] * shares[1]).sum()
    assert chain.insert(stars).energy == pytest.approx(expected - np.log(rate).sum(), abs=1e-3)


NOISES = [
    (mpp.PoissonNoise(), lambda mean: stats.poisson(mean), 1),
    (mpp.NormalNoise(sigma=3), lambda mean: stats.norm(mean, 3), 0),
    (mpp.StudentNoise(sigma=3, nu=2.5), lambda mean: stats.t(2.5, mean, 3), 0),
]


@pytest.mark.parametrize(("noise", "law", "step"), NOISES, ids=["poisson", "normal", "student"])
@pytest.mark.parametrize("mean", [0.5, 30.0, 45.0, 400.0])
def test_a_noise_has_its_density_and_its_chance_to_saturate(noise, law, step, mean):
    density = noise.log_density(37.0, mean, *noise.arguments()) + noise.log_constant(np.array(37.0))
    assert density == pytest.approx(law(mean).logpmf(37) if step else law(mean).logpdf(37))
    assert noise.log_survival(37.0, mean, *noise.arguments()) == pytest.approx(
        law(mean).logsf(37 - step), 1e-5, 1e-9
    )


@pytest.mark.parametrize("photons", [0.2, 2, 45, 300])
@pytest.mark.parametrize("read_noise", [0.5, 2])
def test_a_camera_has_the_density_of_its_draws(photons, read_noise):
    camera, mean = mpp.CameraNoise(gain=0.5, offset=100, read_noise=read_noise), 100 + 2 * photons
    values = camera.draw(np.random.default_rng(0), np.full(5000, mean))
    assert (
        z_score(values, mean) < LIMIT and z_score((values - mean) ** 2, 4 * (photons + read_noise**2)) < LIMIT
    )
    counts, values = np.arange(600)[:, None], values[:50]
    wanted = (
        stats.poisson.pmf(counts, photons) * stats.norm.pdf(values, 100 + 2 * counts, 2 * read_noise)
    ).sum(0)
    found = [camera.log_density(value, mean, *camera.arguments()) for value in values] + camera.log_constant(
        values
    )
    assert found == pytest.approx(np.log(wanted), abs=1e-4 if photons < 10 else 0.02)


def test_the_exp_and_log_that_vectorise():
    def entry(first, second):
        for k in range(len(first.x)):
            second.exp[k], second.log[k] = math.exp(first.x[k]), math.log(first.x[k])
        return 0.0

    entry.vectorises = True
    x = np.r_[
        np.linspace(-700, 700, 2001),
        np.geomspace(1e-300, 1e300, 999),
        1 + 1e-9,
        -800,
        -np.inf,
        np.inf,
        np.nan,
    ]
    given, found = Bundle(x=x), Bundle(exp=np.zeros(len(x)), log=np.zeros(len(x)))
    compiled(entry, given, found, "")(given, found)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose([found.exp, found.log], [np.exp(x), np.log(x)], 1e-15)


def test_saturated_values_are_only_lower_bounds():
    clipped = np.minimum(IMAGE * 4, 255).astype(np.uint8)
    mean = 20 + lit(STARS, IMAGE.shape)
    wanted = np.where(
        clipped == 255, np.log(special.gammainc(255, mean)), stats.poisson.logpmf(clipped, mean)
    )
    assert (clipped == 255).any() and chain_on(clipped, light).insert(STARS).energy == pytest.approx(
        -wanted.sum()
    )


def with_a_share(kernel):
    """With that share of its log ratio, and with steps so long that the ratio matters."""
    right = kernel.propose

    def propose(move, roles, share=1.0):
        move.step *= 5
        return share * right(move, roles)

    def propose_birth(move, tries, share=1.0):
        return share * right(move, tries)

    members = {"propose": staticmethod(propose_birth if kernel is moves.ResidualBirth else propose)}
    return type(
        f"Partial{kernel.__name__}",
        (kernel,),
        members | {"__annotations__": {"share": float}, "__module__": __name__},
    )


KERNELS = moves.ResidualBirth, moves.ScaledShift, moves.SignalSplit, moves.PairShift


@pytest.mark.parametrize(("kernel", "kind"), [*((k, Peak) for k in KERNELS), (moves.SignalSplit, Star)])
@pytest.mark.slow
def test_a_signals_move_is_in_balance_and_with_a_wrong_ratio_is_not(kernel, kind):
    term, data, partial = *((hill, CURVE) if kind is Peak else (light, IMAGE[:9, :9])), with_a_share(kernel)
    scene = mpp.Scene(mpp.Model(kind, energy=term, kernels=[partial(share=1), partial(share=0.6)]), data)
    balance = Balance(Context(scene, 0, 0.15))
    assert [balance.check(k, own)[-1].status for k, own in enumerate(scene.model.kernels)] == ["ok", "fault"]


def test_together_the_moves_keep_the_poisson_law():
    """With data that steer them but have no weight. A quarter of all gaps are under 0.134 of a side."""

    def features(chain):
        x, logs = chain.objects["x"] / 9, np.log(chain.objects["flux"]) - 6
        return len(x), logs.sum(), (logs**2).sum(), (np.abs(x - x[:, None]) < 1 - 0.75**0.5).sum() - len(x)

    found = summaries(
        mpp.Model(Star, energy=mpp.intensity(4 / 81) + 0 * light), features, IMAGE[:9, :9], sweep=200
    )
    assert z_score(found, [4, 0, 4 * 0.16, 4]) < LIMIT


def test_a_smooth_background_and_an_unknown_noise_match_their_formulas(monkeypatch):
    from scipy.interpolate import BSpline

    from mppkit.observations.signal_state import SignalState

    noise = mpp.NormalNoise(sigma=mpp.parameter("noise", mpp.Uniform(0.5, 2)))
    term = hill(noise=noise, background=mpp.Smooth(spacing=7, mu=2, sigma=0.4))
    model = mpp.Model(Peak, energy=term, n=0, solver={"sweep": 1})
    low, high = mpp.Scene(model, CURVE).bounds
    basis = BSpline.design_matrix(X, low + (high - low) / 3 * np.arange(-2, 6), 2).toarray()
    shares, grid = np.array([1, 5, 6, 5, 1]) / 18, np.linspace(0.5, 2, 100)
    covariances = [0.16 * basis @ basis.T + sigma**2 * np.eye(60) for sigma in grid]
    weights = [stats.multivariate_normal.pdf(CURVE.y - 2, cov=own) for own in covariances]
    levels = [2 + 0.16 * shares @ basis.T @ np.linalg.solve(own, CURVE.y - 2) for own in covariances]
    wanted = np.average([grid, levels], axis=1, weights=weights)

    def distance():
        posterior = sampled(model, CURVE, 2500).trace["posterior"]
        return z_score(np.column_stack([posterior[name][0] for name in ("noise", "background")]), wanted)

    assert distance() < LIMIT
    update = SignalState.update
    monkeypatch.setattr(
        SignalState, "update", lambda self, storage, steps, _, rate: update(self, storage, steps, 1.5, rate)
    )
    assert distance() > LIMIT


def rough_prior(shape, sigma, roughness):
    units = np.eye(math.prod(shape)).reshape(-1, *shape)
    bends = np.array([ndimage.laplace(unit, mode="nearest").ravel() for unit in units])
    return np.linalg.inv(np.eye(len(bends)) / sigma**2 + bends @ bends / roughness**2)


def test_a_rough_backgrounds_prior_has_its_density_and_its_draws():
    smooth, shape = mpp.Smooth(spacing=1, mu=2, sigma=0.7, roughness=0.9), (2, 3, 4)
    covariance, random = rough_prior(shape, 0.7, 0.9), np.random.default_rng(0)
    draws = np.array([smooth.draw(random, shape, False).ravel() for _ in range(4000)])
    assert draws.mean() == pytest.approx(2, abs=0.02)
    assert np.cov(draws.T) == pytest.approx(covariance, abs=6 * covariance.max() * math.sqrt(2 / 4000))
    wanted = stats.multivariate_normal.logpdf(draws[0] - 2, cov=covariance) + 12 * math.log(2 * math.pi)
    assert smooth.log_prior(draws[0].reshape(shape), False) == pytest.approx(wanted)


@pytest.mark.slow
def test_a_rough_background_is_sampled_exactly():
    """Under so much noise, the posterior is the prior."""
    smooth = mpp.Smooth(spacing=8, mu=0, sigma=1, roughness=1.5)
    term = light(noise=mpp.NormalNoise(sigma=1e6), background=smooth)

    def distance(prior):
        model = mpp.Model(Star, energy=term(background=prior), n=0)
        chain = mpp.Chain(mpp.Scene(model, np.zeros((8, 16))), 1)
        state, squares = chain.program.observations[0], []
        steps = np.ones(state.first_steps().shape) / 2
        for _ in range(6000):
            state.update(chain.storage, steps, 1.0, 0.0)
            squares.append(state.unknowns.ravel() ** 2)
        return z_score(np.array(squares), rough_prior(steps.shape, 1, 1.5).diagonal())

    assert distance(smooth) < LIMIT < distance(smooth.replace(roughness=1.8))


@pytest.mark.slow
def test_ranks_of_the_truth_are_uniform():
    """Simulation-based calibration. Folded ranks show a posterior that is too narrow or too wide."""
    random, ranks = np.random.default_rng(0), []
    for seed in range(30):
        truth = {name: prior.sample(random, 1)[0] for name, prior in MODEL.parameters.items()}
        image, stars = field(seed, 16, truth["density"], truth["ground"], truth["width"])
        posterior = sampled(
            MODEL, image, 100, tune=40, seed=seed, overrides={"solver.sweep": 200, "solver.thin": 100}
        ).trace["posterior"]
        truth["n_objects"] = len(stars) + random.uniform(-0.5, 0.5)
        spread = {"n_objects": random.uniform(-0.5, 0.5, 100)}
        ranks.append(
            [(posterior[k].values[0] + spread.get(k, 0) < value).mean() for k, value in truth.items()]
        )
    for column in np.transpose(ranks):
        assert (
            stats.kstest(column, "uniform").pvalue > 1e-3
            and stats.kstest(np.abs(2 * column - 1), "uniform").pvalue > 1e-3
        )


def test_a_run_has_its_catalogue_its_fit_and_what_arviz_needs(run, tmp_path):
    import arviz as az
    import matplotlib.pyplot as plt

    counts = mpp.score(run, pd.DataFrame(STARS))
    assert counts.correct == counts.found == counts.true
    assert diagnose(run).findings[-1].name == "residuals" and diagnose(run).findings[-1].status == "ok"
    run.save(tmp_path)
    loaded = mpp.load(tmp_path)
    assert (loaded.trace["observed_data"]["light_data"] == IMAGE).all()
    assert np.abs(loaded.trace["fit"]["mean"] - 20 - lit(STARS, IMAGE.shape)).mean() < 1
    logs = loaded.trace["log_likelihood"]["light_data"]
    assert logs.sum(["x", "y"]).values == pytest.approx(
        -run.trace["posterior"]["energy"].sel(draw=logs.draw).values, 1e-5
    )
    data = loaded.to_arviz()
    assert list(az.summary(data, var_names=["density", "width"]).index) == ["density", "width"]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of pixels with much influence
        assert az.loo(data).p_loo == pytest.approx(3 * len(STARS) + 2, rel=0.5)
    for group in "posterior", "prior":
        assert az.plot_ppc(data, group=group, num_pp_samples=5) is not None
    plt.close("all")
    assert "Residuals" in report(loaded)


@pytest.mark.parametrize(
    ("image", "problem"),
    [
        (IMAGE * 2, "times as large as the noise"),
        (np.random.default_rng(0).poisson(20 - 10 * (np.indices((24, 24))[0] < 3)), "structure"),
        (
            np.where(np.arange(24**2).reshape(24, 24) == 30, 110, field(0, rate=0)[0]),
            "standard deviations from",
        ),
    ],
    ids=["gain", "background", "hot pixel"],
)
def test_the_verdict_says_when_the_model_does_not_fit(image, problem):
    (finding,) = [f for f in diagnose(sampled(MODEL, image, 40)).findings if f.name == "residuals"]
    assert finding.status == "FAIL" and problem in finding.problem


@pytest.mark.parametrize(
    "solver", [{}, {"update_every": 3}, {"tile": 16}, {"type": "tempering", "replicas": 2}], ids=str
)
def test_a_signal_goes_on_from_a_checkpoint_to_the_same_result(solver, tmp_path):
    term = light(sigma=width, background=mpp.Smooth(spacing=30, mu=20, sigma=5))
    model = mpp.Model(Star, energy=mpp.intensity(density) + term, solver={"sweep": 300, "thin": 4} | solver)
    image = field(0, 48)[0]
    whole = sampled(model, image, 24, tune=20, threads=1)
    sampled(model, image, 10, tune=20, threads=2, output=tmp_path)
    extended = mpp.resume(tmp_path, image, draws=24, progress=False)
    for group in "posterior", "fit":
        assert extended.trace[group].to_dataset().equals(whole.trace[group].to_dataset())
    logs = sampled(model, image, 24, tune=20, log_likelihood=True).trace["log_likelihood"]["light_data"]
    assert logs.values[0, -1].sum() == pytest.approx(-whole.trace["posterior"]["energy"].values[0, -1], 1e-5)


def test_a_curve_keeps_the_shape_of_each_likely_object(tmp_path):
    model = mpp.Model(Peak, energy=hill, n=1, solver={"draws": 30, "tune": 30}, seed=0)
    table = CURVE.rename(columns={"y": "counts"})
    mpp.sample(model, table, chains=1, output=tmp_path, progress=False)
    run = mpp.load(tmp_path)
    rows, curves = run.catalogue.query("probability > 0.5"), run.trace["components"]
    assert len(rows) and curves.attrs["heading"] == "counts"
    for a, places, values in zip(
        rows.itertuples(), curves["place"].values, curves["value"].values, strict=True
    ):
        assert values == pytest.approx([hill.statistic(a, x) for x in places], rel=1e-5, abs=1e-9)
    assert len(plot_fit(run).collections) == len(rows)


def test_tables_run_from_files_and_in_batches(tmp_path):
    model = mpp.Model(
        Peak, energy=mpp.intensity(0.05) + hill, solver={"draws": 30, "tune": 10}, chains=1, seed=0
    )
    (tmp_path / "in").mkdir()
    CURVE.to_csv(tmp_path / "in/a.csv", index=False)
    CURVE[::-1].to_csv(tmp_path / "in/b.tsv", index=False, sep="\t")
    summary = mpp.sample_batch(model, tmp_path / "in", tmp_path / "out", progress=False)
    assert list(summary["status"]) == ["done", "done"]
    first, second = (mpp.load(tmp_path / "out" / name).catalogue for name in "ab")
    assert first.equals(second) and len(first)
    assert mpp.resume(tmp_path / "out/a", draws=40, progress=False).trace["posterior"].sizes["draw"] == 40
    assert parse_model(model_text(MODEL), "", tmp_path).parameters == MODEL.parameters


@pytest.mark.parametrize(
    ("term", "data", "message"),
    [
        (light, None, "needs an image or a table"),
        (light, IMAGE - 100, "cannot be negative"),
        (light, CURVE, "a column named value"),
        (light(background=np.ones((3, 3))), IMAGE, "background has shape"),
        (light + light, IMAGE, "give each a `name`"),
    ],
)
def test_data_that_do_not_suit_are_refused(term, data, message):
    with pytest.raises(mpp.InputError, match=message):
        sampled(mpp.Model(Star, energy=term), data, 2)


def test_check_passes_a_signal_and_finds_a_short_reach():
    assert check_model(MODEL.replace(kernels=mpp.BirthDeath()), IMAGE, effort=0.02, progress=False).passed
    short = mpp.Model(Star, energy=mpp.intensity(0.01) + light(sigma=4), kernels=mpp.BirthDeath())
    assert "reach is too short" in str(check_model(short, IMAGE, effort=0.02, progress=False))


@pytest.mark.slow
def test_check_passes_a_signal_with_all_its_moves():
    assert check_model(MODEL, IMAGE, effort=0.1, progress=False).passed


def test_automatic_draws_go_on_until_mixed_and_resume_to_the_same_result(tmp_path, monkeypatch):
    from mppkit.runs import stages

    model = MODEL.replace(solver=mpp.Mcmc(tune=40, draws=40, sweep=300, until_mixed=True), chains=2, seed=1)
    whole = mpp.sample(model, IMAGE, progress=False)
    assert whole.trace["posterior"].sizes["draw"] > 100 and diagnose(whole).trusted
    drive, calls = stages.drive, []
    with monkeypatch.context() as patch:
        patch.setattr(stages, "drive", lambda *given: calls.append(0) or len(calls) < 7 and drive(*given))
        assert not mpp.sample(model, IMAGE, output=tmp_path, progress=False).complete
    resumed = mpp.resume(tmp_path, IMAGE, progress=False)
    assert resumed.trace["posterior"].equals(whole.trace["posterior"])
    assert resumed.catalogue.equals(whole.catalogue)
    with pytest.raises(mpp.InputError, match="already has"):
        mpp.resume(tmp_path, IMAGE, draws=41, progress=False)
    assert mpp.Mcmc(draws="auto").until_mixed and len(mpp.Mcmc(draws=250).stages()) == 1
    assert not mpp.Mcmc(draws="auto", until_mixed=False).until_mixed
