"""The verdict on a run that cools. It is a search, not a sample, so R-hat has no part in it."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.diagnostics import reading
from mppkit.diagnostics.findings import Finding, Verdict
from mppkit.diagnostics.matching import Matcher

MOST_LATE_FALL = 0.025
SAME_OPTIMUM = 0.01
MOST_ENERGY_GAP = 0.12
LEAST_OVERLAP = 0.6
HURRIED, HURRIED_PER_OBJECT, HURRIED_PER_PIXEL = 4000, 100, 0.5  # proposals
ENOUGH_FOR_NOTHING = 50_000  # births that follow the data need not visit all of a large image
SELF_JUDGED = 0.2
THOROUGH_PER_OBJECT = 2000
MOST_STEP_RATIO = 1.3
NOISE_SDS = 4.0
SLOWER = "raise solver.effort, or solver.sweep if that is set"


def judge(run: mpp.Run) -> Verdict:
    draws, stats = reading.scalars(run), reading.group(run, "sample_stats")
    energy, best = draws["energy"], int(run.trace.attrs["result_chain"])
    if "converged" in stats:
        return _judge_restarts(energy[:, -1], stats["converged"][:, -1], best)
    temperature = float(stats["temperature"][best, -1])
    # A configuration's energy varies by about T for each degree of freedom, in quadrature.
    noise = NOISE_SDS * temperature * math.sqrt(1 + draws["n_objects"][best, -1])
    chains: dict[str, Any] = {"n_objects": draws["n_objects"][:, -1], "energy": energy.min(axis=1)}
    count, overlap = int(draws["n_objects"][best, -1]), math.nan
    if len(results := _chain_results(run)) == len(energy) > 1:
        matcher, count = Matcher.of(run), len(results[best]["x"])
        chains["overlap"] = [matcher.overlap(results[best], other) for other in results.values()]
        overlap = float(np.delete(chains["overlap"], best).mean())
    proposals = _proposals(run)
    thorough = proposals >= THOROUGH_PER_OBJECT * count and overlap >= LEAST_OVERLAP
    findings = [
        _pace(run),
        *_effort(proposals, count, run),
        _levelled(reading.history(run, "energy"), energy.shape[1], noise),
        _as_deep(energy.mean(axis=1), best, noise, thorough),
        *_same_places(overlap, count),
    ]
    shared = f"on {overlap:.0%} of the result" if count and overlap > 0 else "in energy"
    evidence = "the energy levelled off, " + (
        f"and the chains agree {shared}" if len(energy) > 1 else "one chain only"
    )
    return Verdict(findings, evidence, chains=chains)


def _chain_results(run: mpp.Run) -> dict[int, Mapping[str, np.ndarray]]:
    """Each chain's stored draw that is lowest in energy."""
    energy = reading.group(run, "posterior")["energy"]
    highest_first = sorted(run.configurations(), key=lambda stored: (stored[0], -energy[stored[:2]]))
    return {chain: objects for chain, _, objects in highest_first}


def _pace(run: mpp.Run) -> Finding:
    temperatures = reading.history(run, "temperature", "sample_stats")
    # The mean step: a logarithmic schedule opens with a large one however many follow.
    ratio = (temperatures[0, 0] / temperatures[0, -1]) ** (1 / max(reading.warmup_length(run), 1))
    return Finding("pace", f"a step cools by {ratio:.3g} times (limit {MOST_STEP_RATIO})").failing_if(
        ratio > MOST_STEP_RATIO, f"it cooled too fast, by {ratio:.3g} times a step", "raise solver.steps"
    )


def _proposals(run: mpp.Run) -> int:
    """How many each chain made while cooling, or 0 if the solver does not say."""
    sweep = run.trace.attrs.get("sweep") or (reading.model_entry(run, "solver") or {}).get("sweep")
    return int(sweep or 0) * reading.warmup_length(run)


