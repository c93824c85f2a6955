"""All that changes between two sweeps: the parameters, and the observations' own unknowns."""

import math
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from mppkit.engine import queries
from mppkit.engine.assignment import Assignment
from mppkit.engine.chain import Chain
from mppkit.engine.program import Setting
from mppkit.engine.storage import gathered, scatter
from mppkit.engine.tiles import Spread, Tiling
from mppkit.errors import FieldError, InputError
from mppkit.inference.carrying import Carrier
from mppkit.inference.constant import Exchange, Known, has_known_constant, prior_of
from mppkit.inference.rate import conjugate_rates, redraw_rate
from mppkit.inference.walk import Walk
from mppkit.observations import CorrelatedNoise, DriftingNoise, Signal, Smooth
from mppkit.parts import SceneView
from mppkit.parts.instances import Instances
from mppkit.parts.unknowns import Values
from mppkit.space.distributions import Dirichlet

ROUNDS_IF_OBSERVED, SETTLING_ROUNDS, MEASURE_EVERY, TRIES = 2, 30, 100, 1000
VALUES_PER_PROPOSAL, MOST_PASSES = 60, 5  # a background gets a third or so of the time
# With so many objects, the doubt about what they share is a few percent of the variance of each.
PINNING_OBJECTS = 40


def has_updates(scene: SceneView) -> bool:
    pieces = (
        getattr(term, name, None) for term in scene.model.observations for name in ("background", "noise")
    )
    return bool(scene.priors) or any(
        isinstance(piece, Smooth | CorrelatedNoise | DriftingNoise) for piece in pieces
    )


def calibrated_in(scene: SceneView) -> list[str]:
    """The parameters that a pilot run estimates, and the chains hold fixed."""
    if getattr(scene.model.solver, "sample_all", None) or not scene.datasets:
        return []
    held = {
        name for term in scene.model.observations if holds_signal(scene) for name in term.parameter_priors()
    }
    return [name for name, prior in scene.priors.items() if prior.calibrated or name in held]


def holds_signal(scene: SceneView) -> bool:
    """Whether the points or the objects are so many that they pin the signal's parameters and its noise."""
    solver: Any = scene.model.solver
    if not getattr(solver, "pilot_size", None) or solver.sample_all:
        return False
    if sum(data.values.size for data in scene.datasets.values()) > solver.pilot_size:
        return True
    guesses = [term.first_objects(scene) for term in scene.model.observations]
    return any(len(guess["x"]) >= PINNING_OBJECTS for guess in guesses if guess is not None)


def drawn(scene: SceneView, random: np.random.Generator) -> dict[str, Any]:
    """Values from the priors. Those that a part or another prior cannot take are drawn again."""
    for _ in range(TRIES):
        with suppress(FieldError):
            values: dict[str, Any] = {}
            for name, prior in scene.priors.items():
                numbers = prior.with_values(values).sample(random, math.prod(prior.shape))
                values[name] = numbers.reshape(prior.shape) if prior.shape else float(numbers[0])
            for part in scene.model.object, *scene.model.energy:
                part.with_values(values)
            return values
    raise InputError("the priors give hardly any values that the model's parts can take")


def assign_from_prior(chain: Chain, scene: SceneView | None = None) -> None:
    """`scene` is the whole model's, if the chain's lacks some terms."""
    Assignment(chain.storage, drawn(scene or chain.scene, chain.random))


def _require_free_members(chain: Chain) -> None:
    """A walk changes one member of an array at a time, which a symmetric matrix would never allow."""
    for name, first in chain.values.items():
        if isinstance(chain.scene.priors[name], Dirichlet):  # its shares change together
            continue
        for index in np.ndindex(np.shape(first)) if np.ndim(first) else ():
            nudged = first.copy()
            nudged[index] += 1e-9 * (abs(nudged[index]) or 1.0)
            try:
                chain.program.setting_for({**chain.values, name: nudged})
            except FieldError as error:
                raise InputError(
                    f"'{name}' cannot change one number at a time ({error}); "
                    "give each free number its own parameter, as in [[$a, $b], [$b, $c]]"
                ) from None


