"""Terms that are given by their change when an object joins its neighbours."""

from collections.abc import Callable
from typing import Any, ClassVar

from mppkit.compiler.bundle import Bundle
from mppkit.compiler.primitives import position, unpack
from mppkit.engine.entries import Binding, adder, note_crowd
from mppkit.engine.grid import gather
from mppkit.engine.structs import ChainState
from mppkit.parts import SceneView
from mppkit.terms.base import Reach, Term, term_from

UNSIGNED_INDICES = True


class LocalTerm(Term, abstract=True):
    """A term that is given by what its statistic gains when an object joins its neighbours.

    A subclass defines `reach`, and the compiled static method `statistic(a, neighbours, ...)`, in which
    `neighbours` is an array of the other objects within reach. For a term that needs only a function, use the
    decorator `local_term`.

    Example:
        ```python
        class Triangles(mpp.LocalTerm):
            r: mpp.Positive = 5.0

            def reach(self, scene):
                return self.r

            @staticmethod
            def statistic(a, neighbours, r):
                count = 0
                for i in range(len(neighbours)):
                    for j in range(i):
                        count += mpp.distance(neighbours[i], neighbours[j]) <= r
                return count
        ```
    """

    statistic: ClassVar[Callable[..., Any]]

    def chain_binding(self, scene: SceneView) -> Binding:
        statistic = self.statistic_for(scene)
        entry = local_entry(statistic, self.indexed)
        return Binding(entry, {"arguments": (statistic, 2)}, neighbours="own")


def local_term(*, reach: Reach, is_data: bool | None = None) -> Callable[[Callable], Any]:
    """Decorator that makes a term of `statistic(a, neighbours, ...)`: what it gains when `a` joins them.

    Use it for a statistic of three or more objects. The gains must add up to the same total in whatever order
    the objects come. The function's further arguments become the term's parameters.

    Args:
        reach: the distance within which objects are neighbours: a number, the name of a parameter, or a
            function of parameters and the object type's `extent`.
        is_data: whether the term belongs to the likelihood rather than to the objects' prior.

    Example:
        ```python
        @mpp.local_term(reach="r")
        def triangles(a, neighbours, r=5.0):
            count = 0
            for i in range(len(neighbours)):
                for j in range(i):
                    count += mpp.distance(neighbours[i], neighbours[j]) <= r
            return count
        ```
    """
    return lambda statistic: term_from(LocalTerm, statistic, 2, reach, is_data=is_data)


def local_entry(statistic: Callable, indexed: bool) -> Callable:
    add = adder(indexed)

    def entry(chain: ChainState, part: Bundle) -> float:
        a = chain.move.objects[chain.subject]
        chain.move.n_found = chain.n_neighbours  # its own neighbours follow the shared ones
        start = gather(chain.move, position(a), part.reach, chain.n_gone, chain.n_come)
        neighbours = chain.move.found[start : chain.move.n_found]
        note_crowd(chain, len(neighbours), part.reach)
        add(chain.change, part, statistic(a, neighbours, *unpack(part.arguments)), chain.sign)
        return 0.0

    return entry
