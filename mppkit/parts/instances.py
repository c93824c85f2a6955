"""Parts at the values that one chain gives their parameters."""

from collections import deque
from typing import Any, TypeVar

from mppkit.parts.inferred import Inferred
from mppkit.parts.unknowns import Values

REMEMBERED = 4
AnyPart = TypeVar("AnyPart", bound=Inferred)


class Instances:
    """`with_values` with a short memory, so that an update makes only the parts that it changes, once each.

    Values count as the same only if they are the very same objects, as they are between two updates.
    """

    def __init__(self) -> None:
        self._memories: dict[int, _Memory] = {}

    def of(self, part: AnyPart, values: Values) -> AnyPart:
        """Raises `FieldError` for values that the part cannot take."""
        if id(part) not in self._memories:
            self._memories[id(part)] = _Memory(part)
        memory = self._memories[id(part)]
        if not memory.names:
            return part
        own = [values[name] for name in memory.names]
        key = [*map(id, own)]
        for known, _, instance in memory.recent:
            if known == key:
                return instance
        instance = part._assembled(values, True, lambda inner: self.of(inner, values))
        memory.recent.appendleft((key, own, instance))
        return instance


class _Memory:
    """It holds on to the part and to the values, so that nothing else can come to have their ids."""

    def __init__(self, part: Inferred) -> None:
        self.part = part
        self.names = [*part.parameter_priors()]
        self.recent: deque[tuple[list[int], list[Any], Any]] = deque(maxlen=REMEMBERED)
