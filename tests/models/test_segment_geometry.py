import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mppkit.models.segments.geometry import disc_overlap, nearest_end, run_together, squared_distance_to

quick = settings(deadline=None, derandomize=True, max_examples=60)


def segment(x, y, length, angle):
    cos, sin = math.cos(angle), math.sin(angle)
    dx, dy = cos * length / 2, sin * length / 2
    ends = {"x0": x - dx, "y0": y - dy, "x1": x + dx, "y1": y + dy}
    return SimpleNamespace(x=x, y=y, length=length, angle=angle, cos=cos, sin=sin, **ends)


def random_segment(rng):
    return segment(*rng.uniform(-4, 4, 2), rng.uniform(5, 15), rng.uniform(0, np.pi))


@quick
@given(st.floats(0, 9), st.floats(1, 4), st.floats(1, 4))
def test_disc_overlap_is_the_integral_of_the_shared_chords(distance, r, s):
    x, dx = np.linspace(-r, r, 20001, retstep=True)
    half_chords = np.sqrt(np.minimum(r**2 - x**2, s**2 - (x - distance) ** 2).clip(0))
    expected = 2 * half_chords.sum() * dx / (np.pi * min(r, s) ** 2)
    assert disc_overlap(distance, r, s) == pytest.approx(expected, abs=1e-4)


@quick
@given(st.integers(0, 10**6))
def test_distances_agree_with_points_along_the_segment(seed):
    rng = np.random.default_rng(seed)
    a, point = random_segment(rng), rng.uniform(-12, 12, 2)
    squared = ((np.linspace((a.x0, a.y0), (a.x1, a.y1), 2001) - point) ** 2).sum(axis=1)
    assert squared_distance_to(a, *point) == pytest.approx(squared.min(), abs=1e-4)
    assert nearest_end(a, *point) == pytest.approx((squared[[0, -1]].argmin(), squared[[0, -1]].min()))


def test_running_together_is_symmetric():
    rng = np.random.default_rng(0)
    pairs = [(random_segment(rng), random_segment(rng)) for _ in range(500)]
    forward = [run_together(a, b, 0.8, 2, 2) for a, b in pairs]
    assert forward == [run_together(b, a, 0.8, 2, 2) for a, b in pairs]
    assert 20 < sum(forward) < 250


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ((0, 0, 10, 0), True),
        ((3, 1.9, 10, 0), True),
        ((0, 0, 10, math.pi - 0.1), True),
        ((3, 2.1, 10, 0), False),  # clear of it
        ((8.5, 0, 10, 0), False),  # a joint that overlaps a little
        ((0, 0, 10, 0.8), False),  # a crossing
    ],
)
def test_running_together(other, expected):
    assert run_together(segment(0, 0, 10, 0), segment(*other), 0.8, 2, 2) == expected
