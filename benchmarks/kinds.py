"""How often the gallery's stars and galaxies get the right kind, and whether its probability is calibrated.

python benchmarks/kinds.py [--fields 12] [--save examples/gallery/galaxies.png]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import mppkit as mpp
from mppkit.diagnostics import diagnose
from mppkit.objects.base import plain_objects

MODEL = Path(__file__).parents[1] / "examples/gallery/galaxies.yaml"
SIDE, SKY, EXPECTED = 64, 20.0, 16
BRIGHT = 300  # photons: the upper half of the fluxes
NEAR = 2.0  # pixels between a row and its source
BINS = [0.5, 0.7, 0.9, 0.99, 1.0]


def field(model, seed):
    """An image of counts and its sources, which come from the model's own prior."""
    random = np.random.default_rng(seed)
    scene = mpp.Scene(model, np.ones((SIDE, SIDE)))
    sources, light = scene.random_objects(random.poisson(EXPECTED), random), scene.model.signal
    at = np.indices((SIDE, SIDE)).reshape(2, -1).T.tolist()
    mean = SKY + sum(
        np.array([light.statistic(a, x, y, light.blur, 0, 1) for y, x in at]) for a in plain_objects(sources)
    )
    truth = model.object.labelled(pd.DataFrame(sources))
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fields", type=int, default=12)
    parser.add_argument("--save", type=Path, help="write the first field to this PNG file, and stop")
    options, model = parser.parse_args(), mpp.load_model(MODEL)
    if options.save:
        from PIL import Image

        Image.fromarray(field(model, 0)[0]).save(options.save)
        return
    tables = []
    for seed in range(options.fields):
        image, truth = field(model, seed)
        started = time.process_time()
        run = mpp.sample(model, image, seed=seed, threads=1, progress=False)
        seconds, draws = time.process_time() - started, run.trace["posterior"].sizes["draw"]
        print(f"field {seed}: {draws} draws in {seconds:.0f} s, {diagnose(run).line}", flush=True)
        tables.append(matched(truth, run.catalogue))
    report(pd.concat(tables, ignore_index=True))


if __name__ == "__main__":
    main()
