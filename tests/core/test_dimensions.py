"""The same library on a line, in the plane and in a volume."""

import math

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates
from scipy.spatial.distance import cdist
from scipy.special import gammaln

import mppkit as mpp
from mppkit.diagnostics import check_model, diagnose, support
from mppkit.engine.tiles import Tiling
from mppkit.models import AreaInteraction, Geyer, Hardcore, ImageTrend, Strauss, Trend
from tests.faults import NO_JACOBIAN, Disc, births, company, resize, trade
from tests.laws import LIMIT, mean_and_error, summaries, z_score

EACH = pytest.mark.parametrize("d", [1, 2, 3])
OTHERS = pytest.mark.parametrize("d", [1, 3])
BOX, MEAN = np.array([[20.0, 60.0], [-10.0, 10.0], [5.0, 35.0]]), 3.0


def window(d, **more):
    return dict(zip("xyz", BOX[:d].tolist(), strict=False)) | more


def size(d):
    return np.ptp(BOX[:d], axis=1).prod()


def positions(objects, d):
    return np.column_stack([objects[axis] for axis in "xyz"[:d]])


def lopsided(d):
    return np.random.default_rng(0).random((3, 4, 7)[-d:]) ** 6 * (np.arange(7) > 2)


def poisson_z(d, kernels, share=1.0, **shape):
    def summary(chain):
        a = chain.objects
        at, radius = (positions(a, d) - BOX[:d].mean(1)) / np.ptp(BOX[:d], axis=1), a["radius"] - 4
        sums = [*at.T, at[:, 0] * radius, radius, radius**2 - 4 / 3, *(at.T**2 - 1 / 12) * (share == 1)]
        return [len(a) - MEAN, (len(a) - MEAN) ** 2 - MEAN, *(values.sum() for values in sums)]

    energy = mpp.intensity(MEAN / size(d) / share)
    model = mpp.Model(Disc, window=window(d, **shape), energy=energy, kernels=kernels)
    return z_score(summaries(model, summary, draws=2500, sweep=200), 0)


@EACH
@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("kernel", ["birth_death", "mapped", "translate", "perturb", resize, trade])
@pytest.mark.slow
def test_every_kernel_keeps_the_poisson_law(d, periodic, kernel):
    kernel = mpp.BirthDeath(map=lopsided(d)) if kernel == "mapped" else kernel
    assert poisson_z(d, [mpp.BirthDeath(weight=0.2), kernel], periodic=periodic) < LIMIT


@EACH
@pytest.mark.parametrize("kernel", [births(fault=1), births(fault=4), resize(fault=NO_JACOBIAN)])
def test_that_law_fails_for_a_wrong_ratio(d, kernel):
    assert poisson_z(d, [mpp.BirthDeath(weight=0.2), kernel]) > LIMIT


@OTHERS
def test_a_mask_holds_its_share(d):
    mask = np.indices((3, 5, 7)[-d:]).sum(0) % 2
    assert poisson_z(d, [mpp.BirthDeath(map=lopsided(d)), "translate"], mask.mean(), mask=mask) < LIMIT


def draw(move, a):
    return move.normal(0.0, 0.2)


def log_density(move, a, u):
    return mpp.normal_log_density(u, 0.0, 0.2)


def scaled(x, low, factor):
    return low + (x - low) * factor


@mpp.involution(draw=draw, log_density=log_density)
def zoom(a, b, u, corner=BOX[:, 0]):
    mpp.place(b, mpp.per_axis(scaled, mpp.position(a), corner, math.exp(u)))
    return -u


def test_the_numerical_jacobian_spans_all_axes():
    assert poisson_z(3, [mpp.BirthDeath(weight=0.2), zoom]) < LIMIT


@EACH
@given(seed=st.integers(0, 2**32), r=st.floats(0.1, 10), periodic=st.booleans())
def test_statistics_match_their_definitions(d, seed, r, periodic):
    energy = Strauss(gamma=0.9, r=r) + Geyer(gamma=1.1, r=r, sat=2) + 0.01 * company + Trend(bx=0.01)
    scene = mpp.Scene(mpp.Model(Disc, window=window(d, periodic=periodic), energy=energy))
    objects = scene.random_objects(60, np.random.default_rng(seed))
    at, sides = positions(objects, d), np.ptp(BOX[:d], axis=1)
    gaps = at[:, None] - at
    apart = np.linalg.norm(gaps - periodic * sides * np.round(gaps / sides), axis=2) + np.diag([99] * 60)
    close = apart <= r
    expected = [close.sum() / 2, close.sum(1).clip(0, 2).sum(), (apart <= 6).sum() / 2, *at.sum(0)]
    assert [*mpp.Chain(scene).insert(objects).statistics.values()] == pytest.approx(expected)


@EACH
@given(at=st.tuples(*[st.floats(-2, 8)] * 3))
def test_pixel_interpolates_linearly(d, at):
    values = np.random.default_rng(0).random((3, 4, 5)[-d:])
    expected = map_coordinates(values, np.reshape(at[:d][::-1], (d, 1)), order=1, mode="nearest")[0]
    assert mpp.pixel(values, *at[:d]) == mpp.pixel(values, at[:d]) == pytest.approx(expected)


