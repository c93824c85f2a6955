"""The machine code of the `primitives`. Imported only when something has to be compiled."""

import operator
import sys
from collections.abc import Callable
from functools import reduce
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, Signature, infer_global
from numba.extending import lower_builtin

from mppkit.compiler import primitives
from mppkit.compiler.lowering import WORD, pointer_to, read_field

_AXES_DIFFER = "it needs one coordinate for each axis of the window and of the array"


def _primitive(function: Callable, typer: Callable) -> Callable:
    """`typer` gives the type of the result from those of the arguments."""

    class Template(AbstractTemplate):
        def generic(self, args: Any, keywords: Any) -> Any:
            args = [types.unliteral(kind) for kind in args]
            return Signature(typer(*args), args, None)

    infer_global(function)(Template)
    return lower_builtin(function, types.VarArg(types.Any))


@_primitive(primitives.call, lambda entry, state, part: types.float64)
def _call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointers = types.voidptr, types.voidptr
    kind = context.call_conv.get_function_type(types.float64, pointers)
    entry = builder.inttoptr(args[0], kind.as_pointer())
    part = builder.inttoptr(args[2], cgutils.voidptr_t)
    status, result = context.call_conv.call_function(builder, entry, types.float64, pointers, [args[1], part])
    with cgutils.if_unlikely(builder, status.is_error):
        builder.store(WORD(1), pointer_to(builder, part, 0, WORD))  # a part's first field is `failed`
        context.call_conv.return_status_propagate(builder, status)
    return result


@_primitive(primitives.like, lambda bundle, address: bundle)
def _like(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.inttoptr(args[1], args[0].type)


@_primitive(primitives.eight_bytes, lambda array, start: types.int64)
def _eight_bytes(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    word = builder.load(builder.bitcast(builder.gep(data, [args[1]]), WORD.as_pointer()), align=1)
    return word if sys.byteorder == "little" else builder.bswap(word)


@_primitive(primitives.prefetch, lambda array, index: types.none)
def _prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data, flag = context.make_array(signature.args[0])(context, builder, args[0]).data, ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
    fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(
        fetch, [builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t), flag(0), flag(3), flag(1)]
    )
    return context.get_dummy_value()


@_primitive(primitives.lowest_bit, lambda bits: types.int64)
def _lowest_bit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.cttz(args[0], cgutils.true_bit)


@_primitive(primitives.unpack, lambda bundle: types.Tuple([kind for kind, _ in bundle.places.values()]))
def _unpack(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    values = [
        read_field(context, builder, signature.args[0], args[0], name) for name in signature.args[0].places
    ]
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


def _floats(context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
    members = zip(_unpacked(builder, kind, value), _members(kind), strict=True)
    return [context.cast(builder, *member, types.float64) for member in members]


@_primitive(primitives.reals, lambda values: types.UniTuple(types.float64, 1 + len(_real_members(values))))
def _reals(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    members = _floats(context, builder, *signature.args, *args)
    floats = [members[k] for k in _real_members(*signature.args)]
    return context.make_tuple(builder, signature.return_type, [ir.DoubleType()(0.0), *floats])


@_primitive(primitives.nudged, lambda values, k, step: values)
def _nudged(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    values = _unpacked(builder, kind, args[0])
    for place, k in enumerate(_real_members(kind), 1):
        moved = builder.fadd(values[k], context.cast(builder, args[2], types.float64, _members(kind)[k]))
        values[k] = builder.select(builder.icmp_signed("==", args[1], WORD(place)), moved, values[k])
    return context.make_tuple(builder, kind, values) if isinstance(kind, types.BaseTuple) else values[0]


def _flat_type(*kinds: Any) -> Any:
    return types.UniTuple(types.float64, sum(len(_floats_type(kind)) for kind in kinds if kind != types.none))


@_primitive(primitives.as_floats, _floats_type)
@_primitive(primitives.flat, _flat_type)
def _flat(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    given = [(kind, value) for kind, value in zip(signature.args, args, strict=True) if kind != types.none]
    floats = [member for kind, value in given for member in _floats(context, builder, kind, value)]
    return context.make_tuple(builder, signature.return_type, floats)


def _position_type(kind: Any) -> Any:
    if isinstance(kind, types.Record):
        fields = sorted(kind.fields, key=kind.offset)
        return types.UniTuple(types.float64, len(primitives.axes_among(fields)))
    if not isinstance(kind, types.BaseTuple):
        raise numba.TypingError(f"it needs an object or a position, not {kind}")
    return _floats_type(kind)


@_primitive(primitives.position, _position_type)
def _position(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    if isinstance(signature.args[0], types.BaseTuple):
        return _flat(context, builder, signature, args)
    axes = range(len(signature.return_type))
    floats = [builder.load(pointer_to(builder, args[0], k, ir.DoubleType())) for k in axes]
    return context.make_tuple(builder, signature.return_type, floats)


def _place_type(record: Any, at: Any) -> Any:
    if not isinstance(record, types.Record) or _position_type(record) != _floats_type(at):
        raise numba.TypingError(_AXES_DIFFER)
    return types.none


@_primitive(primitives.place, _place_type)
def _place(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    for k, value in enumerate(_floats(context, builder, signature.args[1], args[1])):
        builder.store(value, pointer_to(builder, args[0], k, ir.DoubleType()))
    return context.get_dummy_value()


def _calls(function: Any, *kinds: Any) -> list[tuple[list[Any], Any]]:
    """For each axis, the types of `function`'s arguments and the signature that takes them."""
    counts = {len(kind) for kind in kinds if isinstance(kind, types.BaseTuple)}
    if len(counts) != 1:
        raise numba.TypingError(_AXES_DIFFER)

    def member(kind: Any, k: int) -> Any:
        return (
            _members(kind)[k] if isinstance(kind, types.BaseTuple) else kind.dtype if _is_row(kind) else kind
        )

    rows = [[member(kind, k) for kind in kinds] for k in range(*counts)]
    return [(row, cpu_target.typing_context.resolve_function_type(function, tuple(row), {})) for row in rows]


def _is_row(kind: Any) -> bool:
    return isinstance(kind, types.Array) and kind.ndim == 1


@_primitive(primitives.per_axis, lambda *kinds: types.Tuple([own.return_type for _, own in _calls(*kinds)]))
def _per_axis(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    def member(kind: Any, value: Any, k: int) -> Any:
        if _is_row(kind):
            item = Signature(kind.dtype, (kind, types.uint64), None)
            return context.get_function(operator.getitem, item)(builder, (value, WORD(k)))
        return builder.extract_value(value, k) if isinstance(kind, types.BaseTuple) else value

    results = []
    for k, (kinds, own) in enumerate(_calls(*signature.args)):
        members = [member(*given, k) for given in zip(signature.args[1:], args[1:], strict=True)]
        cast = [context.cast(builder, *given) for given in zip(members, kinds, own.args, strict=True)]
        results.append(context.get_function(signature.args[0], own)(builder, cast))
    return context.make_tuple(builder, signature.return_type, results)


@_primitive(primitives.summed, lambda values: types.float64 if _real_members(values) else types.int64)
def _summed(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind, total = signature.args[0], signature.return_type
    members = zip(_unpacked(builder, kind, args[0]), _members(kind), strict=True)
    values = [context.cast(builder, *member, total) for member in members]
    return reduce(builder.fadd if total == types.float64 else builder.add, values)
