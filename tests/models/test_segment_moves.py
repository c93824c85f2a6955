"""Every move of segments leaves the model's law as it is, and the same tests catch a wrong ratio."""

import math
from functools import cache

import numpy as np
import pytest

import mppkit as mpp
from mppkit.models import segments as seg
from tests.laws import LIMIT, mean_and_error, summaries, z_score

IMAGE = np.eye(60)
MEAN = 10.0
FIXED = {"x": [7, 12], "y": [8, 11], "length": [4, 5], "angle": [0.3, 2], "width": [2, 2]}


class PatchyEvidence(seg.OrientedEvidence):
    def measure(self, scene):
        return np.random.default_rng(0).normal(size=(30, 30, 6)) + np.cos(np.arange(6) * np.pi / 3)

    def cell_size(self, scene):
        return 2.0


def model(kernel, strength, width=(1, 4), fixed=None):
    """A tiny `strength` leaves a Poisson process, while the moves still follow the evidence."""
    terms = (
        seg.FreeEnds(free=1, single=0.5, epsilon=1) + seg.Joints(bend=0.7, gap=0.5) + 0.2 * PatchyEvidence()
    )
    energy = mpp.intensity(MEAN / 100) + strength * terms
    if strength == 1:
        energy += mpp.intensity(3) + seg.NoDoubling(clearance=0.5)
    kernels = [mpp.BirthDeath(), *([kernel(weight=20)] if kernel else [])]
    kind = mpp.Segment(length=(2, 7), width=width)
    return mpp.Model(kind, window={"x": [5, 15], "y": [5, 15]}, energy=energy, kernels=kernels, fixed=fixed)


def marks(chain):
    """Sums whose expectations are zero in the Poisson process."""
    a = chain.objects
    length, width = a["length"] - 4.5, a["width"] - 2.5 if "width" in a.dtype.names else 0
    sums = [a["x"] - 10, length, length**2 - 25 / 12, width, np.cos(2 * a["angle"]), a["angle"] - math.pi / 2]
    return [len(a) - MEAN, (len(a) - MEAN) ** 2 - MEAN, *map(np.sum, sums)]


def poisson_z(kernel, width=(1, 4)):
    return z_score(summaries(model(kernel, 1e-9, width), marks, IMAGE, draws=500, sweep=400), 0)


def drift_z(kernel):
    """From exact Poisson samples, the move alone must change nothing on average. No births dilute a fault."""
    wide = model(None, 1e-9).replace(kernels=[kernel], window={"x": [5, 55], "y": [5, 55]})
    scene, random = mpp.Scene(wide, IMAGE), np.random.default_rng(1)
    changes, steps = [], 20_000 if isinstance(kernel, seg.Bridge) else 3000  # few ends face each other
    for seed in range(100):
        chain = mpp.Chain(scene, seed).insert(scene.random_objects(random.poisson(25 * MEAN), random))
        changes.append(np.subtract(marks(chain), marks(chain.advance(steps))))
    return z_score(changes, 0)


def statistics(kernel):
    def summary(chain):
        return [chain.objects["length"].sum(), *chain.statistics.values()]

    return summaries(model(kernel, 1, fixed=FIXED), summary, IMAGE, draws=500, sweep=600)


@cache
def by_plain_births():
    return mean_and_error(statistics(None))


BIRTHS = [seg.Extend(greed=3e9), seg.Bridge(), seg.SplitSegment()]
MOVES = [*BIRTHS, seg.OrientedBirth(), seg.MoveEnd(), seg.MoveJoint(), seg.Modify()]


def name(kernel):
    return kernel.type_name


@pytest.mark.parametrize("kernel", MOVES, ids=name)
@pytest.mark.slow
def test_poisson_law(kernel):
    assert poisson_z(kernel) < LIMIT
    assert drift_z(kernel) < LIMIT


@pytest.mark.parametrize("kernel", BIRTHS, ids=name)
def test_poisson_law_without_a_width(kernel):
    assert poisson_z(kernel, width=None) < LIMIT


def test_poisson_law_with_a_constant_width():
    assert poisson_z(BIRTHS[0], width=2.5) < LIMIT


@pytest.mark.parametrize("kernel", [seg.Extend(greed=3), *MOVES[1:]], ids=name)
def test_agrees_with_plain_births_among_interacting_and_fixed_segments(kernel):
    assert z_score(statistics(kernel), *by_plain_births()) < LIMIT


@pytest.mark.parametrize("kernel", BIRTHS, ids=name)
def test_a_birth_that_forgets_the_width_fails(kernel):
    class ForgetsWidth(type(kernel), abstract=True):
        def prepare(self, scene):
            prepared = super().prepare(scene)
            return prepared | {"sizes": prepared["sizes"]._replace(log_width_density=0.0)}

    assert drift_z(ForgetsWidth(**dict(kernel))) > LIMIT


@pytest.mark.parametrize("kernel", [seg.MoveEnd, seg.MoveJoint], ids=name)
def test_a_move_without_its_jacobian_fails(kernel):
    propose = kernel.propose

    class NoJacobian(kernel, abstract=True):
        @staticmethod
        def propose(move, sizes):
            return 0.0 if propose(move, sizes) > -math.inf else -math.inf

    assert drift_z(NoJacobian()) > LIMIT


def test_a_modification_with_a_needless_jacobian_fails():
    class Scaled(seg.Modify, abstract=True):
        @staticmethod
        def propose(move, length, angle):
            a = move.pick()
            moved = move.replace(a)
            moved.length += length * (move.integer(3) - 1)
            return math.log(moved.length / a.length) if moved.length > 0 else -math.inf

    assert drift_z(Scaled()) > LIMIT


def test_an_oriented_birth_with_a_slightly_wrong_ratio_fails():
    propose = seg.OrientedBirth.propose

    class Skewed(seg.OrientedBirth, abstract=True):
        @staticmethod
        def propose(move, births, evidence, floor):
            return 0.9 * propose(move, births, evidence, floor)

    assert drift_z(Skewed()) > LIMIT


def test_the_running_energy_is_the_recomputed_one_after_a_million_moves():
    scene = mpp.Scene(model(None, 1).replace(kernels=[mpp.BirthDeath(), seg.Extend(), *MOVES[1:]]), IMAGE)
    chain = mpp.Chain(scene, 1).advance(1_000_000)
    assert len(chain.objects) > 3
    assert chain.statistics == pytest.approx(mpp.Chain(scene).insert(chain.objects).statistics, abs=1e-7)
