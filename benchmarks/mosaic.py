"""Huge images: memory, growth with area, and F along the tiles' borders, on mosaics of clutter scenes.

python -m benchmarks.mosaic borders --side 4096
python -m benchmarks.mosaic area --side 1024
python -m benchmarks.mosaic memory --side 16000 --effort 0.02
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from benchmarks.common import sized
from mppkit.scale.mosaic.layout import grid
from mppkit.scale.mosaic.plan import TILE_SIZE
from mppkit.scoring import Counts, boundary_counts, draw_segments
from tests import clutter

CELL = clutter.SIZE
N_SCENES = 61  # a prime, so that each scene falls both on and off the borders
SHIFT = CELL // 2  # makes borders at multiples of the cell run through the middle of scenes


@cache
def _scenes() -> np.ndarray:
    return np.array(clutter.scenes("medium", N_SCENES, first_seed=9000))


def _scene(row: int, column: int) -> np.ndarray:
    """The image and truth of one cell."""
    return _scenes()[(17 * row + column) % N_SCENES]


def write_mosaic(path: Path, side: int) -> None:
    """A tiled TIFF, made without ever holding it."""

    def tiles():
        for row, column in np.ndindex(-(-side // CELL), -(-side // CELL)):
            four = np.block([[_scene(row + dy, column + dx)[0] for dx in (0, 1)] for dy in (0, 1)])
            yield four[SHIFT : SHIFT + CELL, SHIFT : SHIFT + CELL] * np.uint8(255)

    tifffile.imwrite(path, tiles(), shape=(side, side), dtype=np.uint8, tile=(CELL, CELL), compression="zlib")


def run(folder: Path, side: int, settings: list[str]) -> pd.DataFrame:
    """Time the command, outputs and all, and return its objects."""
    write_mosaic(folder / "mosaic.tif", side)
    command = [sys.executable, "-m", "mppkit", "sample", "curves", str(folder / "mosaic.tif"), "--force"]
    command += ["-o", str(folder / "out"), "--seed", "1", "--chains", "1", *settings]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit("the run failed")
    objects = pd.read_csv(folder / "out/objects.csv")
    seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    print(f"{side} x {side}: {len(objects)} segments, {seconds:.1f} CPU s, peak {megabytes:.0f} MB")
    return objects


def scores(objects: pd.DataFrame, side: int, tile_size: int) -> tuple[Counts, Counts]:
    """For the whole scenes that a border runs through, and for the other whole scenes."""
    found = draw_segments(objects, (side, side))
    cuts = {box.start[-1] for box in grid((side, side), tile_size).values()}
    crossed, rest = Counts(), Counts()
    for row, column in np.ndindex((side + SHIFT) // CELL - 1, (side + SHIFT) // CELL - 1):
        top, left = SHIFT + row * CELL, SHIFT + column * CELL
        counts = boundary_counts(
            found[top : top + CELL, left : left + CELL], _scene(row + 1, column + 1)[1], 2
        )
        if any(0 < cut - start < CELL for cut in cuts for start in (top, left)):
            crossed += counts
        else:
            rest += counts
    return crossed, rest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("figure", choices=["borders", "area", "memory"])
    parser.add_argument("--side", type=int, default=sized(4096, 256), help="of the mosaic, in pixels")
    parser.add_argument("--effort", type=float, help="the solver's; by default the model's own")
    parser.add_argument("--tile-size", type=int)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    given = {"solver.effort": args.effort, "tile_size": args.tile_size}
    changes = [*args.set, *(f"{key}={value}" for key, value in given.items() if value is not None)]
    settings = ["--threads", str(args.threads), *(f"--set={change}" for change in changes)]
    with tempfile.TemporaryDirectory() as folder:
        print("Warming the caches, and the cost of starting:")
        run(Path(folder), CELL, settings)
        for side in [args.side, round(args.side * 10**0.5)] if args.figure == "area" else [args.side]:
            objects = run(Path(folder), side, settings)
            if args.figure != "memory":
                crossed, rest = scores(objects, side, args.tile_size or TILE_SIZE)
                print(f"  F {(crossed + rest).f:.4f}")
                if args.figure == "borders":
                    print(f"  {crossed.f:.4f} across borders, {rest.f:.4f} elsewhere")


if __name__ == "__main__":
    main()
