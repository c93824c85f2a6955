"""The catalogue: its matching on made-up draws whose answer is known, and its way through a run."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from typer.testing import CliRunner

import mppkit as mpp
from mppkit import diagnostics, scoring
from mppkit.cli.app import app
from mppkit.loops import filling_loop
from mppkit.models.gibbs import Hardcore
from mppkit.outputs.catalogue import catalogue
from mppkit.outputs.matching import Stack, match_draws
from mppkit.outputs.neighbours import find_nearest, gridded
from mppkit.runs.checkpoint import arrays_in, write_arrays

DRAWS = 300


def stacked(draws, names, bounds, periods=()):
    columns = np.concatenate([np.reshape(draw, (-1, len(names))) for draw in draws]).T
    columns = {n: c.astype(int if n == "kind" else float) for n, c in zip(names, columns, strict=True)}
    return Stack(columns, np.array([len(draw) for draw in draws]), bounds, dict(periods))


@pytest.mark.parametrize(("axes", "side", "unit"), [("x", 60, 1e-9), ("xy", 8, 1), ("xyz", 4, 1e7)])
def test_probabilities_and_errors_are_those_of_the_draws(axes, side, unit):
    random, d = np.random.default_rng(1), len(axes)
    centres = np.indices([side] * d).reshape(d, -1).T + 0.5
    chances = random.choice([0.3, 0.6, 1.0], len(centres))
    errors = np.exp(random.uniform(np.log(0.002), np.log(0.04), (len(centres), 1))) * [1, 1, 2][:d]
    present = random.random((DRAWS, len(centres))) < chances
    strays = random.uniform(0, side, (DRAWS, 1, d))
    draws = [np.r_[random.normal(centres, errors)[p], s] * unit for p, s in zip(present, strays, strict=True)]
    rows = catalogue(stacked(draws, axes, (0, side * unit) * d), {})
    assert len(rows) == len(centres)
    which = np.ravel_multi_index((rows[[*axes]].to_numpy() / unit).astype(int).T, [side] * d)
    assert np.abs(rows["probability"] - present.mean(axis=0)[which]).max() < 0.05
    ratios = rows[[f"{axis}_sd" for axis in axes]].to_numpy() / unit / errors[which]
    assert np.median(ratios) == pytest.approx(1, abs=0.05) and np.mean(np.abs(ratios - 1) < 0.25) > 0.9


@pytest.mark.parametrize("axes", ["x", "xy", "xyz"])
@pytest.mark.parametrize("mean", [0.5, 40])
def test_objects_that_do_not_persist_make_no_likely_row(axes, mean):
    random = np.random.default_rng(2)
    draws = [random.random((n, len(axes))) for n in random.poisson(mean, DRAWS)]
    rows = catalogue(stacked(draws, axes, (0, 1) * len(axes)), {})
    assert len(rows) <= mean / 2 and (rows["probability"] < 0.4).all()


@filling_loop
def _find_for_each(grid, farthest):
    for point in range(len(farthest)):
        find_nearest(grid, point)
        farthest[point] = grid.squares[grid.wanted - 1]


@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize("period", [0.0, 10.0])
def test_the_grid_finds_the_neighbours_that_a_tree_does(axes, period):
    """Some points coincide, a dense cluster straddles the border, and the rest are far apart."""
    random = np.random.default_rng(6)
    places = np.r_[random.uniform(0, 10, (200, axes)).round(), random.normal(0, 0.05, (300, axes))]
    grid, order = gridded(places, np.full(axes, 10.0), np.full(axes, period), 12)
    _find_for_each(grid, farthest := np.zeros(len(places)))
    tree = KDTree(places % period, boxsize=period) if period else KDTree(places)
    assert np.sqrt(farthest) == pytest.approx(tree.query(places[order], 12)[0][:, -1])


def test_a_blend_is_one_sure_object_and_one_doubtful():
    random = np.random.default_rng(3)
    states = [[(4.5, 5, 500), (5.5, 5, 500)] if k % 3 == 0 else [(5, 5, 1000)] for k in range(DRAWS)]
    draws = [random.normal(state, (0.05, 0.05, 30)) for state in states]
    rows = catalogue(stacked(draws, ["x", "y", "flux"], (0, 10, 0, 10)), {})
    assert rows["probability"].tolist() == pytest.approx([1, 1 / 3], abs=0.02)


def test_marks_tell_apart_objects_in_one_place():
    random = np.random.default_rng(4)
    draws = [
        random.normal([(5, 30), (5, 2)], [(0.3, 1), (0.1, 0.1)])[: 1 + (k % 10 < 7)] for k in range(DRAWS)
    ]
    rows = catalogue(stacked(draws, ["x", "width"], (0, 10)), {})
    assert rows["probability"].tolist() == pytest.approx([1, 0.7], abs=0.02)
    assert rows[["width", "width_sd", "x_sd"]].to_numpy() == pytest.approx(
        np.array([(30, 1, 0.3), (2, 0.1, 0.1)]), rel=0.15
    )


def test_what_wraps_round_and_categories():
    random = np.random.default_rng(5)
    x, angle = (random.normal(0, 0.1, DRAWS) % 10) - 3, random.normal(0, 0.2, DRAWS) % np.pi
    draws = np.column_stack([x, angle, np.where(np.arange(DRAWS) % 5, 2, 0)])[:, None]
    stack = stacked(draws, ["x", "angle", "kind"], (-3, 7), {"x": 10, "angle": np.pi})
    ((_, row),) = catalogue(stack, {}).iterrows()
    assert row["probability"] > 0.99 and 4.97 < abs(row["x"] - 2) <= 5 and abs(np.sin(row["angle"])) < 0.05
    assert [row["x_sd"], row["angle_sd"]] == pytest.approx([0.1, 0.2], rel=0.15)
    assert row["kind"] == 2 and row["kind_probability"] == pytest.approx(0.8, abs=0.01)


@given(
    st.lists(
        st.lists(st.tuples(*[st.sampled_from([0, 0.3, 0.31, 1])] * 3), max_size=4), min_size=1, max_size=9
    )
)
def test_the_matching_is_one_to_one(draws):
    stack = stacked(draws, ["x", "y", "size"], (0, 1, 0, 1))
    table = match_draws(stack)
    members = table[table >= 0]
    assert len(set(members)) == len(members) and len(catalogue(stack, {})) == len(table)
    assert (np.repeat(np.arange(len(draws)), stack.counts)[members] == np.nonzero(table >= 0)[1]).all()


@mpp.unary_term
def brightness(a, raw_image):
    return -1.0 * raw_image[int(a.y + 0.5), int(a.x + 0.5)]


def test_a_run_writes_scores_and_loads_its_catalogue(tmp_path):
    image = np.zeros((24, 32))
    image[6, 20], image[15, 8] = 14, 9.6  # odds of 80 and 1 to 1 for an object, given the hard core
    energy = mpp.intensity(np.exp(-9.6)) + brightness() + Hardcore(h=2)
    model = mpp.Model("point", energy=energy, kernels=[mpp.BirthDeath()])
    run = mpp.sample(
        model, image, seed=1, chains=2, tune=5, draws=100, overrides={"solver.sweep": 20_000}, progress=False
    )
    rows = run.catalogue
    assert list(rows) == ["probability", "x", "y", "x_sd", "y_sd", "ess", "r_hat"]
    expected = np.array([(0.99, 20, 6, 0.29, 0.29), (0.5, 8, 15, 0.29, 0.29)])
    assert rows.to_numpy()[:, :5] == pytest.approx(expected, abs=0.15)
    sure = diagnostics.support(run).query("19 < x < 21 and 5 < y < 7")["support"].item()
    assert sure == pytest.approx(rows["probability"][0], abs=0.02)

    run.save(tmp_path / "run")
    pd.testing.assert_frame_equal(mpp.load(tmp_path / "run").catalogue, rows)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "run/catalogue.csv"), rows)
    (tmp_path / "run.csv").write_text("X;Y\n20,2;6\n1;1\n")
    assert scoring.score(run, tmp_path / "run.csv", min_score=0.8) == scoring.Counts(1, 1, 1, 2)
    shown = CliRunner().invoke(app, ["score", str(tmp_path / "run"), str(tmp_path), "--min-score", "0.2"])
    assert shown.output.split()[-3:] == ["0.500"] * 3
    zoom = run.overlay().shape[1] / 32
    assert tuple(run.overlay()[round(6.5 * zoom), round((rows["x"][0] + 0.95) * zoom)]) != (200, 200, 200)


def test_labelled_types_keep_their_labels(tmp_path):
    image = np.zeros((12, 16))
    image[3, 5] = 14
    energy = mpp.intensity({"oak": 0, "NA": np.exp(-9.6)}) + brightness() + Hardcore(h=2)
    solver = mpp.Mcmc(tune=5, draws=20, sweep=5000)
    model = mpp.Model(
        mpp.Point(types=["oak", "NA"]), energy=energy, kernels=[mpp.BirthDeath()], solver=solver
    )
    run = mpp.sample(model, image, seed=1, chains=1, progress=False)
    assert run.catalogue["type"].tolist() == ["NA"]
    assert diagnostics.support(run)["support"].max() > 0.8
    write_arrays(tmp_path / "tile.npz", {"type": run.catalogue["type"].to_numpy()})  # as a mosaic does
    with arrays_in(tmp_path / "tile.npz") as stored:
        assert stored["type"].tolist() == ["NA"]


def test_a_run_without_data_has_none():
    model = mpp.Model("point", window={"x": [0, 1], "y": [0, 1]}, energy=mpp.intensity(5))
    with pytest.raises(mpp.InputError, match="given data"):
        _ = mpp.sample(model, chains=1, tune=0, draws=2, progress=False).catalogue


def test_one_object_vouches_for_one():
    matcher, pair = diagnostics.matching.Matcher(False, 1.0), np.array([(0.0, 0), (0.8, 0)])
    assert matcher.paired(pair, np.array([(0.5, 0)])).tolist() == [False, True]
    assert matcher.paired(pair, np.array([(0.5, 0), (0.9, 0)])).all()


def test_a_movie_in_a_batch_has_one_catalogue_in_its_units(tmp_path):
    movie = np.zeros((3, 12, 16), np.uint8)
    movie[0, 3, 5] = movie[2, 8, 11] = 16
    facts = {"imagej": True, "resolution": (10, 10), "metadata": {"axes": "TYX", "unit": "um"}}
    tifffile.imwrite(tmp_path / "movie.tif", movie, **facts)
    energy = mpp.intensity(np.exp(-9.6)) + brightness() + Hardcore(h=2)
    solver = mpp.Mcmc(tune=5, draws=20, sweep=5000)
    model = mpp.Model("point", energy=energy, kernels=[mpp.BirthDeath()], solver=solver, chains=1, seed=1)
    for status in "done", "skipped":
        summary = mpp.sample_batch(model, tmp_path / "movie.tif", tmp_path / "out", progress=False)
        assert summary["status"].tolist() == [status]
        rows = pd.read_csv(tmp_path / "out/catalogue.csv").query("probability > 0.5")
        assert rows[["image", "frame"]].to_numpy().tolist() == [["movie", 0], ["movie", 2]]
        assert rows[["x_um", "y_um"]].to_numpy() == pytest.approx(
            np.array([(0.5, 0.3), (1.1, 0.8)]), abs=0.04
        )
        assert rows["x_um_sd"].tolist() == pytest.approx(rows["x_sd"] / 10)


def test_a_batchs_catalogue_has_the_very_cells_of_its_images(tmp_path):
    image = np.zeros((12, 16), np.uint8)
    image[3, 5] = 16
    tifffile.imwrite(tmp_path / "=a.tif", image)
    Signed = mpp.object_type("signed", code=mpp.Categorical(["01", "02"]), debt=mpp.Uniform(-2, -1))
    energy = mpp.intensity(np.exp(-9.6)) + brightness() + Hardcore(h=2)
    solver = mpp.Mcmc(tune=5, draws=20, sweep=5000)
    model = mpp.Model(Signed, energy=energy, kernels=[mpp.BirthDeath()], solver=solver, chains=1, seed=1)
    summary = mpp.sample_batch(model, tmp_path / "=a.tif", tmp_path / "out", progress=False)
    own = (tmp_path / "out" / summary["folder"][0] / "catalogue.csv").read_text().splitlines()
    merged = (tmp_path / "out/catalogue.csv").read_text().splitlines()
    assert len(own) > 1 and merged == [f"image,frame,{own[0]}", *(f"'=a,0,{line}" for line in own[1:])]


def test_a_movie_is_scored_frame_by_frame(tmp_path):
    rows = {"image": "movie", "frame": [0, 1, 2], "probability": 1.0, "x": [5, 9, 5], "y": 3}
    pd.DataFrame(rows).to_csv(tmp_path / "catalogue.csv", index=False)
    truth = pd.DataFrame({"Frame": [0, 2, 1], "x": [5.2, 9, 5], "y": 3})
    truth.to_csv(tmp_path / "truth.csv", index=False)
    [(folder, file)] = scoring.pair_runs(tmp_path, tmp_path / "truth.csv").values()
    assert mpp.score(folder, file, tolerance=3) == scoring.Counts(1, 3, 1, 3)
    with pytest.raises(mpp.InputError, match="column named frame"):
        mpp.score(folder, truth[["x", "y"]])
    pd.DataFrame(rows | {"image": [*"abc"], "frame": 0}).to_csv(tmp_path / "catalogue.csv", index=False)
    with pytest.raises(mpp.InputError, match="several movies"):
        mpp.score(folder, file)


def test_support_follows_an_object_round_a_periodic_window():
    image = np.zeros((24, 32))
    image[6, [0, -1]] = 16
    window = {"x": [-0.5, 31.5], "y": [-0.5, 23.5], "periodic": True}
    energy = mpp.intensity(np.exp(-9.6)) + brightness() + Hardcore(h=3)
    model = mpp.Model("point", window=window, energy=energy, kernels=[mpp.BirthDeath(), mpp.Translate()])
    run = mpp.sample(model, image, seed=1, tune=5, draws=50, overrides={"solver.sweep": 20_000})
    assert diagnostics.support(run).query("5 < y < 7")["support"].item() > 0.95
