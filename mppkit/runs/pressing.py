"""Whether the end of a prior holds a parameter or a mark back from where the data would put it.

Draws that lie near an end do not show this, for the truth may lie there. What shows it is how much the log
likelihood would gain beyond the end.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mppkit.common.thinning import evenly
from mppkit.engine.chain import Chain
from mppkit.inference.draws import Draw, hold
from mppkit.inference.updates import Updates
from mppkit.parts import Part, Remark, SceneView
from mppkit.runs.stored_draws import stored_draws
from mppkit.scene import Scene
from mppkit.solvers import Record
from mppkit.space import Categorical, Distribution, Mark
from mppkit.space.distributions import Beta, Dirichlet

MOST_GAIN = 8.0  # as for a normal likelihood whose peak is four standard deviations beyond the end
N_DRAWS = 8
NEAR = 0.1  # of a prior's width. Draws that lie further from an end are not held by it
STEP, STEPS_BEYOND = 0.05, 4  # for a mark


class End(NamedTuple):
    value: float
    outwards: int
    width: float


def _ends(prior: Distribution) -> list[End]:
    """Those that were chosen. The 0 of a positive family and the ends of a share belong to the quantity."""
    low, high = prior.support()
    if prior.is_circular or isinstance(prior, Beta | Dirichlet | Categorical) or (low, high) == (0, math.inf):
        return []
    width = high - low if high - low < math.inf else float(np.ptp(prior.quantiles([0.01, 0.99])))
    return [
        End(value, side, width) for value, side in ((low, -1), (high, 1)) if width and math.isfinite(value)
    ]


def _chooses_its_priors(part: Part) -> bool:
    """Such a part may bound them on purpose, and answers for that in its own remarks."""
    return type(part).for_data is not Part.for_data


def pressed(scene: Scene, records: Sequence[Record]) -> Iterator[Remark]:
    """A failing remark for each end that holds something back."""
    if not (scene.has_data and scene.model.solver.infers and all(own.configurations for own in records)):
        return
    draws = evenly([draw for own in stored_draws(scene, records).values() for draw in own], N_DRAWS)
    trial = _Trial(scene, draws)
    gains = itertools.chain(trial.of_parameters(), trial.of_marks()) if draws else ()
    for what, end, gain in gains:
        if gain > MOST_GAIN:
            side = "upper" if end.outwards > 0 else "lower"
            measured = f"the log likelihood gains {gain:.0f} or more beyond an end"
            problem = f"{what} is pressed against the {side} end of its prior, {end.value:.4g}"
            yield Remark("priors", measured, "model", problem, "widen that prior", fails=True)


class _Trial:
    """Most runs have no draws near an end, and never need its chain."""

    def __init__(self, scene: SceneView, draws: list[Draw]) -> None:
        self.scene, self.draws, self._chain = scene, draws, None

    def _at(self, draw: Draw) -> Chain:
        chain: Any = self._chain or Chain(self.scene, 0)
        hold(chain, draw, chain.random)
        self._chain = chain
        return chain

    def of_parameters(self) -> Iterator[tuple[str, End, float]]:
        model = self.scene.model
        parts = filter(_chooses_its_priors, (*model.object.record_layout.each_kind().values(), *model.energy))
        exempt = {name for part in parts for name in part.parameter_priors()}
        for name, prior in self.scene.priors.items():
            if name in exempt:
                continue
            for end, index in itertools.product(self._fixed_ends(prior), np.ndindex(prior.shape)):
                gap = np.mean([abs(np.asarray(draw.values[name])[index] - end.value) for draw in self.draws])
                if 0 < gap < NEAR * end.width:
                    yield f"{name}{list(index) or ''}", end, self._gain_beyond(name, index, end, float(gap))

    def _fixed_ends(self, prior: Mark) -> list[End]:
        """An end that is itself inferred can give way."""
        if not isinstance(prior, Distribution):
            return []
        supports = [prior.with_values(draw.values).support() for draw in self.draws]
        return [end for end in _ends(prior) if all(end.value in support for support in supports)]

    def _gain_beyond(self, name: str, index: tuple[int, ...], end: End, gap: float) -> float:
        """The best of ever longer steps. Averaged over draws, a gain is at most the marginal likelihood's."""
        updates, best = Updates(self._at(self.draws[0]), self.scene.model.solver, map), 0.0
        for step in 2 * gap * 2.0 ** np.arange(10):
            gains = []
            for draw in self.draws:
                value = np.array(draw.values[name], float)
                value[index] = end.value + end.outwards * step
                gains.append(updates.gain_at(self._at(draw), name, value if index else float(value)))
            if not np.mean(gains) > best:
                break
            best = float(np.mean(gains))
            if best > 2 * MOST_GAIN:
                break
        return best

    def of_marks(self) -> Iterator[tuple[str, End, float]]:
        if not self.scene.datasets or self.scene.model.observed is not None:
            return
        kinds = self.scene.model.object.record_layout.each_kind()
        for k, (label, kind) in enumerate(kinds.items()):
            for name, mark in () if _chooses_its_priors(kind) else kind.marks().items():
                for end in self._fixed_ends(mark):
                    gains = [self._gain_of_mark(draw, k, name, end) for draw in self.draws]
                    yield f"the mark {name}" + f" of {label}" * (len(kinds) > 1), end, float(np.median(gains))

    def _gain_of_mark(self, draw: Draw, kind: int, name: str, end: End) -> float:
        """The most of any object of a kind. None can lie beyond the end, so by a parabola from within.

        It stops short of 0, where an object fades away and the mark may lose its meaning.
        """
        room = min(end.width, abs(end.value)) if end.outwards * end.value <= 0 else end.width
        _, rows = self.scene.model.object.record_layout.rows_by_kind(draw.objects)[kind]
        near = np.flatnonzero(rows & (np.abs(draw.objects[name] - end.value) < STEP * room))
        if not len(near):
            return 0.0
        chain = self._at(draw)
        moved, logs = chain.objects[near], []
        terms = zip(self.scene.model.energy, self.scene.weights, strict=True)
        is_data = [self.scene.is_data(term) for term, weights in terms for _ in weights]
        for steps in 2, 1, 0:
            moved[name] = end.value - end.outwards * STEP * room * (steps + 1e-6)
            logs.append(-chain.energies(chain.adding(moved, near) * is_data, reference=True))
        with np.errstate(invalid="ignore"):
            inner, outer = np.diff(logs, axis=0)
            bend, steps_out = (inner - outer).clip(0), np.linspace(0, STEPS_BEYOND, 41)[:, None]
            slope = np.minimum(inner, outer) - bend / 2
            return float(np.nan_to_num(slope * steps_out - bend * steps_out**2 / 2, posinf=0.0).max())
