"""The life of one run, whole or in tiles: begun, continued or finished, with or without a folder."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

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
    PIECES,
    RESULTS,
    TILES,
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
from mppkit.scene.sources import read
from mppkit.solvers import Mcmc

log = logging.getLogger("mppkit")


class Job:
    """A model and its image or movie. Without `may_tile` it is solved in one piece, whatever its size.

    `name` is the image's in a batch. By default it is the stem of its file.
    """

    def __init__(
        self, model: Model, image: Any, resources: Resources, may_tile: bool = True, name: str | None = None
    ) -> None:
        self.resources, self.may_tile = resources, may_tile
        whole: Any = opened_whole(model, image)
        self.frames = whole if isinstance(whole, Frames) else None
        self.source: Any = self.frames.first if self.frames else whole
        self.model = _with_outputs_for(model, self.source, name)
        self._has_own_outputs = self.model is not model and bool(self.model.outputs)
        self.inputs = list(filter(None, getattr(self.source, "files", [self.source and self.source.path])))

    def key(self, identity: Identity) -> str:
        """The same for commands that ask for the same run, whatever the seed. Arrays count in `facts`."""
        files = [*map(digest, self.inputs if isinstance(self.source, Raster | Data | Datasets) else ())]
        if self._has_own_outputs:  # they may have read files that the model does not name
            files.append(model_text(self.model.replace(seed=None, chains=None)).text)
        return hashed(identity.key, *files, self.source and (self.source.page, self.source.channel))

    @cached_property
    def plan(self) -> Any:
        if self.frames:
            from mppkit.scale.movie.plan import Movie

            return Movie(self.model, self.frames)
        tiles = self.may_tile and self.source and not isinstance(self.source, Data | Datasets)
        return plan_for(self.model, self.source, self.resources.report) if tiles else None

    @property
    def _is_in_pieces(self) -> bool:
        """Whether it samples tiles or frames, each of which completes the model for itself."""
        return bool(self.plan) and self.model.solver.mode == "samples"

    @cached_property
    def scene(self) -> Scene:
        """The resolved model. Settle the seed before asking."""
        return self.plan.scene if self.plan else resolved(Scene(self.model, self.source))

    @cached_property
    def facts(self) -> dict[str, Any]:
        """What a checkpoint needs to set this job up again, and to know that it is the same."""
        facts: dict[str, Any] = {"kind": "tiles" if self.plan else "chains", "image": None}
        if self.frames:
            facts["kind"] = "movie"
        if source := self.source:
            if isinstance(source, Data | Datasets):
                content = source.digest
            elif self.frames:
                content = self.frames.contents.digest
            else:
                content = (
                    self.plan.survey.digest if self.plan else (self.scene.image or self.scene.datasets).digest
                )
            path = _path_of(source)
            facts["image"] = {"path": path, "page": source.page, "channel": source.channel, "digest": content}
            facts["image"]["calibration"] = hashed(source.calibration)
            facts["image"]["header"] = _header_digest(source)
        return facts | {"prepared": prepared_digest(self.scene)}

    def difference(self, earlier: Checkpoint) -> str | None:
        """What has changed that neither a key nor a file's digest shows."""
        image, prepared = self.facts["image"], self.facts["prepared"]
        known = earlier.facts["image"]
        if earlier.facts["format"] < 3 and isinstance(data := self.source, Data):
            if data.headings.keys() & {"error", "exposure"}:
                return "how a table's errors and exposures are read"
            image = image | {"digest": (data.image.digest if data.image else data.values_digest)}
        compared = "digest", "calibration", "header"
        if image and any(image[key] != known.get(key, image[key]) for key in compared):
            what = "input" if isinstance(self.source, Data | Datasets) else "image"
            return f"the {what} {image['path'] or 'array'}"
        return (
            None if earlier.facts.get("prepared", prepared) == prepared else "what the model's terms prepare"
        )

    def run(
        self, states: Sequence[Arrays] = (), folder: Path | None = None, save: Callable = lambda states: None
    ) -> Run:
        """Go on from the chains' states or the saved pieces. `save` is first called once all is compiled."""
        if self.plan:
            from mppkit.scale.mosaic.solving import Mosaic

            save(states)
            if self._is_in_pieces:
                return self.plan.solve(folder and folder / PIECES, self.resources)
            return Mosaic(self.plan, folder and folder / TILES).solve(self.resources)
        return assemble(self.scene, *in_stages(self.scene, states, self.resources, save))

    def begin_in(self, store: Store, identity: Identity, seed: int | None = None) -> Run:
        """Begin in an entered store or, unless by force, go on with the same run. `seed` is a default."""
        key, earlier = self.key(identity), None if store.force else unfinished(store)
        if not (earlier and earlier.answers(key, self.model.seed)):
            earlier = None
            if not store.renews:
                store.require_vacant()
        self.model = seeded(self.model, earlier.facts["seed"] if earlier else seed)
        if earlier and self.difference(earlier):
            store.require_vacant()
        return self.finish_in(store, identity, key, earlier)

    def finish_in(self, store: Store, identity: Identity, key: str | None, earlier: Checkpoint | None) -> Run:
        model = self.plan.model if self._is_in_pieces else self.scene.model
        checkpoint = Checkpoint.of(model, identity, key=key, **self.facts)
        unchanged = (
            digest(store.folder / MODEL) == hashlib.sha256(checkpoint.facts["model"].encode()).hexdigest()
        )
        store.inputs |= {path.resolve() for path in [*self.inputs, *map(Path, identity.files)]}
        tables = [f"{stem}.csv" for output in model.outputs or () for stem in output.table_stems]
        if has_catalogue(self.scene):
            tables.append(CATALOGUE)
        if self.frames:
            tables.append(FRAMES)
        store.require_replaceable(
            [name for name in (*RESULTS, FINAL_STATE, *tables) if name != MODEL or not unchanged]
        )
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
        # An interrupted run shows what it has, but never in place of finished results.
        elif not (
            store.final_state.exists() or (store.folder / TRACE).exists() and load(store.folder).complete
        ):
            store.publish(run.write)
        return run


