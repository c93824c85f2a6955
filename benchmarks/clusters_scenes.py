"""Generated Thomas patterns with their true centres."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Pattern(NamedTuple):
    points: pd.DataFrame
    centres: np.ndarray  # those inside the window
    window: dict[str, list[float]]
    spread: float


def pattern(
    seed, count=25, size=20.0, spread=0.02, strays=0.1, sides=(1.0, 1.0), unit=1.0, origin=0.0, uneven=(0, 0)
) -> Pattern:
    """`count` centres in the window and as dense a fringe round it. `strays` is their share of the points.

    `uneven` holds the sds of the logarithms of the clusters' sizes and spreads.
    """
    random, high = np.random.default_rng(seed), np.array(sides)
    fringe = random.uniform(
        -4 * spread, high + 4 * spread, (random.poisson(count * np.prod(1 + 8 * spread / high)), len(high))
    )
    centres = random.uniform(0, high, (count, len(high)))
    parents = np.vstack([centres, fringe[((fringe < 0) | (fringe > high)).any(1)]])
    sizes, spreads = (
        np.random.default_rng([seed, 1]).lognormal(0, uneven, (len(parents), 2)) * [size, spread]
    ).T
    counts = random.poisson(sizes)
    points = random.normal(parents.repeat(counts, 0), spreads.repeat(counts)[:, None])
    points = points[((points > 0) & (points < high)).all(1)]
    extra = random.poisson(len(points) * strays / (1 - strays) if count else 500)
    points = origin + unit * np.vstack([points, random.uniform(0, high, (extra, len(high)))])
    window = {axis: [origin, origin + unit * side] for axis, side in zip("xyz", sides, strict=False)}
    return Pattern(pd.DataFrame(points, columns=[*window]), origin + unit * centres, window, unit * spread)


def matched(found: np.ndarray, truth: Pattern) -> int:
    """One to one, within the spread."""
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    near = cdist(found, truth.centres) <= truth.spread
    return int(near[linear_sum_assignment(near, maximize=True)].sum())
