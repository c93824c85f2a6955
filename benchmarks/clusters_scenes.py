"""Generated Thomas patterns with their true centres."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Pattern(NamedTuple):
    points: pd.DataFrame
    centres: np.ndarray  # those inside the window
    window: dict[str, list[float]]
    spread: float
    mask: np.ndarray | None = None
    has_window: bool = True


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


def elongated(truth: Pattern, seed: int, ratio: float, size: float = 25.0) -> Pattern:
    """New points round the same centres, each cluster pointing its own way."""
    random, count = np.random.default_rng(seed), len(truth.centres)
    owners = np.arange(count).repeat(random.poisson(size, count))
    angles = random.uniform(0, np.pi, count)[owners]
    along, across = random.normal(0, truth.spread, (2, len(owners))) * [[ratio**0.5], [ratio**-0.5]]
    offsets = (along + 1j * across) * np.exp(1j * angles)
    points = truth.centres[owners] + np.column_stack([offsets.real, offsets.imag])
    points = np.vstack([points[((points > 0) & (points < 1)).all(1)], random.random((2 * count, 2))])
    return truth._replace(points=pd.DataFrame(points, columns=["x", "y"]))


def with_errors(truth: Pattern, seed: int, median: float) -> Pattern:
    """Blurred by log-normal errors, whose `median` is in spreads."""
    random = np.random.default_rng(seed)
    errors = median * truth.spread * random.lognormal(0, 0.6, len(truth.points))
    points = truth.points + random.normal(size=truth.points.shape) * errors[:, None]
    is_inside = ((points > 0) & (points < 1)).all(axis=1)
    return truth._replace(points=points.assign(error=errors)[is_inside])


def in_a_ring(truth: Pattern) -> Pattern:
    """Seen through a mask, which the benchmark passes as the window."""
    y, x = (np.indices((200, 200)) + 0.5) / 200
    mask = np.abs(np.hypot(x - 0.5, y - 0.5) - 0.32) < 0.16
    is_seen = mask[tuple((200 * truth.centres).astype(int).T[::-1])]
    return truth._replace(centres=truth.centres[is_seen], mask=mask)


def matched(found: np.ndarray, truth: Pattern) -> int:
    """One to one, within the spread."""
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    near = cdist(found, truth.centres) <= truth.spread
    return int(near[linear_sum_assignment(near, maximize=True)].sum())
