"""The data of examples/stars.png and examples/trees.csv, and the manual's pictures of them.

python -m benchmarks.inference_pictures
"""

import imageio.v3 as iio
import matplotlib.pyplot as plt
import numpy as np

import mppkit as mpp
from benchmarks.inference import Star, light, star_field
from mppkit.diagnostics import plot_fit
from mppkit.models import Strauss


def stars() -> None:
    kind = Star(flux=mpp.LogNormal(mu=7, sigma=0.5))
    image, places = star_field(np.random.default_rng(4), 48, 0.018, law=kind.flux)
    iio.imwrite("examples/stars.png", image.astype(np.uint16))
    density, ground = (
        mpp.parameter("density", mpp.Gamma(2, 100)),
        mpp.parameter("ground", mpp.HalfNormal(100)),
    )
    energy = mpp.intensity(density) + light(
        sigma=mpp.parameter("width", mpp.Uniform(0.8, 2)), background=ground
    )
    run = mpp.sample(mpp.Model(kind, energy=energy), image, seed=1)
    figure, (data, residual, count) = plt.subplots(1, 3, figsize=(11.5, 3.4), layout="constrained")
    rows = run.catalogue.query("probability > 0.5")
    plot_fit(run, "data", data).errorbar(
        rows.x, rows.y, 2 * rows.y_sd, 2 * rows.x_sd, "o", ms=2, lw=1, color="cyan"
    )
    data.set(title="The data and the catalogue", xlim=(-0.5, 47.5), ylim=(47.5, -0.5))
    plot_fit(run, "residual", residual).set_title("What is left")
    values, times = np.unique(run.trace["posterior"]["n_objects"], return_counts=True)
    count.bar(values, times / times.sum())
    count.set(title=f"How many stars? (in truth {len(places)})", xticks=values[::2], ylabel="probability")
    figure.savefig("docs/img/stars.png", dpi=80)


def trees() -> None:
    energy = mpp.intensity(200) + Strauss(gamma=0.4, r=0.06)
    wider = mpp.sample(
        mpp.Model(window={"x": [-1, 2], "y": [-1, 2]}, energy=energy), draws=1, chains=1, seed=1
    )
    pattern = wider.objects.query("0 < x < 1 and 0 < y < 1")[["x", "y"]].round(4)
    pattern.to_csv("examples/trees.csv", index=False)
    run = mpp.sample("examples/trees.yaml", seed=1)
    figure, (plot, joint) = plt.subplots(1, 2, figsize=(8, 3.7), layout="constrained")
    for fixed, rows in run.objects.groupby("fixed"):
        plot.plot(rows.x, rows.y, "o", ms=4, color="0.6" if fixed else "C2")
    plot.set(title="The trees (grey: the border)", aspect=1, xlim=(0, 1), ylim=(0, 1))
    joint.plot(
        *(run.trace["posterior"][name].values.ravel() for name in ("density", "inhibition")),
        ".",
        ms=2,
        alpha=0.4,
    )
    joint.plot(200, 0.4, "k+", ms=14, mew=2)
    joint.set(title="The posterior (+: the truth)", xlabel="density", ylabel="inhibition")
    figure.savefig("docs/img/trees.png", dpi=80)


if __name__ == "__main__":
    stars()
    trees()
