"""Real scheduler and worker processes, on the loopback interface."""

import dataclasses
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import PIL.Image
import pytest
import xarray as xr

import mppkit as mpp
from mppkit.cli import main
from mppkit.runs import driver
from mppkit.runs.checkpoint import Checkpoint
from mppkit.runs.packed_model import PackedModel
from tests import discs, stars

distributed = pytest.importorskip("distributed")

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
}
PLUGIN = """
import mppkit as mpp
from cluster_test_helper import WEIGHT

@mpp.pair_term(reach=0.1)
def crowding(a, b):
    return WEIGHT
"""
MODEL = """
plugins: [terms.py]
object: point
window: {x: [0, 1], y: [0, 1]}
energy: [{type: intensity, beta: 50}, crowding]
solver: {type: mcmc, tune: 5, draws: 20}
seed: 1
"""


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers")
    with distributed.LocalCluster(n_workers=0, **LOOPBACK) as cluster, distributed.Client(cluster) as client:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        environment = os.environ | {"PYTHONPATH": str(Path(mpp.__file__).parents[1])}
        workers = [subprocess.Popen(command, cwd=folder, env=environment) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=300)
            yield client
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def files(folder, without=()):
    """Their bytes, but of a trace its content: HDF5 does not always lay that out alike."""
    return {
        path.relative_to(folder): Trace(path) if path.suffix == ".nc" else path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file() and path.name not in (".written.json", *without)
    }


class Trace:
    def __init__(self, path):
        self.tree = xr.load_datatree(path, engine="h5netcdf")

    def __eq__(self, other):
        return self.tree.identical(other.tree)


def test_chains_with_a_plugin_that_the_workers_cannot_see(client, tmp_path, monkeypatch):
    for name, text in {"terms.py": PLUGIN, "cluster_test_helper.py": "WEIGHT = 0.5", "m.yaml": MODEL}.items():
        (tmp_path / name).write_text(text)
    mpp.sample(tmp_path / "m.yaml", output=tmp_path / "local")
    submit = client.submit

    def hide_and_submit(*arguments, **options):
        (tmp_path / "terms.py").unlink(missing_ok=True)
        (tmp_path / "cluster_test_helper.py").unlink(missing_ok=True)
        return submit(*arguments, **options)

    monkeypatch.setattr(client, "submit", hide_and_submit)
    mpp.sample(tmp_path / "m.yaml", output=tmp_path / "remote", client=client)
    assert not (tmp_path / "terms.py").exists()
    assert files(tmp_path / "remote") == files(tmp_path / "local")


def test_parts_from_a_notebook(client):
    notebook = {"__name__": "notebook", "mpp": mpp}
    exec("@mpp.unary_term\ndef slope(a, k=2.0):\n    return k * a.x", notebook)
    model = mpp.Model(
        "point", window={"x": [0, 1], "y": [0, 1]}, energy=mpp.intensity(30) + notebook["slope"]
    )
    local, remote = (mpp.sample(model, draws=5, tune=1, seed=1, client=one) for one in (None, client))
    pd.testing.assert_frame_equal(remote.objects, local.objects)


@pytest.mark.parametrize("axes", ["x", "xyz"])
def test_a_line_and_a_volume(client, axes):
    model = mpp.Model("point", window=dict.fromkeys(axes, [0, 1]), energy=mpp.intensity(30), chains=1)
    local, remote = (mpp.sample(model, draws=5, tune=1, seed=1, client=one) for one in (None, client))
    pd.testing.assert_frame_equal(remote.objects, local.objects)
    assert list(remote.objects) == [*axes, "score"]


def test_a_movie(client, monkeypatch):
    monkeypatch.setattr("mppkit.scale.movie.plan.MONTAGE_PIXELS", 700)
    model, frames = stars.model(draws=20), stars.movie(4)[0]
    local, remote = (mpp.sample(model, frames, client=one, progress=False) for one in (None, client))
    pd.testing.assert_frame_equal(remote.catalogue, local.catalogue)
    assert remote.trace.identical(local.trace)


