"""Calibration and speed of a user's own model of stars, and a Gibbs posterior against integration.

python -m benchmarks.inference [calibration] [speed] [gibbs]
"""

import math
import sys

import numpy as np
from scipy import stats
from scipy.integrate import cumulative_simpson
from scipy.optimize import linear_sum_assignment

import mppkit as mpp
from benchmarks.common import sized, some, timed
from mppkit.engine.chain import new_plan
from mppkit.models import Strauss

DATA_SETS = sized(200, 2)
SIDE = 24
RANKED = 39
Star = mpp.object_type("star", flux=mpp.LogNormal(mu=5.7, sigma=0.8))  # a fifth are under three sigma


def gaussian(offset, sigma):
    return np.exp(-0.5 * (offset / sigma) ** 2) / (sigma * math.sqrt(2 * math.pi))


@mpp.signal(reach=6, noise="poisson", background=50)
def light(a, x, y, sigma=1.3):
    return a.flux * gaussian(x - a.x, sigma) * gaussian(y - a.y, sigma)


def star_field(random, side, density, background=50, width=1.3, law=Star.flux):
    count = random.poisson(density * side**2)
    places, flux = random.uniform(-0.5, side - 0.5, (count, 2)), law.sample(random, count)
    offsets = np.arange(side) - places.T[..., None]
    across, down = gaussian(offsets, width) * (np.abs(offsets) <= 6)
    return random.poisson(background + (down.T * flux) @ across), places


def matched(rows, places) -> tuple[np.ndarray, np.ndarray]:
    """Rows and true places, one to one: those within 2.5 pixels, the likelier and nearer first."""
    gaps = np.linalg.norm(rows[["x", "y"]].to_numpy()[:, None] - places, axis=2)
    worth = (gaps < 2.5) * rows["probability"].to_numpy()[:, None] * (1 - gaps / 5)
    ours, theirs = linear_sum_assignment(-worth)
    return ours[worth[ours, theirs] > 0], theirs[worth[ours, theirs] > 0]


