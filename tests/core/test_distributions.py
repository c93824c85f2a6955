"""Each distribution against SciPy: its density, its draws, as a compiled mark and under the updates."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import mppkit as mpp
from mppkit.inference import walk
from mppkit.scene.modelfile import model_text, parse_model
from mppkit.space.distributions import from_scipy
from tests.laws import LIMIT, summaries, z_score

SQUARE = {"x": [0, 1], "y": [0, 1]}
SHARES = np.array([0.1, 0.5, 0.9])


def cut(whole, lower, upper=math.inf):
    """SciPy's distribution between two ends. By its upper tail, which keeps its digits far out."""
    mass = whole.sf(lower) - whole.sf(upper)
    return SimpleNamespace(
        logpdf=lambda x: whole.logpdf(x) - math.log(mass),
        cdf=lambda x: (whole.sf(lower) - whole.sf(x)) / mass,
        ppf=lambda share: whole.isf(whole.sf(lower) - share * mass),
    )


def about(mu, kappa):
    """A von Mises distribution on -pi to pi."""
    whole = stats.vonmises(kappa, mu)
    start = whole.cdf(-math.pi)
    return SimpleNamespace(
        logpdf=whole.logpdf,
        cdf=lambda x: whole.cdf(x) - start,
        ppf=lambda share: (whole.ppf((share + start) % 1) + math.pi) % math.tau - math.pi,
    )


NEW = {
    "loguniform": (mpp.LogUniform(0.3, 100), stats.loguniform(0.3, 100)),
    "student": (mpp.StudentT(3, 1, 2), stats.t(3, 1, 2)),
    "halfcauchy": (mpp.HalfCauchy(2), stats.halfcauchy(scale=2)),
    "halfstudent": (mpp.HalfStudentT(4, 2), cut(stats.t(4, scale=2), 0)),
    "cauchy": (mpp.Cauchy(1, 2), stats.cauchy(1, 2)),
    "laplace": (mpp.Laplace(1, 2), stats.laplace(1, 2)),
    "inversegamma": (mpp.InverseGamma(3, 2), stats.invgamma(3, scale=2)),
    "weibull": (mpp.Weibull(1.5, 2), stats.weibull_min(1.5, scale=2)),
    "vonmises": (mpp.VonMises(3, 4), about(3, 4)),
    "truncatednormal": (mpp.TruncatedNormal(1, 2, lower=0, upper=3), stats.truncnorm(-0.5, 1, 1, 2)),
    "truncated": (mpp.Truncated(mpp.Gamma(2.5, 2), lower=6), cut(stats.gamma(2.5, scale=0.5), 6)),
    "scipy": (from_scipy(stats.skewnorm(4, loc=1, scale=2)), stats.skewnorm(4, 1, 2)),
}
OTHERS = {
    "broad vonmises": (mpp.VonMises(-1, 0.3), about(-1, 0.3)),
    "far above": (mpp.TruncatedNormal(0, 1, lower=30), stats.truncnorm(30, math.inf)),
    "far below": (mpp.TruncatedNormal(0, 1, upper=-30), stats.truncnorm(-math.inf, -30)),
    "lower and upper": (mpp.Uniform(lower=1, upper=4), stats.uniform(1, 3)),
    "tau": (mpp.Normal(1, tau=4), stats.norm(1, 0.5)),
    "scale": (mpp.Exponential(scale=3), stats.expon(scale=3)),
    "gamma's moments": (mpp.Gamma(mu=6, sigma=3), stats.gamma(4, scale=1.5)),
    "inverse gamma's moments": (mpp.InverseGamma(mu=2, sigma=1), stats.invgamma(6, scale=10)),
    "beta's moments": (mpp.Beta(mu=0.4, sigma=0.2), stats.beta(2, 3)),
}


@pytest.mark.parametrize("name", NEW | OTHERS)
def test_density_and_draws(name):
    ours, reference = (NEW | OTHERS)[name]
    draws = ours.sample(np.random.default_rng(0), 600)
    assert stats.kstest(draws, reference.cdf).pvalue > 1e-4
    assert [*map(ours.log_densities, draws[:30].tolist())] == pytest.approx(reference.logpdf(draws[:30]))
    for end, outwards in zip(ours.support(), (-0.01, 0.01), strict=True):
        assert math.isinf(end) or ours.log_densities(end + outwards) == -math.inf


