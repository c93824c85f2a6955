"""Saturation, hot pixels and specks, as every model finds them."""

import math

import numpy as np
import pytest

import mppkit as mpp
from mppkit.image import fill_with_medians, find_hot_pixels, find_specks, saturation_level


def noisy(*shape):
    return np.random.default_rng(0).normal(100, 5, shape)


def spot(size, sigma):
    y, x = np.indices((size, size)) - size // 2
    return np.exp(-(x * x + y * y) / (2 * sigma**2))


@pytest.mark.parametrize("top", [255, 4095, 65520, 2**20 - 1])
@pytest.mark.parametrize("shape", [(50,), (8, 8), (3, 8, 8)])
def test_the_end_of_a_detectors_range_is_saturation(top, shape):
    values = noisy(*shape)
    values.flat[:2] = top, np.nan
    assert saturation_level(values) == saturation_level(values, pile_up=True) == top
    assert saturation_level(values - 2) == math.inf


def test_nothing_is_saturated_where_nothing_is_known():
    for values in np.zeros(0), np.full((4, 4), np.nan):
        assert saturation_level(values, pile_up=True) == math.inf


def test_a_flat_top_counts_only_on_request_and_a_tie_on_a_curve_never():
    image = noisy(41, 41) + 900 * spot(41, 4)
    for values in image, image[20]:
        assert saturation_level(values, pile_up=True) == math.inf
        assert saturation_level(values.clip(None, 700)) == math.inf
        assert saturation_level(values.clip(None, 700), pile_up=True) == 700
    curve = image[20].copy()
    curve[19:21] = 1100
    assert saturation_level(curve, pile_up=True) == math.inf


def test_gross_faults_are_found_also_on_the_border_but_lines_stay():
    planes = noisy(2, 128, 128)
    planes[0, 0, 0], planes[1, 127, 9], planes[1, 30, 30] = 9000, 9000, -9000
    planes[0, 60, 40:50] = 9000
    faulty = find_hot_pixels(planes)
    assert faulty[0, 0, 0] and faulty[1, 127, 9] and faulty[1, 30, 30]
    assert not faulty[0, 60, 41:49].any()
    assert np.abs(fill_with_medians(planes, faulty)[1] - 100).max() < 30


def test_with_the_noise_known_a_weak_hot_pixel_is_told_from_a_sharp_spot():
    image = noisy(33, 33) + 500 * spot(33, 0.9)
    image[5, 5], image[25, 8] = 170, 40
    faulty = find_hot_pixels(image, lambda level: np.full_like(level, 5), background=95)
    assert np.argwhere(faulty).tolist() == [[5, 5], [25, 8]]


def test_hot_and_dead_pixels_are_mended_alike():
    image = noisy(32, 32)
    image[4, 4], image[20, 20] = 9000, -9000
    assert mpp.read_image(-image).grey == pytest.approx(1 - mpp.read_image(image).grey, abs=1e-6)


def test_specks_are_small_flat_and_not_ignored():
    image = noisy(64, 64)
    image[10:13, 10:13] = 4095
    assert find_specks(image).sum() == 9
    assert not find_specks(noisy(65, 65) + 4000 * spot(65, 1.5)).any()
    image[50:54, 5:40] = 4095
    assert not find_specks(image).any()
    bar = np.indices(image.shape)[0] > 40
    assert find_specks(image, ignored=bar).sum() == 9
