"""The pictures of first-run.md, writing-a-model.md, dimensions.md and gibbs.md.

python -m benchmarks.tutorial_pictures
"""

import contextlib
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

import mppkit as mpp
from mppkit.models import AreaInteraction, Geyer, Hardcore, Strauss, Trend


def before_and_after(image: Any, run: mpp.Run, name: str, size: tuple[float, float]) -> None:
    figure, (left, right) = plt.subplots(1, 2, figsize=size, layout="constrained")
    left.imshow(image, cmap="gray")
    left.set_axis_off()
    run.plot(right)
    figure.savefig(f"docs/img/{name}.png", dpi=70)


def first_run() -> None:
    image = mpp.read_image("examples/curves.png")
    before_and_after(image.grey, mpp.sample("curves", image, seed=1), "first_run", (8, 4))


def first_model() -> None:
    block = re.findall(
        r"^```python\n(.*?)^run.plot", Path("docs/writing-a-model.md").read_text(), re.M | re.S
    )[0]
    exec(block, page := {"__name__": "__main__"})
    before_and_after(page["image"], page["run"], "discs", (8, 3))


def line_and_volume() -> None:
    docs = Path("docs").resolve()
    blocks = re.findall(r"^```python\n(.*?)^```", (docs / "dimensions.md").read_text(), re.M | re.S)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        exec("".join(blocks[:2]), {"__name__": "__main__"})
        shutil.copy("peaks/overlay.png", docs / "img/line.png")
        shutil.copy("balls/overlay.png", docs / "img/volume.png")


def gibbs() -> None:
    energies = {
        "The example above": mpp.intensity(200)
        + Strauss(gamma=0.5, r=0.06)
        + Hardcore(h=0.02)
        + Trend(bx=-2),
        "hardcore": mpp.intensity(600) + Hardcore(h=0.06),
        "geyer": mpp.intensity(40) + Geyer(gamma=1.6, r=0.04, sat=3),
        "area_interaction": mpp.intensity(45) + AreaInteraction(eta=8, r=0.035),
    }
    figure, axes = plt.subplots(1, 4, figsize=(11.5, 3.1), layout="constrained")
    for ax, (title, energy) in zip(axes, energies.items(), strict=True):
        model = mpp.Model(window={"x": [0, 1], "y": [0, 1]}, energy=energy)
        points = mpp.sample(model, draws=1, chains=1, seed=1).objects
        ax.plot(points.x, points.y, "o", ms=3)
        ax.set(title=title, aspect=1, xlim=(0, 1), ylim=(0, 1), xticks=[], yticks=[])
    figure.savefig("docs/img/gibbs.png", dpi=80)


if __name__ == "__main__":
    first_run()
    first_model()
    line_and_volume()
    gibbs()
