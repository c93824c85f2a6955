"""A user's own parts: in scripts, notebooks, plugins and packages, and what is said when they are wrong."""

import importlib
import linecache
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

import mppkit as mpp
from mppkit.errors import CompileError

ROOT = Path(__file__).parents[2]
EXAMPLES = {"cells": 30, "crowding": 10, "split_merge": 40}
SOURCES = [(ROOT / "examples" / f"{name}.py").read_text() for name in EXAMPLES]
TWO = {"x": [10.0, 14.0], "y": [10.0, 10.0], "radius": [4.0, 4.0]}
CELLS = np.array([[15, 15, 6], [35, 30, 9]])
USE = """
import numpy as np
y, x = np.mgrid[:48, :48]
image = sum(np.hypot(x - cx, y - cy) < r for cx, cy, r in [(15, 15, 6), (35, 30, 9)]).astype(float)
kernels = ["birth_death", "translate", "perturb", split_cells]
solver = mpp.Anneal(start=1.5, end=0.05, steps=50)
energy = mpp.intensity(0.1) + 10 * cell_contrast + 20 * crowding
model = mpp.Model(Cell, energy=energy, kernels=kernels, solver=solver)
found = mpp.sample(model, image, seed=1, chains=1).objects.sort_values("x")[["x", "y", "radius"]].to_numpy()
"""
NAMESAKES = """
import mppkit as mpp
Disc = mpp.object_type("disc", radius=mpp.Uniform(4, 5))

@mpp.pair_term(reach=24)
def overlap(a, b):
    return max(0.0, a.radius + b.radius - mpp.distance(a, b))

@mpp.pair_term(reach=24)
def strauss(a, b):
    return 7.0
"""


@pytest.fixture
def notebook(monkeypatch):
    """Runs cells as IPython does: in one module without a file, with the source in `linecache` alone."""
    module = ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", module)

    def run(source):
        name = f"<cell-{len(linecache.cache)}>"
        monkeypatch.setitem(linecache.cache, name, (len(source), None, source.splitlines(True), name))
        exec(compile(source, name, "exec"), vars(module))
        return module

    run("import math, random, numpy as np, mppkit as mpp\nD = mpp.object_type('d', radius=mpp.Uniform(4, 5))")
    return run


@pytest.fixture
def examples(tmp_path):
    return Path(shutil.copytree(ROOT / "examples", tmp_path / "examples"))


def python(*arguments, folder):
    path = os.pathsep.join([str(ROOT), str(folder)])
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, cwd=folder, env=os.environ | {"PYTHONPATH": path}, text=True)


def energy(model, image=None):
    return mpp.Chain(mpp.Scene(model.replace(window={"x": [0, 20], "y": [0, 20]}), image)).insert(TWO).energy


def test_the_examples_are_short():
    assert all(len(text.splitlines()) <= most for text, most in zip(SOURCES, EXAMPLES.values(), strict=True))


def test_the_examples_in_a_notebook_with_redefinition(notebook):
    for source in *SOURCES, USE:
        cells = notebook(source)
    assert cells.found == pytest.approx(CELLS, abs=1)
    before = mpp.Model(cells.Cell, energy=cells.crowding)
    notebook(SOURCES[1].replace("1 - mpp", "2 - mpp"))
    assert energy(mpp.Model("cell", energy="crowding")) == 1.5
    assert energy(before) == 0.5


def test_the_examples_in_a_script(tmp_path):
    (tmp_path / "script.py").write_text("\n".join([*SOURCES, USE, "np.save('found', found)"]))
    python("script.py", folder=tmp_path)
    assert np.load(tmp_path / "found.npy") == pytest.approx(CELLS, abs=1)


def test_the_examples_from_yaml(examples):
    y, x = np.mgrid[:48, :48]
    image = sum(np.hypot(x - cx, y - cy) < r for cx, cy, r in CELLS).astype(float)
    found = mpp.sample(examples / "cells.yaml", image, seed=1, chains=1).objects.sort_values("x")
    assert found[["x", "y", "radius"]].to_numpy() == pytest.approx(CELLS, abs=1)
    runs = [mpp.sample(examples / f"{name}.yaml", seed=1, chains=1, draws=300) for name in list(EXAMPLES)[1:]]
    plain, split = (run.trace["posterior"]["n_objects"].mean().item() for run in runs)
    assert split == pytest.approx(plain, abs=1.3)  # 4.5 standard errors, for counts with a deviation of 3.5


