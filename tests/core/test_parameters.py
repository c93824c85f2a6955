"""Priors on parameters: their laws, how they are written, and what they work with."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import mppkit as mpp
from mppkit.compiler import cache
from mppkit.compiler.sources import fingerprint
from mppkit.diagnostics import check_model, diagnose, report
from mppkit.inference import constant, rate, walk
from mppkit.inference.area import exact_area
from mppkit.models.gibbs import Hardcore, Strauss
from mppkit.scene.modelfile import model_text, parse_model
from tests.laws import LIMIT, summaries, z_score

SQUARE = {"x": [0, 1], "y": [0, 1]}
TORUS = SQUARE | {"periodic": True}
density = mpp.parameter("density", mpp.Gamma(8, 0.5))
inhibition = mpp.parameter("inhibition", mpp.Beta(2, 2))
core = mpp.parameter("core", mpp.Uniform(0.03, 0.15))
MOMENTS = {"density": (16, 32), "inhibition": (0.5, 0.05), "core": (0.09, 0.0012)}
POINTS = np.random.default_rng(1).random((40, 2))
TEXT = """
object: point
window: {x: [0, 1], y: [0, 1]}
settings: {top: 40, twice: 2}
parameters:
  density: {type: uniform, low: 5, high: $top}
  inhibition: {type: beta, alpha: 2, beta: 2}
energy:
  - {type: intensity, beta: $twice * $density}
  - {type: strauss, gamma: $inhibition, r: 0.06}
"""


class NoNews(mpp.Count):
    """Data that say nothing, so that the parameters are updated as they are with any."""

    is_data = True
    statistic = 0.0


def sampled(model, draws=1500, **options):
    options = {"chains": 1, "seed": 1, "tune": 100, "progress": False} | options
    return mpp.sample(model, draws=draws, **options)


def draws_of(run, name):
    return run.trace["posterior"][name].values[0]


def misfit(run, moments):
    """How far the parameters' means and variances are from these, in standard errors."""
    found = {name: pair for name, pair in moments.items() if name in run.trace["posterior"]}
    scores = [(draws_of(run, name) - mean) / math.sqrt(variance) for name, (mean, variance) in found.items()]
    return max(max(z_score(score, 0), z_score(score**2, 1)) for score in scores)


def from_text(text, tmp_path, overrides=None):
    (tmp_path / "model.yaml").write_text(text)
    return mpp.load_model(tmp_path / "model.yaml", overrides)


PRIORS = {
    "poisson": [mpp.intensity(density)],
    "hard core": [mpp.intensity(density), Hardcore(h=0.15)],
    "strauss": [mpp.intensity(density), Strauss(gamma=inhibition, r=0.2)],
    "reach": [mpp.intensity(12), Hardcore(h=core)],
}


@pytest.mark.parametrize("name", PRIORS)
@pytest.mark.parametrize("data", [[], [NoNews()]], ids=["no data", "empty data"])
def test_with_no_news_the_posterior_is_the_prior(name, data):
    run = sampled(mpp.Model(window=SQUARE, energy=PRIORS[name] + data, solver={"sweep": 200}), 3000)
    assert misfit(run, MOMENTS) < LIMIT
    assert ("auxiliary_length" in run.trace["sample_stats"]) == (name != "poisson" or not data)


@pytest.mark.parametrize("name", ["hard core", "strauss", "reach"])
def test_plain_metropolis_fails_that(name, monkeypatch):
    def as_if_poisson(self, chain, old):
        return old.values.get("density", 0) - chain.values.get("density", 0)

    monkeypatch.setattr(constant.Exchange, "log_ratio", as_if_poisson)
    run = sampled(mpp.Model(window=SQUARE, energy=PRIORS[name] + [NoNews()], solver={"sweep": 200}), 3000)
    assert misfit(run, MOMENTS) > 2 * LIMIT


def test_with_no_data_the_objects_follow_the_parameters():
    run = sampled(mpp.Model(window=SQUARE, energy=PRIORS["poisson"], solver={"sweep": 1}))
    surplus = (draws_of(run, "n_objects") - draws_of(run, "density")) / np.sqrt(draws_of(run, "density"))
    assert z_score(surplus, 0) < LIMIT and z_score(surplus**2, 1) < LIMIT


