"""`fit`: accuracy and speed beside spatstat's ppm, the coverage of its intervals and tests, and its growth.

python -m benchmarks.fit PART [--reference DIR] [--patterns N] [--only NAME]
"""

import argparse
import json
import math
import resource
import shutil
from itertools import count, islice
from pathlib import Path

import numpy as np
import pandas as pd

import mppkit as mpp
from benchmarks.common import sized, some, timed
from benchmarks.spatstat import run_r
from mppkit.models import AreaInteraction, Geyer, Hardcore, MultitypeStrauss, Softcore, Strauss, Trend

ACCURACY = 0.01
SQUARE = {"x": [0, 1], "y": [0, 1]}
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
    for name, energy in some(COVERED.items()):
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


Tree = mpp.object_type("tree", dbh=mpp.Uniform(5, 80))
PLOT = {"x": [0, 150], "y": [0, 150]}


@mpp.pair_term(reach=16)
def competition(a, b):
    return max(0.0, 1 - mpp.distance(a, b) / (0.1 * (a.dbh + b.dbh)))


@mpp.unary_term
def skew(a):
    return math.log(a.dbh / 14) ** 2 / 0.72 + math.log(a.dbh / 14)  # log-normal


def cut_out(model, margin, seed=1):
    """Endless patterns, each seen through the model's window in a wider one."""
    window = {axis: np.add(getattr(model.window, axis), [-margin, margin]) for axis in "xy"}
    scene, wider = mpp.Scene(model), mpp.Scene(model.replace(window=window))
    chain = mpp.Chain(wider, seed).advance(300_000)
    while True:
        objects = chain.advance(100 * len(chain.objects)).objects
        yield pd.DataFrame(objects[mpp.inside(scene, objects)])


def show_coverage(title, name, truth, fits, patterns):
    show_rows(title, pd.DataFrame([next(fits).estimates.loc[name] for _ in range(patterns)]), truth)


def show_rows(title, rows, truth):
    covered = ((rows["weight"] - truth).abs() <= 1.96 * rows["std_error"]).mean()
    spread = f"sd {rows['weight'].std():.3f}, mean standard error {rows['std_error'].mean():.3f}"
    print(f"{title}: {covered:.1%} hold {truth:.3f}; mean {rows['weight'].mean():.3f}, {spread}", flush=True)


def marks(options):
    """The fit is told nothing of the diameters' law."""
    guess = mpp.Model(Tree, window=PLOT, energy=competition)
    for weight, rate in (0, 0.08), (2, 0.11):
        truth = guess.replace(energy=mpp.intensity(rate) + skew + weight * competition)
        for correction in "border", "covariate":
            fits = (mpp.fit(guess, trees, correction=correction) for trees in cut_out(truth, 32))
            show_coverage(f"weight {weight}, {correction}", "competition", weight, fits, options.patterns)


def replicates(options):
    """Four, in windows of unlike sizes and with unlike intensities."""
    sides, rates = (0.6, 0.8, 1, 0.7), (150, 300, 80, 500)
    windows = {k: {"x": [0, side], "y": [0, side]} for k, side in enumerate(sides)}
    for gamma in 1, 0.4:
        term = Strauss(gamma=gamma, r=0.05)
        sources = [
            cut_out(mpp.Model(window=window, energy=mpp.intensity(rate) + term), 0.15, k)
            for (k, window), rate in zip(windows.items(), rates, strict=True)
        ]
        tables = (pd.concat([next(own).assign(image=k) for k, own in enumerate(sources)]) for _ in count())
        fits = (mpp.fit(mpp.Model(energy=term), table, by="image", windows=windows) for table in tables)
        show_coverage(f"gamma {gamma}", "strauss", -math.log(gamma), fits, options.patterns)