def test_the_examples_from_an_installed_package_and_after_its_removal(examples, tmp_path):
    (examples / "__init__.py").write_text("from . import cells, crowding, split_merge\n")
    examples = examples.rename(tmp_path / "my_cells")
    lines = (examples / "split_merge.yaml").read_text().splitlines(True)
    (examples / "my_discs.yaml").write_text("".join(line for line in lines if "plugins" not in line))
    info = tmp_path / "my_cells-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: my-cells\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[mppkit.plugins]\ncells = my_cells\n")
    code = "import mppkit as m; print(len(m.Chain(m.Scene(m.load_model('{}')), 1).advance(9999).objects))"
    assert 15 < int(python("-c", code.format("my_discs"), folder=tmp_path)) < 60
    shutil.rmtree(info), shutil.rmtree(examples)
    usual = len(mpp.Chain(mpp.Scene(mpp.load_model("strauss")), 1).advance(9999).objects)
    assert int(python("-c", code.format("strauss"), folder=tmp_path)) == usual


def test_a_package_s_model_means_its_own_namesakes(tmp_path, monkeypatch):
    package = tmp_path / "namesakes"
    package.mkdir()
    (package / "__init__.py").write_text(NAMESAKES)
    (package / "mine.yaml").write_text("object: disc")
    (tmp_path / "other.yaml").write_text("object: disc")
    monkeypatch.syspath_prepend(tmp_path)
    packages = [*mpp.parts.registry._packages(), importlib.import_module("namesakes")]
    monkeypatch.setattr(mpp.parts.registry, "_packages", lambda: packages)
    model = mpp.load_model("mine")
    assert model.object.__module__ == "namesakes"
    assert mpp.load_model(tmp_path / "other.yaml").object.__module__.startswith("mppkit.models")
    mpp.save_model(model, tmp_path / "saved.yaml")
    assert mpp.load_model(tmp_path / "saved.yaml") == model


def test_every_edit_in_a_notebook_takes_effect(notebook):
    cells = notebook("K = 1\nT = np.ones(2)\ndef f(x): return K * T[0] * x\n")
    notebook("@mpp.unary_term\ndef t(a): return f(a.radius)\nm = mpp.Model(D, energy=t)")
    energies = [energy(cells.m)]
    for edit in "K = 2", "T[0] = 3", "def f(x): return 1.0":
        energies.append(energy(notebook(edit).m))
    assert energies == [8, 16, 48, 2]


def test_every_edit_of_a_plugin_or_its_helper_takes_effect(tmp_path):
    plugin, helper, file = tmp_path / "terms.py", tmp_path / "edited_helper.py", tmp_path / "model.yaml"
    file.write_text("plugins: terms.py\nobject: d\nenergy: t\n")
    head = "import mppkit as mpp, edited_helper\nD = mpp.object_type('d', radius=mpp.Uniform(4, 5))\n"
    energies = []
    for own, theirs in (1, 1), (2, 1), (2, 3):
        plugin.write_text(f"{head}@mpp.unary_term\ndef t(a): return {own} * edited_helper.f()\n")
        helper.write_text(f"def f(): return {theirs}\n")
        energies.append(energy(mpp.load_model(file)))
    assert energies == [2, 4, 12]


def test_namesakes_of_built_in_parts_leave_the_built_in_models_alone(notebook, tmp_path):
    built_in = {name: mpp.load_model(name) for name in mpp.parts.registry.models()}
    cells = notebook(NAMESAKES)
    script = mpp.Model(cells.Disc, energy=2.0 * cells.overlap + cells.strauss)
    assert energy(script) == energy(mpp.load_model(script, {"seed": 1})) == 15
    (tmp_path / "mine.py").write_text(NAMESAKES)
    (tmp_path / "model.yaml").write_text("plugins: mine.py\nobject: disc\nenergy: [overlap, strauss]\n")
    mpp.save_model(mpp.load_model(tmp_path / "model.yaml"), tmp_path / "again.yaml")
    assert energy(mpp.load_model(tmp_path / "again.yaml")) == 11
    assert {name: mpp.load_model(name) for name in built_in} == built_in


def test_a_term_reads_the_users_arrays(notebook):
    cells = notebook("@mpp.unary_term\ndef t(a, depth): return mpp.pixel(depth, a.x, a.y)")
    assert energy(mpp.Model(cells.D, energy=cells.t(depth=np.tile(np.arange(20.0), (20, 1))))) == 24


def test_an_outline_gives_the_extent():
    def corners(a):
        return [
            (a.x + i * a.width / 2, a.y + j * a.height / 2) for i, j in [(1, 1), (1, -1), (-1, -1), (-1, 1)]
        ]

    box = mpp.object_type("box", outline=corners, width=mpp.Uniform(1, 6), height=mpp.Uniform(1, 8))
    assert (box.extent(), box(width=(1, 15)).extent()) == (5, 8.5)


