"""Terms that sum over single objects."""

from collections.abc import Callable
from typing import Any, ClassVar

from mppkit.compiler.bundle import Bundle
from mppkit.compiler.primitives import unpack
from mppkit.engine.entries import Binding, adder
from mppkit.engine.structs import ChainState
from mppkit.parts import SceneView
from mppkit.space.marks import Label
from mppkit.terms.base import Term, kind_number, term_from

UNSIGNED_INDICES = True


class UnaryTerm(Term, abstract=True):
    """A term that sums over single objects. Each object's value is computed once and remembered.

    A subclass defines the compiled static method `statistic(a, ...)`. For a term that needs only a function,
    use the decorator `unary_term`.

    Attributes:
        of_kind: it counts only the objects of this kind, or of this `type`.

    Example:
        ```python
        class Darkness(mpp.UnaryTerm):
            blur: mpp.Positive = 2.0

            def prepare(self, scene):
                return {"blurred": gaussian_filter(scene.require_image().grey, self.blur)}

            @staticmethod
            def statistic(a, blurred):
                return 0.5 - mpp.pixel(blurred, a.x, a.y)
        ```
    """

    statistic: ClassVar[Any]  # a function, or a number that is the same for every object

    of_kind: Label | None = None

    def reach(self, scene: SceneView) -> float:
        return 0.0

    def chain_binding(self, scene: SceneView) -> Binding:
        statistic = self.statistic_for(scene)
        if self.of_kind is not None and not callable(statistic):
            statistic = _constant(statistic)
        entry = unary_entry(statistic, self.indexed) if callable(statistic) else statistic
        if self.of_kind is not None:
            entry = _of_kind(entry, kind_number(scene, self.of_kind))
        return Binding(entry, {"arguments": (statistic, 1)}, neighbours="none")


def unary_term(statistic: Callable | None = None, *, is_data: bool | None = None) -> Any:
    """Decorator that makes a term of `statistic(a, ...)`, which is summed over the objects.

    Args:
        statistic: the function. An argument called `image` gets the grey image, from 0 to 1, and any other
            further argument becomes a parameter of the term.
        is_data: whether the term belongs to the likelihood rather than to the objects' prior. One that takes
            `image` does.

    Example:
        ```python
        @mpp.unary_term
        def darkness(a, image, level=0.5):
            return level - mpp.pixel(image, a.x, a.y)

        energy = mpp.intensity(1e-3) + 5.0 * darkness(level=0.4)
        ```
    """

    def decorate(function: Callable) -> Any:
        return term_from(UnaryTerm, function, 1, None, is_data=is_data)

    return decorate(statistic) if statistic else decorate


def unary_entry(statistic: Callable, indexed: bool) -> Callable:
    add = adder(indexed)

    def entry(chain: ChainState, part: Bundle) -> float:
        value = statistic(chain.move.objects[chain.subject], *unpack(part.arguments))
        add(chain.memory[chain.subject], part, value, 1.0)
        return 0.0

    return entry


def _constant(value: float) -> Callable:
    return lambda a: value


def _of_kind(of_any: Callable, number: int) -> Callable:
    def entry(chain: ChainState, part: Bundle) -> float:
        return of_any(chain, part) if chain.move.objects[chain.subject].type == number else 0.0

    return entry
