"""`overlap` for spheres and for users' own shapes."""

import itertools
import math
from math import cos, sin
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, HalfspaceIntersection

import mppkit as mpp
from mppkit.diagnostics import check_model
from mppkit.models import Overlap
from tests.faults import Disc

SIGNS = [(1, 1), (-1, 1), (-1, -1), (1, -1)]
WIDTHS = {0: 1.0, 1: 2.0, 2: 2.5}
MARKS = {"length": mpp.Uniform(3, 6), "angle": mpp.Periodic(2 * math.pi), "model": mpp.Categorical(3)}


def turned(a, u, v):
    return a.x + u * cos(a.angle) - v * sin(a.angle), a.y + u * math.sin(a.angle) + v * math.cos(a.angle)


def with_lists(a):
    return [turned(a, i * a.length / 2, j * WIDTHS[a.model] / 2) for i, j in SIGNS]


def with_matrices(a):
    c, s = np.cos(a.angle), np.sin(a.angle)
    half = np.array([float(a.length) / 2, np.array([0.5, 1, 2])[a.model]], dtype=float)
    return (np.array(SIGNS[::-1]) * half) @ np.array([[c, s], [-s, c]]) + [a.x, a.y]


def star(a):
    turns, radii = a.angle + np.arange(10) * math.pi / 5, np.tile([a.length, 1.0], 5)
    return np.column_stack([a.x + np.sqrt(radii) * np.cos(turns), a.y + np.sqrt(radii) * np.sin(turns)])


def with_branches(a):
    vertices = np.zeros((3, 2))
    for k, (u, v) in enumerate([(max(a.length - 2, 2), 0), (-1, 1), (-1, -2 if a.model == 1 else -1)]):
        vertices[k] = turned(a, u, v)
    return vertices


class Kite(mpp.ObjectType):
    geometry = "polygon"

    def marks(self):
        return MARKS

    def extent(self):
        return 6.0

    def outline(self, objects):
        x, y, length = (objects[name][:, None] for name in ("x", "y", "length"))
        return np.stack([x + length * [1, 0, -0.3, 0], y + np.array([0, 1, 0, -1])], axis=-1)


Car = mpp.object_type("car", outline=with_lists, **MARKS)
KINDS = [
    Car,
    Kite(),
    *(mpp.object_type(f.__name__, outline=f, **MARKS) for f in (with_matrices, star, with_branches)),
]
GRID = st.integers(-8, 8).map(lambda k: k / 2) | st.floats(-4, 4)  # halves make edges and corners meet
CARS = st.tuples(GRID, GRID, st.sampled_from([3, 4, 5.7]), GRID.map(lambda k: k * math.pi), st.integers(0, 2))


def scene_of(kind, d, term=None, side=20, **fields):
    window = dict.fromkeys("xyz"[:d], [-side, side])
    return mpp.Scene(mpp.Model(kind, window=window, energy=term or Overlap(), **fields))


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.type_name)
def test_polygons_share_what_shapely_finds(kind):
    sizes = kind.overlap()

    @given(st.tuples(CARS, CARS))
    def compare(rows):
        a, b = (SimpleNamespace(**dict(zip(kind.record_layout.columns, row, strict=True))) for row in rows)
        table = dict(zip(kind.record_layout.columns, np.transpose(rows), strict=True))
        first, second = shapely.polygons(kind.outline(table))
        shared = shapely.intersection(first, second, grid_size=1e-9).area
        assert sizes(a, b) == pytest.approx((shared, first.area, second.area), abs=1e-7)

    compare()


@pytest.mark.parametrize("origin", [0, 5e6])
@pytest.mark.slow
def test_cars_with_a_limit_of_zero_pack_without_touching(origin):
    window = dict.fromkeys("xy", [origin, origin + 30])
    model = mpp.Model(Car, window=window, energy=mpp.intensity(50) + Overlap(limit=0))
    chain = mpp.Chain(mpp.Scene(model), 1).advance(50_000)
    cars = shapely.polygons(Car.outline(chain.objects) - origin)
    assert shapely.union_all(cars).area == pytest.approx(shapely.area(cars).sum()) and len(cars) > 70
    assert not chain.removing()[:, 1:].any()


