"""Local energy changes against definitions written out with NumPy."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mppkit as mpp
from mppkit.errors import RunawayError
from mppkit.stability import piles_gain

SQUARE = {"x": [0, 1], "y": [0, 1]}


@mpp.unary_term
def height(a):
    return a.y**2


@mpp.pair_term(reach="r")
def closeness(a, b, r=0.2):
    return r - mpp.distance(a, b)


def sides(a, b):
    return b.x < a.x, mpp.distance(a, b)


@mpp.neighbourhood_term(sides, reach=0.15, totals=2)
def uneven(a, total):
    return (total[0] == 0) + min(total[1], 0.2)


@mpp.local_term(reach=0.1)
def triangles(a, neighbours):
    count = 0
    for i in range(len(neighbours)):
        for j in range(i):
            count += mpp.distance(neighbours[i], neighbours[j]) <= 0.1
    return count


@mpp.kernel
def reshuffle(move):
    """Not reversible: it is here to exercise moves of several objects."""
    a = move.pick()
    for b in move.near(a.x, a.y, 0.15)[: move.integer(4)]:
        move.remove(b)
    for _ in range(move.integer(4)):
        new = move.add()
        new.x, new.y = move.normal(a.x, 0.05), move.normal(a.y, 0.05)
    return 0.0


ENERGY = mpp.intensity(60) + height + 3 * closeness - 0.3 * uneven + 0.5 * triangles


def defined(objects, periodic=False, r=0.2):
    dx, dy = (objects[axis] - objects[axis][:, None] for axis in "xy")
    if periodic:
        dx, dy = dx - np.round(dx), dy - np.round(dy)
    d = np.hypot(dx, dy) + np.diag(np.full(len(objects), 9.0))
    near, linked = d <= 0.15, (d <= 0.1).astype(float)
    return {
        "intensity": len(objects),
        "height": (objects["y"] ** 2).sum(),
        "closeness": np.maximum(r - d, 0).sum() / 2,
        "uneven": (~(near & (dx < 0)).any(1) + np.minimum((near * d).sum(1), 0.2)).sum(),
        "triangles": np.trace(linked @ linked @ linked) / 6,
    }


def chain_of(seed=1, energy=ENERGY, **fields):
    fields = {"window": SQUARE, "kernels": ["birth_death", "translate", reshuffle]} | fields
    return mpp.Chain(mpp.Scene(mpp.Model(energy=energy, **fields)), seed).begin()


@pytest.mark.parametrize("periodic", [False, True])
def test_running_statistics_after_a_million_moves(periodic):
    chain = chain_of(window=SQUARE | {"periodic": periodic}).advance(1_000_000)
    assert len(chain.objects) > 10
    assert chain.statistics == pytest.approx(defined(chain.objects, periodic), abs=1e-8)
    assert chain.energy == pytest.approx(mpp.Chain(chain.scene).insert(chain.objects).energy, abs=1e-8)


@given(st.integers(0, 2**32), st.integers(0, 40), st.floats(0.01, 3))
def test_adding_and_removing_match_the_definitions(seed, n, r):
    chain = chain_of(energy=[term(r=r) if term.type_name == "closeness" else term for term in ENERGY])
    objects = chain.scene.random_objects(n + 1, np.random.default_rng(seed))
    change = np.subtract(*([*defined(part, r=r).values()] for part in (objects, objects[:-1])))
    assert chain.insert(objects[:-1]).adding(objects[-1:])[0] == pytest.approx(change, abs=1e-9)
    assert chain.insert(objects[-1:]).removing()[-1] == pytest.approx(-change, abs=1e-9)


def test_statistics_are_those_given_the_fixed_objects():
    chain = chain_of(fixed=[[0.5, 0.5], [0.55, 0.5], [1.05, 0.5]]).advance(100_000)
    both, fixed = defined(np.concatenate([chain.fixed, chain.objects])), defined(chain.fixed)
    assert chain.fixed["x"].tolist() == [0.5, 0.55, 1.05]
    assert chain.statistics == pytest.approx({name: both[name] - fixed[name] for name in both}, abs=1e-8)


@mpp.unary_term
def poisoned(a, value=0.0):
    return value if a.x > 0.5 else 0.0


@mpp.pair_term(reach=0.05)
def poisoned_pair(a, b, value=0.0):
    return value


@pytest.mark.parametrize("value", [math.inf, -math.inf, math.nan])
def test_infinite_and_undefined_energies_are_refused(value):
    terms = [term.model_copy(update={"value": value}) for term in (poisoned, poisoned_pair)]
    chain = chain_of(energy=[ENERGY, *terms]).advance(50_000)
    a = chain.objects
    assert len(a) > 5 and a["x"].max() <= 0.5
    assert chain.statistics == pytest.approx(defined(a) | {"poisoned": 0, "poisoned_pair": 0}, abs=1e-8)
    assert (chain.storage.state.n_invalid > 0) == (value != math.inf)


def test_an_infinite_weight_is_a_hard_constraint():
    chain = chain_of(energy=mpp.intensity(500) + math.inf * closeness(r=0.1)).advance(20_000)
    assert len(chain.objects) > 20 and defined(chain.objects, r=0.1)["closeness"] == 0 == chain.energy


def test_terms_compose():
    energy = sum([2 * (height + closeness), -height]) - np.float64(0.5) * mpp.count
    scene = mpp.Scene(mpp.Model(window=SQUARE, energy=energy))
    assert scene.weights == [{"height": 2}, {"closeness": 2}, {"height_2": -1}, {"count": -0.5}]


def test_a_runaway_names_its_cause():
    with pytest.raises(RunawayError, match="ran away.*'closeness' pays"):
        chain_of(energy=mpp.intensity(50) - 20 * closeness).advance(10**7)


@mpp.unary_term
def looked_up(a, table):
    return table[int(10 * a.x)]


def test_reading_past_a_users_array_is_reported():
    with pytest.raises(mpp.InputError, match="term 'looked_up' failed with IndexError"):
        chain_of(energy=looked_up(table=np.zeros(3))).advance(1000)


@given(st.floats(0.1, 10), st.floats(0.1, 10), st.floats(0, 21))
def test_lens_area_is_the_integral_of_the_shared_chord(r, s, d):
    x, step = np.linspace(-r, r, 20_001, retstep=True)
    chords = 2 * np.sqrt(np.minimum(r * r - x * x, s * s - (x - d) ** 2).clip(0))
    assert mpp.lens_area(r, s, d) == pytest.approx(chords.sum() * step, abs=1e-3)


@given(st.floats(-5, 10), st.floats(-5, 10))
def test_pixel_interpolates_a_plane_and_repeats_its_edge(x, y):
    plane = np.arange(5.0) + 10 * np.arange(3.0)[:, None]
    assert mpp.pixel(plane, x, y) == pytest.approx(np.clip(x, 0, 4) + 10 * np.clip(y, 0, 2))


def shared_area(a, b, r):
    return mpp.lens_area(r, r, mpp.distance(a, b))


@mpp.neighbourhood_term(shared_area, reach=lambda r: 2 * r)
def covered(a, total, r=1.0):
    return total / (math.pi * r * r)


@pytest.mark.parametrize("r", [1e-12, 1e-7, 1.0, 1e9])
def test_neighbourhood_totals_hold_in_any_unit(r):
    chain = chain_of(
        energy=covered(r=r), window={"x": [0, 10 * r], "y": [0, 10 * r]}, start=[[4 * r, 5 * r]], n=1
    )
    assert chain.insert({"x": [5 * r], "y": [5 * r]}).energy == pytest.approx(4 / 3 - 3**0.5 / math.pi)


def steep(a, b, power):
    return (0.01 / mpp.distance(a, b)) ** power


@mpp.neighbourhood_term(steep, reach=0.08)
def untouched(a, total, power=6.0):
    return total == 0


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("power", [1.0, 6.0, 60.0])
def test_neighbours_that_came_and_went_leave_no_residue(power, periodic):
    energy = mpp.intensity(60) + 0.1 * untouched(power=power)
    chain = chain_of(energy=energy, window=SQUARE | {"periodic": periodic}).advance(200_000)
    fresh = mpp.Chain(chain.scene).insert(chain.objects)
    assert chain.statistics == fresh.statistics and chain.statistics["untouched"] > 0
    if power < 60 and not periodic:
        assert np.array_equal(chain.storage.save()["memory"][:, 0], fresh.storage.save()["memory"][:, 0])


@pytest.mark.parametrize("value", [math.inf, math.nan])
def test_a_weight_of_zero_switches_a_term_off(value):
    terms = [0 * term.model_copy(update={"value": 1.0}) for term in (poisoned, poisoned_pair)]
    off = [term.model_copy(update={"value": value}) for term in terms]
    plain, finite, chain = (chain_of(energy=[ENERGY, *more]).advance(20_000) for more in ([], terms, off))
    assert np.array_equal(chain.objects, plain.objects) and chain.energy == pytest.approx(plain.energy)
    assert chain.storage.state.n_invalid == 0 == chain.statistics["poisoned"]
    assert finite.statistics["poisoned"] == (plain.objects["x"] > 0.5).sum()


@pytest.mark.parametrize("x, words", [(5.0, "object 2 lies outside"), (0.95, "IndexError")])
def test_a_refused_insert_keeps_nothing(x, words):
    energy = ENERGY + looked_up(table=np.zeros(9))
    chain, twin = (chain_of(energy=energy, start=[[0.5, 0.5]]) for _ in range(2))
    with pytest.raises(mpp.InputError, match=words):
        chain.insert({"x": [0.52, x, 0.4], "y": [0.5] * 3})
    assert chain.statistics == twin.statistics and np.array_equal(chain.objects, twin.objects)
    assert np.array_equal(chain.removing(), twin.removing())


class Core(mpp.PairTerm):
    """A hard core in the reference process."""

    tempered = False

    def reach(self, scene):
        return 0.1

    @staticmethod
    def statistic(a, b):
        return 1.0


def test_the_first_configuration_obeys_untempered_constraints():
    assert chain_of(energy=math.inf * Core(), n=30).statistics == {"core": 0}
    with pytest.raises(mpp.InputError, match="forbids its start"):
        chain_of(energy=math.inf * Core(), start=[[0.5, 0.5], [0.55, 0.5]])


def test_an_untempered_core_holds_attraction_down():
    unstable = mpp.Scene(mpp.Model(window=SQUARE, energy=-1 * closeness))
    assert piles_gain(unstable, 0.2)
    assert not piles_gain(unstable.altered(energy=[-1 * closeness, math.inf * Core()]), 0.2)


def test_inside_knows_the_rectangle_the_polygon_the_mask_and_the_image():
    image = np.ones((10, 10))
    image[5, 5] = np.nan
    window = {"x": [0, 8], "y": [0, 8], "polygon": [[0, 0], [12, 0], [0, 12]], "mask": [[1, 0], [1, 1]]}
    points = {"x": [1, -1, 7, 6, 5, 4.2, np.nan], "y": [1, 1, 7, 1, 5, 6, 1]}
    found = mpp.inside(mpp.Scene(mpp.Model(window=window), image), points)
    assert np.flatnonzero(found).tolist() == [0, 5]
