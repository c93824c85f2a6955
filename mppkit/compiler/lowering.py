"""Teaches numba about bundles and plain functions. Imported only when something has to be compiled."""

import inspect
from collections.abc import Callable
from functools import cache
from types import CellType, FunctionType, ModuleType
from typing import Any

import numba
from llvmlite import ir
from numba.core import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    overload_attribute,
    overload_method,
    register_model,
)
from numba.np.numpy_support import as_dtype

from mppkit.compiler.bundle import ArrayKind, Layout, Shared, State, TupleKind, public_members
from mppkit.compiler.pipeline import OPTIONS
from mppkit.compiler.sources import fingerprint, is_ours, python_function, references

WORD = ir.IntType(64)
_SCALARS = {float: types.float64, int: types.int64, bool: types.boolean}
_dispatchers: dict[str, Any] = {}


def forget_users_functions() -> None:
    """numba keeps what it compiled by the types of the arguments, but a module's contents can change."""
    for key in [key for key, dispatcher in _dispatchers.items() if not is_ours(dispatcher.py_func)]:
        del _dispatchers[key]


def jitted(function: FunctionType, caller_allocates: bool = False) -> Any:
    """A numba dispatcher for a plain function, and for all that it calls, as they are right now.

    A function of ours that is marked `allocates` may make arrays, and so may the user's that it calls.
    """
    allocates = getattr(function, "allocates", False) if is_ours(function) else caller_allocates
    code = function.__code__
    key = f"{code.co_filename}{code.co_firstlineno}{fingerprint(function)}{allocates}"
    if key not in _dispatchers:
        copy, options = _copy(function), OPTIONS | {"_nrt": allocates}
        if getattr(function, "sums_in_any_order", False):  # so that its sum vectorises
            options["fastmath"] = {"reassoc", "contract"}
        _dispatchers[key] = numba.njit(boundscheck=not is_ours(function), **options)(copy)  # type: ignore[call-overload]
        _redirect(function, copy, allocates)
        if is_ours(function):
            _ignore_constants(_dispatchers[key])
    return _dispatchers[key]


def _ignore_constants(dispatcher: Any) -> None:
    """numba would compile a function again for each constant that it is called with."""
    template_for = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, keywords: template_for(
        [*map(types.unliteral, args)], keywords
    )


def _copy(function: FunctionType) -> FunctionType:
    cells = tuple(CellType(cell.cell_contents) for cell in function.__closure__ or ())
    return FunctionType(function.__code__, dict(function.__globals__), None, function.__defaults__, cells)


def _redirect(function: FunctionType, copy: FunctionType, allocates: bool = False) -> FunctionType:
    """Point the copy's references to Python functions at their dispatchers."""
    replaced: dict[str, Any] = {}
    for (*modules, name), value in references(function):
        scope = replaced
        for module in modules:
            scope = vars(scope.setdefault(module, ModuleType(module)))
        callee = python_function(value)
        scope.setdefault(name, jitted(callee, allocates) if callee else value)
    copy.__globals__.update(replaced)
    for name, cell in zip(copy.__code__.co_freevars, copy.__closure__ or (), strict=True):
        cell.cell_contents = replaced.get(name, cell.cell_contents)
    return copy


class BundleType(types.Type):
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        shared = issubclass(layout.owner, Shared)
        self.places = {name: (numba_type(kind, shared), word) for name, kind, word in layout.fields}
        super().__init__(layout.owner.__name__)

    @property
    def key(self) -> Layout:
        return self.layout

    @property
    def mangling_args(self) -> tuple[str, tuple]:
        return f"{self.name}{self._code}", ()  # type: ignore[attr-defined]


def numba_type(kind: Any, shared: bool = False) -> Any:
    if isinstance(kind, Layout):
        return _type_class(kind.owner)(kind)
    if isinstance(kind, ArrayKind):
        return types.Array(numba.from_dtype(kind.dtype), kind.ndim, "C", readonly=shared)
    return (
        types.UniTuple(_SCALARS[kind.member], kind.length) if isinstance(kind, TupleKind) else _SCALARS[kind]
    )


@cache
def _type_class(owner: type) -> type[BundleType]:
    """numba finds methods by a type's class, so each class of bundles gets its own."""
    kind = type(f"{owner.__name__}Type", (BundleType,), {})
    register_model(kind)(models.OpaqueModel)
    for name, member in public_members(owner).items():
        overloader: Callable = overload_attribute if isinstance(member, property) else overload_method
        overloader(kind, name, strict=False, jit_options=OPTIONS)(_overload(getattr(member, "fget", member)))
    return kind


@infer_getattr
class _Fields(AttributeTemplate):
    key = BundleType

    def generic_resolve(self, bundle: BundleType, name: str) -> Any:  # type: ignore[override]
        return bundle.places[name][0] if name in bundle.places else None


def pointer_to(builder: Any, bundle: Any, word: int, to: Any) -> Any:
    words = builder.bitcast(bundle, WORD.as_pointer())
    return builder.bitcast(builder.gep(words, [WORD(word)], inbounds=True), to.as_pointer())


@lower_getattr_generic(BundleType)
def read_field(context: Any, builder: Any, bundle_type: BundleType, bundle: Any, name: str) -> Any:
    kind, word = bundle_type.places[name]
    variable = kind in _SCALARS.values() and issubclass(bundle_type.layout.owner, State)

    def load(word: int, stored: Any) -> Any:
        value = builder.load(pointer_to(builder, bundle, word, stored))
        if not variable:  # lets LLVM keep it in a register
            value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if isinstance(kind, types.UniTuple):
        stored = context.get_data_type(kind.dtype)
        return context.make_tuple(builder, kind, [load(word + k, stored) for k in range(len(kind))])
    if not isinstance(kind, types.Array):
        return context.data_model_manager[kind].from_data(builder, load(word, context.get_data_type(kind)))
    array = context.make_array(kind)(context, builder)
    shape = [load(word + 1 + axis, WORD) for axis in range(kind.ndim)]
    strides = [WORD(as_dtype(kind.dtype).itemsize)]
    for size in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], size))
    data = load(word, array.data.type)
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


@lower_setattr_generic(BundleType)
def _write(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    kind, word = signature.args[0].places[name]
    if kind not in _SCALARS.values() or not issubclass(signature.args[0].layout.owner, State):
        raise numba.TypingError(f"cannot assign to '{name}'")
    value = context.cast(builder, args[1], signature.args[1], kind)
    context.pack_value(builder, kind, value, pointer_to(builder, args[0], word, context.get_data_type(kind)))


def _overload(method: FunctionType) -> Callable:
    def implementation(*args: Any, **keywords: Any) -> FunctionType:
        return _redirect(method, _copy(method))

    implementation.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
    return implementation
