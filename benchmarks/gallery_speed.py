"""Effective samples of the count a second for the gallery's models, beside BayesBay and Eryn.

python -m benchmarks.gallery_speed [MODEL ...] [--effort 1]

mppkit runs each model's file on one chain, and is charged its warm-up, its catalogue and its predictions.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import mppkit as mpp
from benchmarks import gallery_peers
from benchmarks.common import data_parser, sized
from benchmarks.gallery import CLASSICS, GALLERY
from benchmarks.peers import best_rate, rate
from examples.gallery import generate

DRAWS = {"changepoints": 100_000, "mixture": 4000, "sinusoids": 4000, "voronoi": 2000, "layers": 2000}


def compare(name: str, folder: Path, effort: float) -> None:
    if name in CLASSICS:
        table = pd.read_csv(folder / "classics" / CLASSICS[name])
    else:
        table = getattr(generate, name)(np.random.default_rng(1))
    window = {"window": [1851, 1963]} if name == "changepoints" else {}
    model, runs = mpp.load_model(GALLERY / f"{name}.yaml", window | {"solver.draws": DRAWS[name]}), []

    def ours(draws: int) -> np.ndarray:
        runs.append(mpp.sample(model, table, chains=1, draws=draws, seed=1, threads=1, progress=False))
        return runs[-1].trace["posterior"]["n_objects"].values

    print(f"\n| {name} | Count | ESS | CPU seconds | ESS a second |")
    own = rate("mppkit", ours, round(effort * DRAWS[name]))
    run = runs[-1]
    values = {key: draws.values[0, -1] for key, draws in run.trace["posterior"].data_vars.items()}
    more = {
        "changepoints": (1851.0, 1963.0),
        "voronoi": (run.scene.bounds,),
        "layers": (model.energy[-1].statistic,),
    }
    problem = getattr(gallery_peers, name)(table, run.objects, values, *more.get(name, ()))
    print(f"{own / best_rate(problem, effort):.1f} times the faster peer")


if __name__ == "__main__":
    parser = data_parser(__doc__)
    parser.add_argument("models", nargs="*", default=[*DRAWS])
    parser.add_argument(
        "--effort", type=float, default=sized(1.0, 0.01), help="scales the length of every run"
    )
    options = parser.parse_args()
    for name in options.models:
        compare(name, options.data, options.effort)
