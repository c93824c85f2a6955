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
    """`place` gives the fields of the bundle that never change, and `given` further values for arguments."""

    def __init__(
        self,
        scene: SceneView,
        part: Part,
        functions: Functions,
        place: Mapping[str, Any],
        given: Mapping[str, Any] = {},
    ) -> None:
        self.scene, self.part, self.functions = scene, part, functions
        self.parameters, self._unknown = frozenset(part.parameter_priors()), [*part._unknown]
        self._latest: dict[str, tuple[dict[str, Any], Bundle]] = {}
        self._recent: deque[Reading] = deque(maxlen=REMEMBERED)
        self._known = {**scene.arguments(part), **given} if functions else {}
        varies = part._unknown.keys() - {"weight"} or any(
            inner.parameter_priors() for inner in part._inner().values()
        )
        self._prepares = bool(varies) and type(part).prepare is not Part.prepare
        with blaming(part):
            self.reading = Reading(part, self.fields(part))
        self.bundle = Bundle(failed=False, **self.reading.fields, **place)

    def fields(self, part: Any) -> dict[str, Any]:
        known = self._known
        if part is not self.part:
            known = known | {name: getattr(part, name) for name in self._unknown}
            known |= part.prepare(self.scene) if self._prepares else {}
        return {field: self.arguments(field, known, *call) for field, call in self.functions.items()}

    def arguments(self, field: str, known: Mapping[str, Any], function: Callable, skip: int) -> Bundle:
        """The very bundle that the field was last given, if the values are the same."""
        values = {}
        for name, default in _defaults(function)[skip:]:
            if name in IMAGE_ARGUMENTS and name not in known:
                values[name] = self.scene.placed(getattr(self.scene.require_image(), IMAGE_ARGUMENTS[name]))
            elif name in known or default is not inspect.Parameter.empty:
                value = known.get(name, default)
                values[name] = (
                    self.scene.model.object.record_layout.number_of(value) if type(value) is str else value
                )
            else:
                raise InputError(f"its argument '{name}' is neither a field nor a key of `prepare`")
        before, bundle = self._latest.get(field, ({}, None))
        if bundle is None or not all(map(_is_same, values.values(), before.values())):
            try:
                self._latest[field] = _, bundle = values, bundled(values)
            except TypeError as error:
                raise InputError(str(error)) from None
        return bundle

    def read(self, part: Any) -> Reading:
        """For its part at other values."""
        # The way back of an exchange asks for values that were read a moment ago.
        for reading in self._recent:
            if reading.part is part:
                return reading
        self._recent.appendleft(reading := Reading(part, self.fields(part)))
        return reading

    def show(self, reading: Reading) -> bool:
        """Put a reading into the bundle, and say whether compiled code will see a difference."""
        differs, before = False, self.reading.fields
        self.reading = reading
        for name, value in reading.fields.items():
            if (shown := before[name]) is not value and not same(value, shown):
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
    def fields(self, part: Any) -> dict[str, Any]:
        reach = float(part.reach(self.scene)) if self.parameters else self.scene.reach_of(part)
        return super().fields(part) | {"reach": reach, "off": not part.weight}


def _is_same(first: Any, second: Any) -> bool:
    return first is second or (type(first) is type(second) is float and first == second)


@cache
def _defaults(function: Callable) -> list[tuple[str, Any]]:
    return [(name, given.default) for name, given in inspect.signature(function).parameters.items()]
