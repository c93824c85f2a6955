"""Terms that sum over pairs of neighbours."""

from collections.abc import Callable
from typing import Any, ClassVar

from mppkit.compiler.primitives import unpack
from mppkit.engine.entries import Binding, adder, within
from mppkit.parts import SceneView
from mppkit.space.marks import Label
from mppkit.terms.base import Reach, Term, kind_number, term_from

UNSIGNED_INDICES = True


class PairTerm(Term, abstract=True):
    """The sum of the symmetric `statistic(a, b, ...)` over unordered pairs within reach.

    Attributes:
        between_kinds: it counts only pairs of these two kinds, or `type`s, which may be the same. `a` is then
            of the first and `b` of the second, so for two that differ the statistic need not be symmetric.
    """

    statistic: ClassVar[Callable[..., Any]]

    between_kinds: tuple[Label, Label] | None = None

    def chain_binding(self, scene: SceneView) -> Binding:
        statistic = self.statistic_for(scene)
        if self.between_kinds is None:
            entry = pair_entry(statistic, self.indexed)
        else:
            first, second = (kind_number(scene, label) for label in self.between_kinds)
            entry = _entry_between(statistic, self.indexed, first, second)
        return Binding(entry, {"arguments": (statistic, 2)})


def pair_term(*, reach: Reach, is_data: bool | None = None) -> Callable[[Callable], Any]:
    """A term from a symmetric `statistic(a, b, ...)`.

    `reach` is a distance, the name of a parameter, or a function of parameters and the object's `extent`.
    """
    return lambda statistic: term_from(PairTerm, statistic, 2, reach, is_data=is_data)


def pair_entry(statistic: Callable, indexed: bool) -> Callable:
    add = adder(indexed)

    def entry(chain: Any, part: Any) -> float:
        a, found = chain.move.objects[chain.subject], chain.move.found
        for k in range(chain.n_neighbours):
            if within(a, found[k], part.reach):
                add(chain.change, part, statistic(a, found[k], *unpack(part.arguments)), chain.sign)
        return 0.0

    return entry


def _entry_between(statistic: Callable, indexed: bool, first: int, second: int) -> Callable:
    add = adder(indexed)

    def entry(chain: Any, part: Any) -> float:
        subject, found = chain.move.objects[chain.subject], chain.move.found
        for k in range(chain.n_neighbours):
            a, b = (subject, found[k]) if subject.type == first else (found[k], subject)
            if a.type == first and b.type == second and within(a, b, part.reach):
                add(chain.change, part, statistic(a, b, *unpack(part.arguments)), chain.sign)
        return 0.0

    return entry
