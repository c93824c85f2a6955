"""From the tiles' outcomes to one run."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mppkit.runs.checkpoint import Arrays, write_arrays
from mppkit.runs.executor import Executor, Resources
from mppkit.runs.run import Run, assemble
from mppkit.scale.mosaic import layout, tile
from mppkit.scale.mosaic.layout import At
from mppkit.scale.mosaic.outputs import apply_in_tiles
from mppkit.scale.mosaic.plan import Plan
from mppkit.scale.mosaic.survey import SURVEY_SHARE
from mppkit.scale.pieces import piece_path, saved_piece
from mppkit.solvers import Record
from mppkit.solvers.recorder import scored


class Mosaic:
    """The tiles solved so far. Objects are kept by the tile that found them, so look-ups are local."""

    def __init__(self, plan: Plan, saved: Path | None) -> None:
        self.plan, self.saved, self.solved = plan, saved, 0
        self.objects = dict.fromkeys(plan.tiles, plan.pinned[:0])
        self.losses = dict.fromkeys(plan.tiles, np.zeros((0, len(plan.scene.statistic_names) + 1)))
        self.last, self.sums = defaultdict[str, list](list), defaultdict[str, Any](int)

    def solve(self, resources: Resources) -> Run:
        plan, done = self.plan, 0
        with Executor(plan.scene.model, resources) as executor:
            for tiles in layout.rounds(plan.tiles):
                outcomes = {at: saved_piece(self.saved, at) for at in tiles}
                todo, started = [at for at in tiles if outcomes[at] is None], list[At]()
                done += len(tiles)
                report = partial(self._report, resources, done, len(todo))
                for index, future in executor.completed(
                    tile.solve, self._jobs(todo, started), len(todo), report
                ):
                    outcomes[started[index]] = future.result()
                    if self.saved:
                        write_arrays(piece_path(self.saved, started[index]), future.result())
                for (
                    at,
                    outcome,
                ) in outcomes.items():  # in one order however they ran, so that sums round alike
                    if outcome:
                        self._take(at, outcome)
            facts = {
                "image_digest": plan.survey.digest,
                "n_tiles": len(plan.tiles),
                "sweep": round(float(self.sums["sweep"])),
            }
            apply = partial(apply_in_tiles, plan=plan, executor=executor)
            return assemble(plan.scene, self._records(), True, plan.survey.preview, facts, apply)

    def _report(self, resources: Resources, done: int, todo: int, share: float) -> None:
        resources.report(
            SURVEY_SHARE + (1 - SURVEY_SHARE) * (done - todo * (1 - share)) / len(self.plan.tiles)
        )

    def _jobs(self, todo: list[At], started: list[At]) -> Iterator[tile.Job]:
        for at in todo:
            objects = np.concatenate([self.objects[other] for other in layout.around(at, self.objects)])
            if job := self.plan.job(at, objects[self.plan.near(at).holds(objects)]):
                started.append(at)
                yield job

    def _take(self, at: At, outcome: Arrays) -> None:
        """Put a tile's objects in place of those that were there."""
        shifted = outcome["shifted"]
        for other in layout.around(at, self.objects):
            kept = ~self.plan.box(at).holds(self.objects[other])
            self.objects[other], self.losses[other] = self.objects[other][kept], self.losses[other][kept]
            near = self.plan.near(at).holds(self.objects[other])
            own, shifted = np.split(shifted, [near.sum()])
            self.losses[other][near] += own
        self.objects[at], self.losses[at], self.solved = (
            outcome["objects"],
            outcome["losses"],
            self.solved + 1,
        )
        for name in outcome.keys() - {"objects", "losses", "shifted"}:
            if name.startswith("last/"):
                self.last[name].append(outcome[name])
            else:
                self.sums[name] += outcome[name]

    def _records(self) -> list[Record]:
        """Chain k is the sum of every tile's chain k. Whichever is best, the result is each tile's best."""
        scene, pinned, sums = self.plan.scene, self.plan.pinned, self.sums
        objects, losses = (np.concatenate([*by.values()]) for by in (self.objects, self.losses))
        result = scored(scene, objects, losses, pinned)
        solver: Any = scene.model.solver
        temperatures, kernels = solver.temperatures(), scene.kernel_names
        zeros = np.zeros((scene.model.chains or 1, len(temperatures)))
        draws = {
            name: zeros + sums[f"draws/{name}"] for name in ("n_objects", "energy", *scene.statistic_names)
        }
        draws["n_objects"] = np.rint(draws["n_objects"]).astype(int)
        acceptance = (np.dstack([zeros] * len(kernels)) + sums["acceptance"]) / max(self.solved, 1)
        return [
            Record(
                variables={name: values[k] for name, values in draws.items()},
                stats={"lp": lp, "temperature": temperatures, "acceptance": acceptance[k]},
                n_warmup=len(temperatures) - solver.draws,
                objects=result,
                energy=draws["energy"][k, -1],
                axes={"acceptance": ("kernel", kernels)},
                configurations={len(temperatures) - 1: np.concatenate([pinned[:0], *self.last[f"last/{k}"]])},
                n_invalid=0 if k else int(sums["n_invalid"]),
            )
            for k, lp in enumerate(zeros + sums["draws/lp"])
        ]
