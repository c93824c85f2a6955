import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from mppkit.image import read_image
from mppkit.models.photos.edgels import find_edgels
from mppkit.models.photos.filters import blur

Y, X = np.indices((96, 96))
DISC = np.clip(30.8 - np.hypot(X - 45.2, Y - 48.7), 0, 1)


def boundaries(values):
    edgels = find_edgels(read_image(values).pixels)
    return edgels.where(edgels.probability > 0.3)


def radial_error(edgels):
    return np.abs(np.hypot(edgels.x - 45.2, edgels.y - 48.7) - 30.3)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(1, 20), st.integers(1, 20), st.integers(1, 4), st.floats(0.5, 5))
def test_blur_is_scipys(height, width, depth, sigma):
    planes = np.random.default_rng(0).random((height, width, depth), np.float32)
    expected = ndimage.gaussian_filter(planes, (sigma, sigma, 0), truncate=3)
    assert np.allclose(blur(planes, sigma), expected, atol=1e-5)


def test_a_disc_is_outlined_between_pixels_with_its_tangent():
    edgels = boundaries(DISC)
    assert len(edgels.x) > 160
    assert radial_error(edgels).max() < 0.2
    assert np.abs(np.cos(edgels.angle - np.arctan2(edgels.y - 48.7, edgels.x - 45.2))).max() < 0.1


def test_colour_alone_makes_a_boundary():
    red, green = np.array([0.8, 0.35, 0.35]), np.array([0.25, 0.58, 0.3])  # of equal lightness
    edgels = boundaries(green + DISC[..., None] * (red - green))
    assert (radial_error(edgels) < 1).sum() > 150


def test_stripes_are_texture_but_their_region_has_an_outline():
    edgels = boundaries(DISC * (1 + 0.7 * np.sin(X * 1.3)))
    on_outline = radial_error(edgels) < 3
    assert on_outline.sum() > 150
    assert (~on_outline).sum() < 60  # of some 1,200 pixels of edges between stripes


def test_gain_and_offset_change_nothing():
    values = np.rint(200 * DISC + 30 * np.random.default_rng(0).random(DISC.shape)).astype(np.uint8)
    assert np.allclose(boundaries(values), boundaries(values * 37.0 + 1000), atol=1e-3)


@pytest.mark.parametrize("shape", [(96, 96), (96, 96, 3), (1, 1), (1, 40), (3, 2, 3)])
def test_noise_has_no_boundaries(shape):
    assert len(boundaries(np.random.default_rng(0).normal(size=shape)).x) == 0
