"""Terms that are given by their change when an object joins its neighbours."""

from collections.abc import Callable
from typing import Any, ClassVar

from mppkit.compiler.primitives import position, unpack
from mppkit.engine.entries import Binding, adder, note_crowd
from mppkit.engine.grid import gather
from mppkit.parts import SceneView
from mppkit.terms.base import Reach, Term, term_from

UNSIGNED_INDICES = True


class LocalTerm(Term, abstract=True):
    """A statistic given by its change, `statistic(a, neighbours, ...)`, when `a` joins its neighbours."""

    statistic: ClassVar[Callable[..., Any]]

    def chain_binding(self, scene: SceneView) -> Binding:
        statistic = self.statistic_for(scene)
        entry = local_entry(statistic, self.indexed)
        return Binding(entry, {"arguments": (statistic, 2)}, neighbours="own")


def local_term(*, reach: Reach, is_data: bool | None = None) -> Callable[[Callable], Any]:
    """A term from `statistic(a, neighbours, ...)`, the change when `a` joins the objects within reach."""
    return lambda statistic: term_from(LocalTerm, statistic, 2, reach, is_data=is_data)


def local_entry(statistic: Callable, indexed: bool) -> Callable:
    add = adder(indexed)

    def entry(chain: Any, part: Any) -> float:
        a = chain.move.objects[chain.subject]
        chain.move.n_found = chain.n_neighbours
        start = gather(chain.move, position(a), part.reach, chain.n_gone, chain.n_come)
        neighbours = chain.move.found[start : chain.move.n_found]
        note_crowd(chain, len(neighbours), part.reach)
        add(chain.change, part, statistic(a, neighbours, *unpack(part.arguments)), chain.sign)
        return 0.0

    return entry
