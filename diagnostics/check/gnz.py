"""The whole chain against the Georgii-Nguyen-Zessin identity.

For a Gibbs process with conditional intensity L, E sum h(x, X - x) = E integral h(u, X) L(u | X) du.
Here h carries a factor 1 / (1 + L / c), which bounds both sides even when L has sharp peaks.
With a fixed count, the same holds for swapping one object for a random one.
"""

import math
from typing import NamedTuple

import numpy as np

import mppkit as mpp
from mppkit.diagnostics.check.context import Context, seeded_chain
from mppkit.diagnostics.check.report import CheckResult
from mppkit.diagnostics.check.stability import best_objects
from mppkit.engine.chain import new_plan
from mppkit.engine.tiles import Tiling
from mppkit.errors import InputError, RunawayError
from mppkit.parts.view import area_of, ranges_of
from mppkit.solvers.chained import ChainSolver
from mppkit.space import ends

OBJECTS = 150  # about how many a part of the window should hold
MOST_UNCROPPED = 2000
DRAWS = 300
BATCHES = 25
CANDIDATES = 300  # the random objects that estimate the integral at each draw
LIMIT = 4.5
FEWEST_EVENTS = 0.3  # the two sides together
_TEST = "GNZ"


class _Outcome(NamedTuple):
    """A run's z score for each sum, the two sides of the identity for the count, and its chain."""

    scores: np.ndarray
    sides: np.ndarray
    chain: mpp.Chain


def check_gnz(context: Context, changes_count: bool, crops: bool, frozen: list[str]) -> list[CheckResult]:
    """Test the whole chain. The last three arguments are what `Balance` learnt about the kernels."""
    model = context.scene.model
    if model.n is None and model.start is None and not changes_count:
        message = "no kernel changes the count, so the chain stays empty: add birth_death, or set n"
        return [CheckResult("the mix of kernels", _TEST, "fault", message)]
    if frozen and model.start is None and model.n != 0:
        message = f"no kernel changes '{frozen[0]}', which keeps its first values: add translate or perturb"
        return [CheckResult("the mix of kernels", _TEST, "fault", message)]
    if not crops and context.scene.size > MOST_UNCROPPED:
        message = "the window is large, and a kernel cannot work on a part"
        return [CheckResult("model", _TEST, "skipped", message)]
    test = _Test(context, swaps=model.n is not None or not changes_count, crops=crops)
    try:
        outcome = test.run(1)
        if outcome.sides.sum() < FEWEST_EVENTS:
            outcome = test.hotter() or outcome
        suspects = np.abs(outcome.scores) > LIMIT
        if suspects.any():  # a chain that was only slow to settle does better in a longer run
            first = outcome
            outcome = test.run(4)
            suspects &= outcome.scores * np.sign(first.scores) > LIMIT
    except RunawayError as error:
        return [CheckResult("model", _TEST, "fault", str(error))]
    except _NoStart:
        return [CheckResult("model", _TEST, "skipped", "n objects found no room in a part of the window")]
    return [_recomputed(context, outcome.chain), _conclusion(test, outcome, suspects)]


def _conclusion(test: "_Test", outcome: _Outcome, suspects: np.ndarray) -> CheckResult:
    if suspects.any():
        k = int(np.where(suspects, np.abs(outcome.scores), 0).argmax())
        message = (
            f"the chain does not sample the model: the identity fails for {test.names[k]} "
            f"(z = {abs(outcome.scores[k]):.0f}). Each kernel keeps its balance, so together they miss some "
            "configurations or mix very slowly: add birth_death, translate or perturb"
        )
        return CheckResult("the mix of kernels", _TEST, "fault", message)
    where = f"T = {test.temperature:g}"
    if test.cropped:
        where += ", on a part of the window"
    if outcome.sides.sum() < FEWEST_EVENTS:
        message = (
            f"hardly exercised: few objects come or go at {where}. That is usual with strong data, "
            "and the other tests still hold; for this one, try weaker data or a higher --effort"
        )
        return CheckResult("model", _TEST, "note", message)
    sides = f"{outcome.sides[0]:.4g} against {outcome.sides[1]:.4g}"
    if test.swaps:
        where += ", for a fixed count"
    return CheckResult("model", _TEST, "ok", f"{len(test.names)} sums agree at {where}: {sides}")


def _recomputed(context: Context, chain: mpp.Chain) -> CheckResult:
    """Compare a chain's running statistics with those computed from scratch."""
    fresh = mpp.Chain(chain.scene).insert(context.random.permutation(chain.objects)).statistics
    for term, names in zip(context.scene.model.energy, context.scene.weights, strict=True):
        for name in names:
            if not math.isclose(chain.statistics[name], fresh[name], rel_tol=1e-4, abs_tol=1e-4):
                message = (
                    f"after a run it adds up to {chain.statistics[name]:.7g}; recomputed, {fresh[name]:.7g}"
                )
                return CheckResult(context.label(term), "changes", "fault", message)
    return CheckResult(
        "model", "changes", "ok", "after a run, the running statistics agree with recomputation"
    )


class _NoStart(Exception):
    """The fixed number of objects could not be placed in a part of the window."""


