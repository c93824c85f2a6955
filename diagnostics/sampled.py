"""The verdict on a run that samples."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

import mppkit as mpp
from mppkit.common.convergence import (
    MOST_R_HAT,
    MOST_UNMIXED,
    Mixing,
    MixingRule,
    ess,
    least_ess,
    mixing,
    unmixed_share,
)
from mppkit.diagnostics import reading
from mppkit.diagnostics.findings import Finding, Verdict
from mppkit.diagnostics.inferred import on_parameters, on_residuals

FEWEST_DRAWS = 20
IDEAL_R_HAT, IDEAL_ESS = 1.01, 400
MOST_DRIFT_ERRORS, MOST_DRIFT_SDS = 5.0, 1.5
STUCK_R_HAT = 1.2
LEAST_SWAP_RATE = 0.02


def judge(run: mpp.Run) -> Verdict:
    draws = reading.scalars(run) | reading.probes(run)
    variables = {name: mixing(values) for name, values in draws.items()}
    chains, length = draws["energy"].shape
    if length < FEWEST_DRAWS:
        short = Finding("draws", f"{length} in each chain").failing_if(
            True, "there are too few draws to judge", "raise solver.draws to several hundred"
        )
        return Verdict([short], variables=variables)
    stats = reading.group(run, "sample_stats")
    sweep = " or solver.sweep" * ("acceptance" in stats)  # observed objects make no proposals
    findings = [*_moving(draws, stats), *on_parameters(run), _settled(draws, sweep), *_ladder(stats)]
    varying = {name: row for name, row in variables.items() if not math.isnan(row.r_hat)}
    if not varying:
        return Verdict(findings, "every draw is the same", variables)

    def on_limits(own: Mapping[str, Mixing]) -> list[Finding]:
        return (
            [_agreeing(own, draws, "swap_rate" in stats, sweep), _enough(own, chains, sweep)] if own else []
        )

    inferred = reading.parameters(run) | reading.derived(run)
    on_inferred = on_limits({name: row for name, row in varying.items() if name in inferred})
    mixed, evidence = on_limits(varying), _extremes(varying)
    unmixed = unmixed_share(run.result.tables.get("catalogue"), chains, draws["n_objects"].mean())
    if MixingRule(_pass(mixed), _pass(on_inferred), lambda: unmixed).rests_on_sources:
        mixed = [_by_rows(unmixed, evidence), *on_inferred]
        evidence = f"{1 - unmixed:.0%} of the sources have mixed"
    alone = ", one chain only" if chains == 1 else ""
    return Verdict([*findings, *mixed, *on_residuals(run)], evidence + alone, variables)


def _pass(findings: list[Finding]) -> bool:
    return all(finding.status != "FAIL" for finding in findings)


def _extremes(variables: Mapping[str, Mixing]) -> str:
    worst, least = max(row.r_hat for row in variables.values()), min(map(_least_ess, variables.values()))
    return f"R-hat at most {worst:.3f}, ESS at least {least:.0f}"


def _by_rows(unmixed: float, totals: str) -> Finding:
    measured = (
        f"{1 - unmixed:.0%} pass the limits (at least {1 - MOST_UNMIXED:.0%} must); the totals have {totals}"
    )
    return Finding("sources", measured).noting_if(
        True,
        "the count and the energy have not mixed, though the sources have",
        "see `ess` and `r_hat` in the catalogue; for the count itself, raise solver.draws",
    )


def _moving(draws: Mapping[str, np.ndarray], stats: Mapping[str, np.ndarray]) -> Iterator[Finding]:
    if "acceptance" not in stats:
        return
    rates = stats["acceptance"].mean(axis=1).max(axis=1)
    empty = not draws["n_objects"].any()
    yield (
        Finding("moving", f"the best kernel accepts {rates.min():.1%} in the slowest chain")
        .failing_if(
            not rates.all() and not empty,
            "a chain accepted no move at all",
            "weaken the energy, raise solver.temperature, or add kernels that make smaller moves",
        )
        .noting_if(empty, "no draw has any object", "if some were expected, look at the energy's weights")
    )


def _settled(draws: Mapping[str, np.ndarray], sweep: str) -> Finding:
    """Geweke's comparison of the start with the last half. Ranks would hide a short, steep start."""
    drifts = {name: _drift(draws[name]) for name in ("n_objects", "energy")}
    name = next((name for name, (shift, limit) in drifts.items() if abs(shift) > limit), "n_objects")
    shift, limit = drifts[name]
    filling = name == "n_objects" and shift > 0
    return Finding("settled", f"{name} moved {shift:+.2f} sd from the start (limit {limit:.2f})").failing_if(
        abs(shift) > limit,
        "the window was still filling up with objects" if filling else f"the chains were drifting in {name}",
        f"raise solver.tune{sweep}",
    )


