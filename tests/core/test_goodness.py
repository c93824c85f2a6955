"""Summary functions against sums over all pairs and closed forms; the envelope test's level and power."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mppkit as mpp
from mppkit.fitting import figures
from mppkit.fitting.goodness import pairs
from mppkit.fitting.goodness.envelope import p_values
from mppkit.models import Strauss
from tests.laws import LIMIT, z_score

SQUARE = {"x": [0, 1], "y": [0, 1]}
POND = {"polygon": [[[0, 0], [2, 0], [2, 1], [0, 1.5]], [[0.5, 0.3], [1, 0.3], [0.8, 0.8]]]}
STRAUSS = mpp.Model(window=SQUARE, energy=mpp.intensity(200) + Strauss(gamma=0.3, r=0.05))
RANDOM = np.random.default_rng(0).random((150, 4))
TABLE = pd.DataFrame({"x": RANDOM[:, 0], "y": RANDOM[:, 1] ** 1.3, "size": RANDOM[:, 2] + RANDOM[:, 0]})
TABLE["type"] = np.where(RANDOM[:, 3] < 0.4, "oak", "pine")


def patterns(model, count):
    chain = mpp.Chain(mpp.Scene(model), 1).advance(20_000)
    return [chain.advance(4000).objects for _ in range(count)]


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.floats(1, 30), min_size=1, max_size=3),
    st.integers(2, 150),
    st.floats(0.01, 0.5),
    st.booleans(),
)
def test_l_is_the_weighted_sum_over_all_pairs(sides, count, share, periodic):
    points = np.random.default_rng(count).random((count, len(sides))) * sides
    r = share * min(sides) * np.array([0, 0.3, 0.31, 1])
    gaps = np.abs(points[:, None] - points)[~np.eye(count, dtype=bool)]
    gaps = np.minimum(gaps, sides - gaps) if periodic else gaps
    weights = np.ones(len(gaps)) if periodic else 1 / (1 - gaps / sides).prod(1)
    k = weights @ (np.linalg.norm(gaps, axis=1)[:, None] <= r) * np.prod(sides) / len(gaps)
    window = {axis: [0, side] for axis, side in zip("xyz", sides, strict=False)} | {"periodic": periodic}
    found = mpp.l_function(points, window, r=r).values
    assert [mpp.ball_volume(value, len(sides)) for value in found] == pytest.approx(k)


@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize("count", [0, 1, 17, 700])
def test_blocks_of_points_give_each_close_pair_once(axes, count, monkeypatch):
    monkeypatch.setattr(pairs, "BLOCKS_AT_ONCE", 5)
    points = (np.random.default_rng(0).random((count, axes)) ** 4).round(2)  # uneven, and many coincide
    edges, ones = np.array([0.001, 0.0555, 0.2555]), np.ones(count)
    uncorrected = pairs.EdgeWeights(np.full(3, 1e300), np.ones((1, 1, 1)), np.ones(3), isotropic=False)
    found = pairs.pair_sums(points, ones, ones, edges, uncorrected).cumsum()
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    assert found == pytest.approx([(distances <= edge).sum() - count for edge in edges])


@pytest.mark.parametrize(
    "function, options, expected",
    [
        (mpp.l_function, {"correction": "isotropic"}, [0.024596, 0.05253, 0.10362]),
        (mpp.l_function, {"between": ("oak", "pine")}, [0.026849, 0.05249, 0.10198]),
        (mpp.l_function, {"intensity": "smooth"}, [0.022985, 0.048468, 0.095363]),
        (mpp.pair_correlation, {}, [1.2865, 1.0783, 0.99292]),
        (mpp.pair_correlation, {"intensity": "smooth"}, [1.0187, 0.87724, 0.875]),
        (mpp.pair_correlation, {"between": ("oak", "pine")}, [1.3061, 0.96522, 0.9511]),
        (mpp.l_function, {"between": ("oak", "pine"), "intensity": "smooth"}, [0.030351, 0.05522, 0.10757]),
        (mpp.nearest_neighbour, {}, [0.2605, 0.71163, 0.96015]),
        (mpp.nearest_neighbour, {"between": ("oak", "pine")}, [0.15687, 0.51685, 0.93643]),
        (mpp.mark_correlation, {"mark": "size", "bandwidth": 0.01}, [1.1809, 1.1659, 1.0621]),
        (mpp.mark_correlation, {"bandwidth": 0.01}, [0.97422, 1.0205, 1.0373]),
    ],
)
def test_values_are_those_of_spatstat(function, options, expected):
    """From spatstat 3.6-0 (Baddeley, Rubak and Turner), on this table."""
    assert function(TABLE, SQUARE, r=[0.025, 0.05, 0.1], **options).values == pytest.approx(
        expected, rel=0.005
    )


@pytest.mark.parametrize("window", [POND, {"x": [0, 1]}, SQUARE | {"z": [0, 1]}])
def test_independent_points_give_the_known_values(window):
    found = patterns(mpp.Model(window=window, energy=mpp.intensity(150)), 50)
    r = np.array([0.002, 0.005] if len(window) == 1 and "x" in window else [0.05, 0.1])
    axes = mpp.Scene(mpp.Model(window=window)).dimensions
    for function, power in (mpp.l_function, axes), (mpp.pair_correlation, 1), (mpp.nearest_neighbour, 1):
        curves = [
            function(points, window, r=r + 0.1 * (function is mpp.pair_correlation)) for points in found
        ]
        assert z_score([curve**power - curve["independent"] ** power for curve in curves], 0) < LIMIT


@pytest.mark.parametrize(
    "points, window, options, cause",
    [
        (
            RANDOM[:, :3],
            SQUARE | {"z": [0, 1]},
            {"correction": "isotropic"},
            "only for a rectangle in the plane",
        ),
        (TABLE, SQUARE, {"between": ("oak", "pines")}, "did you mean 'pine'"),
        (TABLE, SQUARE, {"r": [0.2, 0.1]}, "rising order"),
        (TABLE, SQUARE, {"intensity": [1, 2]}, "for each point"),
        (TABLE, SQUARE | {"x": [0, 0.5]}, {}, "outside the window"),
    ],
)
def test_faults_are_named(points, window, options, cause):
    with pytest.raises(mpp.InputError, match=cause):
        mpp.l_function(points, window, **options)


def test_ranks_order_the_curves_by_their_extremes():
    values = np.random.default_rng(0).integers(0, 8, (30, 4)).astype(float)
    below = np.array([(values < row).sum(0) + ((values == row).sum(0) - 1) / 2 for row in values])
    ranks = np.sort(np.minimum(below, 29 - below)).tolist()
    assert p_values(values).tolist() == [sum(other <= own for other in ranks) / 30 for own in ranks]


@pytest.mark.parametrize("changes", [{}, {"n": 100}])
def test_the_p_value_is_uniform_for_a_true_model_and_small_for_a_wrong_one(changes):
    model, wrong = STRAUSS.replace(**changes), STRAUSS.replace(energy=mpp.intensity(100), **changes)
    chain = mpp.Chain(mpp.Scene(model), 1).begin()
    found = [chain.advance(10_000).objects for _ in range(50)]
    true = [
        mpp.envelope_test(model, points, simulations=9, seed=k)["p_value"] for k, points in enumerate(found)
    ]
    assert z_score(true, 0.55) < 3.5
    test = mpp.envelope_test(wrong, found[0], mpp.l_function, simulations=99, r=[0.03, 0.04, 0.05])
    assert test["p_value"] <= 0.05 and (test["observed"] < test["low"]).any()


def test_clusters_are_pointed_out_and_a_slope_shows_in_the_residuals():
    points = (RANDOM[:30, None, :2] ** [2, 1] * 0.9 + 0.04 * RANDOM[30:, :2].reshape(30, 4, 2)).reshape(-1, 2)
    result = mpp.fit(mpp.Model(window=SQUARE), points)
    assert "Geyer's saturation process or a cluster process" in str(result.assess(39))
    piling = mpp.fit(STRAUSS, points).assess(39)
    assert "does not describe" in str(piling) and "with the observed count" in str(piling)
    residuals = result.residuals(sigma=0.2)
    assert residuals.sel(x=slice(0, 0.2)).mean() > 20 and residuals.sel(x=slice(0.8, 1)).mean() < -20
    assert abs(residuals.mean()) < 5


@pytest.mark.parametrize("axes", ["x", "xyz"])
def test_a_line_and_a_volume_are_fitted_tested_and_drawn(axes):
    model = mpp.Model(
        window=dict.fromkeys(axes, [0, 1]), energy=Strauss(gamma=1, r=0.1 if axes[1:] else 0.01)
    )
    result = mpp.fit(model, RANDOM[:, : len(axes)], correction="covariate")
    assessment, row = result.assess(39), result.estimates.loc["strauss"]
    assert row["low"] < 1 < row["high"] and assessment.passed
    assert assessment.residuals[""].dims == tuple(axes[::-1])
    panels = (
        partial(figures.residuals, values=result.residuals()),
        partial(figures.pattern, sample=result._fitted.samples[0]),
    )
    assert figures.png(panels).startswith(b"\x89PNG")


def test_labels_stay_text_in_the_report(tmp_path):
    table = TABLE.replace({"oak": "<b>$\\a$", "pine": "CD4/8"})
    result = mpp.fit(mpp.Model(mpp.Point(types=2), window=SQUARE), table)
    page = result.save(tmp_path / "fitted.yaml", plot=True, assessment=result.assess(19))[-1].read_text()
    assert "L, CD4/8 to &lt;b&gt;" in page and "<b>" not in page
