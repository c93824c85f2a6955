"""How long a user waits for a first run and for a warm one, in wall time, beside another checkout.

python -m benchmarks.waiting [OTHER_CHECKOUT]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import skimage

from tests import nuclei_scenes

ROOT, FIRST_RUNS, WARM_RUNS = Path(__file__).parents[1], 3, 3


def waited(checkout: Path, cache: Path, arguments: list[str]) -> float:
    caches = {"MPPKIT_CACHE": str(cache), "NUMBA_CACHE_DIR": str(cache / "loops")}
    command = [
        sys.executable,
        "-P",
        "-m",
        "mppkit",
        "sample",
        *arguments,
        "--seed",
        "1",
        "--force",
        "-o",
        cache / "out",
    ]
    started = time.perf_counter()
    subprocess.run(
        command, env=os.environ | caches | {"PYTHONPATH": str(checkout)}, check=True, capture_output=True
    )
    return time.perf_counter() - started


def main(scratch: Path) -> None:
    iio.imwrite(scratch / "nuclei.png", skimage.util.img_as_ubyte(nuclei_scenes.scene(9000)[0]))
    jobs = ["strauss"], ["curves", str(ROOT / "examples/curves.png")], ["nuclei", str(scratch / "nuclei.png")]
    checkouts = [ROOT, *map(Path, sys.argv[1:])]
    print("| Model | First run, s | Warm, s |\n| --- | --- | --- |")
    for job in jobs:
        first, warm = [], []
        for _ in range(FIRST_RUNS):
            caches = [Path(tempfile.mkdtemp(dir=scratch)) for _ in checkouts]
            for turn in range(1 + WARM_RUNS):
                (warm if turn else first).append(
                    [waited(*own, job) for own in zip(checkouts, caches, strict=True)]
                )
        cells = (" against ".join(f"{t:.2f}" for t in np.median(times, axis=0)) for times in (first, warm))
        print(f"| `{job[0]}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
