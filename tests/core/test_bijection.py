"""Kernels from a draw and a map: the library's share of the ratio is right."""

import math

import numpy as np
import pytest

import mppkit as mpp
from examples.split_merge import split_cells
from mppkit.diagnostics.check import check_model
from tests import faults
from tests.laws import LIMIT, summaries, z_score

Disc = mpp.object_type("wide_disc", radius=mpp.Uniform(2, 12))
Dial = mpp.object_type("dial", radius=mpp.Periodic(1.0))  # a disc's record, so it shares a disc's code


def model(kernel, kind=Disc, periodic=False):
    window = {"x": [0, 30], "y": [0, 30], "periodic": periodic}
    kernels = [mpp.BirthDeath(weight=0.05), kernel]
    return mpp.Model(kind, window=window, energy=mpp.intensity(4 / 900), kernels=kernels)


def count_and_radii(chain):
    return len(chain.objects), chain.objects["radius"].sum()


@pytest.mark.parametrize("periodic, within", [(False, 8.0), (False, math.inf), (True, math.inf)])
def test_splits_and_merges_keep_the_poisson_law(periodic, within):
    draws = summaries(model(split_cells(within=within), periodic=periodic), count_and_radii, sweep=300)
    assert z_score(draws, [4, 4 * 7]) < LIMIT


@pytest.mark.parametrize("fault, right", [(faults.SOUND, True), (faults.NO_JACOBIAN, False)])
def test_a_given_jacobian_is_used(fault, right):
    draws = summaries(model(faults.trade(fault=fault, within=30.0)), count_and_radii, sweep=300)
    draws = np.column_stack([draws[:, 0], draws[:, 1] - 7 * draws[:, 0]])
    assert (z_score(draws, [4, 0]) < LIMIT) == right


def test_a_map_that_does_not_come_back_is_refused_and_counted():
    chain = mpp.Chain(mpp.Scene(model(faults.trade(fault=faults.WRONG_INVERSE))), 1).advance(20_000)
    assert chain.storage.state.n_invalid > 1000 and chain.storage.state.tally[2, 1] == 0


def coin_and_shift(move, a):
    return move.integer(2), move.uniform(0.0, 1.0)


def flat(move, a, u):
    return mpp.uniform_log_density(u[1], 0.0, 1.0)


@mpp.involution(draw=coin_and_shift, log_density=flat)
def turn(a, b, u):
    """Wraps the mark itself, so that its differences jump, and stretches the draw."""
    side, shift = u
    b.radius = (a.radius + (shift if side else -math.sqrt(shift))) % 1.0
    return 1 - side, shift**2 if side else math.sqrt(shift)


def test_periodic_marks_and_discrete_draws():
    assert {f.status for f in check_model(model(turn, Dial), effort=0.2).findings} == {"ok"}


@pytest.mark.parametrize(
    "options, message",
    [
        ({"gives": 2, "inverse": None}, "needs an `inverse`"),
        ({"gives": 5, "inverse": lambda a, b, c, d, e, f: None}, "up to 4 objects"),
        ({"inverse": None, "draw": coin_and_shift}, "`draw` and `log_density` go together"),
        ({"inverse": lambda b: None}, r"needs 2 named"),
    ],
)
def test_an_incomplete_kernel_is_explained(options, message):
    def forward(a, b, c=0, d=0, e=0, f=0):
        pass

    with pytest.raises(mpp.InputError, match=message):
        mpp.Scene(model(mpp.bijection(**options)(forward)))
