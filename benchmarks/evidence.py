"""The evidence beside exact values: the mining disasters, and whether its errors are honest.

python -m benchmarks.evidence --data FOLDER, where the folder holds classics/coal.csv
"""

import math
from pathlib import Path

import numpy as np
from scipy import special, stats

import mppkit as mpp
from benchmarks.common import data_parser, sized, timed

GALLERY = Path(__file__).parents[1] / "examples" / "gallery"
DISASTERS = -61.0  # by a recursion over a fine grid of changes, with the rates integrated out
SEEDS = sized(20, 1)
QUIETLY = {"threads": 1, "progress": False}
FEW_DRAWS = {"draws": 20, "tune": 10}
Bump = mpp.object_type("bump", height=mpp.Uniform(3, 30))


@mpp.signal(reach=15, noise=mpp.NormalNoise(sigma=1))
def bump(a, x):
    return a.height * math.exp(-0.5 * ((x - a.x) / 3) ** 2)


def shape(centres: np.ndarray) -> np.ndarray:
    offsets = np.arange(100) - centres[:, None]
    return np.exp(-0.5 * (offsets / 3) ** 2) * (np.abs(offsets) <= 15)


def one_bump(values: np.ndarray) -> float:
    """The log evidence of exactly one bump: its height in closed form, and its place on a grid."""
    shapes = shape(np.linspace(-0.5, 99.5, 40_001)[1::2])
    precisions = (shapes**2).sum(axis=1)
    heights, errors = shapes @ values / precisions, precisions**-0.5
    with np.errstate(divide="ignore"):
        inside = np.log(stats.norm.sf(3, heights, errors) - stats.norm.sf(30, heights, errors))
    logs = heights**2 * precisions / 2 + np.log(math.sqrt(2 * math.pi) * errors / 27) + inside
    return stats.norm.logpdf(values).sum() + special.logsumexp(logs) - math.log(len(logs))


def calibration() -> None:
    """Short runs, each on data of its own. The bump appears at one temperature, which ladders find hard."""
    model = mpp.Model(Bump, n=1, energy=bump, solver={"sweep": 40})
    scores, errors, doubted = [], [], 0
    for seed in range(SEEDS):
        values = np.random.default_rng(seed).normal(10 * shape(np.array([40.3]))[0])
        found = mpp.evidence(model, values, draws=200, tune=100, seed=seed, **QUIETLY)
        scores.append((found.log - one_bump(values)) / found.sd)
        errors.append(found.sd)
        doubted += bool(found.doubts)
    print(
        f"One bump, {SEEDS} data sets: sd {np.median(errors):.2f}. In units of it, the gaps have a mean of "
        f"{np.mean(scores):.2f}, an rms of {np.sqrt(np.mean(np.square(scores))):.2f}, and are at most "
        f"{np.abs(scores).max():.1f}. {doubted} are in doubt."
    )


def disasters(data: Path) -> None:
    model = mpp.load_model(GALLERY / "changepoints.yaml", {"window": [1851, 1963]})
    found, seconds = timed(
        mpp.evidence, model, data / "classics" / "coal.csv", seed=1, **sized({}, FEW_DRAWS), **QUIETLY
    )
    print(f"Mining disasters: {found}, exactly {DISASTERS}; {found.replicas} replicas, {seconds:.0f} s.")


if __name__ == "__main__":
    disasters(data_parser(__doc__).parse_args().data)
    calibration()
