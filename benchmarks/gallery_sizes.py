"""Short runs of the gallery's models on larger data, through Python and through the command line.

python -m benchmarks.gallery_sizes [MODEL ...] [--size 10] [--draws 20]

Each has two chains, with as many draws again to tune. The command line also pays for imports and files.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import mppkit as mpp
from benchmarks.common import sized, some, timed
from benchmarks.gallery import GALLERY, MODELS
from examples.gallery import generate


def data_of(name: str, folder: Path) -> Path | dict[str, Path]:
    if name == "bands":
        return {band: folder / f"{band}.tif" for band in "gri"}
    return next(folder.glob(f"{name}.*"))


def command_seconds(arguments: list) -> float:
    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = spent()
    subprocess.run([sys.executable, "-m", "mppkit", *map(str, arguments)], check=True, capture_output=True)
    return spent() - before


def compare(name: str, folder: Path, draws: int) -> None:
    model, data = GALLERY / f"{name}.yaml", data_of(name, folder)
    overrides = {"solver.draws": draws, "solver.tune": draws, "chains": 2, "seed": 1}
    options = {"overrides": overrides, "threads": 1, "progress": False}
    mpp.sample(model, data, **options | {"overrides": overrides | {"solver.sweep": 1}})  # compiles it
    _, in_python = timed(mpp.sample, model, data, **options)
    files = [f"--data={band}={path}" for band, path in data.items()] if isinstance(data, dict) else [data]
    settings = [f"--set={key}={value}" for key, value in overrides.items()]
    by_command = command_seconds(["sample", model, *files, *settings, "--threads=1", "-o", folder / name])
    print(f"| {name} | {in_python:.1f} | {by_command:.1f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=some(MODELS))
    parser.add_argument("--size", type=int, default=sized(10, 1))
    parser.add_argument("--draws", type=int, default=sized(20, 2))
    options = parser.parse_args()
    print("| Model | CPU seconds in Python | By the command line |")
    with tempfile.TemporaryDirectory() as folder:
        generate.write(Path(folder), options.size)
        for name in options.models:
            compare(name, Path(folder), options.draws)
