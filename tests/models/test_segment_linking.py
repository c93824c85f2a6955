import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mppkit.models.cracks.junctions import find_junctions
from mppkit.models.segments.linking import chain_ids, close_pairs, link


def path(*points):
    points = np.array(points, float)
    return np.stack([points[:-1], points[1:]], axis=1)


def shuffled(ends, seed=0):
    rng = np.random.default_rng(seed)
    flip = rng.random(len(ends)) < 0.5
    return rng.permutation(np.where(flip[:, None, None], ends[:, ::-1], ends))


def test_a_chain_is_put_in_order_and_its_joints_are_midpoints():
    ends = np.array([[[0, 0], [10, 0]], [[30, 0], [21, 0]], [[10, 0], [19, 0]]], float)
    (chain,) = link(ends, 2.5)
    assert chain.segments.tolist() == [0, 2, 1]
    assert chain.points.tolist() == [[0, 0], [10, 0], [20, 0], [30, 0]]
    assert (chain.length, chain.closed) == (30, False)
    assert len(link(ends, 2.0)) == 2


def test_a_loop_is_closed():
    (chain,) = link(shuffled(path((0, 0), (10, 0), (10, 10), (0, 10), (0, 0))), 2)
    assert (chain.length, chain.closed) == (40, True)
    assert find_junctions([chain], 2) == []


def test_nothing_links_to_nothing():
    assert link(np.empty((0, 2, 2)), 2) == []
    assert find_junctions([], 2) == []


@pytest.mark.parametrize(
    ("other", "arms"),
    [
        (path((0, -20), (0, -10), (0, 0), (0, 10), (0, 20)), 4),  # four ends meet
        (path((5, -15), (5, -5), (5, 5), (5, 15)), 4),  # no end is near the crossing
        (path((0, 0), (5, 10), (10, 20)), 3),  # a branch from a joint
        (path((5, 1), (5, 11), (5, 21)), 3),  # a branch from the side
    ],
)
def test_chains_run_straight_through_junctions(other, arms):
    chains = link(shuffled(np.concatenate([path(*[(x, 0) for x in range(-30, 31, 10)]), other])), 2)
    assert [len(chain.segments) for chain in chains] == [6, len(other)]
    (junction,) = find_junctions(chains, 2)
    assert (junction.arms, junction.chains) == (arms, (0, 1))
    assert (junction.x, junction.y) == pytest.approx((other[0, 0, 0], 0))


def test_a_chain_can_cross_itself():
    chains = link(path((-20, 0), (-5, 0), (10, 0), (10, 10), (0, 10), (0, -5), (0, -20)), 2)
    assert find_junctions(chains, 2) == [(0, 0, 4, (0,))]


@settings(deadline=None, derandomize=True, max_examples=30)
@given(st.integers(0, 1000), st.integers(1, 60), st.floats(0.5, 9))
def test_random_segments_are_each_in_one_chain_and_no_close_pair_is_missed(seed, n, epsilon):
    ends = np.random.default_rng(seed).uniform(-20, 20, (n, 2, 2))
    points = ends.reshape(-1, 2)
    close = np.triu(np.linalg.norm(points[:, None] - points, axis=2) < epsilon, 1)
    assert np.array_equal(np.column_stack(close_pairs(points, epsilon)), np.argwhere(close))
    chains = link(ends, epsilon)
    assert sorted(np.concatenate([chain.segments for chain in chains])) == list(range(n))
    assert np.bincount(chain_ids(chains)).tolist() == [len(chain.segments) for chain in chains]
    assert all(junction.arms >= 3 for junction in find_junctions(chains, epsilon))