TRIANGLE = [[0, 0], [2, 0], [0, 2]]
CORNER = {"x": [0, 2], "y": [0, 2], "mask": np.array([[1, 1], [1, 0]])}
AREAS = {
    "box": (SQUARE, 1),
    "polygon": ({"polygon": TRIANGLE}, 2),
    "mask": (CORNER, 3),
    "both": (CORNER | {"polygon": TRIANGLE}, 2),
}


@pytest.mark.parametrize("name", AREAS)
def test_an_observed_poisson_rate_is_conjugate(name):
    window, area = AREAS[name]
    rate = 0.5 + area
    run = sampled(mpp.Model(window=window, energy=mpp.intensity(density), observed=POINTS), 700)
    assert misfit(run, {"density": (48 / rate, 48 / rate**2)}) < LIMIT
    assert ("auxiliary_length" in run.trace["sample_stats"]) == (name == "both")


def test_a_windows_area_leaves_out_holes_and_all_beyond_the_region():
    hole = [[0.1, 0.1], [0.3, 0.1], [0.3, 0.3], [0.1, 0.3]]
    holed, masked = (
        mpp.Scene(mpp.Model(window=window, energy=mpp.intensity(1)))
        for window in ({"polygon": [TRIANGLE, hole]}, CORNER)
    )
    assert exact_area(holed) == pytest.approx(1.96)
    assert exact_area(holed.altered(region=(0, 1, 0, 2))) == pytest.approx(1.46)
    assert exact_area(masked.altered(region=(0.5, 2, 0, 1.2))) == pytest.approx(1.6)


def test_a_walk_without_its_jacobian_fails_that(monkeypatch):
    monkeypatch.setattr(walk, "_log_slope", lambda *_: 0.0)
    run = sampled(mpp.Model(window=SQUARE, energy=mpp.intensity(1 * density), observed=POINTS[:1]), 3000)
    assert misfit(run, {"density": (6, 4)}) > LIMIT


mean_count = mpp.parameter("density", mpp.Exponential(0.25))
RATES = {  # the energy, and the shape and the rate of the posterior after 3 objects in an area of 2
    "gamma": (mpp.intensity(density), 11, 2.5),
    "expected": (mpp.intensity(expected=mean_count), 4, 1.25),
    "with a cost": (mpp.intensity(density) + math.log(2) * mpp.count, 11, 1.5),
}


@pytest.mark.parametrize("name", RATES)
def test_a_rate_is_drawn_from_its_conditional_and_a_wrong_one_fails(name, monkeypatch):
    energy, shape, inverse_scale = RATES[name]
    model = mpp.Model(window={"x": [0, 2], "y": [0, 1]}, energy=energy, observed=POINTS[:3])
    moments = {"density": (shape / inverse_scale, shape / inverse_scale**2)}
    run = sampled(model, 1000, tune=0)
    assert misfit(run, moments) < LIMIT
    assert np.diff(draws_of(run, "density")).all()
    right = rate.conditional
    monkeypatch.setattr(rate, "conditional", lambda prior, count, exposure: right(prior, count - 1, exposure))
    assert misfit(sampled(model, 1000, tune=0), moments) > LIMIT


@pytest.mark.parametrize(
    "others",
    [
        {"energy": 2 * mpp.intensity(density)},
        {"energy": mpp.intensity(density**2)},
        {"energy": mpp.intensity(density, expected=3)},
        {"energy": mpp.intensity(density) + density * mpp.count},
        {"energy": mpp.intensity(density) + mpp.parameter("cost", mpp.Normal(density, 1)) * mpp.count},
        {"energy": mpp.intensity(density) + mpp.CountBounds(upper=3)},
        {"object": mpp.object_type("weighed", flux=mpp.Exponential(density))},
        {"n": 3},
    ],
)
def test_a_rate_that_does_more_than_scale_a_poisson_count_is_not_conjugate(others):
    model = mpp.Model(**{"window": SQUARE, "energy": mpp.intensity(density)} | others)
    assert not rate.conjugate_rates(mpp.Scene(model))


