import numpy as np
import pytest
import tifffile
from scipy import ndimage

import mppkit as mpp
from mppkit.models.blobs.summary import summarise_blobs
from mppkit.scoring import instance_counts
from mppkit.tuning import tune
from tests.nuclei_scenes import scene

IMAGE, TRUTH = scene(11, radius=7, count=25, side=128, clumping=0.6)


def find(image, **settings):
    return mpp.sample("nuclei", image, chains=1, seed=1, overrides=settings, progress=False)


def discs(*rows, shape=(80, 100)):
    """An image of (x, y, radius, brightness) discs."""
    y, x = np.indices(shape)
    light = np.max([level * (np.hypot(x - cx, y - cy) < radius) for cx, cy, radius, level in rows], axis=0)
    return np.random.default_rng(0).normal(ndimage.gaussian_filter(light.astype(float), 0.8), 0.01)


def test_touching_nuclei_are_found_measured_and_saved(tmp_path):
    run = find(IMAGE)
    run.save(tmp_path / "out")
    labels, objects = tifffile.imread(tmp_path / "out" / "labels.tif"), run.objects
    assert instance_counts(labels, TRUTH).f > 0.9
    assert instance_counts(labels, TRUTH, iou=0.75).f > 0.8
    assert (objects.score > 0).all()
    assert objects.area.tolist() == np.bincount(labels.ravel())[1:].tolist()
    assert objects.brightness[0] == pytest.approx(mpp.read_image(IMAGE).grey[labels == 1].mean())
    assert mpp.sample(tmp_path / "out" / "model.yaml", IMAGE, progress=False).objects.equals(objects)


def test_gain_offset_and_polarity_change_nothing():
    plain, deep = find(IMAGE), find(IMAGE.astype(np.uint16) * 64 + 900)
    labels = plain.result.labels
    assert np.array_equal(deep.result.labels, labels) and deep.objects.equals(plain.objects)
    assert instance_counts(find(255 - IMAGE, polarity="dark").result.labels, labels).f > 0.95


def test_nuclei_cut_by_the_border_are_found():
    objects = find(discs((50, 40, 10, 1), (-3, 40, 10, 1), (99, 79, 10, 1), (50, 2, 10, 1))).objects
    assert sorted(objects.on_border) == [False, True, True, True]


def test_a_glaring_nucleus_hides_no_others():
    assert len(find(discs((20, 20, 8, 15), *[(x, 55, 8, 1) for x in range(10, 100, 20)])).objects) == 6


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize(("radius", "side"), [(10, 32), (60, 140), (60, 256), (60, 512)])
def test_a_lone_nucleus_is_one_object_however_much_of_the_image_it_fills(radius, side, noise):
    image = discs((side / 2, side / 2, radius, 1), shape=(side, side))
    (found,) = find(np.random.default_rng(1).normal(image, noise)).objects.itertuples()
    assert found.radius == pytest.approx(radius, rel=0.1)


def test_a_colony_is_not_taken_for_one_large_nucleus():
    places = [(x + y % 2 * 7, y) for x in range(20, 110, 14) for y in range(20, 110, 13)]
    image = discs(*[(x, y, 7, 1) for x, y in places], shape=(128, 128))
    assert summarise_blobs(mpp.read_image(image)).radius == pytest.approx(7, rel=0.25)


def test_tuning_on_label_images_recovers_faint_nuclei():
    bright = [(x, 55, 8, 1) for x in range(10, 100, 20)]
    image = discs((20, 20, 8, 0.07), *bright)
    truth = ndimage.label(discs((20, 20, 8, 1), *bright) > 0.5)[0]
    images, truths = [image, image.T], [truth, truth.T]
    tuned = tune("nuclei", images, truths, vary={"sensitivity": (0.5, 6)}, evaluations=4, folds=2)
    assert (tuned.before, tuned.cross_validated) == pytest.approx((10 / 11, 1))
    assert tuned.values["sensitivity"] > 1


def test_sensitivity_admits_faint_nuclei():
    image = discs((20, 20, 8, 0.07), *[(x, 55, 8, 1) for x in range(10, 100, 20)])
    assert [len(find(image, sensitivity=value).objects) for value in (1, 4)] == [5, 6]


@pytest.mark.parametrize("radius", [3, 9, 24])
def test_the_radius_is_measured(radius):
    image, _ = scene(3, radius=radius, count=20, side=16 * radius)
    assert summarise_blobs(mpp.read_image(image)).radius == pytest.approx(radius, rel=0.2)


random = np.random.default_rng(5)
EMPTY = {
    "blank": np.full((60, 60), 7),
    "one pixel": np.ones((1, 1)),
    "one row": random.normal(size=(1, 90)),
    "white noise": random.normal(size=(200, 200)),
    "rare photons": random.poisson(0.05, (200, 200)),
    "smoothed noise": ndimage.gaussian_filter(random.normal(size=(200, 200)), 1),
    "ramp": np.add.outer(np.arange(90), np.arange(120)),
}


@pytest.mark.parametrize("name", EMPTY)
def test_nothing_is_found_in(name):
    result = find(EMPTY[name]).result
    assert len(result.objects) == 0
    assert not result.labels.any()


def test_a_rotated_rectangle_is_measured():
    y, x = np.indices((80, 100))
    turned = (x - 50 + 1j * (y - 40)) * np.exp(-0.6j)
    image = (abs(turned.real) < 18) & (abs(turned.imag) < 9)
    (found,) = find(
        ndimage.gaussian_filter(image * 1.0, 0.8), **{"object.type": "rectangle"}
    ).objects.itertuples()
    assert (found.x, found.y, found.length, found.width) == pytest.approx((50, 40, 36, 18), abs=2)
    assert found.angle == pytest.approx(0.6, abs=0.06)


@pytest.mark.parametrize("radius", [0.01, 1e9, "big"])
def test_a_senseless_radius_is_refused(radius):
    with pytest.raises(mpp.InputError, match="radius"):
        find(IMAGE, radius=radius)