@pytest.mark.parametrize(
    ("ours", "reference"),
    [
        *(NEW[name] for name in ("loguniform", "student", "halfcauchy", "cauchy", "laplace")),
        *(NEW[name] for name in ("inversegamma", "weibull")),
        (mpp.HalfStudentT(1, 2), stats.halfcauchy(scale=2)),
        (mpp.StudentT(500), stats.t(500)),
        (mpp.Normal(1, 2), stats.norm(1, 2)),
        (mpp.HalfNormal(2), stats.halfnorm(scale=2)),
        (mpp.LogNormal(1, 0.5), stats.lognorm(0.5, scale=math.e)),
        (mpp.Exponential(3), stats.expon(scale=1 / 3)),
        (mpp.Gamma(0.1, 2), stats.gamma(0.1, scale=0.5)),
        (mpp.Gamma(3000, 2), stats.gamma(3000, scale=0.5)),
        (mpp.Beta(0.7, 5), stats.beta(0.7, 5)),
        (mpp.Beta(300, 200), stats.beta(300, 200)),
        (mpp.Pareto(1.5, 2), stats.pareto(1.5, scale=2)),
        (mpp.Uniform(1, 4), stats.uniform(1, 3)),
    ],
)
def test_both_tails_keep_their_digits(ours, reference):
    shares = [1e-6, 0.01, 0.3, 0.5]
    for value in [*reference.ppf(shares), *reference.isf(shares)]:
        found = ours.tails(float(value), *ours.arguments(ours.tails))
        assert found == pytest.approx((reference.cdf(value), reference.sf(value)), rel=1e-8, abs=0)


@pytest.mark.parametrize(
    "frozen", [stats.gamma(0.5), stats.cauchy(3, 2), stats.beta(2, 0.7), stats.triang(0.3), stats.cosine()]
)
def test_the_table_of_a_scipy_distribution_is_as_close_as_stated(frozen):
    ours, random = from_scipy(frozen), np.random.default_rng(0)
    arguments = ours.arguments(ours.log_density)
    places = np.r_[frozen.ppf(random.random(300)), frozen.ppf(1e-8), frozen.isf(1e-8)]
    assert [ours.log_density(x, *arguments) for x in places] == pytest.approx(frozen.logpdf(places), abs=2e-6)
    assert [ours.tails(x, *arguments)[1] for x in places] == pytest.approx(frozen.sf(places), abs=2e-6)
    assert stats.kstest([ours.draw(random, *arguments) for _ in range(1000)], frozen.cdf).pvalue > 1e-4


@pytest.mark.parametrize("name", NEW)
def test_as_a_compiled_mark(name):
    ours, reference = NEW[name]
    model = mpp.Model(mpp.object_type("weighed", flux=ours), window=SQUARE, energy=mpp.intensity(10))
    limits = reference.ppf(SHARES)
    found = summaries(
        model, lambda chain: (chain.objects["flux"][:, None] < limits).sum(0), draws=1000, sweep=60
    )
    assert z_score(found, 10 * SHARES) < LIMIT


def walked(prior, count=1500):
    """Draws of one parameter by the sampler's own proposals, tuned as it tunes them."""
    steps, random = walk.Walk({"p": prior}, 0), np.random.default_rng(1)
    values, draws = {"p": prior.first_value()}, []
    density = prior.log_densities(values["p"])
    for draw in range(-200, count):
        for k in range(len(steps.directions)):
            changes, ratio = steps.propose(values, k, random)
            proposed = prior.log_densities(changes["p"]) if changes else -math.inf
            chance = math.exp(min(ratio + proposed - density, 0))
            if random.random() < chance:
                values, density = changes, proposed
            else:
                steps.reverse(k)
            if draw < 0:
                steps.adapt(k, chance, 0.3)
        draws.append(values["p"])
    return np.array(draws[200:])


@pytest.mark.parametrize("name", NEW)
def test_the_walk_keeps_the_distribution(name):
    ours, reference = NEW[name]
    assert z_score(walked(ours)[:, None] < reference.ppf(SHARES), SHARES) < LIMIT


def test_an_angle_crosses_the_seam_and_its_steps_stay_short():
    draws = walked(mpp.VonMises(math.pi, 200))
    assert np.abs(draws).min() > 2.5 and z_score(draws > 0, 0.5) < LIMIT
    steps = walk.Walk({"p": mpp.VonMises(0, 0)}, 0)
    for _ in range(100):
        steps.adapt(0, 1.0, 1.0)
    assert steps.directions[0, 0] == pytest.approx(math.pi)


A = np.array([0.7, 2, 5])


def dirichlet_misfit(draws, a):
    return z_score(draws[..., None] < stats.beta(a[:, None], a.sum() - a[:, None]).ppf(SHARES), SHARES)


