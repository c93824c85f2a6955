"""All that changes between two sweeps: the parameters, and the observations' backgrounds and noises."""

import math
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Protocol, runtime_checkable

import numpy as np

from mppkit.engine import queries
from mppkit.engine.assignment import Assignment
from mppkit.engine.chain import Chain
from mppkit.engine.program import Setting
from mppkit.engine.storage import gathered, scatter
from mppkit.engine.tiles import Spread, Tiling
from mppkit.errors import FieldError, InputError
from mppkit.inference.carrying import Carrier
from mppkit.inference.constant import Exchange, PoissonConstant, has_known_constant, prior_of
from mppkit.inference.rate import conjugate_rates, redraw_rate
from mppkit.inference.walk import Value, Walk
from mppkit.observations import CorrelatedNoise, DriftingNoise, Signal, Smooth
from mppkit.observations.queries import settled_first
from mppkit.parts import Part, SceneView
from mppkit.parts.instances import Instances
from mppkit.parts.unknowns import Values
from mppkit.space.distributions import Dirichlet, Distribution

ROUNDS_IF_OBSERVED = 2  # of updates in each draw, when no objects move
SETTLING_ROUNDS = 30
MEASURE_EVERY = 100  # draws
TRIES = 1000
# A background is updated in several passes, which get about a third of the time.
VALUES_PER_PROPOSAL = 60
MOST_PASSES = 5
# With so many objects, the doubt about what they share is a few percent of the variance of each.
PINNING_OBJECTS = 40


@runtime_checkable
class UpdateSettings(Protocol):
    """The settings of a solver that `Updates` reads."""

    @property
    def tune(self) -> int: ...
    @property
    def sweep(self) -> int | None: ...
    @property
    def tile(self) -> float | None: ...
    @property
    def max_objects(self) -> int | None: ...


def has_updates(scene: SceneView) -> bool:
    """Whether the model has parameters, or a background or a noise that is sampled."""
    if scene.priors:
        return True
    return any(
        isinstance(getattr(term, name, None), Smooth | CorrelatedNoise | DriftingNoise)
        for term in scene.model.observations
        for name in ("background", "noise")
    )


def calibrated_in(scene: SceneView) -> list[str]:
    """The parameters that a pilot run estimates, and the chains hold fixed."""
    if getattr(scene.model.solver, "sample_all", None) or not scene.datasets:
        return []
    held = _parameters_of(scene.model.observations) if holds_signal(scene) else set()
    return [name for name, prior in scene.priors.items() if prior.calibrated or name in held]


def holds_signal(scene: SceneView) -> bool:
    """Whether the data points or the objects are so many that they pin the signal's parameters and noise."""
    solver = scene.model.solver
    pilot_size = getattr(solver, "pilot_size", None)
    if not pilot_size or solver.sample_all:
        return False
    if sum(data.values.size for data in scene.datasets.values()) > pilot_size:
        return True
    guesses = [term.first_objects(scene) for term in scene.model.observations]
    return any(len(guess["x"]) >= PINNING_OBJECTS for guess in guesses if guess is not None)


def _parameters_of(parts: Iterable[Part]) -> set[str]:
    return {name for part in parts for name in part.parameter_priors()}


def drawn(scene: SceneView, random: np.random.Generator) -> Values:
    """Values from the priors. Those that a part or another prior cannot take are drawn again."""
    for _ in range(TRIES):
        with suppress(FieldError):
            values: dict[str, Value] = {}
            for name, prior in scene.priors.items():
                numbers = prior.with_values(values).sample(random, math.prod(prior.shape))
                values[name] = numbers.reshape(prior.shape) if prior.shape else float(numbers[0])
            for part in scene.model.object, *scene.model.energy:
                part.with_values(values)
            return values
    raise InputError("the priors give hardly any values that the model's parts can take")


def assign_from_prior(chain: Chain, scene: SceneView | None = None) -> None:
    """Draw the chain's parameters from their priors. Pass the whole `scene` if the chain lacks some terms."""
    Assignment(chain.storage, drawn(scene or chain.scene, chain.random))


