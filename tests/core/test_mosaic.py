import dataclasses
import math
import pickle
import time
import weakref

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy.spatial import KDTree

import mppkit as mpp
from mppkit import diagnostics
from mppkit.diagnostics import diagnose
from mppkit.image import open_raster
from mppkit.runs import executor
from mppkit.scale import mosaic, pieces
from mppkit.scale.mosaic import overview
from tests import discs, stars

IMAGE, CENTRES = discs.picture(384)
MODEL = discs.model(tile_size=128, seed=1)


class Prepared(mpp.UnaryTerm):
    how: str = "local"

    def prepare(self, scene):
        grey = scene.require_image().grey
        values = {"halved": grey[::2, ::2], "centred": grey - grey.cumsum(1) / 9}.get(self.how, 1 - grey)
        return {"values": values, "level": float(grey.mean()) if self.how == "mean" else 0.5}

    @staticmethod
    def statistic(a, values, level, image):
        return values[int(a.y + 0.5), int(a.x + 0.5)] - level + mpp.pixel(image, a.x, a.y) * a.x / 999


@pytest.fixture(scope="module")
def run():
    return mpp.sample(MODEL, IMAGE)


def assert_found(run, centres):
    distances, nearest = KDTree(centres).query(run.objects[["x", "y"]])
    assert sorted(nearest) == list(range(len(centres)))
    assert distances.max() < 2


def test_every_disc_is_found_once_also_on_the_borders(run):
    assert run.trace.attrs["n_tiles"] == 9
    assert_found(run, CENTRES)


def test_energy_and_scores_are_those_of_the_whole_image():
    # Left warm and crowded, so that objects interact across every border.
    solver = {"type": "anneal", "start": 10, "end": 10, "steps": 3, "draws": 1}
    coarse = {"type": "image_trend", "map": [[0, 1, 2], [3, 2, 1]]}
    by_place = [
        Prepared(),
        {"type": "trend", "bx": 0.01},
        coarse,
        {"type": "geyer", "gamma": 2, "r": 6, "sat": 2},
    ]
    model = MODEL.replace(
        solver=solver, energy=[mpp.intensity(0.02), discs.dark_spot, 0.1 * discs.spacing, *by_place]
    )
    run = mpp.sample(model, IMAGE)
    whole = mpp.Chain(mpp.Scene(model, IMAGE)).insert(run.objects)
    last = run.trace.posterior.isel(chain=0, draw=-1)
    assert last["n_objects"] == len(run.objects) > 1000
    assert last["spacing"] == pytest.approx(whole.statistics["spacing"])
    assert last["energy"] == pytest.approx(whole.energy)
    np.testing.assert_allclose(run.objects["score"], whole.energies(whole.removing()), atol=1e-6)


def test_one_result_for_any_source_and_number_of_threads(run, tmp_path):
    tifffile.imwrite(tmp_path / "tiled.tif", IMAGE * np.uint16(16), tile=(64, 64), compression="zlib")
    again = mpp.sample(MODEL, tmp_path / "tiled.tif", threads=1, output=tmp_path / "out")
    pd.testing.assert_frame_equal(again.objects, run.objects)
    pd.testing.assert_frame_equal(mpp.load(tmp_path / "out").objects, run.objects)
    pd.testing.assert_frame_equal(
        mpp.sample(tmp_path / "out/model.yaml", mpp.read_image(IMAGE)).objects, run.objects
    )


def test_tiles_share_one_scale(monkeypatch):
    monkeypatch.setattr(overview, "CHUNK_SIDE", 128)
    image = np.dstack([IMAGE] * 3) + np.random.default_rng(0).integers(0, 3, (384, 384, 1), np.uint8)
    image[:200] //= 10
    image[-20:, :, 0] = 1
    whole = overview.Overview.of(open_raster(image), lambda share: None)
    part = whole.read(overview.Box((0, 50), (100, 150)))
    np.testing.assert_array_equal(part.pixels, mpp.read_image(image).pixels[:100, 50:150])
    assert part.constant(lambda image: image.grey.max()) > 0.9 > 0.2 > part.grey.max()


