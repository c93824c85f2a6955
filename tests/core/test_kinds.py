"""Several kinds of object, categories with probabilities, and priors on the count.

The models share one record and one signal, so that they are compiled once.
"""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import mppkit as mpp
from mppkit.diagnostics.check.balance import Balance
from mppkit.diagnostics.check.changes import check_changes
from mppkit.diagnostics.check.context import Context
from mppkit.diagnostics.check.laws import check_distributions
from mppkit.outputs.catalogue import catalogue
from mppkit.outputs.matching import Stack
from mppkit.runs import packed_model
from mppkit.scene.modelfile import model_text, parse_model
from mppkit.stability import piles_gain
from tests.laws import LIMIT, summaries, z_score

Dot = mpp.object_type("dot", height=mpp.Uniform(1, 9), tone=mpp.Normal(1, 1))
Smear = mpp.object_type(
    "smear",
    area=mpp.Uniform(2, 40),
    width=mpp.Uniform(1.5, 3),
    tone=mpp.Uniform(0, 4),
    colour=mpp.Categorical([0.3, 0.7], labels=["red", "blue"]),
    turn=mpp.VonMises(mu=3, kappa=2),
    derived={"peak": lambda a: a.area / a.width},
)
KINDS, LINE, RATES = [Dot, Smear], [0, 40], mpp.intensity([2 / 40, 3 / 40])
X = np.arange(0.25, 40, 0.5)


def of_dot(a, x, blur=0.6):
    return a.height * math.exp(-0.5 * ((x - a.x) / blur) ** 2)


def of_smear(a, x):
    return a.peak * math.exp(-0.5 * ((x - a.x) / a.width) ** 2)


trace = mpp.signal(noise=mpp.NormalNoise(sigma=0.3), reach=mpp.by_kind(dot=3, smear=lambda a: 5 * a.width))(
    mpp.by_kind("trace_of_kinds", dot=of_dot, smear=of_smear)
)
CLEAN = 6 * np.exp(-0.5 * ((X - 8) / 0.6) ** 2) + 10 * np.exp(-0.5 * ((X - 25) / 2) ** 2)
DATA = {"x": X, "value": CLEAN + np.random.default_rng(0).normal(0, 0.3, len(X))}
OBJECTS = {
    "x": [8, 25, 26, 9.5],
    "type": ["dot", "smear", "dot", "dot"],
    "height": [6, None, 1, 2],
    "tone": [0.5, 3, 1.5, 2.5],
    **{
        name: [None, value, None, None]
        for name, value in dict(area=20, width=2, colour="red", turn=0).items()
    },
}


def model_of(energy, kinds=KINDS, **fields):
    return mpp.Model(kinds, window=LINE, energy=energy, **fields)


def posterior(model, draws=600):
    run = mpp.sample(model, draws=draws, tune=50, chains=1, seed=1, threads=1, progress=False)
    return {name: values.values[0] for name, values in run.trace["posterior"].items()}


def totals(chain):
    """Each is a sum over one kind's objects."""
    objects = chain.objects
    dots, smears = objects[objects["type"] == 0], objects[objects["type"] == 1]
    of_smears = smears["area"], smears["width"], smears["tone"], smears["colour"], np.cos(smears["turn"] - 3)
    return [len(dots), *map(np.sum, (dots["height"], dots["tone"])), len(smears), *map(np.sum, of_smears)]


TOTALS = np.r_[2 * np.array([1, 5, 1]), 3 * np.array([1, 21, 2.25, 2, 0.7, special.i1(2) / special.i0(2)])]


@mpp.kernel
def careless_change(move):
    """Forgets the marks' densities."""
    return 0.0 if math.isfinite(CHANGE(move)) else -math.inf


CHANGE = mpp.ChangeKind.propose


@pytest.mark.parametrize(
    ("kernel", "is_right"),
    [("change_kind", True), ("signal_change", True), (careless_change, False)],
    ids=["change_kind", "signal_change", "wrong"],
)
@pytest.mark.slow
def test_a_change_of_kind_keeps_the_prior_and_check_knows(kernel, is_right):
    model = model_of(RATES + trace(weight=0), kernels=[kernel, mpp.BirthDeath(weight=0.05)])
    assert (z_score(summaries(model, totals, DATA, draws=500, sweep=200), TOTALS) < LIMIT) == is_right
    scene = mpp.Scene(model, DATA)
    findings = Balance(Context(scene, 0, 0.02)).check(0, scene.model.kernels[0])
    assert all(finding.status != "fault" for finding in findings) == is_right