class _Test:
    """Runs the chain and sums both sides of the identity: for `swaps` if the count is fixed."""

    def __init__(self, context: Context, swaps: bool, crops: bool) -> None:
        scene = context.scene
        self.context = context
        self.swaps = swaps
        self.temperature = 1.0
        self.tile = 0.0
        solver = scene.model.solver.for_scene(scene)
        if isinstance(solver, ChainSolver):
            self.temperature = float(solver.temperatures()[0 if solver.mode == "cools" else -1])
            self.tile = solver.tile or 0.0
        followed = scene.model.object.record_layout.columns + scene.statistic_names
        self.names = ["the count", *(f"'{name}'" for name in followed)]
        self.trial = self._cropped_scene() if crops else scene
        self.cropped = self.trial is not scene

    def _cropped_scene(self) -> mpp.Scene:
        """Return a part of the window that holds about OBJECTS objects, round a place that they like."""
        context = self.context
        scene = context.scene
        model = scene.model
        centre = best_objects(context, seeded_chain(context.bare(), context.random), 1)[0]
        total = len(model.start["x"]) if self.swaps and model.n is None and model.start else scene.size
        if total <= 2 * OBJECTS:
            return scene
        three_lengths = (3 * context.length) ** scene.dimensions / scene.area  # as a share of the window
        share = min(max(OBJECTS / total, three_lengths), 2 * OBJECTS / total)
        n = round(share * total) if self.swaps else None
        return scene.altered(region=context.box(centre, share * scene.area), start=None, n=n)

    def _begin(self) -> mpp.Chain:
        max_objects = getattr(self.trial.model.solver, "max_objects", None)
        try:
            return seeded_chain(self.trial, self.context.random, max_objects).begin()
        except InputError as error:
            if self.cropped and not isinstance(error, RunawayError):
                raise _NoStart from None
            raise

    def hotter(self) -> _Outcome | None:
        """Run again, hotter. The identity holds at any temperature, and a frozen chain shows nothing."""
        self.temperature *= 4
        try:
            return self.run(1)
        except RunawayError:
            self.temperature /= 4
            return None

    def run(self, length: int) -> _Outcome:
        """Run a new chain, with sweeps that are `length` times as long as usual."""
        chain = self._begin()
        draws = max(self.context.times(DRAWS), 4 * BATCHES)
        sweep = 1000 * length
        for _ in range(2):  # settle and tune, with sweeps that suit the count so far
            chain.run(new_plan([self.temperature] * (draws // 4), sweep, tune=draws), sweep * (draws // 4))
            count = max(len(chain.objects), 1)
            sweep = length * min(max(1000, 20 * count), 4000)
        mover = Tiling(chain, self.tile) if self.tile and not self.cropped else chain
        observe = self._swap if self.swaps else self._birth_and_death
        rows = []
        for _ in range(draws):
            mover.advance(sweep, self.temperature)
            rows.append(observe(chain, count))
        sides = np.array(rows)
        means = np.array([batch.mean(0) for batch in np.array_split(sides[:, 0] - sides[:, 1], BATCHES)])
        # Events too rare to have been seen leave no variance, so allow for a few.
        errors = np.sqrt(means.var(0, ddof=1) / BATCHES + (max(count / CANDIDATES, 1) * 2 / draws) ** 2)
        return _Outcome(means.mean(0) / errors, sides[:, :, 0].mean(0), chain)

    def _log_intensity(self, chain: mpp.Chain, changes: np.ndarray) -> np.ndarray:
        """Return minus the cost of each change at the chain's temperature: minus infinity if forbidden."""
        tempered = chain.energies(changes)
        with np.errstate(invalid="ignore"):
            cost = chain.energies(changes, reference=True) - tempered + tempered / self.temperature
        return np.where(np.isfinite(cost), -cost, -math.inf)

    def _features(self, objects: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """Return bounded functions of objects and of what they change, one for each of `names`."""
        marks = self.trial.model.object.marks()
        ranges = ranges_of(self.trial.region) | {name: ends(mark) for name, mark in marks.items()}
        shares = [(objects[name] - low) / (high - low or 1.0) for name, (low, high) in ranges.items()]
        waves = [np.nan_to_num(np.cos(2 * math.pi * share + 1.0)) for share in shares]
        return np.column_stack([np.ones(len(objects)), *waves, np.tanh(np.nan_to_num(changes))])

    def _birth_and_death(self, chain: mpp.Chain, count: int) -> np.ndarray:
        """Return both sides of the identity for the chain's present objects."""
        from scipy.special import expit

        log_rate = math.log(count / area_of(self.trial.region))
        candidates = self.trial.random_objects(CANDIDATES, self.context.random)
        candidates = candidates[mpp.inside(self.trial, candidates)]
        own = -chain.removing()
        new = chain.adding(candidates)
        deaths = expit(log_rate - self._log_intensity(chain, own))
        deaths[~np.isfinite(own).all(1)] = 0.0
        births = expit(self._log_intensity(chain, new) - log_rate) * count / CANDIDATES
        return np.array(
            [deaths @ self._features(chain.objects, own), births @ self._features(candidates, new)]
        )

    def _swap(self, chain: mpp.Chain, count: int) -> np.ndarray:
        """Return both sides of the identity for swapping one of the present objects for a random one."""
        from scipy.special import expit

        objects = chain.objects
        candidates = self.trial.random_objects(CANDIDATES if len(objects) else 0, self.context.random)
        candidates = candidates[mpp.inside(self.trial, candidates)]
        without = self.context.random.integers(len(objects) or 1, size=len(candidates))
        changes = chain.adding(candidates, without)
        gain = self._log_intensity(chain, changes)
        chances = expit(gain) * min(count / CANDIDATES, 1) if count > 1 else expit(gain) / CANDIDATES
        gone = self._features(objects[without], -changes)
        come = self._features(candidates, changes)
        # The count cannot change, so its column follows the gain instead.
        gone[:, 0] = 1 - np.tanh(gain)
        come[:, 0] = 1 + np.tanh(gain)
        return np.array([chances @ gone, chances @ come])