def follow_prior(chain: Chain, mover: Chain | Tiling, length: float) -> None:
    """Let the objects settle under new values: `length` proposals each, once they stop multiplying."""
    if not chain.is_allowed:
        chain.clear().begin()
    move = chain.storage.state.move
    count_before = -math.inf
    while move.n > 1.5 * count_before + 10:
        count_before = move.n
        mover.advance(math.ceil(length * (move.n + 10)), 1.0)
    mover.advance(math.ceil(length * (move.n + 10)), 1.0)


def start_observed(chain: Chain) -> Chain:
    """Put in the observed objects, under values of the parameters that allow them."""
    objects = chain.scene.model.start
    for _ in range(TRIES):
        each_is_allowed = chain.storage.ask(queries.TRY_ADDING, objects).allowed.all()
        if each_is_allowed and chain.insert(objects).is_allowed:
            return chain
        chain.clear()
        assign_from_prior(chain)
    raise InputError("observed: the model forbids these objects or their marks, whatever the priors give")


def _require_free_members(chain: Chain) -> None:
    """Refuse an array parameter, such as a symmetric matrix, whose members cannot change one at a time."""
    for name, value in chain.values.items():
        if not np.ndim(value) or isinstance(chain.scene.priors[name], Dirichlet):  # shares change together
            continue
        for index in np.ndindex(np.shape(value)):
            nudged = value.copy()
            nudged[index] += 1e-9 * (abs(nudged[index]) or 1.0)
            try:
                chain.program.setting_for({**chain.values, name: nudged})
            except FieldError as error:
                raise InputError(
                    f"'{name}' cannot change one number at a time ({error}); "
                    "give each free number its own parameter, as in [[$a, $b], [$b, $c]]"
                ) from None


