"""One model on many images."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from mppkit.common.progress import Report, progress_bar
from mppkit.errors import CompileError, InputError, WriteError
from mppkit.image import open_raster
from mppkit.runs import folder as folders
from mppkit.runs.executor import completed
from mppkit.runs.identity import file_key, model_key
from mppkit.runs.run import Run
from mppkit.sampling import resume, sample, seeded
from mppkit.scale.batch import note
from mppkit.scale.batch.names import SUMMARY, folder_names, images_in
from mppkit.scene import Model, load_model

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = "image", "folder", "status", "objects", "seed", "error"

Describe = Callable[[Run, Path], Mapping[str, Any]]


class _Job(NamedTuple):
    image: Path
    page: int | None
    channel: int | None
    folder: Path
    model_key: str
    any_seed: bool
    force: bool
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
    model, output = load_model(model, {**(overrides or {}), **given}), Path(output).absolute()
    paths = images_in([images] if isinstance(images, str | Path) else images)
    places, key, any_seed = (
        [output / name for name in folder_names(paths)],
        model_key(model),
        model.seed is None,
    )
    if any_seed and not force:
        earlier = (facts["seed"] for facts in map(note.read, places) if facts.get("model") == key)
        model = model.replace(seed=next(earlier, None))
    jobs = [
        _Job(path, page, channel, place, key, any_seed, force, describe)
        for path, place in zip(paths, places, strict=True)
    ]
    rows: list[dict[str, Any]] = [
        {"image": str(job.image), "folder": job.folder.name, "status": "waiting"} for job in jobs
    ]
    with folders.claimed(output, force=True), progress_bar(progress, f"{len(jobs)} images") as report:
        _check_summary(output / SUMMARY, force)
        ends = completed(
            _process, seeded(model), jobs, len(jobs), client=client, threads=threads, report=report
        )
        try:
            with contextlib.closing(ends):
                for index, future in ends:
                    rows[index] |= _row(future, jobs[index].image)
        finally:
            summary = _write_summary(rows, output / SUMMARY)
    return summary


def _row(future: Any, image: Path) -> dict[str, Any]:
    try:
        return future.result()
    except (CompileError, WriteError):  # Every other image would fail in the same way.
        raise
    except InputError as error:
        return {"status": "failed", "error": str(error).removeprefix(f"{image}: ")}
    except Exception as error:  # Such as a plugin's bug that this image brings out, or a lack of memory.
        return {"status": "failed", "error": " ".join(f"{type(error).__name__}: {error}".split())}


def _process(model: Model, job: _Job, threads: int, report: Report) -> dict[str, Any]:
    """Safe to run again after being killed at any point."""
    raster = open_raster(job.image, job.page, job.channel)
    facts = {"image": file_key(job.image), "page": job.page, "channel": job.channel, "model": job.model_key}
    known = {} if job.force else note.read(job.folder)
    facts["seed"] = known["seed"] if job.any_seed and facts.items() <= known.items() else model.seed
    ours = facts.items() <= known.items()
    unfinished = (job.folder / folders.CHECKPOINT).exists()
    present = all((job.folder / name).exists() for name in folders.RESULTS if name != "labels.tif")
    if ours and "row" in known and present:
        return {"status": "skipped", **known["row"]}
    try:
        if not ours:
            with folders.claimed(job.folder, job.force):
                (job.folder / folders.CHECKPOINT).unlink(missing_ok=True)
                note.begin(job.folder, facts)
        if ours and unfinished:
            run = resume(job.folder, raster, threads=threads, progress=report)
        else:
            model = model.replace(seed=facts["seed"])
            run = sample(model, raster, output=job.folder, force=True, threads=threads, progress=report)
    except InputError:
        if note.read(job.folder) == facts:
            (job.folder / note.NAME).unlink()
            with contextlib.suppress(OSError):
                job.folder.rmdir()
        raise
    if not run.complete:
        raise KeyboardInterrupt
    row = {
        "objects": len(run.objects),
        "seed": facts["seed"],
        **(job.describe(run, job.folder) if job.describe else {}),
    }
    note.end(job.folder, facts, row)
    return {"status": "done", **row}


def _check_summary(path: Path, force: bool) -> None:
    if path.exists() and not force:
        with folders.writing(path.parent), path.open("rb") as file:
            if not file.readline(200).startswith(",".join(COLUMNS).encode()):
                raise InputError(
                    f"{path} is not from an earlier batch: choose another folder, or use --force"
                )


def _write_summary(rows: list[dict[str, Any]], path: Path) -> "pd.DataFrame":
    import pandas as pd

    from mppkit.tables import write_table

    columns = list(dict.fromkeys([*COLUMNS, *(name for row in rows for name in row)]))
    summary = pd.DataFrame(rows, columns=columns, dtype=object).astype({"objects": "Int64", "seed": "Int64"})
    with folders.writing(path.parent):
        write_table(summary, partial := path.with_name(f".partial-{SUMMARY}"))
        partial.replace(path)
    return summary
