"""The verdict on a run that cools. It is a search, not a sample, so R-hat has no part in it.

The limits are rules of thumb, set on the built-in models.
"""

import math
from collections.abc import Iterator, Mapping

import numpy as np

import mppkit as mpp
from mppkit.diagnostics import reading
from mppkit.diagnostics.findings import Verdict, search_check
from mppkit.diagnostics.matching import Matcher
from mppkit.parts import Remark

MOST_STEP_RATIO = 1.3  # between one temperature and the next
LEAST_OVERLAP = 0.6  # of the result with the other chains' results
NOISE_SDS = 4.0  # a smaller difference in energy is put down to chance

# These are shares of the energy.
MOST_LATE_FALL = 0.025
MOST_ENERGY_GAP = 0.12
SAME_OPTIMUM = 0.01

# These are numbers of proposals while cooling.
LEAST_PROPOSALS = 4000
LEAST_PER_OBJECT = 100
LEAST_PER_PIXEL = 0.5  # for an empty result
ENOUGH_FOR_EMPTY = 50_000  # births that follow the data need not visit all of a large image
THOROUGH_PER_OBJECT = 2000
SELF_JUDGED_SHARE = 0.2  # of the least number, for a model that can itself tell what was missed

SLOWER = "raise solver.effort, or solver.sweep if that is set"


def judge(run: mpp.Run) -> Verdict:
    draws = reading.scalars(run)
    stats = reading.group(run, "sample_stats")
    energy = draws["energy"]
    n_chains, n_draws = energy.shape
    best = int(run.trace.attrs["result_chain"])
    if "converged" in stats:
        return _judge_restarts(energy[:, -1], stats["converged"][:, -1], best)

    count = int(draws["n_objects"][best, -1])
    # A configuration's energy varies by about T for each degree of freedom, in quadrature.
    noise = NOISE_SDS * float(stats["temperature"][best, -1]) * math.sqrt(1 + count)
    chains = {"n_objects": draws["n_objects"][:, -1].tolist(), "energy": energy.min(axis=1).tolist()}
    overlap = math.nan
    results = _chain_results(run)
    if n_chains > 1 and len(results) == n_chains:
        count = len(results[best]["x"])
        matcher = Matcher.of(run)
        chains["overlap"] = [matcher.overlap(results[best], other) for other in results.values()]
        overlap = float(np.delete(chains["overlap"], best).mean())

    proposals = _proposals(run)
    is_thorough = proposals >= THOROUGH_PER_OBJECT * count and overlap >= LEAST_OVERLAP
    findings = [
        _pace(run),
        *_effort(proposals, count, run),
        _levelled(reading.history(run, "energy"), n_draws, noise),
        _same_energy(energy.mean(axis=1), best, noise, is_thorough),
        *_same_places(overlap, count),
    ]
    if n_chains == 1:
        agreement = "one chain only"
    elif count and overlap > 0:
        agreement = f"and the chains agree on {overlap:.0%} of the result"
    else:
        agreement = "and the chains agree in energy"
    return Verdict(findings, f"the energy levelled off, {agreement}", chains=chains)


def _chain_results(run: mpp.Run) -> dict[int, Mapping[str, np.ndarray]]:
    """The objects of each chain's stored draw that is lowest in energy."""
    energy = reading.group(run, "posterior")["energy"]
    highest_first = sorted(run.configurations(), key=lambda stored: (stored[0], -energy[stored[:2]]))
    return {chain: objects for chain, _, objects in highest_first}


def _pace(run: mpp.Run) -> Remark:
    """Check the mean step in temperature. A logarithmic schedule's first is large, however many follow."""
    temperatures = reading.history(run, "temperature", "sample_stats")[0]
    steps = max(reading.warmup_length(run), 1)
    ratio = (temperatures[0] / temperatures[-1]) ** (1 / steps)
    return search_check("pace", f"a step cools by {ratio:.3g} times (limit {MOST_STEP_RATIO})").doubting(
        ratio > MOST_STEP_RATIO,
        f"it cooled too fast, by {ratio:.3g} times a step",
        "raise solver.steps",
        fails=True,
    )


def _proposals(run: mpp.Run) -> int:
    """How many proposals each chain made while cooling, or 0 if the solver does not say."""
    sweep = run.trace.attrs.get("sweep") or reading.model_entry(run, "solver", {}).get("sweep")
    return int(sweep or 0) * reading.warmup_length(run)