def test_an_array_of_rates_and_a_prior_on_a_prior():
    scale = mpp.parameter("scale", mpp.Gamma(20, 200))
    rates = mpp.parameter("rates", mpp.Gamma(2, scale), shape=2)
    observed = {"x": POINTS[:, 0], "y": POINTS[:, 1], "type": np.arange(40) < 10}
    run = sampled(
        mpp.Model(mpp.Point(types=2), window=SQUARE, energy=mpp.intensity(rates), observed=observed)
    )
    grid = np.linspace(0.01, 0.3, 500)
    weights = stats.gamma.pdf(grid, 20, scale=1 / 200) * grid**4 / (grid + 1) ** 44
    assert z_score(draws_of(run, "scale"), np.average(grid, weights=weights)) < LIMIT
    assert (
        z_score(draws_of(run, "rates"), np.array([32, 12]) * np.average(1 / (1 + grid), weights=weights))
        < LIMIT
    )
    assert run.trace["posterior"]["rates"].dims == ("chain", "draw", "rates_dim_0")
    assert {"rates[0]", "rates[1]", "scale"} <= set(diagnose(run).variables)
    assert "Posterior of rates[1]" in report(run)


def test_the_law_of_a_mark_is_conjugate():
    centre = mpp.parameter("centre", mpp.Normal(0, 1))
    kind = mpp.object_type("weighed", flux=mpp.LogNormal(centre, 0.5))
    logs = np.random.default_rng(0).normal(1, 0.5, 40)
    observed = {"x": POINTS[:, 0], "y": POINTS[:, 1], "flux": np.exp(logs)}
    run = sampled(mpp.Model(kind, window=SQUARE, energy=mpp.intensity(40), observed=observed))
    assert misfit(run, {"centre": (4 * logs.sum() / 161, 1 / 161)}) < LIMIT


LAWS = [
    (mpp.Normal(1, 2), stats.norm(1, 2)),
    (mpp.LogNormal(1, 0.5), stats.lognorm(0.5, scale=math.e)),
    (mpp.HalfNormal(2), stats.halfnorm(scale=2)),
    (mpp.Gamma(0.5, 2), stats.gamma(0.5, scale=0.5)),
    (mpp.Beta(2, 5), stats.beta(2, 5)),
    (mpp.Exponential(3), stats.expon(scale=1 / 3)),
    (mpp.Pareto(1.5, 2), stats.pareto(1.5, scale=2)),
    (mpp.Uniform(1, 4), stats.uniform(1, 3)),
]


@pytest.mark.parametrize(("law", "reference"), LAWS, ids=[law.type_name for law, _ in LAWS])
def test_a_distribution_serves_a_prior_and_a_mark(law, reference):
    draws = law.sample(np.random.default_rng(0), 3000)
    assert stats.kstest(draws, reference.cdf).pvalue > 1e-4
    assert law.log_densities(draws) == pytest.approx(reference.logpdf(draws).sum())
    if law.type_name in ("lognormal", "gamma", "pareto"):
        model = mpp.Model(mpp.object_type("weighed", flux=law), window=SQUARE, energy=mpp.intensity(8))
        quartiles = reference.ppf([0.25, 0.5, 0.75, 1])
        found = summaries(model, lambda chain: (chain.objects["flux"][:, None] < quartiles).sum(0), sweep=100)
        assert z_score(found, [2, 4, 6, 8]) < LIMIT


@pytest.mark.slow
def test_an_observed_strauss_posterior_matches_integration():
    """On a torus, with log Z from its slope in log gamma, which is the mean number of close pairs."""
    energy = mpp.intensity(40) + Strauss(gamma=inhibition, r=0.12)
    chain = mpp.Chain(mpp.Scene(mpp.Model(window=TORUS, energy=energy)), 3).assign({"inhibition": 0.4})
    pattern, pairs = chain.advance(5000).objects, chain.statistics["strauss"]
    knots = np.linspace(0.02, 1, 15)
    means = [
        np.mean([chain.advance(200).statistics["strauss"] for _ in range(1500)]) / gamma
        for gamma in knots
        if chain.assign({"inhibition": float(gamma)}).advance(2000)
    ]
    grid = np.linspace(0.02, 1, 2000)
    logs = pairs * np.log(grid) - np.cumsum(np.interp(grid, knots, means)) * (grid[1] - grid[0])
    weights = np.exp(logs - logs.max()) * grid * (1 - grid)
    mean = np.average(grid, weights=weights)
    sd = math.sqrt(np.average((grid - mean) ** 2, weights=weights))
    run = sampled(mpp.Model(window=TORUS, energy=energy, observed=pattern), 5000)
    found = draws_of(run, "inhibition")
    assert abs(found.mean() - mean) < 0.1 * sd and abs(found.std() - sd) < 0.1 * sd


