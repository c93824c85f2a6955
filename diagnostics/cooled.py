"""The verdict on a run that cools. It is a search, not a sample, so R-hat has no part in it."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.diagnostics import reading
from mppkit.diagnostics.findings import Finding, Verdict
from mppkit.diagnostics.matching import Matcher

MOST_LATE_FALL = 0.01
MOST_ENERGY_GAP = 0.10
LEAST_OVERLAP = 0.6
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
    findings = [*_pace(run), _levelled(reading.history(run, "energy"), energy.shape[1], noise)]
    chains: dict[str, Any] = {"n_objects": draws["n_objects"][:, -1], "energy": energy.min(axis=1)}
    if len(energy) == 1:
        alone = Finding("agreement", "one chain").noting_if(
            True, "one chain cannot show that the result is repeatable", "use --chains 2"
        )
        return Verdict([*findings, alone], "the energy levelled off, one chain only", chains=chains)
    findings.append(_as_deep(energy.mean(axis=1), best, noise))
    evidence = "the energy levelled off and the chains agree"
    if len(results := chain_results(run)) == len(energy):
        matcher = Matcher.of(run)
        chains["overlap"] = np.array([matcher.overlap(results[best], other) for other in results.values()])
        overlap = float(np.delete(chains["overlap"], best).mean())
        empty = not len(results[best]["x"])
        findings.append(_same_places(overlap, empty))
        evidence += " that there is nothing" if empty else f" on {overlap:.0%} of the result"
    return Verdict(findings, evidence, chains=chains)


def chain_results(run: mpp.Run) -> dict[int, Mapping[str, np.ndarray]]:
    """Each chain's stored draw that is lowest in energy."""
    energy = reading.group(run, "posterior")["energy"]
    highest_first = sorted(run.configurations(), key=lambda stored: (stored[0], -energy[stored[:2]]))
    return {chain: objects for chain, _, objects in highest_first}


def _pace(run: mpp.Run) -> Iterator[Finding]:
    temperatures = reading.history(run, "temperature", "sample_stats")
    ratio = np.nanmax(temperatures[:, :-1] / temperatures[:, 1:], initial=1.0)
    yield Finding("pace", f"one step cools by up to {ratio:.3g} times (limit {MOST_STEP_RATIO})").failing_if(
        ratio > MOST_STEP_RATIO,
        f"it cooled too fast, by {ratio:.3g} times in one step",
        "raise solver.steps",
    )


def _levelled(history: np.ndarray, draws: int, noise: float) -> Finding:
    """Compares the first and last quarters of the draws at the final temperature."""
    tail = history[:, -max(draws, 2) :]
    quarter = max(tail.shape[1] // 4, 1)
    early, late = np.nanmean(tail[:, :quarter]), tail[:, -quarter:].mean()
    fall, limit = early - late, max(MOST_LATE_FALL * abs(late), noise)
    return Finding(
        "levelled off", f"the energy fell by {fall:.3g} at the final temperature (limit {limit:.3g})"
    ).failing_if(fall > limit, "it cooled too fast, and the energy was still falling at the end", SLOWER)


def _as_deep(energies: np.ndarray, best: int, noise: float) -> Finding:
    gap = np.median(np.delete(energies, best)) - energies[best]
    limit = max(MOST_ENERGY_GAP * abs(energies[best]), noise)
    return Finding("same energy", f"the other chains end {gap:.3g} higher (limit {limit:.3g})").failing_if(
        gap > limit,
        f"it cooled too fast, and the chains froze at different energies ({energies[best]:.4g} and "
        f"{energies[best] + gap:.4g})",
        SLOWER,
    )


def _same_places(overlap: float, empty: bool) -> Finding:
    return (
        Finding("same places", f"the chains share {overlap:.0%} of the result (limit {LEAST_OVERLAP:.0%})")
        .failing_if(
            overlap < LEAST_OVERLAP and not empty,
            f"the chains share only {overlap:.0%} of their results",
            f"{SLOWER}; if that does not help, the model has several equally good answers",
        )
        .noting_if(empty, "nothing was found", "if something was expected, raise solver.effort")
    )


def _judge_restarts(energies: np.ndarray, converged: np.ndarray, best: int) -> Verdict:
    """For a solver that climbs to a fixed point, and says whether it got there."""
    close = int((energies - energies[best] <= MOST_LATE_FALL * abs(energies[best])).sum())
    findings = [
        Finding("levelled off", f"{int(converged.sum())} of {len(energies)} at a fixed point").failing_if(
            not converged[best], "the best chain stopped before its fixed point", "allow it more iterations"
        ),
        Finding(
            "same energy", f"{close} of {len(energies)} within {MOST_LATE_FALL:.0%} of the best"
        ).noting_if(close == 1, "only one chain reached this optimum", "more --chains may find a better one"),
    ]
    evidence = f"a fixed point, whose energy {close} of {len(energies)} chains reached"
    return Verdict(findings, evidence, chains={"energy": energies.tolist(), "converged": converged.tolist()})
