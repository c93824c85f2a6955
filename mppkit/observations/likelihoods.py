"""The observation whose log likelihood is any function of all the objects."""

import ctypes
import dis
import inspect
import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, ClassVar, NoReturn

import numpy as np

from mppkit.compiler.cache import compiled
from mppkit.compiler.primitives import call, unpack
from mppkit.engine.bound import Functions, Reading
from mppkit.engine.bundles import new_move
from mppkit.engine.entries import ACCEPT, CHANGE, RECOMPUTE, Binding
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
    """What a likelihood gets when it runs as Python. It behaves as the array does that compiled code gets."""

    def __init__(self, records: np.ndarray) -> None:
        self._records = records

    def __len__(self) -> int:
        return len(self._records)

    def __iter__(self) -> Iterator[Any]:
        return iter(plain_objects(self._records))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, int | np.integer):
            return plain_objects(self._records[[int(key)]])[0]
        return self._records[key] if isinstance(key, str) else Objects(self._records[key])

    def __getattr__(self, name: str) -> np.ndarray:
        try:
            return vars(self)["_records"][name]
        except (ValueError, KeyError):
            raise AttributeError(f"the objects have no '{name}'") from None


class Likelihood(Observation, abstract=True):
    """Data whose log likelihood is `statistic(objects, ...)`: one number, or one for each data point.

    `objects` holds all the objects, by rising x. It has a length, can be looped over, and has a column for
    each coordinate and mark: `objects.x`, or `objects["x"]`. The function may make arrays and call NumPy. It
    is compiled if numba can compile it, and is otherwise called as plain Python.

    A static `prediction(objects, ...)` may give the fitted value at each row, for the run's curve and band.

    Attributes:
        compile: False to go straight to Python, and True to insist on compiling.
    """

    statistic: ClassVar[Callable[..., Any]]
    prediction: ClassVar[Callable[..., Any] | None] = None

    compile: bool | None = None

    def takes_table(self, source: Any) -> bool:
        return is_table(source) or not self._takes_image()

    def _takes_image(self) -> bool:
        return not IMAGE_ARGUMENTS.keys().isdisjoint(inspect.signature(self.statistic).parameters)

    def read(self, source: Any, window: Window, dimensions: int | None) -> Data:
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
        """An array has attributes of its own, which would silently hide the marks of the same names."""
        first = next(iter(inspect.signature(self.statistic).parameters))
        for before, after in pairwise(dis.get_instructions(self.statistic)):
            is_column = (
                after.opname == "LOAD_ATTR" and after.argval in scene.model.object.record_layout.dtype.fields
            )
            if (
                is_column
                and np.ravel(before.argval)[-1:].tolist() == [first]
                and hasattr(np.ndarray, after.argval)
            ):
                raise InputError(
                    f"every array has a '{after.argval}': write {first}[\"{after.argval}\"] for the mark"
                )

    def chain_binding(self, scene: SceneView) -> Binding:
        functions = {"arguments": (self.statistic, 1)}
        if self._why_python(scene):
            return Binding(_entry(_in_python), functions, "none", state=PythonState)
        return Binding(_entry(_compiled(self.statistic)), functions, "none", state=LikelihoodState)

    def _why_python(self, scene: SceneView) -> str:
        if self.compile is not None:
            return "" if self.compile else "as asked"
        move, state = new_move(scene), LikelihoodState(scene, self, {"arguments": (self.statistic, 1)})
        attempt = self.statistic, move.layout, state.bundle.layout
        if attempt not in _REFUSALS:
            try:
                compiled(_entry(_compiled(self.statistic)), move, state.bundle, self.statistic.__name__)
            except CompileError as error:
                _REFUSALS[attempt] = f"since {error}"
        return _REFUSALS.get(attempt, "")

    def remarks(self, scene: SceneView, result: Any) -> Iterator[Remark]:
        if cause := self._why_python(scene):
            yield Remark(name_of(self), f"runs as plain Python, {cause.splitlines()[0]:.200}")


def likelihood(statistic: Callable | None = None, *, predict: Callable | None = None, **settings: Any) -> Any:
    """An observation from `statistic(objects, ...)`, the log likelihood of all the objects. See `Likelihood`.

    Further arguments are parameters. One with no default that is given no value is a column of the table.

    Args:
        predict: `predict(objects, ...)` gives the fitted value at each row. It runs as Python.
        settings: defaults for the fields of `Likelihood`.
    """

    def decorate(function: Callable) -> Any:
        fields, columns = fields_and_columns(*[(own, 1) for own in (function, predict) if own])
        members = {"statistic": staticmethod(function), "from_columns": columns}
        if predict:
            members["prediction"] = staticmethod(predict)
        base = subclass_with(Likelihood, function.__name__, function.__module__, members)
        part = define_part(base, function.__doc__, fields)
        return part(**settings) if settings else part

    return decorate(statistic) if statistic else decorate


class LikelihoodState(ObservationState):
    """Its memory is minus the log likelihood, as it is and as the proposed move would leave it."""

    def __init__(self, scene: SceneView, part: Any, functions: Functions, **place: Any) -> None:
        data = scene.data_of(part)
        self.memory, self.work = np.zeros(2), data.values.size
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
        """One of the term's functions, at the present values of the parameters and perhaps at other rows."""
        known = self.scene.arguments(self.reading.part) | self._given | columns
        arguments = [known[name] for name in [*inspect.signature(function).parameters][1:]]
        try:
            return np.asarray(function(Objects(np.sort(objects, order="x")), *arguments), float)
        except Exception as error:  # the user's own code
            super().fail(error)


class PythonState(LikelihoodState):
    """Its entry calls back into Python, which an exception cannot cross: it waits here instead."""

    calls_python = True

    def __init__(self, scene: SceneView, part: Any, functions: Functions) -> None:
        self._callback = _CALLBACK(self._answer)
        self._count = np.zeros(1, int)
        self._error: BaseException | None = None
        address = ctypes.cast(self._callback, ctypes.c_void_p).value
        super().__init__(scene, part, functions, callback=address, count=self._count)
        self._function, self._arguments = part.statistic, unpack(self.bundle.arguments)

    def show(self, reading: Reading) -> bool:
        super().show(reading)
        self._arguments = unpack(self.bundle.arguments)
        return True

    def recompute(self, storage: Storage) -> float:
        self._move = storage.state.move
        return super().recompute(storage)

    def _answer(self, result: Any, raised: int, move: int, part: int) -> int:
        try:
            value = self._function(Objects(self._move.found[: self._count[0]].copy()), *self._arguments)
            result[0] = value.sum() if isinstance(value, np.ndarray) else np.sum(value)
        except BaseException as error:
            self._error, self._count[0] = error, -1
        return 0

    def fail(self, error: Exception) -> NoReturn:
        if not isinstance(self._error, Exception | None):
            raise self._error
        super().fail(self._error or error)


def _in_python(move: Any, part: Any, objects: np.ndarray) -> float:
    part.count[0] = len(objects)
    value = call(part.callback, move, 0)
    if part.count[0] < 0:
        raise ValueError("its function raised an exception")
    return value


def _compiled(statistic: Callable) -> Callable:
    def log_likelihood(move: Any, part: Any, objects: np.ndarray) -> float:
        values = np.asarray(statistic(objects, *unpack(part.arguments))).ravel()
        return total(values, len(values))

    log_likelihood.allocates = True  # type: ignore[attr-defined]
    return log_likelihood


def _entry(log_likelihood: Callable) -> Callable:
    def entry(move: Any, part: Any) -> float:
        costs, request = part.costs, move.request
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
