"""How often the gallery's stars and galaxies get the right kind, and whether its probability is calibrated.

python -m benchmarks.kinds [--fields 30]
python -m benchmarks.kinds --gallery  # writes the first field, and its picture for the manual
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import mppkit as mpp
from benchmarks.common import sized
from mppkit.diagnostics import diagnose
from mppkit.objects.base import plain_objects

MODEL = Path("examples/gallery/galaxies.yaml")
SIDE, SKY, EXPECTED = 64, 20.0, 16
BRIGHT = 300  # photons: the upper half of the fluxes
NEAR = 2.0  # pixels between a row and its source
BINS = [0.5, 0.7, 0.9, 0.99, 1.0]


def field(model, seed):
    """An image of counts and its sources, which come from the model's own prior."""
    random = np.random.default_rng(seed)
    scene = mpp.Scene(model, np.ones((SIDE, SIDE)))
    sources = scene.random_objects(random.poisson(EXPECTED), random)
    light = partial(scene.model.signal.statistic, star_kind=0, galaxy_kind=1)
    at = np.indices((SIDE, SIDE)).reshape(2, -1).T.tolist()
    mean = SKY + sum(np.array([light(a, x, y) for y, x in at]) for a in plain_objects(sources))
    truth = model.object.record_layout.labelled(pd.DataFrame(sources))
    return random.poisson(mean).reshape(SIDE, SIDE).astype(np.uint16), truth


def matched(truth, rows):
    """Each source, with the kind and its probability from the row that it is paired with, if any."""
    rows = rows[rows["probability"] > 0.5]
    distances = cdist(truth[["x", "y"]], rows[["x", "y"]])
    ours, theirs = linear_sum_assignment(np.minimum(distances, NEAR))
    is_near = distances[ours, theirs] < NEAR
    found = rows.iloc[theirs[is_near]].set_index(truth.index[ours[is_near]])
    return truth.assign(
        is_right=found["type"].reindex(truth.index) == truth["type"], said=found["type_probability"]
    )


def report(sources):
    bright, found = sources[sources["flux"] > BRIGHT], sources.dropna(subset="said")
    print(f"{len(found)} of {len(sources)} sources have a row")
    print(f"bright ones of the right kind: {bright['is_right'].sum()} of {len(bright)}")
    print(f"bright ones with no row, which count as wrong: {bright['said'].isna().sum()}")
    print("probability, rows, their mean probability, share right, its standard error")
    for span, own in found.groupby(pd.cut(found["said"], BINS, include_lowest=True), observed=True):
        error = np.sqrt((own["said"] * (1 - own["said"])).sum()) / len(own)
        print(f"{span}  {len(own):4}  {own['said'].mean():.3f}  {own['is_right'].mean():.3f}  {error:.3f}")


def gallery(model):
    import matplotlib.pyplot as plt
    from PIL import Image

    (image, truth), path = field(model, 0), MODEL.with_suffix(".png")
    Image.fromarray(image).save(path)
    run = mpp.sample(model, path, seed=0, threads=1, progress=False)
    print(diagnose(run).line, run.catalogue.round(2).to_string(), sep="\n")
    rows = run.catalogue.query("probability > 0.5")
    figure, axes = plt.subplots(1, 2, figsize=(9, 4.8), layout="constrained")
    for ax, table, title in zip(axes, (truth, rows), ("Sources", "Catalogue"), strict=True):
        ax.imshow(np.sqrt(image), cmap="gray", vmax=12)
        ax.set(title=title, xticks=[], yticks=[])
        for kind, marker, colour in ("star", "o", "gold"), ("galaxy", "s", "deepskyblue"):
            own = table[table["type"] == kind]
            ax.scatter(own["x"], own["y"], 300, "none", marker=marker, edgecolors=colour, label=kind)
    for row in rows.itertuples():
        label, offset = f"{row.type_probability:.2f}", (-24 if row.x > SIDE / 2 else 24, -3)
        axes[1].annotate(label, (row.x, row.y), offset, textcoords="offset points", color="w", ha="center")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, markerscale=0.6)
    figure.savefig("docs/img/galaxies.png", dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fields", type=int, default=sized(30, 1))
    parser.add_argument("--gallery", action="store_true")
    options, model = parser.parse_args(), mpp.load_model(MODEL)
    if options.gallery:
        return gallery(model)
    tables, started = [], time.process_time()
    for seed in range(options.fields):
        image, truth = field(model, seed)
        run = mpp.sample(MODEL, image, draws=250, chains=1, seed=seed, threads=1, progress=False)
        tables.append(matched(truth, run.catalogue))
    print(f"{options.fields} fields in {time.process_time() - started:.0f} s")
    report(pd.concat(tables, ignore_index=True))


if __name__ == "__main__":
    main()
