"""The summary functions and the envelope test: agreement with spatstat, level, speed and growth with size.

python -m benchmarks.goodness {agreement,level,speed,size} [--reference DIR] [--patterns N]
"""

import argparse
import json
import math
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import mppkit as mpp
from benchmarks.common import sized, some, timed
from benchmarks.spatstat import run_r
from mppkit.models import Geyer, Strauss

SQUARE = {"x": [0, 1], "y": [0, 1]}
POND = [[[0, 0], [1, 0], [1, 0.7], [0.6, 1], [0, 1]], [[0.3, 0.3], [0.3, 0.55], [0.55, 0.5], [0.5, 0.3]]]
SIZES = (10_000, 1000), (100_000, 100), (100_000, 1000), (100_000, 4000)  # points, and neighbours of each
FINE = 8  # spatstat bins its distances by r, so it gets a finer grid
# markcorr leaves out the pairs just beyond the last r, so spatstat's grid is also a quarter longer.


def _ppp(file, window):
    box = "owin(c({}, {}), c({}, {}))".format(*window["x"], *window["y"]) if "x" in window else None
    rings = ", ".join(
        "list(x=c{}, y=c{})".format(*zip(*ring, strict=True)) for ring in window.get("polygon", ())
    )
    outline = box or f"owin(poly=list({rings}))"
    return f'd <- read.csv("{file.as_posix()}"); X <- ppp(d$x, d$y, window={outline});'


def _agreement(name, table, window, folder):
    """The largest difference in each function, as a share of its value or, if larger, of its median."""
    side = min(np.ptp(window[axis]) for axis in "xy") if "x" in window else 1
    top = side / 4 * 0.99987  # so that no distance equals one in the pattern, which are rounded
    table = table.assign(
        size=1 + table["x"] % (side / 3), rate=len(table) / side**2 * (0.5 + table["x"] / side)
    )
    table.to_csv(file := folder / "points.csv", index=False)
    bandwidth, typed = side / 50, "marks(X) <- factor(d$type);"
    smoothing = f'kernel="epanechnikov", bw={bandwidth}'
    cases = {
        "L": (mpp.l_function, "Lest(X, r=r, correction='translate')$trans"),
        "L, uneven": (
            partial(mpp.l_function, intensity=table["rate"]),
            "Linhom(X, d$rate, r=r, correction='translate')$trans",
        ),
        "L, smoothed": (
            partial(mpp.l_function, intensity="smooth"),
            "Linhom(X, r=r, correction='translate')$trans",
        ),
        "pcf": (mpp.pair_correlation, "pcf(X, r=r, correction='translate')$trans"),
        "pcf, smoothed": (
            partial(mpp.pair_correlation, intensity="smooth"),
            "pcfinhom(X, r=r, correction='translate')$trans",
        ),
        "G": (mpp.nearest_neighbour, "Gest(X, r=r)$km"),
        "mark": (
            partial(mpp.mark_correlation, mark="size", bandwidth=bandwidth),
            f"markcorr(X %mark% d$size, r=r, correction='translate', {smoothing})$trans",
        ),
    }
    if "x" in window:
        cases["L, isotropic"] = partial(mpp.l_function, correction="isotropic"), "Lest(X, r=r)$iso"
        cases["pcf, isotropic"] = partial(mpp.pair_correlation, correction="isotropic"), "pcf(X, r=r)$iso"
    if "type" in table:
        pair = sorted(set(table["type"]))[:2]
        types = "'{}', '{}'".format(*pair)
        cases |= {
            "L, types": (partial(mpp.l_function, between=pair), f"{{{typed} Lcross(X, {types}, r=r)$trans}}"),
            "pcf, types": (
                partial(mpp.pair_correlation, between=pair),
                f"pcfcross(X, {types}, r=r)$trans",
            ),
            "L, types, smoothed": (
                partial(mpp.l_function, between=pair, intensity="smooth"),
                f"Lcross.inhom(X, {types}, r=r)$trans",
            ),
            "G, types": (partial(mpp.nearest_neighbour, between=pair), f"Gcross(X, {types}, r=r)$km"),
            "mark, types": (
                partial(mpp.mark_correlation, bandwidth=bandwidth),
                f"markcorr(X, r=r, correction='translate', {smoothing})$trans",
            ),
        }
    calls = " ".join(f"v <- {call}; cat(ifelse(is.na(v), NaN, v), '');" for _, call in cases.values())
    theirs = run_r(f"{_ppp(file, window)} r <- seq(0, {1.25 * top}, length={640 * FINE + 1}); {calls}")
    errors = {}
    for (label, (function, _)), values in zip(
        cases.items(), np.reshape(theirs, (len(cases), -1)), strict=True
    ):
        ours, values = function(table, window, r=np.linspace(0, top, 513)).values[1:], values[::FINE][1:513]
        errors[label] = np.nanmax(np.abs(ours - values) / np.maximum(values, np.nanmedian(values)))
    print(f"{name}: " + "; ".join(f"{label} {error:.2%}" for label, error in errors.items()), flush=True)