@mpp.unary_term
def looked_up(a, values):
    return mpp.pixel(values, mpp.position(a))


@OTHERS
def test_maps_are_indexed_z_y_x(d):
    values = np.random.default_rng(0).random((3, 4, 5)[-d:])
    model = mpp.Model(Disc, window={"mask": values}, energy=looked_up(values=values) + ImageTrend(map=values))
    chain = mpp.Chain(mpp.Scene(model)).insert({"x": [3], "y": [2], "z": [1], "radius": [3]})
    assert chain.statistics["looked_up"] == chain.statistics["image_trend"] == values[(1, 2, 3)[-d:]]


def test_a_map_with_other_axes_is_refused():
    model = mpp.Model(Disc, window=window(3), energy=looked_up(values=np.ones((4, 4))))
    with pytest.raises(mpp.InputError, match="one coordinate for each axis"):
        mpp.Chain(mpp.Scene(model))


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.slow
def test_hard_rods_follow_tonks(periodic):
    length, h, beta, n = 10.0, 1.0, 1.5, np.arange(1, 10 + (not periodic))
    free = np.log(length) + (n - 1) * np.log(length - n * h) if periodic else n * np.log(length - (n - 1) * h)
    law = np.append(1, np.exp(n * math.log(beta) + free - gammaln(n + 1)))
    energy = mpp.intensity(beta) + Hardcore(h=h)
    model = mpp.Model("point", window={"x": [0, length], "periodic": periodic}, energy=energy)
    counts = summaries(model, lambda chain: len(chain.objects), draws=20_000, sweep=50)
    shares = counts[:, None] == np.arange(2, 7)
    assert z_score(shares, (law / law.sum())[2:7]) < LIMIT
    wrong = law * 1.1 ** np.arange(len(law))
    assert z_score(shares, (wrong / wrong.sum())[2:7]) > LIMIT


@pytest.mark.slow
def test_hard_spheres_follow_carnahan_starling():
    packing, side, ball = 0.2, 10.0, math.pi / 6
    excess = (8 * packing - 9 * packing**2 + 3 * packing**3) / (1 - packing) ** 3  # the chemical potential
    energy = mpp.intensity(packing / ball * math.exp(excess)) + Hardcore(h=1)
    model = mpp.Model("point", window=dict.fromkeys("xyz", [0, side]) | {"periodic": True}, energy=energy)
    packings = summaries(model, lambda chain: len(chain.objects) * ball / side**3, draws=500, sweep=5000)
    assert z_score(packings, packing, 2e-4) < LIMIT  # the equation itself is good to about this
    assert z_score(packings, 1.02 * packing, 2e-4) > LIMIT


@OTHERS
def test_tiles_keep_the_law_the_totals_and_the_fixed_objects(d):
    r = {1: 0.5, 3: 2.5}[d]
    energy = mpp.intensity(60 / size(d)) + Geyer(gamma=0.7, r=r, sat=2)
    model = mpp.Model(Disc, window=window(d), energy=energy, fixed=dict(x=[30], y=[0], z=[9], radius=[3]))
    whole = summaries(model, lambda chain: [*chain.statistics.values()], draws=1000)
    chain = mpp.Chain(mpp.Scene(model), 2).advance(5000)
    tiling, tiled = Tiling(chain, 20.0), []
    for _ in range(400):
        tiling.advance(1000, 1.0)
        tiled.append([*chain.statistics.values()])
    assert z_score(tiled, *mean_and_error(whole)) < LIMIT
    assert chain.statistics == mpp.Chain(chain.scene).insert(chain.objects).statistics
    assert positions(chain.fixed, d).tolist() == [[30, 0, 9][:d]]


@OTHERS
@pytest.mark.parametrize("solver", [{"tile": 20}, {"type": "tempering", "replicas": 2}])
def test_a_run_is_judged_and_has_its_axes(d, solver):
    energy = mpp.intensity(20 / size(d)) + Strauss(gamma=0.5, r=1)
    model = mpp.Model(Disc, window=window(d), energy=energy, solver=solver | {"tune": 20, "sweep": 400})
    run, again = (mpp.sample(model, draws=150, chains=2, seed=1, threads=threads) for threads in (1, 2))
    assert list(run.objects) == [*"xyz"[:d], "radius", "score"] and run.objects.equals(again.objects)
    assert diagnose(run) and run.result.outlines.shape[2] == d
    probes = run.trace["probes"]
    nearest = cdist(positions(probes, d), positions(run.objects, d)).min(1)
    xr.testing.assert_allclose(probes["distance"][0, -1], probes["distance"][0, -1].copy(data=nearest))


