"""Samples a signal on a large image as overlapping tiles, each with parameters of its own.

A tile keeps what lies in its core. Its margin is two reaches wide, so the core hardly feels the cut.
"""

import copy
import json
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.recfunctions import repack_fields

from mppkit.errors import InputError
from mppkit.image import Calibration, Image
from mppkit.image.stretched import read_region
from mppkit.observations import Datasets
from mppkit.outputs.catalogue import CATALOGUE
from mppkit.outputs.units import calibrated
from mppkit.parts import Remark, blaming
from mppkit.runs.checkpoint import Arrays, write_arrays
from mppkit.runs.driver import resolved
from mppkit.runs.executor import Executor, Means
from mppkit.runs.run import Run, assemble
from mppkit.runs.stages import in_stages
from mppkit.scale.mosaic import layout
from mppkit.scale.mosaic.layout import At, Box
from mppkit.scale.mosaic.solving import saved_tile, tile_path
from mppkit.scale.mosaic.survey import Survey
from mppkit.scene import Model, Scene
from mppkit.solvers import Record
from mppkit.solvers.derived_draws import quantities

Job = tuple[Image, Box, Box, int]  # the crop's pixels, the core, the crop, and a seed


class Patchwork:
    """`model` still has to estimate what it needs in each tile. `scene` is that of a typical one."""

    def __init__(self, model: Model, survey: Survey, side: int) -> None:
        self.survey, self.shape, typical = survey, survey.raster.shape, survey.typical_box
        self.model = model.replace(object=model.object.replace(dimensions=len(self.shape)))
        self.tiles = layout.grid(self.shape, side)
        part = typical & Box.of(typical.start, np.add(typical.start, side))
        self.scene = resolved(Scene(self.model, read_region(survey.raster, *part.slices)))
        self.margin = max(2 * self.scene.reach, 16)

    def solve(self, saved: Path | None, means: Means) -> Run:
        outcomes = {at: saved_tile(saved, at) for at in self.tiles}
        todo, started = [at for at in self.tiles if outcomes[at] is None], list[At]()

        def report(share: float) -> None:
            means.report(1 - len(todo) * (1 - share) / len(self.tiles))

        with Executor(self.model, means) as executor:
            for index, future in executor.completed(_sample, self._jobs(todo, started), len(todo), report):
                outcomes[started[index]] = future.result()
                if saved:
                    write_arrays(tile_path(saved, started[index]), future.result())
        return self._joined({self.tiles[at]: outcome for at, outcome in outcomes.items() if outcome})

    def _jobs(self, todo: list[At], started: list[At]) -> Iterator[Job]:
        for at in todo:
            core, crop = self.tiles[at], self.tiles[at].grown(self.margin, self.shape)
            valid = self.survey.raster.read(*core.slices)[1]
            if valid is None or valid.any():
                started.append(at)
                seed = np.random.SeedSequence(self.model.seed, spawn_key=at).generate_state(1)[0]
                yield read_region(self.survey.raster, *crop.slices), core, crop, int(seed)

    def _joined(self, outcomes: dict[Box, Arrays]) -> Run:
        """Counts and energies add up, and all else is averaged by area."""
        areas, tiles = [core.area for core in outcomes], [*outcomes.values()]
        shared = [key for key in tiles[0] if all(key in tile for tile in tiles)]  # some need more parameters
        adding = {"n_objects", "energy", "lp", *self.scene.statistic_names}

        def joined(group: str) -> dict[str, Any]:
            names = [key.removeprefix(group) for key in shared if key.startswith(group)]
            return {name: [tile[group + name] for tile in tiles] for name in names}

        def draws(group: str) -> dict[str, Any]:
            return {k: sum(v) if k in adding else np.average(v, 0, areas) for k, v in joined(group).items()}

        variables, stats, last = draws("posterior/"), draws("sample_stats/"), joined("last/")
        if self.model.derived:
            variables |= self._derived(tiles, variables)
        objects = {name: np.concatenate(values) for name, values in joined("objects/").items()}
        records = [
            Record(
                variables={name: values[k] for name, values in variables.items()},
                stats={name: values[k] for name, values in stats.items()},
                n_warmup=0,
                objects=objects,
                energy=energies[-1],
                axes={"acceptance": ("kernel", self.scene.kernel_names)},
                configurations={len(energies) - 1: np.concatenate(last[str(k)])},
            )
            for k, energies in enumerate(variables["energy"])
        ]
        whole, preview = copy.copy(self.scene), self.survey.preview
        whole.bounds = whole.region = Box.of([0] * len(self.shape), self.shape).bounds
        whole.model, whole.datasets, whole.image = self.model, Datasets(), None
        facts = {"image_digest": self.survey.digest, "n_tiles": len(tiles), "remarks": _remarks(tiles)}
        run = assemble(whole, records, True, preview, facts, apply=lambda output, result: result)
        rows = pd.DataFrame({name: np.concatenate(values) for name, values in joined("catalogue/").items()})
        rows = rows.sort_values(["probability", "x"], ascending=[False, True], ignore_index=True)
        result = replace(run.result, tables={CATALOGUE: rows})
        if self.model.outputs:  # only now are there the whole image's catalogue and draws
            result = replace(result, draws=list(_joined_draws(tiles)))
            for output in self.model.outputs:
                with blaming(output):
                    result = output.apply(result, whole)
        return replace(run, result=calibrated(replace(result, draws=()), preview.calibration))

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


