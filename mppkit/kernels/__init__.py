"""The moves that serve any object type."""

from mppkit.kernels.base import Kernel
from mppkit.kernels.birth_death import BirthDeath
from mppkit.kernels.change_kind import ChangeKind
from mppkit.kernels.general import Adjust
from mppkit.kernels.perturb import Perturb
from mppkit.kernels.translate import Translate

__all__ = ["Adjust", "BirthDeath", "ChangeKind", "Kernel", "Perturb", "Translate"]
