"""Whether the end of a prior holds a parameter or a mark back from where the data would put it.

Draws that lie near an end do not show this, for the truth may lie there. What shows it is how much the log
likelihood would gain beyond the end.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mppkit.common.thinning import evenly
from mppkit.engine.chain import Chain
from mppkit.inference.draws import Draw, hold
from mppkit.inference.updates import Updates
from mppkit.parts import Part, Remark, SceneView
from mppkit.runs.stored_draws import all_stored_draws
from mppkit.scene import Scene
from mppkit.solvers import Record
from mppkit.space import Categorical, Distribution, Mark
from mppkit.space.distributions import Beta, Dirichlet

MOST_GAIN = 8.0  # as for a normal likelihood whose peak is four standard deviations beyond the end
N_DRAWS = 8
NEAR = 0.1  # of a prior's width. Draws that lie further from an end are not held by it
STEP = 0.05  # of a prior's width: between the values at which a mark is tried
STEPS_BEYOND = 4  # how many such steps beyond the end a mark's gain is extrapolated


class End(NamedTuple):
    """One end of a prior's range."""

    value: float
    outwards: int  # -1 for the lower end, and 1 for the upper
    width: float  # of the prior


class Gain(NamedTuple):
    """What the log likelihood gains if a parameter or a mark may pass an end."""

    subject: str
    end: End
    amount: float


def pressed(scene: Scene, records: Sequence[Record]) -> Iterator[Remark]:
    """Yield a failing remark for each end of a prior that holds something back."""
    if not (scene.has_data and scene.model.solver.infers):
        return
    if not all(record.configurations for record in records):
        return
    draws = evenly(all_stored_draws(scene, records), N_DRAWS)
    if not draws:
        return
    trial = _Trial(scene, draws)
    for subject, end, amount in itertools.chain(trial.gains_of_parameters(), trial.gains_of_marks()):
        if amount > MOST_GAIN:
            side = "upper" if end.outwards > 0 else "lower"
            measured = f"the log likelihood gains {amount:.0f} or more beyond an end"
            problem = f"{subject} is pressed against the {side} end of its prior, {end.value:.4g}"
            yield Remark("priors", measured, "model", problem, "widen that prior", fails=True)


def _chosen_ends(prior: Distribution) -> list[End]:
    """List the ends that the user chose. The 0 of a positive quantity and the ends of a share are natural."""
    low, high = prior.support()
    if prior.is_circular or isinstance(prior, Beta | Dirichlet | Categorical) or (low, high) == (0, math.inf):
        return []
    width = high - low
    if not math.isfinite(width):
        width = float(np.ptp(prior.quantiles([0.01, 0.99])))
    if not width:
        return []
    return [end for end in (End(low, -1, width), End(high, 1, width)) if math.isfinite(end.value)]


def _chooses_its_priors(part: Part) -> bool:
    """Whether a part sets priors from the data. It may bound them on purpose, and has its own remarks."""
    return type(part).for_data is not Part.for_data


