"""The image models, with no options, on pictures unlike those that they were made for."""

import gc
import io
import weakref

import numpy as np
import PIL.Image
import pytest
import skimage.data
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ImageDraw, ImageFont
from scipy import ndimage

import mppkit as mpp
from mppkit.diagnostics import diagnose
from mppkit.models import filters
from mppkit.models.pixels import is_negative, positive_pixels
from mppkit.models.segments.crossings import straightened
from mppkit.models.segments.linking import Polyline, chain_ids
from mppkit.models.specimen import specimen_of

Y, X = np.indices((160, 160))
DISCS = np.hypot(X % 40 - 20, Y % 40 - 20) < 8


def find(model, image, **overrides):
    return mpp.sample(model, image, seed=1, overrides=overrides, progress=False)


def noisy(image, sigma=3, dtype=np.uint8):
    return np.random.default_rng(0).normal(image, sigma).clip(0, np.iinfo(dtype).max).round().astype(dtype)


def chosen(run):
    return {remark.name: remark.measured for remark in run.remarks if remark.about == "choice"}


def line(angle, width, x=80, y=80):
    return np.clip(width / 2 + 0.5 - abs((Y - y) * np.cos(angle) - (X - x) * np.sin(angle)), 0, 1)


def with_(image, where, value):
    image = image.copy()
    image[where] = value
    return image


def lettered(image, bar, text):
    picture = PIL.Image.fromarray(image)
    ImageDraw.Draw(picture).rectangle(bar, fill=255)
    ImageDraw.Draw(picture).text(text, "20 um", fill=255, font=ImageFont.load_default(16))
    return np.asarray(picture)


def compressed(image, quality):
    PIL.Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(PIL.Image.open(file))


def stained(haematoxylin, other, colour):
    densities = haematoxylin[..., None] * [0.65, 0.7, 0.29] + other[..., None] * colour
    return noisy(240 * np.exp(-densities))


BRIGHT, DEEP = noisy(120 + 45 * DISCS), noisy(200 + 200 * DISCS, 10, np.uint16)
TALL = np.pad(DISCS, [(0, 40), (0, 0)])
TISSUE = (0.5 + 3 * ndimage.gaussian_filter(np.random.default_rng(1).normal(size=X.shape), 3)).clip(0)
EOSIN, DAB = [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]
SIXTEEN_NUCLEI = {
    "dark": 255 - BRIGHT,
    "dark in a black frame": np.pad(255 - BRIGHT, 20),
    "a compressed frame": compressed(np.pad(BRIGHT, 20), 90),
    "padding": np.pad(BRIGHT, [(0, 100), (0, 100)]),
    "a data bar": lettered(np.pad(BRIGHT, [(0, 36), (0, 0)]), (100, 176, 150, 180), (10, 168)),
    "a scale bar": lettered(noisy(10 + 45 * TALL), (90, 188, 150, 192), (100, 168)),
    "a dish": noisy(
        np.where(np.hypot(*np.indices((240, 240)) - 120) < 112, 120 + 60 * np.pad(DISCS, 40), 15)
    ),
    "turned": ndimage.rotate(BRIGHT, 20, order=1),
    "a speck": with_(DEEP, np.s_[78:80, 78:80], 65535),
    "a column": with_(DEEP, np.s_[:, 62], 65535),
    "four bright ones": noisy(100 + DISCS * np.where(Y < 40, 4000, 300), 12, np.uint16),
    "H&E": stained(1.3 * DISCS, TISSUE, EOSIN),
    "DAB round the nuclei": stained(1.0 * DISCS, TISSUE * ~DISCS, DAB),
    "DAB in half of the nuclei": stained(1.0 * DISCS * (X < 80), 1.2 * DISCS * (X > 80), DAB),
}


@pytest.mark.parametrize("kind", SIXTEEN_NUCLEI)
def test_nuclei_are_found_and_nothing_else(kind):
    run = find("nuclei", SIXTEEN_NUCLEI[kind])
    assert run.objects.radius.tolist() == pytest.approx([8] * 16, rel=0.2)
    assert run.objects.area.tolist() == pytest.approx([200] * 16, rel=0.3)
    assert diagnose(run).line.endswith("The model suits the data.")


def test_nuclei_in_a_glowing_body_are_not_taken_for_it():
    y, x = np.indices((200, 400))
    body = np.hypot((x - 200) / 2, y - 100)
    spots = (np.hypot(x % 20 - 10, y % 20 - 10) < 5) & (body < 70)
    image = noisy(20 + 70 / (1 + np.exp((body - 80) / 6)) + 70 * spots)
    assert mpp.Scene(mpp.load_model("nuclei"), image).model.object.typical_radius == pytest.approx(5, rel=0.2)


