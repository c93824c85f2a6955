"""The steps from the chains' records to a result. Whole runs, mosaics and movies share them."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mppkit.image import Image
from mppkit.inference.observed import conditioned
from mppkit.outputs import Output, Result
from mppkit.parts import Remark, blaming
from mppkit.runs.drawing import styled
from mppkit.scene import Scene
from mppkit.scene.modelfile import ModelText
from mppkit.solvers import Record

if TYPE_CHECKING:
    from mppkit.outputs.picture import Preview

ApplyOutput = Callable[[Output, Result], Result]


def result_chain(scene: Scene, records: Sequence[Record]) -> int:
    """Choose the chain whose objects are the result: the lowest in energy when annealing, else the first."""
    if scene.model.solver.mode == "cools":
        return int(np.argmin([record.energy for record in records]))
    return 0


def first_result(scene: Scene, records: Sequence[Record]) -> Result:
    """Make the result that the outputs are given: the objects and, when sampling, the catalogue and draws."""
    import pandas as pd

    from mppkit.runs.cataloguing import catalogued
    from mppkit.runs.stored_draws import stored_objects

    kind = scene.model.object
    objects = records[result_chain(scene, records)].objects
    result = Result(pd.DataFrame(objects), kind.geometry, kind.outline(objects))
    result = styled(catalogued(result, scene, records), scene)
    if scene.model.solver.mode == "samples" and not result.draws:
        return replace(result, draws=stored_objects(records))
    return result


def with_outputs(result: Result, scene: Scene, apply: ApplyOutput | None = None) -> Result:
    """Apply the model's outputs in turn. Only they need the draws, which are then dropped."""
    for output in scene.model.outputs or ():
        with blaming(output):
            result = output.apply(result, scene) if apply is None else apply(output, result)
    return replace(result, draws=())


def remarks_on(scene: Scene, records: Sequence[Record], result: Result) -> list[Remark]:
    """Collect the parts' remarks, and add one for each prior whose range is too narrow for the data."""
    from mppkit.runs.pressing import pressed

    remarks = [remark for part in scene.model.parts() for remark in part.remarks(scene, result)]
    return [*remarks, *pressed(conditioned(scene), records)]


def run_facts(
    scene: Scene, model: ModelText, image: "Image | Preview | None", remarks: Sequence[Remark]
) -> dict[str, object]:
    """Give the trace's attributes for a run that is complete, and whose result is its first chain's."""
    facts: dict[str, object] = {
        "seed": scene.model.seed,
        "model": model.text,
        "complete": 1,
        "result_chain": 0,
    }
    if image is not None:
        facts["image_shape"] = np.array(image.shape)
    if remarks:
        facts["remarks"] = json.dumps([remark._asdict() for remark in remarks])
    return facts
