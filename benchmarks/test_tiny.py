"""Every benchmark still runs: at a tiny size, on stand-ins for the real data. `make benchmarks` runs this.

Nothing is timed. Without spatstat, a comparison with it stops where spatstat would be called.
"""

import runpy
import shutil
import sys
from pathlib import Path

import pytest

import mppkit as mpp
from benchmarks import stand_ins
from benchmarks.common import sized
from benchmarks.spatstat import MissingPeer

ROOT = Path(__file__).parents[1]
MOST_DRAWS = 10
COMMANDS = [
    "check",
    "clusters --data DATA",
    "combining",
    "commands",
    "contour_pictures",
    "cracks --data DATA",
    "curves --data DATA",
    "diagnostics",
    "dimensions",
    "evidence --data DATA",
    "fit reference --reference DATA",
    *(
        f"fit {part}"
        for part in ("coverage", "marks", "replicates", "edge", "clustered", "nested", "profile", "size")
    ),
    "fit_boundaries --data DATA --output weights.json",
    "fit_pictures",
    "gallery changepoints --pictures .",
    "gallery changepoints --classics --data DATA",
    "gallery_sizes",
    "gallery_speed --data DATA",
    *(f"gibbs {part}" for part in ("moments", "rates", "ess")),
    *(f"goodness {part} --reference DATA" for part in ("agreement", "level", "speed", "size")),
    "grouping --data DATA",
    "grouping_fit --data DATA --output weights.json",
    "iclust --data DATA",
    "image_models scores peer copies speed samples --data DATA",
    "inference",
    "inference_pictures",
    "kinds",
    "kinds --gallery",
    "line_pictures",
    "mosaic borders --effort 0.1",
    "movie",
    "nuclei --harder --data DATA",
    "nuclei_pictures",
    "peaks --data DATA",
    "peaks_pictures",
    "peaks_real --data DATA --pictures .",
    "peaks_samplers",
    "photographs --data DATA",
    "reading_picture",
    "readme_picture",
    "real_images --data DATA",
    "spots planes volume variants precision speed stars --data DATA",
    "spots_pictures",
    "spots_real smfish sep128 spitzer64 movie --planted --peer --data DATA --pictures .",
    "spots_speed sparse 64 --data DATA",
    "star_fluxes",
    "strauss",
    "tutorial_pictures",
    "waiting",
    "windows",
]

pytestmark = pytest.mark.skipif(sized(True, False), reason="needs MPPKIT_TINY_BENCHMARKS=1")


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    stand_ins.write(folder)
    return folder


@pytest.fixture
def short_chains(monkeypatch):
    sample = mpp.sample

    def with_few_draws(model, image=None, **options):
        if isinstance(mpp.load_model(model).solver, mpp.Mcmc):
            for name in "draws", "tune":
                options[name] = min(options.get(name) or MOST_DRAWS, MOST_DRAWS)
        return sample(model, image, **options)

    monkeypatch.setattr(mpp, "sample", with_few_draws)


def files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", COMMANDS)
def test_it_runs(command, data, short_chains, tmp_path, monkeypatch, capsys):
    for folder in "docs", "examples":  # some benchmarks write the pictures and the examples' data
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=":")
    monkeypatch.setattr(sys, "argv", [str(data) if word == "DATA" else word for word in command.split()])
    before = files_in(tmp_path)
    try:
        runpy.run_module(f"benchmarks.{sys.argv[0]}", run_name="__main__", alter_sys=True)
    except MissingPeer as missing:
        pytest.skip(str(missing))
    assert capsys.readouterr().out or files_in(tmp_path) != before


def test_none_is_left_out():
    scripts = {
        path.stem for path in (ROOT / "benchmarks").glob("*.py") if "\nif __name__" in path.read_text()
    }
    assert scripts - {"test_tiny"} == {command.split()[0] for command in COMMANDS}
