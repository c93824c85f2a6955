"""Updates of parameters that carry the objects' marks along.

Given the marks, a parameter may be pinned far more tightly than the data pin it, and then it crawls. Moving
both together as well is Yu and Meng's interweaving (JCGS 20, 2011).
"""

from collections.abc import Collection
from typing import Self

import numpy as np


class Carrier:
    """A mixin for an object type or a term whose parameters should move together with the objects' marks.

    Each parameter that `carried` names gets a further Metropolis update, in which `carry` changes the marks.
    Use it if a parameter mixes slowly because the marks pin it, as they do the scale of their own prior.

    Example:
        ```python
        class Star(mpp.ObjectType, mpp.Carrier):
            scale: mpp.Positive

            def marks(self):
                return {"flux": mpp.Exponential(1 / self.scale)}

            def carried(self):
                return self.parameter_priors()

            def carry(self, objects, moved):
                objects["flux"] *= moved.scale / self.scale
                return len(objects) * math.log(moved.scale / self.scale)
        ```
    """

    def carried(self) -> Collection[str]:
        """Return the names of the parameters that carry the marks. It is called when a chain is set up."""
        raise NotImplementedError

    def carry(self, objects: np.ndarray, moved: Self) -> float:
        """Change the objects' marks, in place, to suit other values of the parameters.

        It is called at each proposal for a carried parameter. `moved.carry(objects, self)` must undo it.

        Args:
            objects: the records of the free objects.
            moved: this part at the proposed values.

        Returns:
            The log Jacobian of the change.
        """
        raise NotImplementedError