def _drift(values: np.ndarray) -> tuple[float, float]:
    """The shift in standard deviations and what chance could explain, for the worse of two starts."""
    if not np.ptp(values) > 0:
        return 0.0, MOST_DRIFT_SDS
    length, drifts = values.shape[1], []
    late = values[:, length // 2 :]
    time = np.fmax(late.size / ess(late), 1)
    # A drift that lasts passes for autocorrelation, so the longer start also has a fixed limit.
    for share, most in (0.02, math.inf), (0.1, MOST_DRIFT_SDS):
        early = values[:, : math.ceil(share * length)]
        error = math.sqrt(time / early.size + time / late.size)
        drifts.append(((late.mean() - early.mean()) / values.std(), min(MOST_DRIFT_ERRORS * error, most)))
    return max(drifts, key=lambda drift: abs(drift[0]) / drift[1])


def _ladder(stats: Mapping[str, np.ndarray]) -> Iterator[Finding]:
    if "swap_rate" in stats:
        rate, hottest = stats["swap_rate"].mean(axis=1).min(), stats["ladder"][:, -1, -1].min()
        yield Finding("ladder", f"swap rates from {rate:.0%}, up to temperature {hottest:.3g}").failing_if(
            rate < LEAST_SWAP_RATE,
            "two neighbouring replicas hardly ever swap",
            "raise solver.replicas or solver.tune, or lower solver.hottest",
        )


def _agreeing(
    variables: Mapping[str, Mixing], draws: Mapping[str, np.ndarray], tempered: bool, sweep: str
) -> Finding:
    name = max(variables, key=lambda name: variables[name].r_hat)
    worst, alone = variables[name].r_hat, len(draws[name]) == 1
    counts_agree = "n_objects" not in variables or variables["n_objects"].r_hat <= MOST_R_HAT
    place = ", which agree in count and differ in place" * (counts_agree and name.startswith("probe["))
    shown = f"R-hat {worst:.2f} for {name}"
    return (
        Finding("agreement", f"R-hat {worst:.3f} for {name} (limit {MOST_R_HAT})")
        .failing_if(
            worst > STUCK_R_HAT and not alone and _each_at_rest(draws[name]),
            f"the chains are stuck in different modes{place} ({shown})",
            "raise solver.replicas" if tempered else "use the tempering solver, or add a kernel that jumps",
        )
        .failing_if(
            worst > MOST_R_HAT,
            f"{'the halves of the chain' if alone else 'the chains'} disagree ({shown})",
            f"raise solver.draws{sweep}" + ", or use the tempering solver" * (not tempered),
        )
        .noting_if(alone, "one chain cannot reveal a mode that it missed", "use --chains 4")
        .noting_if(worst > IDEAL_R_HAT, f"R-hat is above {IDEAL_R_HAT}", "draw more for exact figures")
    )


def _each_at_rest(values: np.ndarray) -> bool:
    """Whether most chains, taken alone, look converged: then more draws are not the cure."""
    return sum(mixing(chain[None]).r_hat > STUCK_R_HAT for chain in values) < len(values) / 2


def _least_ess(row: Mixing) -> float:
    return float(np.fmin(row.ess_bulk, row.ess_tail))


def _enough(variables: Mapping[str, Mixing], chains: int, sweep: str) -> Finding:
    name = min(variables, key=lambda name: _least_ess(variables[name]))
    least, limit = _least_ess(variables[name]), least_ess(chains)
    longer = f"make solver.draws{sweep} about {math.ceil(max(IDEAL_ESS, limit) / least)} times larger"
    return (
        Finding("precision", f"ESS {least:.0f} for {name} (limit {limit})")
        .failing_if(least < limit, f"there are only {least:.0f} effective draws of {name}", longer)
        .noting_if(least < IDEAL_ESS, f"an ESS under {IDEAL_ESS} is thin for quantiles", longer)
    )
