import numpy as np
import pytest
from numba.core import caching

from mppkit.loops import filling_loop, loop


def double(x):
    return 2 * x


def test_a_loop_runs_where_no_cache_can_be_written(monkeypatch):
    def refuse(locator):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    compiled = loop(double)
    assert compiled(4) == 8 and compiled.stats.cache_path is None


def add_doubles(into, values, factor):
    for k in range(len(values)):
        into[k] += factor * double(values[k])


def test_a_filling_loop_takes_any_types_but_never_fills_a_copy():
    fill, into = filling_loop(add_doubles), np.zeros(3)
    fill(into, np.arange(3), 2)
    fill(into, np.ones(3, np.float32), 0.25)
    assert into.tolist() == [0.5, 4.5, 8.5]
    with pytest.raises(ValueError, match="C order"):
        fill(into[::2], np.arange(2), 2)
    with pytest.raises(IndexError):
        fill(into, np.arange(4), 2)
