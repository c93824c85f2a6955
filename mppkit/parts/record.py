"""The type of one object, as a term, a signal or a kernel is given it."""

from typing import Any, Protocol


class ObjectRecord(Protocol):
    """One object in compiled code. Its coordinates, marks and derived geometry are its attributes.

    This is only for annotations: the attributes depend on the object type.

    Example:
        >>> def is_large(a: ObjectRecord) -> bool:
        ...     return a.radius > 5
    """

    x: float
    y: float
    z: float
    slot: int

    def __getattr__(self, name: str) -> Any: ...

    def __setattr__(self, name: str, value: Any) -> None: ...
