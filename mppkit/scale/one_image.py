"""The life of one run, whole or in tiles: begun, continued or finished, with or without a folder."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mppkit.errors import InputError, ModelError
from mppkit.image import Image, Raster
from mppkit.observations import Data, Datasets
from mppkit.runs.cataloguing import has_catalogue
from mppkit.runs.checkpoint import Arrays, Checkpoint, Damaged
from mppkit.runs.driver import resolved, seeded
from mppkit.runs.executor import Resources
from mppkit.runs.identity import Identity, hashed, prepared_digest
from mppkit.runs.run import Run, assemble, load
from mppkit.runs.stages import in_stages
from mppkit.runs.store import (
    CATALOGUE,
    FINAL_STATE,
    FRAMES,
    MODEL,
    RESULTS,
    TRACE,
    Store,
    digest,
)
from mppkit.scale.batch_names import folder_names
from mppkit.scale.mosaic import plan_for
from mppkit.scale.movie.frames import Frames, opened_whole
from mppkit.scene import Model, Scene
from mppkit.scene.completing import each_of
from mppkit.scene.modelfile import model_text
from mppkit.scene.sources import Opened, read
from mppkit.solvers import Mcmc

if TYPE_CHECKING:
    from mppkit.scale.mosaic.annealing import AnnealedMosaic
    from mppkit.scale.mosaic.sampling import SampledMosaic
    from mppkit.scale.movie.plan import Movie

log = logging.getLogger("mppkit")


class Job:
    """A model and its image, table or movie.

    Args:
        may_tile: if False, the image is solved in one piece, whatever its size.
        name: the image's name in a batch. By default it is the stem of its file.
    """

    def __init__(
        self,
        model: Model,
        image: object,
        resources: Resources,
        may_tile: bool = True,
        name: str | None = None,
    ) -> None:
        self.resources = resources
        self.may_tile = may_tile
        whole = opened_whole(model, image)
        self.frames = whole if isinstance(whole, Frames) else None
        self.source: Opened = whole.first if isinstance(whole, Frames) else whole
        self.model = _with_outputs_for(model, self.source, name)
        self._has_own_outputs = self.model is not model and bool(self.model.outputs)
        self.inputs = _files_of(self.source)

    def key(self, identity: Identity) -> str:
        """A hash that is the same for commands that ask for the same run, whatever the seed.

        The content of an array is not in it: that is compared through `facts`.
        """
        contents = []
        if isinstance(self.source, Raster | Data | Datasets):
            contents = [digest(path) for path in self.inputs]
        if self._has_own_outputs:  # they may have read files that the model does not name
            contents.append(model_text(self.model.replace(seed=None, chains=None)).text)
        return hashed(identity.key, *contents, self.source and (self.source.page, self.source.channel))

    @cached_property
    def plan(self) -> "AnnealedMosaic | SampledMosaic | Movie | None":
        """How the run is cut into pieces, or None if it is solved whole."""
        if self.frames:
            from mppkit.scale.movie.plan import Movie

            return Movie(self.model, self.frames)
        if self.may_tile and isinstance(self.source, Image | Raster):
            return plan_for(self.model, self.source, self.resources.report)
        return None

    @cached_property
    def scene(self) -> Scene:
        """The resolved model. Settle the seed before asking."""
        return self.plan.scene if self.plan else resolved(Scene(self.model, self.source))

    @cached_property
    def facts(self) -> dict[str, Any]:
        """What a checkpoint needs to set this job up again, and to know that it is the same."""
        if self.frames:
            kind = "movie"
        elif self.plan:
            kind = "tiles"
        else:
            kind = "chains"
        return {"kind": kind, "image": self._source_facts(), "prepared": prepared_digest(self.scene)}

    def _source_facts(self) -> dict[str, Any] | None:
        source = self.source
        if not source:
            return None
        if isinstance(source, Data | Datasets):
            content = source.digest
        elif self.plan:
            content = self.plan.digest
        else:
            content = (self.scene.image or self.scene.datasets).digest
        return {
            "path": _path_of(source),
            "page": source.page,
            "channel": source.channel,
            "digest": content,
            "calibration": hashed(source.calibration),
            "header": _header_digest(source),
        }

    def difference(self, earlier: Checkpoint) -> str | None:
        """What has changed since the checkpoint that neither a key nor a file's digest shows, if anything."""
        image = self.facts["image"]
        if earlier.facts["format"] < 3 and isinstance(self.source, Data):
            data = self.source
            if data.headings.keys() & {"error", "exposure"}:
                return "how a table's errors and exposures are read"
            image = image | {"digest": (data.image.digest if data.image else data.values_digest)}
        known = earlier.facts["image"]
        compared = "digest", "calibration", "header"
        if image and any(key in known and image[key] != known[key] for key in compared):
            what = "input" if isinstance(self.source, Data | Datasets) else "image"
            return f"the {what} {image['path'] or 'array'}"
        if "prepared" in earlier.facts and earlier.facts["prepared"] != self.facts["prepared"]:
            return "what the model's terms prepare"
        return None

    def run(
        self,
        states: Sequence[Arrays] = (),
        folder: Path | None = None,
        save: Callable[[Sequence[Arrays]], None] = lambda states: None,
    ) -> Run:
        """Go on from the chains' states or the saved pieces. `save` is first called once all is compiled."""
        if self.plan:
            save(states)
            saved = folder / self.plan.folder_name if folder else None
            return self.plan.solve(saved, self.resources)
        records, complete = in_stages(self.scene, states, self.resources, save)
        return assemble(self.scene, records, complete)

    def begin_in(self, store: Store, identity: Identity, seed: int | None = None) -> Run:
        """Begin in an entered store or, unless by force, go on with the same run. `seed` is a default."""
        key = self.key(identity)
        earlier = None if store.force else unfinished(store)
        if not (earlier and earlier.answers(key, self.model.seed)):
            earlier = None
            if not store.renews:
                store.require_vacant()
        self.model = seeded(self.model, earlier.facts["seed"] if earlier else seed)
        if earlier and self.difference(earlier):
            store.require_vacant()
        return self.finish_in(store, identity, key, earlier)

    def finish_in(self, store: Store, identity: Identity, key: str | None, earlier: Checkpoint | None) -> Run:
        """Run to the end or to an interruption, with checkpoints, and publish the results in the store."""
        model = self.plan.model if self.plan else self.scene.model
        checkpoint = Checkpoint.of(model, identity, key=key, **self.facts)
        store.inputs |= {path.resolve() for path in [*self.inputs, *map(Path, identity.files)]}
        files = self._result_files(model)
        if digest(store.folder / MODEL) == hashlib.sha256(checkpoint.facts["model"].encode()).hexdigest():
            files = [name for name in files if name != MODEL]  # writing it again changes nothing
        store.require_replaceable(files)
        is_ours = False

        def save(states: Sequence[Arrays]) -> None:
            nonlocal is_ours
            if not (earlier or is_ours):
                store.abandon()
                is_ours = True
            replace(checkpoint, states=states).write(store.checkpoint)

        try:
            run = self.run(earlier.states if earlier else (), store.folder, save)
        except ModelError:
            if is_ours:
                store.abandon()  # the model is at fault, so there is nothing to resume
            raise
        if run.complete:
            store.publish(run.write, finished=True)
            store.abandon()
        elif not _holds_finished_run(store):
            store.publish(run.write)  # An interrupted run shows what it has.
        return run

    def _result_files(self, model: Model) -> list[str]:
        """The names of all the files that the run may write."""
        files = [*RESULTS, FINAL_STATE]
        files += [f"{stem}.csv" for output in model.outputs or () for stem in output.table_stems]
        if has_catalogue(self.scene):
            files.append(CATALOGUE)
        if self.frames:
            files.append(FRAMES)
        return files


