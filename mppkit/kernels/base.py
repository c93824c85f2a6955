"""What a kernel is."""

from collections.abc import Callable
from typing import Any, ClassVar

from pydantic import Field

from mppkit.parts import Part, SceneView
from mppkit.parts.fields import Name
from mppkit.parts.functions import define_part, fields_of, subclass_with


class Kernel(Part, abstract=True):
    """A reversible move. Kernels are chosen at random in proportion to `weight`.

    The compiled function `propose(move, ...)` names objects to remove and to add, and returns
    log q(reverse) - log q(forward), Jacobian included, with q a plain density in the positions and marks.
    The chain supplies the energy, the intensity and the marks' reference density, and rejects objects that
    are out of range. A kernel that changes the count must also propose its own reverse. Return `-math.inf`
    when there is nothing to propose.
    """

    kind = "kernel"
    propose: ClassVar[Callable[..., Any]]

    weight: float = Field(1.0, ge=0, le=1e100)
    name: Name = None

    def propose_for(self, scene: SceneView) -> Callable:
        """The function to compile: `propose`, unless it depends on the scene."""
        return self.propose


def kernel(propose: Callable) -> Any:
    """A kernel from `propose(move, ...)`, which returns the log of the proposal ratio. See `Kernel`."""
    base = subclass_with(Kernel, propose.__name__, propose.__module__, {"propose": staticmethod(propose)})
    return define_part(base, propose.__doc__, fields_of((propose, 1)))
