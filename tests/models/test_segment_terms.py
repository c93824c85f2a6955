"""Each term against values worked out from its formula."""

import math

import numpy as np
import pytest

import mppkit as mpp
from mppkit.models import segments as seg
from mppkit.models.segments.fitness import thresholded

WINDOW = {"x": [-50, 50], "y": [-50, 50]}
LENS = 2 / 3 - math.sqrt(3) / (2 * math.pi)  # the overlap of two equal discs a radius apart


def table(*segments):
    """From rows of (x0, y0, x1, y1)."""
    x0, y0, x1, y1 = np.array(segments, float).T
    length, angle = np.hypot(x1 - x0, y1 - y0), np.arctan2(y1 - y0, x1 - x0) % np.pi
    return {"x": (x0 + x1) / 2, "y": (y0 + y1) / 2, "length": length, "angle": angle}


def statistics(term, *segments, image=None):
    model = mpp.Model(mpp.Segment(length=(6, 17)), energy=term, window=WINDOW if image is None else {})
    return list(mpp.Chain(mpp.Scene(model, image)).insert(table(*segments)).statistics.values())


@pytest.mark.parametrize(
    ("segments", "free", "single"),
    [
        ([(0, 0, 10, 0)], 1, 0),
        ([(0, 0, 10, 0), (12.4, 0, 22, 0)], 0, 2),
        ([(0, 0, 10, 0), (12.6, 0, 22, 0)], 2, 0),
        ([(0, 0, 10, 0), (10, 0, 20, 0), (20, 0, 20, -10), (-30, 0, -20, 0)], 1, 2),
        ([(0, 0, 10, 0), (10, 0, 20, 0), (10, 0, 10, 10)], 0, 3),  # two at one end are still one end
        ([(0, 0, 10, 0), (10, 0, 5, 9), (5, 9, 0, 0)], 0, 0),
    ],
)
def test_free_and_single_segments(segments, free, single):
    assert statistics(seg.FreeEnds(epsilon=2.5), *segments) == [free, single]


@pytest.mark.parametrize(
    ("other", "attraction", "repulsion"),
    [
        ((8, 0, 16, 0), 1, 0),
        ((8, 0, 24, 0), 1, 0),  # the smaller disc lies inside the larger
        ((10, 0, 18, 0), LENS, 0),
        ((8, 0, 8, 8), 1, 1 / 2 - 1 / math.pi),
        ((8, 0, 4, math.sqrt(48)), 1, LENS),
        ((0, 0, 8, 0), 2, 1),  # the coincident pair that makes the paper's energy diverge
        ((10.6, 0, 18.6, 0), 0, 0),  # the discs overlap, but the segments are not connected
    ],
)
def test_equations_4_and_5(other, attraction, repulsion):
    found = statistics(seg.DiscOverlaps(epsilon=2.5), (0, 0, 8, 0), other)
    assert found == pytest.approx([attraction, repulsion], abs=1e-6)


@pytest.mark.parametrize("heading", [0, 1, 3, 4.5])
@pytest.mark.parametrize("turn", [0, 0.5, -2])
def test_bend_and_gap(heading, turn):
    start, end = -10 * np.exp(1j * heading), 1 + 10 * np.exp(1j * (heading + turn))
    found = statistics(seg.Joints(epsilon=2), (start.real, start.imag, 0, 0), (1, 0, end.real, end.imag))
    assert found == pytest.approx([1 - math.cos(turn), 0.25])


def test_no_doubling_counts_only_segments_side_by_side():
    chain_and_crossing = (0, 0, 10, 0), (9, 0, 20, 0), (5, -5, 5, 5)
    assert statistics(seg.NoDoubling(), *chain_and_crossing) == [0]
    assert statistics(seg.NoDoubling(), *chain_and_crossing, (-13, 2, 3, 2)) == [1]


def test_equation_6():
    assert [thresholded(mu, 2, 6) for mu in (1.9, 2, 3, 4, 6, 9)] == [math.inf, 1, 0.5, 0, -1, -1]


def test_mean_along_a_segment():
    image = np.zeros((20, 20))
    image[5, 3:10] = 255
    found = statistics(seg.MeanAlong(t1=0.4, t2=0.9), (2.5, 5, 12.5, 5), image=image)
    assert found == pytest.approx([1 - 2 * (0.7 - 0.4) / 0.5])
    assert statistics(seg.MeanAlong(), (2.5, 9, 12.5, 9), image=image) == [math.inf]


def test_welch_contrast_of_two_rectangles():
    image = np.random.default_rng(0).random((20, 20)) + (np.arange(20) >= 10)
    left, right = image[3:13, 6:10], image[3:13, 10:14]
    t = abs(right.mean() - left.mean()) / math.sqrt(right.var() / 40 + left.var() / 40)
    term, edge = seg.WelchContrast(t1=0, t2=100), (9.5, 2.5, 9.5, 12.5)
    assert statistics(term, edge, image=image) == pytest.approx([1 - t / 50], abs=1e-5)
    clean = np.tile(np.arange(20) >= 10, (20, 1))
    assert statistics(term(floor=0.1), edge, image=clean) == pytest.approx([1 - math.sqrt(2000) / 50])


class Ramp(seg.OrientedEvidence, abstract=True):
    def measure(self, scene):
        y, x, k = np.indices((10, 10, 4))
        return x + 10 * y + np.array([0, 100, 200, 700])[k]

    def cell_size(self, scene):
        return 2.0


def test_oriented_evidence_is_interpolated_and_wraps_round_in_angle():
    dx, dy = 4 * math.cos(7 * math.pi / 8), 4 * math.sin(7 * math.pi / 8)
    term, image = Ramp(threshold=5), np.eye(20)
    found = statistics(term, (8.5 - dx, 6.5 - dy, 8.5 + dx, 6.5 + dy), image=image)
    assert found == pytest.approx([8 * (5 - (4 + 30 + 350))])
    assert statistics(term, (-1, 5, 9, 5), image=image) == [math.inf]


@pytest.mark.parametrize(
    ("kind", "term", "message"),
    [
        ("point", seg.Joints(), "object: segment"),
        ("segment", seg.FreeEnds(epsilon=5), "half the shortest length"),
        ("segment", seg.Ridges(), "needs an image"),
    ],
)
def test_a_misused_term_says_why(kind, term, message):
    with pytest.raises(mpp.InputError, match=message):
        mpp.Scene(mpp.Model(kind, energy=term, window=WINDOW))
