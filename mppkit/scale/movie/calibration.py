"""The pilot runs of a movie: one for the parameters and the noise, and one for each sheet's background."""

import json
import math
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from mppkit.engine.chain import Chain, new_log
from mppkit.engine.storage import gathered
from mppkit.inference.draws import hold
from mppkit.inference.updates import Updates, calibrated_in
from mppkit.parts.unknowns import Values, flattened, shaped
from mppkit.runs.checkpoint import Arrays
from mppkit.runs.driver import resolved
from mppkit.runs.executor import Means
from mppkit.runs.run import first_result, remarks_on
from mppkit.runs.stored_draws import stored_draw
from mppkit.scale.pieces import sampled
from mppkit.scene import Scene
from mppkit.solvers.starting import started

CALIBRATION_DRAWS = 30
DRAWS, MOST_STAGES = 4, 50  # in a stage; to settle in


def calibration(typical: Scene, means: Means) -> Arrays:
    """From a short run on typical frames.

    The parameters' `values`, the figures of the `noise`, the `count` of objects, and the parts' `choices`.
    """
    solver = typical.model.solver.replace(draws=CALIBRATION_DRAWS, until_mixed=None)
    if calibrated_in(typical):  # the pilot that it then has leaves nothing to warm up
        solver = solver.replace(tune=0)
    scene = resolved(typical.altered(solver=solver, chains=1))
    [record] = sampled(scene, means)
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
    return shaped(typical.priors, found["values"])


def settled(scene: Scene, noise: np.ndarray, values: Values) -> Mapping[str, np.ndarray]:
    """The state from which a sheet's chains start, and whose background and noise they hold."""
    solver: Any = scene.model.solver
    chain = Chain(scene, [scene.model.seed or 0, 2], solver.max_objects).assign(values)
    [signal] = chain.program.observations
    signal.stays_white = True  # which leaves the correlation as the calibration found it
    signal.take_noise(noise)
    signal.calibrate()
    chain.storage.recompute()
    started(chain)
    plan = new_log(np.ones(DRAWS * MOST_STAGES), solver.sweep, tune=DRAWS * MOST_STAGES)
    updates = Updates(
        chain, SimpleNamespace(tune=plan.tune, sweep=solver.sweep, tile=0), map, calibrated_in(scene)
    )
    for stage in range(MOST_STAGES):
        before = chain.energy
        for draw in range(stage * DRAWS, (stage + 1) * DRAWS):
            chain.run(plan, solver.sweep)
            updates.apply(chain, draw, 1.0, with_noise=draw % DRAWS == DRAWS - 1)
        # The energy of a chain at rest varies by about the root of the number of its unknowns.
        has_settled = chain.energy > before - math.sqrt(signal.unknowns.size + len(chain.objects))
        signal.calibrate()
        chain.storage.recompute()
        if has_settled:
            break
    return chain.storage.save()
