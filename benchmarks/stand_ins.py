"""Small generated files in the place of the real data, so that the benchmarks can be tried without those.

They have the real files' names and columns. Scores on them mean nothing.
"""

import json
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pandas as pd
import scipy.io
import tifffile
from skimage.draw import disk
from skimage.segmentation import find_boundaries

from benchmarks import clusters_scenes, peaks_scenes
from benchmarks.spots_scenes import Field
from examples.gallery import generate
from tests import clutter, nuclei_scenes

PHOTOGRAPH = "100075"  # the first that benchmarks.grouping_fit asks for


def place(root: Path, name: str) -> Path:
    path = root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def photograph(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """An orange disc beside a small grey one, and the mask of the first."""
    random = np.random.default_rng(seed)
    mask = np.zeros((96, 128), bool)
    mask[disk((48, 50 + 4 * seed), 28)] = True
    colours = np.where(mask[..., None], [220, 140, 40], [40, 80, 120])
    colours[disk((20, 110), 10)] = 150
    return random.normal(colours, 8).clip(0, 255).astype(np.uint8), mask


def write_images(root: Path) -> None:
    for seed in range(4):
        image, mask = photograph(seed)
        iio.imwrite(place(root, f"bsds_figures/{seed}.jpg"), image)
        iio.imwrite(root / f"bsds_figures/{seed}_mask.png", 255 * mask.astype(np.uint8))

        lines, truth = clutter.scene(seed, "s", "easy")
        iio.imwrite(place(root, f"crackforest/{seed}.jpg"), 200 - 120 * lines.astype(np.uint8))
        iio.imwrite(root / f"crackforest/{seed}_mask.png", 255 * truth.astype(np.uint8))

    image, mask = photograph(0)
    drawn = {"Segmentation": 1 + mask.astype(np.uint16), "Boundaries": find_boundaries(mask, mode="inner")}
    for split in "train", "val":
        path = place(root, f"bsds500/{split}/{PHOTOGRAPH}.jpg")
        iio.imwrite(path, image)
        scipy.io.savemat(path.with_suffix(".mat"), {"groundTruth": np.array([[drawn]], object)})

    image, labels = nuclei_scenes.scene(0, side=96, count=6)
    kinds = "fluorescence", "stained", "brightfield"
    for folder, stem in [("nuclei", "0"), *(("nuclei_wide", f"{kind}_1") for kind in kinds)]:
        iio.imwrite(place(root, f"{folder}/images/{stem}.png"), image)
        iio.imwrite(place(root, f"{folder}/labels/{stem}.png"), labels.astype(np.uint16))
    for kind in kinds:
        iio.imwrite(root / f"nuclei_wide/images/{kind}_0.png", image)  # that for tuning, which is not read


def write_spots(root: Path) -> None:
    image, truth = Field((48, 48), 0.003).draw(0)
    for stem in "smfish", "sep128", "spitzer64":
        tifffile.imwrite(place(root, f"real_spots/{stem}.tif"), image)
        truth.assign(mJy=1.0).to_csv(root / f"real_spots/{stem}.csv", index=False)
    tifffile.imwrite(root / "real_spots/movie.tif", np.array([image, image]))
    pd.concat([truth.assign(frame=0), truth.assign(frame=1)]).to_csv(
        root / "real_spots/movie.csv", index=False
    )

    tifffile.imwrite(place(root, "stars/m2.tif"), image + 1044)
    truth.to_csv(root / "stars/hubble.csv", index=False)
    profile = np.exp(-0.5 * (np.arange(-30, 31) / 6.5) ** 2)
    np.save(root / "stars/psf.npy", np.outer(profile, profile))


def write_tables(root: Path) -> None:
    random = np.random.default_rng(0)
    (generate.changepoints(random) + 1851).to_csv(place(root, "classics/coal.csv"), index=False)
    generate.mixture(random).to_csv(root / "classics/galaxies.csv", index=False)
    generate.sinusoids(random).to_csv(root / "classics/hd164922.csv", index=False)
    peaks_scenes.spectrum(0, 2, 200).curve.to_csv(place(root, "nist/gauss3.csv"), index=False)

    time = np.linspace(12, 17, 300)
    signal = random.normal(700 + 3000 * np.exp(-0.5 * ((time - 13.72) / 0.2) ** 2), 5)
    pd.DataFrame({"time": time, "signal": signal}).to_csv(place(root, "real_curves/lactose.csv"), index=False)

    clusters = clusters_scenes.pattern(0, count=4)
    clusters.points.to_csv(root / "real_curves/bagol_mpi.csv", index=False)
    pd.DataFrame(clusters.centres, columns=["x", "y"]).to_csv(
        root / "real_curves/bagol_mpi_mapn.csv", index=False
    )


def write_reference(root: Path) -> None:
    """One point pattern, and a record of a fit to it in the form of spatstat's."""
    points = pd.DataFrame(np.random.default_rng(0).random((80, 2)), columns=["x", "y"])
    points.to_csv(place(root, "patterns/uniform.csv"), index=False)
    window = {"xmin": 0, "xmax": 1, "ymin": 0, "ymax": 1}
    (root / "patterns/index.json").write_text(
        json.dumps({"uniform": {"file": "uniform.csv", "window": window}})
    )
    coefficients = [np.log(80), 0.0]
    fit = {
        "id": "uniform_strauss",
        "pattern": "uniform",
        "model": "strauss",
        "fixed": {"r": 0.05},
        "border": 0.05,
        "pairs_at_exactly_r": 0,
        "points_at_exactly_border": 0,
        "converged": coefficients,
        "ppm_mpl": [{"nd": 32, "coef": coefficients, "cpu_s": 0.1}],
    }
    (root / "ppm_fits.json").write_text(json.dumps({"fits": [fit]}))


def write(root: Path) -> None:
    write_images(root)
    write_spots(root)
    write_tables(root)
    write_reference(root)
