"""The errors that mppkit raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """The model, the data or an option is at fault. The message is one line that names the cause.

    The command line prints it without a traceback. Raise it from a part's `check` to refuse a model.

    Example:
        >>> import mppkit as mpp
        >>> try:
        ...     mpp.Normal(0, -1)
        ... except mpp.InputError as error:
        ...     print(error)
        sigma: should be greater than 0, not -1
    """


class FieldError(InputError):
    """A part or model was given a value that it cannot take. The message begins with the key."""


class ColumnError(InputError):
    """A table lacks a column, or has several that could be it."""


class ModelError(InputError):
    """A model that was read without fault cannot be run."""


class RunawayError(ModelError):
    """The number of objects grows without bound."""


class CompileError(ModelError):
    """A term, kernel or object type cannot be compiled."""


class ClusterError(InputError):
    """A Dask cluster is lost, or cannot do the work."""


class WriteError(InputError):
    """A folder cannot be written, or the disk is full."""


@contextmanager
def model_at_fault(key: str = "") -> Iterator[None]:
    """Turn an `InputError` that is raised inside into a `ModelError`, about this key if one is given."""
    try:
        yield
    except ModelError:
        raise
    except InputError as error:
        raise ModelError(f"{key}: {error}" if key else str(error)) from None


@contextmanager
def citing_model(model: object) -> Iterator[None]:
    """Begin a `ModelError` raised inside with the model's file or built-in name, if it has one."""
    try:
        yield
    except ModelError as error:
        if isinstance(model, str | Path):
            error.args = (f"{model}: {error}",)
        raise
