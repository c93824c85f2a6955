"""Updates of parameters that carry the objects' marks along.

Given the marks, a parameter may be pinned far more tightly than the data pin it, and then it crawls. Moving
both together as well is Yu and Meng's interweaving (JCGS 20, 2011).
"""

from collections.abc import Collection
from typing import Self

import numpy as np


class Carrier:
    """A second base class for an object type or a term. Its `carried` parameters get a further update."""

    def carried(self) -> Collection[str]:
        """The names of those parameters."""
        raise NotImplementedError

    def carry(self, objects: np.ndarray, moved: Self) -> float:
        """Change the marks of some records to suit this part at other values. Returns the log Jacobian.

        `moved.carry(objects, self)` must undo it.
        """
        raise NotImplementedError