@pytest.mark.parametrize(
    "line, cause",
    [
        ("return a.radus", "the object has no 'radus'"),
        ("return np.zeros(3)[0]", "cannot create arrays"),
        ("return [a.x, a.y][0]", "cannot create arrays or lists"),
        ("return SETTINGS['k']", "cannot use 'SETTINGS'"),
        ("return mpp.distance(a)", "missing a required argument: 'b'"),
        ("return TABLE[a.x]", "an index must be an integer"),
        ("return math.dist((0, 0), (1, 1))", "has no math.dist"),
        ("return unknown", "'unknown' is not defined"),
        ("return random.random()", "unseeded random numbers"),
        ("print(a.x); return 0.0", "cannot print"),
    ],
)
def test_a_compile_error_is_one_short_line_that_points_into_the_helper(notebook, line, cause):
    notebook(f"SETTINGS, TABLE = {{'k': 1}}, np.ones(3)\ndef helper(a):\n    fine = 1\n    {line}\n")
    cells = notebook("@mpp.unary_term\ndef mine(a):\n    return helper(a)\n")
    with pytest.raises(CompileError) as caught:
        energy(mpp.Model(cells.D, energy=cells.mine))
    message = str(caught.value)
    assert message.startswith("term 'mine' ") and message.endswith(f"line 4, in helper: {line})")
    assert cause in message and "\n" not in message and len(message) < 220


def test_a_missing_return_is_explained(notebook):
    cells = notebook("@mpp.unary_term\ndef mine(a):\n    if a.x > 0:\n        return 1.0\n")
    with pytest.raises(CompileError, match="must return a number on every path .*in mine"):
        energy(mpp.Model(cells.D, energy=cells.mine))


@pytest.mark.parametrize(
    "line", ["v[0] += 1", "v[1:][0] = 2", "v[:] = 0", "v += 1", "v.fill(0)", "v.sort()", "image[0, 0] = 1"]
)
def test_arrays_that_chains_share_cannot_be_written(notebook, line):
    cells = notebook(f"@mpp.unary_term\ndef mine(a, v, image):\n    {line}\n    return 0.0\n")
    with pytest.raises(CompileError, match="read-?only"):
        energy(mpp.Model(cells.D, energy=cells.mine(v=np.ones(3))), np.eye(21))


def test_numbas_own_report_stands_in_for_an_explanation_that_fails(notebook, monkeypatch):
    monkeypatch.setattr("mppkit.compiler.explain._locations", None)
    cells = notebook("@mpp.unary_term\ndef mine(a):\n    return unknown\n")
    with pytest.raises(CompileError, match="(?s)term 'mine' cannot be compiled: Failed in.*unknown"):
        energy(mpp.Model(cells.D, energy=cells.mine))


def test_a_damaged_cache_is_mended_and_a_warm_process_imports_no_numba(tmp_path, monkeypatch):
    script = (
        "import sys, mppkit as mpp\n"
        "scene = mpp.Scene(mpp.Model(window={'x': [0, 1], 'y': [0, 1]}))\n"
        "print(*mpp.inside(scene, {'x': [0.5, 2], 'y': [0.5, 0.5]}), 'numba' in sys.modules)"
    )
    monkeypatch.setenv("MPPKIT_CACHE", str(tmp_path / "cache"))
    assert python("-c", script, folder=tmp_path) == "True False True\n"
    (entry,) = (tmp_path / "cache").iterdir()
    code = entry.read_bytes()
    for damaged in code[: len(code) // 2], code[:200] + bytes(64) + code[264:]:
        entry.write_bytes(damaged + b"?")
        assert python("-c", script, folder=tmp_path) == "True False True\n"
    assert python("-c", script, folder=tmp_path) == "True False False\n"


def test_a_warm_run_imports_no_numba(tmp_path):
    script = "import sys, mppkit as mpp; mpp.sample('strauss', draws=2); print('numba' in sys.modules)"
    python("-c", script, folder=tmp_path)
    assert python("-c", script, folder=tmp_path) == "False\n"


def test_a_parameter_or_a_mark_may_have_the_name_of_a_hook():
    Crate = mpp.object_type("crate", columns=mpp.Uniform(1, 2), records=mpp.Uniform(3, 4))

    @mpp.unary_term
    def stacking(a, scores=0.5, expected_count=1.0):
        return scores * a.columns + expected_count

    model = mpp.Model(Crate, energy=mpp.intensity(50) + stacking, window={"x": [0, 1], "y": [0, 1]})
    objects = mpp.sample(model, draws=5, tune=5, seed=1, progress=False).objects
    assert len(objects) and np.allclose(objects["score"], -(0.5 * objects["columns"] + 1))


def test_a_kernels_parameter_or_a_mark_may_have_the_name_of_a_helper():
    @mpp.kernel
    def idle(move, propose_for=1.0):
        return -math.inf

    @mpp.involution()
    def unchanged(a, b, functions=1):
        pass

    Gem = mpp.object_type("gem", vertices=mpp.Uniform(3, 8))
    assert idle.propose_for == unchanged.functions == 1 and list(Gem.marks()) == ["vertices"]
