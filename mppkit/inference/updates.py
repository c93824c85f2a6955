"""All that changes between two sweeps: the parameters, and a smooth background."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from mppkit.engine import queries
from mppkit.engine.assignment import Assignment
from mppkit.engine.chain import Chain
from mppkit.engine.tiles import Spread, Tiling
from mppkit.errors import FieldError, InputError
from mppkit.inference.constant import Exchange, Known, is_poisson_on_a_box, prior_of
from mppkit.inference.walk import Walk
from mppkit.observations import Smooth
from mppkit.parts import SceneView
from mppkit.parts.unknowns import Values

ROUNDS_IF_OBSERVED, SETTLING_ROUNDS, MEASURE_EVERY, TRIES = 2, 30, 100, 1000
SITES_PER_PROPOSAL, MOST_STIRS = 60, 5  # a background gets a third or so of the time


def has_updates(scene: SceneView) -> bool:
    return bool(scene.priors) or isinstance(getattr(scene.model.signal, "background", None), Smooth)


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

    def __init__(self, chain: Chain, solver: Any, spread: Spread) -> None:
        scene, self.solver, self.spread = chain.scene, solver, spread
        prior, self.priors, signal = prior_of(scene), scene.priors, scene.model.signal
        self._parents = {name: frozenset(law.parameter_priors()) for name, law in self.priors.items()}
        self._in_prior = {
            name for part in (prior.model.object, *prior.model.energy) for name in part.parameter_priors()
        }
        self._rounds = 1 if scene.model.observed is None else ROUNDS_IF_OBSERVED
        self._is_free = len(prior.model.energy) == len(scene.model.energy) and scene.model.observed is None
        _require_free_members(chain)
        # These are settled before any object is born, so that objects do not stand in for a background.
        beneath = [signal.noise.parameter_priors(), signal.background_priors()] if signal else []
        groups = [self._in_prior, self.priors.keys() - self._in_prior]
        self.walks = [
            Walk({k: law for k, law in self.priors.items() if k in names}, solver.tune) for names in groups
        ]
        self._settling = Walk(
            {k: law for own in beneath for k, law in own.items() if k not in self._in_prior}, 0
        )
        self.constant: Any = Known(chain)
        if self._is_free or (self._in_prior and not is_poisson_on_a_box(prior)):
            self.constant = Exchange(prior, solver, spread)
        self.steps, self._stirs = np.zeros(0), 0
        if signal and isinstance(signal.background, Smooth):
            self.steps = np.full(chain.program.canvas.coefficients.shape, signal.background.sigma / 50)
            sites = (signal.background.degree + 1) ** scene.dimensions * scene.data.values.size
            self._stirs = int(
                np.clip(SITES_PER_PROPOSAL * (solver.sweep or 1) / max(sites, 1), 1, MOST_STIRS)
            )

    def apply(self, chain: Chain, draw: int, temperature: float) -> None:
        """Before the sweep of this draw."""
        tune = self.solver.tune
        if isinstance(self.constant, Exchange):
            early = draw & (draw - 1) == 0 or draw == tune - 1
            if draw % MEASURE_EVERY == 0 or (draw < tune and early):
                self.constant.measure(chain, draw < tune or not draw)
        if (
            self._is_free
        ):  # with no data the parameters come straight from their priors, and the objects follow
            assign_from_prior(chain)
            mover = Tiling(chain, self.solver.tile, self.spread) if self.solver.tile else chain
            return follow_prior(chain, mover, self.constant.length)
        for _ in range(
            SETTLING_ROUNDS if draw == 0 and not getattr(chain.program.canvas, "is_guessed", 0) else 0
        ):
            self._round(chain, [self._settling], 1.0, 1.0)
        rate = 2 / math.sqrt(4 + max(draw - tune / 2, 0)) if draw < tune else 0.0
        if draw < tune:
            chain.storage.repaint()  # the first, huge gains leave their rounding in the running sum
        for _ in range(self._rounds):
            self._round(chain, self.walks, temperature, rate)
        for walk in self.walks if draw < tune else ():
            walk.learn(chain.values, draw)

    def _round(self, chain: Chain, walks: list[Walk], temperature: float, rate: float) -> None:
        for walk in walks:
            for k in range(len(walk.directions)):
                before = chain.program.setting
                chance = self._metropolis(chain, *walk.propose(chain.values, k, chain.random), temperature)
                if chain.program.setting is before:
                    walk.reverse(k)
                if rate:
                    walk.adapt(k, chance, rate)
        for _ in range(self._stirs):
            chain.program.canvas.stir(chain.storage, self.steps, temperature, rate / 3)

    def _metropolis(self, chain: Chain, changes: Values, odds: float, temperature: float) -> float:
        """Returns the chance that the changes had."""
        old, values = chain.program.setting, {**chain.values, **changes}
        try:
            names = [
                k for k, parents in self._parents.items() if k in changes or not parents.isdisjoint(changes)
            ]
            odds += self.log_prior(values, names) - self.log_prior(old.values, names)
            if not odds > -math.inf:
                return 0.0
            assignment = Assignment(chain.storage, values, temperature)
        except FieldError:
            return 0.0
        odds += assignment.gain
        if math.isfinite(odds) and not self._in_prior.isdisjoint(changes):
            odds += self.constant.log_ratio(chain, old)
        chance = math.exp(min(odds, 0.0)) if math.isfinite(odds) else 0.0
        if not chain.random.random() < chance:
            assignment.undo()
        return chance

    def log_prior(self, values: Values, names: Iterable[str]) -> float:
        laws = ((name, self.priors[name]) for name in names)
        return sum(
            (law.with_values(values) if self._parents[k] else law).log_densities(values[k]) for k, law in laws
        )

    def facts(self, chain: Chain) -> dict[str, float]:
        """For `sample_stats`: what the log density has beyond the energy, and the auxiliary run's length."""
        canvas, constant = chain.program.canvas, self.constant
        lp = self.log_prior(chain.values, self.priors) + (canvas.log_prior() if canvas else 0.0)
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
        return {"background_steps": self.steps.copy(), "auxiliary": np.array(lengths), **walks}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.steps[:] = state["background_steps"]
        self.constant.length, self.constant.needed = state["auxiliary"].tolist()
        for k, walk in enumerate(self.walks):
            walk.directions, walk.seen = state[f"directions_{k}"].copy(), state[f"seen_{k}"].copy()