def test_windows_missing_data_and_fixed_objects():
    image = IMAGE.astype(np.float32)
    image[:, :168] = np.nan
    mask = np.arange(48)[:, None].repeat(48, axis=1) >= 21  # from y = 168 on
    window = {"x": [-0.5, 383.5], "y": [-0.5, 383.5], "mask": mask}
    run = mpp.sample(MODEL.replace(window=window, fixed=[[256.0, 256.0]]), image)
    assert_found(run, CENTRES[(CENTRES > 168).all(axis=1)])
    assert run.objects.loc[run.objects["fixed"], ["x", "y"]].to_numpy().tolist() == [[256, 256]]
    assert mpp.sample(MODEL, image * np.nan).objects.empty


def test_outputs_that_read_the_image(tmp_path):
    run = mpp.sample(MODEL.replace(outputs=[discs.Brightness()]), IMAGE, output=tmp_path)
    labels = tifffile.imread(tmp_path / "labels.tif")
    at = tuple(np.rint(run.objects[axis]).astype(int) for axis in "yx")
    assert (run.objects["brightness"] == 1).all()
    assert labels[at].tolist() == list(range(1, np.count_nonzero(labels) + 1))


@pytest.mark.parametrize("how", ["again", "resume", "damaged"])
def test_a_stopped_run_goes_on_from_its_finished_tiles(run, tmp_path, monkeypatch, how):
    def stop(share):
        if share > 0.7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mpp.sample(MODEL, IMAGE, output=tmp_path, progress=stop)
    solved, solve = [], mosaic.tile.solve
    monkeypatch.setattr(mosaic.tile, "solve", lambda *job: solved.append(1) or solve(*job))
    if how == "damaged":
        next(tmp_path.glob(".tiles*/0-0.npz")).write_bytes(b"PK")
    again = (
        mpp.resume(tmp_path, IMAGE)
        if how == "resume"
        else mpp.sample(MODEL.replace(seed=None), IMAGE, output=tmp_path)
    )
    pd.testing.assert_frame_equal(again.objects, run.objects)
    assert 0 < len(solved) <= 3 + (how == "damaged")
    assert not list(tmp_path.glob(".tiles*"))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"solver": "mcmc"}, "anneal"),
        ({"tile_size": 50}, "at least"),
        ({"energy": Prepared(how="mean")}, "'level' of term 'prepared' differs"),
        ({"energy": Prepared(how="halved")}, "'values' of term 'prepared' differs"),
        ({"energy": Prepared(how="centred")}, "more of the image"),
    ],
)
def test_what_cannot_be_tiled_is_refused(changes, reason):
    with pytest.raises(mpp.InputError, match=reason):
        mpp.sample(MODEL.replace(**changes), IMAGE)


def test_large_images_are_tiled_where_the_model_allows(monkeypatch):
    monkeypatch.setattr(mosaic, "TILED_ABOVE", 1000)
    assert "n_tiles" in mpp.sample(discs.model(), IMAGE[:64, :64]).trace.attrs
    assert "n_tiles" not in mpp.sample(discs.model(n=3), IMAGE[:64, :64]).trace.attrs


class Histogram(mpp.Output):
    reads_image = True

    def apply(self, result, scene):
        table = pd.DataFrame({"pixels": [scene.image.grey.size]})
        return dataclasses.replace(result, tables={**result.tables, "histogram": table})


class DeclaredHistogram(Histogram):
    table_stems = ("histogram",)


def test_the_table_of_an_output_that_reads_the_image_is_not_lost(monkeypatch):
    monkeypatch.setattr(mosaic, "TILED_ABOVE", 1000)
    run = mpp.sample(discs.model().replace(outputs=[DeclaredHistogram()]), IMAGE[:64, :64])
    assert run.result.tables["histogram"]["pixels"].tolist() == [64 * 64]
    with pytest.raises(mpp.InputError, match="table_stems"):
        mpp.sample(discs.model().replace(outputs=[Histogram()]), IMAGE[:64, :64])


