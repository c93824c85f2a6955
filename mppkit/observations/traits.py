"""What calling a signal's function on trial objects shows, so that its user need not declare it.

The functions here run as plain Python. `bundle` holds the further arguments of the signal's functions.
"""

import math
from collections.abc import Callable
from itertools import product
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.compiler.primitives import unpack
from mppkit.engine.bound import Bound
from mppkit.objects.base import PlainObject, plain_objects
from mppkit.observations.footprint import Footprint
from mppkit.observations.layouts import along, centre_of
from mppkit.parts import SceneView
from mppkit.parts.unknowns import corners
from mppkit.parts.view import ranges_of
from mppkit.space import Distribution, Mark, draw_mark, ends
from mppkit.space.marks import absent_value

TRIALS = 12
_LADDER = 0.8 ** np.arange(24)  # distances from an object at which to try it, as shares of its reach


class Roles(NamedTuple):
    """The marks that a signal's kernels treat specially.

    Attributes:
        amplitude: the number of the mark to which the signal is proportional, or -1.
        width: the number of the mark that stretches the signal, or -1.
        power: an object's signal adds up to its amplitude times its width to this power.
        typical_amplitude: the amplitude of a typical object, or 1.
        typical_width: the width of a typical object, or 1.
        widest: a width that most objects stay below, or 1.
        others: the numbers of the remaining marks.
        observation: the signal's row in the chain's table of observations.
        kind: the one kind of object that these roles hold for, or -1 for all kinds.
    """

    amplitude: int
    width: int
    power: float
    typical_amplitude: float
    typical_width: float
    widest: float
    others: np.ndarray
    observation: int
    kind: int = -1

    def without_width(self) -> "Roles":
        """Return roles in which the width is a mark like any other."""
        others = np.union1d(self.others, [self.width]) if self.width >= 0 else self.others
        return self._replace(width=-1, power=0.0, typical_width=1.0, widest=1.0, others=others)


def leading_signal(scene: SceneView) -> Any:
    """Return the first signal whose objects are bumps, or None. Its spread sets the lengths of moves."""
    return next((term for term in scene.model.observations if term.has_bumps(scene)), None)


def kind_numbers(scene: SceneView) -> range:
    """Return the numbers of the model's kinds of object."""
    return range(len(scene.model.object.record_layout.each_kind()))


def _continuous_marks(scene: SceneView, number: int) -> dict[str, Distribution]:
    """Return the continuous marks of the kind with this number."""
    marks = scene.model.object.record_layout.marks_of_kinds()[number]
    return {
        name: mark for name, mark in marks.items() if isinstance(mark, Distribution) and not mark.is_discrete
    }


def some_object(scene: SceneView, random: np.random.Generator | None = None, number: int = 0) -> PlainObject:
    """Return an object of the kind with this number.

    With a generator it is random. Without one it has typical marks, and lies in the middle of the window.
    """
    object_type = scene.model.object
    ranges = np.reshape(scene.bounds, (-1, 2))
    at = random.uniform(ranges[:, 0], ranges[:, 1]) if random else ranges.mean(1)
    fields = dict(zip(object_type.axes, at, strict=True))
    for name, mark in object_type.marks().items():
        fields[name] = absent_value(mark)
    for name, mark in object_type.record_layout.marks_of_kinds()[number].items():
        fields[name] = draw_mark(mark, random, 1)[0] if random else _middle(mark)
    if len(kind_numbers(scene)) > 1:
        fields["type"] = number
    record = np.zeros(1, object_type.record_layout.dtype)
    for name, value in fields.items():
        record[name] = value
    return derived(scene, plain_objects(record)[0])


def _middle(mark: Mark) -> float:
    return mark.quantiles(0.5) if isinstance(mark, Distribution) else ends(mark)[1] / 2


def derived(scene: SceneView, a: SimpleNamespace, **changes: float) -> PlainObject:
    """Return a copy of an object with some fields changed, and with its derived geometry up to date."""
    object_type = scene.model.object
    copy = PlainObject(**(vars(a) | changes))
    for axis, name in object_type.record_layout.position_names.items():
        setattr(copy, name, getattr(copy, axis))
    if object_type.derive:
        object_type.derive(copy, *scene.derived(_arguments_of_derive))
    return copy


def _arguments_of_derive(scene: SceneView) -> tuple:
    kind = scene.model.object
    return unpack(Bound(scene, kind, {"arguments": (kind.derive, 1)}, {}).bundle.arguments)


def tolerant(footprint: Footprint) -> Footprint:
    """Return functions that give NaN in place of any exception.

    Python raises where compiled code gives NaN, and the compiler explains a real fault better.
    """
    return Footprint(
        value=_tolerant(footprint.value, math.nan),
        reach_of=_tolerant(footprint.reach_of, (math.nan, math.nan, math.nan)),
        spread=_tolerant(footprint.spread, math.nan),
        at_point=_tolerant(footprint.at_point, math.nan),
    )


