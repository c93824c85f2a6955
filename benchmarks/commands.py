"""Every command and its Python function, on a small input and on one ten times as large.

python -m benchmarks.commands [NAME ...]
"""

import contextlib
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import imageio.v3 as iio
import matplotlib.pyplot as plt
import numpy as np
import skimage

import mppkit as mpp
from benchmarks import clusters_scenes, peaks_scenes, spots_scenes
from benchmarks.common import sized, some
from mppkit import diagnostics
from mppkit.models import Iclust, closed_contours
from mppkit.tables import read_table
from tests import clutter, nuclei_scenes

EXAMPLES = Path(__file__).parents[1] / "examples"
ONE = {"seed": 1, "chains": 1, "progress": False}
FLAGS = "--seed 1 --chains 1 --force"
Row = tuple[str, str, Callable, str | None]


def mosaic(pieces: list[np.ndarray]) -> np.ndarray:
    pieces = [skimage.util.img_as_ubyte(piece) for piece in pieces]
    return np.vstack([np.hstack(pieces[start : start + 5]) for start in range(0, len(pieces), 5)])


def write_images(factor: int) -> None:
    scenes = clutter.scenes("medium", factor, first_seed=9000)
    iio.imwrite("curves.png", mosaic([image for image, _ in scenes]))
    iio.imwrite("truth.png", mosaic([truth for _, truth in scenes]))
    cells = [nuclei_scenes.scene(9000 + k)[0] for k in range(factor)]
    iio.imwrite("nuclei.png", mosaic(cells))
    photo = skimage.data.chelsea()[:256, 100:356]
    iio.imwrite("photo.png", mosaic([np.rot90(photo, k) for k in range(factor)]))
    iio.imwrite("cracks.png", ~iio.imread("curves.png").repeat(2, 0).repeat(2, 1))
    for folder, column in ("images", 0), ("truths", 1):
        os.mkdir(folder)
        for k, pair in enumerate(clutter.scenes("medium", 2 * factor, first_seed=9100)):
            iio.imwrite(f"{folder}/{k}.png", mosaic([pair[column][:64, :64]]))


def posterior_rows(factor: int) -> Iterator[Row]:
    """With their default chains, since they go on until those have mixed."""
    field, truth = spots_scenes.Field(
        (48 * (2 if factor > 1 else 1), 48 * (5 if factor > 1 else 1)), 0.01
    ).draw(9000)
    iio.imwrite("spots.png", field)
    peaks_scenes.spectrum(9000, 4 * factor, 300 * factor, 0.5).curve.to_csv("peaks.csv", index=False)
    pattern = clusters_scenes.pattern(9000, 10 * factor, sides=(factor, 1))
    pattern.points.to_csv("clusters.csv", index=False)
    for model, data, size in (
        ("spots", "spots.png", "48 x 48"),
        ("peaks", "peaks.csv", "4 peaks"),
        ("clusters", "clusters.csv", "10 clusters"),
    ):
        call = partial(mpp.sample, model, data, seed=1, progress=False)
        yield (
            f"sample {model}",
            size,
            call,
            f"sample {model} {data} --seed 1 --force {sized('', '--set solver.draws=10')}",
        )
    run = mpp.sample("spots", "spots.png", output="spots", seed=1, progress=False)
    yield "Run.catalogue", "23 spots", lambda: mpp.load("spots").catalogue, None
    yield "Run.to_arviz", "23 spots", run.to_arviz, None
    yield "report", "23 spots", lambda: diagnostics.report(run), "diagnose spots"
    truth.to_csv("spots.csv", index=False)
    yield "score", "23 spots", lambda: mpp.score(run, "spots.csv"), "score spots spots.csv"


def pattern_rows(factor: int, model: mpp.Model, run: mpp.Run) -> Iterator[Row]:
    points = run.objects.assign(size=np.random.default_rng(0).random(len(run.objects)))
    for function in mpp.l_function, mpp.pair_correlation, mpp.nearest_neighbour:
        yield function.__name__, "120 points", partial(function, points, model.window), None
    yield (
        "mark_correlation",
        "120 points",
        partial(mpp.mark_correlation, points, model.window, mark="size"),
        None,
    )
    yield "envelope_test", "120 points", partial(mpp.envelope_test, model, run.objects), None
    yield "Fit.assess", "120 points", lambda: mpp.fit(model, run.objects).assess(), None
    yield "support", "120 points", partial(diagnostics.support, run), None
    changes = {
        "window.x": [0, factor],
        "observed": os.path.abspath("points/objects.csv"),
        "energy.strauss.r": 0.05,
    }
    mpp.save_model(mpp.load_model(EXAMPLES / "trees.yaml", changes), "observed.yaml")
    call = partial(mpp.sample, "observed.yaml", **ONE)
    yield "sample observed", "120 points", call, f"sample observed.yaml {FLAGS}"
    tempered = model.replace(solver=mpp.Tempering(draws=300, sweep=20 * factor))
    yield "sample tempering", "120 points", partial(mpp.sample, tempered, **ONE), None


