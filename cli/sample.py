"""`mppkit sample`."""

import time
from pathlib import Path
from typing import Annotated

import typer

import mppkit as mpp
from mppkit.cli._shared import Force, ModelArgument, Settings, Threads, overrides, summarise


def sample(
    model: ModelArgument,
    image: Annotated[Path | None, typer.Argument(help="The image, if the model needs one.")] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the results.")] = Path("out"),
    seed: Annotated[int | None, typer.Option(min=0, help="Default: the model's, else a new one.")] = None,
    chains: Annotated[int | None, typer.Option(min=1, help="Default: 4 for mcmc, 2 for anneal.")] = None,
    settings: Settings = None,
    page: Annotated[int | None, typer.Option(min=0, help="The page of a stack, from 0.")] = None,
    channel: Annotated[int | None, typer.Option(min=0, help="The channel to use, from 0.")] = None,
    threads: Threads = None,
    force: Force = False,
) -> None:
    """Run a model, on an image if it needs one."""
    started = time.perf_counter()
    loaded = mpp.load_model(model, overrides(settings))
    picture = None if image is None else mpp.read_image(image, page, channel)
    run = mpp.sample(loaded, picture, seed=seed, chains=chains, output=output, force=force, threads=threads)
    summarise(run, output, time.perf_counter() - started)
