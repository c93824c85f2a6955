"""The life of one run, whole or in tiles: begun, continued or finished, with or without a folder."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from mppkit.errors import InputError, ModelError
from mppkit.image import Image, Raster, open_raster
from mppkit.runs.checkpoint import Checkpoint, Damaged
from mppkit.runs.driver import drive, resolved, seeded, workers_for
from mppkit.runs.executor import Means
from mppkit.runs.identity import Identity, hashed, prepared_digest
from mppkit.runs.netcdf import load_writers
from mppkit.runs.run import Run, assemble, load
from mppkit.runs.store import FINAL_STATE, MODEL, RESULTS, TILES, TRACE, Store, digest
from mppkit.scale.mosaic import plan_for
from mppkit.scene import Model, Scene

log = logging.getLogger("mppkit")
Source = Image | Raster | None


class Job:
    """A seeded model resolved for its image. `tiled` repeats an earlier choice of whether to use tiles."""

    def __init__(self, model: Model, source: Source, means: Means, tiled: bool = True) -> None:
        self.source, self.means = source, means
        self.plan = plan_for(model, source, means.report) if tiled and source else None
        self.scene = self.plan.scene if self.plan else resolved(Scene(model, source))
        self.digest = self.plan.survey.digest if self.plan else source and self.scene.require_image().digest

    def facts(self) -> dict[str, Any]:
        """What a checkpoint needs to set this job up again, and to know that it is the same."""
        source = self.source
        path = source and source.path and str(source.path.resolve())
        image = source and {
            "path": path,
            "page": source.page,
            "channel": source.channel,
            "digest": self.digest,
        }
        return {
            "kind": "tiles" if self.plan else "chains",
            "image": image,
            "prepared": prepared_digest(self.scene),
        }

    def run(
        self, store: Store | None = None, checkpoint: Checkpoint | None = None, begin: Callable = bool
    ) -> Run:
        """Go on from the checkpoint, keeping it up to date. `begin` is called once the model has compiled."""
        if self.plan:
            from mppkit.scale.mosaic.solving import Mosaic

            begin()
            return Mosaic(self.plan, store.folder / TILES if store else None).solve(self.means)

        def save() -> None:
            if store and checkpoint:
                replace(checkpoint, states=[worker.state() for worker in workers]).write(store.checkpoint)

        with workers_for(self.scene, self.means.threads) as workers:
            for worker, state in zip(workers, checkpoint.states if checkpoint else (), strict=False):
                worker.restore(state)
            begin()
            complete = drive(self.scene, workers, self.means, save)
        save()
        return assemble(self.scene, [worker.record() for worker in workers], complete)


def as_source(image: Any) -> Source:
    return image if image is None or isinstance(image, Image) else open_raster(image)


def inputs_of(identity: Identity, source: Source) -> list[Path]:
    return [*map(Path, identity.files), *([source.path] if source and source.path else [])]


def request_key(identity: Identity, source: Source) -> str:
    """The same for commands that ask for the same run, whatever the seed. An array counts by `Job.digest`."""
    path = source.path if isinstance(source, Raster) else None
    return hashed(identity.key, path and digest(path), source and (source.page, source.channel))


def sample_in(
    store: Store,
    model: Model,
    source: Source,
    means: Means,
    identity: Identity,
    key: str,
    seed: int | None = None,
) -> Run:
    """Begin a run in an entered store or, unless by force, go on with the same one. `seed` is a default."""
    earlier = None if store.force else unfinished(store)
    if earlier and not earlier.answers(key, model.seed):
        earlier = None
    if not earlier and not store.renews:
        store.require_vacant()
    job = Job(seeded(model, earlier.facts["seed"] if earlier else seed), source, means)
    facts = job.facts()
    if earlier and _difference(earlier, facts):
        store.require_vacant()
    return _carry_out(
        job,
        store,
        Checkpoint.of(job.scene.model, identity, key=key, model_key=identity.key, **facts),
        earlier,
    )


def unfinished(store: Store) -> Checkpoint | None:
    try:
        return Checkpoint.read(store.checkpoint) if store.checkpoint.exists() else None
    except Damaged as error:
        with store.checkpoint.open("rb") as file:
            if not b"PK".startswith(file.read(2)):  # not one of ours
                raise InputError(f"{error}: move it, or use --force") from None
        log.warning("%s; starting again.", error)
        store.abandon()
        return None


def resume_in(store: Store, earlier: Checkpoint, image: Any, draws: int | None, means: Means) -> Run:
    (model, identity), known = earlier.model(store.folder), earlier.facts["image"]
    before = getattr(model.solver, "draws", None)
    if extends := draws not in (None, before):
        if before is None or earlier.facts["kind"] == "tiles":
            what = "a run in tiles" if before else f"the solver '{model.solver.type_name}'"
            raise InputError(f"{what} has no draws to extend")
        if draws < before:
            raise InputError(f"the run already has {before} draws; `draws` is the new total")
        model = model.replace(solver=model.solver.replace(draws=draws))
    source = known and (known["path"] if image is None else image)
    if known and source is None:
        raise InputError("the run's image was an array: pass it again")
    if known and not isinstance(source, Image):
        source = open_raster(source, known["page"], known["channel"])
    store.inputs |= {path.resolve() for path in inputs_of(identity, source)}
    job = Job(model, source, means, earlier.facts["kind"] == "tiles")
    if difference := _difference(earlier, facts := job.facts()):
        raise InputError(f"{difference} has changed since the run began")
    if not extends and not store.checkpoint.exists() and (store.folder / TRACE).exists():
        return replace(load(store.folder), scene=job.scene)
    key = None if extends else earlier.facts.get("key")
    return _carry_out(job, store, Checkpoint.of(job.scene.model, identity, key=key, **facts), earlier)


def _difference(earlier: Checkpoint, facts: dict[str, Any]) -> str | None:
    if facts["image"] and facts["image"]["digest"] != earlier.facts["image"]["digest"]:
        return f"the image {facts['image']['path'] or 'array'}"
    if earlier.facts.get("prepared", facts["prepared"]) != facts["prepared"]:
        return "what the model's own terms prepare"
    return None


def _carry_out(job: Job, store: Store, checkpoint: Checkpoint, earlier: Checkpoint | None) -> Run:
    model_file = store.folder / MODEL
    same_model = model_file.is_file() and model_file.read_bytes() == checkpoint.facts["model"].encode()
    store.require_replaceable([name for name in (*RESULTS, FINAL_STATE) if name != MODEL or not same_model])
    checkpoint, begun = replace(checkpoint, states=earlier.states if earlier else ()), []

    def begin() -> None:
        if not earlier:
            store.abandon()
            begun.append(True)
            checkpoint.write(store.checkpoint)
        elif job.plan:
            checkpoint.write(store.checkpoint)
        load_writers()

    try:
        run = job.run(store, checkpoint, begin)
    except ModelError:
        if begun:
            store.abandon()  # the model is at fault, so there is nothing to resume
        raise
    # An interrupted run shows what it has, but never in place of finished results.
    if run.complete or not (store.final_state.exists() or _has_results(store)):
        store.publish(run.write, run.complete)
    if run.complete:
        store.abandon()
    return run


def _has_results(store: Store) -> bool:
    return (store.folder / TRACE).exists() and load(store.folder).complete
