"""Compiling a chain's entries on other cores, before it asks for them."""

import numpy as np

from mppkit.compiler.cache import compile_ahead
from mppkit.engine import entries, queries, step
from mppkit.engine.bound import Bound
from mppkit.engine.bundles import new_chain
from mppkit.engine.chain import new_log
from mppkit.engine.storage import new_question
from mppkit.parts import SceneView


def prepare_to_move(scene: SceneView) -> None:
    """The longest first, and the kernels from the last, since the chain itself will begin with the first."""
    weights = dict.fromkeys(("energy_weights", "reference_weights", "constants"), np.zeros(0))
    state = new_chain(scene, {"n_unary": 0, "shared_reach": 0.0, **weights})
    jobs: list = [(None, step.run, state, new_log([], 0))]
    jobs.append((None, queries.query, state, new_question(0, state.move.blank, 0)))
    for kernel in (scene.model.kernels or ())[::-1]:
        bound = Bound(scene, kernel, {"arguments": (propose := kernel.propose_for(scene), 1)}, {})
        jobs.append((entries.kernel_entry, propose, state.move, bound.bundle))
    compile_ahead(jobs)
