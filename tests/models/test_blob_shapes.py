import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.measure import points_in_poly

import mppkit as mpp
from mppkit.models import Disc, Ellipse, Overlap, Rectangle
from mppkit.models.blobs.geometry import shared_area

KINDS = [kind(radius=(2, 6)) for kind in (Disc, Ellipse, Rectangle)]
angles = st.floats(0, math.pi) | st.sampled_from([0.0, math.pi / 2])
blobs = st.tuples(st.floats(-4, 4), st.floats(-4, 4), st.floats(2, 6), st.floats(1, 3), angles)
quick = settings(max_examples=40, derandomize=True, deadline=None)


def table(*rows):
    return dict(zip(["x", "y", "radius", "aspect", "angle"], np.transpose(rows), strict=True))


@pytest.mark.parametrize("kind", KINDS)
@quick
@given(blobs)
def test_outline_and_rim_enclose_the_area_of_the_radius_within_the_extent(kind, blob):
    x, y = (kind.outline(table(blob))[0] - blob[:2]).T
    assert (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2 == pytest.approx(math.pi * blob[2] ** 2, rel=0.005)
    assert np.hypot(x, y).max() <= kind.extent() + 1e-9
    rim = kind.unit_rim(28)
    assert (rim[:, :2] * rim[:, 2:]).sum() / 2 == pytest.approx(4 if kind.cornered else math.pi)


@pytest.mark.parametrize("kind", KINDS)
@quick
@given(blobs, blobs)
def test_shared_area_is_symmetric_and_matches_a_count_of_points(kind, first, second):
    a, b = kind.placed(table(first, second))
    one, other = kind.outline(table(first, second))
    turns = (np.arange(4000)[:, None] * [0.7548776662, 0.5698402910]) % 1
    points = one.min(0) + turns * np.ptp(one, axis=0)
    counted = (points_in_poly(points, one) & points_in_poly(points, other)).mean() * np.ptp(
        one, axis=0
    ).prod()
    area = shared_area(a, b, kind.cornered)
    assert area == pytest.approx(shared_area(b, a, kind.cornered), abs=1e-9)
    assert area == pytest.approx(counted, abs=0.04 * math.pi * max(a.radius, b.radius) ** 2)


def test_overlap_measures_the_smaller_blob_and_forbids_past_its_limit():
    a, b = KINDS[0].placed(table((0, 0, 6, 1, 0), (1, 0, 2, 1, 0)))
    assert Overlap.statistic(a, b, 1.0, 4.0, False) == pytest.approx((1, 0.25))
    assert Overlap.statistic(a, b, 0.9, 4.0, False)[0] == math.inf


@pytest.mark.parametrize(("radius", "expected"), [(10, (4, 25)), ([6, 9], (6, 9))])
def test_a_given_radius_is_kept(radius, expected):
    model = mpp.load_model("nuclei", {"radius": radius})
    assert model.object.for_image(None).radius == pytest.approx(expected)
    assert Disc(radius=5).for_image(None).radius == (5, 5)


def test_bad_models_are_refused():
    window = {"x": [0, 9], "y": [0, 9]}
    with pytest.raises(mpp.InputError, match="needs a radius"):
        mpp.Scene(mpp.Model("disc", window=window))
    with pytest.raises(mpp.InputError, match="objects with a radius"):
        mpp.sample(mpp.Model("point", window=window, energy="overlap"))
    with pytest.raises(mpp.InputError, match="at least 1"):
        mpp.load_model("nuclei", {"object.aspect": [0.5, 2]})
