"""What trying a signal's function shows about it, so that its user need not declare it."""

import math
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from mppkit.compiler.primitives import unpack
from mppkit.engine.bound import Bound
from mppkit.objects.base import plain_objects
from mppkit.observations.brush import along, centre_of
from mppkit.observations.footprint import Footprint
from mppkit.parts import SceneView
from mppkit.space import Distribution, draw_mark, ends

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


def some_object(scene: SceneView, random: np.random.Generator | None = None) -> SimpleNamespace:
    """A random object or else a typical one, in the middle of the data."""
    kind, ranges = scene.model.object, np.reshape(scene.data.bounds, (-1, 2))
    at = random.uniform(ranges[:, 0], ranges[:, 1]) if random else ranges.mean(1)
    marks = {
        name: draw_mark(law, random, 1)[0] if random else _middle(law) for name, law in kind.marks().items()
    }
    record = np.zeros(1, kind.dtype)
    for name, value in (dict(zip(kind.axes, at, strict=True)) | marks).items():
        record[name] = value
    return derived(scene, plain_objects(record)[0])


def _middle(law: Any) -> float:
    return law.quantiles(0.5) if isinstance(law, Distribution) else ends(law)[1] / 2


def derived(scene: SceneView, a: SimpleNamespace, **changes: float) -> SimpleNamespace:
    a, kind = SimpleNamespace(**vars(a) | changes), scene.model.object
    if kind.derive:
        kind.derive(a, *unpack(Bound(scene, kind, {"arguments": (kind.derive, 1)}, {}).bundle.arguments))
    return a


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
    for part in parts:
        a = some_object(scene, random)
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
    return informative >= len(parts)


def roles_of(scene: SceneView, shape: Footprint, part: Any) -> Roles:
    """By halving each positive mark in turn. A wrong guess would only make the moves less efficient."""
    a, marks = some_object(scene), scene.model.object.marks()
    centre, length = centre_of(a), shape.spread(part, a, 0)

    def profile(b: Any, stretch: float) -> np.ndarray:
        places = (along(centre, 0, centre[0] + k * stretch * length) for k in (0, 0.7, 1.4))
        return np.array([shape.value(part, b, at) for at in places])

    amplitude, width, power, whole = -1, -1, 0.0, profile(a, 1.0)
    for k, (name, law) in enumerate(marks.items()):
        if not isinstance(law, Distribution) or not 0 <= law.support()[0] < law.support()[1] or not whole[0]:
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
    typical = [*(float(getattr(a, name)) for name in marks), 1.0]
    widest = float([*marks.values()][width].quantiles(0.8)) if width >= 0 else 1.0
    others = np.array([k for k in range(len(marks)) if k not in (amplitude, width)], int)
    return Roles(amplitude, width, power, typical[amplitude], typical[width], widest, others)
