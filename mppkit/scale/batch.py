"""One model on many images."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from mppkit.common.progress import Report, progress_bar
from mppkit.errors import ClusterError, CompileError, InputError, WriteError
from mppkit.observations.queries import expects_table
from mppkit.outputs.cells import CELLS, CellCounts
from mppkit.runs.checkpoint import Checkpoint
from mppkit.runs.driver import seeded
from mppkit.runs.executor import Executor, Resources
from mppkit.runs.identity import Identity
from mppkit.runs.run import Run, load
from mppkit.runs.store import CATALOGUE, CHECKPOINT, FINAL_STATE, RESULTS, SUMMARY, TRACE, Store
from mppkit.scale.batch_names import folder_names, images_in
from mppkit.scale.movie.frames import opened_whole
from mppkit.scale.one_image import Job, unfinished
from mppkit.scene import Model, load_model

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client

COLUMNS = "image", "folder", "status", "objects", "seed", "error"
_ROW = ".summary-row.json"

Describe = Callable[[Run, Path], Mapping[str, Any]]


class _Batch(NamedTuple):
    """What all the images of a batch share.

    Attributes:
        any_seed: whether a finished image counts whatever its seed.
        renews: whether unedited results may be replaced. It outlasts `force` when the batch is resumed.
    """

    identity: Identity
    describe: Describe | None
    page: int | None
    channel: int | None
    any_seed: bool
    renews: bool

    @property
    def options(self) -> tuple[int | None, int | None, bool, bool]:
        """The fields that a checkpoint stores, in their order."""
        return self.page, self.channel, self.any_seed, self.renews


class _Task(NamedTuple):
    """One image of a batch, and the store of its own folder."""

    batch: _Batch
    path: Path
    store: Store


def sample_batch(
    model: Model | str | Path,
    images: str | Path | Iterable[str | Path],
    output: str | Path,
    *,
    chains: int | None = None,
    seed: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    page: int | None = None,
    channel: int | None = None,
    describe: Describe | None = None,
    force: bool = False,
    threads: int | None = None,
    client: "Client | None" = None,
    progress: bool | Report = True,
) -> "pd.DataFrame":
    """Run a model on many images, each into a folder of its own.

    An image that fails gets the status `failed` and does not stop the rest. One that is already finished
    with the same content, model and seed is `skipped`, and one that was interrupted goes on. If the model
    samples, a movie counts as one image, and catalogue.csv has the rows of all the catalogues.

    Args:
        model: A `Model`, the name of a built-in one, or the path of a model file.
        images: Files, folders and patterns such as `scans/**/*.tif`.
        output: The folder for summary.csv. Each image's results go into `output/<stem>/`.
        chains: The number of chains for each image.
        seed: The seed for every image. Without one, finished images count whatever their seed.
        overrides: Changes to the model's settings and keys, as for `sample`.
        page: Which plane of each stack to read, counting from 0.
        channel: Which channel of each image to read, counting from 0.
        describe: Is given each finished run and its folder, and returns further columns of numbers or text.
        force: Run every image again, and replace its results.
        threads: How many threads to use. By default, one for each core.
        client: A Dask client whose workers see `images` and `output` under the same paths.
        progress: Whether to show a progress bar, or a function that is told the share that is done.

    Returns:
        The table that summary.csv holds, with one row for each image.

    Example:
        ```python
        summary = mpp.sample_batch("nuclei", "scans/*.tif", "results", seed=1)
        print(summary[["image", "status", "objects"]])
        ```
    """
    given = {name: value for name, value in {"chains": chains, "seed": seed}.items() if value is not None}
    model = load_model(model, {**(overrides or {}), **given})
    paths = images_in([images] if isinstance(images, str | Path) else images, tables=_takes_tables(model))
    identity = Identity.of(model)
    inputs = [*model.sources(), *map(Path, identity.files), *paths]
    with Store(output, force, inputs) as store, progress_bar(progress, f"{len(paths)} images") as report:
        earlier = None if force else unfinished(store)
        if earlier and earlier.facts["kind"] != "batch":
            store.require_vacant()
        if model.solver.mode == "samples" and (store.folder / TRACE).exists():
            store.require_vacant()  # both would have a catalogue
        any_seed = model.seed is None and not force
        batch = _Batch(identity, describe, page, channel, any_seed, renews=force)
        model = seeded(model, _earlier_seed(store.folder, paths, identity) if any_seed else None)
        store.require_replaceable(_tables(model))
        store.abandon()
        facts = {"kind": "batch", "images": list(map(str, paths)), "options": batch.options}
        Checkpoint.of(model, identity, **facts).write(store.checkpoint)
        return _run_all(store, model, paths, batch, Resources(threads, client, report))


def _earlier_seed(folder: Path, paths: list[Path], identity: Identity) -> int | None:
    """The seed with which the same model was already run in this batch's folders, if it was."""
    for place in [folder, *(folder / name for name in folder_names(paths))]:
        for name in CHECKPOINT, FINAL_STATE:
            run = _stored(place / name)
            if run and run.facts.get("model_key") == identity.key:
                return run.facts["seed"]
    return None


def _takes_tables(model: Model) -> bool:
    return any(expects_table(term, model.dimensions) for term in model.observations)


def resume_batch(
    store: Store, earlier: Checkpoint | None, describe: Describe | None, resources: Resources
) -> "pd.DataFrame":
    """Go on with an interrupted batch. Without a checkpoint, return the summary of the finished one."""
    if earlier is None:
        import pandas as pd

        if SUMMARY not in store.written():
            raise InputError(f"{store.folder} holds no run to resume")
        types = {"folder": "str", "objects": "Int64", "seed": "Int64"}  # a folder may be called 007, or NA
        return pd.read_csv(store.folder / SUMMARY, dtype=types, keep_default_na=False, na_values=[""])
    model, identity = earlier.model(store.folder)
    facts = earlier.facts
    store.require_replaceable(_tables(model))
    batch = _Batch(identity._replace(key=facts["model_key"]), describe, *facts["options"])
    return _run_all(store, model, [*map(Path, facts["images"])], batch, resources)


