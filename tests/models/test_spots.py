"""The model `spots`, and its first look at an image."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage, stats
from scipy.spatial.distance import cdist
from scipy.special import ndtr

import mppkit as mpp
from mppkit.diagnostics import diagnose
from mppkit.models.spots import Light, Spot, shapes
from mppkit.models.spots.estimates import estimate_spots, faulty

QUICK = {"chains": 1, "tune": 10, "draws": 40, "seed": 1, "progress": False}


def light(shape, centres, widths):
    """Spots of unit flux, each integrated over the pixels. All are indexed [z,] y, x."""
    total = np.ones(len(centres))
    for size, at, width in zip(
        shape, np.transpose(centres), np.broadcast_to(widths, len(shape)), strict=True
    ):
        shares = np.diff(ndtr((np.arange(size + 1) - 0.5 - at[:, None]) / width))
        total = np.einsum("n...,nk->n...k", total, shares)
    return total


def field(shape=(48, 48), count=30, widths=1.3, flux=1500, ground=50, seed=0):
    random = np.random.default_rng(seed)
    centres, fluxes = (
        random.uniform(0, np.subtract(shape, 1), (count, len(shape))),
        random.lognormal(0, 0.3, count),
    )
    photons = random.poisson(ground + np.tensordot(flux * fluxes, light(shape, centres, widths), 1))
    return photons, pd.DataFrame(dict(zip("xyz", centres.T[::-1], strict=False)) | {"flux": flux * fluxes})


def mottled(size, grain, depth):
    mottle = ndimage.gaussian_filter(np.random.default_rng(3).normal(size=(size, size)), grain)
    return 200 + depth * mottle / mottle.std()


def cell(size):
    return 100 + 100 * (1 - np.tanh((np.hypot(*np.indices((size, size)) - size / 2) - 0.37 * size) / 4))


@pytest.mark.parametrize(
    ("widths", "flux", "gain", "offset"),
    [
        ((0.9, 0.9), 1000, 1, 0),
        ((1.2, 1.8), 1000, 0.25, 100),
        ((2.5, 2.5), 4000, 4, 1000),
        ((1.3, 1.3), 4e4, 2, -50),
    ],
)
def test_the_estimates_find_widths_and_camera_in_a_crowd(widths, flux, gain, offset):
    photons, _ = field((96, 96), 200, widths, flux)
    seen = estimate_spots(mpp.read_image(photons / gain + offset))
    assert seen.widths == pytest.approx(widths[::-1], rel=0.25)
    levels = np.quantile(photons, [0.1, 0.9])
    assert seen.camera.deviation(levels / gain + offset) == pytest.approx(np.sqrt(levels) / gain, rel=0.15)


def test_the_estimates_find_a_width_along_z_and_the_edge_of_a_cell():
    volume = mpp.read_image(field((24, 32, 32), 30, (2, 1.3, 1.3), 4000)[0], dimensions=3)
    assert estimate_spots(volume).widths == pytest.approx([1.3, 1.3, 2], rel=0.15)
    seen = estimate_spots(mpp.read_image(field((96, 96), 16, flux=3000, ground=cell(96))[0]))
    assert np.abs(seen.background_map - cell(96)).mean() < 15


@pytest.mark.parametrize("seed", range(4))
def test_the_noise_of_a_sparse_volume_is_not_taken_for_peaks(seed):
    photons, _ = field((24, 64, 64), 4, widths=(2.0, 1.3, 1.3), flux=3000, seed=seed)
    estimates = estimate_spots(mpp.read_image(photons, dimensions=3))
    assert 3 <= len(estimates.peaks["x"]) <= 10
    assert estimates.widths == pytest.approx([1.3, 1.3, 2.0], rel=0.25)


def test_the_noise_on_a_lone_wide_spot_is_not_taken_for_a_narrow_one():
    for seed in range(20):
        photons, _ = field((64, 64), 2, widths=2.5, flux=2500, seed=seed)
        assert estimate_spots(mpp.read_image(photons)).widths == pytest.approx([2.5, 2.5], rel=0.5)


def test_missing_rows_neither_make_faulty_pixels_nor_hide_a_faulty_column():
    """As between the frames of a movie."""
    frames = np.full((16, 128, 64), np.nan)
    frames[:, :64] = np.random.default_rng(0).poisson(50, (16, 64, 64))
    sheet = frames.reshape(-1, 64)
    is_seen = np.isfinite(sheet)
    assert not faulty(mpp.read_image(sheet))[is_seen].any()
    assert faulty(mpp.read_image(sheet + 30 * (np.arange(64) == 20)))[is_seen[:, 20], 20].mean() > 0.9


def test_hot_and_dead_pixels_are_found_and_so_is_saturation():
    photons = field((64, 64), 20, flux=30_000, ground=200)[0].clip(0, 1500)
    spoilt = np.zeros(photons.shape, bool)
    for y, x in np.argwhere(photons[:-1, :-1] < 175)[::30]:
        photons[y, x], spoilt[y, x] = 1200 * (x % 3 > 0), True
    image = mpp.read_image(photons)
    assert estimate_spots(image).saturation == 1500
    assert spoilt.sum() > 2 and faulty(image)[spoilt].all() and faulty(image).sum() <= spoilt.sum() + 2


@pytest.mark.parametrize(("shape", "oversampling"), [((15, 15), 1), ((60, 60), 4), ((15, 13, 13), 1)])
def test_a_measured_spot_is_read_between_its_samples(shape, oversampling):
    from types import SimpleNamespace

    offsets = (np.indices(shape).T - (np.array(shape) - 1) / 2) / oversampling
    bead = 7 + 900 * np.exp(-(offsets**2).sum(axis=-1).T / (2 * (1.3**2 + shapes.PIXEL)))
    given, gaussian = shapes.of_measured(bead, oversampling), shapes.of_gaussian((1.3,) * len(shape), 0, 0, 0)
    a = SimpleNamespace(
        brightness=100.0,
        per_x=1,
        per_y=1,
        per_z=1,
        lean=0,
        **dict(zip("xyz"[: len(shape)], (3.3, 4.45, 5.1), strict=False)),
    )
    for at in (3.0, 4.0, 5.0), (1.0, 5.0, 6.0), (40.0, 4.0, 5.0):
        expected = shapes.gaussian(
            a, at[: len(shape)], np.array(gaussian["sharpness"]), gaussian["peak"], 0, 0, 0
        )
        found = shapes.measured(a, at[: len(shape)], given["table"], given["fineness"])
        assert found == pytest.approx(expected, rel=0.015, abs=1e-6)


@pytest.mark.slow
def test_with_no_options_it_finds_blends_their_fluxes_and_the_ground(tmp_path):
    photons, truth = field()
    image = photons * 3 + 100
    image[5, 40] = 9000
    run = mpp.sample("spots", image, seed=1, progress=False, output=tmp_path)
    rows, posterior = run.catalogue, run.trace["posterior"]
    assert mpp.score(run, truth).f > 0.95 and diagnose(run).trusted
    assert rows["flux"] @ rows["probability"] == pytest.approx(3 * truth["flux"].sum(), rel=0.03)
    assert posterior["background"].mean() == pytest.approx(250, abs=2)
    assert posterior["width_x"].mean() == pytest.approx(1.3, abs=0.03)
    shapes_written = json.loads((tmp_path / "objects.geojson").read_text())["features"]
    assert [shape["properties"]["probability"] for shape in shapes_written] == rows["probability"].tolist()
    again = mpp.sample(tmp_path / "model.yaml", image, progress=False)
    pd.testing.assert_frame_equal(again.catalogue, run.catalogue)


def test_a_given_faintest_light_leaves_the_rest_to_be_inferred():
    photons, truth = field((32, 32), 5)
    run = mpp.sample("spots", photons, overrides={"energy.light.faintest": 0.5}, **QUICK)
    assert run.scene.model.signal.faintest == 0.5 and mpp.score(run, truth).f == 1
    assert run.trace["posterior"]["background"].mean() == pytest.approx(50, abs=1)


def test_a_model_with_no_parameters():
    photons, truth = field((32, 32), 5)
    model = mpp.Model(Spot(flux=mpp.LogNormal(7.3, 0.3)), energy=mpp.intensity(0.005) + Light(psf=1.3))
    assert mpp.score(mpp.sample(model, photons, **QUICK), truth).f == 1


@pytest.mark.parametrize("seed", [2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (9, 11, 12))])
def test_spots_in_a_glowing_cell(seed):
    photons, truth = field((72, 72), 10, flux=3000, ground=cell(72), seed=seed)
    assert mpp.score(mpp.sample("spots", photons, **QUICK), truth).f == 1


@pytest.mark.parametrize(
    ("count", "grain", "depth"), [(20, 3, 40), pytest.param(100, 5, 10, marks=pytest.mark.slow)]
)
def test_a_textured_ground_is_not_taken_for_faint_spots(count, grain, depth):
    photons, truth = field((64, 64), count, flux=2000, ground=mottled(64, grain, depth))
    assert mpp.score(mpp.sample("spots", photons, **QUICK | {"tune": 60}), truth).f > 0.92


def leaning(tilt):
    random = np.random.default_rng(0)
    law = stats.multivariate_normal(cov=[[2.2, 2.2 * tilt], [2.2 * tilt, 2.2]])
    centres, pixels = random.uniform(3, 60, (20, 2)), np.indices((64, 64)).T
    return random.poisson(80 + sum(3000 * law.pdf(pixels - at) for at in centres)), centres


@pytest.mark.parametrize("tilt", [-0.6])
def test_spots_that_lean_are_not_split(tilt):
    photons, centres = leaning(tilt)
    run = mpp.sample("spots", photons, **QUICK)
    assert mpp.score(run, pd.DataFrame(centres, columns=["x", "y"])).f > 0.95
    assert run.trace["posterior"]["tilt"].mean() == pytest.approx(tilt, abs=0.05)
    assert run.catalogue["flux"].median() == pytest.approx(3000, rel=0.04)


def test_the_verdict_names_dark_spots():
    def doubted(image, **settings):
        run = mpp.sample("spots", image, overrides=settings, **QUICK)
        return [remark.name for remark in run.remarks if remark.fails]

    assert doubted(field()[0]) == []
    assert "polarity" in doubted(2000 - field((32, 32), 8)[0])


@pytest.mark.parametrize("ground", [0, 0.03, 0.2, 300])
def test_an_empty_field_has_no_probable_spot(ground):
    rows = mpp.sample("spots", field(count=0, ground=ground)[0], **QUICK).catalogue
    assert len(rows) <= 1 and (rows["probability"] < 0.3).all()


@pytest.mark.parametrize(
    ("image", "settings", "message"),
    [
        (np.ones((3, 40)), {}, "at least 5 pixels"),
        (np.ones((9, 9)), {"psf": 0}, "psf"),
        (np.ones((9, 9)), {"psf": [1, 1, 2]}, "psf: has 3 axes, but the image 2"),
        (np.ones((9, 9)), {"psf": np.ones((7, 7))}, "should be a bright spot"),
        (np.ones((9, 9)), {"gain": -1}, "gain"),
        ({"x": [1, 2, 3], "y": [1, 2, 3]}, {}, "spots"),
    ],
)
def test_what_does_not_suit_is_refused(image, settings, message):
    with pytest.raises(mpp.InputError, match=message):
        mpp.sample("spots", image, overrides=settings, **QUICK)


@pytest.mark.slow
def test_a_mosaic_has_each_spot_once_and_goes_on_where_it_stopped(tmp_path, monkeypatch):
    from mppkit.scale.mosaic import sampling

    photons, truth = field((40, 120), 30, flux=3000, seed=3)
    image = np.where(np.arange(120) < 80, photons, np.nan)
    options = QUICK | {"overrides": {"tile_size": 40}, "threads": 1}
    derived = {"right": lambda spots: (spots.x > 39.5).sum()}
    run = mpp.sample("spots", image, **options | {"overrides": {"tile_size": 40, "derived": derived}})
    assert run.trace["posterior"]["right"].mean() == pytest.approx(
        truth["x"].between(39.5, 79.5).sum(), abs=1
    )
    assert run.trace.attrs["n_tiles"] == 2 and mpp.score(run, truth[truth["x"] < 79.5]).f > 0.94
    assert run.trace["posterior"]["n_objects"].mean() == pytest.approx((truth["x"] < 79.5).sum(), abs=1.5)
    assert {"tiles", "residuals"} <= {finding.name for finding in diagnose(run).findings}

    sample, cores = sampling._sample, []

    def stopping(model, job, means):
        cores.append(job.core)
        if len(cores) == 2:
            raise KeyboardInterrupt
        return sample(model, job, means)

    monkeypatch.setattr(sampling, "_sample", stopping)
    with pytest.raises(KeyboardInterrupt):
        mpp.sample("spots", image, output=tmp_path, **options)
    mpp.resume(tmp_path, image, progress=False)
    assert len(cores) == 3 and cores[1] == cores[2]
    pd.testing.assert_frame_equal(mpp.load(tmp_path).catalogue, run.catalogue)


@pytest.mark.slow
def test_a_mosaics_tiles_may_differ_in_their_parameters_and_doubts():
    pits = light((64, 128), [(12, 80), (30, 110), (50, 90)], 1.3).sum(axis=0)
    photons, centres = leaning(0.5)
    image = np.hstack([photons, np.random.default_rng(0).poisson(80 - 600 * pits)])
    run = mpp.sample("spots", image, overrides={"tile_size": 64}, **QUICK)
    # Two pairs have no dip between them. The pits make a tile's noise a texture, where such a pair may be one
    # long spot, so the flux is counted rather than the rows.
    rows = run.catalogue.query("probability > 0.5 & x < 64")
    gaps = cdist(rows[["x", "y"]], centres)
    assert gaps.min(axis=0).max() < 2 and gaps.min(axis=1).max() < 2 and len(rows) <= len(centres)
    assert rows["flux"].sum() == pytest.approx(3000 * len(centres), rel=0.04)
    assert "In 1 of 3 tiles, the spots are darker" in str(diagnose(run))


def test_padding_is_no_data_but_darkness_is_and_no_noise_is_needed():
    photons, truth = field(count=8, seed=5)
    padded = np.pad(photons, [(0, 9), (0, 6)])
    assert faulty(mpp.read_image(padded))[padded == 0].all()
    assert not faulty(mpp.read_image(field(flux=50, ground=0.05)[0])).any()
    clean = np.tensordot(truth["flux"], light((48, 48), truth[["y", "x"]].to_numpy(), 1.3), 1)
    for image in padded, clean:
        run = mpp.sample("spots", image, **QUICK)
        assert mpp.score(run, truth).f == 1 and (run.catalogue[["x", "y"]] < 48.5).all(axis=None)


def nine(random):
    return np.array([(y, x) for x in (9, 24, 39) for y in (9, 24, 39)]) + random.uniform(-2, 2, (9, 2))


def sure_rows(image, centres, **settings):
    """In the order of the centres, once they are seen to be those."""
    rows = mpp.sample("spots", image, overrides=settings, **QUICK).catalogue.query("probability > 0.5")
    gaps = np.linalg.norm(rows[["y", "x"]].to_numpy()[:, None] - centres, axis=2)
    assert len(rows) == len(centres) and gaps.min(axis=0).max() < 1
    return rows.iloc[gaps.argmin(axis=0)]


def test_wider_spots_are_one_row_each_and_are_marked():
    random = np.random.default_rng(0)
    centres, sigmas = nine(random), [1.2, 1.2, 2.2] * 3
    spots = sum(
        600 * sigma**2 * light((48, 48), [at], sigma)[0] for at, sigma in zip(centres, sigmas, strict=True)
    )
    rows = sure_rows(random.poisson(50 + spots), centres, **{"solver.sweep": 1000})
    assert rows["wide"].tolist() == [False, False, True] * 3
    assert rows["sigma_x"].values == pytest.approx(sigmas, rel=0.2)


@pytest.mark.parametrize("fault", ["wings", "smoothed", "lines"])
@pytest.mark.slow
def test_what_the_plain_model_lacks_makes_no_spots(fault):
    random = np.random.default_rng(1)
    centres = nine(random)
    mean = 50 + 1500 * light((48, 48), centres, 1.3).sum(axis=0)
    if fault == "wings":
        mean += 1060 * (1 + ((np.indices((48, 48)).T - centres[4]) ** 2).sum(axis=2).T / 9) ** -3
    if fault == "lines":
        mean[16] += 40
        mean[:30, 31] -= 30
    image = random.poisson(mean).astype(float)
    sure_rows(ndimage.gaussian_filter(image, 0.7) if fault == "smoothed" else image, centres)


def test_maps_of_a_camera_are_used():
    random = np.random.default_rng(2)
    centres, shape = nine(random), (48, 48)
    gain, offset = random.uniform(0.3, 0.7, shape), random.normal(200, 40, shape)
    variance = np.where(random.random(shape) < 0.05, 4000.0, 4.0)
    photons = random.poisson(30 + 800 * light(shape, centres, 1.3).sum(axis=0))
    image = random.normal(photons / gain + offset, np.sqrt(variance))
    rows = sure_rows(image, centres, gain=gain, offset=offset, variance=variance)
    assert rows["flux"].mean() == pytest.approx(800 / 0.5, rel=0.08)
    with pytest.raises(mpp.InputError, match="variance: the map has shape"):
        mpp.sample("spots", image, overrides={"variance": variance[1:]}, **QUICK)


@pytest.mark.parametrize("carrier", ["spot", "light"])
def test_carrying_the_marks_can_be_undone_and_has_the_right_jacobian(carrier):
    scene = mpp.Scene(mpp.load_model("spots"), field((24, 24), 3)[0])
    part = scene.model.object if carrier == "spot" else scene.model.signal
    first = {name: prior.first_value() for name, prior in scene.priors.items()}
    moved = first | {name: 1.1 * first[name] + 0.02 for name in part.carried()}
    old, new, names = part.with_values(first), part.with_values(moved), [*scene.model.object.marks()]

    def carried(marks, source=old, target=new):
        spot = np.array([tuple(marks)], [(name, float) for name in names])
        log_jacobian = source.carry(spot, target)
        return np.array(spot[0].tolist()), log_jacobian

    marks = np.array([900, 1.1, 0.8, 0.05])
    after, log_jacobian = carried(marks)
    slopes = [(carried(marks + step)[0] - after) / 1e-6 for step in 1e-6 * np.eye(4)]
    assert np.linalg.slogdet(slopes)[1] == pytest.approx(log_jacobian, abs=1e-4) and log_jacobian
    assert carried(after, new, old)[0] == pytest.approx(marks)


def test_a_stack_whose_planes_share_no_spots_is_not_taken_for_a_volume():
    frames = np.array([field((24, 24), 2, seed=seed)[0] for seed in range(5)])
    with pytest.raises(mpp.InputError, match="dimensions=2"):
        mpp.Scene(mpp.load_model("spots"), frames)
    assert mpp.Scene(mpp.load_model("spots", {"dimensions": 3}), frames).dimensions == 3
    assert mpp.Scene(mpp.load_model("spots"), field((8, 24, 24), 4, (1, 1.3, 1.3), 4000)[0]).dimensions == 3
