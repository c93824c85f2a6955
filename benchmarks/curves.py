"""`curves`: its scores on scenes that set no weight, its speed, and its moves against the paper's."""

import argparse
import shutil
from functools import partial
from pathlib import Path

import imageio.v3 as iio
import numpy as np

import mppkit as mpp
from benchmarks.common import data_parser, sized, some, timed
from benchmarks.line_peers import TOLERANCE, Pairs, crests, thresholded
from benchmarks.strauss import peer_rate
from mppkit.scoring import Counts, boundary_counts, draw_segments
from tests import clutter

FIRST_SEED = 1000  # the weights were set on scenes with lower seeds
LONG_SWEEP = sized(2**17, 2**10)
PAPER = Path(__file__).parents[1] / "examples" / "paper.yaml"


def score(pairs: Pairs) -> str:
    runs = [mpp.sample("curves", image, seed=1, progress=False) for image, _ in pairs]
    counts = [
        boundary_counts(draw_segments(run.objects, truth.shape), truth, TOLERANCE)
        for run, (_, truth) in zip(runs, pairs, strict=True)
    ]
    each = [c.f for c in counts]
    return f"F {sum(counts, Counts()).f:.3f} pooled, {np.mean(each):.3f} mean, {min(each):.2f} worst"


def quality(options: argparse.Namespace) -> None:
    evidence = partial(crests, "curves")
    for level in some(clutter.LEVELS):
        pairs = clutter.scenes(level, options.scenes, FIRST_SEED)
        plain = thresholded(pairs, evidence, (0.6, 0.8, 0.95))[0]
        filtered = thresholded(pairs, evidence, (0.5, 0.65, 0.8), sizes=(20, 35, 60))[0]
        print(
            f"{level}: {score(pairs)}; data term thresholded {plain:.3f}, with a size filter {filtered:.3f}"
        )
        if files := sorted((options.data / "clutter").glob(f"*_{level}.png")):
            pairs = [(iio.imread(f), iio.imread(f.with_name(f"{f.stem}_truth.png")) > 0) for f in files]
            print(f"{level}, {len(files)} given scenes: {score(pairs)}", flush=True)


def anneal(model: mpp.Model, images: list[np.ndarray]) -> tuple[float, float, int]:
    """The median final energy of one chain, and the CPU seconds and proposals that each took."""
    energies, seconds = [], 0.0
    for image in images:
        scene = mpp.Scene(model, image)
        solver, chain = scene.model.solver.for_scene(scene), mpp.Chain(scene, 1).advance(1)
        seconds += sum(timed(chain.advance, solver.sweep, t)[1] for t in solver.temperatures())
        energies.append(chain.energy)
    return float(np.median(energies)), seconds / len(images), solver.sweep * len(solver.temperatures())


def medium_scenes() -> list[np.ndarray]:
    return [image for image, _ in clutter.scenes("medium", 4, FIRST_SEED)]


def speed(options: argparse.Namespace) -> None:
    for name in "curves", PAPER:
        _, seconds, proposals = anneal(
            mpp.load_model(name, {"solver.sweep": sized(30_000, 300)}), medium_scenes()
        )
        print(
            f"{Path(name).name}: {proposals / seconds / 1e6:.2f}M proposals a second, {seconds:.2f} s a chain"
        )
    if shutil.which("Rscript"):
        print(f"rmh at 100 points: {peer_rate(100) / 1e6:.2f}M proposals a second")


def moves(options: argparse.Namespace) -> None:
    """How soon our moves reach the energy that the paper's reach in a long run, on the same schedule."""
    theirs, ours = mpp.load_model(PAPER).kernels, mpp.load_model("curves").kernels
    for name, kernels in ("curves", ours), (PAPER, [theirs[0], *ours[1:]]):
        slow = mpp.load_model(name, {"solver.sweep": LONG_SWEEP}).replace(kernels=theirs)
        target, their_seconds, _ = anneal(slow, medium_scenes())
        for halvings in range(10, -1, -1):
            fast = slow.replace(kernels=kernels, solver=slow.solver(sweep=LONG_SWEEP >> halvings))
            energy, seconds, _ = anneal(fast, medium_scenes())
            if energy <= target:
                break
        print(
            f"{Path(name).name}: the paper's moves reach {target:.1f} in {their_seconds:.2f} s, "
            f"ours {energy:.1f} in {seconds:.3f} s: {their_seconds / seconds:.0f} times sooner"
        )


def main() -> None:
    parts = {part.__name__: part for part in (quality, speed, moves)}
    parser = data_parser(__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--scenes", type=int, default=sized(32, 4), help="generated scenes of each level")
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