class _Trial:
    """Tries values at and beyond the priors' ends, in a few draws."""

    def __init__(self, scene: SceneView, draws: list[Draw]) -> None:
        self.scene = scene
        self.draws = draws

    @cached_property
    def _chain(self) -> Chain:
        """Most runs have no draws near an end, and never need it."""
        return Chain(self.scene, 0)

    def _chain_at(self, draw: Draw) -> Chain:
        hold(self._chain, draw, self._chain.random)
        return self._chain

    def _fixed_ends(self, prior: Mark) -> list[End]:
        """List the chosen ends that are the same in every draw. One that is itself inferred can give way."""
        if not isinstance(prior, Distribution):
            return []
        supports = [prior.with_values(draw.values).support() for draw in self.draws]
        return [end for end in _chosen_ends(prior) if all(end.value in support for support in supports)]

    def gains_of_parameters(self) -> Iterator[Gain]:
        model = self.scene.model
        parts = [*model.object.record_layout.each_kind().values(), *model.energy]
        exempt = {name for part in parts if _chooses_its_priors(part) for name in part.parameter_priors()}
        for name, prior in self.scene.priors.items():
            if name in exempt:
                continue
            for end, index in itertools.product(self._fixed_ends(prior), np.ndindex(prior.shape)):
                values = np.array([np.asarray(draw.values[name])[index] for draw in self.draws])
                gap = float(np.abs(values - end.value).mean())
                if 0 < gap < NEAR * end.width:
                    subject = f"{name}{list(index)}" if index else name
                    yield Gain(subject, end, self._gain_of_parameter(name, index, end, gap))

    def _gain_of_parameter(self, name: str, index: tuple[int, ...], end: End, gap: float) -> float:
        """Give the best gain of ever longer steps beyond the end.

        It is averaged over the draws, and is then at most the gain of the marginal likelihood.
        """
        updates = Updates(self._chain_at(self.draws[0]), self.scene.model.solver, map)
        best = 0.0
        for step in 2 * gap * 2.0 ** np.arange(10):
            gains = []
            for draw in self.draws:
                value = np.array(draw.values[name], float)
                value[index] = end.value + end.outwards * step
                gains.append(updates.gain_at(self._chain_at(draw), name, value if index else float(value)))
            gain = float(np.mean(gains))
            if not gain > best:  # or is NaN
                break
            best = gain
            if best > 2 * MOST_GAIN:
                break
        return best

    def gains_of_marks(self) -> Iterator[Gain]:
        if not self.scene.datasets or self.scene.model.observed is not None:
            return
        kinds = self.scene.model.object.record_layout.each_kind()
        for number, (label, kind) in enumerate(kinds.items()):
            if _chooses_its_priors(kind):
                continue
            for name, mark in kind.marks().items():
                subject = f"the mark {name} of {label}" if len(kinds) > 1 else f"the mark {name}"
                for end in self._fixed_ends(mark):
                    gains = [self._gain_of_mark(draw, number, name, end) for draw in self.draws]
                    yield Gain(subject, end, float(np.median(gains)))

    def _gain_of_mark(self, draw: Draw, kind: int, name: str, end: End) -> float:
        """Give the most that any object of one kind would gain.

        No object can lie beyond the end, so the gain is extrapolated from three values within it.
        """
        room = end.width
        if end.outwards * end.value <= 0:
            # Stop short of 0, where an object fades away and the mark may lose its meaning.
            room = min(room, abs(end.value))
        _, is_of_kind = self.scene.model.object.record_layout.rows_by_kind(draw.objects)[kind]
        near = np.flatnonzero(is_of_kind & (np.abs(draw.objects[name] - end.value) < STEP * room))
        if not len(near):
            return 0.0
        chain = self._chain_at(draw)
        moved = chain.objects[near]
        terms = zip(self.scene.model.energy, self.scene.weights, strict=True)
        data_mask = [float(self.scene.is_data(term)) for term, weights in terms for _ in weights]
        log_likelihoods = []
        for steps_within in 2, 1, 0:
            moved[name] = end.value - end.outwards * STEP * room * (steps_within + 1e-6)
            data_statistics = chain.adding(moved, near) * data_mask
            log_likelihoods.append(-chain.energies(data_statistics, reference=True))
        return _extrapolated_gain(np.array(log_likelihoods))


def _extrapolated_gain(log_likelihoods: np.ndarray) -> float:
    """Continue each object's three values by a parabola that never bends upwards, and give the best gain."""
    with np.errstate(invalid="ignore"):
        inner_rise, outer_rise = np.diff(log_likelihoods, axis=0)
        bend = (inner_rise - outer_rise).clip(0)
        slope = np.minimum(inner_rise, outer_rise) - bend / 2
        steps = np.linspace(0, STEPS_BEYOND, 41)[:, None]
        gains = slope * steps - bend * steps**2 / 2
    return float(np.nan_to_num(gains, posinf=0.0).max())
