"""Samples a signal on a large image as overlapping tiles, each with parameters of its own.

A tile keeps what lies in its core. Its margin is two reaches wide, so the core hardly feels the cut.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.recfunctions import repack_fields

from mppkit.common.thinning import evenly
from mppkit.errors import InputError
from mppkit.image import Calibration, Image
from mppkit.image.stretched import read_region
from mppkit.outputs import Result
from mppkit.outputs.catalogue import CATALOGUE
from mppkit.outputs.units import calibrated
from mppkit.runs.cataloguing import outlined
from mppkit.runs.checkpoint import Arrays
from mppkit.runs.drawing import styled
from mppkit.runs.driver import resolved
from mppkit.runs.executor import Resources
from mppkit.runs.predictions import MOST_LIKELIHOODS, SignalPredictions, pixel_likelihoods
from mppkit.runs.run import Run, first_result, with_outputs
from mppkit.runs.stored_draws import stored_draw
from mppkit.scale import pieces
from mppkit.scale.mosaic import layout, seams
from mppkit.scale.mosaic.layout import At, Box
from mppkit.scale.mosaic.survey import Survey
from mppkit.scene import Model, Scene
from mppkit.solvers import Record
from mppkit.solvers.derived_draws import quantities

SEAM_SPREADS = 1.5  # how far apart two tiles may place one object


class Job(NamedTuple):
    """A tile, whose `image` is the `crop`.

    Attributes:
        core: its own pixels, and `owned`, where its own objects lie: also beyond the image's border.
        seam: it reports objects this far beyond that.
        likelihoods: the kept draws at which log likelihoods are wanted.
    """

    image: Image
    core: Box
    crop: Box
    owned: Box
    seam: float
    likelihoods: list[int]
    seed: int


class Patchwork:
    """`model` still has to estimate what it needs in each tile. `scene` is that of a typical one."""

    def __init__(self, model: Model, survey: Survey, side: int) -> None:
        self.survey, self.shape, typical = survey, survey.raster.shape, survey.typical_box
        self.model = model.replace(object=model.object.replace(dimensions=len(self.shape)))
        self.tiles = layout.grid(self.shape, side)
        part = typical & Box.of(typical.start, np.add(typical.start, side))
        self.scene = resolved(Scene(self.model, read_region(survey.raster, *part.slices)))
        self.margin = max(2 * self.scene.reach, 16)
        assert self.scene.model.signal
        self._signal = self.scene.model.signal
        self._seam = SEAM_SPREADS * self._signal.typical_spread(self.scene)
        self._likelihood_draws: list[int] = []
        if getattr(model.solver, "log_likelihood", None):
            room = MOST_LIKELIHOODS // math.prod(self.shape) // (model.chains or 1)
            self._likelihood_draws = evenly(range(pieces.kept_count(self.scene)), max(room, 1))

    def solve(self, saved: Path | None, resources: Resources) -> Run:
        places = [at for at, core in self.tiles.items() if self._has_data(core)]
        totals = pieces.Totals(self.scene)
        tiles: list[Arrays] = []
        shape = self.model.chains or 1, len(self._likelihood_draws), *self.shape
        logs = np.full(shape, np.nan, np.float32)
        for at, outcome in pieces.solved(_sample, self.model, places, self._job, saved, resources):
            totals.add(outcome, self.tiles[at].area)
            tiles.append({key: outcome[key] for key in outcome.keys() & {"drawn", "posterior/n_objects"}})
            if self._likelihood_draws:
                logs[:, :, *self.tiles[at].slices] = outcome["log_likelihood"]
        run = self._joined(totals, tiles)
        if self._likelihood_draws:
            run.trace["log_likelihood"] = pixel_likelihoods(self._signal, logs, self._likelihood_draws)
        return run

    def _has_data(self, core: Box) -> bool:
        valid = self.survey.raster.read(*core.slices)[1]
        return valid is None or bool(valid.any())

    def _job(self, at: At) -> Job:
        core, beyond = self.tiles[at], math.ceil(self._signal.margin)
        crop = core.grown(self.margin, self.shape)
        owned = Box.of(
            np.where(core.start, core.start, -beyond),
            np.where(np.less(core.stop, self.shape), core.stop, np.add(core.stop, beyond)),
        )
        image = read_region(self.survey.raster, *crop.slices)
        return Job(
            image, core, crop, owned, self._seam, self._likelihood_draws, pieces.seed_at(self.model, at)
        )

    def _joined(self, totals: pieces.Totals, tiles: list[Arrays]) -> Run:
        kind, preview = self.scene.model.object, self.survey.preview
        whole = pieces.without_data(self.scene, self.model)
        widening = [-self._signal.margin, self._signal.margin] * len(self.shape)
        bounds = np.add(Box.of([0] * len(self.shape), self.shape).bounds, widening)
        whole.bounds = whole.region = tuple(bounds.tolist())
        tables = {
            stem: seams.once_each(rows, kind.axes, self._seam) for stem, rows in totals.tables().items()
        }
        objects = tables["objects"]
        rows = tables[CATALOGUE].sort_values(["probability", "x"], ascending=[False, True], ignore_index=True)
        draws = list(_joined_draws(tiles)) if self.model.outputs else ()
        result = Result(objects, kind.geometry, kind.outline(objects), tables={CATALOGUE: rows}, draws=draws)
        result = outlined(with_outputs(styled(result, self.scene), whole), self.scene)
        result = calibrated(
            replace(result, objects=kind.record_layout.labelled(result.objects)), preview.calibration
        )
        derived = self._derived(tiles, totals.draws("posterior")) if self.model.derived else {}
        facts = {"image_digest": self.survey.digest, "n_tiles": len(tiles)}
        remarks = totals.remarks("tiles", "run a crop, and see its report")
        return pieces.joined_run(whole, totals.records(derived), result, preview, facts, remarks)

    def _derived(self, tiles: list[Arrays], variables: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Of the objects of all tiles at each draw, and of the parameters' averages."""
        shape, found = variables["energy"].shape, []
        for at, objects in zip(np.ndindex(shape), _joined_draws(tiles), strict=True):
            values = {name: draws[at] for name, draws in variables.items()}
            found.append(quantities(self.model.derived or (), objects, values))
        for name in (name for name in found[0] if len({own[name].shape for own in found}) > 1):
            raise InputError(f"derived '{name}': its shape must stay the same")
        return {
            name: np.array([own[name] for own in found], float).reshape(shape + first.shape)
            for name, first in found[0].items()
        }


