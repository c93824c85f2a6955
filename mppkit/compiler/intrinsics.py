"""The machine code of the `primitives`. Imported only when something has to be compiled.

Each primitive has a typer, which gives the type of its result, and a function that emits its LLVM IR. Here a
`kind` is a numba type, and a `value` is an LLVM value.
"""

import operator
import sys
from collections.abc import Callable, Sequence
from functools import reduce

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.cpu import CPUContext
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, Signature, infer_global
from numba.extending import lower_builtin

from mppkit.compiler import primitives
from mppkit.compiler.lowering import WORD, BundleType, Values, pointer_to, read_field

_AXES_DIFFER = "it needs one coordinate for each axis of the window and of the array"


def _primitive(function: Callable, typer: Callable) -> Callable:
    """A decorator for the code of `function`. `typer` gives its result's type from its arguments' types."""

    class Template(AbstractTemplate):
        def generic(self, args: Sequence[types.Type], keywords: dict) -> Signature:
            args = [types.unliteral(kind) for kind in args]
            return Signature(typer(*args), args, None)

    infer_global(function)(Template)
    return lower_builtin(function, types.VarArg(types.Any))


@_primitive(primitives.call, lambda entry, state, part: types.float64)
def _call(context: CPUContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
    entry_address, state, part_address = args
    pointers = types.voidptr, types.voidptr
    entry_type = context.call_conv.get_function_type(types.float64, pointers)
    entry = builder.inttoptr(entry_address, entry_type.as_pointer())
    part = builder.inttoptr(part_address, cgutils.voidptr_t)
    status, result = context.call_conv.call_function(builder, entry, types.float64, pointers, [state, part])
    with cgutils.if_unlikely(builder, status.is_error):
        builder.store(WORD(1), pointer_to(builder, part, 0, WORD))  # a part's first field is `failed`
        context.call_conv.return_status_propagate(builder, status)
    return result


@_primitive(primitives.like, lambda bundle, address: bundle)
def _like(context: CPUContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
    bundle, address = args
    return builder.inttoptr(address, bundle.type)


def _element(context: CPUContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
    """A pointer to `array[index]`, for a primitive with those two arguments."""
    array, index = args
    data = context.make_array(signature.args[0])(context, builder, array).data
    return builder.gep(data, [index])


@_primitive(primitives.eight_bytes, lambda array, start: types.int64)
def _eight_bytes(context: CPUContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
    first = _element(context, builder, signature, args)
    word = builder.load(builder.bitcast(first, WORD.as_pointer()), align=1)
    return word if sys.byteorder == "little" else builder.bswap(word)


@_primitive(primitives.prefetch, lambda array, index: types.none)
def _prefetch(context: CPUContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
    flag = ir.IntType(32)
    fetch_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
    fetch = cgutils.get_or_insert_function(builder.module, fetch_type, "llvm.prefetch.p0")
    address = builder.bitcast(_element(context, builder, signature, args), cgutils.voidptr_t)
    builder.call(fetch, [address, flag(0), flag(3), flag(1)])  # for reading, into every cache, as data
    return context.get_dummy_value()


@_primitive(primitives.lowest_bit, lambda bits: types.int64)
def _lowest_bit(context: CPUContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
    return builder.cttz(args[0], cgutils.true_bit)


def _unpack_type(bundle: BundleType) -> types.Type:
    return types.Tuple([kind for kind, _ in bundle.places.values()])


@_primitive(primitives.unpack, _unpack_type)
def _unpack(context: CPUContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
    bundle_type = signature.args[0]
    values = [read_field(context, builder, bundle_type, args[0], name) for name in bundle_type.places]
    return context.make_tuple(builder, signature.return_type, values)


def _members(kind: types.Type) -> list[types.Type]:
    """The types in a tuple. Anything else counts as a tuple of one."""
    return list(kind) if isinstance(kind, types.BaseTuple) else [kind]  # type: ignore[call-overload]


def _real_members(kind: types.Type) -> list[int]:
    """The indices of the floats among the members."""
    return [k for k, member in enumerate(_members(kind)) if isinstance(member, types.Float)]


def _unpacked(builder: ir.IRBuilder, kind: types.Type, value: ir.Value) -> list[ir.Value]:
    if isinstance(kind, types.BaseTuple):
        return cgutils.unpack_tuple(builder, value, len(_members(kind)))
    return [value]


def _floats_type(kind: types.Type) -> types.UniTuple:
    members = _members(kind)
    if not all(isinstance(member, (types.Integer, types.Float, types.Boolean)) for member in members):
        raise numba.TypingError(f"it must return a number or a tuple of numbers on every path, not {kind}")
    return types.UniTuple(types.float64, len(members))


def _cast_members(
    context: CPUContext,
    builder: ir.IRBuilder,
    kind: types.Type,
    value: ir.Value,
    to: types.Type = types.float64,
) -> list[ir.Value]:
    members = zip(_unpacked(builder, kind, value), _members(kind), strict=True)
    return [context.cast(builder, member, member_kind, to) for member, member_kind in members]


def _reals_type(kind: types.Type) -> types.Type:
    return types.UniTuple(types.float64, 1 + len(_real_members(kind)))


@_primitive(primitives.reals, _reals_type)
def _reals(context: CPUContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
    kind = signature.args[0]
    members = _cast_members(context, builder, kind, args[0])
    floats = [members[k] for k in _real_members(kind)]
    return context.make_tuple(builder, signature.return_type, [ir.DoubleType()(0.0), *floats])


@_primitive(primitives.nudged, lambda values, k, step: values)
def _nudged(context: CPUContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
    given, chosen, step = args
    kind = signature.args[0]
    values = _unpacked(builder, kind, given)
    for place, k in enumerate(_real_members(kind), 1):
        moved = builder.fadd(values[k], context.cast(builder, step, types.float64, _members(kind)[k]))
        values[k] = builder.select(builder.icmp_signed("==", chosen, WORD(place)), moved, values[k])
    return context.make_tuple(builder, kind, values) if isinstance(kind, types.BaseTuple) else values[0]


def _flat_type(*kinds: types.Type) -> types.Type:
    return types.UniTuple(types.float64, sum(len(_floats_type(kind)) for kind in kinds if kind != types.none))


@_primitive(primitives.as_floats, _floats_type)
@_primitive(primitives.flat, _flat_type)
def _flat(context: CPUContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
    floats = []
    for kind, value in zip(signature.args, args, strict=True):
        if kind != types.none:
            floats += _cast_members(context, builder, kind, value)
    return context.make_tuple(builder, signature.return_type, floats)


def _position_type(kind: types.Type) -> types.Type:
    if isinstance(kind, types.Record):
        fields = sorted(kind.fields, key=kind.offset)
        return types.UniTuple(types.float64, len(primitives.axes_among(fields)))
    if not isinstance(kind, types.BaseTuple):
        raise numba.TypingError(f"it needs an object or a position, not {kind}")
    return _floats_type(kind)


@_primitive(primitives.position, _position_type)
def _position(context: CPUContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
    if isinstance(signature.args[0], types.BaseTuple):
        return _flat(context, builder, signature, args)
    axes = range(len(signature.return_type))  # a record begins with its coordinates
    floats = [builder.load(pointer_to(builder, args[0], k, ir.DoubleType())) for k in axes]
    return context.make_tuple(builder, signature.return_type, floats)


def _place_type(record: types.Type, at: types.Type) -> types.Type:
    if not isinstance(record, types.Record) or _position_type(record) != _floats_type(at):
        raise numba.TypingError(_AXES_DIFFER)
    return types.none


@_primitive(primitives.place, _place_type)
def _place(context: CPUContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
    record, at = args
    for k, coordinate in enumerate(_cast_members(context, builder, signature.args[1], at)):
        builder.store(coordinate, pointer_to(builder, record, k, ir.DoubleType()))
    return context.get_dummy_value()


def _type_on_axis(kind: types.Type, axis: int) -> types.Type:
    """The type of what `per_axis` passes on: a member of a tuple or of a 1-D array, or else the whole."""
    if isinstance(kind, types.BaseTuple):
        return _members(kind)[axis]
    if isinstance(kind, types.Array) and kind.ndim == 1:
        return kind.dtype
    return kind


def _value_on_axis(
    context: CPUContext, builder: ir.IRBuilder, kind: types.Type, value: ir.Value, axis: int
) -> ir.Value:
    if isinstance(kind, types.BaseTuple):
        return builder.extract_value(value, axis)
    if isinstance(kind, types.Array) and kind.ndim == 1:
        item = Signature(kind.dtype, (kind, types.uint64), None)
        return context.get_function(operator.getitem, item)(builder, (value, WORD(axis)))
    return value


def _signatures_by_axis(function: types.Type, *kinds: types.Type) -> list[Signature]:
    """The signature with which `per_axis` calls `function` for each axis."""
    counts = {len(_members(kind)) for kind in kinds if isinstance(kind, types.BaseTuple)}
    if len(counts) != 1:
        raise numba.TypingError(_AXES_DIFFER)
    signatures = []
    for axis in range(counts.pop()):
        arguments = tuple(_type_on_axis(kind, axis) for kind in kinds)
        signatures.append(cpu_target.typing_context.resolve_function_type(function, arguments, {}))
    return signatures


def _per_axis_type(*kinds: types.Type) -> types.Type:
    return types.Tuple([signature.return_type for signature in _signatures_by_axis(*kinds)])


@_primitive(primitives.per_axis, _per_axis_type)
def _per_axis(context: CPUContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
    function, *kinds = signature.args
    results = []
    for axis, callee in enumerate(_signatures_by_axis(function, *kinds)):
        arguments = []
        for kind, value, wanted in zip(kinds, args[1:], callee.args, strict=True):
            member = _value_on_axis(context, builder, kind, value, axis)
            arguments.append(context.cast(builder, member, _type_on_axis(kind, axis), wanted))
        results.append(context.get_function(function, callee)(builder, arguments))
    return context.make_tuple(builder, signature.return_type, results)


@_primitive(primitives.summed, lambda values: types.float64 if _real_members(values) else types.int64)
def _summed(context: CPUContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
    values = _cast_members(context, builder, signature.args[0], args[0], to=signature.return_type)
    add = builder.fadd if signature.return_type == types.float64 else builder.add
    return reduce(add, values)