@pytest.mark.parametrize("window", [SQUARE, {"polygon": [[0, 0], [1, 0], [1, 1], [0, 1]]}])
def test_an_observed_pattern_is_conditioned_on_its_border(window):
    energy = mpp.intensity(density) + Strauss(gamma=1, r=0.2)
    run = sampled(mpp.Model(window=window, energy=energy, observed=POINTS), 500)
    inner = (np.abs(POINTS - 0.5) < 0.3).all(1).sum()
    assert (~run.objects["fixed"]).sum() == inner and len(run.objects) == 40
    assert misfit(run, {"density": ((8 + inner) / 0.86, (8 + inner) / 0.86**2)}) < LIMIT


def test_an_observed_hard_core_finds_values_that_allow_it():
    gap = mpp.parameter("gap", mpp.Uniform(0, 0.1))
    run = sampled(mpp.Model(window=TORUS, energy=mpp.intensity(40) + Hardcore(h=gap), observed=POINTS), 50)
    from scipy.spatial.distance import pdist

    assert 0 < draws_of(run, "gap").max() < pdist(POINTS).min()
    with pytest.raises(mpp.InputError, match="forbids these objects"):
        sampled(mpp.Model(window=TORUS, energy=mpp.intensity(density) + Hardcore(h=0.2), observed=POINTS))


@pytest.mark.parametrize("solver", [{}, {"tile": 0.45}, {"type": "tempering", "replicas": 3}], ids=str)
def test_one_seed_gives_one_result_through_threads_and_resuming(solver, tmp_path):
    energy = [*PRIORS["strauss"], NoNews()]
    model = mpp.Model(window=SQUARE, energy=energy, solver={"sweep": 150, "thin": 5} | solver)
    whole = sampled(model, 30, tune=40, chains=2, threads=1)
    sampled(model, 12, tune=40, chains=2, threads=2, output=tmp_path)
    extended = mpp.resume(tmp_path, draws=30, progress=False)
    assert extended.trace["posterior"].to_dataset().equals(whole.trace["posterior"].to_dataset())
    assert np.ptp(draws_of(whole, "inhibition")) > 0


def test_a_model_file_names_its_parameters(tmp_path, monkeypatch):
    model = from_text(TEXT, tmp_path)
    assert model.parameters == {"density": mpp.Uniform(5, 40), "inhibition": mpp.Beta(2, 2)}
    assert model.energy[0].with_values({"density": 7.0}).beta == 14
    assert parse_model(model_text(model), "", tmp_path) == model
    sampled(model, 2, tune=0)
    monkeypatch.setattr(cache, "_read", lambda path: pytest.fail("a prior's numbers compile nothing"))
    other = mpp.load_model(model, {"parameters.density.low": 39})
    assert draws_of(sampled(other, 20, tune=0), "density").min() > 39


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("gamma: $inhibition", "gamma: $inhibiton", "did you mean 'inhibition'"),
        ("type: beta", "type: betta", "line 7: parameters.inhibition: unknown distribution 'betta'"),
        ("alpha: 2", "alpha: -2", "inhibition: alpha: should be greater than 0"),
        (
            "type: beta, alpha: 2, beta: 2",
            "type: uniform, low: 0, high: 1.5",
            "the priors allow inhibition = 1.5",
        ),
        ("x: [0, 1]", "x: [0, $density]", "window.x"),
        ("object: point", "object: point\nsolver: anneal", "samples no parameter"),
        ("object: point", "object: point\nsolver: {temperature: $inhibition}", "cannot have a prior"),
        ("object: point", "object: point\nsolver: {temperature: 2}", "at temperature 1"),
        ("$twice * $density", "$density.real", "may use only numbers"),
        ("twice: 2", "density: 2", "both a setting and a parameter"),
        ("inhibition", "energy", "cannot be called 'energy'"),
        ("beta, alpha: 2, beta: 2}", "beta, alpha: 2, beta: 2, initial: 1}", "strictly between 0 and 1"),
    ],
)
def test_a_wrong_model_file_is_told_its_fault(old, new, message, tmp_path):
    with pytest.raises(mpp.InputError, match=message):
        mpp.Scene(from_text(TEXT.replace(old, new), tmp_path))


