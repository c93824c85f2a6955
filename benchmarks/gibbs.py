"""The classic Gibbs models beside spatstat: their moments, proposals a second and effective samples a second.

python -m benchmarks.gibbs {moments,rates,ess}
"""

import argparse
import math

import numpy as np

import mppkit as mpp
from benchmarks import strauss
from benchmarks.common import sized, some, timed
from benchmarks.spatstat import rmh_rate, run_r
from tests.laws import z_score
from tests.models.gibbs_reference import CASES

SIZES = some([100, 1000])
# rmh's name for each reference case, with the same parameters, and the proposals to time at 100 points.
PEERS = {
    "geyer": ("cif='geyer', par=list(beta=40, gamma=1.4, r=.07, sat=2)", 1_000_000),
    "area_interaction": ("cif='areaint', par=list(beta=40, eta=3, r=.05)", 100_000),
    "multitype_strauss": (
        "cif='straussm', types=c('a', 'b'), "
        "par=list(beta=c(70, 40), gamma=matrix(c(.3, .7, .7, .5), 2), radii=matrix(c(.08, .05, .05, .1), 2))",
        1_000_000,
    ),
}


def model(name: str, side: float = 1.0) -> mpp.Model:
    kind = mpp.Point(types=2 if name == "multitype_strauss" else 1)
    return mpp.Model(kind, window={"x": [0, side], "y": [0, side]}, energy=CASES[name][0])


def timed_run(model: mpp.Model, **solver: int) -> tuple[mpp.Run, float]:
    """One chain through `sample`, and its CPU seconds."""
    model = model.replace(solver=mpp.Mcmc(**solver), chains=1, seed=1)
    mpp.sample(model.replace(solver=mpp.Mcmc(tune=0, draws=1, sweep=1)), progress=False)
    return timed(mpp.sample, model, threads=1, progress=False)


def moments() -> None:
    """The largest distance from spatstat's means and variances, in combined standard errors."""
    for name, (_, reference) in some(CASES.items()):
        posterior = timed_run(model(name), draws=sized(20_000, 100), sweep=600)[0].trace["posterior"]
        draws = np.column_stack([posterior[key].values[0] for key in reference])
        mean, mean_error, sd, sd_error = np.transpose(list(reference.values()))
        means, spreads = (
            z_score(draws, mean, mean_error),
            z_score((draws - mean) ** 2, sd**2, 2 * sd * sd_error),
        )
        print(f"| {name} | {means:.1f} | {spreads:.1f} |", flush=True)


def rates() -> None:
    for name, (peer, proposals) in some(PEERS.items()):
        for points in SIZES:
            side = math.sqrt(points / CASES[name][1]["n_objects"][0])
            births = model(name, side).replace(kernels=["birth_death"])
            ours = 5e6 / timed_run(births, tune=0, draws=10, sweep=sized(500_000, 500))[1]
            start, proposed = f"list(n.start={points})", proposals // (1 if points == 100 else 3)
            theirs = rmh_rate(f"rmhmodel({peer}, w=square({side}))", start, proposed)
            print(f"| {name} | {points:,} | {ours / 1e6:.1f}M | {theirs / 1e3:,.0f}k | {ours / theirs:.1f} |")


def ess() -> None:
    """Of the number of points, noted after as many proposals as there are points."""
    import arviz

    for points, draws in sized([(100, 40_000), (1000, 10_000)], [(100, 100)]):
        default_kernels = strauss.model(points).replace(kernels=None)
        run, seconds = timed_run(default_kernels, tune=100, draws=draws, sweep=points)
        ours = arviz.ess(run.trace["posterior"]["n_objects"].values) / seconds
        counts = run_r(f"""
            model <- rmhmodel(cif='strauss', par=list(beta=200, gamma=.5, r=.05),
                              w=square({default_kernels.window.x[1]}))
            control <- list(p=0, q=.5, expand=1, nrep={(100 + draws) * points}, track=TRUE)
            moves <- attr(rmh(model, start=list(n.start={points}), control=control, verbose=FALSE), 'history')
            n <- cumsum(moves$accepted * ifelse(moves$proposaltype == 'Birth', 1, -1))
            cat(n[seq({points}, length(n), {points})])
        """)
        # Timed apart, because tracking slows rmh down.
        theirs = arviz.ess(np.array([counts[100:]])) / (draws * points) * strauss.peer_rate(points)
        print(f"| {points:,} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.1f} |", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (moments, rates, ess)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