def calibration() -> None:
    priors = {"density": mpp.Gamma(6, 400), "background": mpp.Gamma(10, 0.2), "width": mpp.Uniform(1, 1.6)}
    density, background, width = (mpp.parameter(*named) for named in priors.items())
    model = mpp.Model(Star, energy=mpp.intensity(density) + light(sigma=width, background=background))
    random, ranks, chances, held = np.random.default_rng(0), [], [], []
    for seed in range(DATA_SETS):
        truth = {name: prior.sample(random, 1)[0] for name, prior in priors.items()}
        image, places = star_field(random, SIDE, **truth)
        run = mpp.sample(model, image, draws=15 * RANKED, tune=100, chains=1, seed=seed, progress=False)
        truth["n_objects"], row = len(places), []
        for name, value in truth.items():
            draws = run.trace["posterior"][name].values[0, ::15]
            row.append((draws < value).sum() + random.integers((draws == value).sum() + 1))
        ranks.append(row)
        rows = run.catalogue
        ours, theirs = matched(rows, places)
        chances += zip(rows["probability"], np.isin(np.arange(len(rows)), ours), strict=True)
        errors = (rows[["x", "y"]].to_numpy()[ours] - places[theirs]) / rows[["x_sd", "y_sd"]].to_numpy()[
            ours
        ]
        held += [*(np.abs(errors[rows["probability"].to_numpy()[ours] > 0.5]) < 1.96).ravel()]
    print("| Variable | Ranks, in eight bins | p, chi-squared |\n| --- | --- | --- |")
    for name, column in zip(truth, np.transpose(ranks), strict=True):
        counts = np.bincount(column // 5, minlength=8)
        print(f"| {name} | {' '.join(map(str, counts))} | {stats.chisquare(counts).pvalue:.2f} |")
    chance, true = np.transpose(chances)
    print("\n| Probability | Rows | Their mean | Share true |\n| --- | --- | --- | --- |")
    for low, high in zip(edges := [0.1, 0.3, 0.5, 0.7, 0.9, 1], edges[1:], strict=False):
        own = (low < chance) & (chance <= high)
        print(f"| {low} to {high} | {own.sum()} | {chance[own].mean():.2f} | {true[own].mean():.2f} |")
    print(f"\n95% intervals hold {np.mean(held):.1%} of {len(held)} coordinates")


def speed() -> None:
    """Settled chains with their default kernels, in turns."""
    bright = Star(flux=mpp.LogNormal(mu=6.9, sigma=0.3))
    chains = {"Strauss": mpp.Chain(mpp.Scene(mpp.load_model("strauss")), 1).advance(100_000)}
    for side in some([64, 202, 640]):
        image = star_field(np.random.default_rng(0), side, 0.03, law=bright.flux)[0]
        chain = mpp.Chain(mpp.Scene(mpp.Model(bright, energy=mpp.intensity(0.03) + light), image), 1)
        chain.run(new_plan([*np.geomspace(100, 1, 20), *[1] * 10], side**2 // 5, tune=30), 6 * side**2)
        chains[f"Stars, {side} x {side}"] = chain
    seconds = [[timed(chain.advance, 50_000)[1] for chain in chains.values()] for _ in range(sized(40, 1))]
    print("| Model | Objects | Proposals a second |\n| --- | --- | --- |")
    for (name, chain), taken in zip(chains.items(), np.median(seconds, axis=0), strict=True):
        print(f"| {name} | {len(chain.objects):,} | {0.05 / taken:.2f}M |")


def gibbs() -> None:
    """log Z is 0 at beta = 0, and its slope in beta is the mean count over beta."""
    beta, gamma = mpp.parameter("density", mpp.Uniform(50, 400)), mpp.parameter("inhibition", mpp.Beta(2, 2))
    window, energy = (
        {"x": [0, 1], "y": [0, 1], "periodic": True},
        mpp.intensity(beta) + Strauss(gamma=gamma, r=0.06),
    )
    chain = mpp.Chain(mpp.Scene(mpp.Model(window=window, energy=energy)), 1)
    pattern = chain.assign({"density": 200.0, "inhibition": 0.4}).advance(100_000).objects
    count, pairs = chain.statistics.values()
    betas, gammas = np.linspace(0, 400, sized(41, 9)), np.linspace(0.1, 0.85, sized(26, 3))

    def slope(beta: float, gamma: float) -> float:
        chain.assign({"density": beta, "inhibition": gamma}).advance(10_000)
        log = new_plan(np.ones(1000), 400, rows=np.zeros((1000, 7)))
        chain.run(log, 400_000)
        return log.rows[:, 0].mean() / beta

    slopes = [[slope(beta, gamma) if beta else 1.0 for beta in betas.tolist()] for gamma in gammas.tolist()]
    betas, log_z = betas[5:], cumulative_simpson(slopes, x=betas, initial=0).T[5:]
    log_weights = count * np.log(betas)[:, None] + pairs * np.log(gammas) - log_z
    weights = np.exp(log_weights - log_weights.max()) * gammas * (1 - gammas)
    weights[[0, -1]] /= 2
    model = mpp.Model(window=window, energy=energy, observed=pattern)
    run, seconds = timed(mpp.sample, model, draws=2500, seed=1, progress=False)
    print(
        f"| Parameter | By integration | Sampled in {seconds:.0f} s | Gap, in sd |\n| --- | --- | --- | --- |"
    )
    for name, grid in zip(["density", "inhibition"], np.meshgrid(betas, gammas, indexing="ij"), strict=True):
        mean, draws = np.average(grid, weights=weights), run.trace["posterior"][name].values
        sd = math.sqrt(np.average((grid - mean) ** 2, weights=weights))
        found = f"{draws.mean():.4g} ± {draws.std():.3g}"
        print(f"| {name} | {mean:.4g} ± {sd:.3g} | {found} | {abs(draws.mean() - mean) / sd:.3f} |")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["calibration", "speed", "gibbs"]:
        {"calibration": calibration, "speed": speed, "gibbs": gibbs}[part]()
