"""The observation whose log likelihood is any function of all the objects."""

import ctypes
import dis
import inspect
import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, ClassVar, NoReturn

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.compiler.cache import compiled
from mppkit.compiler.primitives import call, unpack
from mppkit.engine.bound import Functions, Reading
from mppkit.engine.bundles import new_move
from mppkit.engine.entries import ACCEPT, CHANGE, RECOMPUTE, Binding
from mppkit.engine.move import Move
from mppkit.engine.observing import ObservationState, sorted_objects
from mppkit.engine.storage import Storage
from mppkit.errors import CompileError, InputError
from mppkit.objects.base import plain_objects
from mppkit.observations.base import Observation, columns_for, fields_and_columns, name_of
from mppkit.observations.data import Data
from mppkit.observations.reading import is_table, read_pixels, read_rows
from mppkit.observations.trial import total
from mppkit.parts import Remark, SceneView
from mppkit.parts.functions import IMAGE_ARGUMENTS, define_part, subclass_with
from mppkit.space import Window

UNSIGNED_INDICES = True
CURRENT, PROPOSED = range(2)
_REFUSALS: dict[tuple, str] = {}  # why a function cannot be compiled, which takes seconds to find out
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.POINTER(ctypes.c_double), *[ctypes.c_void_p] * 3)


class Objects:
    """The objects, as a likelihood gets them when it runs as Python. It behaves like a record array."""

    def __init__(self, records: np.ndarray) -> None:
        self._records = records

    def __len__(self) -> int:
        return len(self._records)

    def __iter__(self) -> Iterator[SimpleNamespace]:
        return iter(plain_objects(self._records))

    def __getitem__(self, key: int | str | slice | np.ndarray) -> "SimpleNamespace | np.ndarray | Objects":
        if isinstance(key, int | np.integer):
            return plain_objects(self._records[[int(key)]])[0]
        return self._records[key] if isinstance(key, str) else Objects(self._records[key])

    def __getattr__(self, name: str) -> np.ndarray:
        try:
            return vars(self)["_records"][name]
        except (ValueError, KeyError):
            raise AttributeError(f"the objects have no '{name}'") from None


class Likelihood(Observation, abstract=True):
    """Data whose log likelihood is any function of all the objects. The decorator `likelihood` makes one.

    The function may make arrays and call NumPy. It is compiled if numba can compile it, and is otherwise
    called as plain Python.

    Attributes:
        compile: False to go straight to Python, and True to insist on compiling.

    Example:
        ```python
        class Total(mpp.Likelihood):
            from_columns = {"value": mpp.column()}
            sigma: mpp.Positive = 0.5

            @staticmethod
            def statistic(objects, value, sigma):
                return -0.5 * ((value - objects.amount.sum()) / sigma) ** 2 - math.log(sigma)
        ```
    """

    statistic: ClassVar[Callable[..., Any]]
    """`statistic(objects, ...)` returns the log likelihood: one number, or one for each data point.

    `objects` holds all the objects, sorted by x. It has a length, can be looped over, and has a column for
    each coordinate and mark: `objects.x`, or `objects["x"]`.
    """
    prediction: ClassVar[Callable[..., Any] | None] = None
    """An optional `prediction(objects, ...)` returns the fitted value at each row, for the run's curve."""

    compile: bool | None = None

    def takes_table(self, source: object) -> bool:
        return is_table(source) or not self._takes_image()

    def _takes_image(self) -> bool:
        return not IMAGE_ARGUMENTS.keys().isdisjoint(inspect.signature(self.statistic).parameters)

    def read(self, source: object, window: Window, dimensions: int | None) -> Data:
        if isinstance(source, Data):
            return source
        wanted = self.wanted_columns()
        if not wanted and not self._takes_image():
            return Data(np.zeros(0), (0.0, 1.0), np.zeros((0, 1)))
        if source is None:
            raise InputError(f"it needs an image or a table of data, for {', '.join(wanted) or 'its image'}")
        if self._takes_image():
            return read_pixels(source, dimensions)
        return read_rows(source, wanted, self.columns or {})

    def check(self, scene: SceneView) -> None:
        """Refuse `objects.size` and the like: an array's own attributes would silently hide such marks."""
        objects = next(iter(inspect.signature(self.statistic).parameters))
        fields = scene.model.object.record_layout.dtype.fields
        for name in _attributes_read(self.statistic, objects):
            if name in fields and hasattr(np.ndarray, name):
                raise InputError(f"every array has a '{name}': write {objects}[\"{name}\"] for the mark")

    def chain_binding(self, scene: SceneView) -> Binding:
        functions = {"arguments": (self.statistic, 1)}
        if self._why_python(scene):
            return Binding(_entry(_in_python), functions, "none", state=PythonState)
        return Binding(_entry(_compiled(self.statistic)), functions, "none", state=LikelihoodState)

    def _why_python(self, scene: SceneView) -> str:
        """Return why the function must run as Python, or "" if it is compiled."""
        if self.compile is not None:
            return "" if self.compile else "as asked"
        move = new_move(scene)
        state = LikelihoodState(scene, self, {"arguments": (self.statistic, 1)})
        attempt = self.statistic, move.layout, state.bundle.layout
        if attempt not in _REFUSALS:
            try:
                compiled(_entry(_compiled(self.statistic)), move, state.bundle, self.statistic.__name__)
            except CompileError as error:
                _REFUSALS[attempt] = f"since {error}"
        return _REFUSALS.get(attempt, "")

    def remarks(self, scene: SceneView, result: object) -> Iterator[Remark]:
        if cause := self._why_python(scene):
            yield Remark(name_of(self), f"runs as plain Python, {cause.splitlines()[0]:.200}")


