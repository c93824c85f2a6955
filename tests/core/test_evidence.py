"""The evidence agrees with closed forms, within its own error."""

import math

import numpy as np
import pytest
from scipy import special, stats

import mppkit as mpp
from mppkit.cli import main
from mppkit.models import Hardcore

SQUARE = {"x": [0, 1], "y": [0, 1]}
Star = mpp.object_type("weighed", flux=mpp.LogNormal(6, 0.4))
ONE = {"x": [0.5], "y": [0.5], "flux": [400]}
COUNTS = np.random.default_rng(0).poisson(20, (5, 5))


def gaussian(offset, sigma):
    return np.exp(-0.5 * (offset / sigma) ** 2) / (sigma * math.sqrt(2 * math.pi))


@mpp.signal(reach=7, noise="poisson", background=20)
def light(a, x, y, sigma=1.3):
    return a.flux * gaussian(x - a.x, sigma) * gaussian(y - a.y, sigma)


@mpp.likelihood(compile=False)
def census(objects, seen=5, beyond=0.0):
    """Each object is seen half of the time. Too few objects have a huge energy, or else an infinite one."""
    count = len(objects)
    return math.log(math.comb(count, seen) / 2**count) if count >= seen else -beyond or -math.inf


@mpp.unary_term
def glow(a, image):
    return 0.5 - mpp.pixel(image, a.x, a.y)


def estimated(model, data=None, sweep=1, **options):
    options = {"draws": 200, "tune": 60, "chains": 2, "seed": 1, "progress": False} | options
    return mpp.evidence(model.replace(solver={"sweep": sweep}), data, **options)


def test_a_conjugate_model():
    ground = mpp.parameter("ground", mpp.Gamma(2, 0.02))
    found = estimated(mpp.Model(Star, n=0, energy=light(background=ground)), COUNTS)
    total = COUNTS.sum()
    exact = special.gammaln(2 + total) - special.gammaln(COUNTS + 1).sum() + 2 * math.log(0.02)
    exact -= (2 + total) * math.log(0.02 + COUNTS.size)
    assert abs(found.log - exact) < 3 * found.sd < 0.5


@pytest.mark.parametrize("beyond", [0.0, 1e30])
def test_data_that_much_of_the_prior_rules_out(beyond):
    """`count` belongs to the prior, so no rung may temper it: it halves the mean."""
    energy = mpp.intensity(12) + math.log(2) * mpp.count + census(beyond=beyond)
    found = estimated(mpp.Model(window=SQUARE, energy=energy), sweep=10)
    assert abs(found.log - stats.poisson.logpmf(5, 3)) < 3 * found.sd < 0.3


def test_ladders_that_have_not_mixed_are_in_doubt(caplog):
    ground = mpp.parameter("ground", mpp.Gamma(2, 0.02))
    model = mpp.Model(Star, n=0, energy=light(background=ground))
    found = estimated(model, 100 * COUNTS, replicas=3, tune=0, draws=20)
    assert any("crossed" in doubt for doubt in found.doubts) and "in doubt" in caplog.text


@pytest.mark.parametrize(
    ("fields", "data", "message"),
    [
        ({"window": SQUARE, "energy": Hardcore(h=0.1)}, None, "no data"),
        ({"energy": glow}, COUNTS, "no normalised likelihood"),
        ({"energy": 0.5 * light}, COUNTS, "with a weight"),
        ({"energy": light(background=mpp.parameter("b", mpp.Gamma(1e-3, 1e-3, initial=1)))}, COUNTS, "vague"),
        ({"window": SQUARE, "n": 2, "energy": census}, None, "impossible"),
        (
            {"window": SQUARE, "energy": mpp.intensity(mpp.parameter("b", mpp.Gamma(2, 1))), "observed": ONE},
            None,
            "normalising constant",
        ),
    ],
)
def test_a_model_without_an_evidence_is_refused(fields, data, message):
    with pytest.raises(mpp.InputError, match=message):
        estimated(mpp.Model(Star, **fields), data)


def test_the_command(tmp_path, capsys):
    (tmp_path / "own.py").write_text(
        "import mppkit as mpp\n@mpp.likelihood(compile=False)\n"
        "def weighing(objects, mass, mu):\n    return -0.5 * (mass - mu) ** 2 - 0.9189385\n"
    )
    (tmp_path / "model.yaml").write_text(
        "plugins: own.py\nobject: point\nwindow: {x: [0, 1], y: [0, 1]}\nn: 0\n"
        "parameters: {mu: {type: normal}}\nenergy: {type: weighing, mu: $mu}\nsolver: {sweep: 1}\n"
    )
    (tmp_path / "data.csv").write_text("grams,day\n4,1\n5,2\n")
    options = f"--data weighing={tmp_path / 'data.csv'} --column mass=grams --set parameters.mu.sigma=10"
    with pytest.raises(SystemExit) as stop:
        main(["evidence", str(tmp_path / "model.yaml"), *options.split(), "--seed=1", "--chains=1"])
    _, _, value, _, sd, *_ = capsys.readouterr().out.split()
    exact = stats.multivariate_normal(cov=100 + np.eye(2)).logpdf([4, 5])
    assert stop.value.code == 0 and abs(float(value) - exact) < 3 * float(sd) < 0.5
