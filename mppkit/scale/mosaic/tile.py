"""The work on one tile. It needs nothing but its job, so it runs on any thread or machine."""

from dataclasses import dataclass, replace

import numpy as np

from mppkit.common.progress import Report
from mppkit.engine.chain import Chain
from mppkit.image import Image
from mppkit.runs.driver import drive, workers_for
from mppkit.scale.mosaic.crop import Maps, restaged, with_maps
from mppkit.scale.mosaic.layout import Box
from mppkit.scene import Model, Scene
from mppkit.solvers.recorder import scored
from mppkit.space import Window


@dataclass(frozen=True)
class Job:
    """All in the coordinates of `image`, which reaches well beyond the tile.

    Attributes:
        found: the objects that earlier tiles left here. Those in `box` are replaced; the rest hold still.
        scored: where the objects' scores can change. It holds `box`.
        pinned: the model's own fixed objects.
        sweep: the proposals for each draw, if the user chose them.
    """

    image: Image
    maps: Maps
    window: Window
    box: Box
    scored: Box
    found: np.ndarray
    pinned: np.ndarray
    seed: int
    sweep: int | None


def solve(model: Model, job: Job, threads: int, report: Report) -> dict[str, np.ndarray]:
    """Anneal the tile, given its neighbours' objects.

    Returns the new `objects` and their `scores`, the `rescored` neighbours' scores, and this tile's share
    of the trace.
    """
    replaced, rescored = job.box.holds(job.found), job.scored.holds(job.found)
    model = with_maps(model, job.maps).replace(
        window=job.window,
        fixed=np.concatenate([job.pinned, job.found[~replaced]]),
        seed=job.seed,
        solver=model.solver.replace(sweep=job.sweep),
    )
    scene = Scene(model, job.image)
    scene.model = scene.model.replace(solver=model.solver.for_scene(scene))
    with workers_for(scene, range(model.chains or 1), threads) as workers:
        if not drive(workers, threads, report):
            raise KeyboardInterrupt
        records = [worker.record() for worker in workers]
    best = min(records, key=lambda record: record.energy).objects
    objects = model.object.records(best)[~best["fixed"]]

    # The draws count the overlap with earlier tiles again. Taking off what they had found there makes
    # the tiles add up to the whole image exactly; while cooling there is only the share to go by.
    old = Chain(_unmasked(scene, job.scored, job.pinned, job.found[~replaced])).insert(job.found[replaced])
    before = {"n_objects": replaced.sum(), "energy": old.energy, **old.statistics}
    before["lp"] = -old.energies(np.array([*old.statistics.values()]), reference=True)
    share = max(1 - replaced.sum() / max(len(objects), 1), 0)
    draws = {}
    for name, value in before.items():
        values = np.array([{**record.variables, **record.stats}[name] for record in records], float)
        cooling = np.arange(values.shape[1]) < records[0].n_warmup
        draws[f"draws/{name}"] = np.where(cooling, values * share, values - value)

    wider = _unmasked(scene, job.scored, job.pinned, job.found[~rescored])
    weighed = np.concatenate([objects, job.found[rescored & ~replaced]])
    scores = scored(Chain(wider).insert(weighed))["score"]
    return {
        "objects": objects,
        "scores": scores[: len(objects)],
        "rescored": scores[len(objects) : len(weighed)],
        "acceptance": np.array([record.stats["acceptance"] for record in records]),
        "n_invalid": np.array(sum(record.n_invalid for record in records)),
        **draws,
    }


def _unmasked(scene: Scene, box: Box, *fixed: np.ndarray) -> Scene:
    """A scene in which to weigh given objects anywhere in a box."""
    model = scene.model.replace(window=None, fixed=np.concatenate(fixed))
    return restaged(scene, model, box.bounds, replace(scene.require_image(), valid=None))