def edge(options):
    """At this range the border is 36% of the window, or 64% for `geyer`."""
    cases = {"strauss": (250, Strauss(gamma=0.4, r=0.1)), "geyer": (25, Geyer(gamma=1.4, r=0.1, sat=3))}
    for name, (rate, term) in cases.items():
        model = mpp.Model(window=SQUARE, energy=mpp.intensity(rate) + term)
        for how in {"border": 0}, {"correction": "border"}, {"correction": "covariate"}:
            fits = (mpp.fit(model, points, **how) for points in cut_out(model, 0.3))
            show_coverage(f"{name}, {how}", name, -math.log(term.gamma), fits, options.patterns)


def clustered(options):
    """Thomas processes, which no `geyer` describes. The value to hold is the mean of the estimates."""
    model = mpp.Model(window=SQUARE, energy=Geyer(gamma=1, r=0.017, sat=2))
    random = np.random.default_rng(1)
    for members, spread in (10, 0.017), (30, 0.04):
        rows = []
        for _ in range(options.patterns):
            centres = random.uniform(-0.2, 1.2, (random.poisson(1.4**2 * 700 / members), 2))
            points = random.normal(centres.repeat(random.poisson(members, len(centres)), axis=0), spread)
            rows.append(mpp.fit(model, points, drop=True).estimates.loc["geyer"])
        table = pd.DataFrame(rows)
        show_rows(f"clusters of {members}", table, table["weight"].mean())


def nested(options):
    """How often the test, and AIC, prefer a larger model that is not needed."""
    rates, strauss = mpp.intensity([150, 100]), Strauss(gamma=0.5, r=0.05)
    pairs = {
        "poisson in strauss": ([rates], strauss),
        "strauss in multitype": ([rates, strauss], MultitypeStrauss(gamma=0.5, r=0.05)),
    }
    for title, (terms, extra) in pairs.items():
        models = [
            mpp.Model(mpp.Point(types=2), window=SQUARE, energy=energy) for energy in (terms, rates + extra)
        ]
        fits = [mpp.fit(models, points) for points in islice(cut_out(models[0], 0.15), options.patterns)]
        rejected = np.mean([fit.nested_tests.at[0, "p_value"] <= 0.05 for fit in fits])
        chosen = np.mean([fit.name == "model 2" for fit in fits])
        print(f"{title}: rejected {rejected:.1%}; AIC chose the larger in {chosen:.1%}", flush=True)


def profile(options):
    model = mpp.Model(window=SQUARE, energy=mpp.intensity(300) + Strauss(gamma=0.4, r=0.051))
    patterns = islice(cut_out(model, 0.15), options.patterns // 2)
    rows = pd.concat(
        [mpp.fit(model, points, profile={"r": np.linspace(0.03, 0.07, 21)}).profiled for points in patterns]
    )
    covered = ~(rows["low"] > 0.051) & ~(rows["high"] < 0.051)
    width = (rows["high"] - rows["low"]).median()
    print(f"{covered.mean():.1%} of {len(rows)} intervals hold r; median width {width:.4f}")


def size(options):
    gamma = 0.8 - 0.4 * np.eye(9)
    energy = mpp.intensity([0.17] * 9) + MultitypeStrauss(gamma=gamma.tolist(), r=0.75)
    for area in some([2_000, 7_000, 21_000, 70_000]):
        side = [0, math.sqrt(area)]
        model = mpp.Model(mpp.Point(types=9), window={"x": side, "y": side}, energy=energy)
        points = mpp.Chain(mpp.Scene(model), 1).advance(50 * area).objects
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
    parts = {
        part.__name__: part
        for part in (reference, coverage, marks, replicates, edge, clustered, nested, profile, size)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--reference", type=Path, default=Path("../shared/reference"))
    parser.add_argument(
        "--patterns", type=int, default=sized(200, 2), help="simulated for each model's coverage"
    )
    parser.add_argument("--only", choices=COVERED, help="the one model whose coverage to measure")
    arguments = parser.parse_args()
    parts[arguments.part](arguments)
