"""Compiling a chain's entries on other cores, before it asks for them."""

from mppkit.compiler.cache import Job, compile_ahead
from mppkit.engine import entries, queries, step
from mppkit.engine.bound import Bound
from mppkit.engine.bundles import new_chain
from mppkit.engine.chain import new_plan
from mppkit.engine.program import propose_for
from mppkit.engine.storage import new_question
from mppkit.parts import SceneView


def prepare_to_move(scene: SceneView) -> None:
    """Start compiling the step, the queries and the kernels."""
    state = new_chain(scene)
    # The longest jobs come first, and the kernels from the last, since the chain will begin with the first.
    jobs = [
        Job(step.run, state, new_plan([], 0)),
        Job(queries.query, state, new_question(0, state.move.blank, 0)),
    ]
    for kernel in reversed(scene.model.kernels or ()):
        propose = propose_for(kernel, scene)
        bound = Bound(scene, kernel, {"arguments": (propose, 1)}, {})
        jobs.append(Job(propose, state.move, bound.bundle, wrap=entries.kernel_entry))
    compile_ahead(jobs)
