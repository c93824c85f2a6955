"""`fit`: accuracy and speed beside spatstat's ppm, the coverage of its intervals, and its growth with size.

python -m benchmarks.fit {reference,coverage,size} [--reference DIR] [--patterns N] [--only NAME]
"""

import argparse
import json
import math
import resource
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

import mppkit as mpp
from benchmarks.common import timed
from benchmarks.spatstat import run_r
from mppkit.models import AreaInteraction, Geyer, Hardcore, MultitypeStrauss, Softcore, Strauss, Trend

ACCURACY = 0.01
LONGEST_PPM = 10  # seconds, as recorded; a finer grid than that is not run again
PPM = """
d <- read.csv("{file}")
types <- if (is.null(d$type)) NULL else factor(d$type)
X <- ppp(d$x, d$y, c({xmin}, {xmax}), c({ymin}, {ymax}), marks = types)
run <- function(nd) ppm(X, {trend}, {interaction}, correction = "border", rbord = {border}, nd = nd)
invisible(run(32))
cat(median(replicate({repeats}, sum(system.time(run({nd}))[1:2]))))
"""
COVERED = {
    "strauss": mpp.intensity(200) + Strauss(gamma=0.5, r=0.05),
    "strong strauss": mpp.intensity(500) + Strauss(gamma=0.2, r=0.06),
    "hardcore": mpp.intensity(200) + Hardcore(h=0.05),
    "strauss, hardcore": mpp.intensity(150) + Strauss(gamma=1.3, r=0.06) + Hardcore(h=0.03),
    "strauss, trend": mpp.intensity(400) + Strauss(gamma=0.5, r=0.05) + Trend(bx=-1.5),
    "geyer": mpp.intensity(80) + Geyer(gamma=1.4, r=0.05, sat=2),
    "area": mpp.intensity(100) + AreaInteraction(eta=3, r=0.03),
    "softcore": mpp.intensity(150) + Softcore(sigma=0.03, kappa=0.5),
    "multitype": mpp.intensity([200, 150]) + MultitypeStrauss(gamma=[[0.4, 0.7], [0.7, 0.5]], r=0.05),
}


def ppm_seconds(case, file, window):
    """ppm on the coarsest grid from which it stays within ACCURACY: seconds, the grid, its error."""
    runs = [run for run in case["ppm_mpl"] if run["nd"] != "default" and run["cpu_s"] < LONGEST_PPM]
    errors = [np.abs(np.subtract(run["coef"], case["converged"])).max() for run in runs]
    k = next((k for k in range(len(runs)) if max(errors[k:]) <= ACCURACY), -1)
    r, sat = case["fixed"]["r"], case["fixed"].get("sat")
    interaction = {
        "strauss": f"Strauss({r})",
        "geyer": f"Geyer({r}, {sat})",
        "multitype_strauss": f"MultiStrauss(matrix(c({', '.join(map(str, np.ravel(r)))}), 2))",
    }[case["model"]]
    script = PPM.format(
        file=file.as_posix(),
        trend="~marks" if "types" in case["fixed"] else "~1",
        interaction=interaction,
        border=case["border"],
        nd=runs[k]["nd"],
        repeats=5 if runs[k]["cpu_s"] < 1 else 1,
        **window,
    )
    return run_r(script.strip())[0], runs[k]["nd"], errors[k]


def reference(options):
    index = json.loads((options.reference / "patterns/index.json").read_text())
    for case in json.loads((options.reference / "ppm_fits.json").read_text())["fits"]:
        if case["pairs_at_exactly_r"] or case["points_at_exactly_border"]:
            continue
        box, file = index[case["pattern"]]["window"], options.reference / f"patterns/{case['pattern']}.csv"
        fixed = dict(case["fixed"])
        types = len(fixed.pop("types", [0]))
        model = mpp.Model(
            mpp.Point(types=types),
            window={"x": [box["xmin"], box["xmax"]], "y": [box["ymin"], box["ymax"]]},
            energy=[mpp.intensity([1] * types), {"type": case["model"], "gamma": 1, **fixed}],
        )
        points = pd.read_csv(file)
        result, ours = timed(mpp.fit, model, points, border=case["border"], repeats=5)
        coefficients = -np.array([*result.weights.values()])
        coefficients[:types] -= math.log(types)
        line = f"{case['id']:28} error {np.abs(coefficients - case['converged']).max():.4f}  {ours:.3f} s"
        if shutil.which("Rscript"):
            theirs, grid, error = ppm_seconds(case, file, box)
            line += f" | ppm nd={grid}: error {error:.4f}  {theirs:.3f} s | {theirs / ours:.0f} times"
        print(line, flush=True)


def coverage(options):
    for name, energy in COVERED.items():
        if options.only not in (None, name):
            continue
        kind = mpp.Point(types=2 if name == "multitype" else 1)
        scene = mpp.Scene(mpp.Model(kind, window={"x": [0, 1], "y": [0, 1]}, energy=energy))
        truth = pd.Series({name: weight for own in scene.weights for name, weight in own.items()})
        chain, covered = mpp.Chain(scene, 1).advance(100_000), []
        for _ in range(options.patterns):
            try:
                table = mpp.fit(scene.model, chain.advance(20_000).objects).estimates
            except mpp.InputError:
                continue
            covered.append((table["weight"] - truth[table.index]).abs() <= 1.96 * table["std_error"])
        shares = ", ".join(f"{key} {share:.1%}" for key, share in pd.DataFrame(covered).mean().items())
        print(f"{name} ({len(chain.objects)} points, {len(covered)} fits): {shares}", flush=True)


def size(options):
    gamma = 0.8 - 0.4 * np.eye(9)
    energy = mpp.intensity([0.17] * 9) + MultitypeStrauss(gamma=gamma.tolist(), r=0.75)
    for count in 2_000, 7_000, 21_000, 70_000:
        side = [0, math.sqrt(count)]
        model = mpp.Model(mpp.Point(types=9), window={"x": side, "y": side}, energy=energy)
        points = mpp.Chain(mpp.Scene(model), 1).advance(50 * count).objects
        result, fitting = timed(mpp.fit, model, points)
        table, errors = timed(lambda: result.estimates)  # noqa: B023
        truth = [weight for own in mpp.Scene(model).weights for weight in own.values()]
        covered = ((table["weight"] - truth).abs() <= 1.96 * table["std_error"]).sum()
        print(
            f"{len(points):6} points: fit {fitting:.2f} s, standard errors {errors:.2f} s, "
            f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB, "
            f"{covered} of {len(table)} intervals cover",
            flush=True,
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (reference, coverage, size)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--reference", type=Path, default=Path("../shared/reference"))
    parser.add_argument("--patterns", type=int, default=200, help="simulated for each model's coverage")
    parser.add_argument("--only", choices=COVERED, help="the one model whose coverage to measure")
    arguments = parser.parse_args()
    parts[arguments.part](arguments)
