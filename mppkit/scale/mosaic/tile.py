"""The work on one tile. It needs nothing but its job, so it runs on any thread or machine."""

import math
from dataclasses import dataclass
from typing import Any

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


@dataclass(frozen=True)
class Job:
    """All in the whole image's coordinates. `image` holds the pixels of `crop`, well beyond the tile.

    Attributes:
        core, box: the tile, and where its objects may lie.
        found: the objects that earlier tiles left here. Those in `box` are replaced; the rest hold still.
        pinned: the model's own fixed objects.
    """

    image: Image
    crop: Crop
    core: Box
    box: Box
    found: np.ndarray
    pinned: np.ndarray
    seed: int
    constants: list[tuple[str, str]]


def solve(model: Model, job: Job, resources: Resources) -> dict[str, np.ndarray]:
    """Anneal the tile, given its neighbours' objects.

    Returns the new `objects` and their `losses`; how those of the neighbours have `shifted`; each chain's
    own `last` objects in the core; and this tile's share of the trace's `sums`.
    """
    replaced, area = job.box.holds(job.found), area_of(job.crop.region)
    held, scene = job.found[~replaced], Scene(model, job.image, job.crop)
    require_constants(scene, job.constants)
    solver: Any = model.solver
    solver = solver.replace(sweep=solver.sweep and math.ceil(solver.sweep * area / scene.area))
    scene = resolved(scene.altered(fixed=np.concatenate([job.pinned, held]), seed=job.seed, solver=solver))
    solver = scene.model.solver
    with workers_for(scene, resources.threads) as workers:
        if not drive(scene, workers, resources):
            raise KeyboardInterrupt
        records = [worker.record() for worker in workers]
    results = [
        model.object.record_layout.records(record.objects)[~record.objects["fixed"]] for record in records
    ]
    objects = results[int(np.argmin([record.energy for record in records]))]

    # The draws count the overlap with earlier tiles again. Taking off what they had found there makes
    # the tiles add up to the whole image exactly; while cooling there is only the share to go by.
    old = Chain(scene).insert(job.found[replaced])
    before = {"n_objects": replaced.sum(), "energy": old.energy, **old.statistics}
    before["lp"] = -old.energies(np.array([*old.statistics.values()]), reference=True)
    share, sums = max(1 - replaced.sum() / max(len(objects), 1), 0), {}
    for name, value in before.items():
        values = np.array([{**record.variables, **record.stats}[name] for record in records], float)
        cooling = np.arange(values.shape[1]) < records[0].n_warmup
        sums[f"draws/{name}"] = np.where(cooling, values * share, values - value)

    wider = scene.altered(region=job.crop.bounds, fixed=job.pinned)
    after = Chain(wider).insert(np.concatenate([held, objects]))
    losses, earlier = (
        after.losses(),
        Chain(wider).insert(np.concatenate([held, job.found[replaced]])).losses(),
    )
    with np.errstate(invalid="ignore"):  # a neighbour's own data may lie beyond the crop, but they cancel
        shifted = np.nan_to_num(losses[: len(held)] - earlier[: len(held)])
    return {
        "objects": after.objects[len(held) :],
        "losses": losses[len(held) :],
        "shifted": shifted,
        **{f"last/{k}": own[job.core.holds(own)] for k, own in enumerate(results)},
        "acceptance": np.array([record.stats["acceptance"] for record in records]),
        "n_invalid": np.array(sum(record.n_invalid for record in records)),
        "sweep": np.array(solver.sweep * job.core.area / job.box.area),
        **sums,
    }