def _effort(proposals: int, count: int, run: mpp.Run) -> Iterator[Finding]:
    """Hurried chains can agree by luck, or all find nothing."""
    if not proposals:
        return
    least: float = HURRIED + HURRIED_PER_OBJECT * count
    if any(remark.name == "coverage" for remark in run.remarks):  # the model can tell what was missed
        least *= SELF_JUDGED
    elif (shape := reading.image_shape(run)) and not count:
        least = max(least, min(HURRIED_PER_PIXEL * math.prod(shape), ENOUGH_FOR_NOTHING))
    yield (
        Finding("effort", f"{proposals:,} proposals while cooling (limit {least:,.0f})")
        .failing_if(
            proposals < least,
            f"it cooled too fast, in only {proposals:,} proposals",
            SLOWER,
        )
        .noting_if(
            not count and not run.remarks,
            "nothing was found",
            "if something was expected, raise solver.effort",
        )
    )


def _levelled(history: np.ndarray, draws: int, noise: float) -> Finding:
    """Compares the first and last quarters of the draws at the final temperature."""
    tail = history[:, -max(draws, 2) :]
    quarter = max(tail.shape[1] // 4, 1)
    early, late = tail[:, :quarter].mean(), tail[:, -quarter:].mean()
    limit = max(MOST_LATE_FALL * abs(late), noise)
    measured = f"the energy moved {late - early:+.3g} at the final temperature (limit {limit:.3g})"
    return Finding("levelled off", measured).failing_if(
        early - late > limit, "it cooled too fast, and the energy was still falling at the end", SLOWER
    )


def _as_deep(energies: np.ndarray, best: int, noise: float, thorough: bool) -> Finding:
    """After a thorough search with much the same result, a gap is down to a few doubtful objects."""
    if len(energies) == 1:
        problem = "one chain cannot show that the result is repeatable"
        return Finding("same energy", "one chain", "note", problem, "use --chains 2")
    # The runner-up: a result that a second chain has reached is not made worse by an unlucky third.
    lowest, second = energies[best], np.delete(energies, best).min()
    limit = max(MOST_ENERGY_GAP * abs(lowest), noise)
    measured = f"the next best chain ends {second - lowest:+.3g} from the best (limit {limit:.3g})"
    apart = second - lowest > limit
    problem = f"the chains froze at different energies ({lowest:.4g} and {second:.4g})"
    return (
        Finding("same energy", measured)
        .failing_if(apart and not thorough, f"it cooled too fast, and {problem}", SLOWER)
        .noting_if(apart, problem, "the report's plot of support shows which objects are in doubt")
    )


def _same_places(overlap: float, count: int) -> Iterator[Finding]:
    if count and not math.isnan(overlap):
        measured = f"the chains share {overlap:.0%} of the result (limit {LEAST_OVERLAP:.0%})"
        yield Finding("same places", measured).failing_if(
            overlap < LEAST_OVERLAP,
            f"the chains share only {overlap:.0%} of their results",
            f"{SLOWER}; if that does not help, lower solver.end, or accept that several answers are as good",
        )


def _judge_restarts(energies: np.ndarray, converged: np.ndarray, best: int) -> Verdict:
    """For a solver that climbs to a fixed point, and says whether it got there."""
    close = int((energies - energies[best] <= SAME_OPTIMUM * abs(energies[best])).sum())
    findings = [
        Finding("levelled off", f"{int(converged.sum())} of {len(energies)} at a fixed point").failing_if(
            not converged[best], "the best chain stopped before its fixed point", "allow it more iterations"
        ),
        Finding("same energy", f"{close} of {len(energies)} within {SAME_OPTIMUM:.0%} of the best").noting_if(
            close == 1, "only one chain reached this optimum", "more --chains may find a better one"
        ),
    ]
    evidence = f"a fixed point, whose energy {close} of {len(energies)} chains reached"
    return Verdict(findings, evidence, chains={"energy": energies.tolist(), "converged": converged.tolist()})