def agreement(options):
    with tempfile.TemporaryDirectory() as folder:
        for name, entry in json.loads((options.reference / "patterns/index.json").read_text()).items():
            window = {axis: [entry["window"][f"{axis}{end}"] for end in ("min", "max")] for axis in "xy"}
            _agreement(
                name, pd.read_csv(options.reference / "patterns" / entry["file"]), window, Path(folder)
            )
        model = mpp.Model(window={"polygon": POND}, energy=mpp.intensity(300))
        table = pd.DataFrame(mpp.Chain(mpp.Scene(model), 1).advance(20_000).objects)
        _agreement("a polygon with a hole", table, {"polygon": POND}, Path(folder))


def level(options):
    """Each pattern is cut from a larger one, as a real one is."""
    models = {
        "poisson": mpp.intensity(100),
        "strauss": mpp.intensity(200) + Strauss(gamma=0.3, r=0.05),
        "geyer": mpp.intensity(40) + Geyer(gamma=1.6, r=0.05, sat=2),
    }
    for name, energy in models.items():
        model, found = mpp.Model(window=SQUARE, energy=energy), []
        chain = mpp.Chain(mpp.Scene(model.replace(window={"x": [-0.3, 1.3], "y": [-0.3, 1.3]})), 1)
        for seed in range(options.patterns):
            points = chain.advance(50_000).objects
            points = points[mpp.inside(mpp.Scene(model), points)]
            tests = [mpp.envelope_test(model, points, simulations=39, seed=seed)]
            tests += [mpp.fit(model, points).goodness(39, seed)] if seed % 16 == 0 else []
            found.append({k: float(test["p_value"]) for k, test in enumerate(tests)})
        given, fitted = ((p.dropna() <= 0.05).mean() for _, p in pd.DataFrame(found).items())
        print(
            f"{name}: rejected {given:.1%} as given (L); {fitted:.1%} of a sixteenth, fitted (all)",
            flush=True,
        )


def speed(options):
    cases = {
        "poisson": (mpp.intensity(1000), "X"),
        "strauss": (mpp.intensity(1600) + Strauss(gamma=0.5, r=0.018), "ppm(X, ~1, Strauss(0.018))"),
    }
    for name, (energy, source) in some(cases.items()):
        if options.only not in (None, name):
            continue
        model = mpp.Model(window=SQUARE, energy=energy)
        points = pd.DataFrame(mpp.Chain(mpp.Scene(model), 1).advance(200_000).objects)
        result = mpp.fit(model, points)
        _, ours = timed(result.envelope_test, r=np.linspace(0, 0.25, 513), repeats=5)
        print(f"{name}, at our own default distances: {timed(result.envelope_test, repeats=5)[1]:.3f} s")
        with tempfile.TemporaryDirectory() as folder:
            points.to_csv(file := Path(folder, "points.csv"), index=False)
            theirs = run_r(
                f"{_ppp(file, SQUARE)} M <- {source}; "
                "for (edge in c('best', 'translate')) cat(sum(system.time("
                "envelope(M, Lest, nsim=199, correction=edge, verbose=FALSE))[1:2]), '')"
            )
        peers = ", ".join(f"{seconds:.2f} s ({seconds / ours:.1f} times)" for seconds in theirs)
        print(
            f"{name}, {len(points)} points: {ours:.3f} s | isotropic, translation: {peers}",
            flush=True,
        )


def size(options):
    functions = {
        "L": mpp.l_function,
        "L, smoothed": partial(mpp.l_function, intensity="smooth"),
        "pcf": mpp.pair_correlation,
        "G": mpp.nearest_neighbour,
        "mark": partial(mpp.mark_correlation, mark="size"),
    }
    for count, neighbours in sized(SIZES, [(500, 20)]):
        table = pd.DataFrame(np.random.default_rng(0).random((count, 3)), columns=["x", "y", "size"])
        r = np.linspace(0, math.sqrt(neighbours / math.pi / count), 101)
        times = (
            f"{k} {timed(function, table, SQUARE, r=r, repeats=3)[1]:.3f}"
            for k, function in functions.items()
        )
        print(f"{count:,} points, {count * neighbours / 2:,.0f} pairs: {', '.join(times)} s", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (agreement, level, speed, size)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--reference", type=Path, default=Path("../shared/reference"))
    parser.add_argument(
        "--patterns", type=int, default=sized(800, 1), help="simulated for each model's level"
    )
    parser.add_argument("--only", choices=["poisson", "strauss"], help="the one model whose speed to measure")
    arguments = parser.parse_args()
    parts[arguments.part](arguments)
