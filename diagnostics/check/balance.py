"""Does each kernel, on its own, satisfy detailed balance for a Poisson process?"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import mppkit as mpp
from mppkit.compiler.bundle import Bundle
from mppkit.diagnostics.check import flux
from mppkit.diagnostics.check.context import Context, seeded_chain
from mppkit.diagnostics.check.report import CheckResult, Outcome, Status
from mppkit.engine.move import MOST_CHANGED
from mppkit.parts import Bounds
from mppkit.parts.view import area_of
from mppkit.space import Mark

# Sums of symmetric terms, divided by their root sum of squares, have tails within a factor 4.5 of the
# normal's (Pinelis, Annals of Statistics 22, 1994). A correct kernel fails under once in 2,000 checks.
LIMIT = 5.6
SUSPICIOUS = 3.7
JOINT_CHANCE = 2e-6
PROPOSALS = 120_000
ENOUGH_MOVES = 5000
MOST_NEIGHBOURS = 40
_ROWS = 1000  # the most independent rows of sums
_CELLS = 64, 32, 12  # the cells along each axis of a map, by the number of axes
# These kernels never look at a signal's residuals.
_BLIND = mpp.BirthDeath, mpp.Translate, mpp.Perturb, mpp.Adjust, mpp.ChangeKind


class Setting(NamedTuple):
    """A Poisson process with this mean count, on the window or on one region of it."""

    mean: float
    region: Bounds | None = None


@dataclass
class Flow:
    """What many short runs of one kernel did in one setting.

    Attributes:
        sums: independent rows of the sums that `flux` describes.
        proposed: the number of proposals, by how many objects they remove and how many they add.
        accepted: the number of those that were accepted.
        invalid: the number of proposals whose ratio was NaN or plus infinity.
    """

    setting: Setting
    sums: np.ndarray
    proposed: np.ndarray
    accepted: np.ndarray
    invalid: int


class Balance:
    """Tests the kernels one by one, and gathers what the test of the whole chain needs to know of them.

    Attributes:
        changes_count: whether any kernel so far changes the number of objects.
        crops: whether every kernel so far is right on a part of the window.
        frozen: the coordinates and marks that no kernel so far changes.
    """

    def __init__(self, context: Context) -> None:
        scene = context.scene
        self.context = context
        self.changes_count = False
        self.crops = True
        self.columns = scene.model.object.record_layout.columns
        marks = scene.model.object.marks()
        constant = [name for name, mark in marks.items() if _is_constant(mark)]
        self.frozen = [name for name in self.columns if name not in constant]
        try:
            self.tiled = bool(getattr(scene.model.solver.for_scene(scene), "tile", 0))
        except mpp.InputError:  # the solver refuses kernels that can add nothing, which the GNZ test reports
            self.tiled = False
        crowding = min(mpp.ball_volume(context.length, scene.dimensions) / scene.area, 1.0)
        self.whole = [Setting(n) for n in (1.5, 6, 25, 100, 400) if n * crowding <= MOST_NEIGHBOURS]
        # In a large window only a region can be crowded enough for moves that need neighbours.
        area = min((4 * context.length) ** scene.dimensions, scene.area / 2)
        region = context.box(context.anywhere(1)[0], area)
        means = (1.5, 6, 25, 100) if 400 * crowding < 10 else (1.5, 12)
        self.parts = [Setting(n, region) for n in means]

    def check(self, index: int, kernel: mpp.Kernel) -> list[CheckResult]:
        """Test the kernel at this position in the model's list."""

        def finding(test: str, status: Status, message: str) -> CheckResult:
            return CheckResult(self.context.label(kernel), test, status, message)

        if kernel.weight == 0:
            return [finding("balance", "skipped", "its weight is 0")]
        findings = []
        flows = [self.flow(index, setting) for setting in self.whole]
        in_part = self.flow(index, self.parts[0])
        if not any(map(_imbalance, flows)) and _imbalance(in_part):
            self.crops = False
            message = "it is wrong on a part of the window, as when a large image is tiled: use move.window"
            findings.append(finding("tiles", "fault" if self.tiled else "note", message))
        else:
            flows.append(in_part)
            flows += [self.flow(index, setting) for setting in self.parts[1:]]
        self._look_closer(index, flows)
        self._note_changes(flows)
        round_trip = _round_trip(kernel, flows)
        if round_trip:
            findings.append(finding("round trip", *round_trip))
        if not round_trip or round_trip[0] != "fault":
            findings.append(finding("balance", *self._judge(kernel, flows)))
        return findings

    def _look_closer(self, index: int, flows: list[Flow]) -> None:
        """Add longer runs for a kernel that seldom fires, and more runs where a score is suspicious."""
        if _rarest(sum(flow.accepted for flow in flows)) < ENOUGH_MOVES:
            best = max(flows, key=lambda flow: (_rarest(flow.accepted), flow.proposed.sum()))
            flows.append(self.flow(index, best.setting, longer=15))
        worst = max(flows, key=_largest_score)
        if SUSPICIOUS < _largest_score(worst) <= LIMIT:
            flows.append(self.flow(index, worst.setting, more=8))

    def _note_changes(self, flows: list[Flow]) -> None:
        proposed = sum(flow.proposed for flow in flows)
        self.changes_count |= bool(np.sum(proposed) > np.trace(proposed))
        totals = np.vstack([flow.sums[:, flux.BLOCK + flux.MEAN :: flux.BLOCK] for flow in flows])
        is_changed = dict(zip(self.columns, np.abs(totals).max(0) > 1e-9, strict=True))
        self.frozen = [name for name in self.frozen if not is_changed[name]]

    def flow(self, index: int, setting: Setting, longer: int = 1, more: int = 1) -> Flow:
        """Make short runs of one kernel from exact Poisson samples, `longer` or `more` of them than usual.

        A pilot maps where objects gather or drain away. The real runs then test for just that pattern.
        """
        context = self.context
        trial = context.scene.altered(region=setting.region, fixed=self._fixed(setting))
        area = area_of(trial.region)
        share_inside = mpp.inside(trial, trial.random_objects(1000, context.random)).mean()
        scattered = setting.mean / max(share_inside, 0.01)  # the mean count in the whole box
        energy = mpp.intensity(scattered / area), *self._silent_observations(index)
        chain = seeded_chain(trial.altered(energy=energy), context.random)
        chain.storage.reserve(int(3 * scattered) + 100)
        chain.advance(0)  # binds the kernels

        axes = trial.dimensions
        image = np.zeros((1,) * axes, np.float32) if trial.image is None else trial.image.grey
        steps = int(4 + 1.5 * setting.mean) * longer
        guide = np.zeros((_CELLS[axes - 1],) * axes)
        for share in 0.15, 1.0:  # the pilot, and then the real runs
            n_runs = context.times(int(share * longer * more * PROPOSALS / steps))
            job = Bundle(
                kernel=index,
                counts=context.random.poisson(scattered, n_runs),
                steps=steps,
                mean=float(setting.mean),
                factors=np.array([1.0, 0.3, 2.5]),  # tuning may scale a kernel's step by any factor
                length=context.length,
                spacing=context.side(area / scattered),
                image=image,
                image_mean=float(image.flat[:: 1 + image.size // 10_000].mean()),
                map=np.zeros_like(guide),
                fine_guide=guide,
                coarse_guide=_coarsened(guide),
                sums=np.zeros((min(n_runs, _ROWS), flux.BLOCK * (1 + len(self.columns)))),
                proposed=np.zeros((MOST_CHANGED + 1,) * 2, np.int64),
                accepted=np.zeros((MOST_CHANGED + 1,) * 2, np.int64),
                invalid=np.zeros(1, np.int64),
            )
            chain.program.call(flux.run, chain.storage.state, job)
            guide = job.map - job.map.mean()
        return Flow(setting, job.sums, job.proposed, job.accepted, int(job.invalid[0]))

    def _silent_observations(self, index: int) -> list[mpp.Term]:
        """Return the model's signals with no weight, for a kernel that may look at their residuals."""
        model = self.context.scene.model
        if type((model.kernels or ())[index]) in _BLIND:
            return []
        return [term.replace(weight=0) for term in model.observations if isinstance(term, mpp.Signal)]

    def _fixed(self, setting: Setting) -> dict[str, np.ndarray] | None:
        """Return the model's fixed objects or, round a tile, random objects that hold still."""
        context = self.context
        if not (self.tiled and setting.region):
            return context.scene.model.fixed
        wider = tuple(np.add(setting.region, [-context.length, context.length] * context.scene.dimensions))
        count = round(setting.mean * area_of(wider) / area_of(setting.region))
        objects = context.scene.altered(region=wider).random_objects(count, context.random)
        in_tile = mpp.inside(context.scene.altered(region=setting.region), objects)
        objects = objects[mpp.inside(context.scene, objects) & ~in_tile]
        return {name: objects[name] for name in self.columns}

    def _judge(self, kernel: mpp.Kernel, flows: list[Flow]) -> Outcome:
        accepted, proposed = np.sum([(flow.accepted, flow.proposed) for flow in flows], 0)
        pooled = Flow(Setting(0), np.vstack([flow.sums for flow in flows]), proposed, accepted, 0)
        if any(map(_imbalance, [*flows, pooled])):
            return "fault", self._explain(kernel, flows, pooled)
        if not accepted.any():
            if self.context.scene.model.n is not None and proposed.any() and not np.trace(proposed):
                return "note", "never exercised: it changes the count, and n is fixed"
            why = "none of its moves was accepted" if proposed.any() else "it proposed nothing in range"
            return "note", f"never exercised: {why}, at any rate of the Poisson reference"
        if _rarest(accepted) < ENOUGH_MOVES / 10:
            return "note", f"hardly exercised: {_rarest(accepted)} moves of one kind show gross errors only"
        return "ok", f"{accepted.sum():,} moves at {len(flows)} intensities leave a Poisson process unchanged"

    def _explain(self, kernel: mpp.Kernel, flows: list[Flow], pooled: Flow) -> str:
        """Say how a kernel fails, and what to check."""
        worst = max([*flows, pooled], key=_largest_score)
        scores = _scores(worst.sums)
        column = int(np.abs(scores).argmax())
        counting = max(flows, key=lambda flow: abs(_scores(flow.sums)[flux.GROWTH]))
        growth = _scores(counting.sums)[flux.GROWTH]
        if abs(growth) > max(LIMIT, 0.7 * abs(scores[column])):
            up = int(np.triu(counting.accepted, 1).sum())
            down = int(np.tril(counting.accepted, -1).sum())
            sign = f"with {counting.setting.mean:g} objects on average, {up:,} moves raised the count "
            sign += f"and {down:,} lowered it (z = {abs(growth):.0f})"
        else:
            what = flux.meaning(column, self.columns)
            sign = f"its moves and their reverses differ in {what} (z = {abs(scores[column]):.0f})"
        if isinstance(kernel, mpp.Bijection):
            advice = "that each log density is that of its draw"
            if kernel.log_jacobian:
                advice += ", and its Jacobian"
        else:
            advice = "its ratio: the chances of choosing objects, the densities of the draws and the Jacobian"
        return f"it does not leave a Poisson process unchanged: {sign}. Check {advice}"


def _coarsened(guide: np.ndarray) -> np.ndarray:
    """Replace each cell of a map by the sum over its block, which is four cells along each axis."""
    axes = guide.ndim
    block_sums = guide.reshape((len(guide) // 4, 4) * axes).sum(tuple(range(1, 2 * axes, 2)))
    return np.kron(block_sums, np.ones((4,) * axes))


def _is_constant(mark: Mark) -> bool:
    return mark == mpp.Categorical(1) or (isinstance(mark, mpp.Uniform) and mark.low == mark.high)


def _rarest(accepted: np.ndarray | int) -> int:
    """Return how often the rarest kind of move was made, counting its reverse with it."""
    both = np.triu(accepted) + np.triu(np.transpose(accepted), 1)
    return int(both[both > 0].min()) if both.any() else 0


def _round_trip(kernel: mpp.Kernel, flows: list[Flow]) -> Outcome | None:
    """Judge whether the kernel's moves can be undone. Returns None if it proposed nothing."""
    accepted, proposed = np.sum([(flow.accepted, flow.proposed) for flow in flows], 0)
    invalid = sum(flow.invalid for flow in flows)
    total = int(proposed.sum())
    if invalid > 1e-4 * total:
        cause = "its ratio is NaN or plus infinity"
        if isinstance(kernel, mpp.Bijection):
            cause = "the way back does not restore the objects and the draw, or a density is NaN,"
        return "fault", f"{cause} in {invalid:,} of {total:,} proposals"
    one_way = np.argwhere((accepted > 100) & (proposed.T == 0))
    if len(one_way):
        gone, come = one_way[0]
        return "fault", f"it turns {gone} objects into {come}, but never proposes {come} into {gone}"
    if not total:
        return None
    if isinstance(kernel, mpp.Bijection):
        return "ok", f"the way back undoes {total - invalid:,} proposals"
    return "ok", "it proposes the reverse of each kind of move that it makes"


def _scores(sums: np.ndarray) -> np.ndarray:
    """Return a z score for each column of the sums."""
    return sums.sum(0) / np.sqrt((sums**2).sum(0) + 1e-9)


def _largest_score(flow: Flow) -> float:
    return float(np.abs(_scores(flow.sums)).max())


def _imbalance(flow: Flow) -> bool:
    """Tell whether one sum, or the best combination of them all, is too far from zero."""
    from scipy.special import chdtrc

    scores = _scores(flow.sums)
    if np.abs(scores).max() > LIMIT:
        return True
    used = flow.sums.any(0)
    if not used.any():
        return False
    scaled = flow.sums[:, used] / np.sqrt((flow.sums[:, used] ** 2).sum(0) + 1e-9)
    variances, axes = np.linalg.eigh(scaled.T @ scaled)
    kept = variances > 1e-8
    square = ((scores[used] @ axes[:, kept]) ** 2 / variances[kept]).sum()
    return bool(chdtrc(kept.sum(), square) < JOINT_CHANCE)
