"""Conditioning on a border, which fits, envelope tests and posteriors share."""

import numpy as np
import pytest

import mppkit as mpp
from mppkit.fitting.goodness.simulation import Case, Simulator
from mppkit.fitting.region import Region
from mppkit.inference.border import given_border

SQUARE = {"x": [0, 1], "y": [0, 1]}
HOLED = {"polygon": [[[0, 0], [1, 0], [1, 1], [0, 1]], [[0.4, 0.4], [0.6, 0.4], [0.5, 0.6]]]}


def scene_and_pattern(window):
    scene = mpp.Scene(mpp.Model(window=window, energy=mpp.intensity(300)))
    return scene, mpp.Chain(scene, 1).advance(5000).objects


@pytest.mark.parametrize("window", [SQUARE, HOLED])
def test_the_free_objects_are_those_further_from_the_edge_than_the_border(window):
    scene, objects = scene_and_pattern(window)
    inner, is_free = given_border(scene, objects, 0.1)
    depths = Region(scene, 0.2).depths(objects)
    assert depths[is_free].min() >= 0.1 and depths[~is_free].max() < 0.105
    assert len(inner.model.start) == is_free.sum() and len(inner.model.fixed) == (~is_free).sum()


def test_simulations_keep_the_border_and_add_nothing_to_it():
    scene, objects = scene_and_pattern(HOLED)
    region = Region(scene, 0.1)
    in_border = np.sort(objects["x"][~region.holds(objects)])
    for pattern in Simulator(Case(scene, objects, 0.1), np.random.default_rng(0)).patterns(50):
        np.testing.assert_array_equal(np.sort(pattern["x"][~region.holds(pattern)]), in_border)
