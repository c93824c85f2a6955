"""Events with errors and copies, and in windows of any shape."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mppkit as mpp
from mppkit.observations.copies import are_copies
from mppkit.observations.event_reading import read_events

Source = mpp.object_type("event_source", flux=mpp.Uniform(1, 100))
TRIANGLE = {"polygon": [[0, 0], [20, 0], [0, 20]]}
ERRORS = dict.fromkeys(["x_error", "y_error", "z_error"], mpp.column(default=0))


@mpp.signal(noise="events", reach=7, background=0.3)
def blurred(a, x, y, error):
    variance = 1 + error * error
    square = (x - a.x) ** 2 + (y - a.y) ** 2
    return a.flux * math.exp(-square / (2 * variance)) / (2 * math.pi * variance)


def scene_of(window, **settings):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(0, [20, 20, 1], (200, 3)), columns=["x", "y", "uncertainty [nm]"])
    return mpp.Scene(mpp.Model(Source, window=window, energy=blurred(**settings)), table)


@pytest.mark.parametrize("background", [0.3, np.full((2, 2), 0.3)], ids=["by object", "on nodes"])
def test_the_likelihood_is_of_the_events_within_a_polygon_with_their_own_errors(background):
    scene = scene_of(TRIANGLE, background=background, margin=2)
    events, errors = scene.data.places(), scene.data.columns["error"]
    assert events.sum(axis=1).max() < 20 and sum(scene.data.left_out.values()) == 200 - len(events)
    sources = {"x": [6.0, 10.5], "y": [6.0, 10.5], "flux": [40.0, 60.0]}
    rate = 0.3
    for x, y, flux in zip(*sources.values(), strict=True):
        rate += flux * stats.norm.pdf(events, (x, y), np.hypot(1, errors)[:, None]).prod(axis=1)
    expected = 0.3 * 200 + 40 + 60 * stats.norm.cdf(-math.sqrt(0.5) / math.hypot(1, np.median(errors)))
    energy = mpp.Chain(scene).insert(sources).energy
    assert energy == pytest.approx(expected - np.log(rate).sum(), abs=0.4)
    with pytest.raises(mpp.InputError, match="outside the window"):
        mpp.Chain(scene).insert({"x": [12.0], "y": [12.0], "flux": [5.0]})


def test_the_events_give_the_ranges_that_a_window_lacks():
    scene = scene_of({"y": [-5, 25]})
    assert scene.bounds == pytest.approx((0, 20, -5, 25), abs=0.2) and scene.data.is_own_box
    with pytest.raises(mpp.InputError, match="200 of the 200 events lie outside"):
        scene_of({"y": [30, 40]})


@pytest.mark.parametrize(
    ("others", "headings", "wanted"),
    [
        (["X_SE", "Y_SE", "frame"], {}, ["X_SE", "Y_SE"]),
        (["sigma [nm]", "uncertainty_xy [nm]"], {}, ["uncertainty_xy [nm]"] * 2),
        (["sx", "sy", "lpx", "lpy"], {}, ["lpx", "lpy"]),
        (["error", "blur"], {"error": "blur", "y_error": "error"}, ["blur", "error"]),
        (["error"], {"error": ""}, []),
    ],
)
def test_errors_go_by_their_usual_names(others, headings, wanted):
    table = pd.DataFrame(np.arange(2.0)[:, None].repeat(2 + len(others), 1), columns=["x", "y", *others])
    data = read_events(table, mpp.Window(), None, headings, ERRORS)
    assert [*data.headings.values()] == ["x", "y", *wanted]


def test_copies_are_told_from_the_ties_of_rounding():
    points = np.random.default_rng(0).normal(0, 1.5, (200, 2))
    assert np.flatnonzero(are_copies(np.vstack([points, points[:3], points[:1]]))).tolist() == [
        200,
        201,
        202,
        203,
    ]
    assert not are_copies(points.round()).any() and not are_copies(points[:, :1].round(2)).any()
