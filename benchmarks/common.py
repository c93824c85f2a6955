"""What the benchmarks share: their size, the clock, the data folder and the table of scores."""

import argparse
import os
import statistics
import time
from pathlib import Path

Row = tuple[str, str, float, float]  # the images, the method, its F and its CPU seconds an image


def sized(full, tiny):
    """`full`, unless the benchmark runs only to show that it still works. See test_tiny.py."""
    return tiny if os.environ.get("MPPKIT_TINY_BENCHMARKS") else full


def some(items, count=1):
    """All the items, or the first few in a tiny run."""
    items = list(items)
    return sized(items, items[:count])


def timed(function, *arguments, repeats=1, **options):
    """The result of a call, and its median CPU time."""
    seconds = []
    for _ in range(sized(repeats, 1)):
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
