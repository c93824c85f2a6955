"""How one model is to be solved on one large image."""

import dataclasses
import math
from typing import Any

import numpy as np

from mppkit.engine.chain import Chain
from mppkit.errors import ModelError
from mppkit.image import Image, read_image
from mppkit.scale.mosaic import layout
from mppkit.scale.mosaic.crop import maps_of, moved, part_of, restaged, with_maps
from mppkit.scale.mosaic.layout import Box
from mppkit.scale.mosaic.survey import Survey
from mppkit.scale.mosaic.tile import Job
from mppkit.scene import Model, Scene
from mppkit.solvers import Anneal

TILE_SIZE = 1024
LEAST_OVERLAP = 16
FILTER_SUPPORT = 64
"""How far beyond an object's outline a data term may look and still not notice the tile's edge."""

At = tuple[int, int]


class Untileable(ModelError):
    """The model has to see the whole image at once."""


def check_tileable(model: Model) -> Anneal:
    """The model's solver, unless something rules tiles out before the image is even looked at."""
    if not isinstance(model.solver, Anneal):
        raise Untileable("only the solver 'anneal' can")
    if model.n is not None or model.start is not None or model.window.periodic:
        raise Untileable("it has an 'n', a 'start' or a periodic window")
    return model.solver


class Plan:
    """The tiles, their margins, and the model with what it estimates from the image decided once for all.

    Each tile is solved a little beyond its edges and replaces what was there, so a later tile redoes the
    strip in which an earlier one had no neighbours yet.

    Attributes:
        model: what each tile starts from. It has no window, and only the typical part's maps.
        scene: the whole image's, for outputs and the trace. It holds no image.
    """

    def __init__(self, model: Model, survey: Survey) -> None:
        self.survey, self.shape = survey, survey.raster.shape
        outline: Any = survey.preview  # stands for the image where only its shape counts
        bounds = model.window.bounds(outline)
        bare = model.replace(window=None, fixed=None)
        typical = Scene(with_maps(bare, maps_of(model, self.shape, survey.typical_box)), survey.typical)
        self.reach = typical.reach
        if self.reach == math.inf:
            raise Untileable("a term has no finite reach")
        self.overlap = math.ceil(max(self.reach, LEAST_OVERLAP))
        extent = typical.model.object.extent()
        self.sight = extent + max(FILTER_SUPPORT, 4 * extent)  # large objects come with wide filters
        # Tiles of one round must not see each other's changes, and `grid` may shrink a side by a quarter.
        least = math.ceil(4 / 3 * (2 * self.overlap + 6 * self.reach + 4))
        if model.tile_size and model.tile_size < least:
            raise ModelError(f"tile_size: should be at least {least} for this model's reach")
        self.tiles = layout.grid(self.shape, model.tile_size or max(TILE_SIZE, least))
        solver = check_tileable(model)
        self.solver = solver = solver.replace(start=solver.for_scene(typical).start)
        self.model = typical.model.replace(solver=solver, kernels=bare.kernels and typical.model.kernels)
        if _depends_on_position(self.model, survey, math.ceil(self.sight)):
            raise Untileable("a term depends on position other than through the image")
        whole = with_maps(self.model, maps_of(model, self.shape))
        whole = whole.replace(window=model.window, fixed=model.fixed)
        self.kernel_names = typical.kernel_names
        self.scene = restaged(typical, whole, bounds, None)
        kind = whole.object
        self.pinned = np.zeros(0, kind.dtype) if model.fixed is None else kind.records(model.fixed)

    def box(self, at: At, reaches: int = 0) -> Box:
        """Where a tile's objects may lie, and so many reaches around that."""
        return self.tiles[at].grown(self.overlap + reaches * self.reach, self.shape)

    def crop(self, at: At) -> Box:
        """The pixels that a tile reads."""
        return self.box(at, 2).grown(self.sight, self.shape).aligned()

    def job(self, at: At, found: np.ndarray) -> Job | None:
        """The work on a tile, given the objects within four reaches. None if it is outside the window."""
        whole, box, crop = self.scene.model, self.box(at), self.crop(at)
        if (window := part_of(whole.window, self.scene.bounds, box, crop)) is None:
            return None
        image = self.survey.read(crop)
        if image.valid is not None and not image.valid[box.within(crop).slices].any():
            return None
        near = Box(*np.add(box, np.multiply([-1, 1, -1, 1], math.ceil(4 * self.reach) + 1)))
        sweep = self.solver.sweep
        return Job(
            image=image,
            maps=maps_of(whole, self.shape, crop),
            window=window,
            box=box.within(crop),
            scored=self.box(at, 2).within(crop),
            found=moved(found, -crop.left, -crop.top),
            pinned=moved(self.pinned[near.holds(self.pinned)], -crop.left, -crop.top),
            seed=int(np.random.SeedSequence(whole.seed, spawn_key=at).generate_state(1)[0]),
            sweep=sweep and math.ceil(sweep * box.area / self.scene.area),
        )


def _depends_on_position(model: Model, survey: Survey, margin: int) -> bool:
    """Does an object's own energy vary over a blank image? Such a term would start anew in each tile."""
    side, bands = 2 * margin + 64, survey.typical.pixels.shape[2]
    grey = np.full((side, side, bands), 0.5, np.float32)
    blank: Image = dataclasses.replace(read_image(grey), pixels=grey, stored=grey, typical=survey.typical)
    maps = maps_of(model, survey.typical.shape)
    flat = {key: np.ones_like(value, shape=(side, side, *value.shape[2:])) for key, value in maps.items()}
    scene = Scene(with_maps(model, flat), blank)
    here = scene.random_objects(4, np.random.default_rng(0))
    here["x"] = here["y"] = margin + 8.25
    chain = Chain(scene)
    return not np.allclose(chain.adding(here), chain.adding(moved(here, 48, 32)), 1e-4, 1e-4, equal_nan=True)
