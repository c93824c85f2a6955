"""The verdict on a run that samples."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

import mppkit as mpp
from mppkit.common.convergence import (
    MOST_R_HAT,
    MOST_UNMIXED,
    TOTALS,
    Mixing,
    MixingRule,
    drift,
    least_ess,
    mixing,
    unmixed_share,
)
from mppkit.diagnostics import reading
from mppkit.diagnostics.findings import Verdict, is_probe, search_check
from mppkit.diagnostics.inferred import on_parameters, on_residuals
from mppkit.parts import Remark

FEWEST_DRAWS = 20
IDEAL_R_HAT = 1.01
IDEAL_ESS = 400
STUCK_R_HAT = 1.2
LEAST_SWAP_RATE = 0.02

Arrays = Mapping[str, np.ndarray]


def judge(run: mpp.Run) -> Verdict:
    draws = reading.scalars(run) | reading.probes(run)
    variables = {name: mixing(values) for name, values in draws.items()}
    chains, length = draws["energy"].shape
    if length < FEWEST_DRAWS:
        too_short = search_check("draws", f"{length} in each chain").doubting(
            True, "there are too few draws to judge", "raise solver.draws to several hundred", fails=True
        )
        return Verdict([too_short], variables=variables)

    stats = reading.group(run, "sample_stats")
    findings = [*_moving(draws, stats), *on_parameters(run), _settled(draws, stats), *_ladder(stats)]
    varying = {name: row for name, row in variables.items() if not math.isnan(row.r_hat)}
    if not varying:
        return Verdict(findings, "every draw is the same", variables)
    on_mixing, evidence = _mixed(run, varying, draws, stats)
    if chains == 1:
        evidence += ", one chain only"
    return Verdict([*findings, *on_mixing, *on_residuals(run)], evidence, variables)


def _mixed(
    run: mpp.Run, variables: Mapping[str, Mixing], draws: Arrays, stats: Arrays
) -> tuple[list[Remark], str]:
    """The checks of R-hat and ESS, and their gist. A catalogue's sources may be judged instead of totals."""
    chains = len(draws["energy"])
    inferred_names = reading.parameters(run) | reading.derived(run)
    inferred = {name: row for name, row in variables.items() if name in inferred_names}
    on_inferred = [_agreeing(inferred, draws, stats), _enough(inferred, chains, stats)] if inferred else []
    on_all = [_agreeing(variables, draws, stats), _enough(variables, chains, stats)]

    worst_r_hat = max(row.r_hat for row in variables.values())
    worst_ess = min(_lesser_ess(row) for row in variables.values())
    extremes = f"R-hat at most {worst_r_hat:.3f}, ESS at least {worst_ess:.0f}"
    unmixed = unmixed_share(run.result.tables.get("catalogue"), chains, draws["n_objects"].mean())
    if not MixingRule(_all_pass(on_all), _all_pass(on_inferred), lambda: unmixed).rests_on_sources:
        return on_all, extremes
    gist = f"{1 - unmixed:.0%} of the catalogue's rows have mixed, though the total count has not"
    return [_sources(unmixed, extremes), *on_inferred], gist


def _all_pass(findings: list[Remark]) -> bool:
    return not any(finding.fails for finding in findings)


def _or_sweep(stats: Arrays) -> str:
    """The second way to make a run longer. A run on observed objects makes no proposals, and lacks it."""
    return " or solver.sweep" if "acceptance" in stats else ""


def _sources(unmixed: float, totals: str) -> Remark:
    measured = (
        f"{1 - unmixed:.0%} pass the limits (at least {1 - MOST_UNMIXED:.0%} must); the totals have {totals}"
    )
    return search_check("sources", measured).doubting(
        True,
        "the count and the energy have not mixed, though the catalogue's rows have",
        "see `ess` and `r_hat` in the catalogue; for the count itself, raise solver.draws",
    )


def _moving(draws: Arrays, stats: Arrays) -> Iterator[Remark]:
    """Check that every chain accepted some move."""
    if "acceptance" not in stats:
        return
    best_rates = stats["acceptance"].mean(axis=1).max(axis=1)
    is_empty = not draws["n_objects"].any()
    yield (
        search_check("moving", f"the best kernel accepts {best_rates.min():.1%} in the slowest chain")
        .doubting(is_empty, "no draw has any object", "if some were expected, look at the energy's weights")
        .doubting(
            not best_rates.all(),
            "a chain accepted no move at all",
            "weaken the energy, raise solver.temperature, or add kernels that make smaller moves",
            fails=True,
        )
    )


