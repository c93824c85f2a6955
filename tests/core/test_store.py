"""No command loses a file that is not its own to replace."""

import json
import math
import pickle
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import mppkit as mpp
import mppkit.models
from mppkit.cli import main
from mppkit.common import cores
from mppkit.runs.checkpoint import Checkpoint
from tests import discs

QUICK = {"draws": 5, "tune": 0, "chains": 1, "seed": 1}
STORED = Path(__file__).with_name("stored")


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def strauss(**options):
    return mpp.sample("strauss", **{"output": "out"} | QUICK | options)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refused(words, call, *arguments, **options):
    before = contents()
    with pytest.raises(mpp.InputError, match=words):
        call(*arguments, **options)
    assert contents() == before


def kill(share):
    raise SystemExit


def killed(**options):
    with pytest.raises(SystemExit):
        strauss(progress=kill, **options)


class Extra(mpp.Output):
    def apply(self, result, scene):
        return mpp.Result(result.objects, "point", result.outlines, tables={"extra": result.objects})


@pytest.mark.parametrize("name", ["state.npz", "checkpoint.npz", "objects.csv"])
def test_a_users_file_stops_a_run_before_it_begins(name):
    Path(name).write_text("mine")
    refused(name, strauss, output=".")


def test_a_file_with_the_name_of_a_known_table_stops_a_run_before_it_begins():
    for name in "catalogue.csv", "contours.csv":
        Path(name).write_text("mine")
    image, options = discs.picture(40)[0], {"output": ".", "progress": kill}
    refused("catalogue.csv", mpp.sample, discs.model().replace(solver={"type": "mcmc"}), image, **options)
    refused("contours.csv", mpp.sample, "curves", image, **options)
    assert strauss(output=".").complete  # which writes neither


def test_the_geometry_of_a_sampled_run_is_its_catalogues_shapes():
    model = discs.model().replace(object=mpp.Segment(length=(2, 5)), solver={"type": "mcmc"})
    run = mpp.sample(model, discs.picture(40)[0], output="out", **QUICK)
    features = json.loads(text := Path("out/objects.geojson").read_text())["features"]
    lengths = [math.dist(*feature["geometry"]["coordinates"]) for feature in features]
    assert lengths and lengths == pytest.approx(run.catalogue["length"].tolist())
    mpp.load("out").save("again")
    assert Path("again/objects.geojson").read_text() == text


def test_hidden_files_of_the_users_stay_and_those_of_a_killed_run_go():
    mine = [Path("out", name) for name in (".staging/a.txt", ".lock", ".tiles-v2-kept/a.txt")]
    leftover = Path("out", ".partial-" + "0" * 32, "objects.csv")
    for path in *mine, leftover:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    strauss()
    assert [path.read_text() for path in mine] == ["mine"] * 3 and not leftover.parent.exists()


def test_a_users_file_with_the_name_of_a_table_stays_and_the_run_can_be_finished():
    Path("extra.csv").write_text("mine")
    with pytest.raises(mpp.InputError, match="extra.csv was not written by a run"):
        strauss(output=".", overrides={"outputs": [Extra()]})
    assert Path("extra.csv").rename("mine.csv").read_text() == "mine"
    assert mpp.resume(".").complete


def test_derived_files_replace_only_their_unedited_selves():
    strauss()
    for content in b"first", b"second":
        assert mpp.add_to_run("out", "report.html", content).read_bytes() == content
    Path("out/report.html").write_text("edited")
    refused("was edited", mpp.add_to_run, "out", "report.html", b"third")
    mpp.resume("out", draws=6)
    assert Path("out/report.html").read_text() == "edited"


@pytest.mark.parametrize("earlier", [None, "format-1-multitype"])
def test_resume_leaves_finished_results_alone_and_extends_edited_ones_only_by_force(earlier):
    shutil.copytree(STORED / earlier, "out") if earlier else strauss()
    Path("out/objects.csv").write_text("edited")
    before = contents()
    assert mpp.resume("out").complete and contents() == before
    refused("objects.csv was edited", mpp.resume, "out", draws=9)
    assert mpp.resume("out", draws=9, force=True).trace.posterior.sizes["draw"] == 9


