"""With no energy, every kernel must leave the Poisson process and the reference marks as they are."""

import math

import numpy as np
import pytest

import mppkit as mpp
from mppkit.compiler import cache
from tests.laws import LIMIT, summaries, z_score

WINDOW = {"x": [2, 6], "y": [-1, 1]}
MEAN = 3.0
LOPSIDED = np.random.default_rng(0).random((5, 7)) ** 6 * (np.arange(7) > 2)


def poisson_z(kernels, window=WINDOW, area=8.0, centre=(4.0, 0.0)):
    def summary(chain):
        a = chain.objects
        x, y, length = a["x"] - centre[0], a["y"] - centre[1], a["length"] - 2
        sums = [x, y, x * y, length, length**2 - 1 / 3, np.cos(2 * a["angle"]), a["angle"] - math.pi / 2]
        return [
            len(a) - MEAN,
            (len(a) - MEAN) ** 2 - MEAN,
            (len(a) == 0) - math.exp(-MEAN),
            *map(np.sum, sums),
        ]

    model = mpp.Model(
        mpp.Segment(length=(1, 3)), window=window, energy=mpp.intensity(MEAN / area), kernels=kernels
    )
    return z_score(summaries(model, summary, draws=4000, sweep=300), 0)


@pytest.mark.parametrize(
    "kernels",
    [
        [mpp.BirthDeath()],
        [mpp.BirthDeath(map=LOPSIDED)],
        [mpp.BirthDeath(), mpp.Translate(weight=5)],
        [mpp.BirthDeath(), mpp.Perturb(weight=5, step=0.4)],
        [mpp.BirthDeath(map=LOPSIDED), mpp.Translate(), mpp.Perturb(marks=["angle"])],
    ],
)
def test_poisson_law(kernels):
    assert poisson_z(kernels) < LIMIT


@pytest.mark.parametrize(
    ("shape", "area"),
    [
        ({"periodic": True}, 8),
        ({"mask": [[0, 1, 0], [1, 0, 1], [0, 1, 0]]}, 32 / 9),
        ({"polygon": [[2, 0], [4, 1], [6, 0], [4, -1]]}, 4),
    ],
)
def test_poisson_law_in_other_windows(shape, area):
    assert poisson_z(None, WINDOW | shape, area) < LIMIT


class FaultyBirth(mpp.Kernel):
    fault: int
    propose = staticmethod(lambda move, births, fault: faulty_birth(move, births, fault))

    def prepare(self, scene):
        return {"births": mpp.BirthMap.of(LOPSIDED, scene.bounds, floor=0.5)}


def faulty_birth(move, births, fault):
    if move.uniform() < 0.5:
        a, count, sign = move.add(), move.n + 1 + (fault == 1), -1
        a.x, a.y = mpp.draw_position(move, births)
        move.draw_marks(a)
    else:
        a, count, sign = move.pick(), move.n + (fault == 1), 1
        move.remove(a)
    density = 1 / 8 if fault == 2 else mpp.position_density(move, births, a.x, a.y)
    return sign * (math.log(count * density) + (fault != 3) * move.mark_log_density)


@mpp.kernel
def drift(move, dx=0.0, stretch=0.0):
    a = move.replace(move.pick())
    a.x += move.uniform(-1, 1) + dx
    a.length *= math.exp(move.uniform(-stretch, stretch))
    return 0.0


def test_the_law_test_passes_without_a_fault():
    assert poisson_z([FaultyBirth(fault=0), drift]) < LIMIT


@pytest.mark.parametrize(
    "kernels",
    [
        *([FaultyBirth(fault=fault)] for fault in (1, 2, 3)),
        [mpp.BirthDeath(), drift(dx=0.2, weight=5)],
        [mpp.BirthDeath(), drift(stretch=0.5, weight=5)],
    ],
    ids=["count off by one", "map ignored", "no mark density", "lopsided shift", "no Jacobian"],
)
def test_the_law_test_fails_for_a_wrong_ratio(kernels):
    assert poisson_z(kernels) > 2 * LIMIT


def draw_leftward(move, a, scale, fault):
    a.x = move.window.xmin - scale * math.log(1.0 - move.uniform())
    a.y = move.uniform(move.window.ymin, move.window.ymax)
    move.draw_marks(a)
    return log_density_leftward(move, a, scale, fault)


def log_density_leftward(move, a, scale, fault):
    of_x = -(a.x - move.window.xmin) / scale - math.log(scale)
    of_y = 0.0 if fault else -math.log(move.window.ymax - move.window.ymin)
    return of_x + of_y + move.log_density_of_marks(a)


@mpp.kernel
def leftward_birth(move, scale=2.0, fault=False):
    return mpp.birth_or_death(move, draw_leftward, log_density_leftward, scale, fault)


def test_a_users_births_need_only_a_draw_and_its_density():
    assert poisson_z([leftward_birth]) < LIMIT
    assert poisson_z([leftward_birth(fault=True)]) > 2 * LIMIT


def test_a_users_births_are_cached_on_disk(monkeypatch):
    """The functions that are passed on must leave no address of this process in the machine code."""
    scene = mpp.Scene(mpp.Model(mpp.Segment(length=(1, 3)), window=WINDOW, kernels=[leftward_birth]))
    mpp.Chain(scene, 1).advance(1)
    monkeypatch.setattr(cache, "_loaded", {})
    monkeypatch.setattr(cache, "_compile", lambda *given: pytest.fail("it was not in the cache"))
    mpp.Chain(mpp.Scene(scene.model), 1).advance(1)


def test_a_draw_that_returns_no_density_is_refused():
    def draw(move, a):
        mpp.place(a, move.anywhere())

    def log_density(move, a):
        return -move.window.log_area

    @mpp.kernel
    def forgetful_birth(move):
        return mpp.birth_or_death(move, draw, log_density)

    scene = mpp.Scene(mpp.Model(mpp.Segment(length=(1, 3)), window=WINDOW, kernels=[forgetful_birth]))
    with pytest.raises(mpp.InputError, match="must return a number on every path.*forgetful_birth"):
        mpp.Chain(scene, 1).advance(1)


def test_each_type_has_its_own_rate():
    model = mpp.Model(mpp.Point(types=2), window=WINDOW, energy=mpp.intensity([0.25, 1.0]))
    counts = summaries(model, lambda chain: np.bincount(chain.objects["type"], minlength=2))
    assert z_score(counts, [2, 8]) < LIMIT


def test_the_stream_is_numpys():
    chain = mpp.Chain(
        mpp.Scene(mpp.Model(window=WINDOW, energy=mpp.intensity(1e6), kernels=["birth_death"])), 5
    )
    x = chain.advance(20).objects["x"]
    assert len(x) and np.isin(x, 2 + 4 * np.random.Generator(np.random.SFC64(5)).random(200)).all()
