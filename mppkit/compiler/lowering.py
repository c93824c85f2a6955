"""Teaches numba about bundles and plain functions. Imported only when something has to be compiled."""

import inspect
from collections.abc import Callable, Sequence
from functools import cache
from types import CellType, FunctionType, ModuleType
from typing import Any

import numba
from llvmlite import ir
from numba.core import types
from numba.core.cpu import CPUContext
from numba.core.dispatcher import Dispatcher
from numba.core.typing.templates import AttributeTemplate, Signature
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

from mppkit.compiler.bundle import (
    ArrayKind,
    Kind,
    Layout,
    Shared,
    State,
    TupleKind,
    function_of,
    public_members,
)
from mppkit.compiler.pipeline import OPTIONS
from mppkit.compiler.sources import fingerprint, is_ours, python_function, references

WORD = ir.IntType(64)
Values = Sequence[ir.Value]
_SCALARS: dict[type, types.Type] = {float: types.float64, int: types.int64, bool: types.boolean}
_dispatchers: dict[str, Dispatcher] = {}


def forget_users_functions() -> None:
    """Drop the dispatchers of users' functions.

    numba keeps what it compiled by the types of the arguments, but a module's contents can change.
    """
    for key, dispatcher in list(_dispatchers.items()):
        if not is_ours(dispatcher.py_func):
            del _dispatchers[key]


def jitted(function: Callable, caller_allocates: bool = False) -> Dispatcher:
    """A numba dispatcher for a plain function, and for all that it calls, as they are right now.

    A function of ours that is marked `allocates` may make arrays, and so may the user's that it calls.
    """
    allocates = getattr(function, "allocates", False) if is_ours(function) else caller_allocates
    code = function.__code__
    key = f"{code.co_filename}{code.co_firstlineno}{fingerprint(function)}{allocates}"
    if key in _dispatchers:
        return _dispatchers[key]

    options = OPTIONS | {"_nrt": allocates, "boundscheck": not is_ours(function)}
    if getattr(function, "sums_in_any_order", False):  # so that its sum vectorises
        options["fastmath"] = {"reassoc", "contract"}
    copy = _copy(function)
    dispatcher = numba.njit(**options)(copy)  # type: ignore[call-overload]
    _dispatchers[key] = dispatcher  # before its callees are visited, since it may be among them
    _redirect(function, copy, allocates)
    if is_ours(function):
        _ignore_constants(dispatcher)
    return dispatcher


def _ignore_constants(dispatcher: Any) -> None:
    """Stop numba from compiling a function again for each constant that it is called with."""
    template_for = dispatcher.get_call_template

    def template_for_any_value(args: Sequence[types.Type], keywords: dict) -> tuple:
        return template_for([types.unliteral(kind) for kind in args], keywords)

    dispatcher.get_call_template = template_for_any_value


def _copy(function: Callable) -> FunctionType:
    """The same function with globals and closure cells of its own."""
    cells = tuple(CellType(cell.cell_contents) for cell in function.__closure__ or ())
    return FunctionType(function.__code__, dict(function.__globals__), None, function.__defaults__, cells)


def _redirect(function: Callable, copy: FunctionType, allocates: bool = False) -> FunctionType:
    """Point the copy's references to Python functions at their dispatchers."""
    replaced: dict[str, Any] = {}
    for (*modules, name), value in references(function):
        scope = replaced
        for module in modules:  # a stand-in for each module, so that the real one is left as it is
            scope = vars(scope.setdefault(module, ModuleType(module)))
        callee = python_function(value)
        scope.setdefault(name, jitted(callee, allocates) if callee else value)
    copy.__globals__.update(replaced)
    for name, cell in zip(copy.__code__.co_freevars, copy.__closure__ or (), strict=True):
        cell.cell_contents = replaced.get(name, cell.cell_contents)
    return copy


