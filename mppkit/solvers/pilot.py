"""A short run before the chains begin, which settles what they then hold fixed.

A crowd of objects and a texture in the noise are rival explanations, and a chain does not cross from one to
the other. So the pilot begins twice: once the noise takes what it can first, and once it stays white. The
better goes on until it stops improving.
"""

import math
from collections.abc import Collection
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from mppkit.engine.chain import Chain, new_log
from mppkit.engine.storage import gathered
from mppkit.inference.updates import Updates, calibrated_in, holds_signal
from mppkit.parts import SceneView
from mppkit.parts.unknowns import Values
from mppkit.solvers.pilot_part import part_of
from mppkit.solvers.starting import started

DRAWS, MOST_STAGES = 16, 12  # in a stage; to settle in
SHORT_STAGE = 4  # draws, where only the objects and the background have to settle
MOST_DRAWS = DRAWS * (2 + 2 * MOST_STAGES)
# In standard deviations of the score: what it takes to choose a texture, and for a crowd to be flexible.
TEXTURE_MARGIN, RELEASE_MARGIN = 1.5, 3.0
SLIGHT_GAIN = 0.3  # in log density for each object, which the warm-up can be left to make
CROWDED = 10  # points for each object
OCCAM = 1.5  # what an object's strength, and each of its coordinates, cost in log likelihood


def needs_pilot(chain: Chain) -> bool:
    calibrates = any(own.may_be_texture or own.calibration_rounds for own in chain.program.observations)
    return calibrates or bool(calibrated_in(chain.scene))


def pilot(scene: SceneView) -> dict[str, np.ndarray]:
    """The saved state from which every chain starts."""
    part = part_of(scene) if holds_signal(scene) else None
    if part is None:
        return _from_scratch(scene)
    found = Chain(part)
    found.storage.restore(_from_scratch(part))
    return settled(scene, gathered(own.noise_figures() for own in found.program.observations), found.values)


