"""What a kernel is."""

from collections.abc import Callable
from typing import Any, ClassVar

from pydantic import Field

from mppkit.parts import Part
from mppkit.parts.fields import Name
from mppkit.parts.functions import define_part, fields_of, subclass_with


class Kernel(Part, abstract=True):
    """The base class of moves. For a move that needs only a function, use the decorator `kernel`.

    A subclass defines the compiled static method `propose(move, ...)`, whose further arguments are filled by
    name from `prepare` and from the fields. It names objects to remove and to add, and returns
    log q(reverse) - log q(forward), Jacobian included, where q is a plain density in the positions and marks.
    It returns `-math.inf` when there is nothing to propose. A kernel that changes the count must also propose
    its own reverse; `birth_or_death` does that for one object.

    The chain supplies the energy, the intensity and the marks' reference density, and rejects objects that
    are out of range.

    If the function to compile depends on the scene, define `propose_for(self, scene)` to return it. It is
    called once, before the chain first moves.

    Attributes:
        weight: kernels are chosen at random in proportion to this.
        name: what the trace calls it. By default, its type's name.

    Example:
        ```python
        class Hop(mpp.Kernel):
            def prepare(self, scene):
                return {"length": scene.model.object.extent() / 2}

            @staticmethod
            def propose(move, length):
                a = move.replace(move.pick())
                a.x += move.normal(0.0, length * move.step)
                return 0.0
        ```
    """

    kind = "kernel"
    propose: ClassVar[Callable[..., Any]]

    weight: float = Field(1.0, ge=0, le=1e100)
    name: Name = None


def kernel(propose: Callable) -> Any:
    """Decorator that makes a `Kernel` of a function.

    Args:
        propose: `propose(move, ...)`, which builds a proposal and returns log q(reverse) - log q(forward).
            Its further arguments become the kernel's parameters.

    Returns:
        The kernel or, if a parameter has no default, its class.

    Example:
        ```python
        @mpp.kernel
        def hop(move, step=3.0):
            a = move.replace(move.pick())
            a.x += move.normal(0.0, step * move.step)
            return 0.0

        model = model.replace(kernels=["birth_death", hop(step=1.0, weight=2)])
        ```
    """
    base = subclass_with(Kernel, propose.__name__, propose.__module__, {"propose": staticmethod(propose)})
    return define_part(base, propose.__doc__, fields_of((propose, 1)))
