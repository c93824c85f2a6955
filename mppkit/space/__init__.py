"""Where objects can be: the window, the ranges of marks, and distances."""

from mppkit.space.marks import Categorical, Mark, Periodic, Uniform, ends
from mppkit.space.window import Window

__all__ = ["Categorical", "Mark", "Periodic", "Uniform", "Window", "ends"]