def _tolerant(function: Callable, failure: float | tuple[float, ...]) -> Callable:
    def tried(*arguments: object) -> object:
        try:
            with np.errstate(all="ignore"):
                return np.asarray(function(*arguments), float).reshape(np.shape(failure)).tolist()
        except Exception:
            return failure

    return tried


def _kinds_to_try(scene: SceneView) -> list[int]:
    """Return each kind's number, once for each trial."""
    return list(kind_numbers(scene)) * TRIALS


def _reach_within_data(footprint: Footprint, bundle: Bundle, a: PlainObject) -> np.ndarray:
    return np.minimum(footprint.reach_of(bundle, a), np.subtract(bundle.high, bundle.low))


def is_separable(
    scene: SceneView, footprint: Footprint, bundles: list[Bundle], random: np.random.Generator
) -> bool:
    """Return whether the signal is a product over the axes, for random objects and for each bundle."""
    on_flanks = 0  # a place where the signal is flat or zero proves nothing
    for bundle, number in product(bundles, kind_numbers(scene)):
        a = some_object(scene, random, number)
        centre = centre_of(a)
        peak = footprint.value(bundle, a, centre)
        if not peak:
            return False
        distances = _LADDER[:, None] * _reach_within_data(footprint, bundle, a)
        offsets = distances * random.uniform(0.8, 1, (len(_LADDER), 3)) * random.choice([-1, 1], 3)
        for at in np.clip(centre + offsets, bundle.low, bundle.high).tolist():
            on_axes = [along(centre, axis, at[axis]) for axis in range(scene.dimensions)]
            as_product = peak * math.prod(footprint.value(bundle, a, place) / peak for place in on_axes)
            value = footprint.value(bundle, a, tuple(at))
            if not math.isclose(value, as_product, rel_tol=1e-9, abs_tol=1e-13 * abs(peak)):
                return False
            if 0.01 < abs(value / peak) < 0.99:
                on_flanks += 1
    return on_flanks >= len(bundles) * len(kind_numbers(scene))


def moves_with_object(scene: SceneView, footprint: Footprint, bundle: Bundle) -> bool:
    """Return whether the signal depends only on a point's offset from the object, and reads no array."""
    for arguments in bundle.arguments, bundle.reach_arguments, bundle.link_arguments:
        if any(np.ndim(value) for value in unpack(arguments)):
            return False
    random = np.random.default_rng(0)
    axes = scene.model.object.axes
    for number in _kinds_to_try(scene):
        a = some_object(scene, random, number)
        shift = np.zeros(3)
        shift[: len(axes)] = random.uniform(0, 1000, len(axes))
        shifted = derived(scene, a, **{axis: getattr(a, axis) + shift[k] for k, axis in enumerate(axes)})
        places = centre_of(a) + _LADDER[::3, None] * footprint.reach_of(bundle, a) * random.uniform(-1, 1, 3)
        here = [footprint.value(bundle, a, tuple(at)) for at in places]
        there = [footprint.value(bundle, shifted, tuple(at)) for at in places + shift]
        if not np.allclose(here, there, rtol=1e-6, atol=1e-9 * np.abs(here).max()):
            return False
    return True


def _finite_support(mark: Distribution) -> tuple[float, float]:
    low, high = np.clip(mark.widest_support(), -1e30, 1e30)
    return low, high


def _objects_for_reach(scene: SceneView) -> list[PlainObject]:
    """Return objects of each kind with extreme marks, and some random ones."""
    random = np.random.default_rng(0)
    objects = []
    for number in kind_numbers(scene):
        for extreme in corners(_continuous_marks(scene, number), _finite_support):
            marks = {name: float(value) or 1e-30 for name, value in extreme.items()}  # 0 might be a divisor
            objects.append(derived(scene, some_object(scene, random, number), **marks))
        for _ in range(TRIALS):
            objects.append(some_object(scene, random, number))
    return objects


def longest_reach(scene: SceneView, footprint: Footprint, bundle: Bundle) -> float:
    """Return the longest reach among random objects and objects with extreme marks."""
    reaches = [footprint.reach_of(bundle, a) for a in scene.derived(_objects_for_reach)]
    return float(np.nan_to_num(reaches, nan=math.inf, posinf=math.inf).max())


def trial_values(scene: SceneView, footprint: Footprint, bundle: Bundle, shift: float = 0.0) -> np.ndarray:
    """Return the values of some random objects at places within their reach.

    With a `shift`, the places are the same, but the objects have moved by that share of the window.
    """
    random = np.random.default_rng(0)
    ranges = ranges_of(scene.bounds)
    values = []
    for number in _kinds_to_try(scene):
        a = some_object(scene, random, number)
        offsets = _LADDER[::3, None] * _reach_within_data(footprint, bundle, a) * random.uniform(-1, 1, 3)
        places = np.clip(centre_of(a) + offsets, bundle.low, bundle.high).tolist()
        position = {axis: getattr(a, axis) + shift * (high - low) for axis, (low, high) in ranges.items()}
        shifted = derived(scene, a, **position)
        values += [footprint.value(bundle, shifted, tuple(at)) for at in places]
    return np.array(values)


