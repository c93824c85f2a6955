"""`spots` with no options on real images, and on spots that are planted in them.

python -m benchmarks.spots_real [--data FOLDER] [--pictures FOLDER] [--planted] [--peer] [IMAGE ...]
"""

from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import mppkit as mpp
from benchmarks.common import data_parser, timed
from benchmarks.spots_peers import big_fish_at_its_best
from benchmarks.spots_scenes import Field
from mppkit.diagnostics import diagnose
from mppkit.scoring import Counts, position_counts

IMAGES = [
    "beads2",
    "hybiss",
    "terra",
    "m67",
    "sep128",
    "spitzer64",
    "deepstorm",
    "tubulins1",
    "smfish",
    "movie",
]
MILLIJANSKYS = 0.03385  # in a summed value of 1 in the Spitzer mosaic
PLANTED_SNR = 10
PLANTED_APART = 16
WITHIN = {
    "smfish": 2,
    "movie": 2.5,
    "deepstorm": 1,
    "tubulins1": 1,
}  # pixels, for the images with a full truth


def sure(run: mpp.Run) -> pd.DataFrame:
    return run.catalogue.query("probability > 0.5")


def counts(rows: pd.DataFrame, truth: pd.DataFrame, within: float) -> Counts:
    return position_counts(rows[["x", "y"]].to_numpy(), truth[["x", "y"]].to_numpy(), within)


def score(name: str, rows: pd.DataFrame, truth: pd.DataFrame) -> str:
    if name == "smfish":
        best, cut = max((counts(rows[rows["snr"] >= cut], truth, WITHIN[name]).f, cut) for cut in rows["snr"])
        return f"F1 {best:.3f} above an snr of {cut:.1f}"
    tree = KDTree(rows[["x", "y"]])
    if name == "sep128":
        near = tree.query_ball_point(truth.nlargest(5, "flux")[["x", "y"]], 3, return_length=True)
        return f"rows within 3 pixels of the five brightest: {near}"
    if name == "spitzer64":
        flux = rows["flux"].iloc[tree.query(truth[["x", "y"]].iloc[0])[1]]
        return f"{flux * MILLIJANSKYS:.1f} mJy, against {truth['mJy'].iloc[0]:.1f}"
    return f"F1 {counts(rows, truth, WITHIN[name]).f:.3f}"


def on_movie(folder: Path, overrides: dict) -> None:
    path, overrides = folder / "movie.tif", overrides | {"dimensions": 2}
    run, seconds = timed(mpp.sample, "spots", path, seed=1, overrides=overrides, threads=1, progress=False)
    total = mpp.score(run, folder / "movie.csv", tolerance=WITHIN["movie"])
    print(f"movie: Jaccard {total.f / (2 - total.f):.3f} ({total}), {seconds:.0f} s")
    print(diagnose(run).line, flush=True)


def on_peer(folder: Path, name: str) -> None:
    image = iio.imread(folder / f"{name}.tif")
    frames = image.reshape(-1, *image.shape[-2:])
    truth = pd.read_csv(folder / f"{name}.csv")
    frame = truth["frame"] if name == "movie" else np.zeros(len(truth))
    truths = [truth.loc[frame == k, ["x", "y"]].to_numpy() for k in range(len(frames))]
    total, seconds = big_fish_at_its_best(frames, truths, WITHIN[name])
    print(f"{name}, big-fish: F1 {total.f:.3f}, Jaccard {total.f / (2 - total.f):.3f}, {seconds:.3f} s")


def plant(path: Path, run: mpp.Run, overrides: dict) -> None:
    """Gaussian spots on a grid, away from the rows, with the flux that gives the nearest rows their snr."""
    rows, image, random = sure(run), run.scene.image.raw, np.random.default_rng(0)
    grid = np.mgrid[tuple(np.s_[8 : side - 6 : PLANTED_APART] for side in image.shape)].reshape(2, -1).T
    places = grid + random.uniform(-1, 1, grid.shape)
    places = places[KDTree(rows[["y", "x"]]).query(places)[0] > 6]
    faint, width = rows.nsmallest(len(rows) // 2 + 1, "snr"), float(rows["sigma_x"].median())
    heights = faint["flux"] / (faint["sigma_x"] * faint["sigma_y"]) / (1 + _wings(run))
    flux = PLANTED_SNR * float((heights / faint["snr"]).median()) * width**2
    light = Field(image.shape, width=width).light(places, np.full(len(places), flux))
    gain = run.scene.model.signal.noise.gain
    planted = image + random.poisson(light * gain) / gain
    found = sure(mpp.sample("spots", planted, seed=1, overrides=overrides, threads=1, progress=False))
    gaps, nearest = KDTree(found[["y", "x"]]).query(places)
    own, at = found.iloc[nearest[gaps < 1.5]], places[gaps < 1.5]
    holds = np.abs(own[["y", "x"]].to_numpy() - at) < 1.96 * own[["y_sd", "x_sd"]].to_numpy()
    flux_holds = np.abs(own["flux"] - flux) < 1.96 * own["flux_sd"]
    print(
        f"{path.stem}, planted: {len(own)} of {len(places)} found, median snr {own['snr'].median():.1f};"
        f" intervals hold {holds.sum()} of {holds.size} coordinates and {flux_holds.sum()} fluxes"
    )


def _wings(run: mpp.Run) -> float:
    return float((run.trace["posterior"]["wings"] + run.trace["posterior"]["halo"]).mean())


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("images", nargs="*", default=IMAGES)
    parser.add_argument("--pictures", type=Path, help="a folder for the overlays")
    parser.add_argument("--planted", action="store_true")
    parser.add_argument("--peer", action="store_true", help="big-fish too, where there is a full truth")
    parser.add_argument("--draws", type=int, help="in place of going on until the chains have mixed")
    given = parser.parse_args()
    folder, overrides = given.data / "real_spots", {"solver.draws": given.draws} if given.draws else {}
    for name in given.images:
        if given.peer and name in WITHIN:
            on_peer(folder, name)
        if name == "movie":
            on_movie(folder, overrides)
            continue
        [path] = [path for path in folder.glob(f"{name}.*") if path.suffix != ".csv"]
        run, seconds = timed(
            mpp.sample, "spots", path, seed=1, overrides=overrides, threads=1, progress=False
        )
        truth = path.with_suffix(".csv")
        scored = score(name, sure(run), pd.read_csv(truth)) if truth.exists() else ""
        draws = run.trace["posterior"].sizes["draw"]
        print(f"{name}: {len(sure(run))} rows, {seconds:.0f} s, {draws} draws. {scored}")
        print(diagnose(run).line, flush=True)
        if given.pictures:
            iio.imwrite(given.pictures / f"{name}.png", run.overlay())
        if given.planted:
            plant(path, run, overrides)


if __name__ == "__main__":
    main()