def _effort(proposals: int, count: int, run: mpp.Run) -> Iterator[Remark]:
    """Check the number of proposals, since hurried chains can agree by luck, or all find nothing."""
    if not proposals:
        return
    least: float = LEAST_PROPOSALS + LEAST_PER_OBJECT * count
    shape = reading.image_shape(run)
    if any(remark.name == "coverage" for remark in run.remarks):
        least *= SELF_JUDGED_SHARE
    elif shape and not count:
        least = max(least, min(LEAST_PER_PIXEL * math.prod(shape), ENOUGH_FOR_EMPTY))
    is_unexplained_empty = not count and not run.remarks
    yield (
        search_check("effort", f"{proposals:,} proposals while cooling (limit {least:,.0f})")
        .doubting(
            proposals < least, f"it cooled too fast, in only {proposals:,} proposals", SLOWER, fails=True
        )
        .doubting(is_unexplained_empty, "nothing was found", "if something was expected, raise solver.effort")
    )


def _levelled(history: np.ndarray, draws: int, noise: float) -> Remark:
    """Compare the energy in the first and last quarters of the draws at the final temperature."""
    tail = history[:, -max(draws, 2) :]
    quarter = max(tail.shape[1] // 4, 1)
    early = tail[:, :quarter].mean()
    late = tail[:, -quarter:].mean()
    limit = max(MOST_LATE_FALL * abs(late), noise)
    measured = f"the energy moved {late - early:+.3g} at the final temperature (limit {limit:.3g})"
    problem = "it cooled too fast, and the energy was still falling at the end"
    return search_check("levelled off", measured).doubting(early - late > limit, problem, SLOWER, fails=True)


def _same_energy(energies: np.ndarray, best: int, noise: float, is_thorough: bool) -> Remark:
    """Check that a second chain came near the best one's energy. An unlucky third does not matter."""
    if len(energies) == 1:
        problem = "one chain cannot show that the result is repeatable"
        return search_check("same energy", "one chain").doubting(True, problem, "use --chains 2")
    lowest = energies[best]
    second = np.delete(energies, best).min()
    limit = max(MOST_ENERGY_GAP * abs(lowest), noise)
    measured = f"the next best chain ends {second - lowest:+.3g} from the best (limit {limit:.3g})"
    check = search_check("same energy", measured)
    are_apart = second - lowest > limit
    problem = f"the chains froze at different energies ({lowest:.4g} and {second:.4g})"
    if is_thorough:  # the results are much the same, so the gap is down to a few doubtful objects
        advice = "the report's plot of support shows which objects are in doubt"
        return check.doubting(are_apart, problem, advice)
    return check.doubting(are_apart, f"it cooled too fast, and {problem}", SLOWER, fails=True)


def _same_places(overlap: float, count: int) -> Iterator[Remark]:
    """Check that the other chains found much of the result too."""
    if not count or math.isnan(overlap):
        return
    measured = f"the chains share {overlap:.0%} of the result (limit {LEAST_OVERLAP:.0%})"
    yield search_check("same places", measured).doubting(
        overlap < LEAST_OVERLAP,
        f"the chains share only {overlap:.0%} of their results",
        f"{SLOWER}; if that does not help, lower solver.end, or accept that several answers are as good",
        fails=True,
    )


def _judge_restarts(energies: np.ndarray, converged: np.ndarray, best: int) -> Verdict:
    """Judge a solver that climbs to a fixed point, and says whether it got there."""
    n_chains = len(energies)
    n_close = int((energies - energies[best] <= SAME_OPTIMUM * abs(energies[best])).sum())
    levelled = search_check(
        "levelled off", f"{int(converged.sum())} of {n_chains} at a fixed point"
    ).doubting(
        not converged[best],
        "the best chain stopped before its fixed point",
        "allow it more iterations",
        fails=True,
    )
    measured = f"{n_close} of {n_chains} within {SAME_OPTIMUM:.0%} of the best"
    same_energy = search_check("same energy", measured).doubting(
        n_close == 1, "only one chain reached this optimum", "more --chains may find a better one"
    )
    return Verdict(
        [levelled, same_energy],
        evidence=f"a fixed point, whose energy {n_close} of {n_chains} chains reached",
        chains={"energy": energies.tolist(), "converged": converged.tolist()},
    )
