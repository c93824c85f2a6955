"""Running a model, and resuming a run."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mppkit.common.progress import Report, progress_bar
from mppkit.errors import InputError, citing_model
from mppkit.runs.checkpoint import Checkpoint
from mppkit.runs.driver import seeded
from mppkit.runs.executor import Resources
from mppkit.runs.identity import Identity
from mppkit.runs.run import Run
from mppkit.runs.store import CHECKPOINT, FINAL_STATE, SUMMARY, Store
from mppkit.scale.batch import Describe, resume_batch
from mppkit.scale.movie.frames import Frames
from mppkit.scale.one_image import Job, resume_in
from mppkit.scene import Model, load_model
from mppkit.scene.sources import Source, with_columns

if TYPE_CHECKING:
    from dask.distributed import Client


def sample(
    model: Model | str | Path,
    image: Source | Frames = None,
    *,
    draws: int | None = None,
    tune: int | None = None,
    chains: int | None = None,
    seed: int | None = None,
    log_likelihood: bool | None = None,
    predictions: bool | None = None,
    columns: Mapping[str, str] | None = None,
    overrides: Mapping[str, object] | None = None,
    output: str | Path | None = None,
    force: bool = False,
    threads: int | None = None,
    client: "Client | None" = None,
    progress: bool | Report = True,
) -> Run:
    """Run a model on an image, on a table or on no data, with the model's own solver.

    The solver decides whether this samples the posterior or searches for the best configuration. A huge
    image is solved tile by tile, and a movie in blocks of frames.

    Ctrl-C returns what there is so far, with `run.complete` false. For a huge image or a movie it raises
    `KeyboardInterrupt` instead.

    Args:
        model: a `Model`, the path of a YAML file, or the name of a built-in model.
        image: the data: a path, an array, a DataArray or an `Image`. A model with an observation may take
            a table instead. One with several observations takes a mapping from their names to their data.
        draws: the number of draws to keep from each chain. By default it is the model's own.
        tune: the number of draws to discard first, while the moves adapt. By default it is the model's own.
        chains: the number of independent chains. By default it is the model's own, or else its solver's.
        seed: makes the run repeatable. If the model has none either, a new one is drawn and recorded.
        log_likelihood: whether to store the log likelihood of each data point, which `arviz.loo` needs.
        predictions: whether to store posterior predictive draws. By default they are stored unless the
            data are large.
        columns: the table's heading for each column that the model reads, as in `{"y": "velocity"}`.
        overrides: further changes to the model, as for `load_model`.
        output: a folder for checkpoints and then the results. If this very run was stopped there, it
            continues. By default nothing is written.
        force: start afresh, and replace any results that are already in `output`.
        threads: the number of threads to use. The result does not depend on it.
        client: a `dask.distributed.Client` on which to run the chains or tiles. The result does not depend
            on it.
        progress: whether to show a progress bar, or a function to call with the share that is done.

    Returns:
        The `Run`, with its `objects`, its `catalogue` and its `trace` for ArviZ.

    Raises:
        InputError: if the model, the data or an option is at fault.

    Example:
        ```python
        import arviz as az
        import mppkit as mpp

        run = mpp.sample("model.yaml", "image.tif", draws=500, chains=4, seed=1, output="out")
        print(run.objects)
        print(az.summary(run.to_arviz()))
        ```
    """
    options = {
        "solver.draws": draws,
        "solver.tune": tune,
        "chains": chains,
        "seed": seed,
        "solver.log_likelihood": log_likelihood or None,  # not every solver has this key to set to false
        "solver.predictions": predictions,
    }
    changes = dict(overrides or {})
    changes |= {path: value for path, value in options.items() if value is not None}
    loaded = with_columns(load_model(model, changes), columns or {})
    if log_likelihood is False and getattr(loaded.solver, "log_likelihood", None):
        loaded = loaded.replace(solver=loaded.solver.replace(log_likelihood=None))
    with citing_model(model), progress_bar(progress, "Sampling") as report:
        resources = Resources(threads, client, report)
        if output is None:
            return Job(seeded(loaded), image, resources).run()
        job = Job(loaded, image, resources)
        with Store(output, force, [*loaded.sources(), *job.inputs]) as store:
            return job.begin_in(store, Identity.of(loaded))


def resume(
    folder: str | Path,
    image: Source | Frames = None,
    *,
    draws: int | None = None,
    predictions: bool = False,
    force: bool = False,
    describe: Describe | None = None,
    threads: int | None = None,
    client: "Client | None" = None,
    progress: bool | Report = True,
) -> Any:
    """Finish or extend the run in a folder, exactly as if it had never stopped.

    Finished results are left as they are. This runs the model's plugins, so resume only folders that
    you trust.

    Args:
        folder: the `output` of `sample` or `sample_batch`.
        image: the run's data. It is needed only if the file has moved, or if the data were not a file.
        draws: extends the run to this many draws in all.
        predictions: adds the posterior predictive draws that a run on large data left out, with no further
            sampling.
        force: also replace files that were edited, or that no run wrote.
        describe: for a batch, as in `sample_batch`.
        threads: the number of threads to use, as in `sample`.
        client: a `dask.distributed.Client`, as in `sample`.
        progress: whether to show a progress bar, or a function to call with the share that is done.

    Returns:
        The `Run` or, for a batch, its summary as from `sample_batch`.

    Raises:
        InputError: if the folder holds no run, or if the run's data or code have changed.

    Example:
        ```python
        mpp.sample("model.yaml", "image.tif", draws=500, output="out")
        run = mpp.resume("out", draws=2000)  # 1,500 more in each chain
        ```
    """
    folder = Path(folder)
    if not any((folder / name).is_file() for name in (CHECKPOINT, FINAL_STATE, SUMMARY)):
        raise InputError(f"{folder} holds no run to resume")
    with Store(folder, force) as store, progress_bar(progress, "Sampling") as report:
        path = next(filter(Path.is_file, [store.checkpoint, store.final_state]), None)
        earlier = Checkpoint.read(path) if path else None
        resources = Resources(threads, client, report)
        if earlier and earlier.facts["kind"] != "batch":
            return resume_in(store, earlier, image, draws, predictions, resources)
        if draws is not None or image is not None or predictions:
            raise InputError(f"{folder} holds a batch: `draws`, `image` and `predictions` are for one run")
        return resume_batch(store, earlier, describe, resources)
