"""The model `spots` on generated fields and on a star field, beside big-fish and photutils."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import mppkit as mpp
from benchmarks.common import data_parser, sized, some, timed
from benchmarks.spots_peers import big_fish, photutils_fit
from benchmarks.spots_scenes import FIELDS, VARIANTS, Field
from benchmarks.spots_stars import star_counts, star_settings
from mppkit.diagnostics import diagnose
from mppkit.scoring import Counts, position_counts

FIRST_SEED = 100  # the model's numbers were chosen on seeds below 10
QUICK = {"chains": 1, "solver.tune": 10, "solver.draws": 40}
EFFORT: dict[str, int] = {}  # set by --draws
ISOLATED = 8  # pixels from any other spot and from the border


def sampled(image: np.ndarray, seed: int, **overrides) -> mpp.Run:
    return mpp.sample("spots", image, seed=seed, overrides=EFFORT | overrides, threads=1, progress=False)


def positions(table: pd.DataFrame) -> np.ndarray:
    return table[[axis for axis in "xyz" if axis in table]].to_numpy()


def accuracy(fields: dict[str, Field], scenes: int) -> None:
    print("| Field | F1 | Count over the truth | Verdicts passed | CPU seconds | big-fish's F1 |")
    for name, field in some(fields.items()):
        ours, theirs, count, passed, seconds = Counts(), Counts(), 0.0, 0, []
        for seed in range(FIRST_SEED, FIRST_SEED + scenes):
            image, truth = field.draw(seed)
            run, time = timed(sampled, image, seed)
            ours, passed = ours + mpp.score(run, truth), passed + diagnose(run).trusted
            count += float(run.trace["posterior"]["n_objects"].mean())
            seconds.append(time)
            if name in FIELDS:
                theirs += position_counts(big_fish(image, field), positions(truth))
        share = f"{count / ours.true:.3f}" if ours.true else f"{count / scenes:.1f} spots"
        peer = f"{theirs.f:.3f}" if name in FIELDS else ""
        print(f"| {name} | {ours.f:.3f} | {share} | {passed} of {scenes} | {np.mean(seconds):.1f} | {peer} |")


def precision(scenes: int) -> None:
    """Errors of isolated spots along x and y, over the Cramer-Rao bound for their flux and background."""
    field, scores, sigmas = Field((96, 96), 0.003), [], []
    for seed in range(FIRST_SEED, FIRST_SEED + scenes):
        image, truth = field.draw(seed)
        rows, true = sampled(image, seed).catalogue.query("probability > 0.5"), positions(truth)
        ground, lone = field.background(seed), KDTree(true).query(true, 2)[0][:, 1] > ISOLATED
        for k in np.flatnonzero(lone & (np.abs(true - 47.5) < 48 - ISOLATED).all(axis=1)):
            row = rows.iloc[KDTree(positions(rows)).query(true[k])[1]]
            for axis, step in zip("xy", np.eye(2)[::-1] * 1e-3, strict=True):
                before, after = (field.light([true[k, ::-1] + s], [truth["flux"][k]]) for s in (-step, step))
                information = (((after - before) / 2e-3) ** 2 / (ground + before)).sum()
                scores.append((row[axis] - truth[axis][k]) * np.sqrt(information))
                sigmas.append((row[axis] - truth[axis][k]) / row[f"{axis}_sd"])
    print(f"{len(scores)} errors: {np.sqrt(np.mean(np.square(scores))):.2f} times the bound;", end=" ")
    print(f"{np.mean(np.abs(sigmas) < 1.96):.1%} within 1.96 of their own sd")


def speed(scenes: int) -> None:
    field = FIELDS["0.03"]
    methods = {
        "spots": lambda image, seed: sampled(image, seed).catalogue.query("probability > 0.5"),
        "spots, quick": lambda image, seed: sampled(image, seed, **QUICK).catalogue.query(
            "probability > 0.5"
        ),
        "photutils, 3 iterations": lambda image, seed: photutils_fit(image, field, 3),
        "photutils, 2 iterations": lambda image, seed: photutils_fit(image, field, 2),
    }
    photutils_fit(FIELDS["0.01"].draw(0)[0], field, 1)
    counts, seconds = dict.fromkeys(methods, Counts()), dict.fromkeys(methods, 0.0)
    for seed in range(FIRST_SEED, FIRST_SEED + scenes):
        image, truth = field.draw(seed)
        for name, method in methods.items():
            found, time = timed(method, image, seed)
            counts[name] += position_counts(positions(found) if "spots" in name else found, positions(truth))
            seconds[name] += time / scenes
    for name in methods:
        print(f"| {name} | {counts[name].f:.3f} | {seconds[name]:.2f} |")
    image, truth = Field(sized((202, 202), (32, 32))).draw(FIRST_SEED)
    run, time = timed(sampled, image, FIRST_SEED)
    print(
        f"Ten times the area: F1 {mpp.score(run, truth).f:.3f}, {time / seconds['spots']:.1f} times the time."
    )
    print(diagnose(run).line)


def stars(folder) -> None:
    run, time = timed(sampled, folder / "m2.tif", 1, **star_settings(folder))
    counts = star_counts(run.catalogue, pd.read_csv(folder / "hubble.csv"), run.scene.image.shape)
    print(f"M2: F1 {counts.f:.3f} in {time:.0f} s. {diagnose(run).line}")


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument(
        "parts", nargs="+", choices=["planes", "volume", "variants", "precision", "speed", "stars"]
    )
    parser.add_argument("--scenes", type=int, default=sized(6, 1))
    parser.add_argument("--draws", type=int, help="in place of going on until the chains have mixed")
    given = parser.parse_args()
    if given.draws:
        EFFORT["solver.draws"] = given.draws
    sampled(FIELDS["0.01"].draw(0)[0], 0, **QUICK)  # compiles
    parts = {
        "planes": lambda: accuracy({k: f for k, f in FIELDS.items() if len(f.shape) == 2}, given.scenes),
        "volume": lambda: accuracy({k: f for k, f in FIELDS.items() if len(f.shape) == 3}, given.scenes),
        "variants": lambda: accuracy(VARIANTS, given.scenes),
        "precision": lambda: precision(given.scenes),
        "speed": lambda: speed(given.scenes),
        "stars": lambda: stars(given.data / "stars"),
    }
    for name in given.parts:
        parts[name]()


if __name__ == "__main__":
    main()
