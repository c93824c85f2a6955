"""Teaches numba about bundles and primitives. Imported only when something has to be compiled."""

import inspect
import sys
from collections.abc import Callable
from functools import cache
from types import CellType, FunctionType, ModuleType
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    overload_attribute,
    overload_method,
    register_model,
    type_callable,
)

from mppkit.compiler import primitives
from mppkit.compiler.bundle import ArrayKind, Layout, Shared, State, public_members
from mppkit.compiler.pipeline import OPTIONS
from mppkit.compiler.sources import fingerprint, is_ours, python_function, references

_WORD = ir.IntType(64)
_SCALARS = {float: types.float64, int: types.int64, bool: types.boolean}
_dispatchers: dict[str, Any] = {}


def forget_users_functions() -> None:
    """numba keeps what it compiled by the types of the arguments, but a module's contents can change."""
    for key in [key for key, dispatcher in _dispatchers.items() if not is_ours(dispatcher.py_func)]:
        del _dispatchers[key]


def jitted(function: FunctionType) -> Any:
    """A numba dispatcher for a plain function, and for all that it calls, as they are right now."""
    key = f"{function.__code__.co_filename}{function.__code__.co_firstlineno}{fingerprint(function)}"
    if key not in _dispatchers:
        copy = _copy(function)
        _dispatchers[key] = numba.njit(boundscheck=not is_ours(function), **OPTIONS)(copy)  # type: ignore[call-overload]
        _redirect(function, copy)
    return _dispatchers[key]


def _copy(function: FunctionType) -> FunctionType:
    cells = tuple(CellType(cell.cell_contents) for cell in function.__closure__ or ())
    return FunctionType(function.__code__, dict(function.__globals__), None, function.__defaults__, cells)


def _redirect(function: FunctionType, copy: FunctionType) -> FunctionType:
    """Point the copy's references to Python functions at their dispatchers."""
    replaced: dict[str, Any] = {}
    for (*modules, name), value in references(function):
        scope = replaced
        for module in modules:
            scope = vars(scope.setdefault(module, ModuleType(module)))
        callee = python_function(value)
        scope.setdefault(name, jitted(callee) if callee else value)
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
    return _SCALARS[kind]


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


def _pointer(builder: Any, bundle: Any, word: int, to: Any) -> Any:
    words = builder.bitcast(bundle, _WORD.as_pointer())
    return builder.bitcast(builder.gep(words, [_WORD(word)], inbounds=True), to.as_pointer())


@lower_getattr_generic(BundleType)
def _read(context: Any, builder: Any, bundle_type: BundleType, bundle: Any, name: str) -> Any:
    kind, word = bundle_type.places[name]
    variable = kind in _SCALARS.values() and issubclass(bundle_type.layout.owner, State)

    def load(word: int, stored: Any) -> Any:
        value = builder.load(_pointer(builder, bundle, word, stored))
        if not variable:  # lets LLVM keep it in a register
            value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if not isinstance(kind, types.Array):
        return context.data_model_manager[kind].from_data(builder, load(word, context.get_data_type(kind)))
    array = context.make_array(kind)(context, builder)
    shape = [load(word + 1 + axis, _WORD) for axis in range(kind.ndim)]
    strides = [_WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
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
    context.pack_value(builder, kind, value, _pointer(builder, args[0], word, context.get_data_type(kind)))


def _primitive(function: Callable, typer: Callable) -> Callable:
    type_callable(function)(lambda context: typer)
    return lower_builtin(function, types.VarArg(types.Any))


@_primitive(primitives.call, lambda entry, state, part: types.float64)
def _call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointers = types.voidptr, types.voidptr
    kind = context.call_conv.get_function_type(types.float64, pointers)
    entry = builder.inttoptr(args[0], kind.as_pointer())
    part = builder.inttoptr(args[2], cgutils.voidptr_t)
    status, result = context.call_conv.call_function(builder, entry, types.float64, pointers, [args[1], part])
    with cgutils.if_unlikely(builder, status.is_error):
        builder.store(_WORD(1), _pointer(builder, part, 0, _WORD))  # a part's first field is `failed`
        context.call_conv.return_status_propagate(builder, status)
    return result


@_primitive(primitives.eight_bytes, lambda array, start: types.int64)
def _eight_bytes(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    word = builder.load(builder.bitcast(builder.gep(data, [args[1]]), _WORD.as_pointer()), align=1)
    return word if sys.byteorder == "little" else builder.bswap(word)


@_primitive(primitives.lowest_bit, lambda bits: types.int64)
def _lowest_bit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.cttz(args[0], cgutils.true_bit)


@_primitive(primitives.unpack, lambda bundle: types.Tuple([kind for kind, _ in bundle.places.values()]))
def _unpack(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    values = [_read(context, builder, signature.args[0], args[0], name) for name in signature.args[0].places]
    return context.make_tuple(builder, signature.return_type, values)


def _members(kind: Any) -> list[Any]:
    return list(kind) if isinstance(kind, types.BaseTuple) else [kind]  # type: ignore[call-overload]


def _real_members(kind: Any) -> list[int]:
    return [k for k, member in enumerate(_members(kind)) if isinstance(member, types.Float)]


def _unpacked(builder: Any, kind: Any, value: Any) -> list[Any]:
    return cgutils.unpack_tuple(builder, value, len(kind)) if isinstance(kind, types.BaseTuple) else [value]


def _floats_type(value: Any) -> Any:
    if not all(isinstance(kind, (types.Integer, types.Float, types.Boolean)) for kind in _members(value)):
        raise numba.TypingError(f"it must return a number or a tuple of numbers on every path, not {value}")
    return types.UniTuple(types.float64, len(_members(value)))


def _floats(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    members = zip(_unpacked(builder, *signature.args, *args), _members(*signature.args), strict=True)
    return [context.cast(builder, *member, types.float64) for member in members]


@_primitive(primitives.as_floats, _floats_type)
def _as_floats(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return context.make_tuple(builder, signature.return_type, _floats(context, builder, signature, args))


@_primitive(primitives.reals, lambda values: types.UniTuple(types.float64, 1 + len(_real_members(values))))
def _reals(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    members = _floats(context, builder, signature, args)
    floats = [members[k] for k in _real_members(*signature.args)]
    return context.make_tuple(builder, signature.return_type, [ir.DoubleType()(0.0), *floats])


@_primitive(primitives.nudged, lambda values, k, step: values)
def _nudged(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    values = _unpacked(builder, kind, args[0])
    for place, k in enumerate(_real_members(kind), 1):
        moved = builder.fadd(values[k], context.cast(builder, args[2], types.float64, _members(kind)[k]))
        values[k] = builder.select(builder.icmp_signed("==", args[1], _WORD(place)), moved, values[k])
    return context.make_tuple(builder, kind, values) if isinstance(kind, types.BaseTuple) else values[0]


def _overload(method: FunctionType) -> Callable:
    def implementation(*args: Any, **keywords: Any) -> FunctionType:
        return _redirect(method, _copy(method))

    implementation.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
    return implementation
