"""What the models' benchmarks share: the clock, the data folder and the table of scores."""

import argparse
import statistics
import time
from pathlib import Path

Row = tuple[str, str, float, float]  # the images, the method, its F and its CPU seconds an image


def timed(function, *arguments, repeats=1, **options):
    """The result of a call, and its median CPU time."""
    seconds = []
    for _ in range(repeats):
        started = time.process_time()
        result = function(*arguments, **options)
        seconds.append(time.process_time() - started)
    return result, statistics.median(seconds)


def data_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    return parser


def images_in(folder: Path, pattern: str) -> list[Path]:
    if paths := sorted(folder.glob(pattern)):
        return paths
    raise SystemExit(f"no images in {folder}: give the data folder with --data")


def show(table: list[Row]) -> None:
    print("| Images | Method | F | CPU seconds an image |\n| --- | --- | --- | --- |")
    for images, method, score, seconds in table:
        print(f"| {images} | {method} | {score:.3f} | {seconds:.3f} |")
