"""`curves`, `cracks` and the paper's model from end to end, on generated scenes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

import mppkit as mpp
from mppkit.errors import RunawayError
from mppkit.models.cracks import NetworkEnds
from mppkit.models.segments import Ridges
from mppkit.scoring import boundary_counts, draw_segments
from tests import clutter
from tests.models.test_segment_terms import statistics

PAPER = Path(__file__).parents[2] / "examples" / "paper.yaml"
Y, X = np.indices((120, 120))


def found(model, image, **overrides):
    return mpp.sample(model, image, chains=1, seed=1, overrides=overrides, progress=False)


def f_score(run, truth):
    return boundary_counts(draw_segments(run.objects, truth.shape), truth, 2).f


def grainy(lines):
    return 0.7 - 0.4 * lines + np.random.default_rng(0).normal(0, 0.05, lines.shape)


def test_a_broken_circle_in_clutter_is_one_closed_contour():
    image, truth = clutter.scene(0, "circle", "medium")
    run = mpp.sample("curves", image, seed=1, progress=False)
    assert f_score(run, truth) > 0.97
    assert run.result.tables["contours"]["closed"].tolist() == [True]
    assert run.objects["score"].between(0, 1).all()


def test_the_papers_model_is_stable_only_with_the_hard_core():
    image, truth = clutter.scene(0, "circle", "easy")
    assert f_score(found(PAPER, image, **{"solver.effort": 0.7}), truth) > 0.85
    with pytest.raises(RunawayError, match="attraction"):
        found(PAPER, image, **{"energy.no_doubling.weight": 0, "solver.max_objects": 200})


NOISE = np.random.default_rng(0).random((96, 96))
EMPTY = {
    "uniform": NOISE,
    "salt": NOISE < 0.02,
    "pepper": NOISE > 0.02,
    "flat": 0 * NOISE,
    "one row": NOISE[:1],
}


@pytest.mark.parametrize("model", ["curves", "cracks"])
@pytest.mark.parametrize("kind", EMPTY)
def test_noise_gives_no_objects(model, kind):
    run = found(model, EMPTY[kind])
    assert run.objects.empty and run.result.tables["contours"].empty


def test_a_network_has_its_lengths_widths_junctions_and_labels(tmp_path):
    lines = (abs(Y - 40) <= 2) | (abs(X - 30) <= 1) | (abs(X - 80.5) < 1) & (Y > 40)
    found("cracks", grainy(lines), **{"solver.effort": 0.5}).save(tmp_path / "out")
    contours = pd.read_csv(tmp_path / "out/contours.csv").sort_values("width")
    # Over ten seeds, the widths have standard deviations of 4 to 7%.
    assert contours["width"].tolist() == pytest.approx([2, 3, 5], rel=0.25)
    assert contours["length"].tolist() == pytest.approx([80, 120, 120], abs=5)
    junctions = pd.read_csv(tmp_path / "out/junctions.csv").sort_values("x")
    assert junctions["arms"].tolist() == [4, 3]
    assert junctions[["x", "y"]].to_numpy() == pytest.approx(np.array([[30, 40], [80.5, 40]]), abs=2.5)
    drawn = tifffile.imread(tmp_path / "out/labels.tif") > 0
    assert (drawn & lines).sum() / (drawn | lines).sum() > 0.8


def test_polarity_and_scale():
    broad = 1 - grainy(abs(Y - 60) <= 7)
    assert found("cracks", broad, polarity="dark", scale=1).objects.empty
    for settings in {}, {"polarity": "bright", "scale": 3}:
        contours = found("cracks", broad, **settings).result.tables["contours"]
        assert contours["width"].tolist() == pytest.approx([15], rel=0.15)


def test_a_dense_grid_is_not_taken_for_noise():
    grid = (X % 24 == 11) | (Y % 24 == 11)
    assert f_score(found("cracks", grainy(grid | np.roll(grid, 1, (0, 1)))), grid) > 0.9


def test_evidence_ignores_gain_and_offset():
    image = (clutter.scene(0, "s", "easy")[0] * 200 + 20).astype(np.uint8)
    first, second = (Ridges().strength(mpp.read_image(copy), {}) for copy in (image, image * 0.37 - 5))
    assert first.max() == 1
    assert np.abs(first - second).max() < 1e-3


@pytest.mark.parametrize(
    ("other", "loose", "branch"),
    [((10, 0, 20, 0), 2, 0), ((5, 1, 5, 11), 3, 1), ((5, -5, 5, 5), 4, 0), ((39, 0, 49, 0), 3, 1)],
)
def test_ends_at_a_joint_a_side_a_crossing_and_the_border(other, loose, branch):
    assert statistics(NetworkEnds(epsilon=2), (0, 0, 10, 0), other) == [loose, branch]


@pytest.mark.parametrize("model", ["curves", "cracks"])
def test_shading_is_no_line_even_at_the_border(model):
    y, x = np.indices((200, 300))
    vignette = np.random.default_rng(0).normal(np.exp(-((x - 150) ** 2 + (y - 100) ** 2) / 2e4), 0.005)
    for image in (x + 0.6 * y)[:64, :64], vignette:
        assert mpp.sample(model, image, chains=1, seed=1, progress=False).objects.empty


def test_strokes_before_their_widths_are_refused():
    with pytest.raises(mpp.InputError, match="'widths' before it"):
        found("cracks", NOISE, outputs=["strokes", "widths"])