def test_cars_meet_across_a_periodic_border():
    model = mpp.Model(Car, window={"x": [0, 20], "y": [0, 20], "periodic": True}, energy=Overlap())
    pair = {"x": [1, 19], "y": [0.5, 19.5], "length": [4, 4], "angle": [0, 0], "model": [1, 1]}
    assert mpp.Chain(mpp.Scene(model)).insert(pair).statistics["overlap_share"] == pytest.approx(1 / 4)


BOX = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))


def grain(a):
    """A box, a pyramid, or a frustum of one."""
    u, v, w = BOX.T
    taper = np.where(w > 0, (1, 0, 0.5)[a.model], 1)
    v, w = taper * v * cos(a.tilt) - w * sin(a.tilt), taper * v * sin(a.tilt) + w * cos(a.tilt)
    return np.column_stack([*turned(a, taper * u * a.length / 2, v), a.z + w])


Grain = mpp.object_type("grain", outline=grain, tilt=mpp.Periodic(2 * math.pi), **MARKS)(dimensions=3)
NEAR, TURNS = GRID.map(lambda k: k / 2), GRID.map(lambda k: k * math.pi)
GRAINS = st.tuples(NEAR, NEAR, NEAR, TURNS, st.sampled_from([3, 4, 5.7]), TURNS, st.integers(0, 2))


def shared_by_qhull(first, second):
    planes = np.vstack([ConvexHull(first).equations, ConvexHull(second).equations])
    rows = np.column_stack([planes[:, :3], np.ones(len(planes))])
    *centre, depth = linprog([0, 0, 0, -1], rows, -planes[:, 3], bounds=(None, None)).x
    if depth < 1e-6:
        return 0.0
    return ConvexHull(HalfspaceIntersection(planes, np.array(centre)).intersections, False, "QJ").volume


def test_solids_share_what_qhull_finds():
    sizes = Grain.overlap()

    @given(st.tuples(GRAINS, GRAINS))
    def compare(rows):
        a, b = (SimpleNamespace(**dict(zip(Grain.record_layout.columns, row, strict=True))) for row in rows)
        shared, *own = sizes(a, b)
        assert shared == pytest.approx(shared_by_qhull(grain(a), grain(b)), abs=1e-4)
        assert shared == pytest.approx(sizes(b, a)[0])
        assert not shared or own == pytest.approx([ConvexHull(grain(one)).volume for one in (a, b)])

    compare()


@pytest.mark.slow
def test_grains_with_a_limit_of_zero_pack_without_touching():
    scene = scene_of(Grain, 3, mpp.intensity(50) + Overlap(limit=0), side=3, kernels=["birth_death"])
    grains = Grain.outline(mpp.Chain(scene, 1).advance(10_000).objects)
    assert len(grains) > 10 and not any(itertools.starmap(shared_by_qhull, itertools.combinations(grains, 2)))


@pytest.mark.parametrize("kind", [mpp.Sphere(radius=(2, 6)), Disc], ids=["built in", "own"])
def test_spheres_are_round_on_oblong_voxels(kind, tmp_path):
    stack, notes = tmp_path / "a.tif", {"axes": "ZYX", "unit": "um", "spacing": 0.5}
    tifffile.imwrite(stack, np.ones((16, 20, 40), "u1"), imagej=True, resolution=(5, 5), metadata=notes)
    three = {"x": [10, 10, 30], "y": [10] * 3, "z": [5, 7, 8.2], "radius": [5] * 3}
    model = mpp.Model(kind, energy=Overlap() + mpp.intensity(1e-20), chains=1)
    assert mpp.Chain(mpp.Scene(model, stack)).insert(three).statistics["overlap_share"] == pytest.approx(
        5 / 16
    )
    run = mpp.sample(model.replace(fixed=three), stack, tune=0, draws=2, output=tmp_path / "out")
    assert run.objects["radius_um"].tolist() == pytest.approx([1] * 3)
    z, y, x = np.indices((16, 20, 40))
    ball = (x - 30) ** 2 + (y - 10) ** 2 + (2.5 * (z - 8.2)) ** 2 <= 25
    assert np.array_equal(tifffile.imread(tmp_path / "out" / "labels.tif") == 3, ball)