def _holds_finished_run(store: Store) -> bool:
    if store.final_state.exists():
        return True
    return (store.folder / TRACE).exists() and load(store.folder).complete


def _files_of(source: Opened) -> list[Path]:
    """The files from which the source is read."""
    if source is None:
        return []
    return [path for path in getattr(source, "files", [source.path]) if path]


def _with_outputs_for(model: Model, source: Opened, name: str | None) -> Model:
    """The same model, unless an output depends on which image it is given."""
    if not model.outputs:
        return model
    image = read(model, source)[1] if isinstance(source, Data | Datasets) else source
    if name is None and image is not None and image.path is not None:
        name = folder_names([image.path])[0]
    outputs = each_of([*model.outputs], lambda output: output.for_input(image, name))
    if all(new is old for new, old in zip(outputs, model.outputs, strict=True)):
        return model
    return model.replace(outputs=[output for output in outputs if output is not None])


def _header_digest(source: Opened) -> str | None:
    """A hash of what a FITS header adds to the pixels."""
    raster = source.as_raster() if isinstance(source, Image) else source
    if not isinstance(raster, Raster):
        return None
    return hashed(raster.gain, raster.saturation, raster.calibration.sky)


def _path_of(source: Raster | Image | Data | Datasets) -> str | dict[str, str] | None:
    """The source's file, or each data set's file by name. None unless all came from files."""
    if not isinstance(source, Datasets):
        return str(source.path.resolve()) if source.path else None
    paths = {}
    for name, data in source.items():
        if data.is_absent:
            continue
        if data.path is None:
            return None
        paths[name] = str(data.path.resolve())
    return paths