def _attributes_read(function: Callable, variable: str) -> Iterator[str]:
    """Yield the names of the attributes that a function reads from one of its variables."""
    for before, after in pairwise(dis.get_instructions(function)):
        loaded = before.argval
        if isinstance(loaded, tuple) and loaded:  # one instruction may load two variables
            loaded = loaded[-1]
        if after.opname == "LOAD_ATTR" and loaded == variable:
            yield after.argval


def likelihood(
    statistic: Callable | None = None, *, predict: Callable | None = None, **settings: object
) -> Any:
    """Make an observation from `statistic(objects, ...)`, the log likelihood of all the objects.

    The function's further arguments are parameters. An argument that has no default and is given no value is
    read from the table's column of that name.

    Args:
        statistic: it returns one number, or one for each data point. `objects` is described in `Likelihood`.
        predict: `predict(objects, ...)` gives the fitted value at each row. It runs as Python.
        **settings: defaults for the fields of `Likelihood`.

    Returns:
        A term to add to a model's energy, or a decorator that makes one.

    Example:
        >>> @likelihood
        ... def near_the_sum(addends, value, sigma=0.5):
        ...     return -0.5 * ((value - addends.amount.sum()) / sigma) ** 2 - math.log(sigma)
        >>> list(near_the_sum.wanted_columns())
        ['value']
    """

    def decorate(function: Callable) -> Any:
        functions = [(function, 1)]
        if predict:
            functions.append((predict, 1))
        fields, columns = fields_and_columns(*functions)
        members = {"statistic": staticmethod(function), "from_columns": columns}
        if predict:
            members["prediction"] = staticmethod(predict)
        base = subclass_with(Likelihood, function.__name__, function.__module__, members)
        part = define_part(base, function.__doc__, fields)
        return part(**settings) if settings else part

    return decorate(statistic) if statistic else decorate


