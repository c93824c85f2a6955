"""`mppkit tune`."""

from pathlib import Path
from typing import Annotated

import typer

import mppkit as mpp
from mppkit.cli._shared import Force, ModelArgument, Settings, Threads, overrides
from mppkit.cli.score import Iou, Tolerance
from mppkit.common.atomic import refuse_inputs
from mppkit.errors import InputError, citing_model

VARY = "A setting or dotted path to fit. By default, numeric settings and the weights of terms."


def tune(
    model: ModelArgument,
    images: Annotated[Path, typer.Argument(help="A folder of images.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")] = Path(
        "tuned.yaml"
    ),
    truth: Annotated[Path | None, typer.Argument(help="Their truth, if it is in another folder.")] = None,
    vary: Annotated[list[str] | None, typer.Option(metavar="KEY[=LOW:HIGH]", help=VARY)] = None,
    evaluations: Annotated[int, typer.Option(min=1, help="Sets of values that each search may try.")] = 40,
    folds: Annotated[int, typer.Option(min=2, help="Folds of the cross-validation.")] = 3,
    seed: Annotated[int, typer.Option(min=0, help="The seed of every run.")] = 0,
    tolerance: Tolerance = None,
    iou: Iou = 0.5,
    settings: Settings = None,
    threads: Threads = None,
    force: Force = False,
) -> None:
    """Fit a model's weights and settings to labelled images, with a cross-validated score."""
    from mppkit import tuning

    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"{output}: should be a file in a folder that exists")
    if output.exists() and not force:
        raise InputError(f"{output} exists; use --force to replace it")
    loaded = mpp.load_model(model, overrides(settings))
    labelled = [*images.glob("*"), *(truth or images).glob("*")]
    refuse_inputs([output], [*loaded.sources(), *loaded.files(), *labelled])
    with citing_model(model):
        result = tuning.tune(
            model,
            images,
            truth,
            vary=dict(map(_with_limits, vary or ())),
            evaluations=evaluations,
            folds=folds,
            seed=seed,
            tolerance=tolerance,
            iou=iou,
            overrides=overrides(settings),
            threads=threads,
        )
    typer.echo(result)
    result.save(output)
    typer.echo(f"The tuned model is in {output}.")


def _with_limits(text: str) -> tuple[str, tuple[float, float] | None]:
    """Parse one value of `--vary` into a key and its limits, if it has any."""
    path, equals, limits = text.partition("=")
    if not equals:
        return path, None
    try:
        low, high = map(float, limits.split(":"))
    except ValueError:
        raise InputError(f"--vary {text}: should be KEY or KEY=LOW:HIGH") from None
    return path, (low, high)