def test_a_mosaic_gets_every_check_of_the_verdict():
    hurried = mpp.load_model(MODEL, {"solver.effort": 0.002, "chains": 2})
    tiled, whole = (diagnose(mpp.sample(hurried.replace(tile_size=side), IMAGE)) for side in (128, 0))
    assert [finding.name for finding in tiled.findings] == [finding.name for finding in whole.findings]
    assert "effort" in [problem.name for problem in tiled.problems]


def test_large_objects_keep_tiles_small():
    image = np.broadcast_to(np.uint8(0), (3 * 1024,) * 2)
    plan = mosaic.plan_for(mpp.load_model("nuclei", {"radius": 40, "seed": 1}), open_raster(image), print)
    assert len(plan.tiles) == 9 and max(plan.crop((1, 1)).shape) < 2500


def test_a_run_in_tiles_can_be_pickled(run):
    assert np.array_equal(pickle.loads(pickle.dumps(run)).overlay(), run.overlay())


def test_what_finished_jobs_leave_in_circles_is_freed(monkeypatch):
    def task(shared, job, resources):
        circle = [np.zeros(3)]
        circle.append(circle)
        return weakref.ref(circle[0])

    monkeypatch.setattr(executor, "COLLECT_SECONDS", 0)
    with executor.Executor(None, executor.Resources(1)) as pool:
        left = [future.result() for _, future in pool.completed(task, range(2), 2, lambda share: None)]
    assert [array() for array in left] == [None, None]


class Undrawable(mpp.Noise):
    """A user's noise that can give its density and no more."""

    @staticmethod
    def log_density(value, mean):
        return -0.5 * (value - mean) ** 2 / (mean + 1) - 0.5 * math.log(mean + 1)


def test_a_sampled_mosaic_keeps_its_margin_its_likelihoods_and_each_star_once(monkeypatch):
    monkeypatch.setattr(type(stars.light), "same_everywhere", True)
    on_seams = [(31.5, y) for y in (4, 12, 20, 31.5, 42, 50, 58)] + [(x, 31.5) for x in (5, 14, 22, 42, 55)]
    truth = pd.DataFrame([*on_seams, (-1.2, 10), (50, 64.2)], columns=["x", "y"])
    image = stars.picture((64, 64), truth, np.random.default_rng(0))
    signal = stars.light(sigma=1.2, noise=Undrawable(), margin=3)
    solver = mpp.Mcmc(tune=60, draws="auto", sweep=1000, log_likelihood=True)
    model = mpp.Model(stars.Star, energy=mpp.intensity(0.003) + signal, solver=solver, chains=2, seed=1)
    whole, tiled = (mpp.sample(model.replace(tile_size=side), image, progress=False) for side in (0, 32))
    assert tiled.trace.attrs["n_tiles"] == 4 and "0 of 4 tiles in doubt" in diagnostics.diagnose(tiled).line
    assert mpp.score(tiled, truth).f == 1
    assert len(tiled.objects.query("score > 10")) == len(truth)  # a draw may have unseen ones in the margin
    np.testing.assert_array_equal(tiled.trace.attrs["bounds"], whole.trace.attrs["bounds"])
    ours, exact = (run.trace["log_likelihood"]["light_data"] for run in (tiled, whole))
    assert ours.dims == exact.dims and ours.shape[2:] == exact.shape[2:]
    assert np.abs(ours.mean(["chain", "draw"]) - exact.mean(["chain", "draw"])).max() < 0.5


def test_pieces_come_in_order_without_the_skipped_and_are_solved_once(tmp_path):
    places, asked = [(k,) for k in range(5)], []

    def job_at(at):
        asked.append(at[0])
        return None if at == (1,) else at[0]

    def task(model, job, resources):
        time.sleep(0.05 if job == 0 else 0)
        return {"square": np.array(job**2)}

    pieces.save_piece(tmp_path, (3,), {"square": np.array(9)})
    with executor.Executor(MODEL, executor.Resources(2)) as pool:
        for expected in [0, 1, 2, 4], [1]:
            asked.clear()
            outcomes = pieces.solved(pool, task, places, job_at, tmp_path, lambda share: None)
            assert [(at[0], own["square"]) for at, own in outcomes] == [(0, 0), (2, 4), (3, 9), (4, 16)]
            assert asked == expected
