"""Windows of many corners: telling inside from outside beside shapely, and a chain beside one in a box.

python -m benchmarks.windows
"""

import numpy as np
import shapely

import mppkit as mpp
from benchmarks.common import sized, some, timed
from mppkit.models import Strauss

POINTS = sized(1_000_000, 10_000)
PROPOSALS = 2 * POINTS


def coast(corners: int) -> shapely.Polygon:
    """An island with a lake, whose shore is rough at every scale."""
    random, waves = np.random.default_rng(0), np.arange(1, corners // 2 + 1)
    spectrum = np.r_[0, np.exp(2j * np.pi * random.random(len(waves))) / waves**1.3]
    shore = (5 + np.fft.irfft(spectrum) * corners / 4) * np.exp(2j * np.pi * np.arange(corners) / corners)
    return shapely.Polygon(np.column_stack([shore.real, shore.imag])) - shapely.Point(0, 0).buffer(1)


def rate(window: dict) -> float:
    energy = mpp.intensity(200) + Strauss(gamma=0.5, r=0.05)
    chain = mpp.Chain(mpp.Scene(mpp.Model(window=window, energy=energy)), 1).advance(PROPOSALS)
    return PROPOSALS / timed(chain.advance, PROPOSALS, repeats=5)[1]


def main() -> None:
    print("| Corners | `inside` | shapely | Ratio | Proposals a second | In a box |\n" + "| --- " * 6 + "|")
    for corners in some([100, 10_000, 200_000]):
        land = coast(corners)
        shapely.prepare(land)
        scene = mpp.Scene(mpp.Model(window={"polygon": land}))
        x, y = np.random.default_rng(1).uniform(land.bounds[:2], land.bounds[2:], (POINTS, 2)).T
        ours, seconds = timed(mpp.inside, scene, {"x": x, "y": y}, repeats=3)
        theirs, peer = timed(shapely.contains_xy, land, x, y, repeats=3)
        assert np.array_equal(ours, theirs)
        box = dict.fromkeys("xy", [0, land.area**0.5])
        rates = [POINTS / seconds, POINTS / peer, rate({"polygon": land}), rate(box)]
        a, b, c, d = (f"{value / 1e6:.2g}M" for value in rates)
        print(f"| {corners:,} | {a} | {b} | {peer / seconds:.0f} | {c} | {d} |", flush=True)


if __name__ == "__main__":
    main()
