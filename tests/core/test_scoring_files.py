import numpy as np
import pandas as pd
import PIL.Image
import pytest
import scipy.io
import tifffile

from mppkit.errors import InputError
from mppkit.outputs import Result
from mppkit.scoring import Counts, pair_runs, score, score_table

SEGMENTS = pd.DataFrame({"x": 15, "y": [8, 24], "x0": 5, "y0": [8, 24], "x1": 24, "y1": [8, 24]})
LINE = np.zeros((32, 40), np.uint8)
LINE[8, 5:25] = 255
BLOBS = np.zeros((32, 40), np.uint16)
BLOBS[2:10, 2:10], BLOBS[15:25, 20:30] = 1, 2


@pytest.fixture
def lines(tmp_path):
    (tmp_path / "runs/a").mkdir(parents=True)
    SEGMENTS.assign(score=[0.9, 0.2]).to_csv(tmp_path / "runs/a/objects.csv", index=False)
    return tmp_path / "runs/a"


@pytest.fixture
def blobs(tmp_path):
    (tmp_path / "objects.csv").write_text("x,y,score\n5,5,0.9\n25,20,0.2\n")
    tifffile.imwrite(tmp_path / "labels.tif", BLOBS)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("plain.png", LINE),
        ("ones.png", LINE // 255),
        ("inverted.png", 255 - LINE),
        ("lossy.jpg", LINE),
        ("red_on_white.png", np.dstack([LINE | 255, ~LINE, ~LINE])),
        ("black_on_clear.png", np.dstack([0 * LINE] * 3 + [LINE])),
    ],
)
def test_a_line_mask_is_read_however_it_was_saved(lines, name, pixels):
    PIL.Image.fromarray(pixels).save(lines / name)
    assert score(lines, lines / name) == Counts(20, 40, 20, 20)


def test_bsds_files_hold_several_annotators(lines):
    annotators = np.array([[{"Boundaries": LINE}, {"Boundaries": np.roll(LINE, 16, 0)}]])
    scipy.io.savemat(lines / "a.mat", {"groundTruth": annotators})
    assert score(lines, lines / "a.mat") == Counts(40, 40, 40, 40)
    scipy.io.savemat(lines / "b.mat", {"other": 1})
    with pytest.raises(InputError, match="b.mat: cannot read"):
        score(lines, lines / "b.mat")


def test_a_result_in_memory_scores_like_its_folder(lines):
    assert score(Result(SEGMENTS, "line", np.zeros((2, 2, 2))), LINE) == score(lines, LINE)


def test_weak_objects_can_be_left_out(lines, blobs):
    assert score(lines, LINE, min_score=0.5).f == 1
    assert score(blobs, BLOBS, min_score=0.5) == Counts(1, 1, 1, 2)


def test_positions_need_the_columns_that_they_are_scored_by():
    outlines = np.zeros((2, 1, 2))
    with pytest.raises(InputError, match="no score column"):
        score(Result(SEGMENTS, "point", outlines), {"x": [15], "y": [8]}, min_score=0.5)
    with pytest.raises(InputError, match="a coordinate x"):
        score(Result(pd.DataFrame({"frequency": [1, 2]}), "point", outlines), {"frequency": [1]})


def test_instances_come_from_labels_masks_or_colours(blobs):
    colours = np.array([[255, 255, 255], [255, 0, 0], [0, 0, 255]], np.uint8)[BLOBS]
    for truth in (BLOBS * 300, BLOBS > 0, colours):
        assert score(blobs, truth) == Counts(2, 2, 2, 2)


def test_a_photograph_or_a_smaller_image_is_refused_as_truth(lines, blobs):
    photograph = np.random.default_rng(0).integers(0, 50, LINE.shape)
    for run, truth, cause in [(lines, photograph, "two values"), (blobs, photograph, "not a label image")]:
        with pytest.raises(InputError, match=cause):
            score(run, truth)
    with pytest.raises(InputError, match="beyond"):
        score(lines, LINE[:12])


def test_runs_are_paired_with_their_truth_by_name(lines, tmp_path):
    with pytest.raises(InputError, match="no truth for a"):
        pair_runs(lines.parent, tmp_path)
    for name in ("a.png", "a_mask.png", "aa_mask.png"):
        (tmp_path / name).touch()
    assert pair_runs(lines.parent, tmp_path) == {"a": (lines, tmp_path / "a_mask.png")}
    (tmp_path / "a.mat").touch()
    with pytest.raises(InputError, match="both look like"):
        pair_runs(lines, tmp_path)


def test_the_table_has_pooled_and_mean_scores():
    table = score_table({"a": Counts(1, 1, 1, 1), "b": Counts(0, 3, 0, 3)})
    assert table.f.tolist() == [1, 0, 0.25, 0.5]
