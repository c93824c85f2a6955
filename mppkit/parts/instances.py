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
        """Return the part at these values. Raises `FieldError` for values that it cannot take."""
        if id(part) not in self._memories:
            self._memories[id(part)] = _Memory(part)
        memory = self._memories[id(part)]
        if not memory.names:
            return part
        own_values = [values[name] for name in memory.names]
        ids = list(map(id, own_values))
        for earlier_ids, _, instance in memory.recent:
            if earlier_ids == ids:
                return instance
        instance = part._assembled(values, True, lambda inner: self.of(inner, values))
        memory.recent.appendleft((ids, own_values, instance))
        return instance


class _Memory:
    """One part's latest instances, each with the ids of its values and the values themselves.

    It holds on to the part and to the values, so that nothing else can come to have their ids.
    """

    def __init__(self, part: Inferred) -> None:
        self.part = part
        self.names = [*part.parameter_priors()]
        self.recent: deque[tuple[list[int], list[object], Any]] = deque(maxlen=REMEMBERED)
