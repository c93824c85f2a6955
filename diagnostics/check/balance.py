"""Does each kernel, on its own, keep the Poisson reference in detailed balance?"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import mppkit as mpp
from mppkit.compiler.bundle import Bundle
from mppkit.diagnostics.check import flux
from mppkit.diagnostics.check.context import Context, seeded_chain
from mppkit.diagnostics.check.report import CheckResult, Status
from mppkit.engine.move import MOST_CHANGED
from mppkit.parts import Bounds
from mppkit.parts.view import area_of
from mppkit.space import Mark

# Sums of symmetric terms, divided by their root sum of squares, have tails within a factor 4.5 of the
# normal's (Pinelis, Annals of Statistics 22, 1994). A correct kernel fails under once in 2,000 checks.
LIMIT, SUSPICIOUS = 5.6, 3.7
JOINT_CHANCE = 2e-6
PROPOSALS = 120_000
ENOUGH_MOVES = 5000
MOST_NEIGHBOURS = 40
_ROWS, _CELLS = 1000, (64, 32, 12)  # the cells along each axis of a map, by the number of axes
_BLIND = mpp.BirthDeath, mpp.Translate, mpp.Perturb, mpp.Adjust, mpp.ChangeKind


class Setting(NamedTuple):
    """A Poisson process with this mean count, on the window or on one region of it."""

    mean: float
    region: Bounds | None = None


@dataclass
class Flow:
    setting: Setting
    sums: np.ndarray
    proposed: np.ndarray  # by how many objects go and come
    accepted: np.ndarray
    invalid: int


class Balance:
    """The kernels' tests. Afterwards it knows what they change, and whether they work in a region."""

    def __init__(self, context: Context) -> None:
        self.context, self.changes_count, self.crops = context, False, True
        scene = context.scene
        marks = scene.model.object.marks()
        constant = [name for name, mark in marks.items() if _is_constant(mark)]
        self.frozen = [name for name in scene.model.object.record_layout.columns if name not in constant]
        try:
            self.tiled = bool(getattr(scene.model.solver.for_scene(scene), "tile", 0))
        except mpp.InputError:  # the solver refuses kernels that can add nothing, which the GNZ test reports
            self.tiled = False
        crowding = min(mpp.ball_volume(context.length, scene.dimensions) / scene.area, 1.0)
        self.whole = [Setting(n) for n in (1.5, 6, 25, 100, 400) if n * crowding <= MOST_NEIGHBOURS]
        # In a large window only a region can be crowded enough for moves that need neighbours.
        region = context.box(
            context.anywhere(1)[0], min((4 * context.length) ** scene.dimensions, scene.area / 2)
        )
        means = (1.5, 6, 25, 100) if 400 * crowding < 10 else (1.5, 12)
        self.parts = [Setting(n, region) for n in means]

    def check(self, index: int, kernel: mpp.Kernel) -> list[CheckResult]:
        def finding(test: str, status: Status, message: str) -> CheckResult:
            return CheckResult(self.context.label(kernel), test, status, message)

        if kernel.weight == 0:
            return [finding("balance", "skipped", "its weight is 0")]
        flows = [self.flow(index, setting) for setting in self.whole]
        findings, in_part = [], self.flow(index, self.parts[0])
        if not any(map(_imbalance, flows)) and _imbalance(in_part):
            self.crops = False
            message = "it is wrong on a part of the window, as when a large image is tiled: use move.window"
            findings.append(finding("tiles", "fault" if self.tiled else "note", message))
        else:
            flows += [in_part, *(self.flow(index, setting) for setting in self.parts[1:])]
        if _rarest(sum(flow.accepted for flow in flows)) < ENOUGH_MOVES:
            best = max(flows, key=lambda flow: (_rarest(flow.accepted), flow.proposed.sum()))
            flows.append(self.flow(index, best.setting, longer=15))
        worst = max(flows, key=_largest_score)
        if SUSPICIOUS < _largest_score(worst) <= LIMIT:
            flows.append(self.flow(index, worst.setting, more=8))
        proposed = sum(flow.proposed for flow in flows)
        self.changes_count |= bool(np.sum(proposed) > np.trace(proposed))
        totals = np.vstack([flow.sums[:, flux.BLOCK + flux.MEAN :: flux.BLOCK] for flow in flows])
        changed = dict(
            zip(
                self.context.scene.model.object.record_layout.columns,
                np.abs(totals).max(0) > 1e-9,
                strict=True,
            )
        )
        self.frozen = [name for name in self.frozen if not changed[name]]
        if trip := _round_trip(kernel, flows):
            findings.append(finding("round trip", *trip))
        if not trip or trip[0] != "fault":
            findings.append(finding("balance", *self._judge(kernel, flows)))
        return findings

    def flow(self, index: int, setting: Setting, longer: int = 1, more: int = 1) -> Flow:
        """A pilot run shows where objects gather or drain; the real one tests just that pattern."""
        context, (mean, region) = self.context, setting
        trial = context.scene.altered(region=region, fixed=self._fixed(setting))
        area, sample = area_of(trial.region), trial.random_objects(1000, context.random)
        scattered = mean / max(mpp.inside(trial, sample).mean(), 0.01)
        energy = mpp.intensity(scattered / area), *self._silent_observations(index)
        chain = seeded_chain(trial.altered(energy=energy), context.random)
        chain.storage.reserve(int(3 * scattered) + 100)
        chain.advance(0)  # binds the kernels
        axes = trial.dimensions
        image = np.zeros((1,) * axes, np.float32) if trial.image is None else trial.image.grey
        steps, guide = int(4 + 1.5 * mean) * longer, np.zeros((_CELLS[axes - 1],) * axes)
        for share in 0.15, 1.0:
            counts = context.random.poisson(
                scattered, context.times(int(share * longer * more * PROPOSALS / steps))
            )
            coarse = guide.reshape((len(guide) // 4, 4) * axes).sum(tuple(range(1, 2 * axes, 2)))
            job = Bundle(
                kernel=index,
                counts=counts,
                steps=steps,
                mean=float(mean),
                factors=np.array([1.0, 0.3, 2.5]),  # tuning may scale a kernel's step by any factor
                length=context.length,
                spacing=context.side(area / scattered),
                image=image,
                image_mean=float(image.flat[:: 1 + image.size // 10_000].mean()),
                map=np.zeros_like(guide),
                fine_guide=guide,
                coarse_guide=np.kron(coarse, np.ones((4,) * axes)),
                sums=np.zeros(
                    (
                        min(len(counts), _ROWS),
                        flux.BLOCK * (1 + len(trial.model.object.record_layout.columns)),
                    )
                ),
                proposed=np.zeros((MOST_CHANGED + 1,) * 2, np.int64),
                accepted=np.zeros((MOST_CHANGED + 1,) * 2, np.int64),
                invalid=np.zeros(1, np.int64),
            )
            chain.program.call(flux.run, chain.storage.state, job)
            guide = job.map - job.map.mean()
        return Flow(setting, job.sums, job.proposed, job.accepted, int(job.invalid[0]))

    def _silent_observations(self, index: int) -> list[mpp.Term]:
        """With no weight, for a kernel that may look at the residuals."""
        model = self.context.scene.model
        blind = type((model.kernels or ())[index]) in _BLIND
        signals = [term for term in model.observations if isinstance(term, mpp.Signal)]
        return [] if blind else [signal.replace(weight=0) for signal in signals]

    def _fixed(self, setting: Setting) -> dict[str, np.ndarray] | None:
        """The model's fixed objects or, round a tile, objects that hold still."""
        context = self.context
        if not (self.tiled and setting.region):
            return context.scene.model.fixed
        wider = tuple(np.add(setting.region, [-context.length, context.length] * context.scene.dimensions))
        count = round(setting.mean * area_of(wider) / area_of(setting.region))
        objects = context.scene.altered(region=wider).random_objects(count, context.random)
        in_tile = mpp.inside(context.scene.altered(region=setting.region), objects)
        objects = objects[mpp.inside(context.scene, objects) & ~in_tile]
        return {name: objects[name] for name in context.scene.model.object.record_layout.columns}

    def _judge(self, kernel: mpp.Kernel, flows: list[Flow]) -> tuple[Status, str]:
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
        return "ok", f"{accepted.sum():,} moves at {len(flows)} rates keep the Poisson reference"

    def _explain(self, kernel: mpp.Kernel, flows: list[Flow], pooled: Flow) -> str:
        worst = max([*flows, pooled], key=_largest_score)
        scores = _scores(worst.sums)
        column = int(np.abs(scores).argmax())
        counting = max(flows, key=lambda flow: abs(_scores(flow.sums)[flux.GROWTH]))
        growth = _scores(counting.sums)[flux.GROWTH]
        if abs(growth) > max(LIMIT, 0.7 * abs(scores[column])):
            up, down = int(np.triu(counting.accepted, 1).sum()), int(np.tril(counting.accepted, -1).sum())
            sign = f"with {counting.setting.mean:g} objects on average, {up:,} moves raised the count "
            sign += f"and {down:,} lowered it (z = {abs(growth):.0f})"
        else:
            what = flux.meaning(column, self.context.scene.model.object.record_layout.columns)
            sign = f"its moves and their reverses differ in {what} (z = {abs(scores[column]):.0f})"
        if isinstance(kernel, mpp.Bijection):
            advice = "that each log density is that of its draw" + ", and its Jacobian" * bool(
                kernel.log_jacobian
            )
        else:
            advice = "its ratio: the chances of choosing objects, the densities of the draws and the Jacobian"
        return f"it does not keep the Poisson reference: {sign}. Check {advice}"


def _is_constant(mark: Mark) -> bool:
    return mark == mpp.Categorical(1) or (isinstance(mark, mpp.Uniform) and mark.low == mark.high)


def _rarest(accepted: np.ndarray | int) -> int:
    """How often the rarest kind of move, or its reverse, was made."""
    both = np.triu(accepted) + np.triu(np.transpose(accepted), 1)
    return int(both[both > 0].min()) if both.any() else 0


def _round_trip(kernel: mpp.Kernel, flows: list[Flow]) -> tuple[Status, str] | None:
    accepted, proposed = np.sum([(flow.accepted, flow.proposed) for flow in flows], 0)
    invalid, total = sum(flow.invalid for flow in flows), int(proposed.sum())
    if invalid > 1e-4 * total:
        cause = "its ratio is NaN or plus infinity"
        if isinstance(kernel, mpp.Bijection):
            cause = "the way back does not restore the objects and the draw, or a density is NaN,"
        return "fault", f"{cause} in {invalid:,} of {total:,} proposals"
    for gone, come in np.argwhere((accepted > 100) & (proposed.T == 0)):
        return "fault", f"it turns {gone} objects into {come}, but never proposes {come} into {gone}"
    if not total:
        return None
    if isinstance(kernel, mpp.Bijection):
        return "ok", f"the way back undoes {total - invalid:,} proposals"
    return "ok", "it proposes the reverse of each kind of move that it makes"


def _scores(sums: np.ndarray) -> np.ndarray:
    return sums.sum(0) / np.sqrt((sums**2).sum(0) + 1e-9)


def _largest_score(flow: Flow) -> float:
    return float(np.abs(_scores(flow.sums)).max())


def _imbalance(flow: Flow) -> bool:
    """Whether one sum, or the best combination of them all, is too far from zero."""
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
