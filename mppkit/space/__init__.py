"""Where objects can be: the window, the distributions of marks, and distances."""

from mppkit.space.distributions import Distribution, Uniform
from mppkit.space.marks import Categorical, Mark, Periodic, draw_mark, ends, is_flat
from mppkit.space.window import Window

__all__ = [
    "Categorical",
    "Distribution",
    "Mark",
    "Periodic",
    "Uniform",
    "Window",
    "draw_mark",
    "ends",
    "is_flat",
]