def follow_prior(chain: Chain, mover: Chain | Tiling, length: float) -> None:
    """Let the objects settle under new values: `length` proposals each, once they stop multiplying."""
    if not chain.is_allowed:
        chain.clear().begin()
    move, before = chain.storage.state.move, -math.inf
    while move.n > 1.5 * before + 10:
        before = move.n
        mover.advance(math.ceil(length * (move.n + 10)), 1.0)
    mover.advance(math.ceil(length * (move.n + 10)), 1.0)


def start_observed(chain: Chain) -> Chain:
    """Put in the observed objects, under values of the parameters that allow them."""
    objects = chain.scene.model.start
    for _ in range(TRIES):
        if chain.storage.ask(queries.TRY_ADDING, objects).allowed.all() and chain.insert(objects).is_allowed:
            return chain
        chain.clear()
        assign_from_prior(chain)
    raise InputError("observed: the model forbids these objects or their marks, whatever the priors give")


class Updates:
    """Its steps adapt during the warm-up. They belong to one temperature, whichever chain is at it."""

    def __init__(self, chain: Chain, solver: Any, spread: Spread, held: Collection[str] = ()) -> None:
        """The `held` parameters stay as they are."""
        scene, self.solver, self.spread = chain.scene, solver, spread
        prior, self.priors = prior_of(scene), scene.priors
        self._instances = Instances()  # of the priors
        self._parents = {name: frozenset(law.parameter_priors()) for name, law in self.priors.items()}
        self._in_prior = {
            name for part in (prior.model.object, *prior.model.energy) for name in part.parameter_priors()
        }
        self._rounds = 1 if scene.model.observed is None else ROUNDS_IF_OBSERVED
        self._is_free = len(prior.model.energy) == len(scene.model.energy) and scene.model.observed is None
        _require_free_members(chain)
        beneath = [term.settled_first() for term in scene.model.observations]
        noises = [term.noise for term in scene.model.observations if isinstance(term, Signal)]
        self.of_noise = {name for noise in noises for name in noise.parameter_priors()}
        groups = [self._in_prior, self.priors.keys() - self._in_prior]
        free = {name: law for name, law in self.priors.items() if name not in held}
        self.constant: Any = Known(chain)
        self._rates = [name for name in conjugate_rates(scene) if name in free]
        if self._is_free or (self._in_prior and not has_known_constant(prior)):
            self.constant = Exchange(prior, solver, spread)
            self._rates = []
        self.walks = [
            Walk({k: law for k, law in free.items() if k in names}, solver.tune, self._rates)
            for names in groups
        ]
        self._carriers: dict[Walk, Any] = {}
        for part in scene.model.object, *scene.model.energy:
            if isinstance(part, Carrier) and scene.model.observed is None:
                walk = Walk({name: free[name] for name in part.carried() if name in free}, solver.tune)
                self._carriers[walk] = part
        self.walks += self._carriers
        self._settling = Walk(
            {k: law for own in beneath for k, law in own.items() if k in free.keys() - self._in_prior}, 0
        )
        self.steps = [own.first_steps() for own in chain.program.observations]
        cost = max(sum(own.update_cost for own in chain.program.observations), 1)
        self._passes = int(np.clip(VALUES_PER_PROPOSAL * (solver.sweep or 1) / cost, 1, MOST_PASSES))

    def apply(self, chain: Chain, draw: int, temperature: float, with_noise: bool = True) -> None:
        """Before the sweep of this draw. Unless `with_noise`, the observations' noises stay as they are."""
        tune = self.solver.tune
        if isinstance(self.constant, Exchange):
            early = draw & (draw - 1) == 0 or draw == tune - 1
            if draw % MEASURE_EVERY == 0 or (draw < tune and early):
                self.constant.measure(chain, draw < tune or not draw)
        if self._is_free:  # with no data the parameters come straight from their priors
            assign_from_prior(chain)
            mover = Tiling(chain, self.solver.tile, self.spread) if self.solver.tile else chain
            return follow_prior(chain, mover, self.constant.length)
        if draw == 0 and not any(own.is_guessed for own in chain.program.observations):
            for _ in range(SETTLING_ROUNDS):
                self._round(chain, [self._settling], 1.0, 1.0, True)
        rate = 2 / math.sqrt(4 + max(draw - tune / 2, 0)) if draw < tune else 0.0
        if draw < tune:
            chain.storage.recompute()  # the first, huge gains leave their rounding in the running sum
        for name in self._rates:
            redraw_rate(chain, name, self.constant)
        for _ in range(self._rounds):
            self._round(chain, self.walks, temperature, rate, with_noise)
        for walk in self.walks if draw < tune else ():
            walk.learn(chain.values, draw)

    def _round(
        self, chain: Chain, walks: list[Walk], temperature: float, rate: float, with_noise: bool
    ) -> None:
        for walk in walks:
            for k in walk.followed:
                before = chain.program.setting
                changes, odds = walk.propose(chain.values, k, chain.random)
                if not (with_noise or self.of_noise.isdisjoint(changes)):
                    continue
                chance = self._metropolis(chain, changes, odds, temperature, self._carriers.get(walk))
                if chain.program.setting is before:
                    walk.reverse(k)
                if rate:
                    walk.adapt(k, chance, rate)
        if chain.scene.settled is not None:
            return
        for own, steps in zip(chain.program.observations, self.steps, strict=True):
            statistics, column = chain.storage.state.statistics, chain.program.column_of(own)
            for _ in range(self._passes if steps.size else 0):
                statistics[column] += own.update(chain.storage, steps, temperature, rate / 3)
            if with_noise:
                statistics[column] += own.update_noise(chain.storage, temperature)

    def _metropolis(
        self, chain: Chain, changes: Values, odds: float, temperature: float, carrier: Any = None
    ) -> float:
        """Returns the chance that the changes had."""
        old, values = chain.program.setting, {**chain.values, **changes}
        try:
            names = [
                k for k, parents in self._parents.items() if k in changes or not parents.isdisjoint(changes)
            ]
            odds += self.log_prior(values, names) - self.log_prior(old.values, names)
            if not odds > -math.inf:
                return 0.0
            objects = None
            if carrier:
                objects, instances = chain.objects, chain.program.instances
                odds += instances.of(carrier, old.values).carry(objects, instances.of(carrier, values))
            assignment = Assignment(chain.storage, values, temperature, objects)
        except FieldError:
            return 0.0
        odds = self._with_constant(odds + assignment.gain, chain, old, changes)
        chance = math.exp(min(odds, 0.0)) if math.isfinite(odds) else 0.0
        if not chain.random.random() < chance:
            assignment.undo()
        return chance

    def _with_constant(self, odds: float, chain: Chain, old: Setting, changed: Iterable[str]) -> float:
        if math.isfinite(odds) and not self._in_prior.isdisjoint(changed):
            return odds + self.constant.log_ratio(chain, old)
        return odds

    def gain_at(self, chain: Chain, name: str, value: Any) -> float:
        """What the log density gains at any value, but for the parameter's own prior. Spoils the chain."""
        old, values = chain.program.setting, {**chain.values, name: value}
        children = [k for k, parents in self._parents.items() if name in parents]
        try:
            with np.errstate(all="ignore"):
                gain = self.log_prior(values, children) - self.log_prior(old.values, children)
                return self._with_constant(gain + Assignment(chain.storage, values).gain, chain, old, [name])
        except (ValueError, ArithmeticError):  # the model has no meaning there
            return -math.inf

    def log_prior(self, values: Values, names: Iterable[str]) -> float:
        return sum(
            self._instances.of(self.priors[name], values).log_densities(values[name]) for name in names
        )

    def facts(self, chain: Chain) -> dict[str, float]:
        """For `sample_stats`: what the log density has beyond the energy, and the auxiliary run's length."""
        constant = self.constant
        lp = self.log_prior(chain.values, self.priors) + sum(
            own.log_prior() for own in chain.program.observations
        )
        if isinstance(constant, Exchange):
            return {"lp": lp, "auxiliary_length": constant.length, "auxiliary_needed": constant.needed}
        return {"lp": lp - (constant.log_constant(chain.program.setting) if self._in_prior else 0.0)}

    def state(self) -> dict[str, np.ndarray]:
        lengths = [getattr(self.constant, name, 0.0) for name in ("length", "needed")]
        walks = {
            f"{name}_{k}": getattr(walk, name).copy()
            for k, walk in enumerate(self.walks)
            for name in ("directions", "seen")
        }
        return {"background_steps": gathered(self.steps), "auxiliary": np.array(lengths), **walks}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        scatter(state["background_steps"], self.steps)
        self.constant.length, self.constant.needed = state["auxiliary"].tolist()
        for k, walk in enumerate(self.walks):
            walk.directions, walk.seen = state[f"directions_{k}"].copy(), state[f"seen_{k}"].copy()
