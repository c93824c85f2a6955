"""Iclust's sums, climb and estimator, against a literal transcription of the paper's Algorithm 1."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mppkit.errors import InputError
from mppkit.models import Iclust
from mppkit.models.grouping import annealing, routes
from mppkit.models.grouping.ascent import Partition
from mppkit.models.grouping.moments import Moments
from mppkit.models.grouping.moves import instabilities
from tests.models import iclust_dense as dense

T = 1 / 25


def blobs(n, width=2, seed=0, groups=3):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(groups, width))[np.arange(n) % groups] + 0.25 * rng.normal(size=(n, width))


def assert_matches(route, features, order, seed=0):
    membership = np.random.default_rng(seed).dirichlet(np.full(3, 0.3), len(features)).clip(1e-20)
    objective, update = dense.sweep(dense.tensor(features, order), membership, T)
    ours = Partition.of([(1.0, route)], T, np.log(membership.T))
    assert abs(ours.objective - objective) < 1e-8
    assert np.abs(np.exp(ours.update.T) - update).max() < 1e-8


@pytest.mark.parametrize("outliers", [False, True])
@pytest.mark.parametrize(("order", "n"), [(2, 200), (3, 70), (4, 34)])
@pytest.mark.parametrize("width", [1, 2, 3])
def test_objective_and_update_match_the_paper(order, n, width, outliers):
    features = blobs(n, width)
    if outliers:
        features[0], features[1, 0] = 40, -9
    route = routes.spread_route(features, order, 3)
    assert isinstance(route, Moments) == (width <= 2)
    assert_matches(route, features, order)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([(2, 150), (3, 40)]), st.floats(0.5, 10), st.integers(0, 4))
def test_moments_are_exact_for_heavy_tails_and_ties(seed, case, freedom, digits):
    order, n = case
    features = np.random.default_rng(seed).standard_t(freedom, (n, 2)).round(digits)
    assert_matches(routes.spread_route(features, order, 3), features, order, seed)


def test_order_five_matches_too():
    features = blobs(9)
    assert_matches(routes.spread_route(features, 5, 3), features, 5)


def test_sampled_tuples_state_their_error_and_are_not_exploited(monkeypatch):
    features = blobs(90, 3)
    exact = routes.spread_route(features, 3, 2)
    monkeypatch.setattr(routes, "MAX_COMPLETE", 1000)
    monkeypatch.setattr(routes, "SAMPLE", 10_000)
    sampled = routes.spread_route(features, 3, 2)
    fit = Iclust(3, random_state=0).fit(features)
    within = (fit.membership_ / fit.membership_.sum(axis=0)).T
    errors = (sampled.expected(within) - exact.expected(within))[fit.labels_, np.arange(90)]
    assert 0.2 < np.sqrt(np.mean(errors**2)) / fit.error_ < 1
    on_one_tuple = np.isin(np.arange(90), sampled.members[sampled.values.argmax()])
    assert not Partition.of([(1, sampled)], T, 50.0 * np.array([on_one_tuple, ~on_one_tuple])).trusted


def test_a_high_order_is_sampled_where_interpolation_would_be_too_rough(monkeypatch):
    monkeypatch.setattr(routes, "SAMPLE", 1000)
    assert routes.spread_route(blobs(100, 1), 9, 2).sample


def test_what_cannot_be_afforded_is_refused():
    with pytest.raises(InputError, match="too many tuples"):
        Iclust(6, order=6).fit(blobs(3000, 5))


def test_a_cluster_splits_at_its_critical_temperature():
    terms = [(1.0, routes.spread_route(blobs(60), 3, 2))]
    whole = Partition.of(terms, 1.0, np.zeros((1, 60)))
    (critical,), (direction,) = instabilities(whole, np.random.default_rng(0))
    halves = np.outer([0.01, -0.01], direction)
    assert Partition.of(terms, 1.02 * critical, halves).objective < whole.objective
    assert Partition.of(terms, 0.98 * critical, halves).objective > whole.objective


@pytest.mark.parametrize("anneal", [True, False])
@pytest.mark.parametrize("order", [2, 3])
def test_a_fit_climbs_to_a_fixed_point_of_the_papers_update(order, anneal):
    features = np.sort(np.random.default_rng(1).random((80, 2)))
    fit = Iclust(4, order, random_state=0, anneal=anneal).fit(features)
    objective, update = dense.sweep(dense.tensor(features, order), fit.membership_, T)
    assert abs(fit.objective_ - objective) < 1e-8
    assert np.abs(update - fit.membership_).max() < 1e-8
    assert fit.trace_["sample_stats"]["change"][0, -1] <= 1e-10
    path, temperature = (
        np.r_[fit.trace_[f"warmup_{group}"][name][0], fit.trace_[group][name][0]]
        for group, name in (("posterior", "objective"), ("sample_stats", "temperature"))
    )
    assert np.diff(path)[np.diff(temperature) == 0].min() > -1e-13
    assert (temperature[0], temperature[-1]) == (1 if anneal else T, T)


@pytest.mark.parametrize("seed", range(3))
def test_annealing_is_as_good_as_restarts(seed):
    features = blobs(120, seed=seed, groups=7)
    restarts = Iclust(5, 2, random_state=0, anneal=False, n_init=8).fit(features)
    assert Iclust(5, 2, random_state=0).fit(features).objective_ > restarts.objective_ - 0.001


def test_a_large_set_anneals_on_a_pilot_and_settles_on_all(monkeypatch):
    features = blobs(600)
    whole = Iclust(3, 2, random_state=0).fit(features)
    monkeypatch.setattr(annealing, "PILOT", 100)
    assert Iclust(3, 2, random_state=0).fit(features).objective_ == pytest.approx(whole.objective_, abs=1e-9)


@pytest.mark.parametrize("anneal", [True, False])
@pytest.mark.parametrize(
    "features",
    [np.ones((40, 2)), blobs(1), blobs(2), blobs(4), np.repeat(blobs(2), 20, axis=0), blobs(30) * 1e200],
    ids=["constant", "one", "two", "fewer than clusters", "duplicates", "huge"],
)
def test_degenerate_features_give_sound_memberships(features, anneal):
    fit = Iclust(5, random_state=0, anneal=anneal).fit(features)
    assert fit.membership_.shape == (len(features), 5)
    assert np.allclose(fit.membership_.sum(axis=1), 1) and np.isfinite(fit.objective_)
    assert fit.trace_["sample_stats"]["converged"][0, -1]
    assert len(set(fit.labels_)) <= len(np.unique(features, axis=0))


def test_a_constant_column_changes_nothing():
    plain, widened = (
        Iclust(3, random_state=0).fit(x) for x in (blobs(40), np.c_[blobs(40), np.full(40, 0.1)])
    )
    assert widened.objective_ == pytest.approx(plain.objective_, abs=1e-12)


def test_a_matrix_and_a_function_give_the_built_in_result():
    features = blobs(40, 1)
    matrix = Iclust(3, similarity="precomputed", random_state=0).fit(dense.tensor(features, 2) + np.eye(40))
    assert matrix.objective_ == pytest.approx(Iclust(3, 2, random_state=0).fit(features).objective_, abs=1e-8)

    def alike(a, b, c):
        return np.exp(-np.square(np.var([a, b, c], axis=0, ddof=1)[:, 0] / features.var(ddof=1)))

    own = Iclust(3, similarity=alike, random_state=0).fit(features)
    assert own.objective_ == pytest.approx(Iclust(3, random_state=0).fit(features).objective_, abs=1e-8)


@pytest.mark.parametrize(
    ("options", "features", "message"),
    [
        ({}, [[0, 1], [np.nan, 2]], "NaN or infinity, first in row 1, column 0"),
        ({}, [1, 2, 3], "a row for each element"),
        ({}, [["a"], ["b"]], "real numbers"),
        ({"n_clusters": 0}, blobs(9), "n_clusters: should be greater"),
        ({"order": 1}, blobs(9), "order: should be greater"),
        ({"temperature": 0}, blobs(9), "temperature: should be greater"),
        ({"similarity": "precomputed"}, blobs(9), "square"),
        ({"similarity": "precomputed"}, blobs(3, 3), "not symmetric"),
        ({"similarity": lambda a, b, c: (a - b + c)[:, 0]}, blobs(9), "order of its arguments"),
        ({"similarity": lambda a, b, c: 1.0}, blobs(9), "one number for each"),
        ({"similarity": lambda a, b: 1.0}, blobs(9), "3 arguments"),
    ],
)
def test_bad_input_names_its_cause(options, features, message):
    with pytest.raises(InputError, match=message):
        Iclust(**{"n_clusters": 2, **options}).fit(features)


def test_it_follows_scikit_learns_conventions():
    first = Iclust(2, random_state=3).set_params(n_clusters=3)
    features = blobs(30) + 9 * np.eye(3)[np.arange(30) % 3, :2]
    labels = first.fit_predict(features)
    assert len(set(zip(labels, np.arange(30) % 3, strict=True))) == len(set(labels)) == 3
    assert np.array_equal(Iclust(**first.get_params()).fit(features).membership_, first.membership_)
