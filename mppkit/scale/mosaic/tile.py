"""Annealing one tile. It needs nothing but its job, so it runs on any thread or machine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mppkit.engine.chain import Chain
from mppkit.image import Image
from mppkit.parts.view import area_of
from mppkit.runs.driver import drive, resolved, workers_for
from mppkit.runs.executor import Resources
from mppkit.scale.mosaic.layout import Box
from mppkit.scale.mosaic.locality import require_constants
from mppkit.scene import Model, Scene
from mppkit.scene.crop import Crop
from mppkit.solvers import Anneal, Record


@dataclass(frozen=True)
class AnnealedTile:
    """All that is needed to anneal one tile, in the whole image's coordinates.

    Attributes:
        image: the pixels of `crop`, which reaches well beyond the tile.
        core: the tile itself.
        box: where its objects may lie.
        found: the objects that earlier tiles left here. Those in `box` are replaced; the rest hold still.
        pinned: the model's own fixed objects.
        constants: fingerprints of what must be the same in every tile.
    """

    image: Image
    crop: Crop
    core: Box
    box: Box
    found: np.ndarray
    pinned: np.ndarray
    seed: int
    constants: list[tuple[str, str]]


def annealer_of(model: Model) -> Anneal:
    """The solver of a model that `check_tileable` has passed for annealing."""
    assert isinstance(model.solver, Anneal)
    return model.solver


def solve(model: Model, job: AnnealedTile, resources: Resources) -> dict[str, np.ndarray]:
    """Anneal the tile, given its neighbours' objects.

    Returns the new `objects` and their `losses`; how the neighbours' losses have `shifted`; each chain's
    own `last` objects in the core; and this tile's share of the trace's sums.
    """
    is_replaced = job.box.holds(job.found)
    replaced = job.found[is_replaced]
    held = job.found[~is_replaced]
    scene = _tile_scene(model, job, held)
    with workers_for(scene, resources.threads) as workers:
        if not drive(scene, workers, resources):
            raise KeyboardInterrupt
        records = [worker.record() for worker in workers]
    layout = model.object.record_layout
    by_chain = [layout.records(record.objects)[~record.objects["fixed"]] for record in records]
    best = by_chain[int(np.argmin([record.energy for record in records]))]
    sums = _share_of_draws(scene, records, replaced, len(best))

    wider = scene.altered(region=job.crop.bounds, fixed=job.pinned)
    after = Chain(wider).insert(np.concatenate([held, best]))
    losses = after.losses()
    earlier_losses = Chain(wider).insert(np.concatenate([held, replaced])).losses()
    with np.errstate(invalid="ignore"):  # a neighbour's own data may lie beyond the crop, but they cancel
        shifted = np.nan_to_num(losses[: len(held)] - earlier_losses[: len(held)])
    sweep = annealer_of(scene.model).sweep or 0
    return {
        "objects": after.objects[len(held) :],
        "losses": losses[len(held) :],
        "shifted": shifted,
        **{f"last/{k}": own[job.core.holds(own)] for k, own in enumerate(by_chain)},
        "acceptance": np.array([record.stats["acceptance"] for record in records]),
        "n_invalid": np.array(sum(record.n_invalid for record in records)),
        "sweep": np.array(sweep * job.core.area / job.box.area),
        **sums,
    }


def _tile_scene(model: Model, job: AnnealedTile, held: np.ndarray) -> Scene:
    """The tile's scene, with its neighbours' objects fixed. A given sweep is shared out by area."""
    scene = Scene(model, job.image, job.crop)
    require_constants(scene, job.constants)
    solver = annealer_of(model)
    sweep = solver.sweep
    if sweep:
        sweep = math.ceil(sweep * area_of(job.crop.region) / scene.area)
    fixed = np.concatenate([job.pinned, held])
    return resolved(scene.altered(fixed=fixed, seed=job.seed, solver=solver.replace(sweep=sweep)))


def _share_of_draws(
    scene: Scene, records: Sequence[Record], replaced: np.ndarray, count: int
) -> dict[str, np.ndarray]:
    """What a tile that ends with `count` objects adds to the whole image's draws.

    Its draws count the overlap with earlier tiles again. Taking off what those had found there makes the
    tiles add up to the whole image exactly. While it cools, there is only the share of new objects to go by.
    """
    old = Chain(scene).insert(replaced)
    lp = -old.energies(np.array([*old.statistics.values()]), reference=True)
    before: dict[str, float | np.ndarray] = {"n_objects": len(replaced), "energy": old.energy, "lp": lp}
    before |= old.statistics
    new_share = max(1 - len(replaced) / max(count, 1), 0)
    sums = {}
    for name, value in before.items():
        values = np.array([{**record.variables, **record.stats}[name] for record in records], float)
        is_cooling = np.arange(values.shape[1]) < records[0].n_warmup
        sums[f"draws/{name}"] = np.where(is_cooling, values * new_share, values - value)
    return sums
