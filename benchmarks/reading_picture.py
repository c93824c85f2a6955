"""Draws the picture of docs/reading-images.md from generated scenes."""

import numpy as np
from PIL import Image

import mppkit as mpp
from benchmarks.line_pictures import PICTURES, panel
from tests.nuclei_scenes import scene


def scenes() -> list[tuple[str, np.ndarray]]:
    random, (y, x) = np.random.default_rng(0), np.indices((256, 256)) - 128
    colonies = scene(2, radius=5, count=60, clumping=0.2)[0] * (np.hypot(x, y) < 105)
    dish = random.normal(np.where(np.hypot(x, y) < 120, 100.0 + colonies, 15), 3)
    fibres = [abs((y - shift) * np.cos(angle) - x * np.sin(angle)) < 7 for angle, shift in FIBRES]
    return [
        ("nuclei", np.pad(255 - scene(1, radius=9, count=25, side=208)[0], 24)),
        ("nuclei", dish),
        ("cracks", random.normal(30 + 120 * np.any(fibres, axis=0), 6)),
    ]


FIBRES = (0.1, -60), (0.5, 40), (0.9, -50), (1.9, 90), (2.6, 50)

if __name__ == "__main__":
    panels = [panel(mpp.sample(model, image, seed=1).overlay(), model) for model, image in scenes()]
    Image.fromarray(np.hstack(panels)).quantize(128, Image.Quantize.FASTOCTREE).save(PICTURES / "reading.png")
