"""How long a user waits for a first run and for a warm one, in wall time.

python -m benchmarks.waiting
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

from benchmarks.common import sized, some
from tests import nuclei_scenes

TURNS = sized(3, 1)


def waited(cache: Path, arguments: list[str]) -> float:
    caches = {"MPPKIT_CACHE": str(cache), "NUMBA_CACHE_DIR": str(cache / "loops")}
    command = [
        sys.executable,
        "-m",
        "mppkit",
        "sample",
        *arguments,
        "--seed=1",
        "--force",
        "-o",
        cache / "out",
    ]
    started = time.perf_counter()
    subprocess.run(command, env=os.environ | caches, check=True, capture_output=True)
    return time.perf_counter() - started


def main(scratch: Path) -> None:
    nuclei = scratch / "nuclei.png"
    iio.imwrite(nuclei, skimage.util.img_as_ubyte(nuclei_scenes.scene(9000)[0]))
    jobs = ["strauss"], ["curves", "examples/curves.png"], ["nuclei", str(nuclei)]
    print("| Model | First run, s | Warm, s |\n| --- | --- | --- |")
    for job in some(jobs):
        first = []
        warm = []
        for _ in range(TURNS):
            cache = Path(tempfile.mkdtemp(dir=scratch))
            first.append(waited(cache, job))
            warm.append(waited(cache, job))
        print(f"| `{job[0]}` | {np.median(first):.1f} | {np.median(warm):.1f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
