"""What trying a signal's function shows about it, so that its user need not declare it."""

import math
from itertools import product
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from mppkit.compiler.primitives import unpack
from mppkit.engine.bound import Bound
from mppkit.objects.base import PlainObject, plain_objects
from mppkit.observations.footprint import Footprint
from mppkit.observations.layouts import along, centre_of
from mppkit.parts import SceneView
from mppkit.parts.unknowns import corners
from mppkit.parts.view import ranges_of
from mppkit.space import Distribution, draw_mark, ends
from mppkit.space.marks import absent_value

TRIALS = 12
_LADDER = 0.8 ** np.arange(24)


class Roles(NamedTuple):
    """The marks that moves treat specially, by their numbers or -1, and a typical object's values of them.

    The signal goes as `amplitude`, is stretched by `width`, and adds up to amplitude x width^`power`.
    """

    amplitude: int
    width: int
    power: float
    typical_amplitude: float
    typical_width: float
    widest: float
    others: np.ndarray
    observation: int
    """The signal's place in the chain's table of observations."""
    kind: int = -1
    """The one kind of object that all this is about, or -1 for any."""

    def without_width(self) -> "Roles":
        others = np.union1d(self.others, [self.width]) if self.width >= 0 else self.others
        return self._replace(width=-1, power=0.0, typical_width=1.0, widest=1.0, others=others)


def leading_signal(scene: SceneView) -> Any:
    """The first whose objects are bumps, or None. Its spread sets the lengths of moves."""
    return next((term for term in scene.model.observations if term.has_bumps(scene)), None)


def kind_numbers(scene: SceneView) -> range:
    return range(len(scene.model.object.record_layout.each_kind()))


def _real_marks(scene: SceneView, number: int) -> dict[str, Distribution]:
    marks = scene.model.object.record_layout.marks_of_kinds()[number].items()
    return {name: law for name, law in marks if isinstance(law, Distribution) and not law.is_discrete}


def some_object(
    scene: SceneView, random: np.random.Generator | None = None, number: int = 0
) -> SimpleNamespace:
    """Of the kind with this number: a random object, or else a typical one in the middle of the window."""
    kind, ranges = scene.model.object, np.reshape(scene.bounds, (-1, 2))
    at = random.uniform(ranges[:, 0], ranges[:, 1]) if random else ranges.mean(1)
    marks = {name: absent_value(law) for name, law in kind.marks().items()}
    for name, law in kind.record_layout.marks_of_kinds()[number].items():
        marks[name] = draw_mark(law, random, 1)[0] if random else _middle(law)
    if len(kind_numbers(scene)) > 1:
        marks["type"] = number
    record = np.zeros(1, kind.record_layout.dtype)
    for name, value in (dict(zip(kind.axes, at, strict=True)) | marks).items():
        record[name] = value
    return derived(scene, plain_objects(record)[0])


def _middle(law: Any) -> float:
    return law.quantiles(0.5) if isinstance(law, Distribution) else ends(law)[1] / 2


def derived(scene: SceneView, a: SimpleNamespace, **changes: float) -> SimpleNamespace:
    a, kind = PlainObject(**vars(a) | changes), scene.model.object
    for axis, name in kind.record_layout.position_names.items():
        setattr(a, name, getattr(a, axis))
    if kind.derive:
        kind.derive(a, *scene.derived(_arguments_of_derive))
    return a


def _arguments_of_derive(scene: SceneView) -> tuple:
    kind = scene.model.object
    return unpack(Bound(scene, kind, {"arguments": (kind.derive, 1)}, {}).bundle.arguments)


def tolerant(shape: Footprint) -> Footprint:
    """Python raises where compiled code gives NaN, and compiling explains a real fault better."""

    def wrap(function: Any, failure: Any) -> Any:
        def tried(*arguments: Any) -> Any:
            try:
                with np.errstate(all="ignore"):
                    return np.asarray(function(*arguments), float).reshape(np.shape(failure)).tolist()
            except Exception:
                return failure

        return tried

    return Footprint(*map(wrap, shape, (math.nan, (math.nan,) * 3, math.nan, math.nan)))


def is_separable(scene: SceneView, shape: Footprint, parts: list[Any], random: np.random.Generator) -> bool:
    """Whether it is a product over the axes, for random objects and for each bundle of arguments."""
    count, informative = scene.dimensions, 0
    for part, number in product(parts, kind_numbers(scene)):
        a = some_object(scene, random, number)
        centre, sides = centre_of(a), np.subtract(part.high, part.low)
        peak, reach = shape.value(part, a, centre), np.minimum(shape.reach_of(part, a), sides)
        offsets = (
            _LADDER[:, None] * reach * random.uniform(0.8, 1, (len(_LADDER), 3)) * random.choice([-1, 1], 3)
        )
        for at in np.clip(centre + offsets, part.low, part.high).tolist():
            factors = [shape.value(part, a, along(centre, axis, at[axis])) for axis in range(count)]
            value = shape.value(part, a, tuple(at))
            if not peak or not math.isclose(
                value, peak * math.prod(f / peak for f in factors), rel_tol=1e-9, abs_tol=1e-13 * abs(peak)
            ):
                return False
            informative += 0.01 < abs(value / peak) < 0.99
    return informative >= len(parts) * len(kind_numbers(scene))


