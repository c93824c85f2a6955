"""Strauss on a line, in the plane and in a volume; a million points in a volume; hard spheres; overlap.

python -m benchmarks.dimensions
"""

import math
import subprocess
import sys

import numpy as np

import mppkit as mpp
from benchmarks.common import sized, timed
from mppkit.models import Hardcore, Overlap, Strauss
from mppkit.parts.view import side_of
from tests.laws import mean_and_error, summaries

NEIGHBOURHOOD, DENSITY = math.pi * 0.05**2, 120  # as in the plane at beta 200, gamma 0.5 and r 0.05
PROPOSALS = sized(2_000_000, 10_000)
TURNS = sized(15, 1)
MILLION = sized(1_030_000, 1000)


def strauss(points: int, dimensions: int) -> mpp.Model:
    r = side_of(NEIGHBOURHOOD / mpp.ball_volume(1.0, dimensions), dimensions)
    window = dict.fromkeys("xyz"[:dimensions], [0, side_of(points / DENSITY, dimensions)])
    energy = mpp.intensity(200) + Strauss(gamma=0.5, r=r)
    return mpp.Model("point", window=window, energy=energy, kernels=["birth_death"])


def rates(models: list[mpp.Model], proposals: int) -> list[tuple[mpp.Chain, float]]:
    """Each model's settled chain and its proposals a second, in the best of several turns."""
    chains = [mpp.Chain(mpp.Scene(model), 1).advance(proposals) for model in models]
    seconds = [[timed(chain.advance, proposals)[1] for chain in chains] for _ in range(TURNS)]
    return list(zip(chains, proposals / np.min(seconds, axis=0), strict=True))


def speeds() -> None:
    print("| Axes | Points | Neighbours | Proposals a second | Of the plane's |\n" + "| --- " * 5 + "|")
    measured = rates([strauss(10_000, dimensions) for dimensions in (1, 2, 3)], PROPOSALS)
    for dimensions, (chain, rate) in enumerate(measured, 1):
        count, pairs = chain.statistics.values()
        shown = f"{rate / 1e6:.1f}M | {rate / measured[1][1]:.2f}"
        print(f"| {dimensions} | {count:,.0f} | {2 * pairs / count:.2f} | {shown} |", flush=True)


def million_points() -> str:
    code = """if True:
        import resource, tempfile, mppkit as mpp
        from benchmarks.dimensions import MILLION, strauss
        with tempfile.TemporaryDirectory() as folder:
            run = mpp.sample(strauss(MILLION, 3), tune=0, draws=5, chains=1, output=folder)
        print(f"{len(run.objects):,} points, saved: peak {resource.getrusage(0).ru_maxrss / 1024:.0f} MB")
    """
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip()


def hard_spheres(packing: float = 0.2, side: float = 10.0) -> str:
    """At the chemical potential that Carnahan and Starling give for this packing."""
    ball, excess = math.pi / 6, (8 * packing - 9 * packing**2 + 3 * packing**3) / (1 - packing) ** 3
    energy = mpp.intensity(packing / ball * math.exp(excess)) + Hardcore(h=1)
    model = mpp.Model("point", window=dict.fromkeys("xyz", [0, side]) | {"periodic": True}, energy=energy)
    packings = summaries(
        model, lambda chain: len(chain.objects) * ball / side**3, draws=sized(5000, 50), sweep=10_000
    )
    return "hard spheres: packing {:.5f} +- {:.5f}".format(*mean_and_error(packings))


def corners(a):
    along, across = np.array([1, -1, -1, 1]) * a.length / 2, np.array([1, 1, -1, -1])
    cos, sin = math.cos(a.angle), math.sin(a.angle)
    return np.column_stack([a.x + along * cos - across * sin, a.y + along * sin + across * cos])


def cars() -> str:
    """A user's outline against the built-in rectangle of the same size."""
    car = mpp.object_type("car", outline=corners, length=mpp.Uniform(4, 4), angle=mpp.Periodic(math.pi))
    fields = {"window": {"x": [0, 100], "y": [0, 100]}, "energy": mpp.intensity(0.1) + 5 * Overlap()}
    kinds = car, {"type": "rectangle", "radius": math.sqrt(8 / math.pi), "aspect": 2}
    own, built_in = rates(
        [mpp.Model(kind, kernels=["birth_death"], **fields) for kind in kinds], PROPOSALS // 10
    )
    return (
        f"overlap: {own[1] / 1e6:.2f}M proposals a second for cars, {built_in[1] / 1e6:.2f}M for rectangles"
    )


def box(a):
    return [(x, y, a.z + w) for x, y in corners(a) for w in (-1, 1)]


def boxes() -> str:
    kind = mpp.object_type("box", outline=box, length=mpp.Uniform(3, 6), angle=mpp.Periodic(math.pi))
    fields = {"window": dict.fromkeys("xyz", [0, 40]), "energy": mpp.intensity(0.03) + 10 * Overlap()}
    kinds = kind, mpp.Sphere(radius=(1.4, 1.8))
    own, spheres = rates(
        [mpp.Model(kind, kernels=["birth_death"], **fields) for kind in kinds], PROPOSALS // 40
    )
    return f"overlap: {own[1] / 1e6:.2f}M proposals a second for boxes, {spheres[1] / 1e6:.2f}M for spheres"


def main() -> None:
    print(million_points())  # first, because a child's peak starts from its parent's size
    speeds()
    print(hard_spheres())
    print(cars())
    print(boxes())


if __name__ == "__main__":
    main()
