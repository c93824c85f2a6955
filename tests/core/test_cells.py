"""Objects are given their cells and counted in them, in any kind of run."""

import numpy as np
import pandas as pd
import pytest
import tifffile

import mppkit as mpp
from mppkit.outputs.cells import cell_counts, cells_of

SPOTS = [(8, 9), (20, 22), (27, 10), (40, 20), (56, 12)]
LABELS = np.zeros((32, 64), np.uint16)
LABELS[:, :14], LABELS[:, 14:46], LABELS[26:, 50:] = 1, 300, 7
QUICK = {"chains": 1, "solver.tune": 20, "solver.draws": 20, "solver.sweep": 100, "psf": 1.3}
OPTIONS = {"seed": 1, "threads": 1, "progress": False}


def photons(seed=0):
    rows, columns = np.indices(LABELS.shape)
    light = sum(400 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * 1.3**2)) for x, y in SPOTS)
    return np.random.default_rng(seed).poisson(50 + light).astype(np.uint16)


def points(*positions):
    return np.array(list(positions), [(axis, float) for axis in "xyz"])


def test_counts_and_their_intervals_are_those_of_the_draws():
    labels = np.array([[1, 1, 0, 9, 4]])
    draws = [points(*[(0, 0, 5)] * count, (2.5, 0, 5), (2.4, 0, 5), (-0.6, 0, 5)) for count in range(100)]
    result = mpp.Result(pd.DataFrame(draws[3]), "point", np.zeros((6, 1, 3)), draws=draws)
    table = cell_counts(labels, result).drop(columns="count_sd")
    assert table.to_numpy().tolist() == [[1, 49.5, 2, 97, 2], [4, 0, 0, 0, 1], [9, 1, 1, 1, 1]]
    volume = np.arange(24).reshape(2, 3, 4)
    assert cells_of(volume, points((3, 1, 1), (3, 1, 2))).tolist() == [19, 0]
    assert cell_counts(labels * 0, result).empty


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (LABELS.T, "the labels are 32 x 64, but the image is 64 x 32"),
        (LABELS / 2, "a whole number for each cell"),
        (LABELS - 1.0, "no negative label"),
        ("{name}.tif", "not read from a file"),
    ],
)
def test_wrong_labels_are_refused(labels, message):
    with pytest.raises(mpp.InputError, match=message):
        mpp.sample("spots", photons(), overrides={"cells": labels})


def test_a_cell_may_span_a_mosaics_tiles_and_the_sky_is_the_whole_images(tmp_path):
    fits = pytest.importorskip("astropy.io.fits")
    cards = {"CTYPE1": "RA---CAR", "CTYPE2": "DEC--CAR", "CRVAL1": 10, "CRVAL2": 0, "CRPIX1": 1, "CRPIX2": 1}
    fits.writeto(tmp_path / "a.fits", photons(), fits.Header(cards | {"CDELT1": 0.01, "CDELT2": 0.01}))
    overrides = QUICK | {"cells": LABELS, "tile_size": 32}
    mpp.sample("spots", tmp_path / "a.fits", overrides=overrides, output=tmp_path / "out", **OPTIONS)
    run = mpp.resume(tmp_path / "out", progress=False)
    rows = run.catalogue.query("probability > 0.5").sort_values("x")
    assert run.trace.attrs["n_tiles"] == 2 and rows["cell"].tolist() == [1, 300, 300, 300, 0]
    assert run.result.tables["cells"]["count"].tolist() == pytest.approx([1, 0, 3], abs=0.4)
    for table in run.catalogue, run.objects:
        np.testing.assert_allclose(table[["ra", "dec"]], table[["x", "y"]] / 100 + [10, 0])


def test_each_image_of_a_batch_has_its_own_labels(tmp_path):
    (tmp_path / "labels").mkdir()
    tifffile.imwrite(tmp_path / "a.tif", photons())
    movie = np.stack([photons(1), photons(2)])
    tifffile.imwrite(tmp_path / "b.tif", movie, imagej=True, metadata={"axes": "TYX"})
    tifffile.imwrite(tmp_path / "labels/a.tif", LABELS)

    def statuses():
        overrides = QUICK | {"cells": str(tmp_path / "labels/{name}.tif")}
        return mpp.sample_batch("spots", tmp_path / "*.tif", tmp_path / "out", overrides=overrides, **OPTIONS)

    assert statuses()["status"].tolist() == ["done", "failed"]
    tifffile.imwrite(tmp_path / "labels/b.tif", np.full_like(LABELS, 5))
    assert statuses()["status"].tolist() == ["skipped", "done"]
    cells = pd.read_csv(tmp_path / "out/cells.csv")
    assert cells["image"].tolist() == [*"aaabb"] and cells["cell"].tolist() == [1, 7, 300, 5, 5]
    assert cells["count"].tolist() == pytest.approx([1, 0, 3, 5, 5], abs=0.4)
    tifffile.imwrite(tmp_path / "labels/a.tif", LABELS * 2)
    assert statuses()["status"][0] != "skipped"
