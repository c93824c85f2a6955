"""The work on a block of frames: on a sheet of them, or on one by itself."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from mppkit.common.convergence import unmixed_share
from mppkit.image import Image
from mppkit.inference.updates import has_updates
from mppkit.outputs import Result
from mppkit.outputs.catalogue import CATALOGUE
from mppkit.parts import Remark
from mppkit.parts.unknowns import Values
from mppkit.runs.checkpoint import Arrays
from mppkit.runs.driver import resolved
from mppkit.runs.executor import Resources
from mppkit.runs.residuals import Residuals
from mppkit.runs.run import first_result, remarks_on, with_outputs
from mppkit.runs.stages import mixing_rule
from mppkit.runs.stored_draws import stored_objects
from mppkit.scale import pieces
from mppkit.scale.movie.sheet import Sheet
from mppkit.scene import Model, Scene
from mppkit.solvers import Record
from mppkit.solvers.pilot import settled

FRAMES = "frames"


class Block(NamedTuple):
    """Frames and their `numbers`. On a `sheet`, they start from the pilot's `noise` and `values`."""

    numbers: Sequence[int]
    frames: Sequence[Image]
    seed: int
    sheet: Sheet | None
    noise: np.ndarray
    values: Values


class _Frame(NamedTuple):
    """`columns` are those of its row in the table of frames."""

    result: Result
    columns: dict[str, float]
    remarks: list[Remark]


def held_in(scene: Scene) -> list[str]:
    """The signal's parameters and the calibrated ones. The objects' laws may change in time."""
    assert scene.model.signal
    own = scene.model.signal.parameter_priors()
    return [name for name, law in scene.priors.items() if law.calibrated or name in own]


def sample_block(model: Model, block: Block, resources: Resources) -> Arrays:
    model = model.replace(seed=block.seed)
    if block.sheet:
        scene = resolved(block.sheet.scene(model, block.frames))
        held = held_in(scene)
        scene.priors = {
            k: law.replace(calibrated=True) if k in held else law for k, law in scene.priors.items()
        }
        if has_updates(scene):
            scene.settled = settled(scene, block.noise, block.values)
    else:
        scene = resolved(Scene(model, block.frames[0]))
    records = pieces.sampled(scene, resources)
    result = first_result(scene, records)
    if block.sheet:
        frames = [*_on_sheet(block.sheet, len(block.frames), scene, records, result)]
    else:
        frames = [_alone(scene, records, result)]
    return {
        **pieces.draws_of(scene, records),
        **pieces.packed_tables(_tables(scene, block.numbers, frames)),
        **pieces.packed_remarks([frame.remarks for frame in frames]),
    }


def _tables(scene: Scene, numbers: Sequence[int], frames: Sequence[_Frame]) -> dict[str, pd.DataFrame]:
    """Those of all the frames, each with the column `frame` first."""
    by_stem = defaultdict[str, dict[int, pd.DataFrame]](dict)
    rows = []
    for number, frame in zip(numbers, frames, strict=True):
        result = with_outputs(frame.result, scene)
        for stem, table in {"objects": result.objects, **result.tables}.items():
            by_stem[stem][number] = table
        doubt = "; ".join(remark.problem for remark in frame.remarks if remark.fails)
        rows.append({"frame": number, **frame.columns, "doubt": doubt})
    tables = {}
    for stem, own in by_stem.items():
        tables[stem] = pieces.concatenated([*own.values()]).drop(columns="frame", errors="ignore")
        tables[stem].insert(0, "frame", np.repeat([*own], [*map(len, own.values())]))
    return tables | {FRAMES: pd.DataFrame(rows)}


def _moments(name: str, draws: np.ndarray) -> dict[str, float]:
    return {name: float(np.mean(draws)), f"{name}_sd": float(np.std(draws))}


def _alone(scene: Scene, records: Sequence[Record], result: Result) -> _Frame:
    columns: dict[str, float] = {}
    for name in ["n_objects", *scene.priors, *(part.label for part in scene.model.derived or ())]:
        draws = np.concatenate([record.variables[name][record.n_warmup :] for record in records])
        if draws.ndim == 1:
            columns |= _moments(name, draws)
    return _Frame(result, columns, pieces.checks(scene, records, result))


def _unmixed(rows: pd.DataFrame, chains: int, counts: np.ndarray) -> float:
    """An empty frame has nothing to mix."""
    return 0.0 if rows.empty and not np.median(counts) else unmixed_share(rows, chains, counts.mean())


def _on_sheet(
    sheet: Sheet, count: int, scene: Scene, records: Sequence[Record], result: Result
) -> Iterator[_Frame]:
    """A sheet that has mixed is like an image that has: its few stubborn blends are flagged in their rows."""
    rule = mixing_rule(scene, records)
    has_mixed = rule.is_met
    shared = remarks_on(scene, records, result)
    residuals = Residuals(scene, records)
    counts = np.array([np.bincount(sheet.slots(own), minlength=count) for own in stored_objects(records)])
    objects, rows = (sheet.by_frame(table, count) for table in (result.objects, result.tables[CATALOGUE]))
    draws = [sheet.by_frame(draw, count) for draw in result.draws] if scene.model.outputs else []
    for slot in range(count):
        own = replace(
            result,
            objects=objects[slot],
            outlines=scene.model.object.outline(objects[slot]),
            tables={CATALOGUE: rows[slot]},
            draws=[draw[slot] for draw in draws],
        )
        own_rule = rule._replace(unmixed=partial(_unmixed, rows[slot], len(records), counts[:, slot]))
        mixing = pieces.on_mixing(rule if has_mixed else own_rule)
        remarks = [mixing, *residuals.judged(sheet.slices(slot)), *shared]
        yield _Frame(own, _moments("n_objects", counts[:, slot]), remarks)
