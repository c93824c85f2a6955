"""Iclust's speed against a dense NumPy tensor, its growth with N, and annealing against restarts."""

import resource
from dataclasses import dataclass

import numpy as np

from benchmarks.common import data_parser, sized, some, timed
from benchmarks.grouping import edgels, figures
from mppkit.models import Iclust
from mppkit.models.grouping.annealing import Search
from mppkit.models.grouping.ascent import Partition
from mppkit.models.grouping.routes import spread_route
from mppkit.models.grouping.spread import profile, standardise
from tests.models import iclust_dense

CLUSTERS = 5
T = 1 / 25
DENSE_SIZE = sized(500, 30)


@dataclass
class Dense:
    """The whole tensor, read once a sweep for all clusters: the quickest way that NumPy has."""

    tensor: np.ndarray
    order, error, sample = 3, 0.0, 0

    def expected(self, within):
        n = len(self.tensor)
        return np.einsum("ijc,cj->ci", (self.tensor.reshape(-1, n) @ within.T).reshape(n, n, -1), within)


def dense_tensor(features):
    standard = standardise(features, 3)
    squares = [np.square(column[:, None] - column) / 3 for column in standard.T]
    tensor = iclust_dense.distinct(len(features), 3).astype(float)
    for i, plane in enumerate(tensor):
        for pairs in squares:
            plane *= profile(pairs + pairs[i] + pairs[i, :, None], 3)
    return tensor


def grey_values(image):
    return edgels(image, "canny")[["darker", "lighter"]].to_numpy()


def resampled(data, size):
    """Grey values like those of one photograph's edgels, in any number."""
    values, rng = grey_values(figures(data)[2][0]), np.random.default_rng(0)
    return values[rng.integers(len(values), size=size)] + rng.normal(0, 0.01, (size, 2))


def speed(data):
    features = resampled(data, DENSE_SIZE)
    membership = np.random.default_rng(0).dirichlet(np.ones(CLUSTERS), DENSE_SIZE)
    tensor, building = timed(dense_tensor, features)

    def sweep(route, repeats):
        return timed(lambda: Partition.of([(1, route)], T, np.log(membership.T)).update, repeats=repeats)

    update, ours = sweep(spread_route(features, 3, CLUSTERS), 200)
    (_, expected), literal = timed(iclust_dense.sweep, tensor, membership, T, repeats=3)
    _, batched = sweep(Dense(tensor), 3)
    print(f"sweep: {ours * 1e3:.2f} ms, and within {np.abs(np.exp(update.T) - expected).max():.0e} of dense")
    print(f"  dense, a cluster at a time {literal * 1e3:.0f} ms ({literal / ours:.0f} times)")
    print(f"  dense, all clusters at once {batched * 1e3:.0f} ms ({batched / ours:.0f} times)")
    Iclust(2).fit(features[:20])  # imports
    for anneal in False, True:
        fit, ours = timed(Iclust(CLUSTERS, random_state=0, anneal=anneal).fit, features)
        search = Search([(1, Dense(tensor))], DENSE_SIZE, CLUSTERS, np.geomspace(1, T, 12), [0], anneal)
        dense = building + timed(list, search.steps())[1]
        print(
            f"fit, {anneal=}: {ours:.2f} s, dense {dense:.1f} s ({dense / ours:.0f} times); "
            f"objectives {fit.objective_:.6f} and {search.current().objective:.6f}"
        )


def growth(data):
    Iclust(2).fit(np.eye(3))  # imports
    for size in some([1000, 10_000, 100_000]):
        features = resampled(data, size)
        route, within = spread_route(features, 3, CLUSTERS), np.full((CLUSTERS, size), 1 / size)
        _, sweep = timed(route.expected, within, repeats=300_000 // size)
        _, seconds = timed(Iclust(CLUSTERS, random_state=0).fit, features)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"N = {size:,}: sweep {sweep * 1e3:.1f} ms, fit {seconds:.2f} s, the process's peak {peak:.0f} MB"
        )


def restarts(data):
    margins = []
    for image, _ in figures(data):
        features = grey_values(image)
        best = Iclust(CLUSTERS, random_state=1, anneal=False, n_init=8).fit(features).objective_
        margins.append(Iclust(CLUSTERS, random_state=0).fit(features).objective_ - best)
    print(
        f"annealed minus the best of 8 restarts: from {min(margins):.5f} to {max(margins):.5f}; "
        f"above -.001 on {sum(margin > -0.001 for margin in margins)} of {len(margins)} edgel sets"
    )


if __name__ == "__main__":
    experiments = {experiment.__name__: experiment for experiment in (growth, restarts, speed)}
    parser = data_parser(__doc__)
    parser.add_argument("--only", choices=experiments)
    options = parser.parse_args()
    for name in [options.only] if options.only else experiments:
        experiments[name](options.data)
