"""The work on a block of frames: on a montage of them, or on one by itself."""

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
from mppkit.runs.finishing import first_result, remarks_on, with_outputs
from mppkit.runs.residuals import Residuals
from mppkit.runs.stages import mixing_rule
from mppkit.runs.stored_draws import stored_objects
from mppkit.scale import pieces
from mppkit.scale.movie.montage import Montage
from mppkit.scene import Model, Scene
from mppkit.solvers import Record
from mppkit.solvers.pilot import settled

FRAMES = "frames"


class Block(NamedTuple):
    """Frames that are sampled together.

    Attributes:
        numbers: the frames' places in the movie.
        montage: how they are laid out as one image. Without one, the block is a single frame.
        noise, values: the noise's figures and the parameters that the movie's pilot run found.
    """

    numbers: Sequence[int]
    frames: Sequence[Image]
    seed: int
    montage: Montage | None
    noise: np.ndarray
    values: Values


class _Frame(NamedTuple):
    """One frame's share of a block. `columns` are those of its row in the table of frames."""

    result: Result
    columns: dict[str, float]
    remarks: list[Remark]


def held_in(scene: Scene) -> list[str]:
    """The parameters that all frames share: the signal's and the calibrated ones. The rest may vary."""
    assert scene.model.signal
    own = scene.model.signal.parameter_priors()
    return [name for name, prior in scene.priors.items() if prior.calibrated or name in own]


def sample_block(model: Model, block: Block, resources: Resources) -> Arrays:
    """Sample a block, and return its draws, tables and checks."""
    scene = _scene_of(model.replace(seed=block.seed), block)
    records = pieces.sampled(scene, resources)
    result = first_result(scene, records)
    if block.montage:
        frames = list(_on_montage(block.montage, len(block.frames), scene, records, result))
    else:
        frames = [_alone(scene, records, result)]
    return {
        **pieces.draws_of(scene, records),
        **pieces.packed_tables(_tables(scene, block.numbers, frames)),
        **pieces.packed_remarks([frame.remarks for frame in frames]),
    }


def _scene_of(model: Model, block: Block) -> Scene:
    """On a montage, the shared parameters are held at the values that the pilot run found."""
    if not block.montage:
        return resolved(Scene(model, block.frames[0]))
    scene = resolved(block.montage.scene(model, block.frames))
    held = {name: scene.priors[name].replace(calibrated=True) for name in held_in(scene)}
    scene.priors = scene.priors | held
    if has_updates(scene):
        scene.settled = settled(scene, block.noise, block.values)
    return scene


def _tables(scene: Scene, numbers: Sequence[int], frames: Sequence[_Frame]) -> dict[str, pd.DataFrame]:
    """The tables of all the frames together, each with the column `frame` first."""
    by_stem: dict[str, dict[int, pd.DataFrame]] = defaultdict(dict)
    rows = []
    for number, frame in zip(numbers, frames, strict=True):
        result = with_outputs(frame.result, scene)
        for stem, table in {"objects": result.objects, **result.tables}.items():
            by_stem[stem][number] = table
        doubt = "; ".join(remark.problem for remark in frame.remarks if remark.fails)
        rows.append({"frame": number, **frame.columns, "doubt": doubt})
    tables = {}
    for stem, by_frame in by_stem.items():
        lengths = [len(table) for table in by_frame.values()]
        tables[stem] = pieces.concatenated(list(by_frame.values())).drop(columns="frame", errors="ignore")
        tables[stem].insert(0, "frame", np.repeat(list(by_frame), lengths))
    return tables | {FRAMES: pd.DataFrame(rows)}


def _moments(name: str, draws: np.ndarray) -> dict[str, float]:
    return {name: float(np.mean(draws)), f"{name}_sd": float(np.std(draws))}


def _alone(scene: Scene, records: Sequence[Record], result: Result) -> _Frame:
    """The outcome of a frame that was sampled by itself, with parameters of its own."""
    columns: dict[str, float] = {}
    for name in ["n_objects", *scene.priors, *(part.label for part in scene.model.derived or ())]:
        draws = np.concatenate([record.variables[name][record.n_warmup :] for record in records])
        if draws.ndim == 1:
            columns |= _moments(name, draws)
    return _Frame(result, columns, pieces.checks(scene, records, result))


def _unmixed(rows: pd.DataFrame, chains: int, counts: np.ndarray) -> float:
    """The share of a frame's objects that did not mix. An empty frame has nothing to mix."""
    if rows.empty and not np.median(counts):
        return 0.0
    return unmixed_share(rows, chains, counts.mean())


def _on_montage(
    montage: Montage, count: int, scene: Scene, records: Sequence[Record], result: Result
) -> Iterator[_Frame]:
    """Split a montage's outcome into its frames.

    If the montage has mixed, then as in any image its few stubborn blends are only flagged in their rows. If
    it has not, each frame is judged by its own rows.
    """
    rule = mixing_rule(scene, records)
    has_mixed = rule.is_met
    shared = remarks_on(scene, records, result)
    residuals = Residuals(scene, records)
    counts = np.array([np.bincount(montage.slots(own), minlength=count) for own in stored_objects(records)])
    objects = montage.by_frame(result.objects, count)
    rows = montage.by_frame(result.tables[CATALOGUE], count)
    draws = [montage.by_frame(draw, count) for draw in result.draws] if scene.model.outputs else []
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
        remarks = [mixing, *residuals.judged(montage.slices(slot)), *shared]
        yield _Frame(own, _moments("n_objects", counts[:, slot]), remarks)
