"""What `sample` and `resume` print when they end."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import typer

import mppkit as mpp

if TYPE_CHECKING:
    import pandas as pd

MOST_ESTIMATES = 12
MOST_VERDICTS = 3

Describe = Callable[["mpp.Run", Path], dict[str, object]]


def describe(run: mpp.Run, folder: Path, animate: bool, force: bool) -> dict[str, object]:
    """Write the animation if it is wanted, and give the verdict as columns of a batch's summary."""
    from mppkit.diagnostics import animation, diagnose

    if animate:
        mpp.add_to_run(folder, "animation.gif", animation(run), force)
    verdict = diagnose(run)
    return {"trusted": verdict.trusted, "verdict": verdict.line}


def summarise(outcome: mpp.Run | pd.DataFrame, folder: Path, seconds: float, describe: Describe) -> None:
    """Print the closing lines of a run, or of a batch from its table of images."""
    if not isinstance(outcome, mpp.Run):
        _summarise_batch(outcome, folder, seconds)
    elif outcome.complete:
        _summarise_run(outcome, folder, seconds, describe)
    else:
        raise KeyboardInterrupt  # `interruptible` says how to go on


def _summarise_run(run: mpp.Run, folder: Path, seconds: float, describe: Describe) -> None:
    """Print the answer first: the count, and then the parameters."""
    from mppkit.diagnostics import reading
    from mppkit.diagnostics.headline import count_in_words, counted, mean_and_sd

    attrs = run.trace.attrs
    chains = counted(run.trace["posterior"].sizes["chain"], "chain")
    typer.echo(f"{count_in_words(run)} ({attrs['solver']}, {chains}, seed {attrs['seed']}, {seconds:.1f} s).")

    inferred = reading.parameters(run) | reading.derived(run)
    estimates = [f"{name} = {mean_and_sd(draws)}" for name, draws in inferred.items()]
    if len(estimates) > MOST_ESTIMATES:
        estimates[MOST_ESTIMATES:] = [f"and {len(estimates) - MOST_ESTIMATES} more"]
    if estimates:
        typer.echo(f"Posterior: {', '.join(estimates)}.")

    choices = [f"{remark.name} {remark.measured}" for remark in run.remarks if remark.about == "choice"]
    if choices:
        typer.echo(f"Read with: {'; '.join(choices)}.")
    typer.echo(f"Results are in {folder}; see {folder / 'overlay.png'}.")

    row = describe(run, folder)
    if row["trusted"]:
        typer.echo(row["verdict"])
    else:
        typer.echo(f"{row['verdict']} For more: mppkit diagnose {folder}")


def _summarise_batch(summary: pd.DataFrame, folder: Path, seconds: float) -> None:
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


def _verdicts(summary: pd.DataFrame, folder: Path) -> Iterator[str]:
    """The lines on a batch's verdicts. One that was begun from Python may have none."""
    if "trusted" not in summary:
        return
    judged = summary.dropna(subset="trusted")
    if judged.empty:
        return
    distrusted = judged[~judged["trusted"].astype(bool)]
    if distrusted.empty:
        yield f"Verdicts: {len(judged)} of {len(judged)} can be trusted."
        return
    yield f"Verdicts: do not trust {len(distrusted)} of {len(judged)}."
    for row in distrusted.head(MOST_VERDICTS).itertuples():
        yield f"  {row.folder}: {str(row.verdict).removeprefix('Verdict: ')}"
    yield f"summary.csv has each verdict. For more: mppkit diagnose {folder / distrusted['folder'].iloc[0]}"