def settled(scene: SceneView, noise: np.ndarray, values: Values) -> dict[str, np.ndarray]:
    """The state that the objects and the background reach, given the parameters and `noise_figures`."""
    solver: Any = scene.model.solver
    chain = Chain(scene, [scene.model.seed or 0, 2], solver.max_objects).assign(values)
    [signal] = chain.program.observations
    signal.take_noise(noise)
    signal.calibrate()
    chain.storage.recompute()
    started(chain)
    plan = new_log(np.ones(MOST_DRAWS), solver.sweep, tune=MOST_DRAWS)
    updates = Updates(
        chain, SimpleNamespace(tune=MOST_DRAWS, sweep=solver.sweep, tile=0), map, calibrated_in(scene)
    )
    energies: list[float] = []
    for _ in range(MOST_DRAWS // SHORT_STAGE):
        for _ in range(SHORT_STAGE):
            chain.run(plan, solver.sweep)
            updates.apply(chain, len(energies), 1.0, with_noise=False)
            energies.append(chain.energy)
        signal.fit_levels()
        signal.calibrate()
        chain.storage.recompute()
        earlier, last = energies[-2 * SHORT_STAGE : -SHORT_STAGE], energies[-SHORT_STAGE:]
        slight = max(float(np.std(last)), SLIGHT_GAIN * chain.storage.state.move.n)
        if earlier and np.mean(last) > np.mean(earlier) - slight:
            break
    return chain.storage.save()


def _calibrated(scene: SceneView) -> list[str]:
    """Those that are so by their priors. They are slow to mix, and so are freed with care."""
    return [name for name in calibrated_in(scene) if scene.priors[name].calibrated]


def _from_scratch(scene: SceneView) -> dict[str, np.ndarray]:
    best = _Rival(scene, is_crowd=True)
    observations = best.chain.program.observations
    may_be_texture = any(own.may_be_texture for own in observations)
    if (rounds := max((own.calibration_rounds for own in observations), default=0)) and not may_be_texture:
        return best.calibrated(rounds).last_state()
    best.raced()
    if may_be_texture:
        texture = _Rival(scene, is_crowd=False).raced()
        if _is_plainly_better(texture.scores[-DRAWS // 4 :], best.scores[-DRAWS // 2 :], TEXTURE_MARGIN):
            best = texture
            best.hold_noise()
    best.settle()
    state, scores = best.last_state(), best.scores[-DRAWS:]
    if best.is_crowd and _calibrated(scene):
        best.release()
        best.settle()
        if _is_plainly_better(best.scores[-DRAWS:], scores, RELEASE_MARGIN):
            return best.last_state()
    return state


def _is_plainly_better(scores: list[float], simpler: list[float], margin: float) -> bool:
    """Than the simpler explanation's last scores, which may still be rising."""
    draws = np.arange(len(simpler))
    scatter = np.std(simpler - np.polyval(np.polyfit(draws, simpler, 1), draws))
    return bool(np.mean(scores) > np.mean(simpler[-len(scores) :]) + margin * scatter)


def _occam(chain: Chain) -> float:
    """What the objects cost in evidence. The sparser they are, the more it takes to say where each lies."""
    count = chain.storage.state.move.n
    points = sum(data.values.size for data in chain.scene.datasets.values())
    sparseness = math.log(max(points / (CROWDED * (count or 1)), 1.0))
    return count * (OCCAM * (chain.scene.dimensions + 1) + sparseness)


class _Rival:
    """Its `scores` are a rough log evidence at each draw."""

    def __init__(self, scene: SceneView, is_crowd: bool) -> None:
        self.is_crowd, self._sweep = is_crowd, scene.model.solver.sweep
        self.chain = chain = Chain(
            scene, [scene.model.seed or 0, 2, is_crowd], scene.model.solver.max_objects
        )
        self.scores: list[float] = []
        self._values: list[Any] = []
        self._plan = new_log(np.ones(MOST_DRAWS), self._sweep, tune=MOST_DRAWS)
        self.release(held=_calibrated(scene) if is_crowd else ())
        for own in chain.program.observations:
            own.stays_white = is_crowd
        if not is_crowd:
            for term in scene.model.observations:
                chain.assign(term.loose_values(scene))
            for own in chain.program.observations * DRAWS:
                own.update_noise(chain.storage, 1.0)
            self._calibrate()
        started(chain)

    def release(self, held: Collection[str] = ()) -> None:
        """From now on, update all parameters but those."""
        self._updates = Updates(
            self.chain, SimpleNamespace(tune=MOST_DRAWS, sweep=self._sweep, tile=0), map, held
        )

    def hold_noise(self) -> None:
        """Its calibrated parameters stay as they are, or fragments and faint objects would wear them down."""
        self.release(held=self._updates.of_noise.intersection(_calibrated(self.chain.scene)))

    def _calibrate(self) -> None:
        for own in self.chain.program.observations:
            own.calibrate()
        self.chain.storage.recompute()

    def run_stage(self, with_noise: bool = True) -> None:
        chain = self.chain
        for _ in range(DRAWS):
            chain.run(self._plan, self._sweep)
            self._updates.apply(chain, len(self.scores), 1.0, with_noise)
            if with_noise and (self.is_crowd or len(self.scores) < 2 * DRAWS):
                self._calibrate()
            self.scores.append(-chain.energy - _occam(chain))
            self._values.append(chain.values)

    def calibrated(self, rounds: int) -> Self:
        """With no rival: everything is estimated from the start."""
        self.release()
        self._calibrate()
        for _ in range(math.ceil(rounds / DRAWS)):
            self.run_stage()
        return self

    def raced(self) -> Self:
        """A crowd's first stage is with the noise as it was given."""
        self.run_stage(with_noise=not self.is_crowd)
        self.run_stage()
        return self

    def settle(self) -> None:
        """Go on until a stage is no better than the one two before it."""
        self.run_stage()
        for _ in range(MOST_STAGES - 1):
            self.run_stage()
            earlier, _, last = np.reshape(self.scores[-3 * DRAWS :], (3, -1))
            if last.mean() < earlier.mean() + last.std():
                return

    def last_state(self) -> dict[str, np.ndarray]:
        recent = self._values[-2 * DRAWS :]
        names = calibrated_in(self.chain.scene)
        medians = {name: np.median([values[name] for values in recent], axis=0) for name in names}
        self.chain.assign({name: value if value.ndim else float(value) for name, value in medians.items()})
        return self.chain.storage.save()
