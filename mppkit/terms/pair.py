"""Terms that sum over pairs of neighbours."""

from collections.abc import Callable
from typing import Any, ClassVar

from mppkit.compiler.bundle import Bundle
from mppkit.compiler.primitives import unpack
from mppkit.engine.entries import Binding, adder, within
from mppkit.engine.structs import ChainState
from mppkit.parts import SceneView
from mppkit.space.marks import Label
from mppkit.terms.base import Reach, Term, kind_number, term_from

UNSIGNED_INDICES = True


class PairTerm(Term, abstract=True):
    """A term that sums over the unordered pairs of objects within reach.

    A subclass defines `reach`, and the compiled static method `statistic(a, b, ...)`, which must be
    symmetric. For a term that needs only a function, use the decorator `pair_term`.

    Attributes:
        between_kinds: it counts only pairs of these two kinds, or `type`s, which may be the same. `a` is then
            of the first and `b` of the second, so for two that differ the statistic need not be symmetric.

    Example:
        ```python
        class Close(mpp.PairTerm):
            r: mpp.Positive = 5.0

            def reach(self, scene):
                return self.r

            @staticmethod
            def statistic(a, b, r):
                return 1 - mpp.distance(a, b) / r
        ```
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
    """Decorator that makes a term of a symmetric `statistic(a, b, ...)`, summed over the pairs within reach.

    The function's further arguments become the term's parameters.

    Args:
        reach: the distance between positions beyond which the function is not called: a number, the name of a
            parameter, or a function of parameters and the object type's `extent`.
        is_data: whether the term belongs to the likelihood rather than to the objects' prior.

    Example:
        ```python
        @mpp.pair_term(reach=lambda extent: 2 * extent)
        def overlap(a, b):
            return max(0.0, a.radius + b.radius - mpp.distance(a, b))

        energy = mpp.intensity(1e-3) + 2.0 * overlap
        ```
    """
    return lambda statistic: term_from(PairTerm, statistic, 2, reach, is_data=is_data)


def pair_entry(statistic: Callable, indexed: bool) -> Callable:
    add = adder(indexed)

    def entry(chain: ChainState, part: Bundle) -> float:
        a = chain.move.objects[chain.subject]
        found = chain.move.found
        for k in range(chain.n_neighbours):
            if within(a, found[k], part.reach):
                add(chain.change, part, statistic(a, found[k], *unpack(part.arguments)), chain.sign)
        return 0.0

    return entry


def _entry_between(statistic: Callable, indexed: bool, first: int, second: int) -> Callable:
    add = adder(indexed)

    def entry(chain: ChainState, part: Bundle) -> float:
        subject = chain.move.objects[chain.subject]
        found = chain.move.found
        for k in range(chain.n_neighbours):
            a, b = (subject, found[k]) if subject.type == first else (found[k], subject)
            if a.type == first and b.type == second and within(a, b, part.reach):
                add(chain.change, part, statistic(a, b, *unpack(part.arguments)), chain.sign)
        return 0.0

    return entry
