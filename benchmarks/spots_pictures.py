"""Writes examples/spots.png and docs/img/spots.png."""

import imageio.v3 as iio
import matplotlib.pyplot as plt

import mppkit as mpp
from benchmarks.spots_scenes import Field


def main() -> None:
    image, truth = Field((40, 56), 0.03, gain=0.5, offset=100, hot=0.001).draw(7)
    iio.imwrite("examples/spots.png", image)
    rows = mpp.sample("spots", image, seed=1, progress=False).catalogue

    figure, panels = plt.subplots(1, 2, figsize=(11, 4.3), layout="constrained")
    for panel in panels:
        panel.imshow(image, "gray", vmax=800)
        panel.set_axis_off()
        panel.autoscale(False)
    panels[1].plot(truth["x"], truth["y"], "o", ms=8, mfc="none", mec="yellow", label="true spots")
    likely = rows["probability"] > 0.5
    for own, colour, label in (rows[likely], "tomato", "above 0.5"), (rows[~likely], "cyan", "at most 0.5"):
        errors = 2 * own["y_sd"], 2 * own["x_sd"]
        panels[1].errorbar(
            own["x"], own["y"], *errors, ".", c=colour, ms=4, lw=1, label=f"probability {label}"
        )
    figure.legend(loc="outside lower right", ncols=3, facecolor="0.25", labelcolor="white")
    figure.savefig("docs/img/spots.png", dpi=90)


if __name__ == "__main__":
    main()
