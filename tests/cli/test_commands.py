import json
import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import mppkit as mpp
from mppkit.cli import main
from mppkit.compiler.cache import cache_folder
from mppkit.parts import registry

ROOT = Path(__file__).parents[2]
QUICK = ["--set", "solver.draws=20", "--set", "solver.tune=0"]


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def cli(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return cli


def test_sample_writes_every_output_and_ends_with_a_verdict(cli):
    status, out, _ = cli("sample", "curves", ROOT / "examples/curves.png", "--seed", 1, "--chains", 1)
    objects = pd.read_csv("out/objects.csv")
    assert status == 0 and f"{len(objects)} objects" in out and len(objects) > 5
    assert out.splitlines()[-1].startswith(mpp.diagnostics.diagnose(mpp.load("out")).line)
    assert {"x", "y", "length", "angle", "score", "x0", "y0", "x1", "y1", "contour"} <= set(objects)
    assert len(json.loads(Path("out/objects.geojson").read_text())["features"]) > len(objects)
    assert Path("out/overlay.png").exists() and mpp.load_model("out/model.yaml").seed == 1


def test_a_sampled_run_begins_with_one_count(cli):
    out = cli("sample", "spots", ROOT / "examples/spots.png", *QUICK, "--seed", 1, "--chains", 1)[1]
    likely = (pd.read_csv("out/catalogue.csv")["probability"] > 0.5).sum()
    assert out.startswith(f"{likely} objects of probability above 0.5 (") and out.count(" objects ") == 1


def test_a_batch_ends_with_its_verdicts(cli):
    for name in "a.png", "b.png":
        shutil.copy(ROOT / "examples/curves.png", name)
    Path("c.png").write_text("no image")
    batch = "sample", "curves", "a.png", "b.png", "c.png", "--seed", 1
    assert cli(*batch, "-o", "good")[1].splitlines()[-1] == "Verdicts: 2 of 2 can be trusted."
    hasty = *batch, "--set", "solver.effort=0.01"
    for arguments in hasty, hasty, ("resume", "out"):  # done, skipped, and read back
        out = cli(*arguments)[1]
        assert "Verdicts: do not trust 2 of 2." in out and f"mppkit diagnose {Path('out/a')}" in out
        assert mpp.diagnostics.diagnose("out/b").line.removeprefix("Verdict: ") in out


@pytest.mark.parametrize(
    "where", ["mppkit.runs.driver.loading_writers", "mppkit.solvers.recorder.Recorder.advance"]
)
def test_the_advice_after_ctrl_c_works(cli, monkeypatch, where):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(where, interrupt)
        status, out, _ = cli("sample", "strauss", *QUICK, "-o", "my run")
    assert status == 130 and cli(*shlex.split(out.partition("To go on: mppkit")[2]))[0] == 0


def test_running_out_of_memory_gets_one_line(cli, monkeypatch):
    monkeypatch.setattr(mpp, "sample", lambda *arguments, **options: bytes(2**62))
    status, _, error = cli("sample", "strauss")
    assert status == 2 and "out of memory" in error and error.count("\n") == 1


def test_resume_extends_a_run(cli):
    cli("sample", "strauss", *QUICK)
    assert cli("resume", "out", "--draws", 30)[0] == 0
    assert mpp.load("out").trace.posterior.sizes["draw"] == 30


@pytest.mark.parametrize("name", registry.models())
def test_init_prints_the_built_in_model_and_list_names_it(cli, name):
    Path("mine.yaml").write_text(cli("init", name.upper())[1], "utf-8")
    assert mpp.load_model("mine.yaml") == mpp.load_model(name)
    assert f"  {name}\n" in cli("list")[1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["sample", "curve"], "did you mean 'curves'"),
        (["sample", "curves"], "needs an image"),
        (["sample", "curves", "broken.png"], "broken.png"),
        (["sample", "strauss", "--set", "solver.drows=5"], "strauss: solver.drows: unknown key"),
        (
            ["sample", "strauss", "--set", "solver.draws=0"],
            "solver.draws: should be greater than or equal to 1",
        ),
        (["sample", "strauss", "--set", "solver.draws"], "KEY=VALUE"),
        (["sample", "strauss", "--set", "energy.0.beta=1e12"], "the limit is"),
        (["sample", "strauss", "--set", "solver.draws=1e7"], "strauss: the trace would hold"),
        (["sample", "strauss", "--set", "start=[[5, 5]]"], "strauss: "),
        (
            ["sample", "strauss", "--set", "fixed={x: [1]}"],
            "strauss: fixed: the table of",
        ),
        (["sample", "strauss", "--set", "kernels=[translate]"], "strauss: kernels: none adds"),
        (["sample", "strauss", "--set", "solver={type: anneal, start: 1e-323}"], "equal to 1e-100, not"),
        (["sample", "strauss", "--set", "solver.tile=1e300"], "solver.tile: should be less"),
        (["sample", "strauss", "--set", "window=3"], "window: should be a mapping"),
        (["check", "strauss", "--set", "outputs=[link]"], "strauss: output 'link'"),
        (["sample", "curves", "--set", "sensitivty=2"], "did you mean 'sensitivity'"),
        (["sample", "strauss", "--chains", 0], "--chains"),
        (["resume", "x" * 300], "too long"),
        (["sample", "strauss", "--set", "solver={type: tempering, replicas: 256, draws: 1e6}"], "replicas"),
        (["init", "nothing"], "no built-in model"),
        (["resume", "nowhere"], "no run to resume"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(cli, arguments, words):
    Path("broken.png").write_bytes((ROOT / "examples/curves.png").read_bytes()[:200])
    status, _, error = cli(*arguments)
    assert status == 2 and words in error and error.count("\n") == 1
    assert not Path("out").exists()


def test_python_names_the_model_file_too():
    with pytest.raises(mpp.InputError, match=r"^curves: the model needs an image"):
        mpp.sample("curves")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: mpp.Model("pont"), "object.type: unknown object 'pont'; did you mean 'point'"),
        (lambda: mpp.intensity(-1), "beta: should be greater than 0, not -1"),
        (lambda: mpp.sample([[0, 1]], "curves"), "the model should be"),
        (lambda: mpp.sample("curves", ["a.png", "b.png"]), "sample_batch"),
    ],
)
def test_bad_input_from_python_gets_one_line(call, words):
    with pytest.raises(mpp.InputError, match=words):
        call()