def test_what_cannot_work_is_refused():
    with pytest.raises(mpp.InputError, match="needs a bounded prior"):
        sampled(mpp.Model(window=SQUARE, energy=Hardcore(h=mpp.parameter("h", mpp.HalfNormal(0.1)))))
    with pytest.raises(mpp.InputError, match="two different parameters are called 'density'"):
        mpp.Model(energy=mpp.intensity(density) + mpp.parameter("density", mpp.Normal()) * mpp.count)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.floats(0.03, 0.15), st.floats(0.01, 1), st.floats(-3, 3))
def test_new_values_give_the_energy_of_a_model_that_had_them(reach, gamma, weight):
    cost = mpp.parameter("cost", mpp.Normal())
    unknown = mpp.Model(window=SQUARE, energy=Strauss(gamma=inhibition, r=core) - 2 * (cost * mpp.count))
    known = mpp.Model(window=SQUARE, energy=Strauss(gamma=gamma, r=reach) - 2 * weight * mpp.count)
    chains = [
        mpp.Chain(mpp.Scene(model)).insert({"x": POINTS[:, 0], "y": POINTS[:, 1]})
        for model in (unknown, known)
    ]
    chains[0].assign({"core": reach, "inhibition": gamma, "cost": weight})
    found, wanted = (c.energies(np.array([*c.statistics.values()]), reference=True) for c in chains)
    assert found == pytest.approx(wanted)


def test_check_finds_a_users_distribution_that_is_not_normalised():
    class Ramp(mpp.Distribution):
        factor: float

        def support(self):
            return 0.0, 1.0

        @staticmethod
        def log_density(value, factor):
            return math.log(factor * value) if 0 < value < 1 else -math.inf

        @staticmethod
        def draw(random):
            return math.sqrt(random.uniform(0.0, 1.0))

    for factor in 2, 1:
        energy = mpp.intensity(30) + Strauss(gamma=mpp.parameter("g", Ramp(factor)), r=0.1)
        assert check_model(mpp.Model(window=SQUARE, energy=energy), effort=0.1, progress=False).passed == (
            factor == 2
        )


def test_the_auxiliary_run_changes_the_count_whatever_the_kernels():
    energy = mpp.intensity(density) + Strauss(gamma=1, r=0.01)
    run = sampled(mpp.Model(window=TORUS, energy=energy, kernels="translate", observed=POINTS), 700)
    assert misfit(run, {"density": (32, 48 / 1.5**2)}) < LIMIT


def test_draws_from_the_prior_leave_out_what_a_part_or_a_prior_refuses():
    rate = mpp.parameter("rate", mpp.Normal(20, mpp.parameter("doubt", mpp.Normal(20, 20))))
    prior = sampled(mpp.Model(window=SQUARE, energy=mpp.intensity(rate), observed=POINTS), 100).trace["prior"]
    assert prior["rate"].min() > 0 and prior["doubt"].min() > 0


def test_a_symmetric_matrix_cannot_be_one_parameter():
    term = mpp.models.MultitypeStrauss(gamma=mpp.parameter("all", mpp.Beta(2, 2), (2, 2)), r=0.05)
    with pytest.raises(mpp.InputError, match="one number at a time"):
        sampled(mpp.Model(mpp.Point(types=2), window=SQUARE, energy=term))


def test_laws_with_like_named_parameters_have_their_own_quantiles():
    laws = [mpp.Normal(mpp.parameter("middle", mpp.Uniform(low, low + 1)), 1) for low in (0, 100)]
    assert [law.quantiles(0.5) for law in laws] == pytest.approx([0.5, 100.5], abs=0.2)


def test_a_default_that_stands_for_a_value_does_not_change_the_compiled_code():
    def with_default(default):
        return lambda a, scale=default: scale * a.x

    def key(make):
        defaults = make(), make()  # both alive, so that their ids differ
        return {fingerprint(with_default(default)) for default in defaults}

    assert len(key(lambda: mpp.parameter("scale", mpp.Normal()))) == 1
    assert len(key(lambda: mpp.from_data(lambda x: x.mean()))) == 1
    assert len(key(object)) == 2
    assert fingerprint(with_default(1.0)) != fingerprint(with_default(2.0))
