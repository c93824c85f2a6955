"""The kernels that a signal adds to a model that names none."""

from mppkit.kernels import Kernel
from mppkit.observations import blends, gauss_newton, moves, traits
from mppkit.observations.correlated import CorrelatedNoise
from mppkit.observations.polynomial import Polynomial
from mppkit.observations.signal_functions import link_function
from mppkit.observations.signal_traits import roles_of
from mppkit.observations.trial import identity
from mppkit.observations.view import SignalView
from mppkit.parts import SceneView


def leading_kernels(signal: SignalView, scene: SceneView) -> list[Kernel]:
    """Return the kernels of the leading signal, which is the first whose objects are bumps."""
    kernels = _main_kernels(signal, scene)
    if scene.model.n is None:
        if not isinstance(signal.background, Polynomial):
            kernels.append(moves.ResidualBirth(weight=6 if scene.dimensions > 1 else 14))
        kernels.append(moves.SignalSplit(weight=10))
    return kernels


def _main_kernels(signal: SignalView, scene: SceneView) -> list[Kernel]:
    if len(traits.kind_numbers(scene)) > 1:
        return [*moves.kernels_of_kinds(signal, scene), moves.PairShift(weight=10)]
    roles = roles_of(signal, scene)
    shifts: list[Kernel] = [moves.ScaledShift(weight=16), moves.PairShift(weight=10)]
    if blends.suits(scene, roles) and link_function(signal) is identity:
        return [
            *shifts,
            blends.Refit(followers=1, weight=2),
            blends.Refit(followers=2, weight=2),
            blends.Refit(followers=3, weight=1),
        ]
    # Under independent noise, short random steps are so cheap that they do as well as Gauss-Newton steps.
    if isinstance(signal.noise, CorrelatedNoise) and gauss_newton.suits(scene, roles):
        return [gauss_newton.GaussNewton(weight=6), moves.ScaledShift(weight=6), moves.PairShift(weight=4)]
    return shifts