@OTHERS
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.slow
def test_a_fit_recovers_the_truth(d, masked):
    side, r = {1: (3000, 0.5), 3: (14, 0.65)}[d]
    shape = dict.fromkeys("xyz"[:d], [0, side]) | (
        {"mask": np.indices((2,) * d).sum(0) > 0} if masked else {}
    )
    model = mpp.Model("point", window=shape, energy=mpp.intensity(1) + Strauss(gamma=0.4, r=r))
    fit = mpp.fit(model, positions(mpp.Chain(mpp.Scene(model), 1).advance(300_000).objects, d))
    table, curves = fit.estimates, fit.envelope(5)
    assert (abs(table["weight"] - [0, -math.log(0.4)]) < 3.5 * table["std_error"]).all()
    assert np.allclose(curves["observed"][20:], curves["mean"][20:], rtol=0.15)
    assert curves["mean"].iloc[-1] == pytest.approx(curves["r"].iloc[-1], rel=0.06)


@pytest.mark.parametrize(
    "table, d",
    [([1, 2], 1), ([[1], [2]], 1), ([[1, 2, 3], [2, 2, 2]], 3), ("Z;x;Y\n3;1;2\n2;2;2\n", 3), ("x\n1\n2", 1)],
)
def test_tables_of_objects(table, d, tmp_path):
    if isinstance(table, str):
        (tmp_path / "t.csv").write_text(table)
        table = tmp_path / "t.csv"
    scene = mpp.Scene(mpp.Model(window=dict.fromkeys("xyz"[:d], [0, 5]), start=table))
    assert positions(mpp.Chain(scene).begin().objects, d).tolist() == [[1, 2, 3][:d], [2] * d]


@pytest.mark.parametrize(
    "fields, words",
    [
        ({"object": "segment", "window": window(3)}, "'segment' works only in the plane, not in a volume"),
        ({"object": mpp.Sphere(radius=1), "window": window(2)}, "'sphere' works only in a volume"),
        ({"window": window(1), "energy": AreaInteraction(eta=2, r=1)}, "only in the plane, not on a line"),
        ({"object": mpp.Point(dimensions=3), "window": window(2)}, "has 3 dimensions, but the window 2"),
        ({"window": {"x": [0, 1], "z": [0, 1]}}, "needs an image, or a window"),
        ({"window": window(3, mask=np.ones((2, 2)))}, "mask has 2 axes"),
        ({"window": window(3, polygon=[[0, 0], [0, 1], [1, 0]])}, "polygon is only for the plane"),
        ({"window": window(3), "fixed": [[1, 2]]}, r"a list of \[x, y, z\]"),
        ({"window": window(1), "energy": Trend(by=1)}, "the window has no y"),
    ],
)
def test_what_does_not_fit_the_axes_says_so(fields, words):
    with pytest.raises(mpp.InputError, match=words):
        mpp.Scene(mpp.Model(**fields))


def test_in_the_plane_z_may_still_be_a_mark():
    kind = mpp.object_type("raised", z=mpp.Uniform(0, 100))
    model = mpp.Model(kind, window=window(2), energy=Strauss(gamma=0.5, r=2))
    chain = mpp.Chain(mpp.Scene(model)).insert({"x": [30, 31], "y": [0, 0], "z": [0, 90]})
    assert chain.statistics == {"strauss": 1} and mpp.distance(*chain.objects.view(np.recarray)) == 1
    with pytest.raises(mpp.InputError, match="a mark cannot be called 'z'"):
        mpp.Scene(model.replace(window=window(3)))


def test_with_an_image_x_alone_still_means_a_strip_of_it():
    assert mpp.Scene(mpp.Model(window={"x": [2, 5]}), np.eye(8)).bounds == (2, 5, -0.5, 7.5)


@OTHERS
def test_an_extended_run_is_the_longer_run(d, tmp_path):
    energy = mpp.intensity(20 / size(d)) + Geyer(gamma=0.5, r=1, sat=2)
    model = mpp.Model(Disc, window=window(d), energy=energy, solver={"tune": 2}, chains=1, seed=1)
    mpp.sample(model, draws=3, output=tmp_path)
    extended, longer = mpp.resume(tmp_path, draws=6), mpp.sample(model, draws=6)
    assert extended.trace["posterior"].equals(longer.trace["posterior"])
    assert mpp.load(tmp_path).objects.equals(longer.objects)


@mpp.unary_term
def darkness(a, image):
    return 0.5 - mpp.pixel(image, mpp.position(a))


@OTHERS
def test_a_model_takes_its_axes_from_the_data(d):
    centres = np.array([[8, 20, 9], [28, 7, 15]])[:, :d]
    grid = np.indices((24, 30, 40)[-d:])[::-1]
    image = sum(np.exp(-((grid.T - centre) ** 2).sum(-1).T / 18) for centre in centres)
    model = mpp.Model(Disc, energy=30 * darkness + Hardcore(h=8), solver={"type": "anneal", "steps": 40})
    run = mpp.sample(model, image, seed=1)
    assert positions(run.objects.sort_values("x"), d) == pytest.approx(centres, abs=0.5)
    assert support(run)["support"].min() > 0.9


@OTHERS
def test_check_generates_an_image_with_the_models_axes(d):
    model = mpp.Model(Disc(dimensions=d), energy=mpp.intensity(10.0**-d) + darkness, kernels=[births])
    assert check_model(model, effort=0.02, progress=False)
