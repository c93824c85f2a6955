"""The processes that help to compile."""

import math
import os
import sys
from pathlib import Path

import numpy as np
import pytest

import mppkit as mpp
from mppkit.compiler import cache
from mppkit.compiler.helpers import Helpers


def test_a_helper_starts_with_a_path_object_in_the_search_path(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, Path("somewhere")])
    helpers = Helpers()
    helpers.offer({"process": (os.getpid, ())})
    helpers._drive()
    assert helpers.result("process") not in (None, os.getpid())


@pytest.mark.parametrize("with_signal", [False, True])
def test_every_entry_that_is_compiled_ahead_is_one_that_the_run_uses(with_signal, monkeypatch):
    jobs = []
    monkeypatch.setattr("mppkit.engine.ahead.compile_ahead", jobs.extend)
    if with_signal:
        Star = mpp.object_type("star", flux=mpp.LogNormal(mu=5, sigma=0.5))
        model = mpp.Model(Star, energy=mpp.intensity(0.01) + glow)
        image = np.random.default_rng(0).poisson(10, (16, 16))
        mpp.sample(model, image, chains=1, tune=2, draws=2, threads=2, progress=False)
    else:
        mpp.sample("strauss", chains=1, tune=2, draws=2, threads=2, progress=False)
    assert len(jobs) > 2
    for function, first, second, wrap in jobs:
        key = cache._key(wrap(function) if wrap else function, [first.layout, second.layout])
        assert key in cache._loaded, function


@mpp.signal(reach=4, noise="poisson", background=10)
def glow(a, x, y):
    return a.flux * math.exp(-((x - a.x) ** 2 + (y - a.y) ** 2) / 2)
