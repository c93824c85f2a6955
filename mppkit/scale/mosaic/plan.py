"""How a large image is cut into tiles for annealing, and what each tile is given."""

import math

import numpy as np

from mppkit.engine.tiles import range_of_influence
from mppkit.errors import InputError, ModelError
from mppkit.scale.mosaic import layout, locality
from mppkit.scale.mosaic.layout import ALIGNMENT, Box
from mppkit.scale.mosaic.overview import Overview, limited_side
from mppkit.scale.mosaic.tile import AnnealedTile, annealer_of
from mppkit.scale.pieces import At, seed_at
from mppkit.scene import Model, Scene
from mppkit.scene.crop import Crop
from mppkit.space import Window

TILE_SIZE = 1024
LEAST_OVERLAP = 16
FILTER_SUPPORT = 64
"""How far beyond an object's outline a data term may look and still not notice the tile's edge."""


class Tiling:
    """The tiles, their margins, and the model with what it estimates from the image decided once for all.

    Each tile is solved a little beyond its edges and replaces what was there, so a later tile redoes the
    border along which an earlier one had no neighbours yet.

    Attributes:
        scene: the whole window's, for outputs and the trace. Its image is only the typical part.
        range: how far one object's coming or going can change what another adds to the energy.
        overlap: how far beyond its edges a tile is solved.
        margin: how far beyond that it reads pixels.
        pinned: the model's own fixed objects.
    """

    def __init__(self, model: Model, overview: Overview) -> None:
        self.overview = overview
        self.shape = overview.raster.shape
        typical = self._scene_on(model, overview.typical_box)
        self.bounds = typical.bounds
        self.range = max((range_of_influence(term, typical) for term in typical.model.energy), default=0.0)
        if self.range == math.inf:
            raise locality.Untileable("a term has no finite reach")
        extent = typical.model.object.extent()
        self.overlap = math.ceil(max(typical.reach / 2, LEAST_OVERLAP))
        sight = extent + max(FILTER_SUPPORT, 2 * extent)  # large objects come with wide filters
        self.margin = math.ceil(max(sight, self.range + FILTER_SUPPORT))
        self.tiles = layout.grid(self.shape, self._side(model.tile_size))
        self._require_locality(typical)
        solver = annealer_of(model)
        start = solver.for_scene(typical.altered(window=Window(), fixed=None)).start
        self.scene = typical.altered(region=self.bounds, solver=solver.replace(start=start))
        no_objects = np.zeros(0, typical.model.object.record_layout.dtype)
        self.pinned = self.scene.placed_objects(no_objects if model.fixed is None else model.fixed)

    def _scene_on(self, model: Model, box: Box) -> Scene:
        return Scene(model, self.overview.read(box), Crop(self.shape, box.slices, box.bounds))

    def _side(self, given: int | None) -> int:
        # Tiles of one round must not see each other's changes, and `grid` may shrink a side by a quarter.
        least = math.ceil(4 / 3 * (2 * self.overlap + self.range + 4))
        if given and given < least:
            raise ModelError(f"tile_size: should be at least {least} for this model's reach")
        return given or max(limited_side(self.shape, TILE_SIZE), least)

    def _require_locality(self, typical: Scene) -> None:
        """Compare what the parts prepare from the typical part, and from a smaller crop of it."""
        box = self.overview.typical_box
        cuts = []
        shared = []
        for span, side in zip(box.slices, box.shape, strict=True):
            cut = max(min(side // 3, side - self.margin - ALIGNMENT), 0)
            cut -= cut % ALIGNMENT
            cuts.append(cut)
            shared.append(slice(span.start + cut + self.margin, span.stop) if cut else span)
        try:
            self.constants = locality.constants(typical)
            smaller = self._scene_on(typical.model, Box.of(np.add(box.start, cuts), box.stop))
            locality.require_constants(smaller, self.constants)
        except InputError:
            raise
        except ValueError as error:  # such as a map of the whole image that is multiplied by its pixels
            raise locality.Untileable(str(error)) from None
        locality.require_same_maps(typical, smaller, tuple(shared))

    def box(self, at: At) -> Box:
        """Where a tile's objects may lie."""
        return self.tiles[at].grown(self.overlap, self.shape)

    def near(self, at: At) -> Box:
        """Where the objects lie that can feel a change in a tile, also beyond the image."""
        return self.box(at).grown(self.range + 1)

    def crop(self, at: At) -> Box:
        """The pixels that a tile reads."""
        return self.box(at).grown(self.margin, self.shape).aligned()

    def job(self, at: At, found: np.ndarray) -> AnnealedTile | None:
        """The work on a tile, given the objects within range. None if it is outside the window."""
        model = self.scene.model
        box = self.box(at)
        low = np.maximum(self.bounds[::2], box.bounds[::2])
        high = np.minimum(self.bounds[1::2], box.bounds[1::2])
        region = tuple(np.column_stack([low, high]).ravel().tolist())
        if (low >= high).any() or not model.window.touches(region, self.bounds, self.scene.image):
            return None
        crop = self.crop(at)
        image = self.overview.read(crop)
        if image.valid is not None and not image.valid[box.within(crop).slices].any():
            return None
        return AnnealedTile(
            image=image,
            crop=Crop(self.shape, crop.slices, region),
            core=self.tiles[at],
            box=box,
            found=found,
            pinned=self.pinned[self.near(at).holds(self.pinned)],
            seed=seed_at(model, at),
            constants=self.constants,
        )
