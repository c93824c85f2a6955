"""`clusters` with no options beside spatstat's `kppm`, and on patterns of other kinds.

python -m benchmarks.clusters [--data FOLDER] [kinds] [tables] [bagol] [kppm]
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import mppkit as mpp
from benchmarks.clusters_scenes import Pattern, elongated, in_a_ring, matched, pattern, with_errors
from benchmarks.common import data_parser, some, timed
from benchmarks.spatstat import run_r
from mppkit.diagnostics import diagnose

KINDS = {
    "no clusters": {"count": 0, "unit": 40.0},
    "a line": {"sides": (1.0,), "count": 12, "spread": 0.005, "unit": 1e3},
    "a volume": {"sides": (1.0, 1.0, 0.4), "spread": 0.025, "unit": 1e-6},
    "a strip in map coordinates": {"sides": (4.0, 0.25), "unit": 100.0, "origin": 5e5},
    "80 tight clusters of 10": {"count": 80, "size": 10, "spread": 0.0005, "strays": 0.2, "unit": 2e4},
    "8 clusters of 200": {"count": 8, "size": 200, "spread": 0.03},
    "60% strays": {"strays": 0.6, "spread": 0.015},
    "uneven sizes and spreads": {"size": 30, "spread": 0.015, "uneven": (0.6, 0.4)},
}


def ours(truth: Pattern) -> tuple[float, int, int, bool, float]:
    """The spread's relative error, the centres found, false ones in the window, the verdict, the seconds."""
    window = truth.window if truth.mask is None else truth.window | {"mask": truth.mask}
    run, seconds = timed(
        mpp.sample,
        "clusters",
        truth.points,
        overrides={"window": window} if truth.has_window else {},
        seed=1,
        threads=1,
        progress=False,
    )
    found = run.catalogue.query("probability > 0.5")[[*truth.window]].to_numpy()
    low, high = np.transpose([*truth.window.values()])
    inside = found[((found > low) & (found < high)).all(1)]
    if truth.mask is not None:
        inside = inside[truth.mask[tuple((len(truth.mask) * inside).astype(int).T[::-1])]]
    false = max(len(inside) - matched(found, truth), 0)
    error = float(run.trace["posterior"]["spread"].mean()) / truth.spread - 1
    return error, matched(found, truth), false, diagnose(run).trusted, seconds


def kppm(truths: list[Pattern]) -> tuple[np.ndarray, np.ndarray]:
    """The spreads' relative errors and the CPU seconds. Each has two rows: minimum contrast, and Palm."""
    with tempfile.TemporaryDirectory() as folder:
        code = ""
        for k, truth in enumerate(truths):
            truth.points.to_csv(path := Path(folder, f"{k}.csv"), index=False)
            code += f"""d <- read.csv('{path.as_posix()}'); X <- ppp(d$x, d$y, c(0, 1), c(0, 1));
                for (m in c('mincon', 'palm')) {{
                    spent <- system.time(fit <- kppm(X, ~1, 'Thomas', method=m));
                    cat(fit$clustpar[['scale']], sum(spent[1:2]), '')
                }};"""
        spreads, seconds = np.reshape(run_r(" ".join(code.split())), (-1, 2, 2)).T
    return spreads / [truth.spread for truth in truths] - 1, seconds


def beside_kppm() -> None:
    truths = [pattern(100 + k, spread=0.015 + 0.005 * (k % 4), strays=0.1 * (k % 3)) for k in some(range(6))]
    errors, found, false, trusted, seconds = np.transpose([ours(truth) for truth in truths])
    print(f"{found.sum():.0f} centres, at least {found.min():.0f}; {false.sum():.0f} false")
    print(f"{trusted.sum():.0f} of {len(truths)} verdicts pass; median {np.median(seconds):.1f} CPU seconds")
    their_errors, their_seconds = kppm(truths)
    print(f"kppm's median CPU seconds, by default and by Palm: {np.median(their_seconds, axis=1)}")
    for name, own in zip(("clusters", "kppm", "kppm, Palm"), (errors, *their_errors), strict=True):
        print(f"| {name} | rms {np.sqrt(np.mean(own**2)):.1%} | largest {np.abs(own).max():.1%} |")


def kinds() -> None:
    tabulate({name: pattern(200 + k, **options) for k, (name, options) in enumerate(KINDS.items())})


def tables() -> None:
    """Patterns as real tables hold them."""
    plain = pattern(300, count=16, spread=0.015)
    copies = plain.points.sample(len(plain.points) // 2, replace=True, random_state=0)
    tabulate(
        {
            "as generated": plain,
            "no window": plain._replace(has_window=False),
            "a third are copies": plain._replace(points=pd.concat([plain.points, copies])),
            "rounded to two thirds of the spread": plain._replace(points=plain.points.round(2)),
            "four times as long as broad": elongated(plain, 0, 4),
            "errors of about one spread": with_errors(plain, 0, 1.0),
            "a ring as the window": in_a_ring(pattern(301, spread=0.015)),
        }
    )


def tabulate(truths: dict[str, Pattern]) -> None:
    print("| Pattern | Centres | False | Spread's error | Verdict passes | CPU seconds |")
    for name, truth in some(truths.items()):
        error, found, false, trusted, seconds = ours(truth)
        print(
            f"| {name} | {found}/{len(truth.centres)} | {false} | {error:+.1%} | {trusted} | {seconds:.0f}",
            flush=True,
        )


def bagol(folder: Path) -> None:
    """DNA-PAINT localisations with their errors, beside the emitters that BaGoL finds in them."""
    run, seconds = timed(mpp.sample, "clusters", folder / "bagol_mpi.csv", seed=1, threads=1, progress=False)
    rows = run.catalogue.query("probability > 0.5")
    emitters = pd.read_csv(folder / "bagol_mpi_mapn.csv")
    gaps, _ = KDTree(emitters[["x", "y"]]).query(rows[["x", "y"]])
    print(f"{len(rows)} rows for {len(emitters)} emitters, {np.sum(gaps < 1)} within 1 nm; {seconds:.0f} s")
    print(diagnose(run).line, flush=True)


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("parts", nargs="*", default=["kinds", "tables", "bagol", "kppm"])
    options = parser.parse_args()
    parts = {
        "kinds": kinds,
        "tables": tables,
        "bagol": lambda: bagol(options.data / "real_curves"),
        "kppm": beside_kppm,
    }
    for name in options.parts:
        parts[name]()


if __name__ == "__main__":
    main()