class LikelihoodState(ObservationState):
    """The running state of a likelihood: minus its log, now and as the proposed move would leave it."""

    def __init__(self, scene: SceneView, part: Any, functions: Functions, **place: object) -> None:
        data = scene.data_of(part)
        self.memory = np.zeros(2)
        self.work = data.values.size
        self._given = columns_for(part, data)
        if data.image is not None:
            self._given |= {name: getattr(data.image, key) for name, key in IMAGE_ARGUMENTS.items()}
        super().__init__(
            scene,
            part,
            functions,
            {"costs": self.memory, "fewest": scene.fewest_objects, **place},
            self._given,
        )

    def in_python(self, function: Callable, objects: np.ndarray, **columns: np.ndarray) -> np.ndarray:
        """Call one of the term's functions at the present parameters. `columns` replace the data's."""
        known = self.scene.arguments(self.reading.part) | self._given | columns
        for name in [*inspect.signature(self.part.statistic).parameters][1:]:
            if type(known.get(name)) is str:  # the chain gives it the label's number
                known[name] = self.scene.model.object.record_layout.number_of(known[name])
        arguments = [known[name] for name in [*inspect.signature(function).parameters][1:]]
        try:
            return np.asarray(function(Objects(np.sort(objects, order="x")), *arguments), float)
        except Exception as error:  # the user's own code
            super().fail(error)


class PythonState(LikelihoodState):
    """The running state of a likelihood that runs as Python.

    An exception cannot cross the callback from compiled code, so it is kept here until `fail` raises it.
    """

    calls_python = True

    def __init__(self, scene: SceneView, part: Any, functions: Functions) -> None:
        self._callback = _CALLBACK(self._answer)
        self._count = np.zeros(1, int)
        self._error: BaseException | None = None
        address = ctypes.cast(self._callback, ctypes.c_void_p).value
        super().__init__(scene, part, functions, callback=address, count=self._count)
        self._function = part.statistic
        self._arguments = unpack(self.bundle.arguments)

    def show(self, reading: Reading) -> bool:
        super().show(reading)
        self._arguments = unpack(self.bundle.arguments)
        return True

    def recompute(self, storage: Storage) -> float:
        self._move = storage.state.move
        return super().recompute(storage)

    def _answer(self, result: "ctypes._Pointer[ctypes.c_double]", raised: int, move: int, part: int) -> int:
        try:
            value = self._function(Objects(self._move.found[: self._count[0]].copy()), *self._arguments)
            result[0] = value.sum() if isinstance(value, np.ndarray) else np.sum(value)
        except BaseException as error:
            self._error = error
            self._count[0] = -1  # which tells `_in_python` to raise
        return 0

    def fail(self, error: Exception) -> NoReturn:
        if not isinstance(self._error, Exception | None):
            raise self._error
        super().fail(self._error or error)


def _in_python(move: Move, part: Bundle, objects: np.ndarray) -> float:
    part.count[0] = len(objects)
    value = call(part.callback, move, 0)
    if part.count[0] < 0:
        raise ValueError("its function raised an exception")
    return value


def _compiled(statistic: Callable) -> Callable:
    def log_likelihood(move: Move, part: Bundle, objects: np.ndarray) -> float:
        values = np.asarray(statistic(objects, *unpack(part.arguments))).ravel()
        return total(values, len(values))

    log_likelihood.allocates = True  # type: ignore[attr-defined]
    return log_likelihood


def _entry(log_likelihood: Callable) -> Callable:
    def entry(move: Move, part: Bundle) -> float:
        costs = part.costs
        request = move.request
        if request == ACCEPT:
            costs[CURRENT] = costs[PROPOSED]
        if request != CHANGE and request != RECOMPUTE:
            return 0.0
        objects = sorted_objects(move, request == CHANGE)
        is_too_few = len(objects) - move.n_fixed < part.fewest  # the function need not allow for that
        costs[PROPOSED] = math.inf if is_too_few else -log_likelihood(move, part, objects)
        if request == RECOMPUTE:
            costs[CURRENT] = costs[PROPOSED]
            return costs[CURRENT]
        # A chain that starts where the data are impossible follows the prior until they are not.
        return costs[PROPOSED] - costs[CURRENT] if math.isfinite(costs[CURRENT]) else 0.0

    entry.vectorises = True  # type: ignore[attr-defined]
    return entry