def _settled(draws: Arrays, stats: Arrays) -> Remark:
    """Check that the totals had stopped drifting when the warm-up ended."""
    drifts = {name: drift(draws[name]) for name in TOTALS}
    drifting = [name for name in TOTALS if drifts[name].fails]
    name = drifting[0] if drifting else "n_objects"
    shift, limit = drifts[name]
    if name == "n_objects" and shift > 0:
        problem = "the window was still filling up with objects"
    else:
        problem = f"the chains were drifting in {name}"
    measured = f"{name} moved {shift:+.2f} sd from the start (limit {limit:.2f})"
    advice = f"raise solver.tune{_or_sweep(stats)}"
    return search_check("settled", measured).doubting(drifting, problem, advice, fails=True)


def _ladder(stats: Arrays) -> Iterator[Remark]:
    """Check that all neighbouring replicas of a tempered run swap."""
    if "swap_rate" not in stats:
        return
    rate = stats["swap_rate"].mean(axis=1).min()
    hottest = stats["ladder"][:, -1, -1].min()
    yield search_check("ladder", f"swap rates from {rate:.0%}, up to temperature {hottest:.3g}").doubting(
        rate < LEAST_SWAP_RATE,
        "two neighbouring replicas hardly ever swap",
        "raise solver.replicas or solver.tune, or lower solver.hottest",
        fails=True,
    )


def _agreeing(variables: Mapping[str, Mixing], draws: Arrays, stats: Arrays) -> Remark:
    """Check the worst R-hat."""
    name = max(variables, key=lambda name: variables[name].r_hat)
    worst = variables[name].r_hat
    is_one_chain = len(draws[name]) == 1
    is_tempered = "swap_rate" in stats
    check = search_check("agreement", f"R-hat {worst:.3f} for {name} (limit {MOST_R_HAT})")
    figure = f"R-hat {worst:.2f} for {name}"

    if worst > STUCK_R_HAT and not is_one_chain and _each_at_rest(draws[name]):
        problem = "the chains are stuck in different modes"
        counts_agree = "n_objects" not in variables or variables["n_objects"].r_hat <= MOST_R_HAT
        if counts_agree and is_probe(name):
            problem += ", which agree in count and differ in place"
        advice = "use the tempering solver, or add a kernel that jumps"
        if is_tempered:
            advice = "raise solver.replicas"
        return check.doubting(True, f"{problem} ({figure})", advice, fails=True)
    if worst > MOST_R_HAT:
        compared = "the halves of the chain" if is_one_chain else "the chains"
        advice = f"raise solver.draws{_or_sweep(stats)}"
        if not is_tempered:
            advice += ", or use the tempering solver"
        return check.doubting(True, f"{compared} disagree ({figure})", advice, fails=True)
    check = check.doubting(is_one_chain, "one chain cannot reveal a mode that it missed", "use --chains 4")
    return check.doubting(worst > IDEAL_R_HAT, f"R-hat is above {IDEAL_R_HAT}", "draw more for exact figures")


def _each_at_rest(values: np.ndarray) -> bool:
    """Whether most chains, taken alone, look converged. If they do, more draws will not make them agree."""
    drifting = sum(mixing(chain[None]).r_hat > STUCK_R_HAT for chain in values)
    return drifting < len(values) / 2


def _lesser_ess(row: Mixing) -> float:
    return float(np.fmin(row.ess_bulk, row.ess_tail))


def _enough(variables: Mapping[str, Mixing], chains: int, stats: Arrays) -> Remark:
    """Check the smallest ESS."""
    name = min(variables, key=lambda name: _lesser_ess(variables[name]))
    least = _lesser_ess(variables[name])
    limit = least_ess(chains)
    factor = math.ceil(max(IDEAL_ESS, limit) / least)
    advice = f"make solver.draws{_or_sweep(stats)} about {factor} times larger"
    return (
        search_check("precision", f"ESS {least:.0f} for {name} (limit {limit})")
        .doubting(least < limit, f"there are only {least:.0f} effective draws of {name}", advice, fails=True)
        .doubting(least < IDEAL_ESS, f"an ESS under {IDEAL_ESS} is thin for quantiles", advice)
    )
