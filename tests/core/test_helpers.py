"""The processes that help to compile."""

import os
import sys
from pathlib import Path

from mppkit.compiler.helpers import Helpers


def test_a_helper_starts_with_a_path_object_in_the_search_path(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, Path("somewhere")])
    helpers = Helpers()
    helpers.offer({"process": (os.getpid, ())})
    helpers._drive()
    assert helpers.result("process") not in (None, os.getpid())
