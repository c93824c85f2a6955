"""The pilot run of a movie, which finds the parameters and the noise that all its frames share."""

import json

import numpy as np

from mppkit.engine.chain import Chain
from mppkit.engine.storage import gathered
from mppkit.inference.draws import hold
from mppkit.inference.updates import calibrated_in
from mppkit.parts.unknowns import Values, flattened, shaped
from mppkit.runs.checkpoint import Arrays
from mppkit.runs.driver import resolved
from mppkit.runs.executor import Resources
from mppkit.runs.finishing import first_result, remarks_on
from mppkit.runs.stored_draws import stored_draw
from mppkit.scale.pieces import sampled
from mppkit.scene import Scene

CALIBRATION_DRAWS = 30


def calibration(typical: Scene, resources: Resources) -> Arrays:
    """Make a short run on typical frames.

    Returns the parameters' `values`, the figures of the `noise`, the `count` of objects, and the parts'
    `choices`.
    """
    solver = typical.model.solver.replace(draws=CALIBRATION_DRAWS, until_mixed=None)
    if calibrated_in(typical):  # the pilot that it then has leaves nothing to warm up
        solver = solver.replace(tune=0)
    scene = resolved(typical.altered(solver=solver, chains=1))
    [record] = sampled(scene, resources)
    medians = {name: np.median(record.variables[name][record.n_warmup :], axis=0) for name in scene.priors}
    chain = Chain(scene)
    hold(chain, stored_draw(scene, record, CALIBRATION_DRAWS - 1), chain.random)
    remarks = remarks_on(scene, [record], first_result(scene, [record]))
    return {
        "choices": np.array(json.dumps([remark for remark in remarks if remark.about == "choice"])),
        "values": flattened(medians),
        "noise": gathered(own.noise_figures() for own in chain.program.observations),
        "count": np.median(record.variables["n_objects"][record.n_warmup :]),
    }


def values_in(found: Arrays, typical: Scene) -> Values:
    """The parameters' values by name, from what `calibration` returned."""
    return shaped(typical.priors, found["values"])
