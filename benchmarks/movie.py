"""`spots` with no options on a generated movie: its time, its files, its catalogue and its intervals.

python -m benchmarks.movie [--frames 200] [--density 0.003] [--seed 0]
"""

import argparse
import resource
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from scipy.spatial import KDTree

import mppkit as mpp
from benchmarks.common import sized, timed
from benchmarks.spots_scenes import Field
from mppkit.diagnostics import diagnose


def generated(path: Path, frames: int, density: float, seed: int) -> pd.DataFrame:
    """Each frame's background has a tilt of its own. Returns the true spots."""
    images, truths = zip(
        *(Field(density=density).draw(seed * frames + k) for k in range(frames)), strict=True
    )
    tifffile.imwrite(path, np.array(images), imagej=True, metadata={"axes": "TYX"})
    return pd.concat([truth.assign(frame=k) for k, truth in enumerate(truths)], ignore_index=True)


def coverage(rows: pd.DataFrame, truth: pd.DataFrame) -> str:
    """Of the 95% intervals of the rows that lie within a pixel of a true spot."""
    apart = np.array([1, 1, 10])
    gaps, nearest = KDTree(truth[["x", "y", "frame"]] * apart).query(rows[["x", "y", "frame"]] * apart)
    rows, truth = rows[gaps < 1].reset_index(), truth.iloc[nearest[gaps < 1]].reset_index()
    shares = {k: ((rows[k] - truth[k]).abs() < 1.96 * rows[f"{k}_sd"]).mean() for k in ("x", "y", "flux")}
    return ", ".join(f"{name} {share:.1%}" for name, share in shares.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=sized(200, 3))
    parser.add_argument("--density", type=float, default=0.003)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path, output = Path(folder, "movie.tif"), Path(folder, "out")
        truth = generated(path, given.frames, given.density, given.seed)
        run, seconds = timed(mpp.sample, "spots", path, seed=1, output=output, threads=1, progress=False)
        written = sum(file.stat().st_size for file in output.iterdir()) / path.stat().st_size
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{seconds / given.frames:.3f} s a frame, {peak:.0f} MB; it writes {written:.2f} of its size")
    rows = run.catalogue.query("probability > 0.5")
    print(f"F1 {mpp.score(run, truth).f:.3f} on {len(truth)} spots; intervals hold {coverage(rows, truth)}")
    print(diagnose(run).line)


if __name__ == "__main__":
    main()
