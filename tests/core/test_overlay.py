"""A catalogue's overlay shows faint and bright sources, and leaves them in view."""

import numpy as np
import pandas as pd
import pytest

import mppkit as mpp
from mppkit.outputs.fit_plots import broken_at_gaps
from mppkit.outputs.picture import overlay

ROWS = pd.DataFrame(
    {"x": [10.0, 30, 50], "y": 20.0, "probability": [1, 1, 0.3], "x_sd": 0.01, "y_sd": np.nan}
)


def picture(values, rows=ROWS):
    result = mpp.Result(rows, "point", rows[["x", "y"]].to_numpy()[:, None], tables={"catalogue": rows})
    return overlay(result, mpp.read_image(values), (-0.5, 63.5, -0.5, 39.5)).astype(int)


def test_sources_of_any_brightness_show_within_their_markers():
    rows, columns = np.indices((40, 64))
    values = np.random.default_rng(0).normal(1000, 1, rows.shape)
    for x, height in zip(ROWS["x"], [1e5, 8, 8], strict=True):
        values += height * np.exp(-((columns - x) ** 2 + (rows - 20) ** 2) / 3)
    values[30:] = np.nan
    shown = picture(values, ROWS.assign(wide=[False, True, False]))
    bright, faint, doubtful = (shown[186:307, 12 * x - 54 : 12 * x + 67] for x in (10, 30, 50))
    assert bright[60, 60].tolist() == [200] * 3 and faint[60, 60].min() > np.median(shown[:100]) + 35
    red = pytest.approx([255, 80, 60], abs=25)  # lines are antialiased
    cyan = pytest.approx([0, 220, 255], abs=25)
    assert bright[60, 96].tolist() == red and doubtful[60, 96].tolist() == cyan
    assert faint[106, 106].tolist() == red and np.ptp(faint[60, 96]) == 0


@pytest.mark.parametrize("values", [np.zeros((40, 64)), np.eye(40, 64), np.arange(80).reshape(40, 2)])
def test_images_without_noise_or_rows(values):
    assert picture(values).any() and not np.ptp(picture(values, ROWS[:0]), axis=2).any()


@pytest.mark.parametrize("repeats", [1, 3])
def test_a_curve_is_broken_only_where_it_has_no_samples(repeats):
    x = np.r_[0:10, 100:110].repeat(repeats)
    assert np.flatnonzero(np.isnan(broken_at_gaps(x, x)[1])).tolist() == [10 * repeats]
