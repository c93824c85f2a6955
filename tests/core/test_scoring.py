import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from mppkit.errors import InputError
from mppkit.scoring import Counts, boundary_counts, draw_segments, instance_counts
from mppkit.scoring.matching import match_pixels


def rows(*at, shape=(20, 30)):
    mask = np.zeros(shape, bool)
    mask[list(at), 5:25] = True
    return mask


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.floats(0, 4), st.floats(0.02, 0.4))
def test_matching_is_as_large_as_an_optimal_assignment(seed, tolerance, density):
    found, truth = np.random.default_rng(seed).random((2, 18, 23)) < density
    near = cdist(np.argwhere(found), np.argwhere(truth), "sqeuclidean") <= tolerance**2
    best = near[linear_sum_assignment(near, maximize=True)].sum()
    assert match_pixels(np.argwhere(found), truth, tolerance).sum() == best


def test_a_doubled_line_is_matched_once():
    assert boundary_counts(rows(8, 11), rows(9), 2) == Counts(20, 40, 20, 20)


def test_any_annotator_confirms_a_pixel_and_recall_pools_them():
    assert boundary_counts(rows(3, 9), [rows(3), rows(9), rows(16)], 2) == Counts(40, 40, 40, 60)


def test_thick_masks_are_thinned_on_both_sides():
    assert boundary_counts(rows(8, 9, 10), rows(9), 2).f > 0.9
    assert boundary_counts(rows(9), rows(8, 9, 10), 2).f > 0.9


def test_empty_results():
    assert boundary_counts(rows(), rows(4), 2).f == 0
    assert boundary_counts(rows(), rows(), 2).f == 1
    assert instance_counts(rows(), rows(4)) == Counts(0, 0, 0, 1)
    assert instance_counts(rows(4), rows()) == Counts(0, 1, 0, 0)


def test_shapes_must_agree():
    for compare in (boundary_counts, instance_counts):
        with pytest.raises(InputError, match="shape"):
            compare(rows(3), rows(3, shape=(21, 30)))


def test_instances_match_once_from_half_overlap():
    truth = np.array([[7, 7, 7, 7, 0, 900, 900, 900]])
    found = np.array([[1, 1, 2, 2, 0, 0, 0, 3]])
    assert instance_counts(found, truth) == Counts(1, 3, 1, 2)
    assert instance_counts(found, truth, iou=0.3) == Counts(2, 3, 2, 2)


def test_segments_are_drawn_with_x_as_column_and_clipped():
    table = {"x0": [5.0, -9.0], "y0": [3.2, -9.0], "x1": [24.0, -2.0], "y1": [2.9, 5.0]}
    assert np.array_equal(draw_segments(table, (20, 30)), rows(3))
    assert not draw_segments(np.empty((0, 4)), (20, 30)).any()
