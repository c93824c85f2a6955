"""A part's side of the compiled chain: its bundle, which follows the values of its parameters."""

import inspect
from collections import deque
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple, NoReturn

from mppkit.compiler.bundle import Bundle, bundled, same
from mppkit.errors import InputError
from mppkit.parts import Part, SceneView, blaming
from mppkit.parts.functions import IMAGE_ARGUMENTS
from mppkit.parts.instances import REMEMBERED

Functions = Mapping[str, tuple[Callable, int]]
"""For each field that holds a function's further arguments: that function, and how many come before them."""


class Reading(NamedTuple):
    """A part at some values of its parameters, and the fields of its bundle that depend on them."""

    part: Any
    fields: dict[str, Any]


class Bound:
    """A part joined to a scene, with the bundle that its entry is called with.

    Args:
        scene: the scene.
        part: the part, at its parameters' first values.
        functions: the compiled functions whose further arguments the bundle holds.
        place: the fields of the bundle that never change.
        given: values for arguments, beyond the part's fields and what it prepares.
    """

    def __init__(
        self,
        scene: SceneView,
        part: Part,
        functions: Functions,
        place: Mapping[str, object],
        given: Mapping[str, object] = {},
    ) -> None:
        self.scene = scene
        self.part = part
        self.functions = functions
        self.parameters = frozenset(part.parameter_priors())
        self._unknown = list(part._unknown)
        self._known = {**scene.arguments(part), **given} if functions else {}
        self._prepares = _prepares_from_parameters(part)
        self._latest: dict[str, tuple[dict[str, object], Bundle]] = {}
        self._recent: deque[Reading] = deque(maxlen=REMEMBERED)
        with blaming(part):
            self.reading = Reading(part, self.fields(part))
        self.bundle = Bundle(failed=False, **self.reading.fields, **place)

    def fields(self, part: Any) -> dict[str, Any]:
        """The bundle's fields that may follow parameters. It is called with the part at each new value."""
        known = self._known
        if part is not self.part:
            known = known | {name: getattr(part, name) for name in self._unknown}
            if self._prepares:
                known |= part.prepare(self.scene)
        return {
            field: self.arguments(field, known, function, skip)
            for field, (function, skip) in self.functions.items()
        }

    def arguments(self, field: str, known: Mapping[str, object], function: Callable, skip: int) -> Bundle:
        """A function's arguments after the first `skip`. The same values give the very same bundle."""
        values = {name: self._argument(name, default, known) for name, default in _defaults(function)[skip:]}
        if field in self._latest:
            before, bundle = self._latest[field]
            if all(map(_is_same, values.values(), before.values())):
                return bundle
        try:
            bundle = bundled({_field_name(name): value for name, value in values.items()})
        except TypeError as error:
            raise InputError(str(error)) from None
        self._latest[field] = values, bundle
        return bundle

    def _argument(self, name: str, default: object, known: Mapping[str, object]) -> object:
        if name in known:
            value = known[name]
        elif name in IMAGE_ARGUMENTS:
            return self.scene.placed(getattr(self.scene.require_image(), IMAGE_ARGUMENTS[name]))
        elif default is not inspect.Parameter.empty:
            value = default
        else:
            raise InputError(f"its argument '{name}' is neither a field nor a key of `prepare`")
        if type(value) is str:  # the label of a category
            return self.scene.model.object.record_layout.number_of(value)
        return value

    def read(self, part: Part) -> Reading:
        """The reading of its part at other values of the parameters."""
        # The way back of an exchange asks for values that were read a moment ago.
        for reading in self._recent:
            if reading.part is part:
                return reading
        reading = Reading(part, self.fields(part))
        self._recent.appendleft(reading)
        return reading

    def show(self, reading: Reading) -> bool:
        """Put a reading into the bundle, and say whether compiled code will see a difference."""
        before = self.reading.fields
        self.reading = reading
        differs = False
        for name, value in reading.fields.items():
            shown = before[name]
            if shown is value or same(value, shown):
                continue
            if getattr(value, "layout", None) != getattr(shown, "layout", None):
                with blaming(self.part):
                    raise InputError("what it prepares must have the same types for all its parameters")
            setattr(self.bundle, name, value)
            differs = True
        return differs

    def fail(self, error: Exception) -> NoReturn:
        """Report an exception that its entry raised."""
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{self.part.kind} '{self.part.type_name}' failed with {cause}") from None


class BoundTerm(Bound):
    """A term's bundle also has its `reach`, and `off`, which says that its weight is 0."""

    def fields(self, part: Any) -> dict[str, Any]:
        reach = float(part.reach(self.scene)) if self.parameters else self.scene.reach_of(part)
        return super().fields(part) | {"reach": reach, "off": not part.weight}


def _prepares_from_parameters(part: Part) -> bool:
    """Whether `prepare` has to be called again for each new value of the parameters."""
    if type(part).prepare is Part.prepare:
        return False
    if part._unknown.keys() - {"weight"}:
        return True
    return any(inner.parameter_priors() for inner in part._inner().values())


def _field_name(argument: str) -> str:
    """A name for an argument in its bundle, which a bundle's own attributes do not hide."""
    return f"{argument}_" if argument in ("address", "layout") else argument


def _is_same(first: object, second: object) -> bool:
    return first is second or (type(first) is type(second) is float and first == second)


@cache
def _defaults(function: Callable) -> list[tuple[str, object]]:
    return [(name, given.default) for name, given in inspect.signature(function).parameters.items()]
