"""Ratio contours."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mppkit.cli import main
from mppkit.errors import InputError
from mppkit.models import closed_contours
from mppkit.models.closing import close_run
from mppkit.models.closing.cycles import best_cycle

ENDS = ["x0", "y0", "x1", "y1"]


def ring(x, y, radius, solid=0.8, count=24):
    turns = (np.arange(count)[:, None] + [0, solid]) * 2 * np.pi / count
    ends = np.stack([x + radius * np.cos(turns), y + radius * np.sin(turns)], axis=2)
    return pd.DataFrame(ends.reshape(-1, 4), columns=ENDS)


def polygons(segments, count=2):
    return [
        part[["x", "y"]].to_numpy() @ [1, 1j] for _, part in closed_contours(segments, count).groupby("rank")
    ]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_the_cycle_is_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    gain, cost = rng.normal(size=(6, 6)), rng.random((6, 6)) + 0.01
    tail, head = np.array(list(permutations(range(6), 2))).T.copy()
    arcs = best_cycle(tail, head, gain[tail, head], cost[tail, head])
    assert np.array_equal(head[arcs], np.roll(tail[arcs], -1))
    cycles = [
        (nodes, nodes[1:] + nodes[:1]) for size in range(2, 7) for nodes in permutations(range(6), size)
    ]
    found = tail[arcs], head[arcs]
    assert gain[found].sum() / cost[found].sum() == pytest.approx(
        max(gain[c].sum() / cost[c].sum() for c in cycles)
    )


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(3, 25), st.integers(0, 3))
def test_polygons_are_simple_among_crossing_segments(seed, count, digits):
    segments = pd.DataFrame(
        np.random.default_rng(seed).uniform(0, 12, (count, 4)).round(digits), columns=ENDS
    )

    def straddles(a, b, c, d):
        return ((c - a) * np.conj(b - a)).imag * ((d - a) * np.conj(b - a)).imag < -1e-12

    found = polygons(segments, 3)
    assert found
    for vertices in found:
        assert len(set(vertices)) == len(vertices) >= 3
        for first, second in combinations(zip(vertices, np.roll(vertices, 1), strict=True), 2):
            assert not (straddles(*first, *second) and straddles(*second, *first))


def test_the_least_gap_per_area_comes_first():
    rng = np.random.default_rng(0)
    start = rng.uniform(0, 200, (25, 2))
    clutter = pd.DataFrame(np.c_[start, start + rng.normal(0, 3, (25, 2))], columns=ENDS)
    first, second = polygons(pd.concat([ring(140, 140, 45, 0.85), clutter, ring(50, 50, 30, 0.97)]))
    assert np.allclose(np.abs(first - (50 + 50j)), 30, atol=1)
    assert np.median(np.abs(second - (140 + 140j))) == pytest.approx(45, abs=1)


def test_clusters_keep_touching_figures_apart():
    both = pd.concat([ring(50, 50, 30, 0.95).assign(cluster=0), ring(85, 50, 28, 0.95).assign(cluster=1)])
    assert np.ptp(polygons(both[ENDS])[0].real) > 90
    assert np.allclose(np.abs(polygons(both)[0] - (50 + 50j)), 30, atol=1)


def test_a_square_keeps_its_corners_alone():
    square = pd.DataFrame([[0, 0, 9, 0], [9, 0, 9, 9], [9, 9, 0, 9], [0, 9, 0, 0]] * 2, columns=ENDS)
    (only,) = polygons(square)
    assert sorted(only.tolist(), key=lambda z: (z.real, z.imag)) == [0, 9j, 9, 9 + 9j]


@pytest.mark.parametrize("rows", [[], [[0, 0, 5, 5]], [[0, 0, 1, 1], [2, 2, 3, 3], [4, 4, 4, 4]]])
def test_nothing_encloses_nothing(rows):
    assert list(closed_contours(pd.DataFrame(rows, columns=ENDS))) == ["rank", "x", "y"]
    assert not polygons(pd.DataFrame(rows, columns=ENDS))


def test_the_command_writes_closed_csv_and_overwrites_only_on_request(tmp_path, capsys):
    def status(*options):
        with pytest.raises(SystemExit) as stop:
            main(["close", str(tmp_path), *options])
        return stop.value.code

    assert status() == 2 and "no objects.csv" in capsys.readouterr().err
    pd.DataFrame({"x": [1], "y": [2]}).to_csv(tmp_path / "objects.csv")
    assert status() == 2 and "x0" in capsys.readouterr().err
    pd.concat([ring(50, 50, 30, 0.95), ring(150, 50, 20)]).to_csv(tmp_path / "objects.csv")
    assert status() == status() == 0
    assert status("--count", "1") == 2
    assert set(pd.read_csv(tmp_path / "closed.csv")["rank"]) == {1, 2}
    assert status("--count", "1", "--force") == 0
    assert set(pd.read_csv(tmp_path / "closed.csv")["rank"]) == {1}


def test_a_run_of_points_cannot_be_closed(tmp_path):
    (tmp_path / "objects.csv").write_text("x,y,score\n1,2,3\n")
    with pytest.raises(InputError, match="not segments"):
        close_run(tmp_path)
