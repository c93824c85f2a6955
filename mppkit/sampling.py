"""`sample` and `resume`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mppkit.common.progress import Report, progress_bar
from mppkit.errors import InputError, citing_model
from mppkit.runs.checkpoint import Checkpoint
from mppkit.runs.driver import seeded
from mppkit.runs.executor import Resources
from mppkit.runs.identity import Identity
from mppkit.runs.run import Run
from mppkit.runs.store import CHECKPOINT, FINAL_STATE, SUMMARY, Store
from mppkit.scale.batch import Describe, resume_batch
from mppkit.scale.one_image import Job, resume_in
from mppkit.scene import Model, load_model
from mppkit.scene.sources import with_columns


def sample(
    model: Model | str | Path,
    image: Any = None,
    *,
    draws: int | None = None,
    tune: int | None = None,
    chains: int | None = None,
    seed: int | None = None,
    log_likelihood: bool | None = None,
    predictions: bool | None = None,
    columns: Mapping[str, str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    output: str | Path | None = None,
    force: bool = False,
    threads: int | None = None,
    client: Any = None,
    progress: bool | Report = True,
) -> Run:
    """Run a model's solver. Ctrl-C returns what there is so far, with `run.complete` false.

    A huge image is solved tile by tile, and a movie in blocks of frames. There Ctrl-C raises.

    Args:
        model: a `Model`, a YAML file or a built-in model's name.
        image: a path, an array, a DataArray or an `Image`. An observation may take a table instead, and
            several take a mapping from their names.
        draws, tune, chains, seed: replace the model's own. Without any seed, a new one is recorded.
        log_likelihood: whether to store that of each observed value, as `arviz.loo` needs.
        predictions: whether to store new data drawn from the model. By default, unless the data are large.
        columns: the table's heading for a column that the model reads, as in `{"y": "velocity"}`.
        overrides: further changes to the model, as for `load_model`.
        output: a folder for checkpoints and then the results. If this very run was stopped there, it goes on.
        force: start afresh, and replace results that are already in `output`.
        threads: how many to use. The result does not depend on it.
        client: a `dask.distributed.Client`, to run the chains or tiles on. Nor does it depend on this.
        progress: whether to show a bar, or a function to call with the share that is done.
    """
    given = {"solver.draws": draws, "solver.tune": tune, "chains": chains, "seed": seed}
    given["solver.log_likelihood"] = log_likelihood or None
    given["solver.predictions"] = predictions
    changes = {**(overrides or {}), **{path: value for path, value in given.items() if value is not None}}
    loaded = with_columns(load_model(model, changes), columns or {})
    with citing_model(model), progress_bar(progress, "Sampling") as report:
        job = Job(loaded if output is not None else seeded(loaded), image, Resources(threads, client, report))
        if output is None:
            return job.run()
        with Store(output, force, [*loaded.sources(), *job.inputs]) as store:
            return job.begin_in(store, Identity.of(loaded))


def resume(
    folder: str | Path,
    image: Any = None,
    *,
    draws: int | None = None,
    predictions: bool = False,
    force: bool = False,
    describe: Describe | None = None,
    threads: int | None = None,
    client: Any = None,
    progress: bool | Report = True,
) -> Any:
    """Finish the work in a folder, exactly as if it had never stopped. This runs the model's plugins.

    Returns the `Run`, or the summary of a batch. Finished results are left as they are.

    Args:
        image: needed only if the run's image has moved, or was an array.
        draws: extends the run to this many draws in all.
        predictions: adds those that a run on large data left out, with no further sampling.
        force: also replace files that were edited, or that no run wrote.
        describe: for a batch, as in `sample_batch`.
    """
    folder = Path(folder)
    if not any((folder / name).is_file() for name in (CHECKPOINT, FINAL_STATE, SUMMARY)):
        raise InputError(f"{folder} holds no run to resume")
    with Store(folder, force) as store, progress_bar(progress, "Sampling") as report:
        path = next(filter(Path.is_file, [store.checkpoint, store.final_state]), None)
        earlier, resources = Checkpoint.read(path) if path else None, Resources(threads, client, report)
        if earlier and earlier.facts["kind"] != "batch":
            return resume_in(store, earlier, image, draws, predictions, resources)
        if draws is not None or image is not None or predictions:
            raise InputError(f"{folder} holds a batch: `draws`, `image` and `predictions` are for one run")
        return resume_batch(store, earlier, describe, resources)
