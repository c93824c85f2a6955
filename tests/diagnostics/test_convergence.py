"""Our R-hat and ESS are ArviZ's."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import arviz as az
import numpy as np
import pytest
import xarray as xr
from scipy.signal import lfilter

from mppkit.common.convergence import bulk_mixing, mixing


def autoregressive(chains, draws, memory, seed=0):
    return lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=(chains, draws)))


CASES = {
    "independent": autoregressive(4, 500, 0),
    "sticky": autoregressive(4, 1001, 0.95),
    "antithetic": autoregressive(2, 300, -0.7),
    "counts": autoregressive(4, 400, 0.8).round(),
    "apart": autoregressive(4, 200, 0.5) + np.arange(4)[:, None],
    "unequal spread": autoregressive(3, 200, 0.5) * [[1], [1], [5]],
    "short": autoregressive(4, 21, 0.5),
}


@pytest.mark.parametrize("draws", CASES.values(), ids=CASES)
def test_equals_arviz(draws):
    data, ours = xr.Dataset({"v": (("chain", "draw"), draws)}), mixing(draws)
    assert ours.r_hat == pytest.approx(az.rhat(data)["v"].item(), rel=1e-6)
    assert ours.ess_bulk == pytest.approx(az.ess(data)["v"].item(), rel=1e-6)
    assert ours.ess_tail == pytest.approx(
        az.ess(data, method="tail", prob=(0.05, 0.95))["v"].item(), rel=1e-6
    )


def test_one_chain_is_compared_with_itself():
    steady = autoregressive(1, 1000, 0.3)
    assert mixing(steady).r_hat < 1.01 < 1.2 < mixing(steady + np.linspace(0, 5, 1000)).r_hat


def test_constants():
    assert np.isnan(mixing(np.full((4, 100), 0.1))[2:]).all()
    assert mixing(np.repeat([[1.0], [2.0]], 100, axis=1)).r_hat == np.inf


def test_threads_leave_warnings_as_they_were():
    """arviz-stats switches them off for a moment, and a mosaic's tiles are judged on several threads."""
    draws = autoregressive(2000, 50, 0.5).reshape(1000, 2, 50)
    bulk_mixing(draws[:1])  # importing may add filters
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(bulk_mixing, [draws] * 4))
    assert warnings.filters == before