def _tables(model: Model) -> list[str]:
    return [SUMMARY, *_merged_tables(model)]


def _merged_tables(model: Model) -> list[str]:
    """The files in which a batch has the rows of all its images."""
    names = [CATALOGUE] if model.solver.mode == "samples" else []
    if any(isinstance(output, CellCounts) and output.labels is not None for output in model.outputs or ()):
        names.append(f"{CELLS}.csv")
    return names


def _run_all(
    store: Store, model: Model, paths: list[Path], batch: _Batch, resources: Resources
) -> "pd.DataFrame":
    named = dict(zip(folder_names(paths), paths, strict=True))
    inputs: dict[Path, list[Path]] = defaultdict(list)  # by folder, so that no store overwrites one
    for path in {*store.inputs, *map(Path.resolve, paths)}:
        inputs[path.parent].append(path)
    places = {store.folder.resolve() / name: path for name, path in named.items()}
    tasks = (_Task(batch, path, Store(place, store.force, inputs[place])) for place, path in places.items())
    rows = [{"image": str(path), "folder": name, "status": "waiting"} for name, path in named.items()]
    try:
        with Executor(model, resources) as executor:
            for index, future in executor.completed(_process, tasks, len(rows), resources.report):
                rows[index] |= _outcome(future, paths[index])
    finally:
        summary = _write_summary(rows, store, _merged_tables(model))
    store.abandon()
    return summary


def _process(model: Model, task: _Task, resources: Resources) -> dict[str, Any]:
    """Run one image unless it is done, and return its row. This is safe to repeat after being killed."""
    batch, path, store = task
    source = opened_whole(model, path, batch.page, batch.channel)
    wanted = model.replace(seed=None) if batch.any_seed else model
    job = Job(wanted, source, resources, name=store.folder.name)
    run = None
    with store:
        is_same = _has_run_before(job, store, batch.identity)
        store.renews = is_same or batch.renews
        if not (is_same and _has_all_results(store)):
            run = job.begin_in(store, batch.identity, model.seed)
    if run and not run.complete:
        raise KeyboardInterrupt
    if run or not (store.folder / _ROW).exists():
        _save_row(run or load(store.folder), store, batch.describe)
    return {"status": "done" if run else "skipped", **json.loads((store.folder / _ROW).read_bytes())}


def _has_run_before(job: Job, store: Store, identity: Identity) -> bool:
    """Whether the store holds this very run, finished. The job takes the seed of one that matches."""
    done = None if store.force else _stored(store.final_state)
    if not (done and done.answers(job.key(identity), job.model.seed)):
        return False
    job.model = job.model.replace(seed=done.facts["seed"])
    return not (done.facts["prepared"] and job.difference(done))


def _has_all_results(store: Store) -> bool:
    return all((store.folder / file).exists() for file in store.written().keys() & RESULTS)


def _save_row(run: Run, store: Store, describe: Describe | None) -> None:
    """Keep the image's row of the summary, so that a later batch need not load the run."""
    row = {"objects": run.result.count, "seed": run.trace.attrs["seed"]}
    if describe:
        row |= describe(run, store.folder)
    store.add(_ROW, json.dumps(row, default=lambda number: number.item()).encode())


def _outcome(future: Future, image: Path) -> dict[str, Any]:
    try:
        return future.result()
    except (ClusterError, CompileError, WriteError):  # Every other image would fail in the same way.
        raise
    except InputError as error:
        return {"status": "failed", "error": str(error).removeprefix(f"{image}: ")}
    except Exception as error:  # Such as a plugin's bug that this image brings out, or a lack of memory.
        return {"status": "failed", "error": " ".join(f"{type(error).__name__}: {error}".split())}


def _stored(path: Path) -> Checkpoint | None:
    with contextlib.suppress(InputError):
        return Checkpoint.read(path, facts_only=True)
    return None


def _write_summary(rows: list[dict[str, Any]], store: Store, merged: list[str]) -> "pd.DataFrame":
    import pandas as pd

    from mppkit.tables import table_bytes

    columns = list(dict.fromkeys([*COLUMNS, *(name for row in rows for name in row)]))
    summary = pd.DataFrame(rows, columns=columns, dtype=object).astype({"objects": "Int64", "seed": "Int64"})
    store.add(SUMMARY, table_bytes(summary))
    for file in merged:
        table = _merged_table(store.folder, file, rows)
        if table is not None:
            store.add(file, table_bytes(table, verbatim=table.columns.drop(["image", "frame"])))
    return summary


def _merged_table(folder: Path, file: str, images: list[dict[str, Any]]) -> "pd.DataFrame | None":
    """The rows of all finished images. `frame` counts the pages of a movie, or else the batch's images."""
    import pandas as pd

    from mppkit.scale.pieces import concatenated

    tables = []
    for place, image in enumerate(images):
        path = folder / image["folder"] / file
        if image["status"] in ("done", "skipped") and path.is_file():
            rows = pd.read_csv(path, dtype=str, keep_default_na=False)  # a label may be NA, or 01
            origin = {"image": image["folder"], "frame": rows.pop("frame") if "frame" in rows else place}
            tables.append(pd.concat([pd.DataFrame(origin, rows.index), rows], axis=1))
    return concatenated(tables) if tables else None
