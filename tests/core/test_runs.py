"""Saving, loading, and surviving interruptions."""

import errno
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import xarray as xr

import mppkit as mpp
from mppkit.runs import driver

PLUGIN = """
from pathlib import Path
import mppkit as mpp

Path(__file__).with_suffix(".ran").touch()

@mpp.unary_term
def shade(a, image):
    return mpp.pixel(image, a.x, a.y)
"""


def strauss(folder=None, overrides=None, **options):
    options = {"seed": 3, "chains": 2, "tune": 10, "draws": 30, "progress": False} | options
    return mpp.sample("strauss", output=folder, overrides=overrides, **options)


def assert_same(run, other):
    xr.testing.assert_identical(run.trace, other.trace)
    assert run.objects.equals(other.objects)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != "checkpoint.npz"}


def interrupt(share):
    raise KeyboardInterrupt


@pytest.fixture
def short_turns(monkeypatch):
    monkeypatch.setattr(driver, "ROUND_SECONDS", 0.002)
    monkeypatch.setattr("mppkit.solvers.recorder.BATCH_SECONDS", 0.001)


def test_a_saved_run_loads_whole_and_its_model_repeats_it(tmp_path):
    run = strauss(tmp_path / "a", {"window.mask": np.tri(20)})
    assert_same(mpp.load(tmp_path / "a"), run)
    mpp.load(tmp_path / "a").save(tmp_path / "b")
    assert_same(mpp.sample(tmp_path / "b" / "model.yaml", progress=False), run)
    assert (tmp_path / "b" / "objects.csv").read_bytes() == (tmp_path / "a" / "objects.csv").read_bytes()


def test_results_are_replaced_only_by_force_and_then_entirely(tmp_path):
    strauss(tmp_path)
    mpp.add_to_run(tmp_path, "report.html", b"old")
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(mpp.InputError, match="--force"):
        strauss(tmp_path, seed=4)
    assert contents(tmp_path) == before
    assert_same(strauss(tmp_path, seed=4, force=True), mpp.load(tmp_path))
    assert set(before) - set(contents(tmp_path)) == {"report.html"}


@pytest.mark.parametrize("solver", [{"type": "mcmc"}, {"type": "mcmc", "tile": 0.5}, {"type": "tempering"}])
def test_resuming_again_and_again_ends_as_an_undisturbed_run(tmp_path, short_turns, solver):
    overrides = {"solver": solver | {"sweep": 3333}}
    partial = strauss(tmp_path, overrides, progress=interrupt)
    assert not partial.complete and partial.trace.posterior.sizes["draw"] >= 1
    assert not mpp.resume(tmp_path, progress=interrupt).complete
    assert_same(mpp.resume(tmp_path, progress=False), strauss(None, overrides))


@pytest.mark.parametrize("solver", ["mcmc", "tempering"])
def test_extending_equals_a_longer_run(tmp_path, solver):
    overrides = {"solver": {"type": solver, "thin": 7}}
    strauss(tmp_path, overrides)
    assert_same(mpp.resume(tmp_path, draws=50, progress=False), strauss(None, overrides, draws=50))


def test_an_interrupted_run_leaves_finished_results_alone(tmp_path, short_turns):
    strauss(tmp_path)
    before = contents(tmp_path)
    strauss(tmp_path, draws=10_000, force=True, progress=interrupt)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_process_resumes_to_the_same_trace(tmp_path, how):
    options = {"seed": 3, "chains": 2, "tune": 10, "draws": 3000}
    expected = strauss(**options)
    code = f"""if True:
        import signal, time, mppkit as mpp, mppkit.runs.driver as driver
        signal.signal(signal.SIGINT, signal.default_int_handler)
        driver.CHECKPOINT_SECONDS, driver.CHECKPOINT_SHARE, driver.ROUND_SECONDS = 0, 1, 0.01
        def report(share):
            print(share, flush=True)
            time.sleep(60 * (share > 0.5))
        mpp.sample("strauss", output={str(tmp_path)!r}, progress=report, **{options})
    """
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as process:
        assert any(float(line) > 0.1 for line in process.stdout)
        time.sleep(0.01)
        process.send_signal(how)
        process.communicate()
    assert (tmp_path / "checkpoint.npz").exists()
    assert_same(mpp.resume(tmp_path, progress=False), expected)


def test_a_full_disk_is_reported_and_damages_nothing(tmp_path, monkeypatch):
    def full(path, data):
        raise OSError(errno.ENOSPC, "No space left on device")

    strauss(tmp_path)
    before = contents(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(mpp.InputError, match="No space left"):
        patch.setattr(Path, "write_bytes", full)
        strauss(tmp_path, seed=4, force=True)
    assert contents(tmp_path) == before
    assert_same(mpp.resume(tmp_path, progress=False), strauss(seed=4))


def test_an_unwritable_folder_is_reported_before_sampling(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(mpp.InputError, match="cannot write"):
        strauss(tmp_path / "file" / "out", progress=pytest.fail)


def test_a_changed_image_or_plugin_is_noticed_and_loading_runs_no_code(tmp_path):
    image, plugin, out = tmp_path / "image.png", tmp_path / "plugin.py", tmp_path / "out"
    PIL.Image.fromarray(np.eye(8, dtype=np.uint8)).save(image)
    plugin.write_text(PLUGIN)
    mpp.sample(
        mpp.Model(plugins=[plugin], energy=["shade"]), image, draws=5, tune=0, output=out, progress=False
    )
    PIL.Image.fromarray(np.tri(8, dtype=np.uint8)).save(image)
    with pytest.raises(mpp.InputError, match="image.png has changed"):
        mpp.resume(out)
    plugin.write_text(PLUGIN + "# edited")
    plugin.with_suffix(".ran").unlink()
    with pytest.raises(mpp.InputError, match="plugin.py has changed"):
        mpp.resume(out)
    assert "shade" in mpp.load(out).trace.posterior and not plugin.with_suffix(".ran").exists()


@pytest.mark.parametrize(("name", "action"), [("trace.nc", mpp.load), ("state.npz", mpp.resume)])
def test_a_damaged_file_is_named(tmp_path, name, action):
    strauss(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:999])
    with pytest.raises(mpp.InputError, match=f"{name} is damaged"):
        action(tmp_path)


def test_a_cut_off_overlay_is_drawn_again(tmp_path):
    run = strauss(tmp_path)
    (tmp_path / "overlay.png").write_bytes((tmp_path / "overlay.png").read_bytes()[:999])
    assert np.array_equal(mpp.load(tmp_path).overlay(), run.overlay())
