import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy.spatial import KDTree

import mppkit as mpp
from mppkit.image import open_raster
from mppkit.scale import mosaic
from mppkit.scale.mosaic import survey
from tests import discs

IMAGE, CENTRES = discs.picture(384)
MODEL = discs.model(tile_size=128, seed=1)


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
    model = MODEL.replace(solver=solver, energy=mpp.intensity(0.03) + discs.dark_spot + 0.1 * discs.spacing)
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
    monkeypatch.setattr(survey, "BLOCK", 128)
    image = np.dstack([IMAGE] * 3) + np.random.default_rng(0).integers(0, 3, (384, 384, 1), np.uint8)
    image[:200] //= 10
    image[-20:, :, 0] = 1
    whole = survey.Survey.of(open_raster(image), lambda share: None)
    part = whole.read(survey.Box(0, 100, 50, 150))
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


def test_a_stopped_run_goes_on_from_its_finished_tiles(run, tmp_path, monkeypatch):
    def stop(share):
        if share > 0.7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mpp.sample(MODEL, IMAGE, output=tmp_path, progress=stop)
    solved, solve = [], mosaic.tile.solve
    monkeypatch.setattr(mosaic.tile, "solve", lambda *job: solved.append(1) or solve(*job))
    again = mpp.sample(MODEL.replace(seed=None), IMAGE, output=tmp_path)
    pd.testing.assert_frame_equal(again.objects, run.objects)
    assert 0 < len(solved) <= 3
    assert not list(tmp_path.glob(".tiles*"))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"solver": "mcmc"}, "anneal"),
        ({"energy": [discs.dark_spot, {"type": "trend", "bx": 0.01}]}, "position"),
        ({"tile_size": 50}, "at least"),
    ],
)
def test_what_cannot_be_tiled_is_refused(changes, reason):
    with pytest.raises(mpp.InputError, match=reason):
        mpp.sample(MODEL.replace(**changes), IMAGE)


def test_large_images_are_tiled_where_the_model_allows(monkeypatch):
    monkeypatch.setattr(mosaic, "TILED_ABOVE", 1000)
    assert "n_tiles" in mpp.sample(discs.model(), IMAGE[:64, :64]).trace.attrs
    assert "n_tiles" not in mpp.sample(discs.model(n=3), IMAGE[:64, :64]).trace.attrs
