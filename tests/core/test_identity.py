"""Whatever a run depends on is noticed when it changes: by `resume`, by a batch and by the compile cache."""

import sys
from pathlib import Path
from types import ModuleType

import PIL.Image
import pytest

import mppkit as mpp
from mppkit.runs.identity import Identity
from tests import discs

FILES = {
    "model.yaml": "plugins: plugin.py\nobject: point\nenergy: {type: cost, table: a.txt}\nsolver: {draws: 2}",
    "plugin.py": """
import pathlib, mppkit as mpp, costs.first
class Cost(mpp.UnaryTerm):
    table: mpp.FilePath
    def prepare(self, scene):
        return {"c": costs.first.cost() + float(pathlib.Path("undeclared.txt").read_text())}
    @staticmethod
    def statistic(a, c): return c
""",
    "costs/__init__.py": "",
    "costs/first.py": "from .second import cost",
    "costs/second.py": "def cost(): return 1",
    "a.txt": "1",
    "undeclared.txt": "1",
}
SCRIPT = """
import functools, mppkit as mpp
class Limits:
    def low(self): return 1
OPTIONS, limits = {"k": [2]}, Limits()
@functools.cache
def cached(): return 3
class Cost(mpp.UnaryTerm):
    def prepare(self, scene): return {"c": OPTIONS["k"][0] + limits.low() + cached()}
    @staticmethod
    def statistic(a, c): return c
@mpp.pair_term(reach=4)
def near(a, b): return 5
model = mpp.Model(mpp.object_type("t", angle=mpp.Periodic(6)), energy=Cost() + near)
"""


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()
    PIL.Image.fromarray(discs.picture(16)[0]).save("images/a.png")


def status(model, **options):
    return mpp.sample_batch(model, "images", "out", chains=1, **options)["status"][0]


@pytest.mark.parametrize("edited", ["costs/second.py", "a.txt", "undeclared.txt"])
def test_an_edited_file_stops_resuming_and_skipping(edited):
    Path("costs").mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text)
    assert [status("model.yaml"), status("model.yaml")] == ["done", "skipped"]
    Path(edited).write_text(FILES[edited].replace("1", "2"))
    with pytest.raises(mpp.InputError, match="has changed"):
        mpp.resume("out/a", draws=3)
    assert status("model.yaml") == "failed"
    Path(edited).write_text(FILES[edited])
    assert mpp.resume("out/a", draws=3).complete


def test_the_files_of_a_model_within_a_model_count():
    Path("inner.yaml").write_text("{object: segment, start: start.csv}")
    keys = set()
    for x in 1, 2, 2:
        Path("start.csv").write_text(f"x,y,length,angle\n{x},1,10,0")
        keys.add(Identity.of(mpp.load_model("grouping", {"edgels": "inner.yaml"})).key)
    assert len(keys) == 2


def test_every_edit_of_a_script_counts_and_running_it_again_does_not(monkeypatch):
    def key(source):
        monkeypatch.setitem(sys.modules, "__main__", script := ModuleType("__main__"))
        exec(source, vars(script))
        return Identity.of(script.model).key

    assert key(SCRIPT) == key(SCRIPT)
    assert len({key(SCRIPT.replace(digit, "9")) for digit in "0123456"} | {key(SCRIPT)}) == 8


@pytest.mark.parametrize("line", ["return cost(params)", "p = params; return p.COST"])
def test_a_module_that_is_passed_as_a_value_is_compiled_as_it_is_now(line):
    script = {"mpp": mpp, "params": ModuleType("params"), "__name__": "script"}
    exec(f"def cost(p): return p.COST\n@mpp.unary_term\ndef term(a):\n    {line}", script)
    for script["params"].COST in 2.0, 3.0:
        model = mpp.Model(window={"x": [0, 1], "y": [0, 1]}, energy=script["term"])
        assert mpp.Chain(mpp.Scene(model)).insert({"x": [0.5], "y": [0.5]}).energy == script["params"].COST