def test_glaring_debris_hides_nothing():
    debris = 60000 * np.exp(-((X - 80) ** 2 + (Y - 80) ** 2) / 8)
    objects = find("nuclei", DEEP + debris).objects
    assert (np.hypot(objects.x % 40 - 20, objects.y % 40 - 20) < 1).sum() == 16


def test_the_summary_says_what_was_chosen():
    run = find("nuclei", SIXTEEN_NUCLEI["dark in a black frame"])
    assert chosen(run) | {"radius": 8} == {"polarity": "dark", "radius": 8, "specimen": "without margins"}
    assert chosen(find("nuclei", SIXTEEN_NUCLEI["H&E"]))["stain"] == "haematoxylin"
    assert "specimen" not in chosen(find("nuclei", SIXTEEN_NUCLEI["padding"], specimen="all"))


@pytest.mark.parametrize(
    "image",
    [DISCS, abs(Y - 80) < 3, noisy(100 + 80 * (abs(Y - 80) < 3), 0.6), noisy(50 + 400 * DISCS), X > 80],
    ids=["a mask", "a drawn line", "a clean line", "saturated nuclei", "a step"],
)
def test_plain_things_are_specimen(image):
    assert not specimen_of(mpp.read_image(image), "auto").left_out


def test_a_few_nuclei_on_clipped_ground_are_not_grain():
    image = np.maximum(noisy(100 + 25 * DISCS * (X + Y < 60), 10).astype(int) - 100, 0)
    assert len(find("nuclei", image).objects) == 1


GRAIN = ndimage.gaussian_filter(np.random.default_rng(2).normal(size=X.shape), 1.5)
VIGNETTE = 100 + 100 * np.exp(-((X - 80) ** 2 + (Y - 70) ** 2) / 2 / 56**2)
EMPTY = {
    "vignetted": noisy(VIGNETTE, 1),
    "free of noise": VIGNETTE,
    "rounded": VIGNETTE.astype(np.uint8),
    "smoothed": GRAIN,
    "clipped": np.maximum(40 * GRAIN, 0).astype(np.uint16),
    "compressed": compressed(noisy(100 + 0 * X), 50),
}


@pytest.mark.parametrize("model", ["nuclei", "curves", "cracks", "contours", "grouping"])
@pytest.mark.parametrize("kind", EMPTY)
def test_an_empty_field_gives_nothing(model, kind):
    run = find(model, EMPTY[kind])
    assert run.objects.empty and "Nothing stands out" in diagnose(run).line


def polylines(run):
    return [feature.vertices for feature in run.result.features if feature.geometry == "line"]


@pytest.mark.parametrize(("model", "width"), [("cracks", 4), ("curves", 1.2)])
@pytest.mark.parametrize("degrees", [20, 30])
def test_lines_run_straight_through_a_shallow_crossing(model, width, degrees):
    half = np.radians(degrees) / 2
    run = find(model, noisy(180 - 100 * np.maximum(line(0.1 + half, width), line(0.1 - half, width)), 8))
    middles = [(points[0] + points[-1]) / 2 for points in polylines(run)]
    assert np.array(middles) == pytest.approx(np.full((2, 2), 80), abs=6)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_straightening_keeps_every_segment_once(seed):
    random = np.random.default_rng(seed)
    starts, headings = random.uniform(0, 60, (5, 1, 2)), random.normal(0, 6, (5, 1, 2))
    walks = starts + (headings + random.normal(0, 1, (5, 9, 2))).cumsum(axis=1)
    chains = straightened([Polyline(8 * k + np.arange(8), walk, False) for k, walk in enumerate(walks)], 5)
    assert sorted(np.concatenate([chain.segments for chain in chains])) == list(range(len(chain_ids(chains))))
    assert len(chain_ids(chains)) == 40 and all(np.diff(c.points, axis=0).any(axis=1).all() for c in chains)


@pytest.mark.parametrize("width", [14, 30])
def test_a_wide_line_is_one_line_of_its_width(width):
    contours = find("cracks", noisy(180 - 100 * line(0.3, width), 8)).result.tables["contours"]
    assert contours.width.tolist() == pytest.approx([width], rel=0.1)


def test_wide_overlapping_fibres_are_followed():
    fibres = [line(0.1, 12, y=40), line(0.9, 12), line(1.7, 12, x=50), line(2.5, 12, y=100)]
    found = polylines(find("cracks", noisy(30 + 120 * np.max(fibres, axis=0), 5)))
    ends = [np.rint(points[[0, -1]]).clip(0, 159).astype(int).T for points in found]
    owners = [k for x, y in ends for k, fibre in enumerate(fibres) if fibre[y, x].all()]
    assert sorted(owners) == [0, 1, 2, 3] and len(found) == 4


