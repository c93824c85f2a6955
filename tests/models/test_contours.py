from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mppkit as mpp
from mppkit.models.photos import Retracing
from mppkit.models.photos.evidence import ridge_edgels


def distance(size, scale=1):
    """From the outline of a disc, in pixels; negative inside."""
    y, x = np.indices((size, size))
    return np.hypot(x - 45.2 * scale, y - 48.7 * scale) - 30.3 * scale


def contours(image, **settings):
    return mpp.sample("contours", image, chains=1, seed=1, overrides=settings, progress=False).objects


def radial_error(objects, scale=1):
    """At the quarter points: the ends of the best chords lie outside the circle, and their middles inside."""
    x, y = (objects[[f"{axis}0", f"{axis}1"]].to_numpy() @ [[0.75, 0.25], [0.25, 0.75]] for axis in "xy")
    return np.abs(np.hypot(x - 45.2 * scale, y - 48.7 * scale) - 30.3 * scale)


@pytest.mark.parametrize("scale", [1, 2.5])
def test_a_disc_gets_one_outline_at_any_scale(scale):
    found = contours(np.clip(0.5 - distance(int(96 * scale), scale), 0, 1), scale=scale)
    assert found.length.sum() == pytest.approx(2 * np.pi * 30.3 * scale, rel=0.04)
    assert np.median(radial_error(found, scale)) < 0.5 * scale
    assert found.contour.nunique() <= 2
    assert found.score.between(0.2, 1).all()


def test_noise_shading_and_blank_images_have_no_contours():
    noise = np.random.default_rng(0).random((96, 96, 3))
    for image in (noise, noise[..., 0], np.indices((96, 96))[0], np.zeros((40, 40)), noise[:1, :9]):
        assert len(contours(image)) == 0


def test_the_rim_of_missing_data_is_no_contour():
    assert len(contours(np.where(distance(96) < 0, np.nan, np.indices((96, 96))[1] > 200))) == 0


def test_a_probability_image_is_never_rescaled():
    ring = np.exp(-(distance(96) ** 2) / 4)
    found = contours(0.6 * ring, evidence="probability")
    assert found.score.median() == pytest.approx(0.55, abs=0.07)
    assert np.median(radial_error(found)) < 0.5
    assert len(contours(0.15 * ring, evidence="probability")) == 0
    assert len(contours(0.15 * ring, evidence="probability", sensitivity=4)) > 8
    with pytest.raises(mpp.InputError, match="between 0 and 1"):
        contours(255 * ring, evidence="probability")


@pytest.mark.parametrize(("width", "scale"), [(1, 1), (7, 1), (1, 3)])
def test_thin_and_broad_ridges_keep_their_value_and_give_one_centre_line(width, scale):
    image = np.zeros((60, 90), np.float32)
    image[30 - width // 2 : 31 + width // 2] = 0.7
    edgels = ridge_edgels(image, scale)
    assert len(edgels.x) == pytest.approx(90 / scale, abs=2)
    assert np.allclose((edgels.y + 0.5) * scale - 0.5, 30, atol=0.5)
    assert np.allclose(edgels.probability, 0.7)


def segment(x, y, length, angle):
    return SimpleNamespace(x=x, y=y, length=length, cos=np.cos(angle), sin=np.sin(angle))


@pytest.mark.parametrize(
    ("other", "shared"),
    [
        ((10, 0, 10, 0), 0),  # end to end
        ((8.5, 0, 10, 0), 1.5),  # overlapping at the joint
        ((0, 2, 6, 0), 6 * 0.75),  # alongside
        ((0, 4, 6, 0), 0),
        ((0, 0, 10, np.pi / 2), 0),  # crossing
        ((0, 0, 10, np.pi / 3), 5 * 0.25),
    ],
)
def test_retracing_is_the_shared_length(other, shared):
    assert Retracing.statistic(segment(0, 0, 10, 0), segment(*other), 4) == pytest.approx(shared, abs=1e-9)


SEGMENTS = st.builds(segment, st.floats(-15, 15), st.floats(-15, 15), st.floats(4, 24), st.floats(0, np.pi))


@settings(derandomize=True, deadline=None)
@given(SEGMENTS, SEGMENTS)
def test_retracing_is_symmetric_bounded_and_local(a, b):
    shared = Retracing.statistic(a, b, 4)
    assert shared == Retracing.statistic(b, a, 4)
    assert 0 <= shared <= min(a.length, b.length) + 1e-9
    assert shared == 0 or np.hypot(a.x - b.x, a.y - b.y) < (a.length + b.length) / 2 + 4


def test_a_bold_outline_is_not_paid_for_twice():
    ring, around = np.exp(-(distance(96) ** 2) / 4), 2 * np.pi * 30.3
    assert contours(ring, evidence="probability").length.sum() < 1.03 * around
    unchecked = contours(ring, evidence="probability", **{"energy.retracing.weight": 0})
    assert unchecked.length.sum() > 1.1 * around