def rows(factor: int) -> Iterator[Row]:
    """The name, the small input, the Python call and the command."""
    write_images(factor)
    images = {
        "curves": "curves",
        "contours": "photo",
        "cracks": "cracks",
        "nuclei": "nuclei",
        "grouping": "photo",
    }
    for model, stem in images.items():
        size = "128 x 128" if model == "curves" else "256 x 256"
        command = f"sample {model} {stem}.png {FLAGS}"
        yield f"sample {model}", size, lambda m=model, s=stem: mpp.sample(m, f"{s}.png", **ONE), command

    strauss = mpp.load_model("strauss", {"window.x": [0, factor], "solver.draws": 1000})
    mpp.save_model(strauss, "strauss.yaml")
    points, lines = mpp.sample(strauss, output="points", **ONE), mpp.sample("curves", "curves.png", **ONE)
    lines.save("lines")
    yield "sample strauss", "120 points", lambda: mpp.sample(strauss, **ONE), f"sample strauss.yaml {FLAGS}"
    yield from pattern_rows(factor, strauss, points)
    yield from posterior_rows(factor)
    yield (
        "sample_batch",
        "2 images",
        lambda: mpp.sample_batch("curves", "images", "batch", force=True, **ONE),
        f"sample curves images -o batch {FLAGS}",
    )
    yield "resume", "120 points, finished", lambda: mpp.resume("points", progress=False), "resume points"
    yield "diagnose", "120 points", lambda: diagnostics.diagnose(points), "diagnose points"
    yield (
        "check",
        "120 points",
        lambda: diagnostics.check_model(strauss, effort=sized(1.0, 0.1), progress=False),
        sized("check strauss.yaml", "check strauss.yaml --effort 0.1"),
    )
    yield (
        "fit",
        "120 points",
        lambda: mpp.fit(strauss, points.objects),
        "fit strauss.yaml points/objects.csv -o fitted.yaml --force",
    )
    yield "close", "25 segments", lambda: closed_contours(lines.objects), "close lines --force"
    yield "score", "128 x 128", lambda: mpp.score(lines, "truth.png"), "score lines truth.png"
    yield (
        "tune",
        "2 images",
        lambda: mpp.tune(
            "curves", "images", "truths", vary=["sensitivity"], evaluations=4, folds=2, progress=False
        ),
        "tune curves images truths --vary sensitivity --evaluations 4 --folds 2 -o tuned.yaml --force",
    )
    features = np.random.default_rng(0).random((500 * factor, 2))
    yield "Iclust.fit", "500 rows", lambda: Iclust(5, random_state=0).fit(features), None
    yield "Run.save", "120 points", lambda: points.save("saved", force=True), None
    yield "load", "120 points", lambda: mpp.load("points"), None
    yield "probability_map", "128 x 128", lambda: diagnostics.probability_map(lines), None
    yield "animation", "128 x 128", lambda: diagnostics.animation(lines), None
    yield "Run.plot", "120 points", lambda: plt.close(points.plot().figure), None
    yield "read_image", "256 x 256", lambda: mpp.read_image("photo.png"), None
    yield "read_table", "120 rows", lambda: read_table("points/objects.csv", ["x", "y"]), None
    yield "init", "", lambda: mpp.load_model("curves"), "init curves"
    yield "list", "", lambda: mpp.parts.registry.parts("term"), "list"


def python_seconds(call: Callable) -> float:
    call()  # compiles and imports
    started = time.process_time()
    call()
    return time.process_time() - started


def process_seconds(*arguments: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    if done.returncode > 1 or "Traceback" in done.stderr:
        raise RuntimeError(done.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    table: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for factor in some([1, 10]):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for name, size, call, command in rows(factor):
                if not sys.argv[1:] or name in sys.argv[1:]:
                    seconds = f"{python_seconds(call):.2g}"
                    whole = f"{process_seconds('-m', 'mppkit', *command.split()):.1f}" if command else ""
                    print(name, factor, seconds, whole, file=sys.stderr)
                    table.setdefault((name, size), []).append((seconds, whole))
    print("| What | Small input | Python | x 10 | Command | x 10 |\n" + "| --- " * 6 + "|")
    for (name, size), times in table.items():
        small, large = times[0], times[-1]
        print(f"| `{name}` | {size} | {small[0]} | {large[0]} | {small[1]} | {large[1]} |")
    imports = process_seconds("-c", "import h5netcdf, llvmlite.binding, pydantic.main, typer, xarray")
    print(f"Importing the libraries that every run needs: {imports:.1f}")


if __name__ == "__main__":
    main()
