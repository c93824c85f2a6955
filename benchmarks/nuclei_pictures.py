"""Draws the pictures of docs/nuclei.md from a generated scene."""

import itertools
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from skimage.segmentation import mark_boundaries

import mppkit as mpp
from tests.nuclei_scenes import scene

SIDE = 128


def draw(setting: str, values: list, *images: np.ndarray) -> None:
    figure, panels = plt.subplots(1, len(values), figsize=(3 * len(values), 3.25), layout="constrained")
    for panel, value, image in zip(panels, values, itertools.cycle(images)):
        grey = np.kron(mpp.read_image(image).grey ** 0.7, np.ones((3, 3)))
        run = mpp.sample("nuclei", image, seed=1, overrides={setting: value}, progress=False)
        labels = np.kron(run.result.labels, np.ones((3, 3), int))
        panel.imshow(mark_boundaries(grey, labels, (1, 0.6, 0), mode="inner"))
        panel.set_title(f"{setting}: {value} ({len(run.objects)} found)")
        panel.set_axis_off()
    figure.savefig(Path("docs", "img", f"nuclei_{setting}.jpg"), dpi=100)


def layer(seed: int, **options: float) -> np.ndarray:
    return scene(seed, side=SIDE, haze=0, noise=0.015, **options)[0].astype(float)


if __name__ == "__main__":
    nuclei = layer(1, radius=9, count=14, unevenness=0.15)
    draw(
        "radius",
        [3, "auto", 25],
        np.maximum(nuclei, layer(2, radius=2, count=12, clumping=0, unevenness=0.1)),
    )
    draw("sensitivity", [0.3, 1, 3], layer(4, radius=7, count=24, clumping=0.1, unevenness=1.1))
    draw("polarity", ["bright", "dark"], nuclei, -nuclei)