def test_not_even_force_replaces_an_input():
    strauss()
    assert mpp.sample("out/model.yaml", output="out", force=True).complete  # which changes nothing in it
    refused("model.yaml is an input", mpp.sample, "out/model.yaml", seed=2, output="out", force=True)
    refused("objects.csv is an input", strauss, overrides={"start": "out/objects.csv"}, force=True)
    Path("link.png").symlink_to("out/overlay.png")
    refused("overlay.png is an input", mpp.sample, discs.model(), "link.png", output="out", force=True)
    trend = mpp.models.ImageTrend(map="out/overlay.png", b=0.01)
    refused(
        "overlay.png is an input",
        mpp.sample,
        mpp.load_model("strauss").replace(energy=trend),
        output="out",
        force=True,
    )


def test_an_earlier_runs_file_stays_if_it_is_an_input():
    strauss()
    PIL.Image.fromarray(discs.picture(32)[0]).save("discs.png")
    picture = mpp.add_to_run("out", "discs.png", Path("discs.png").read_bytes())
    mpp.sample(discs.model(), picture, output="out", force=True)
    assert picture.exists()


@pytest.mark.parametrize("command", ["fit", "tune"])
def test_other_commands_keep_their_inputs_too(command, capsys):
    strauss()
    before = contents()
    with pytest.raises(SystemExit, match="2"):
        main([command, "out/model.yaml", "out/objects.csv", "-o", "out/model.yaml", "--force"])
    assert "is an input" in capsys.readouterr().err and contents() == before


@pytest.mark.parametrize("tile_size", [0, 64])
def test_nothing_of_an_abandoned_run_outlives_its_replacement(tile_size):
    killed()
    refused("unfinished run", strauss, seed=2)
    refused("none adds", strauss, overrides={"kernels": ["translate"]}, force=True)
    run = mpp.sample(discs.model(tile_size=tile_size), discs.picture(128)[0], output="out", force=True)
    assert not Path("out/checkpoint.npz").exists()
    assert mpp.resume("out", discs.picture(128)[0]).objects.equals(run.objects)


@pytest.mark.parametrize("damage", [None, 0, 500])
def test_the_same_call_finishes_a_killed_run(damage):
    killed()
    Path("out/checkpoint.npz").write_bytes(Path("out/checkpoint.npz").read_bytes()[:damage])
    assert strauss().objects.equals(strauss(output=None).objects)


def test_a_folder_takes_one_run_at_a_time():
    def intrude(share):
        for call in lambda: strauss(force=True), lambda: mpp.resume("out"):
            with pytest.raises(mpp.InputError, match="another run is writing"):
                call()
        intrusions.append(share)

    intrusions = []
    assert strauss(progress=intrude).complete and intrusions


def test_formats_from_the_future_are_refused():
    run = strauss()
    Checkpoint({"format": 99}, {}).write(Path("out/state.npz"))
    refused("format 99; upgrade", mpp.resume, "out")
    run.trace.attrs["format_version"] = 99
    run.save("later")
    refused("format 99; upgrade", mpp.load, "later")
    Path("model.yaml").write_text("format: 99")
    refused("not 99", mpp.load_model, "model.yaml")


def test_a_manifest_cannot_name_files_elsewhere():
    strauss()
    Path("mine.txt").touch()
    Path("out/.written.json").write_text(json.dumps({"../mine.txt": [], "..": []}))
    strauss(force=True)
    assert Path("mine.txt").exists()


def test_a_run_can_be_pickled():
    run = mpp.sample(discs.model(), discs.picture(48)[0])
    again = pickle.loads(pickle.dumps(run))
    assert again.trace.identical(run.trace) and np.array_equal(again.overlay(), run.overlay())


@pytest.mark.parametrize("delay", [0, 0.2, 0.8])
def test_ctrl_c_never_shows_a_traceback(delay):
    code = (
        "import signal; signal.signal(2, signal.default_int_handler); import mppkit.cli as c; main = c.main"
    )
    code += "; c.main = lambda: print(flush=True) or main(); c.console()"
    line = [sys.executable, "-c", code, "sample", "strauss", "--set", "solver.sweep=1e6"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        time.sleep(delay)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=120)[1] and process.returncode == 130


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_threads_respect_a_containers_quota(monkeypatch, files, count):
    Path("cpu").mkdir()
    for name, text in files.items():
        Path(name).write_text(text)
    monkeypatch.setattr(cores, "CGROUP", Path())
    monkeypatch.setattr(cores.os, "sched_getaffinity", lambda process: range(64), raising=False)
    assert cores.cores() == count