def test_the_moves_of_a_signal_keep_the_prior():
    kernels = mpp.Scene(model_of(RATES + trace), DATA).model.kernels
    assert {"change_kind", "signal_change", "scaled_nudge"} <= {kernel.type_name for kernel in kernels}
    # Births from the prior would hide the others' faults.
    kernels = [k(weight=0.1) if "birth" in k.type_name else k for k in kernels]
    model = model_of(RATES + trace(weight=0), [Dot, Smear(tone=mpp.Normal(2, 0.5))], kernels=kernels)
    assert z_score(summaries(model, totals, DATA, draws=1000), TOTALS) < LIMIT


def test_an_angle_steps_across_its_seam():
    start = pd.DataFrame(OBJECTS)[1:2].assign(turn=3.0)
    model = model_of(RATES, start=start, kernels=mpp.Perturb(marks=("turn",)))
    turns = summaries(model, lambda chain: chain.objects["turn"][0], sweep=50)
    assert z_score(np.sin(turns - 3), 0) < LIMIT and (np.abs(turns) <= math.pi).all()


def test_objects_of_several_kinds_can_be_piled_up():
    assert not piles_gain(mpp.Scene(model_of(RATES)), 2.0)


def test_terms_see_only_their_kinds():
    @mpp.pair_term(reach=20)
    def lead(a, b):
        return a.x - b.x

    energy = [mpp.count(of_kind="dot"), lead(between_kinds=["smear", "dot"]), trace]
    chain = mpp.Chain(mpp.Scene(model_of(energy), DATA)).insert(OBJECTS)
    mean = CLEAN + sum(height * np.exp(-0.5 * ((X - x) / 0.6) ** 2) for x, height in ((26, 1), (9.5, 2)))
    likelihood = stats.norm.logpdf(DATA["value"], mean, 0.3).sum()
    wanted = {"count": 3, "lead": 17 - 1 + 15.5, "trace_of_kinds": -likelihood, "n_dot": 3, "n_smear": 1}
    assert chain.statistics == pytest.approx(wanted, rel=1e-5)
    assert np.isnan(chain.objects["peak"]).tolist() == [True, False, True, True]
    context = Context(chain.scene, 0, 0.02)
    assert {finding.status for finding in check_changes(context, chain.scene.model.energy[0])} == {"ok"}


def test_hierarchical_priors_learn_only_from_their_own_kind():
    centre, shares = mpp.parameter("centre", mpp.Normal(0, 1)), mpp.parameter("shares", mpp.Dirichlet([1, 2]))
    rate = mpp.parameter("rate", mpp.Gamma(2, 10))
    smear = Smear(tone=mpp.Normal(2 * centre, 2), colour_distribution=mpp.Categorical(p=shares))
    kinds = [Dot(tone=mpp.Normal(centre, 1)), smear]
    energy = mpp.intensity([rate, 0.1]) + math.log(2) * mpp.count(of_kind="dot")
    draws = posterior(model_of(energy, kinds, observed=pd.DataFrame(OBJECTS)), draws=400)
    found = np.c_[draws["centre"], (draws["centre"] - 6 / 5) ** 2, draws["shares"][:, 0], draws["rate"]]
    assert z_score(found, [6 / 5, 1 / 5, 2 / 4, (2 + 3) / (10 + 40 / 2)]) < LIMIT


def test_a_categorical_parameter_has_its_exact_posterior():
    shares = mpp.parameter("shares", mpp.Dirichlet([3, 1, 1]))
    level = mpp.parameter("level", mpp.Categorical(p=shares))
    model = model_of(RATES, [Dot(tone=mpp.Normal(level, 2)), Smear], observed=pd.DataFrame(OBJECTS))
    draws = posterior(model, draws=400)
    weights = [3, 1, 1] * stats.norm.pdf([[0.5], [1.5], [2.5]], [0, 1, 2], 2).prod(axis=0)
    chances = weights / weights.sum()
    found = np.c_[draws["level"][:, None] == range(3), draws["shares"]]
    assert z_score(found, [*chances, *([3, 1, 1] + chances) / 6]) < LIMIT
    assert z_score(found[:, :3], [0.6, 0.2, 0.2]) > LIMIT
    assert {finding.status for finding in check_distributions(Context(mpp.Scene(model), 0, 0.1))} == {"ok"}


COUNTS = np.arange(12)


