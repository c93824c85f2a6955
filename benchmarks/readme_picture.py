"""Draws docs/img/before_after.jpg: two generated scenes and scikit-image's CC0 photograph of a coffee cup."""

import numpy as np
import PIL.Image
import skimage.data

import mppkit as mpp
from tests import nuclei_scenes

SIDE, GAP = 300, 6


def main() -> None:
    scenes = {
        "curves": "examples/curves.png",
        "nuclei": nuclei_scenes.scene(9000, radius=11, count=35)[0],
        "contours": skimage.data.coffee()[:, 90:490],
    }
    sheet = PIL.Image.new("RGB", (3 * SIDE + 2 * GAP, 2 * SIDE + GAP), "white")
    for column, (model, source) in enumerate(scenes.items()):
        image = mpp.read_image(source)
        before = (255 * image.pixels.clip(0, 1)).astype(np.uint8).squeeze()
        for row, pixels in enumerate([before, mpp.sample(model, image, seed=1).overlay()]):
            panel = PIL.Image.fromarray(pixels).resize((SIDE, SIDE), PIL.Image.Resampling.LANCZOS)
            sheet.paste(panel, (column * (SIDE + GAP), row * (SIDE + GAP)))
    sheet.save("docs/img/before_after.jpg", quality=85)


if __name__ == "__main__":
    main()