RING = np.clip(1.3 - abs(np.hypot(X - 80, Y - 80) - 50), 0, 1)
OUTLINED = {"curves": RING, "cracks": RING, "contours": np.hypot(X - 80, Y - 80) < 50}
OUTLINED["grouping"] = OUTLINED["contours"]


@pytest.mark.parametrize("model", OUTLINED)
@pytest.mark.parametrize(("zoom", "frame"), [(1, 20), (5, 0)])
def test_a_framed_or_enlarged_copy_has_the_same_outline(model, zoom, frame):
    image = ndimage.zoom(noisy(160 - 100 * OUTLINED[model]), zoom, order=1, mode="nearest", grid_mode=True)
    run = find(model, np.pad(image, frame))
    objects, centre = run.objects, frame + 80.5 * zoom - 0.5
    assert np.hypot(objects.x - centre, objects.y - centre).between(47 * zoom, 53 * zoom).all()
    assert objects.length.sum() == pytest.approx(2 * np.pi * 50 * zoom, rel=0.12)
    assert (float(chosen(run)["scale"]) > 1.5) == (zoom > 1)


def test_a_colour_negative_gets_the_outlines_of_its_positive():
    photograph = skimage.data.chelsea()[:160, 120:280]
    positive, negative = (find("contours", pixels).objects for pixels in (photograph, 255 - photograph))
    assert len(positive) > 10 and not is_negative(mpp.read_image(photograph))
    assert np.allclose(
        *(positive_pixels(mpp.read_image(p)) for p in (photograph, 255 - photograph)), atol=1e-6
    )
    assert negative["length"].sum() == pytest.approx(positive["length"].sum(), rel=0.1)


def test_a_huge_photograph_is_reduced_and_not_tiled():
    from mppkit.image import open_raster
    from mppkit.scale.mosaic import plan_for

    huge = open_raster(np.broadcast_to(np.uint8(0), (3000, 4000)))
    assert plan_for(mpp.load_model("contours"), huge, print) is None


MIXED = noisy(
    20
    + 100 * np.maximum(np.hypot(X % 80 - 40, Y - 40) < 18, (np.hypot(X % 16 - 8, Y % 16 - 8) < 3) * (Y > 80))
)


@pytest.mark.parametrize(
    ("model", "image", "overrides", "said"),
    [
        ("nuclei", BRIGHT, {"polarity": "dark"}, "set polarity=bright"),
        ("nuclei", BRIGHT, {"radius": [2, 5]}, "set radius=8"),
        ("nuclei", MIXED, {}, "also blobs with a radius"),
        ("nuclei", BRIGHT, {"solver.effort": 0.004}, "The search did not finish"),
        ("cracks", noisy(180 - 100 * line(0.3, 30), 8), {"scale": 1}, "set scale="),
        ("cracks", noisy(180 - 100 * line(0.3, 3), 8), {"polarity": "bright"}, "set polarity=dark"),
    ],
)
def test_the_verdict_names_the_cause(model, image, overrides, said):
    verdict = diagnose(find(model, image, **overrides))
    assert said in verdict.line and verdict.trusted == (not overrides)


def test_a_search_that_found_half_is_not_trusted():
    run = find("nuclei", BRIGHT)
    half = mpp.Result(run.objects[::2], "polygon", run.result.outlines[::2])
    hurried = run.scene.altered(solver=run.scene.model.solver(sweep=100))
    remarks = {remark.name: remark for remark in run.scene.model.energy[2].remarks(hurried, half)}
    assert remarks["coverage"].fails and "it cooled too fast" in remarks["coverage"].problem


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(1, 20), st.integers(1, 20), st.integers(1, 30))
def test_the_filters_are_scipys(rows, columns, size):
    values = np.random.default_rng(size).random((rows, columns), np.float32)
    assert np.array_equal(filters.highest(values, size), ndimage.maximum_filter(values, size))
    assert filters.box_mean(values, size) == pytest.approx(ndimage.uniform_filter(values, size), abs=1e-5)
    assert filters.gaussian(values, size / 5) == pytest.approx(
        ndimage.gaussian_filter(values, size / 5), abs=1e-5
    )


@pytest.mark.parametrize("model", ["curves", "nuclei"])
def test_a_finished_run_frees_its_image_without_the_collector(model):
    find(model, noisy(50 + 100 * DISCS))  # compiling may hold on to it
    gc.disable()
    try:
        image = weakref.ref(find(model, noisy(50 + 100 * DISCS)).scene.image)
        assert image() is None
    finally:
        gc.enable()