def find_roles(
    scene: SceneView, footprint: Footprint, bundle: Bundle, observation: int, number: int | None
) -> Roles:
    """Return the roles of the marks of one kind or, with no `number`, the roles that all kinds share."""
    by_kind = [_roles_in_kind(scene, footprint, bundle, observation, k) for k in kind_numbers(scene)]
    if len(by_kind) == 1:
        return by_kind[0]
    if number is None:
        return _shared_roles(by_kind, len(scene.model.object.marks()))
    # Moves take their lengths from the first kind's spread, at a typical width.
    roles = by_kind[number]
    own_spread = footprint.spread(bundle, some_object(scene, None, number), 0)
    first_spread = footprint.spread(bundle, some_object(scene, None, 0), 0)
    width = roles.typical_width
    if own_spread > 0 and first_spread > 0:
        width *= first_spread / own_spread
    return roles._replace(kind=number, typical_width=width, others=roles.others[1:])  # the first is `type`


def _shared_roles(by_kind: list[Roles], n_marks: int) -> Roles:
    """Keep the amplitude and the width only if they are the same marks in every kind."""
    shared, *rest = by_kind
    if any(roles.amplitude != shared.amplitude for roles in rest):
        shared = shared._replace(amplitude=-1, typical_amplitude=1.0)
    if any((roles.width, roles.power) != (shared.width, shared.power) for roles in rest):
        shared = shared.without_width()
    return shared._replace(others=np.setdiff1d(np.arange(n_marks), [shared.amplitude, shared.width]))


def log_unit(scene: SceneView, footprint: Footprint, bundle: Bundle, roles: Roles) -> float:
    """Return the log of the amplitude at which a typical object has a sum of squares of about 1."""
    a = some_object(scene, None, roles.kind)
    peak = abs(footprint.value(bundle, a, centre_of(a)))
    norm = peak * footprint.spread(bundle, a, 0) ** (scene.dimensions / 2)
    return math.log(roles.typical_amplitude / norm) if norm > 0 else 0.0


def _roles_in_kind(
    scene: SceneView, footprint: Footprint, bundle: Bundle, observation: int, number: int
) -> Roles:
    """Find the amplitude and the width by halving each positive mark in turn.

    A wrong guess would only make the moves less efficient.
    """
    a = some_object(scene, None, number)
    names = list(scene.model.object.marks())
    continuous = _continuous_marks(scene, number)
    centre = centre_of(a)
    spread = footprint.spread(bundle, a, 0)

    def profile(b: PlainObject, stretch: float) -> np.ndarray:
        places = [along(centre, 0, centre[0] + k * stretch * spread) for k in (0, 0.7, 1.4)]
        return np.array([footprint.value(bundle, b, at) for at in places])

    amplitude = width = -1
    power = 0.0
    whole = profile(a, 1.0)
    for k, name in enumerate(names):
        if name not in continuous or not _is_positive(continuous[name]) or not whole[0]:
            continue
        halved = derived(scene, a, **{name: getattr(a, name) / 2})
        shrunk = profile(halved, 0.5)
        if amplitude < 0 and np.allclose(2 * profile(halved, 1.0), whole, rtol=1e-6, atol=0):
            amplitude = k
        elif width < 0 and _have_one_shape(shrunk, whole):
            width = k
            power = float(round(scene.dimensions - math.log2(shrunk[0] / whole[0])))

    own_marks = scene.model.object.record_layout.marks_of_kinds()[number]
    others = [k for k, name in enumerate(names) if name in own_marks and k not in (amplitude, width)]
    return Roles(
        amplitude,
        width,
        power,
        typical_amplitude=float(getattr(a, names[amplitude])) if amplitude >= 0 else 1.0,
        typical_width=float(getattr(a, names[width])) if width >= 0 else 1.0,
        widest=float(continuous[names[width]].quantiles(0.8)) if width >= 0 else 1.0,
        others=np.array(others, int),
        observation=observation,
    )


def _is_positive(mark: Distribution) -> bool:
    """Return whether a mark varies, and is never negative."""
    low, high = mark.support()
    return 0 <= low < high


def _have_one_shape(profile: np.ndarray, whole: np.ndarray) -> bool:
    """Return whether a profile is about a positive multiple of the `whole` one, and that is not flat."""
    if not profile[0] / whole[0] > 0 or whole[2] == whole[0]:
        return False
    return np.allclose(profile / profile[0], whole / whole[0], atol=0.08)