def _joined_draws(tiles: list[Arrays]) -> Iterator[np.ndarray]:
    """The objects of all tiles at each draw, chain after chain."""
    by_tile = [np.split(tile["drawn"], np.cumsum(tile["posterior/n_objects"])[:-1]) for tile in tiles]
    return (np.concatenate(pieces) for pieces in zip(*by_tile, strict=True))


def _sample(model: Model, job: Job, resources: Resources) -> Arrays:
    """What the tile owns, in the whole image's coordinates."""
    tile_model = model.replace(seed=job.seed, derived=None, outputs=())
    scene = resolved(Scene(tile_model, replace(job.image, calibration=Calibration())))
    records = pieces.sampled(scene, resources)
    result, kept = first_result(scene, records), pieces.kept_draws(scene, records)

    def in_whole(table: Any) -> Any:
        table = table.copy()
        for axis, shift in zip("xyz", job.crop.corner, strict=False):
            table[axis] += shift
        return table

    drawn = [in_whole(record.configurations[draw]) for record in records for draw in kept]
    drawn = [objects[job.owned.holds(objects)] for objects in drawn]
    tables = {"objects": result.objects, CATALOGUE: result.tables[CATALOGUE]}
    outcome = {
        **pieces.draws_of(scene, records),
        "posterior/n_objects": np.reshape([*map(len, drawn)], (len(records), -1)),
        **pieces.packed_tables({k: seams.near(in_whole(t), job.owned, job.seam) for k, t in tables.items()}),
        **pieces.packed_remarks([pieces.checks(scene, records, result)]),
    }
    if model.derived or model.outputs:
        joined = np.concatenate(drawn)
        outcome["drawn"] = joined if model.derived else repack_fields(joined[[*model.object.axes]])
    if job.likelihoods:
        logs = _log_likelihoods(scene, records, kept[job.likelihoods])
        outcome["log_likelihood"] = logs[:, :, *job.core.within(job.crop).slices]
    return outcome


def _log_likelihoods(scene: Scene, records: Sequence[Record], draws: np.ndarray) -> np.ndarray:
    """By chain, draw and pixel, with NaN where there are no data."""
    predictions = SignalPredictions(scene, scene.model.signal, np.random.default_rng(0))
    values = predictions.shown.values
    logs = np.empty((len(records), len(draws), *values.shape), np.float32)
    for chain, k in np.ndindex(logs.shape[:2]):
        draw = stored_draw(scene, records[chain], draws[k] - records[chain].n_warmup)
        logs[chain, k] = predictions.log_likelihoods(predictions.check_at(draw).mean)
    return np.where(np.isnan(values), np.nan, logs)