def test_tiles_through_the_command(client, tmp_path):
    mpp.save_model(discs.model(tile_size=128, seed=1, outputs=[discs.Brightness()]), tmp_path / "m.yaml")
    PIL.Image.fromarray(discs.picture(256)[0]).save(tmp_path / "a.png")
    mpp.sample(tmp_path / "m.yaml", tmp_path / "a.png", output=tmp_path / "local")
    command = ["sample", tmp_path / "m.yaml", tmp_path / "a.png", "-o", tmp_path / "remote"]
    with distributed.get_task_stream(client) as stream, pytest.raises(SystemExit, match="0"):
        main([*map(str, command), "--scheduler", client.scheduler.address])
    assert len(stream.data) == 8
    assert files(tmp_path / "remote") == files(tmp_path / "local")


def test_chains_on_a_cluster_are_checkpointed(client, tmp_path, monkeypatch):
    def kill(share):
        if any(len(state["rows"]) for state in Checkpoint.read(tmp_path / "checkpoint.npz").states):
            raise SystemExit

    monkeypatch.setattr(driver, "CHECKPOINT_SHARE", 1)
    options = {"seed": 1, "chains": 1, "draws": 100_000, "overrides": {"solver.sweep": 100_000}}
    with pytest.raises(SystemExit):
        mpp.sample("strauss", output=tmp_path, client=client, progress=kill, **options)
    assert 0 < len(Checkpoint.read(tmp_path / "checkpoint.npz").states[0]["rows"]) < 10_000


def test_a_worker_of_another_version_is_refused(client, monkeypatch):
    packed = PackedModel.of(mpp.load_model("strauss"))
    with pytest.raises(mpp.InputError, match="has mppkit version .*, not 9.9"):
        client.submit(PackedModel.open, dataclasses.replace(packed, version="9.9")).result()
    monkeypatch.setattr(PackedModel, "of", lambda model: dataclasses.replace(packed, version="9.9"))
    with pytest.raises(mpp.InputError, match="not 9.9"):
        mpp.sample("strauss", client=client)


def test_a_lost_scheduler_is_one_line_and_the_same_call_finishes(tmp_path):
    def lose(share):
        cluster.close()

    options = {"seed": 1, "draws": 20, "tune": 0, "output": tmp_path}
    cluster = distributed.LocalCluster(n_workers=0, **LOOPBACK)
    with distributed.Client(cluster, timeout=1, set_as_default=False) as client:
        with pytest.raises(mpp.InputError, match="scheduler was lost"):
            mpp.sample("strauss", client=client, progress=lose, **options)
        assert mpp.sample("strauss", **options).complete


def test_a_batch_survives_a_killed_worker(client, tmp_path):
    for k in range(3):
        PIL.Image.fromarray(discs.picture(32 + 16 * k)[0]).save(tmp_path / f"{k}.png")
    mpp.save_model(discs.model(seed=1, outputs=[discs.Fatal(trigger=tmp_path / "die")]), tmp_path / "m.yaml")
    mpp.sample_batch(tmp_path / "m.yaml", tmp_path, tmp_path / "local")
    (tmp_path / "die").touch()
    mpp.sample_batch(tmp_path / "m.yaml", tmp_path, tmp_path / "remote", client=client)
    assert len(client.nthreads()) == 1
    assert files(tmp_path / "remote", ["state.npz"]) == files(tmp_path / "local", ["state.npz"])


@pytest.mark.slow
def test_several_observations_give_the_same_result_on_a_cluster(client):
    model = mpp.load_model(
        Path(__file__).parents[2] / "examples/gallery/changepoints.yaml", {"window": [0, 9]}
    )
    intensity, steps = model.energy
    model = model.replace(energy=[intensity, steps(name="early"), steps(name="late")], seed=1, chains=2)
    data = {"early": {"x": [1, 2, 2.5]}, "late": {"x": [7, 8]}}
    here, there = (
        mpp.sample(model, data, draws=20, tune=5, client=own, progress=False) for own in (None, client)
    )
    assert here.trace["posterior"].equals(there.trace["posterior"]) and "late_mean" in there.trace["fit"]