def _remarks(tiles: list[Arrays]) -> str:
    """The sums over tiles would hide what went wrong in a few."""
    unmixed = sum(not tile["mixed"] for tile in tiles)
    tolerated = len(tiles) / 10
    spreads = [float(tile["spread"]) for tile in tiles]
    remarks = [
        Remark("tiles", f"the chains mixed in {len(tiles) - unmixed} of {len(tiles)}", "search").doubting(
            unmixed,
            f"the chains did not mix in {unmixed} tiles",
            "raise solver.sweep",
            unmixed > tolerated,
        ),
        Remark("residuals", f"{min(spreads):.2f} to {max(spreads):.2f} times the noise", "model").doubting(
            max(spreads) > 1.2,
            "some tiles' residuals exceed the noise",
            "run a crop, and see its report",
            True,
        ),
    ]
    doubts = [Remark(*doubt) for tile in tiles for doubt in json.loads(str(tile.get("doubts", "[]")))]
    for name, count in Counter(doubt.name for doubt in doubts).items():
        first, where = next(d for d in doubts if d.name == name), f"in {count} of {len(tiles)} tiles"
        fails = first.fails and count > tolerated
        remarks.append(first._replace(measured=where, problem=f"{where}, {first.problem}", fails=fails))
    return json.dumps([remark._asdict() for remark in remarks])


def _sample(model: Model, job: Job, means: Means) -> Arrays:
    """What lies in the core, in the whole image's coordinates, at the same number of draws in every tile."""
    image, core, crop, seed = job
    tile_model = model.replace(seed=seed, derived=None, outputs=() if model.outputs else model.outputs)
    scene = resolved(Scene(tile_model, replace(image, calibration=Calibration())))
    records, complete = in_stages(scene, (), means)
    if not complete:
        raise KeyboardInterrupt
    run, inner = assemble(scene, records), core.within(crop)

    def owned(table: Any) -> Any:
        table = table[inner.holds(table)].copy()
        for axis, shift in zip("xyz", crop.corner, strict=False):
            table[axis] += shift
        return table

    stored = np.array([draw for draw in sorted(records[0].configurations) if draw >= records[0].n_warmup])
    count = min(model.solver.draws, 250)  # type: ignore[attr-defined]
    kept = stored[np.linspace(0, len(stored) - 1, count).round().astype(int)]
    outcome = {f"last/{k}": owned(record.configurations[kept[-1]]) for k, record in enumerate(records)}
    if model.derived or model.outputs:
        drawn = np.concatenate([owned(record.configurations[draw]) for record in records for draw in kept])
        outcome["drawn"] = drawn if model.derived else repack_fields(drawn[[*model.object.axes]])
    for group in "posterior", "sample_stats":
        for name, values in run.trace[group].data_vars.items():
            outcome[f"{group}/{name}"] = np.asarray(values)[:, kept - records[0].n_warmup]
    counts = [[inner.holds(record.configurations[draw]).sum() for draw in kept] for record in records]
    tables = {"catalogue": run.catalogue, "objects": pd.DataFrame(records[0].objects)}
    for group, table in tables.items():
        own = owned(table)
        outcome |= {f"{group}/{name}": column.to_numpy() for name, column in own.items()}
    spread = np.asarray(run.trace["residuals"]["spread"]).mean(axis=(0, 1))
    return outcome | {
        "posterior/n_objects": np.array(counts),
        "doubts": np.array(json.dumps([remark for remark in run.remarks if remark.problem])),
        "mixed": np.array(scene.model.solver.is_enough(records)),
        "spread": np.array(spread[0] / (spread[1] or math.inf)),
    }
