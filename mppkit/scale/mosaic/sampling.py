"""Samples a signal on a large image as overlapping tiles, each with parameters of its own.

A tile keeps what lies in its core. Its margin is two reaches wide, so the core hardly feels the cut.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.recfunctions import repack_fields

from mppkit.common.thinning import evenly
from mppkit.errors import InputError
from mppkit.image import Calibration, Image
from mppkit.image.stretched import read_region
from mppkit.observations.signal_traits import typical_spread
from mppkit.outputs import Result
from mppkit.outputs.catalogue import CATALOGUE
from mppkit.outputs.units import calibrated
from mppkit.runs.cataloguing import outlined
from mppkit.runs.checkpoint import Arrays
from mppkit.runs.drawing import styled
from mppkit.runs.driver import resolved
from mppkit.runs.executor import Executor, Resources
from mppkit.runs.finishing import first_result, with_outputs
from mppkit.runs.predictions import MOST_LIKELIHOODS, SignalPredictions, pixel_likelihoods
from mppkit.runs.run import Run
from mppkit.runs.store import PIECES
from mppkit.runs.stored_draws import stored_draw
from mppkit.scale import pieces
from mppkit.scale.mosaic import layout, seams
from mppkit.scale.mosaic.layout import Box, shifted
from mppkit.scale.mosaic.overview import Overview
from mppkit.scale.pieces import At
from mppkit.scene import Model, Scene
from mppkit.solvers import Record
from mppkit.solvers.derived_draws import quantities

SEAM_SPREADS = 1.5  # how far apart two tiles may place one object


class SampledTile(NamedTuple):
    """All that is needed to sample one tile.

    Attributes:
        image: the pixels of `crop`.
        core: the tile's own pixels.
        crop: the core with its margin.
        owned: where its own objects lie. That is the core, and whatever lies beyond the image's border there.
        seam: how far beyond `owned` it reports objects.
        likelihoods: the kept draws at which log likelihoods are wanted.
    """

    image: Image
    core: Box
    crop: Box
    owned: Box
    seam: float
    likelihoods: list[int]
    seed: int


class SampledMosaic:
    """A large image whose tiles are sampled apart, and then joined into one run.

    Attributes:
        model: the model as it was given. It estimates what it needs in each tile.
        scene: the scene of a typical tile.
    """

    folder_name = PIECES

    def __init__(self, model: Model, overview: Overview, side: int) -> None:
        self.overview = overview
        self.digest = overview.digest
        self.shape = overview.raster.shape
        self.model = model.replace(object=model.object.replace(dimensions=len(self.shape)))
        self.tiles = layout.grid(self.shape, side)
        typical = overview.typical_box
        typical_tile = typical & Box.of(typical.start, np.add(typical.start, side))
        self.scene = resolved(Scene(self.model, read_region(overview.raster, *typical_tile.slices)))
        self.margin = max(2 * self.scene.reach, 16)
        assert self.scene.model.signal
        self._signal = self.scene.model.signal
        self._seam = SEAM_SPREADS * typical_spread(self._signal, self.scene)
        self._likelihood_draws: list[int] = []
        if getattr(model.solver, "log_likelihood", None):
            room = MOST_LIKELIHOODS // math.prod(self.shape) // (model.chains or 1)
            self._likelihood_draws = evenly(range(pieces.kept_count(self.scene)), max(room, 1))

    def solve(self, saved: Path | None, resources: Resources) -> Run:
        """Sample the tiles that are not yet in the folder `saved`, and join them all."""
        places = [at for at, core in self.tiles.items() if self._has_data(core)]
        totals = pieces.Totals(self.scene)
        tiles: list[Arrays] = []
        shape = self.model.chains or 1, len(self._likelihood_draws), *self.shape
        logs = np.full(shape, np.nan, np.float32)
        with Executor(self.model, resources) as executor:
            for at, outcome in pieces.solved(executor, _sample, places, self._job, saved, resources.report):
                totals.add(outcome, self.tiles[at].area)
                tiles.append({key: outcome[key] for key in outcome.keys() & {"drawn", "posterior/n_objects"}})
                if self._likelihood_draws:
                    logs[:, :, *self.tiles[at].slices] = outcome["log_likelihood"]
        run = self._joined(totals, tiles)
        if self._likelihood_draws:
            run.trace["log_likelihood"] = pixel_likelihoods(self._signal, logs, self._likelihood_draws)
        return run

    def _has_data(self, core: Box) -> bool:
        _, valid = self.overview.raster.read(*core.slices)
        return valid is None or bool(valid.any())

    def _job(self, at: At) -> SampledTile:
        core = self.tiles[at]
        crop = core.grown(self.margin, self.shape)
        beyond = math.ceil(self._signal.margin)
        owned = Box.of(
            np.where(np.greater(core.start, 0), core.start, -beyond),
            np.where(np.less(core.stop, self.shape), core.stop, np.add(core.stop, beyond)),
        )
        return SampledTile(
            image=read_region(self.overview.raster, *crop.slices),
            core=core,
            crop=crop,
            owned=owned,
            seam=self._seam,
            likelihoods=self._likelihood_draws,
            seed=pieces.seed_at(self.model, at),
        )

    def _joined(self, totals: pieces.Totals, tiles: list[Arrays]) -> Run:
        whole = self._whole_scene()
        result = self._joined_result(totals, tiles, whole)
        derived = self._derived(tiles, totals.draws("posterior")) if self.model.derived else {}
        facts = {"image_digest": self.digest, "n_tiles": len(tiles)}
        remarks = totals.remarks("tiles", "run a crop, and see its report")
        return pieces.joined_run(
            whole, totals.records(derived), result, self.overview.preview, facts, remarks
        )

    def _whole_scene(self) -> Scene:
        """A scene without data whose window is the whole image, widened by the signal's margin."""
        whole = pieces.without_data(self.scene, self.model)
        widening = [-self._signal.margin, self._signal.margin] * len(self.shape)
        bounds = np.add(Box.of([0] * len(self.shape), self.shape).bounds, widening)
        whole.bounds = whole.region = tuple(bounds.tolist())
        return whole

    def _joined_result(self, totals: pieces.Totals, tiles: list[Arrays], whole: Scene) -> Result:
        kind = self.scene.model.object
        tables = totals.tables()
        objects = seams.once_each(tables["objects"], kind.axes, self._seam)
        rows = seams.once_each(tables[CATALOGUE], kind.axes, self._seam)
        rows = rows.sort_values(["probability", "x"], ascending=[False, True], ignore_index=True)
        draws = list(_joined_draws(tiles)) if self.model.outputs else ()
        result = Result(objects, kind.geometry, kind.outline(objects), tables={CATALOGUE: rows}, draws=draws)
        result = with_outputs(styled(result, self.scene), whole)
        result = outlined(result, self.scene)
        result = replace(result, objects=kind.record_layout.labelled(result.objects))
        return calibrated(result, self.overview.preview.calibration)

    def _derived(self, tiles: list[Arrays], variables: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The derived quantities at each draw, from the objects of all tiles and the parameters' averages."""
        shape = variables["energy"].shape
        by_draw = []
        for draw, objects in zip(np.ndindex(shape), _joined_draws(tiles), strict=True):
            values = {name: draws[draw] for name, draws in variables.items()}
            by_draw.append(quantities(self.model.derived or (), objects, values))
        derived = {}
        for name, first in by_draw[0].items():
            if any(own[name].shape != first.shape for own in by_draw):
                raise InputError(f"derived '{name}': its shape must stay the same")
            derived[name] = np.array([own[name] for own in by_draw], float).reshape(shape + first.shape)
        return derived


def _joined_draws(tiles: list[Arrays]) -> Iterator[np.ndarray]:
    """The objects of all tiles at each draw, chain after chain."""
    by_tile = [np.split(tile["drawn"], np.cumsum(tile["posterior/n_objects"])[:-1]) for tile in tiles]
    return (np.concatenate(draw) for draw in zip(*by_tile, strict=True))


def _sample(model: Model, job: SampledTile, resources: Resources) -> Arrays:
    """Sample one tile, and return what it owns, in the whole image's coordinates."""
    tile_model = model.replace(seed=job.seed, derived=None, outputs=())
    scene = resolved(Scene(tile_model, replace(job.image, calibration=Calibration())))
    records = pieces.sampled(scene, resources)
    result = first_result(scene, records)
    kept = pieces.kept_draws(scene, records)
    drawn = []
    for record in records:
        for draw in kept:
            objects = shifted(record.configurations[draw], job.crop.corner)
            drawn.append(objects[job.owned.holds(objects)])
    tables = {}
    for stem, table in ("objects", result.objects), (CATALOGUE, result.tables[CATALOGUE]):
        tables[stem] = seams.near(shifted(table, job.crop.corner), job.owned, job.seam)
    outcome = {
        **pieces.draws_of(scene, records),
        "posterior/n_objects": np.reshape([len(objects) for objects in drawn], (len(records), -1)),
        **pieces.packed_tables(tables),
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
    """The log likelihoods by chain, draw and pixel, with NaN where there are no data."""
    assert scene.model.signal is not None  # only a model with one signal is sampled as a mosaic
    predictions = SignalPredictions(scene, scene.model.signal, np.random.default_rng(0))
    values = predictions.shown.values
    logs = np.empty((len(records), len(draws), *values.shape), np.float32)
    for chain, k in np.ndindex(logs.shape[:2]):
        draw = stored_draw(scene, records[chain], draws[k] - records[chain].n_warmup)
        logs[chain, k] = predictions.log_likelihoods(predictions.check_at(draw).mean)
    return np.where(np.isnan(values), np.nan, logs)