@pytest.mark.parametrize(
    ("term", "weights"),
    [
        (mpp.count_prior(lower=2, upper=5), np.isin(COUNTS, [2, 3, 4, 5])),
        (mpp.count_prior([0, 0.5, 0.1, 0.4]).replace(), np.r_[0, 0.5, 0.1, 0.4, [0] * 8]),
        (mpp.CountPrior(probabilities=[0, 0, 1, 3]).replace(), np.r_[0, 0, 1, 3, [0] * 8]),
        (mpp.count_prior(stats.binom(6, 0.4)), stats.binom.pmf(COUNTS, 6, 0.4)),
        (mpp.count_bounds(3, 6), stats.poisson.pmf(COUNTS, 5) * np.isin(COUNTS, [3, 4, 5, 6])),
    ],
    ids=["uniform", "list", "copied", "scipy", "bounds"],
)
def test_the_count_follows_its_prior(term, weights):
    draws = summaries(model_of(RATES + term), lambda chain: totals(chain)[:4:3], draws=1000, sweep=200)
    chances = weights / weights.sum()
    assert z_score(draws.sum(1)[:, None] == COUNTS[chances > 0], chances[chances > 0]) < LIMIT
    assert chances[draws.sum(1).astype(int)].all() and z_score(draws[:, 0], 0.4 * chances @ COUNTS) < LIMIT


@mpp.likelihood(compile=False)
def tally(objects, seen=6.0):
    """Someone counted the dots, give or take 2."""
    return -0.5 * ((np.count_nonzero(objects.type == 0) - seen) / 2) ** 2


def test_bounds_on_the_count_are_normalised_for_each_intensity():
    mean = mpp.parameter("mean", mpp.Gamma(2, 0.5))
    energy = mpp.intensity([1, 0], expected=mean) + mpp.count_bounds(1, 4) + tally
    draws = posterior(model_of(energy, kernels="birth_death", solver={"sweep": 10}))
    counts = np.arange(1, 5)

    def joint(mean):
        prior = stats.poisson.pmf(counts, mean) / stats.poisson.pmf(counts, mean).sum()
        weights = stats.gamma.pdf(mean, 2, scale=2) * prior * stats.norm.pdf(6, counts, 2)
        return np.array([weights.sum(), mean * weights.sum(), counts @ weights])

    whole, *moments = integrate.quad_vec(joint, 1e-6, 80)[0]
    assert z_score(np.c_[draws["mean"], draws["n_objects"]], np.divide(moments, whole)) < LIMIT
    far = mpp.count_bounds(0, 2).log_normaliser(1e4)
    assert far == pytest.approx(math.log(1 + 1e4 + 1e8 / 2))


def test_under_a_prior_on_the_count_the_shares_of_the_kinds_can_be_inferred():
    shares = mpp.parameter("shares", mpp.Dirichlet([1, 1]))
    energy = mpp.intensity(shares) + mpp.count_prior([0.2, 0.5, 0.3], lower=2) + tally
    draws = posterior(model_of(energy, kernels="birth_death", solver={"sweep": 10}))
    n, dots = np.array([(n, dots) for n in (2, 3, 4) for dots in range(n + 1)]).T
    weights = np.array([0.2, 0.5, 0.3])[n - 2] / (n + 1) * stats.norm.pdf(6, dots, 2)
    wanted = np.average([n, dots, (dots + 1) / (n + 2)], axis=1, weights=weights)
    assert z_score(np.c_[draws["n_objects"], draws["n_dot"], draws["shares"][:, 0]], wanted) < LIMIT


def test_a_run_tells_the_kinds_apart_and_lists_only_their_marks(tmp_path):
    model = model_of(RATES + trace + mpp.count_bounds(2, 9), solver={"sweep": 200, "tune": 60})
    run = mpp.sample(model, DATA, draws=50, chains=1, seed=1, threads=1, progress=False, output=tmp_path)
    dot, smear = run.catalogue[:2].sort_values("x").itertuples()
    assert (dot.type, smear.type) == ("dot", "smear") and min(
        dot.type_probability, smear.type_probability
    ) > 0.9
    assert abs(dot.height - 6) < 4 * dot.height_sd and abs(smear.peak - 10) < 4 * smear.peak_sd
    assert pd.isna([dot.area, dot.peak, dot.colour, dot.colour_probability, smear.height]).all()
    assert smear.colour == "blue" and math.cos(smear.turn - 3) > 0.8 and abs(smear.turn) <= math.pi
    objects = pd.read_csv(tmp_path / "objects.csv")
    assert objects["colour"].isna().equals(objects["type"] == "dot") and objects["score"].notna().all()
    last = run.configuration()
    assert last["colour"].isna().equals(last["type"] == "dot")
    counts = run.trace["posterior"]
    assert (counts["n_dot"] + counts["n_smear"] == counts["n_objects"]).all()
    assert len(mpp.Chain(mpp.Scene(model.replace(start=tmp_path / "objects.csv"), DATA)).begin().objects) >= 2

    longer = mpp.resume(tmp_path, DATA, draws=55, threads=1, progress=False)
    assert longer.trace["posterior"]["energy"][:, :50].equals(counts["energy"])