class Updates:
    """Updates a chain's parameters, backgrounds and noises before each sweep.

    The steps adapt during the warm-up. They belong to one temperature, whichever chain is at it.

    Args:
        chain: a chain of the scene.
        solver: the solver, or settings like its own.
        spread: a `map` that may use several threads.
        held: the parameters that stay as they are.

    Attributes:
        constant: what supplies ratios of the normalising constant of the objects' prior.
        of_noise: the names of the parameters of the signals' noises.
        steps: for each observation, the step sizes of its background.
    """

    def __init__(
        self, chain: Chain, solver: UpdateSettings, spread: Spread, held: Collection[str] = ()
    ) -> None:
        scene = chain.scene
        model = scene.model
        prior = prior_of(scene)
        _require_free_members(chain)
        self.solver = solver
        self.spread = spread
        self.priors = scene.priors
        self._prior_instances = Instances()
        self._parents = {name: frozenset(own.parameter_priors()) for name, own in self.priors.items()}
        self._in_object_prior = _parameters_of([prior.model.object, *prior.model.energy])
        self.of_noise = _parameters_of(term.noise for term in model.observations if isinstance(term, Signal))
        self._rounds = 1 if model.observed is None else ROUNDS_IF_OBSERVED
        self._has_no_data = len(prior.model.energy) == len(model.energy) and model.observed is None
        free = {name: own for name, own in self.priors.items() if name not in held}

        self.constant: PoissonConstant | Exchange
        self._conjugate_rates: list[str] = []
        if self._has_no_data or (self._in_object_prior and not has_known_constant(prior)):
            self.constant = Exchange(prior, solver.max_objects, solver.tile, spread)
        else:
            self.constant = PoissonConstant(chain)
            self._conjugate_rates = [name for name in conjugate_rates(scene) if name in free]

        # The objects' prior has a walk of its own, so that the other steps need no normalising constant.
        of_objects = {name: own for name, own in free.items() if name in self._in_object_prior}
        of_data = {name: own for name, own in free.items() if name not in self._in_object_prior}
        self._carriers = self._carrying_walks(scene, free)
        self.walks = [
            Walk(of_objects, solver.tune, self._conjugate_rates),
            Walk(of_data, solver.tune, self._conjugate_rates),
            *self._carriers,
        ]
        settling: dict[str, Distribution] = {}
        for term in model.observations:
            settling |= {name: own for name, own in settled_first(term).items() if name in of_data}
        self._settling = Walk(settling, 0)

        observations = chain.program.observations
        self.steps = [observation.first_steps() for observation in observations]
        cost = max(sum(observation.update_cost for observation in observations), 1)
        self._passes = int(np.clip(VALUES_PER_PROPOSAL * (solver.sweep or 1) / cost, 1, MOST_PASSES))

    def _carrying_walks(self, scene: SceneView, free: Mapping[str, Distribution]) -> dict[Walk, Part]:
        """A further walk for each part whose parameters can carry the objects' marks along."""
        if scene.model.observed is not None:
            return {}
        walks: dict[Walk, Part] = {}
        parts: list[Part] = [scene.model.object, *scene.model.energy]
        for part in parts:
            if isinstance(part, Carrier):
                carried = {name: free[name] for name in part.carried() if name in free}
                walks[Walk(carried, self.solver.tune)] = part
        return walks

    def apply(self, chain: Chain, draw: int, temperature: float, with_noise: bool = True) -> None:
        """Update the chain before the sweep of this draw. Unless `with_noise`, the noises stay fixed."""
        tune = self.solver.tune
        is_tuning = draw < tune
        if isinstance(self.constant, Exchange):
            if _is_time_to_measure(draw, tune):
                self.constant.measure(chain, tuning=is_tuning or draw == 0)
            if self._has_no_data:  # then the parameters come straight from their priors
                assign_from_prior(chain)
                mover = Tiling(chain, self.solver.tile, self.spread) if self.solver.tile else chain
                follow_prior(chain, mover, self.constant.length)
                return

        if draw == 0 and not any(observation.is_guessed for observation in chain.program.observations):
            for _ in range(SETTLING_ROUNDS):
                self._round(chain, [self._settling], temperature=1.0, adaptation=1.0, with_noise=True)
        adaptation = 0.0
        if is_tuning:
            adaptation = 2 / math.sqrt(4 + max(draw - tune / 2, 0))
            chain.storage.recompute()  # the first, huge gains leave their rounding in the running sum
        if isinstance(self.constant, PoissonConstant):
            for name in self._conjugate_rates:
                redraw_rate(chain, name, self.constant)
        for _ in range(self._rounds):
            self._round(chain, self.walks, temperature, adaptation, with_noise)
        if is_tuning:
            for walk in self.walks:
                walk.learn(chain.values, draw)

    def _round(
        self, chain: Chain, walks: list[Walk], temperature: float, adaptation: float, with_noise: bool
    ) -> None:
        """Take one step along each direction of these walks, and then update the observations."""
        for walk in walks:
            for direction in walk.followed:
                before = chain.program.setting
                changes, log_ratio = walk.propose(chain.values, direction, chain.random)
                if not with_noise and not self.of_noise.isdisjoint(changes):
                    continue
                chance = self._metropolis(chain, changes, log_ratio, temperature, self._carriers.get(walk))
                if chain.program.setting is before:
                    walk.reverse(direction)
                if adaptation:
                    walk.adapt(direction, chance, adaptation)
        if chain.scene.settled is None:
            self._update_observations(chain, temperature, adaptation, with_noise)

    def _update_observations(
        self, chain: Chain, temperature: float, adaptation: float, with_noise: bool
    ) -> None:
        for observation, steps in zip(chain.program.observations, self.steps, strict=True):
            statistics = chain.storage.state.statistics
            column = chain.program.column_of(observation)
            if steps.size:
                for _ in range(self._passes):
                    statistics[column] += observation.update(
                        chain.storage, steps, temperature, adaptation / 3
                    )
            if with_noise:
                statistics[column] += observation.update_noise(chain.storage, temperature)

    def _metropolis(
        self, chain: Chain, changes: Values, log_ratio: float, temperature: float, carrier: Part | None
    ) -> float:
        """Accept or refuse some changes, given their log proposal ratio. Returns the chance that they had."""
        old = chain.program.setting
        values = {**chain.values, **changes}
        affected = [
            name
            for name, parents in self._parents.items()
            if name in changes or not parents.isdisjoint(changes)
        ]
        try:
            log_ratio += self.log_prior(values, affected) - self.log_prior(old.values, affected)
            if not log_ratio > -math.inf:
                return 0.0
            objects = None
            if isinstance(carrier, Carrier):
                objects = chain.objects
                instances = chain.program.instances
                log_ratio += instances.of(carrier, old.values).carry(objects, instances.of(carrier, values))
            assignment = Assignment(chain.storage, values, temperature, objects)
        except FieldError:
            return 0.0
        log_ratio = self._with_constant(log_ratio + assignment.gain, chain, old, changes)
        chance = math.exp(min(log_ratio, 0.0)) if math.isfinite(log_ratio) else 0.0
        if not chain.random.random() < chance:
            assignment.undo()
        return chance

    def _with_constant(self, log_ratio: float, chain: Chain, old: Setting, changed: Iterable[str]) -> float:
        """Add the ratio of the normalising constants, if they depend on the changed parameters."""
        if math.isfinite(log_ratio) and not self._in_object_prior.isdisjoint(changed):
            return log_ratio + self.constant.log_ratio(chain, old)
        return log_ratio

    def gain_at(self, chain: Chain, name: str, value: Value) -> float:
        """What the log density gains if a parameter takes any value, leaving out that parameter's own prior.

        The chain is left at that value, and must be given a new state before it is used again.
        """
        old = chain.program.setting
        values = {**chain.values, name: value}
        children = [child for child, parents in self._parents.items() if name in parents]
        try:
            with np.errstate(all="ignore"):
                gain = self.log_prior(values, children) - self.log_prior(old.values, children)
                return self._with_constant(gain + Assignment(chain.storage, values).gain, chain, old, [name])
        except (ValueError, ArithmeticError):  # the model has no meaning there
            return -math.inf

    def log_prior(self, values: Values, names: Iterable[str]) -> float:
        return sum(
            self._prior_instances.of(self.priors[name], values).log_densities(values[name]) for name in names
        )

    def sample_stats(self, chain: Chain) -> dict[str, float]:
        """What the log density has beyond the energy, as `lp`, and the length of any auxiliary run."""
        of_observations = sum(observation.log_prior() for observation in chain.program.observations)
        lp = self.log_prior(chain.values, self.priors) + of_observations
        constant = self.constant
        if isinstance(constant, Exchange):
            return {"lp": lp, "auxiliary_length": constant.length, "auxiliary_needed": constant.needed}
        if self._in_object_prior:
            lp -= constant.log_constant(chain.program.setting)
        return {"lp": lp}

    def state(self) -> dict[str, np.ndarray]:
        lengths = [0.0, 0.0]
        if isinstance(self.constant, Exchange):
            lengths = [self.constant.length, self.constant.needed]
        state = {"background_steps": gathered(self.steps), "auxiliary": np.array(lengths)}
        for k, walk in enumerate(self.walks):
            state[f"directions_{k}"] = walk.directions.copy()
            state[f"seen_{k}"] = walk.seen.copy()
        return state

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        scatter(state["background_steps"], self.steps)
        if isinstance(self.constant, Exchange):
            self.constant.length, self.constant.needed = state["auxiliary"].tolist()
        for k, walk in enumerate(self.walks):
            walk.directions = state[f"directions_{k}"].copy()
            walk.seen = state[f"seen_{k}"].copy()


def _is_time_to_measure(draw: int, tune: int) -> bool:
    """Whether to measure the auxiliary run: at intervals and, in the warm-up, at powers of 2 and its end."""
    if draw % MEASURE_EVERY == 0:
        return True
    is_power_of_two = draw & (draw - 1) == 0
    return draw < tune and (is_power_of_two or draw == tune - 1)
