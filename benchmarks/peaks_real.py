"""`peaks` with no options on measured curves, beside scipy and hplc-py; and how well its intervals hold.

python -m benchmarks.peaks_real [--data FOLDER] [--pictures FOLDER] [NAME ...] [intervals]
"""

import importlib.util
import itertools
from pathlib import Path
from typing import NamedTuple

import imageio.v3 as iio
import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks
from scipy.stats import exponnorm

import mppkit as mpp
from benchmarks.common import data_parser, some, timed
from mppkit.diagnostics import diagnose

MINOR = 0.05  # of the tallest: a lower row that is not listed is no error


class Known(NamedTuple):
    """The peaks within a range of x, and how near a row must be."""

    span: tuple[float, float]
    places: list[float]
    within: float


KNOWN = {
    "lactose": Known((12, 17), [13.72], 0.1),
    "hplc": Known((10, 20), [10.98, 13.44, 14.25, 15.70, 16.72, 17.46], 0.12),
    "rruff": Known((100, 700), [144, 197, 399, 516, 639], 6),
    "hrpt": Known((20, 70), [22.76, 32.13, 39.46, 45.78, 56.72, 66.40], 0.1),
    "clean": Known((84, 96), [88.556, 88.866, 92.227, 92.537], 0.1),
    "pottery": Known((1070, 1190), [1086.3, 1090.2, 1112.6, 1116.0, 1121.0, 1173.7], 0.8),
}
CHROMATOGRAMS, UNLISTED = ("lactose", "hplc"), ("PST", "Sil", "SiC", "digibase")


def errors(rows: pd.DataFrame, known: Known) -> int:
    """Listed peaks that have no row, and further rows that are not minor."""
    rows = rows[rows["x"].between(*known.span)]
    spare, missed = rows, 0
    for place in known.places:
        gaps = (spare["x"] - place).abs()
        if gaps.min() <= known.within:
            spare = spare.drop(gaps.idxmin())
        else:
            missed += 1
    return missed + int((spare["height"] > MINOR * rows["height"].max()).sum())


def scipy_rows(x: np.ndarray, y: np.ndarray, smoothing: float, least: float) -> pd.DataFrame:
    """The maxima that stand out by so many times the noise. A fit would move them, but add or drop none."""
    noise = max(np.median(np.abs(np.diff(y, 2))) / 1.65, 1e-4 * np.ptp(y))
    tops, found = find_peaks(gaussian_filter1d(y, smoothing), prominence=least * noise)
    return pd.DataFrame({"x": x[tops], "height": found["prominences"]})


def hplc_rows(x: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    from hplc.quant import Chromatogram

    rows = Chromatogram(pd.DataFrame({"time": x, "signal": y})).fit_peaks(verbose=False)
    return pd.DataFrame({"x": rows["retention_time"], "height": rows["signal_maximum"]}).reset_index(
        drop=True
    )


def on_files(folder: Path, names: list[str], pictures: Path | None) -> None:
    curves = {}
    for name in names:
        [path] = folder.glob(f"{name}*")
        run, seconds = timed(mpp.sample, "peaks", path, seed=1, threads=1, progress=False)
        rows, data = run.catalogue.query("probability > 0.5"), run.scene.data
        seen = np.isfinite(data.values)
        x, y = data.places()[seen, 0], data.values[seen]
        print(f"{name}: {len(x)} samples, {len(rows)} rows, {seconds:.0f} s. {diagnose(run).line}")
        if name in KNOWN:
            curves[name] = x, y
            print(
                f"  {errors(rows, KNOWN[name])} errors; the largest area is {rows['area'].max():.4g}",
                flush=True,
            )
        if name in CHROMATOGRAMS and importlib.util.find_spec("hplc"):
            theirs, seconds = timed(hplc_rows, x, y)
            print(f"  hplc-py: {errors(theirs, KNOWN[name])} errors, {seconds:.1f} s")
        if pictures:
            iio.imwrite(pictures / f"{name}.png", run.overlay())
    if curves:
        on_scipy(curves)


def on_scipy(curves: dict[str, tuple[np.ndarray, np.ndarray]]) -> None:
    tried = []
    for smoothing, least in itertools.product((0.5, 1, 2, 3), (2, 3, 5, 10, 20)):
        each = {}
        total_seconds = 0.0
        for name, (x, y) in curves.items():
            rows, seconds = timed(scipy_rows, x, y, smoothing, least)
            each[name] = errors(rows, KNOWN[name])
            total_seconds += seconds
        tried.append((each, total_seconds))
    each, total_seconds = min(tried, key=lambda result: sum(result[0].values()))
    print(f"find_peaks, with the one setting that is best on these files: {each}, {total_seconds:.3f} s")


def intervals() -> None:
    """Four tailing peaks on a slope, 15 to 150 times as high as noise that is filtered over a sample."""
    x, holds, extra = np.arange(600.0), [], 0
    for seed in some(range(100, 112)):
        random = np.random.default_rng(seed)
        places, areas = np.arange(80, 600, 140) + random.uniform(-20, 20, 4), 20 * 15 * 10 ** random.random(4)
        peaks = areas[:, None] * exponnorm.pdf(
            x, random.uniform(0.5, 2), places[:, None], random.uniform(4, 6)
        )
        y = peaks.sum(axis=0) + 0.03 * x + gaussian_filter1d(random.normal(0, 1.9, len(x)), 1)
        run = mpp.sample("peaks", {"x": x, "y": y}, seed=1, threads=1, progress=False)
        rows = run.catalogue.query("probability > 0.5")
        nearest = rows.iloc[np.abs(rows["x"].to_numpy() - x[peaks.argmax(axis=1), None]).argmin(axis=1)]
        holds += [*(np.abs(nearest["area"] - areas) < 1.96 * nearest["area_sd"])]
        extra += len(rows) - len(places)
    print(f"95% intervals hold {sum(holds)} of {len(holds)} areas; {extra} rows too many")


if __name__ == "__main__":
    parser = data_parser(__doc__)
    parser.add_argument("names", nargs="*", default=[*some([*KNOWN, *UNLISTED]), "intervals"])
    parser.add_argument("--pictures", type=Path)
    given = parser.parse_args()
    if files := [name for name in given.names if name != "intervals"]:
        on_files(given.data / "real_curves", files, given.pictures)
    if "intervals" in given.names:
        intervals()
