"""A short run before the chains begin, which settles what they then hold fixed.

A crowd of objects and a texture in the noise are rival explanations, and a chain does not cross from one to
the other. So the pilot begins twice: once the noise takes what it can first, and once it stays white. The
better goes on until it stops improving.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from mppkit.engine.chain import Chain, new_plan
from mppkit.engine.storage import gathered
from mppkit.inference.updates import Updates, calibrated_in, holds_signal
from mppkit.parts import SceneView
from mppkit.parts.unknowns import Values
from mppkit.solvers.pilot_part import part_of
from mppkit.solvers.starting import started

DRAWS = 16  # in a stage
SHORT_STAGE = 4  # draws, where only the objects and the background have to settle
MOST_STAGES = 12  # to settle in
MOST_DRAWS = DRAWS * (2 + 2 * MOST_STAGES)
# In standard deviations of the score: what it takes to choose a texture, and to free a crowd's parameters.
TEXTURE_MARGIN = 1.5
RELEASE_MARGIN = 3.0
SLIGHT_GAIN = 0.3  # in log density for each object, which the warm-up can be left to make
CROWDED = 10  # data points for each object
OCCAM = 1.5  # what an object's strength, and each of its coordinates, cost in log likelihood


class _PilotSettings(NamedTuple):
    """The `UpdateSettings` of a pilot run, which tunes throughout and is never tiled."""

    sweep: int | None
    max_objects: int | None
    tune: int = MOST_DRAWS
    tile: float | None = None


def _pilot_updates(chain: Chain, held: Collection[str]) -> Updates:
    solver = chain.scene.model.solver
    return Updates(chain, _PilotSettings(solver.sweep, solver.max_objects), map, held)


def needs_pilot(chain: Chain) -> bool:
    observations = chain.program.observations
    if any(observation.may_be_texture or observation.calibration_rounds for observation in observations):
        return True
    return bool(calibrated_in(chain.scene))


def pilot(scene: SceneView) -> dict[str, np.ndarray]:
    """The saved state from which every chain starts."""
    part = part_of(scene) if holds_signal(scene) else None
    if part is None:
        return _from_scratch(scene)
    on_part = Chain(part)
    on_part.storage.restore(_from_scratch(part))
    noise = gathered(observation.noise_figures() for observation in on_part.program.observations)
    return settled(scene, noise, on_part.values)


def settled(scene: SceneView, noise: np.ndarray, values: Values) -> dict[str, np.ndarray]:
    """The state that the objects and the background reach, given the parameters and `noise_figures`."""
    solver = scene.model.solver
    chain = Chain(scene, [scene.model.seed or 0, 2], solver.max_objects).assign(values)
    [signal] = chain.program.observations
    signal.take_noise(noise)
    _calibrate(chain)
    started(chain)
    plan = new_plan(np.ones(MOST_DRAWS), solver.sweep, tune=MOST_DRAWS)
    updates = _pilot_updates(chain, held=calibrated_in(scene))
    energies: list[float] = []
    for _ in range(MOST_DRAWS // SHORT_STAGE):
        for _ in range(SHORT_STAGE):
            chain.run(plan, solver.sweep)
            updates.apply(chain, len(energies), 1.0, with_noise=False)
            energies.append(chain.energy)
        signal.fit_levels()
        _calibrate(chain)
        earlier = energies[-2 * SHORT_STAGE : -SHORT_STAGE]
        last = energies[-SHORT_STAGE:]
        slight = max(float(np.std(last)), SLIGHT_GAIN * chain.storage.state.move.n)
        if earlier and np.mean(last) > np.mean(earlier) - slight:
            break
    return chain.storage.save()


def _calibrate(chain: Chain) -> None:
    for observation in chain.program.observations:
        observation.calibrate()
    chain.storage.recompute()


def _slow_parameters(scene: SceneView) -> list[str]:
    """The parameters whose priors are `calibrated`. They are slow to mix, and so are freed with care."""
    return [name for name in calibrated_in(scene) if scene.priors[name].calibrated]


def _guessed_parameters(chain: Chain) -> list[str]:
    """The parameters of the observations that start near the truth."""
    guessed = [observation.part for observation in chain.program.observations if observation.is_guessed]
    return [name for part in guessed for name in part.parameter_priors()]


def _from_scratch(scene: SceneView) -> dict[str, np.ndarray]:
    best = _PilotRun(scene, is_crowd=True)
    observations = best.chain.program.observations
    may_be_texture = any(observation.may_be_texture for observation in observations)
    rounds = max((observation.calibration_rounds for observation in observations), default=0)
    if rounds and not may_be_texture:
        best.run_unopposed(rounds)
        return best.last_state()

    best.run_first_stages()
    if may_be_texture:
        texture = _PilotRun(scene, is_crowd=False)
        texture.run_first_stages()
        if _is_plainly_better(texture.scores[-DRAWS // 4 :], best.scores[-DRAWS // 2 :], TEXTURE_MARGIN):
            best = texture
            best.hold_noise()
            best.simplify_noise()
    best.settle()
    state = best.last_state()
    if best.is_crowd and _slow_parameters(scene):
        scores_while_held = best.scores[-DRAWS:]
        best.release()
        best.settle()
        if _is_plainly_better(best.scores[-DRAWS:], scores_while_held, RELEASE_MARGIN):
            return best.last_state()
    return state


def _is_plainly_better(scores: list[float], simpler: list[float], margin: float) -> bool:
    """Whether some scores beat the last ones of a simpler explanation, which may still be rising."""
    draws = np.arange(len(simpler))
    trend = np.polyval(np.polyfit(draws, simpler, 1), draws)
    scatter = np.std(simpler - trend)
    return bool(np.mean(scores) > np.mean(simpler[-len(scores) :]) + margin * scatter)


def _occam_penalty(chain: Chain) -> float:
    """What the objects cost in evidence. The sparser they are, the more it takes to say where each lies."""
    count = chain.storage.state.move.n
    points = sum(data.values.size for data in chain.scene.datasets.values())
    sparseness = math.log(max(points / (CROWDED * (count or 1)), 1.0))
    return count * (OCCAM * (chain.scene.dimensions + 1) + sparseness)


class _PilotRun:
    """A chain that tries one explanation: a crowd of objects in white noise, or else a texture.

    Attributes:
        scores: a rough log evidence at each draw.
    """

    def __init__(self, scene: SceneView, is_crowd: bool) -> None:
        solver = scene.model.solver
        self.is_crowd = is_crowd
        self.chain = Chain(scene, [scene.model.seed or 0, 2, is_crowd], solver.max_objects)
        self.scores: list[float] = []
        self._values: list[Values] = []
        self._sweep = solver.sweep
        self._plan = new_plan(np.ones(MOST_DRAWS), self._sweep, tune=MOST_DRAWS)
        self.release()
        for observation in self.chain.program.observations:
            observation.stays_white = is_crowd
        if not is_crowd:
            self._let_noise_go_first()
        started(self.chain)

    def _let_noise_go_first(self) -> None:
        chain = self.chain
        for term in chain.scene.model.observations:
            chain.assign(term.loose_values(chain.scene))
        for _ in range(DRAWS):
            for observation in chain.program.observations:
                observation.update_noise(chain.storage, 1.0)
        _calibrate(chain)

    def release(self, held: Collection[str] = ()) -> None:
        """From now on, update every parameter but the `held` ones."""
        self._updates = _pilot_updates(self.chain, held)

    def hold_noise(self) -> None:
        """Hold the noise's calibrated parameters, which fragments and faint objects would wear down."""
        self.release(held=self._updates.of_noise.intersection(_slow_parameters(self.chain.scene)))

    def simplify_noise(self) -> None:
        """A texture may win by chance, or for its freer shapes, and its filter would slow every move."""
        for observation in self.chain.program.observations:
            observation.simplify_noise(self.chain.storage)
        _calibrate(self.chain)

    def run_stage(self, with_noise: bool = True) -> None:
        chain = self.chain
        for _ in range(DRAWS):
            chain.run(self._plan, self._sweep)
            self._updates.apply(chain, len(self.scores), 1.0, with_noise)
            if with_noise and (self.is_crowd or len(self.scores) < 2 * DRAWS):
                _calibrate(chain)
            self.scores.append(-chain.energy - _occam_penalty(chain))
            self._values.append(chain.values)

    def run_unopposed(self, rounds: int) -> None:
        """Run a pilot that has no rival, and so estimates everything from the start."""
        _calibrate(self.chain)
        for _ in range(math.ceil(rounds / DRAWS)):
            self.run_stage()

    def run_first_stages(self) -> None:
        """Run the two stages on which the rivals are compared.

        A crowd's first stage keeps the given noise, and the shape that a first look found. Otherwise its
        objects could widen until they paved the background.
        """
        if self.is_crowd:
            slow = _slow_parameters(self.chain.scene)
            self.release(held=[*slow, *_guessed_parameters(self.chain)])
            self.run_stage(with_noise=False)
            self.release(held=slow)
        else:
            self.run_stage()
        self.run_stage()

    def settle(self) -> None:
        """Go on until a stage is no better than the one two before it."""
        self.run_stage()
        for _ in range(MOST_STAGES - 1):
            self.run_stage()
            earlier, _, last = np.reshape(self.scores[-3 * DRAWS :], (3, -1))
            if last.mean() < earlier.mean() + last.std():
                return

    def last_state(self) -> dict[str, np.ndarray]:
        """The chain's saved state, with each calibrated parameter at its median over the last two stages."""
        recent = self._values[-2 * DRAWS :]
        medians = {}
        for name in calibrated_in(self.chain.scene):
            median = np.median([values[name] for values in recent], axis=0)
            medians[name] = median if median.ndim else float(median)
        self.chain.assign(medians)
        return self.chain.storage.save()
