from numba.core import caching

from mppkit.loops import loop


def double(x):
    return 2 * x


def test_a_loop_runs_where_no_cache_can_be_written(monkeypatch):
    def refuse(locator):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    compiled = loop(double)
    assert compiled(4) == 8 and compiled.stats.cache_path is None
