"""Anneals a large image tile by tile, and joins the tiles' outcomes into one run."""

from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from mppkit.common.progress import Report
from mppkit.runs.checkpoint import Arrays
from mppkit.runs.executor import Executor, Resources
from mppkit.runs.run import Run, assemble
from mppkit.runs.store import TILES
from mppkit.scale import pieces
from mppkit.scale.mosaic import layout, tile
from mppkit.scale.mosaic.outputs import apply_in_tiles
from mppkit.scale.mosaic.overview import OVERVIEW_SHARE, Overview
from mppkit.scale.mosaic.plan import Tiling
from mppkit.scale.pieces import At
from mppkit.scene import Model
from mppkit.solvers import Record
from mppkit.solvers.recorder import scored


class AnnealedMosaic(Tiling):
    """A large image whose tiles are annealed in rounds, each given the objects that its neighbours found."""

    folder_name = TILES

    def __init__(self, model: Model, overview: Overview) -> None:
        super().__init__(model, overview)
        self.model = self.scene.model
        self.digest = overview.digest

    def solve(self, saved: Path | None, resources: Resources) -> Run:
        """Anneal the tiles that are not yet in the folder `saved`, and join them all."""
        found = _Found(self)
        done = 0
        with Executor(self.model, resources) as executor:
            for places in layout.rounds(self.tiles):
                report = partial(self._report, resources.report, done, len(places))
                # All jobs of a round start from the same objects, so none is added until the round ends.
                outcomes = list(pieces.solved(executor, tile.solve, places, found.job_at, saved, report))
                for at, outcome in outcomes:
                    found.add(at, outcome)
                done += len(places)
            facts = {"image_digest": self.digest, "n_tiles": len(self.tiles), "sweep": found.sweep}
            apply = partial(apply_in_tiles, tiling=self, executor=executor)
            return assemble(self.scene, found.records(), True, self.overview.preview, facts, apply)

    def _report(self, report: Report, before: int, in_round: int, share_of_round: float) -> None:
        share = (before + in_round * share_of_round) / len(self.tiles)
        report(OVERVIEW_SHARE + (1 - OVERVIEW_SHARE) * share)


class _Found:
    """The tiles solved so far. Objects are kept by the tile that found them, so look-ups are local."""

    def __init__(self, tiling: Tiling) -> None:
        self._tiling = tiling
        self._solved = 0
        self._objects = dict.fromkeys(tiling.tiles, tiling.pinned[:0])
        self._losses = dict.fromkeys(tiling.tiles, np.zeros((0, len(tiling.scene.statistic_names) + 1)))
        self._last: dict[str, list[np.ndarray]] = defaultdict(list)
        self._sums: dict[str, np.ndarray] = defaultdict(lambda: np.array(0))

    @property
    def sweep(self) -> int:
        """The proposals in one sweep of the whole image."""
        return round(float(self._sums["sweep"]))

    def job_at(self, at: At) -> tile.AnnealedTile | None:
        """The work on a tile, given the objects that have been found around it."""
        objects = np.concatenate([self._objects[other] for other in layout.around(at, self._objects)])
        return self._tiling.job(at, objects[self._tiling.near(at).holds(objects)])

    def add(self, at: At, outcome: Arrays) -> None:
        """Put a tile's objects in place of those that were there."""
        box = self._tiling.box(at)
        near = self._tiling.near(at)
        shifts = outcome["shifted"]  # in the order in which `job_at` gathered the neighbours
        for other in layout.around(at, self._objects):
            kept = ~box.holds(self._objects[other])
            self._objects[other] = self._objects[other][kept]
            self._losses[other] = self._losses[other][kept]
            is_near = near.holds(self._objects[other])
            own, shifts = np.split(shifts, [is_near.sum()])
            self._losses[other][is_near] += own
        self._objects[at] = outcome["objects"]
        self._losses[at] = outcome["losses"]
        self._solved += 1
        for name in outcome.keys() - {"objects", "losses", "shifted"}:
            if name.startswith("last/"):
                self._last[name].append(outcome[name])
            else:
                self._sums[name] = self._sums[name] + outcome[name]

    def records(self) -> list[Record]:
        """Chain k is the sum of every tile's chain k. Whichever is best, the result is each tile's best."""
        scene = self._tiling.scene
        pinned = self._tiling.pinned
        objects = np.concatenate(list(self._objects.values()))
        losses = np.concatenate(list(self._losses.values()))
        result = scored(scene, objects, losses, pinned)
        solver = tile.annealer_of(scene.model)
        temperatures = solver.temperatures()
        steps = len(temperatures)
        zeros = np.zeros((scene.model.chains or 1, steps))  # the shape of the sums, even with no tile solved
        names = "n_objects", "energy", *scene.statistic_names
        draws = {name: zeros + self._sums[f"draws/{name}"] for name in names}
        draws["n_objects"] = np.rint(draws["n_objects"]).astype(int)
        acceptance = np.dstack([zeros] * len(scene.kernel_names)) + self._sums["acceptance"]
        acceptance /= max(self._solved, 1)
        return [
            Record(
                variables={name: values[k] for name, values in draws.items()},
                stats={"lp": lp, "temperature": temperatures, "acceptance": acceptance[k]},
                n_warmup=steps - solver.draws,
                objects=result,
                energy=draws["energy"][k, -1],
                axes={"acceptance": ("kernel", scene.kernel_names)},
                configurations={steps - 1: np.concatenate([pinned[:0], *self._last[f"last/{k}"]])},
                n_invalid=int(self._sums["n_invalid"]) if k == 0 else 0,
            )
            for k, lp in enumerate(zeros + self._sums["draws/lp"])
        ]
