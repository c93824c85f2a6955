"""`overlap` for spheres and for users' own shapes."""

import math
from math import cos, sin
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import mppkit as mpp
from benchmarks.faults import Disc
from mppkit.diagnostics import check_model
from mppkit.models import Overlap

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
        a, b = (SimpleNamespace(**dict(zip(kind.columns, row, strict=True))) for row in rows)
        table = dict(zip(kind.columns, np.transpose(rows), strict=True))
        first, second = shapely.polygons(kind.outline(table))
        shared = shapely.intersection(first, second, grid_size=1e-9).area
        assert sizes(a, b) == pytest.approx((shared, first.area, second.area), abs=1e-7)

    compare()


@pytest.mark.parametrize("origin", [0, 5e6])
def test_cars_with_a_limit_of_zero_pack_without_touching(origin):
    window = dict.fromkeys("xy", [origin, origin + 30])
    model = mpp.Model(Car, window=window, energy=mpp.intensity(50) + Overlap(limit=0))
    chain = mpp.Chain(mpp.Scene(model), 1).advance(50_000)
    cars = shapely.polygons(Car.outline(chain.objects) - origin)
    assert shapely.union_all(cars).area == pytest.approx(shapely.area(cars).sum()) and len(cars) > 70
    assert not chain.removing()[:, 1:].any()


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


def complex_corners(a):
    z = a.length * np.exp(1j * (a.angle + np.arange(3)))
    return np.column_stack([a.x + z.real, a.y + z.imag])


@pytest.mark.parametrize(
    "kind, d, words",
    [
        ("point", 2, "needs objects with a radius"),
        (mpp.object_type("cube", outline=lambda a: np.eye(4, 3) + a.x), 3, "except in a volume"),
        (mpp.object_type("odd", outline=complex_corners, **MARKS), 2, "outline of 'odd' cannot be compiled"),
        (Car, 1, "its outline reads 'y'"),
        (Car, 3, r"should give \(x, y, z\)"),
    ],
)
def test_what_has_no_overlap_says_so(kind, d, words):
    with pytest.raises(mpp.InputError, match=words):
        scene_of(kind, d)