def test_a_row_averages_over_the_draws_of_its_kind():
    is_second = np.arange(40) % 4 > 0
    columns = {"x": np.linspace(4.9, 5.1, 40), "type": is_second.astype(int), "flux": 10.0 + 10 * is_second}
    columns |= {"size": np.where(is_second, 2.0, np.nan), "colour": np.where(is_second, np.nan, 1.0)}
    (row,) = catalogue(Stack(columns, np.ones(40, int), (0, 10), {}), {}, kinds="type").to_dict("records")
    assert [row[name] for name in ("type", "type_probability", "flux", "size")] == [1, 0.75, 20, 2]
    assert row["x"] == pytest.approx(5) and math.isnan(row["colour"])


def test_kinds_survive_a_model_file_and_packing(tmp_path):
    shares = mpp.parameter("shares", mpp.Dirichlet([1, 2]))
    kinds = [Dot, Smear(colour_distribution=mpp.Categorical(p=shares))]
    scene = mpp.Scene(model_of(RATES + trace + mpp.count(of_kind="dot"), kinds), DATA)
    text = model_text(scene.model)
    assert model_text(mpp.Scene(parse_model(text, "", tmp_path), DATA).model) == text
    packed = pickle.dumps(packed_model.PackedModel.of(scene))
    packed_model._known.clear()
    assert model_text(pickle.loads(packed).open().model) == text
    wider = mpp.load_model(scene.model, {"object.smear.width": [2, 5]})
    assert wider.object.marks()["width"] == mpp.Uniform(2, 5)


def test_a_list_of_fractions_is_probabilities():
    assert mpp.Categorical([0.2, 0.8]) == mpp.Categorical(p=[0.2, 0.8]) != mpp.Categorical(2)
    assert mpp.Categorical([1, 2]).labels == mpp.Categorical(labels="12").labels == ("1", "2")


def test_probabilities_may_follow_the_count_or_the_labels():
    p = [0.2, 0.8]
    assert mpp.Categorical(2, p=p) == mpp.Categorical(count=2, p=p) == mpp.Categorical(p)
    assert mpp.Categorical(["oak", "ash"], p=p) == mpp.Categorical(p, labels=["oak", "ash"])


RATE = mpp.parameter("rate", mpp.Gamma(2, 10))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: mpp.Categorical([0.5, 1.5]), "add up to 1"),
        (lambda: mpp.Categorical(p=[0.5, 0.5], labels=["a"]), "2 probabilities, but 1 labels"),
        (lambda: mpp.Categorical(3, p=[0.5, 0.5]), "3 values needs as many"),
        (lambda: mpp.count_prior([0, 0, 1], upper=1), "no count up to"),
        (lambda: model_of([], [Dot, Dot]), "a name of its own"),
        (lambda: model_of([], [Dot, mpp.Point(types=2)]), "a mark called 'type'"),
        (lambda: model_of([], [Dot, Smear(tone=mpp.VonMises())]), "same categories or period"),
        (lambda: model_of([], [Dot, Smear(position={"time": (0, 1)})]), "same `position`"),
        (lambda: mpp.fit(model_of(RATES), pd.DataFrame(OBJECTS)), "one kind of object"),
        (lambda: mpp.Scene(model_of(mpp.intensity([1, 2, 3]))), "for 2 kinds"),
        (lambda: mpp.Chain(mpp.Scene(model_of(mpp.count(of_kind="dots")))), "no type 'dots'"),
        (lambda: mpp.Scene(model_of([], start={"x": [1], "type": [0], "tone": [1]})), "no column 'height'"),
        (
            lambda: mpp.Scene(model_of(mpp.intensity(RATE) + mpp.count_prior(upper=3))),
            "only the kinds' shares",
        ),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(mpp.InputError, match=message):
        build()