def moves_with_object(scene: SceneView, shape: Footprint, part: Any) -> bool:
    """Whether it depends only on where a point lies from the object. One that reads a map never counts."""
    arguments = (part.arguments, part.reach_arguments, part.link_arguments)
    if any(np.ndim(getattr(own, name)) for own in arguments for name, _, _ in own.layout.fields):
        return False
    random, axes = np.random.default_rng(0), scene.model.object.axes
    for number in [*kind_numbers(scene)] * TRIALS:
        a, shift = some_object(scene, random, number), np.zeros(3)
        shift[: len(axes)] = random.uniform(0, 1000, len(axes))
        b = derived(scene, a, **{axis: getattr(a, axis) + by for axis, by in zip(axes, shift, strict=False)})
        places = centre_of(a) + _LADDER[::3, None] * shape.reach_of(part, a) * random.uniform(-1, 1, 3)
        here = [shape.value(part, a, tuple(at)) for at in places]
        there = [shape.value(part, b, tuple(at)) for at in places + shift]
        if not np.allclose(here, there, rtol=1e-6, atol=1e-9 * np.abs(here).max()):
            return False
    return True


def _objects_for_reach(scene: SceneView) -> list[SimpleNamespace]:
    random, objects = np.random.default_rng(0), []
    for number in kind_numbers(scene):
        extremes = corners(_real_marks(scene, number), lambda law: np.clip(law.widest_support(), -1e30, 1e30))
        changes = [{name: float(value) or 1e-30 for name, value in own.items()} for own in extremes]
        objects += [
            derived(scene, some_object(scene, random, number), **own) for own in changes + [{}] * TRIALS
        ]
    return objects


def longest_reach(scene: SceneView, shape: Footprint, part: Any) -> float:
    """Of random objects, and of those with extreme marks."""
    reaches = [shape.reach_of(part, a) for a in scene.derived(_objects_for_reach)]
    return float(np.nan_to_num(reaches, nan=math.inf, posinf=math.inf).max())


def trial_values(scene: SceneView, shape: Footprint, part: Any, shift: float = 0.0) -> np.ndarray:
    """Of random objects, within their reach. With `shift`, at the same places once they have moved."""
    random, sides, values = np.random.default_rng(0), np.subtract(part.high, part.low), []
    for number in [*kind_numbers(scene)] * TRIALS:
        a = some_object(scene, random, number)
        offsets = _LADDER[::3, None] * np.minimum(shape.reach_of(part, a), sides) * random.uniform(-1, 1, 3)
        places = np.clip(centre_of(a) + offsets, part.low, part.high).tolist()
        ends = ranges_of(scene.bounds).items()
        a = derived(scene, a, **{axis: getattr(a, axis) + shift * (high - low) for axis, (low, high) in ends})
        values += [shape.value(part, a, tuple(at)) for at in places]
    return np.array(values)


def roles_of(scene: SceneView, shape: Footprint, part: Any, observation: int, number: int | None) -> Roles:
    """For one kind or, with no `number`, those that all kinds share."""
    first, *rest = each = [_own_roles(scene, shape, part, observation, k) for k in kind_numbers(scene)]
    if not rest:
        return first
    if number is not None:
        # Moves take their lengths from the first kind's spread, at a typical width.
        ours, theirs = (shape.spread(part, some_object(scene, None, k), 0) for k in (number, 0))
        width = each[number].typical_width * (theirs / ours if ours > 0 and theirs > 0 else 1.0)
        return each[number]._replace(kind=number, typical_width=width, others=each[number].others[1:])
    if any(own.amplitude != first.amplitude for own in rest):
        first = first._replace(amplitude=-1, typical_amplitude=1.0)
    if any((own.width, own.power) != (first.width, first.power) for own in rest):
        first = first._replace(width=-1, power=0.0, typical_width=1.0, widest=1.0)
    count = len(scene.model.object.marks())
    return first._replace(others=np.setdiff1d(np.arange(count), [first.amplitude, first.width]))


def log_unit(scene: SceneView, shape: Footprint, part: Any, roles: Roles) -> float:
    """Of the amplitude at which a typical object of one kind has a sum of squares of about 1."""
    a = some_object(scene, None, roles.kind)
    size = abs(shape.value(part, a, centre_of(a))) * shape.spread(part, a, 0) ** (scene.dimensions / 2)
    return math.log(roles.typical_amplitude / size) if size > 0 else 0.0


def _own_roles(scene: SceneView, shape: Footprint, part: Any, observation: int, number: int) -> Roles:
    """By halving each positive mark in turn. A wrong guess would only make the moves less efficient."""
    a, names, marks = (
        some_object(scene, None, number),
        [*scene.model.object.marks()],
        _real_marks(scene, number),
    )
    centre, length = centre_of(a), shape.spread(part, a, 0)

    def profile(b: Any, stretch: float) -> np.ndarray:
        places = (along(centre, 0, centre[0] + k * stretch * length) for k in (0, 0.7, 1.4))
        return np.array([shape.value(part, b, at) for at in places])

    amplitude, width, power, whole = -1, -1, 0.0, profile(a, 1.0)
    for k, name in enumerate(names):
        if name not in marks or not 0 <= marks[name].support()[0] < marks[name].support()[1] or not whole[0]:
            continue
        half = derived(scene, a, **{name: getattr(a, name) / 2})
        shrunk = profile(half, 0.5)
        if amplitude < 0 and np.allclose(2 * profile(half, 1.0), whole, rtol=1e-6, atol=0):
            amplitude = k
        elif (
            width < 0
            and shrunk[0] / whole[0] > 0
            and np.allclose(shrunk / shrunk[0], whole / whole[0], atol=0.08)
            and whole[2] != whole[0]
        ):
            width, power = k, float(round(scene.dimensions - math.log2(shrunk[0] / whole[0])))
    typical = [*(float(getattr(a, name)) for name in names), 1.0]
    widest = float(marks[names[width]].quantiles(0.8)) if width >= 0 else 1.0
    own = scene.model.object.record_layout.marks_of_kinds()[number]
    others = np.array([k for k, name in enumerate(names) if name in own and k not in (amplitude, width)], int)
    return Roles(amplitude, width, power, typical[amplitude], typical[width], widest, others, observation)