def test_a_sphere_reaches_further_along_a_short_step():
    kind = mpp.Sphere(radius=2, proportions=(2, 2, 0.5))
    pair = {"x": [0, 0], "y": [0, 0], "z": [0, 8], "radius": [2, 2]}
    assert mpp.Chain(scene_of(kind, 3)).insert(pair).statistics["overlap_share"] == pytest.approx(5 / 16)


def test_check_finds_no_fault_with_cars():
    assert check_model(
        scene_of(Car, 2, mpp.intensity(0.02) + Overlap(), kernels=["birth_death"]).model,
        effort=0.05,
        progress=False,
    )


@given(st.floats(0.1, 10), st.floats(0.1, 10), st.floats(0, 21))
def test_lens_volume_is_the_integral_of_the_shared_disc(r, s, d):
    x, step = np.linspace(-r, r, 20_001, retstep=True)
    discs = math.pi * np.minimum(r * r - x * x, s * s - (x - d) ** 2).clip(0)
    assert mpp.lens_volume(r, s, d) == pytest.approx(discs.sum() * step, abs=1e-3)


@pytest.mark.parametrize(
    "kind, d, share",
    [
        (Disc, 1, 1 / 2),
        (Disc, 2, 2 / 3 - 3**0.5 / (2 * math.pi)),
        (Disc, 3, 5 / 16),
        ({"type": "sphere", "radius": [2, 6]}, 3, 5 / 16),
        (mpp.object_type("rod", outline=lambda a: (a.x + a.radius, a.x), radius=mpp.Uniform(2, 6)), 1, 0),
        (
            mpp.object_type("bar", outline=lambda a: (a.x + 3 * a.radius, a.x), radius=mpp.Uniform(2, 6)),
            1,
            2 / 3,
        ),
    ],
)
def test_two_objects_a_radius_apart(kind, d, share):
    pair = {"x": [0, 3], "y": [0, 0], "z": [0, 0], "radius": [3, 3]}
    statistics = mpp.Chain(scene_of(kind, d)).insert(pair).statistics
    assert [*statistics.values()] == pytest.approx([share, share * (3 / 12**0.5) ** d])


@pytest.mark.parametrize("outline", [None, lambda a: (a.x - a.radius, a.x + a.radius)], ids=["round", "own"])
def test_a_size_may_have_a_law_without_an_upper_end(outline):
    kind = mpp.object_type("grown", outline=outline, radius=mpp.LogNormal(math.log(2), 0.3))
    statistics = mpp.Chain(scene_of(kind, 1)).insert({"x": [-15, 15], "radius": [20, 20]}).statistics
    assert [*statistics.values()] == pytest.approx([10 / 40, 10 / 4], rel=0.03)


def tent(a):
    return np.vstack([np.eye(4, 3), [1, 1, a.length - 5]]) + [a.x, a.y, a.z]


def complex_corners(a):
    z = a.length * np.exp(1j * (a.angle + np.arange(3)))
    return np.column_stack([a.x + z.real, a.y + z.imag])


@pytest.mark.parametrize(
    "kind, d, words",
    [
        ("point", 2, "needs objects with a radius"),
        (mpp.object_type("tile", outline=lambda a: np.eye(4, 3, 1) + a.x), 3, "the outline is flat"),
        (mpp.object_type("tent", outline=tent, **MARKS), 3, "faces keep their vertices"),
        (mpp.object_type("odd", outline=complex_corners, **MARKS), 2, "outline of 'odd' cannot be compiled"),
        (Car, 1, "its outline reads 'y'"),
        (Car, 3, r"should give \(x, y, z\)"),
    ],
)
def test_what_has_no_overlap_says_so(kind, d, words):
    with pytest.raises(mpp.InputError, match=words):
        scene_of(kind, d)


@pytest.mark.parametrize("cost", ["share", "area"])
def test_a_fit_leaves_the_other_cost_at_zero(cost):
    energy = mpp.intensity(0.01) + Overlap(**{"share": 0, "area": 0, cost: 4})
    model = mpp.Model(Disc, window={"x": [0, 300], "y": [0, 300]}, energy=energy)
    fit = mpp.fit(model, mpp.Chain(mpp.Scene(model), 1).advance(100_000).objects)
    assert [name for name in fit.weights if name.startswith("overlap")] == [f"overlap_{cost}"]
    weight, error = fit.estimates.loc[f"overlap_{cost}", ["weight", "std_error"]]
    assert abs(weight - 4) < 3.5 * error < 3