class BundleType(types.Type):
    """numba's type for the bundles of one layout. `places` has each field's type and first word."""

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


def numba_type(kind: Kind, shared: bool = False) -> types.Type:
    """numba's type for a field of a bundle. The arrays of a `shared` bundle are read-only."""
    if isinstance(kind, Layout):
        return _type_class(kind.owner)(kind)
    if isinstance(kind, ArrayKind):
        return types.Array(numba.from_dtype(kind.dtype), kind.ndim, "C", readonly=shared)
    if isinstance(kind, TupleKind):
        return types.UniTuple(_SCALARS[kind.member], kind.length)
    return _SCALARS[kind]


@cache
def _type_class(owner: type) -> type[BundleType]:
    """numba finds methods by a type's class, so each class of bundles gets its own."""
    kind = type(f"{owner.__name__}Type", (BundleType,), {})
    register_model(kind)(models.OpaqueModel)
    for name, member in public_members(owner).items():
        overloader: Callable = overload_attribute if isinstance(member, property) else overload_method
        register = overloader(kind, name, strict=False, jit_options=OPTIONS)
        register(_overload(function_of(member)))
    return kind


@infer_getattr
class _Fields(AttributeTemplate):
    key = BundleType

    def generic_resolve(self, bundle: BundleType, name: str) -> types.Type | None:  # type: ignore[override]
        return bundle.places[name][0] if name in bundle.places else None


def pointer_to(builder: ir.IRBuilder, bundle: ir.Value, word: int, to: ir.Type) -> ir.Value:
    """A pointer to one word of a bundle or of a record."""
    words = builder.bitcast(bundle, WORD.as_pointer())
    return builder.bitcast(builder.gep(words, [WORD(word)], inbounds=True), to.as_pointer())


def _is_variable(bundle_type: BundleType, name: str) -> bool:
    """Whether compiled code may assign to a field."""
    kind, _ = bundle_type.places[name]
    return kind in _SCALARS.values() and issubclass(bundle_type.layout.owner, State)


@lower_getattr_generic(BundleType)
def read_field(
    context: CPUContext, builder: ir.IRBuilder, bundle_type: BundleType, bundle: ir.Value, name: str
) -> ir.Value:
    """Emit the code for `bundle.name`."""
    kind, first_word = bundle_type.places[name]

    def load(offset: int, stored: ir.Type) -> ir.Value:
        value = builder.load(pointer_to(builder, bundle, first_word + offset, stored))
        if not _is_variable(bundle_type, name):  # lets LLVM keep it in a register
            value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if isinstance(kind, types.UniTuple):
        stored = context.get_data_type(kind.dtype)
        return context.make_tuple(builder, kind, [load(k, stored) for k in range(len(kind))])
    if not isinstance(kind, types.Array):
        return context.data_model_manager[kind].from_data(builder, load(0, context.get_data_type(kind)))

    array = context.make_array(kind)(context, builder)
    shape = [load(1 + axis, WORD) for axis in range(kind.ndim)]
    strides = [WORD(as_dtype(kind.dtype).itemsize)]
    for size in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], size))
    data = load(0, array.data.type)
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


@lower_setattr_generic(BundleType)
def _write(context: CPUContext, builder: ir.IRBuilder, signature: Signature, args: Values, name: str) -> None:
    """Emit the code for `bundle.name = value`."""
    bundle_type, value_type = signature.args
    bundle, value = args
    if not _is_variable(bundle_type, name):
        raise numba.TypingError(f"cannot assign to '{name}'")
    kind, word = bundle_type.places[name]
    value = context.cast(builder, value, value_type, kind)
    context.pack_value(builder, kind, value, pointer_to(builder, bundle, word, context.get_data_type(kind)))


def _overload(method: FunctionType) -> Callable:
    def implementation(*args: types.Type, **keywords: types.Type) -> FunctionType:
        return _redirect(method, _copy(method))

    implementation.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
    return implementation
