"""How `sample` and `resume` end."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import typer

import mppkit as mpp
from mppkit.cli._shared import counted

MOST_SHOWN, MOST_VERDICTS = 12, 3


def describe(run: "mpp.Run", folder: Path, animate: bool, force: bool) -> dict[str, Any]:
    """Write the animation if it is wanted, and give the verdict as columns of a batch's summary."""
    from mppkit.diagnostics import animation, diagnose

    if animate:
        mpp.add_to_run(folder, "animation.gif", animation(run), force)
    verdict = diagnose(run)
    return {"trusted": verdict.trusted, "verdict": verdict.line}


def summarise(outcome: Any, folder: Path, seconds: float, describe: Callable) -> None:
    """The closing lines of a run or a batch. An interrupted one is left to `interruptible`."""
    if not isinstance(outcome, mpp.Run):
        return _summarise_batch(outcome, folder, seconds)
    if not outcome.complete:
        raise KeyboardInterrupt
    sizes, attrs = outcome.trace["posterior"].sizes, outcome.trace.attrs
    objects, chains = counted(len(outcome.objects), "object"), counted(sizes["chain"], "chain")
    typer.echo(f"{objects} in {seconds:.1f} s ({attrs['solver']}, {chains}, seed {attrs['seed']}).")
    if choices := [f"{r.name} {r.measured}" for r in outcome.remarks if r.about == "choice"]:
        typer.echo(f"Read with: {'; '.join(choices)}.")
    for line in _posterior(outcome):
        typer.echo(line)
    typer.echo(f"Results are in {folder}; see {folder / 'overlay.png'}.")
    row = describe(outcome, folder)
    typer.echo(row["verdict"] + f" For more: mppkit diagnose {folder}" * (not row["trusted"]))


def _posterior(run: "mpp.Run") -> Iterator[str]:
    from mppkit.diagnostics import reading

    if "catalogue" in run.result.tables:
        likely, counts = int((run.catalogue["probability"] > 0.5).sum()), reading.scalars(run)["n_objects"]
        yield f"Catalogue: {likely} of probability above 0.5. The count is {_estimate(counts)}."
    named = reading.parameters(run) | reading.derived(run)
    if shown := [f"{name} = {_estimate(values)}" for name, values in named.items()]:
        more = f", and {len(shown) - MOST_SHOWN} more" * (len(shown) > MOST_SHOWN)
        yield f"Posterior: {', '.join(shown[:MOST_SHOWN])}{more}."


def _estimate(draws: Any) -> str:
    """The mean and the standard deviation, to the latter's second digit."""
    mean, sd = draws.mean(), draws.std()
    if not math.isfinite(sd):
        return "not finite at some draws"
    digits = 2 + (math.floor(math.log10(abs(mean))) - math.floor(math.log10(sd)) if mean and sd else 4)
    return f"{float(f'{mean:.{max(digits, 1)}g}'):.12g} +/- {float(f'{sd:.2g}'):g}"


def _summarise_batch(summary: Any, folder: Path, seconds: float) -> None:
    counts = ", ".join(f"{count} {status}" for status, count in summary["status"].value_counts().items())
    typer.echo(f"Images: {counts}. {summary['objects'].sum()} objects in {seconds:.1f} s.")
    typer.echo(f"Results are in {folder}; see {folder / 'summary.csv'}.")
    for line in _verdicts(summary, folder):
        typer.echo(line)
    failed = summary[summary["status"] == "failed"]
    for row in failed.itertuples():
        typer.echo(f"error: {row.image}: {row.error}", err=True)
    if len(failed):
        raise typer.Exit(2)


def _verdicts(summary: Any, folder: Path) -> Iterator[str]:
    """A batch that was run from Python may have none."""
    if "trusted" not in summary or (judged := summary.dropna(subset="trusted")).empty:
        return
    distrusted = judged[~judged["trusted"].astype(bool)]
    if distrusted.empty:
        yield f"Verdicts: {len(judged)} of {len(judged)} can be trusted."
        return
    yield f"Verdicts: do not trust {len(distrusted)} of {len(judged)}."
    for row in distrusted.head(MOST_VERDICTS).itertuples():
        yield f"  {row.folder}: {row.verdict.removeprefix('Verdict: ')}"
    yield f"summary.csv has each verdict. For more: mppkit diagnose {folder / distrusted['folder'].iloc[0]}"
