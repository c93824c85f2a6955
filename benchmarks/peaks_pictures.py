"""Makes the examples of `peaks` and `clusters`, and their pictures in the docs.

python -m benchmarks.peaks_pictures
"""

import numpy as np
import PIL.Image

import mppkit as mpp
from benchmarks.clusters_scenes import pattern

PEAKS = [(520, 60, 30), (790, 80, 32), (815, 45, 28), (1005, 9, 30), (1180, 50, 26), (1205, 95, 28)]
PEAKS += [(1235, 40, 30), (1450, 30, 36)]


def write_examples() -> None:
    x = np.arange(1600, 399, -2.5)
    y = 70 * np.exp((400 - x) / 600) + np.random.default_rng(0).normal(size=len(x))
    y += sum(height * 0.5 ** (2 * (x - centre) / width) ** 2 for centre, height, width in PEAKS)
    header = "A generated spectrum of eight peaks\nShift (1/cm)\tIntensity"
    np.savetxt("examples/spectrum.txt", np.column_stack([x, y]), "%.2f", "\t", header=header, comments="")
    seedlings = pattern(3, count=15, spread=0.02, strays=0.15, sides=(1.0, 0.6), unit=60.0).points
    seedlings.round(2).to_csv("examples/seedlings.csv", index=False)


if __name__ == "__main__":
    write_examples()
    for model, name in ("peaks", "spectrum.txt"), ("clusters", "seedlings.csv"):
        run = mpp.sample(model, f"examples/{name}", seed=1, progress=False)
        PIL.Image.fromarray(run.overlay()).quantize(64).save(f"docs/img/{model}.png", optimize=True)
