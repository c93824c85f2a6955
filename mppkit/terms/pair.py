"""Terms that sum over pairs of neighbours."""

from collections.abc import Callable
from typing import Any, ClassVar

from mppkit.compiler.primitives import unpack
from mppkit.engine.entries import Binding, adder, within
from mppkit.parts import SceneView
from mppkit.terms.base import Reach, Term, term_from

UNSIGNED_INDICES = True


class PairTerm(Term, abstract=True):
    """The sum of the symmetric `statistic(a, b, ...)` over unordered pairs within reach."""

    statistic: ClassVar[Callable[..., Any]]

    def chain_binding(self, scene: SceneView) -> Binding:
        statistic = self.statistic_for(scene)
        return Binding(pair_entry(statistic, self.indexed), {"arguments": (statistic, 2)})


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
