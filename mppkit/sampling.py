"""`sample` and `resume`."""

import dataclasses
import logging
import secrets
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mppkit.common.progress import Report, progress_bar
from mppkit.errors import InputError, ModelError, citing_model, model_at_fault
from mppkit.runs import folder as folders
from mppkit.runs.checkpoint import Checkpoint
from mppkit.runs.driver import drive, workers_for
from mppkit.runs.executor import drive_remotely
from mppkit.runs.run import Run, assemble, load
from mppkit.scale.mosaic import sample_in_tiles
from mppkit.scene import Model, Scene, load_model
from mppkit.solvers import Worker

log = logging.getLogger("mppkit")


def sample(
    model: Model | str | Path,
    image: Any = None,
    *,
    draws: int | None = None,
    tune: int | None = None,
    chains: int | None = None,
    seed: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    output: str | Path | None = None,
    force: bool = False,
    threads: int | None = None,
    client: Any = None,
    progress: bool | Report = True,
) -> Run:
    """Run a model's solver. Ctrl-C returns what there is so far, with `run.complete` false.

    A huge image is annealed tile by tile. There Ctrl-C raises, and calling again with the same `output`
    goes on from the finished tiles.

    Args:
        model: a `Model`, a YAML file or a built-in model's name.
        image: a path, an array, a DataArray or an `Image`.
        draws, tune, chains, seed: replace the model's own. Without any seed, a new one is recorded.
        overrides: further changes to the model, as for `load_model`.
        output: a folder for checkpoints and then the results.
        force: replace results that are already in `output`.
        threads: how many to use. The result does not depend on it.
        client: a `dask.distributed.Client`, to run the chains or tiles on. Nor does it depend on this.
        progress: whether to show a bar, or a function to call with the share that is done.
    """
    given = {"solver.draws": draws, "solver.tune": tune, "chains": chains, "seed": seed}
    changes = {**(overrides or {}), **{path: value for path, value in given.items() if value is not None}}
    loaded, folder = load_model(model, changes), None if output is None else Path(output)
    with citing_model(model):
        if run := sample_in_tiles(loaded, image, folder, force, threads, client, progress):
            return run
        scene = Scene(seeded(loaded), image)
        if folder is None:
            with workers_for(resolved(scene), range(scene.model.chains or 1), threads) as workers:
                return _assemble(scene, workers, _drive(scene, workers, threads, client, progress))
        with folders.claimed(folder, force):
            Checkpoint.of(scene).write(folder / folders.CHECKPOINT)
            return _run_in(folder, scene, (), threads, client, progress)


def resume(
    folder: str | Path,
    image: Any = None,
    *,
    draws: int | None = None,
    threads: int | None = None,
    client: Any = None,
    progress: bool | Report = True,
) -> Run:
    """Finish the run in a folder, exactly as if it had never stopped. This runs the model's plugins.

    Args:
        image: needed only if the run's image has moved, or was an array.
        draws: extends the run to this many draws in all.
    """
    folder = Path(folder)
    paths = [path for name in (folders.CHECKPOINT, folders.FINAL_STATE) if (path := folder / name).is_file()]
    if not paths:
        advice = "; a run in tiles goes on when it is started again" if any(folder.glob(".tiles-*")) else ""
        raise InputError(f"{folder} holds no run to resume{advice}")
    with folders.claimed(folder, force=True):
        checkpoint = Checkpoint.read(paths[0])
        model = checkpoint.model(folder)
        if draws is not None:
            if (before := getattr(model.solver, "draws", None)) is None:
                raise InputError(f"the solver '{model.solver.type_name}' has no draws to extend")
            if draws < before:
                raise InputError(f"the run already has {before} draws; `draws` is the new total")
            model = load_model(model, {"solver.draws": draws})
        return _run_in(
            folder, Scene(model, checkpoint.image(image)), checkpoint.states, threads, client, progress
        )


def seeded(model: Model) -> Model:
    """The model with its seed and its number of chains decided."""
    seed = secrets.randbits(31) if model.seed is None else model.seed
    return model.replace(seed=seed, chains=model.chains or model.solver.default_chains)


def resolved(scene: Scene) -> Scene:
    """Fill in the solver's automatic settings, in place."""
    with model_at_fault():
        scene.model = scene.model.replace(solver=scene.model.solver.for_scene(scene))
    return scene


def _drive(
    scene: Scene,
    workers: Sequence[Worker],
    threads: int | None,
    client: Any,
    progress: bool | Report,
    checkpoint: Callable[[], None] | None = None,
) -> bool:
    with progress_bar(progress, "Sampling") as report:
        if client is None:
            return drive(workers, threads, report, checkpoint)
        return drive_remotely(client, scene, workers, report)


def _assemble(scene: Scene, workers: Sequence[Worker], complete: bool) -> Run:
    run = assemble(scene, [worker.record() for worker in workers], complete)
    if count := run.trace.attrs["n_invalid"]:
        log.warning("%d proposals were refused because a term or kernel gave NaN or an infinite gain.", count)
    if not complete:
        log.warning("Interrupted: the run holds only the draws made so far.")
    return run


def _load_writers() -> None:
    """Import now what writing results needs, which would otherwise be most of the wait after Ctrl-C."""
    import xarray as xr

    from mppkit.runs.netcdf import netcdf_bytes

    netcdf_bytes(xr.DataTree(xr.Dataset({"x": ("x", np.zeros(1)), "y": ("x", np.zeros(1))})))


def _run_in(
    folder: Path,
    scene: Scene,
    states: Sequence[Mapping[str, np.ndarray]],
    threads: int | None,
    client: Any,
    progress: bool | Report,
) -> Run:
    path = folder / folders.CHECKPOINT

    def save_state() -> None:
        dataclasses.replace(checkpoint, states=[worker.state() for worker in workers]).write(path)

    try:
        checkpoint = Checkpoint.of(resolved(scene))
        with workers_for(scene, range(scene.model.chains or 1), threads) as workers:
            for worker, state in zip(workers, states, strict=False):
                worker.restore(state)
            _load_writers()
            complete = _drive(scene, workers, threads, client, progress, save_state)
    except ModelError:
        if not states:
            path.unlink(missing_ok=True)  # the model is at fault, so there is nothing to resume
        raise
    save_state()
    run = _assemble(scene, workers, complete)
    workers.clear()  # their memory is free before the files are written
    # An interrupted run shows what it has, but never in place of finished results.
    if complete or not (folder / "trace.nc").exists() or not load(folder).complete:
        with folders.staged(folder, force=True) as staging:
            run.write(staging)
    if complete:
        folders.finish(folder)
    return run