def test_dirichlet():
    prior = mpp.Dirichlet(A, shape=(2, 3))
    draws = prior.sample(np.random.default_rng(0), 6000).reshape(-1, 2, 3)
    assert dirichlet_misfit(draws, A) < LIMIT
    assert prior.log_densities(draws[0]) == pytest.approx(stats.dirichlet(A).logpdf(draws[0].T).sum())
    assert dirichlet_misfit(walked(prior), A) < LIMIT


def test_a_walk_on_the_simplex_without_its_jacobian_fails_that(monkeypatch):
    right = walk._on_simplex
    monkeypatch.setattr(walk, "_on_simplex", lambda old, grown: (right(old, grown)[0], 0.0))
    assert dirichlet_misfit(walked(mpp.Dirichlet(A + 1)), A + 1) > 2 * LIMIT


def test_a_posterior_matches_integration():
    """A share sets the intensity, and a parameter with SciPy's prior sets how much of a mark is cut off."""
    mu, shares = mpp.parameter("mu", stats.norm(0, 2)), mpp.parameter("shares", mpp.Dirichlet(A))
    x, y, fluxes = np.random.default_rng(0).random((3, 15))
    model = mpp.Model(
        mpp.object_type("weighed", flux=mpp.TruncatedNormal(mu, 1, lower=0)),
        window=SQUARE,
        energy=mpp.intensity(30 * shares[0]),
        observed={"x": x, "y": y, "flux": fluxes},
    )
    posterior = mpp.sample(model, draws=500, tune=100, chains=1, seed=1, progress=False).trace["posterior"]

    grid, draws = np.linspace(-8, 4, 600), posterior["mu"].values[0]
    uncut = stats.norm.logpdf(grid, 0, 2) + stats.norm.logpdf(fluxes[:, None], grid).sum(0)
    assert z_score(draws, np.average(grid, weights=np.exp(uncut - 15 * stats.norm.logcdf(grid)))) < LIMIT
    assert z_score(draws, np.average(grid, weights=np.exp(uncut))) > 2 * LIMIT

    grid = np.linspace(0.001, 0.999, 600)
    first = np.average(
        grid, weights=stats.beta.pdf(grid, A[0], A[1:].sum()) * stats.poisson.pmf(15, 30 * grid)
    )
    assert z_score(posterior["shares"].values[0], [first, *(1 - first) * A[1:] / A[1:].sum()]) < LIMIT


def test_every_distribution_reads_back_from_a_models_text(tmp_path):
    scale = mpp.parameter("scale", stats.lognorm(s=0.3))
    priors = [ours for ours, _ in NEW.values()]
    priors += [mpp.Truncated(stats.gumbel_r(), 0, 2), mpp.Gamma(mu=scale, sigma=1), mpp.Dirichlet(A * scale)]
    weight = sum(np.sum(mpp.parameter(f"p{k}", prior)) for k, prior in enumerate(priors))
    model = mpp.Model(window=SQUARE, energy=weight * mpp.count)
    assert parse_model(model_text(model), "", tmp_path) == model


def test_a_scipy_mark_can_be_overridden():
    model = mpp.Model(mpp.object_type("weighed", flux=stats.gamma(2, scale=3)), window=SQUARE)
    assert mpp.load_model(model, {"object.flux.scale": 5}).object == model.object(
        flux=stats.gamma(a=2, scale=5)
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: mpp.Uniform(0, 1, lower=0), "low: cannot be given as well as lower"),
        (lambda: mpp.LogUniform(2, 1), "needs lower < upper"),
        (lambda: mpp.Gamma(mu=1), "give mu and sigma together"),
        (lambda: mpp.Gamma(mu=1, sigma=-1), "sigma: should be a number greater than 0"),
        (lambda: mpp.Exponential(1, scale=2), "lam: cannot be given as well as scale"),
        (lambda: mpp.Truncated(mpp.Gamma(2, 1), upper=-1), "no probability"),
        (lambda: mpp.TruncatedNormal(lower=2, upper=1), "no probability"),
        (lambda: mpp.Truncated(mpp.VonMises(), 0, 1), "cannot be truncated"),
        (lambda: mpp.Dirichlet([1, 1], shape=3), "should end in 2"),
        (lambda: mpp.object_type("mixed", share=mpp.Dirichlet([1, 1])), "a mark is one number"),
        (lambda: mpp.parameter("p", stats.poisson(3)), "poisson is discrete"),
        (lambda: mpp.parameter("p", stats.norm), "frozen"),
        (lambda: mpp.parameter("p", stats.gamma(-1)), "cannot take a = -1"),
        (lambda: mpp.parameter("p", stats.vonmises(1)), "use mpp.VonMises"),
        (lambda: mpp.Truncated(stats.beta(0.1, 0.1), 0.5), "holds a probability of"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(mpp.InputError, match=message):
        make()