def unfinished(store: Store) -> Checkpoint | None:
    """The checkpoint of an unfinished run in the store, if there is one. A damaged one is removed."""
    try:
        return Checkpoint.read(store.checkpoint) if store.checkpoint.exists() else None
    except Damaged as error:
        with store.checkpoint.open("rb") as file:
            if not b"PK".startswith(file.read(2)):  # not one of ours
                raise InputError(f"{error}: move it, or use --force") from None
        log.warning("%s; starting again.", error)
        store.abandon()
        return None


def _extended(model: Model, earlier: Checkpoint, draws: int | None) -> Model | None:
    """The model for so many draws in all, or None if that is no change."""
    solver: Any = model.solver
    before = getattr(solver, "draws", None)
    in_pieces = {"tiles": "a run in tiles", "movie": "a movie"}.get(earlier.facts["kind"])
    is_open_ended = getattr(solver, "until_mixed", None) and earlier.states
    if is_open_ended:
        before = max(before or 0, *(len(state["rows"]) - solver.tune for state in earlier.states))
    if draws is None or draws == before:
        return None
    if before is None or in_pieces:
        what = in_pieces or f"the solver '{solver.type_name}'"
        raise InputError(f"{what} has no draws to extend")
    if draws < before:
        raise InputError(f"the run already has {before} draws; `draws` is the new total")
    if is_open_ended:
        return model.replace(solver=solver.replace(draws=draws, until_mixed=None))
    return model.replace(solver=solver.replace(draws=draws))


def _predicting(model: Model) -> Model:
    if not (model.signal and isinstance(model.solver, Mcmc)):
        raise InputError("only a run that samples a signal has predictions")
    return model.replace(solver=model.solver.replace(predictions=True))


def resume_in(
    store: Store,
    earlier: Checkpoint,
    image: object,
    draws: int | None,
    predictions: bool,
    resources: Resources,
) -> Run:
    """Go on with a stored run, perhaps to more draws or with predictions. `image` replaces its file."""
    model, identity = earlier.model(store.folder)
    changed = _extended(model, earlier, draws)
    if predictions:
        changed = _predicting(changed or model)
    model = changed or model
    known = earlier.facts["image"]
    source = None
    if known:
        given = known["path"] if image is None else image
        if given is None:
            raise InputError("the run's image was an array: pass it again")
        source = opened_whole(model, given, known["page"], known["channel"])
    job = Job(model, source, resources, may_tile=earlier.facts["kind"] == "tiles")
    if difference := job.difference(earlier):
        raise InputError(f"{difference} has changed since the run began")
    if not changed and not store.checkpoint.exists() and (store.folder / TRACE).exists():
        return replace(load(store.folder), scene=job.scene)
    return job.finish_in(store, identity, None if changed else earlier.facts.get("key"), earlier)
