"""Strauss proposals a second beside spatstat's rmh, one chain on two cores, and a million points' memory.

python -m benchmarks.strauss
"""

import math
import subprocess
import sys
import time

import numpy as np

import mppkit as mpp
from benchmarks.common import sized, some
from benchmarks.spatstat import rmh_rate
from tests import clutter

MILLION = sized(10**6, 1000)
TURNS = sized(5, 1)
POINTS_PER_AREA = 120  # at beta 200, gamma 0.5 and r 0.05


def model(points: int, **solver: float) -> mpp.Model:
    side = math.sqrt(points / POINTS_PER_AREA)
    changes = {"window": {"x": [0, side], "y": [0, side]}, "kernels": ["birth_death"]}
    return mpp.load_model("strauss", changes | {"solver": {"type": "mcmc", "tune": 0, **solver}})


def our_rate(points: int, threads: int = 1, clock=time.process_time) -> float:
    """Through `sample`, from the empty window. As for rmh, the time of a run of one proposal is taken off."""

    def seconds(settings: mpp.Model) -> float:
        started = clock()
        mpp.sample(settings, chains=1, threads=threads, progress=False)
        return clock() - started

    sweep = max(10 * points, sized(500_000, 50_000))
    set_up = min(seconds(model(points, draws=1, sweep=1)) for _ in range(2))
    return 20 * sweep / (seconds(model(points, draws=20, sweep=sweep)) - set_up)


def peer_rate(points: int) -> float:
    side = math.sqrt(points / POINTS_PER_AREA)
    strauss = f"rmhmodel(cif='strauss', par=list(beta=200, gamma=.5, r=.05), w=square({side}))"
    return rmh_rate(strauss, f"list(n.start={points})", min(sized(2_000_000, 200_000), 10**9 // points))


def seconds_on_an_image(threads: int) -> float:
    """`curves` with its defaults on a 2048 x 2048 mosaic, the filter and the linking included."""
    scenes = [image for image, _ in clutter.scenes("medium", 16, first_seed=9000)]
    mpp.sample("curves", scenes[0], progress=False)
    started = time.perf_counter()
    mpp.sample(
        "curves",
        np.tile(np.hstack(scenes), (sized(16, 1), 1)),
        seed=1,
        chains=1,
        threads=threads,
        progress=False,
    )
    return time.perf_counter() - started


def million_points() -> str:
    code = """if True:
        import resource, tempfile, mppkit as mpp
        from benchmarks.strauss import MILLION, model
        with tempfile.TemporaryDirectory() as folder:
            run = mpp.sample(model(MILLION, draws=5), chains=1, output=folder)
        print(f"{len(run.objects):,} points, saved: peak {resource.getrusage(0).ru_maxrss / 1024:.0f} MB")
    """
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip()


def two_cores() -> None:
    points = MILLION // 10
    gains = [
        our_rate(points, 2, time.perf_counter) / our_rate(points, 1, time.perf_counter) for _ in range(TURNS)
    ]
    print(f"{points:,} points on two cores: {np.median(gains):.2f} times one core")
    one = seconds_on_an_image(1)
    two = seconds_on_an_image(2)
    print(f"2048 x 2048 pixels: {one:.1f} s on one core, {two:.1f} s on two, {one / two:.2f} times")


def beside_rmh() -> None:
    print("| Points | mppkit | rmh | Ratio |\n| --- | --- | --- | --- |")
    for points in some([100, 1000, 10_000, 100_000]):
        turns = TURNS if points < 10_000 else 1
        pairs = np.array([(our_rate(points), peer_rate(points)) for _ in range(turns)])
        ours, theirs = np.median(pairs, axis=0)
        ratio = np.median(pairs[:, 0] / pairs[:, 1])
        print(f"| {points:,} | {ours / 1e6:.1f}M | {theirs / 1e3:,.0f}k | {ratio:.1f} |", flush=True)


def main() -> None:
    print(million_points())  # first, because a child's peak starts from its parent's size
    two_cores()
    beside_rmh()


if __name__ == "__main__":
    main()
