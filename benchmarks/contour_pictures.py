"""Draw the pictures of docs/contours.md, from scikit-image's sample of a coffee cup (CC0, Rachel Michetti).

python -m benchmarks.contour_pictures
"""

import matplotlib.pyplot as plt
from matplotlib.collections import LineCollection
from skimage import data, filters

import mppkit as mpp


def draw(name: str, panels: list[tuple]) -> None:
    figure, axes = plt.subplots(1, len(panels), figsize=(4 * len(panels), 3), layout="constrained")
    for ax, (image, settings) in zip(axes, panels, strict=True):
        run = mpp.sample("contours", image, chains=1, seed=1, overrides=settings)
        title = ", ".join(f"{key}={value}" for key, value in settings.items())
        ax.imshow(image, cmap="gray", alpha=0.45)
        ax.add_collection(LineCollection(run.result.outlines, colors="navy", linewidths=1.1), autolim=False)
        ax.set_axis_off()
        ax.set_title(f"{title}: {len(run.objects)} segments", fontsize=10)
    figure.savefig(f"docs/img/contours_{name}.jpg", dpi=100, pil_kwargs={"quality": 82})


if __name__ == "__main__":
    cup = data.coffee()
    draw("scale", [(cup, {"scale": scale}) for scale in (1, 2, 4)])
    draw("sensitivity", [(cup, {"sensitivity": sensitivity}) for sensitivity in (0.5, 1, 2)])
    slopes = (8 * filters.sobel(filters.gaussian(mpp.read_image(cup).grey, 2))).clip(0, 1)
    draw("evidence", [(cup, {"evidence": "boundaries"}), (slopes, {"evidence": "probability"})])
