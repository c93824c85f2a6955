"""A signal for each way of combining objects, their definitions in NumPy, and their calibration."""

import numpy as np
from scipy import stats

import mppkit as mpp

BACKGROUND, OTHERWISE, REACH, SIGMA = 1.0, 0.25, 3, 2.0
SIDE, EXPECTED, RANKED = 10.0, 4.0, 19
Cell = mpp.object_type("tile", level=mpp.Uniform(0.5, 3))
NOISE = mpp.NormalNoise(sigma=SIGMA)


@mpp.signal(noise=NOISE, combine="nearest", otherwise=OTHERWISE, background=BACKGROUND)
def cells(a, x, y):
    return a.level + 0.01 * (x - a.x)


@mpp.signal(noise=NOISE, combine="max", reach=REACH, otherwise=OTHERWISE, background=BACKGROUND)
def domes(a, x, y):
    return a.level - 0.2 * ((x - a.x) ** 2 + (y - a.y) ** 2)


@mpp.signal(noise="events", combine="previous", otherwise=OTHERWISE, background=BACKGROUND)
def steps(a, x):
    return a.level + 0.01 * (x - a.x)


def combined(term, objects, *at):
    """What the objects give at each point, with none of the chain's shortcuts."""
    otherwise = term.otherwise or 0.0
    if not len(objects):
        return np.full(at[0].shape, otherwise)
    objects, at = objects.view(np.recarray), [along[..., None] for along in at]
    values = term.statistic(objects, *at)
    offsets = np.array([along - objects[axis] for along, axis in zip(at, "xy", strict=False)])
    is_near = (abs(offsets) <= REACH).all(0)
    if term.combine == "sum":
        return (values * is_near).sum(-1)
    if term.combine == "max":
        return np.where(is_near, values, -np.inf).max(-1, initial=otherwise)
    claims = (
        -(offsets**2).sum(0) if term.combine == "nearest" else np.where(offsets[0] < 0, -np.inf, -offsets[0])
    )
    owned = np.take_along_axis(values, claims.argmax(-1)[..., None], -1)[..., 0]
    return np.where(claims.max(-1) > -np.inf, owned, otherwise)


def _from_the_prior(term, random):
    """Objects, and a table of data that they give."""
    axes, count = "xy"[: term.dimensions], random.poisson(EXPECTED)
    columns = [*random.uniform(0, SIDE, (len(axes), count)), random.uniform(0.5, 3, count)]
    objects = np.rec.fromarrays(columns, names=[*axes, "level"])
    if isinstance(term.noise, mpp.Events):  # by thinning a rate that is higher everywhere
        times = random.uniform(0, SIDE, random.poisson(5 * SIDE))
        return objects, {
            "x": times[random.uniform(0, 5, len(times)) < BACKGROUND + combined(term, objects, times)]
        }
    at = random.uniform(0, SIDE, (len(axes), 150))
    values = random.normal(BACKGROUND + combined(term, objects, *at), SIGMA)
    return objects, dict(zip(axes, at, strict=True)) | {"value": values}


def calibration(term, n_data_sets, between=300):
    """Simulation-based calibration: for a few quantities, the p-value of the truth's ranks being uniform."""
    random, ranks = np.random.default_rng(0), []
    window = dict.fromkeys("xy"[: term.dimensions], (0, SIDE))
    model = mpp.Model(Cell, window=window, energy=mpp.intensity(expected=EXPECTED) + term)
    middle = np.full((term.dimensions, 1), SIDE / 2)

    def quantities(chain):
        objects = chain.objects
        chain.storage.recompute()
        return len(objects), objects["level"].sum(), combined(term, objects, *middle)[0], chain.energy

    for seed in range(n_data_sets):
        objects, table = _from_the_prior(term, random)
        chain = mpp.Chain(mpp.Scene(model, table), seed)
        truth = np.array(quantities(chain.insert(objects)))
        chain.clear().advance(10 * between)
        draws = np.array([quantities(chain.advance(between)) for _ in range(RANKED)])
        ties = random.uniform(size=len(truth)) * ((draws == truth).sum(0) + 1)
        ranks.append(((draws < truth).sum(0) + ties) / (RANKED + 1))
    names = "count", "sum of the marks", "value in the middle", "log likelihood"
    return {
        name: stats.kstest(own, "uniform").pvalue
        for name, own in zip(names, np.transpose(ranks), strict=True)
    }
