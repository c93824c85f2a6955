"""exp, log, sin and cos in plain arithmetic, right but for the last digit or two, so that loops vectorise."""

import math
import re
from collections.abc import Sequence
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir

_REAL, _BITS = ir.DoubleType(), ir.IntType(64)
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_PI_REST = 1.2246467991473532e-16  # what math.pi lacks
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the lowest bits
_ROOT_HALF = 0x3FE6A09E667F3BCD


def calling_vector_math(text: str) -> str:
    return re.sub(r"""@("?)llvm\.(exp|log|sin|cos)\.f64""", r"@\1vector_\2", text)


def add_vector_math(module: Any) -> None:
    ours = ir.Module()
    for name, body in ("exp", _exp), ("log", _log), ("sin", _sin), ("cos", _cos):
        function = ir.Function(ours, ir.FunctionType(_REAL, [_REAL]), f"vector_{name}")
        function.attributes.add("alwaysinline")
        builder = ir.IRBuilder(function.append_basic_block())
        builder.ret(body(builder, function.args[0]))
    ours.triple, ours.data_layout = module.triple, module.data_layout
    module.link_in(llvm.parse_assembly(str(ours)))


def _times_plus(b: Any, *terms: Any) -> Any:
    fused = b.module.declare_intrinsic("llvm.fmuladd", [_REAL], ir.FunctionType(_REAL, [_REAL] * 3))
    return b.call(fused, [_REAL(term) if isinstance(term, float) else term for term in terms])


def _polynomial(b: Any, x: Any, coefficients: Sequence[Any]) -> Any:
    """By Estrin's scheme, whose products need not wait for one another."""
    if len(coefficients) == 1:
        return coefficients[0]
    pairs = [
        _times_plus(b, x, odd, even) for even, odd in zip(coefficients[::2], coefficients[1::2], strict=False)
    ]
    return _polynomial(b, b.fmul(x, x), [*pairs, *coefficients[2 * len(pairs) :]])


def _unless(b: Any, value: Any, x: Any, comparison: str, limit: float, instead: Any) -> Any:
    return b.select(b.fcmp_ordered(comparison, x, _REAL(limit)), instead, value)


def _exp(b: Any, x: Any) -> Any:
    rounded = _times_plus(b, x, 1 / math.log(2), _ROUNDER)
    power = b.fsub(rounded, _REAL(_ROUNDER))
    rest = _times_plus(b, power, -_LN2_LOW, _times_plus(b, power, -_LN2_HIGH, x))
    scale = b.bitcast(b.shl(b.add(b.bitcast(rounded, _BITS), _BITS(1023)), _BITS(52)), _REAL)
    value = b.fmul(_polynomial(b, rest, [1 / math.factorial(k) for k in range(13)]), scale)
    return _unless(b, _unless(b, value, x, "<", -708.0, _REAL(0.0)), x, ">", 709.0, _REAL(math.inf))


def _log(b: Any, x: Any) -> Any:
    bits = b.bitcast(x, _BITS)
    power = b.ashr(b.sub(bits, _BITS(_ROOT_HALF)), _BITS(52))
    factor = b.bitcast(b.sub(bits, b.shl(power, _BITS(52))), _REAL)  # between the roots of a half and of two
    ratio = b.fdiv(b.fsub(factor, _REAL(1.0)), b.fadd(factor, _REAL(1.0)))
    series = b.fmul(ratio, _polynomial(b, b.fmul(ratio, ratio), [2 / k for k in range(1, 21, 2)]))
    value = _times_plus(b, b.sitofp(b.trunc(power, ir.IntType(32)), _REAL), math.log(2), series)
    value = _unless(b, _unless(b, x, x, "<", math.inf, value), x, "==", 0.0, _REAL(-math.inf))
    return _unless(b, value, x, "<", 0.0, _REAL(math.nan))


def _wave(b: Any, x: Any, lead: float) -> Any:
    """sin(x + lead pi), from the half turn that is nearest."""
    rounded = b.fadd(_times_plus(b, x, 1 / math.pi, lead), _REAL(_ROUNDER))
    turns = b.fsub(b.fsub(rounded, _REAL(_ROUNDER)), _REAL(lead))
    rest = _times_plus(b, turns, -_PI_REST, _times_plus(b, turns, -math.pi, x))
    series = [(-1) ** k / math.factorial(2 * k + 1) for k in range(11)]
    value = b.bitcast(b.fmul(rest, _polynomial(b, b.fmul(rest, rest), series)), _BITS)
    return b.bitcast(b.xor(value, b.shl(b.bitcast(rounded, _BITS), _BITS(63))), _REAL)


def _sin(b: Any, x: Any) -> Any:
    return _wave(b, x, 0.0)


def _cos(b: Any, x: Any) -> Any:
    return _wave(b, x, 0.5)