def _with_outputs_for(model: Model, source: Any, name: str | None) -> Model:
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


def _header_digest(source: Any) -> str | None:
    """Of what a FITS header adds to the pixels."""
    raster = source.as_raster() if isinstance(source, Image) else source
    if not isinstance(raster, Raster):
        return None
    return hashed(raster.gain, raster.saturation, raster.calibration.sky)


def _path_of(source: Any) -> Any:
    """Or that of each data set, by name. None unless they all came from files."""
    if not isinstance(source, Datasets):
        return source.path and str(source.path.resolve())
    paths = {name: _path_of(data) for name, data in source.items() if not data.is_absent}
    return paths if all(paths.values()) else None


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


def _extended(model: Model, earlier: Checkpoint, draws: int | None) -> Model | None:
    """The model for so many draws in all, or None if that is no change."""
    solver: Any = model.solver
    before = getattr(solver, "draws", None)
    in_pieces = {"tiles": "a run in tiles", "movie": "a movie"}.get(earlier.facts["kind"])
    if is_open := getattr(solver, "until_mixed", None) and earlier.states:
        before = max(before or 0, *(len(state["rows"]) - solver.tune for state in earlier.states))
    if draws is None or draws == before:
        return None
    if before is None or in_pieces:
        what = in_pieces or f"the solver '{solver.type_name}'"
        raise InputError(f"{what} has no draws to extend")
    if draws < before:
        raise InputError(f"the run already has {before} draws; `draws` is the new total")
    return model.replace(solver=solver.replace(draws=draws, **{"until_mixed": None} if is_open else {}))


def _predicting(model: Model) -> Model:
    if not (model.signal and isinstance(model.solver, Mcmc)):
        raise InputError("only a run that samples a signal has predictions")
    return model.replace(solver=model.solver.replace(predictions=True))


def resume_in(
    store: Store, earlier: Checkpoint, image: Any, draws: int | None, predictions: bool, resources: Resources
) -> Run:
    (model, identity), known = earlier.model(store.folder), earlier.facts["image"]
    changed = _extended(model, earlier, draws)
    if predictions:
        changed = _predicting(changed or model)
    model = changed or model
    if known and image is None and known["path"] is None:
        raise InputError("the run's image was an array: pass it again")
    if known:
        image = opened_whole(
            model, known["path"] if image is None else image, known["page"], known["channel"]
        )
    job = Job(model, known and image, resources, may_tile=earlier.facts["kind"] == "tiles")
    if difference := job.difference(earlier):
        raise InputError(f"{difference} has changed since the run began")
    if not changed and not store.checkpoint.exists() and (store.folder / TRACE).exists():
        return replace(load(store.folder), scene=job.scene)
    return job.finish_in(store, identity, None if changed else earlier.facts.get("key"), earlier)