@pytest.mark.parametrize("solver", [None, {}, {"draws": 5}])
def test_a_solver_without_a_type_is_mcmc(solver):
    assert mpp.load_model("strauss", {"solver": solver}).solver == mpp.Mcmc(**solver or {})


def command(*arguments, cache=None, heavy=("numba", "arviz")):
    """Starts the command line, which then prints the heavy libraries that it imported."""
    code = f"import atexit, sys; atexit.register(lambda: print({set(heavy)} & set(sys.modules)));"
    environment = os.environ | ({"MPPKIT_CACHE": str(cache)} if cache else {})
    line = [sys.executable, "-c", f"{code} import mppkit.__main__", *map(str, arguments)]
    return subprocess.Popen(line, cwd=ROOT, env=environment, text=True, stdout=-1, stderr=-2)


def test_help_imports_no_heavy_library():
    assert command("--help", heavy=("numba", "arviz", "pandas")).communicate()[0].endswith("set()\n")


@pytest.mark.parametrize("cached", ["all but a term", "nothing"])
@pytest.mark.slow
def test_two_first_runs_at_once_say_so_and_the_next_compiles_nothing(tmp_path, cached):
    (tmp_path / "own.py").write_text("import mppkit as mpp\n@mpp.unary_term\ndef lean(a): return a.x / 7\n")
    (tmp_path / "model.yaml").write_text(
        "plugins: own.py\nobject: point\nwindow: {x: [0, 4], y: [0, 4]}\nenergy: [lean]\n"
    )
    if cached != "nothing":
        mpp.sample("strauss", draws=2, tune=0, chains=1, progress=False)
        shutil.copytree(cache_folder(), tmp_path / "cache", ignore=shutil.ignore_patterns(".*"))

    def sample(folder):
        options = *QUICK, "--seed", 1, "-o", tmp_path / folder
        return command("sample", tmp_path / "model.yaml", *options, cache=tmp_path / "cache")

    assert all("Compiling" in process.communicate()[0] for process in [sample("a"), sample("b")])
    again = sample("c").communicate()[0]
    assert "Compiling" not in again and "arviz" not in again
    assert len({(tmp_path / folder / "objects.csv").read_bytes() for folder in "abc"}) == 1


def test_every_package_is_shipped():
    shipped = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = [
        Path(folder)
        for folder, _, files in os.walk(ROOT / "mppkit", followlinks=True)
        if "__init__.py" in files
    ]
    assert sorted(shipped) == sorted(".".join(folder.relative_to(ROOT).parts) for folder in folders)
