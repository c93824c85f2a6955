"""One model on many images."""

import contextlib
import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from mppkit.common.progress import Report, progress_bar
from mppkit.errors import ClusterError, CompileError, InputError, WriteError
from mppkit.image import open_raster
from mppkit.runs.checkpoint import Checkpoint
from mppkit.runs.driver import seeded
from mppkit.runs.executor import Executor, Means
from mppkit.runs.identity import Identity
from mppkit.runs.run import Run, load
from mppkit.runs.store import CHECKPOINT, FINAL_STATE, RESULTS, SUMMARY, Store
from mppkit.scale.batch_names import folder_names, images_in
from mppkit.scale.one_image import Job, request_key, sample_in, unfinished
from mppkit.scene import Model, load_model

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = "image", "folder", "status", "objects", "seed", "error"
_ROW = ".summary-row.json"

Describe = Callable[[Run, Path], Mapping[str, Any]]


class _Task(NamedTuple):
    image: Path
    store: Store
    facts: Mapping[str, Any]  # the batch's
    identity: Identity
    describe: Describe | None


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
    client: Any = None,
    progress: bool | Report = True,
) -> "pd.DataFrame":
    """Run a model on each image, into `output/<stem>/`, and return the table that summary.csv holds.

    An image that fails gets the status `failed` and does not stop the rest. One that is already finished
    with the same content, model and seed is `skipped`, and one that was interrupted goes on.

    Args:
        images: files, folders and patterns such as `scans/**/*.tif`.
        seed: for every image. Without one, finished images count whatever their seed.
        describe: given each finished run and its folder, returns further columns of numbers or text.
        force: run every image again, replacing its results.
        client: a `dask.distributed.Client` whose workers see `images` and `output` under the same paths.

    The other arguments are those of `sample` and `read_image`.
    """
    given = {name: value for name, value in {"chains": chains, "seed": seed}.items() if value is not None}
    model = load_model(model, {**(overrides or {}), **given})
    paths, identity = images_in([images] if isinstance(images, str | Path) else images), Identity.of(model)
    inputs = [*model.sources(), *map(Path, identity.files), *paths]
    with Store(output, force, inputs) as store, progress_bar(progress, f"{len(paths)} images") as report:
        if not force and (earlier := unfinished(store)) and earlier.facts["kind"] != "batch":
            store.require_vacant()
        places = [store.folder / name for name in folder_names(paths)]
        stored = (
            _stored(place / name) for place in [store.folder, *places] for name in (CHECKPOINT, FINAL_STATE)
        )
        seeds = (run.facts["seed"] for run in stored if run and run.facts.get("model_key") == identity.key)
        facts: dict[str, Any] = {
            "images": list(map(str, paths)),
            "page": page,
            "channel": channel,
            "renews": force,
        }
        facts |= {"kind": "batch", "model_key": identity.key, "any_seed": model.seed is None and not force}
        model = seeded(model, next(seeds, None) if facts["any_seed"] else None)
        store.require_replaceable([SUMMARY])
        store.abandon()
        Checkpoint.of(model, identity, **facts).write(store.checkpoint)
        return _run_all(store, model, facts, identity, describe, Means(threads, client, report))


def resume_batch(
    store: Store, earlier: Checkpoint | None, describe: Describe | None, means: Means
) -> "pd.DataFrame":
    if earlier is None:
        import pandas as pd

        if SUMMARY not in store.written():
            raise InputError(f"{store.folder} holds no run to resume")
        return pd.read_csv(store.folder / SUMMARY, dtype={"objects": "Int64", "seed": "Int64"})
    model, identity = earlier.model(store.folder)
    store.require_replaceable([SUMMARY])
    store.inputs |= {Path(path).resolve() for path in [*identity.files, *earlier.facts["images"]]}
    return _run_all(
        store, model, earlier.facts, identity._replace(key=earlier.facts["model_key"]), describe, means
    )


def _run_all(
    store: Store,
    model: Model,
    facts: Mapping[str, Any],
    identity: Identity,
    describe: Describe | None,
    means: Means,
) -> "pd.DataFrame":
    paths, shared = list(map(Path, facts["images"])), {**facts, "images": None}
    places, inputs = [store.folder.resolve() / name for name in folder_names(paths)], dict[Path, list[Path]]()
    for path in store.inputs:
        inputs.setdefault(path.parent, []).append(path)
    tasks = (
        _Task(path, Store(place, store.force, inputs.get(place, ())), shared, identity, describe)
        for path, place in zip(paths, places, strict=True)
    )
    rows = [
        {"image": str(path), "folder": place.name, "status": "waiting"}
        for path, place in zip(paths, places, strict=True)
    ]
    try:
        with Executor(model, means) as executor:
            for index, future in executor.completed(_process, tasks, len(rows), means.report):
                rows[index] |= _outcome(future, paths[index])
    finally:
        summary = _write_summary(rows, store)
    store.abandon()
    return summary


def _outcome(future: Any, image: Path) -> dict[str, Any]:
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


def _process(model: Model, task: _Task, means: Means) -> dict[str, Any]:
    """Safe to run again after being killed at any point."""
    (image, store, facts, identity, describe), run = task, None
    raster = open_raster(image, facts["page"], facts["channel"])
    key, seed = request_key(identity, raster), None if facts["any_seed"] else model.seed
    with store:
        done = None if store.force else _stored(store.final_state)
        same = False
        if done and done.answers(key, seed):
            model = model.replace(seed=done.facts["seed"])
            same = (
                not done.facts["prepared"]
                or Job(model, raster, means).facts()["prepared"] == done.facts["prepared"]
            )
        store.renews = same or facts["renews"]
        if not (same and all((store.folder / name).exists() for name in store.written().keys() & RESULTS)):
            run = sample_in(store, model.replace(seed=seed), raster, means, identity, key, model.seed)
            if not run.complete:
                raise KeyboardInterrupt
    status = "done" if run else "skipped"
    with contextlib.suppress(OSError, ValueError):
        if not run:
            return {"status": status, **json.loads((store.folder / _ROW).read_bytes())}
    run = run or load(store.folder)
    row = {
        "objects": len(run.objects),
        "seed": run.trace.attrs["seed"],
        **(describe(run, store.folder) if describe else {}),
    }
    Store(store.folder, force=True).add(_ROW, json.dumps(row, default=lambda number: number.item()).encode())
    return {"status": status, **row}


def _write_summary(rows: list[dict[str, Any]], store: Store) -> "pd.DataFrame":
    import pandas as pd

    from mppkit.tables import table_bytes

    columns = list(dict.fromkeys([*COLUMNS, *(name for row in rows for name in row)]))
    summary = pd.DataFrame(rows, columns=columns, dtype=object).astype({"objects": "Int64", "seed": "Int64"})
    store.add(SUMMARY, table_bytes(summary))
    return summary
