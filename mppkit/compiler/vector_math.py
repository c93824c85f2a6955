"""exp, log, sin and cos in plain arithmetic, right but for the last digit or two, so that loops vectorise."""

import math
import re
from collections.abc import Sequence

import llvmlite.binding as llvm
from llvmlite import ir

_REAL = ir.DoubleType()
_BITS = ir.IntType(64)
_LN2_HIGH = 0.6931471803691238  # log(2) in two parts, so that multiples of the first are exact
_LN2_LOW = 1.9082149292705877e-10
_PI_REST = 1.2246467991473532e-16  # what math.pi lacks
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the lowest bits
_ROOT_HALF = 0x3FE6A09E667F3BCD  # the bits of sqrt(0.5)
_MANTISSA_BITS = _BITS(52)
_EXPONENT_BIAS = _BITS(1023)
_SIGN_BIT = _BITS(63)


def calling_vector_math(text: str) -> str:
    """Point the calls of exp, log, sin and cos in some IR at the functions of `add_vector_math`."""
    return re.sub(r"""@("?)llvm\.(exp|log|sin|cos)\.f64""", r"@\1vector_\2", text)


def add_vector_math(module: llvm.ModuleRef) -> None:
    """Link our exp, log, sin and cos into a module."""
    ours = ir.Module()
    for name, body in ("exp", _exp), ("log", _log), ("sin", _sin), ("cos", _cos):
        function = ir.Function(ours, ir.FunctionType(_REAL, [_REAL]), f"vector_{name}")
        function.attributes.add("alwaysinline")
        builder = ir.IRBuilder(function.append_basic_block())
        builder.ret(body(builder, function.args[0]))
    ours.triple = module.triple
    ours.data_layout = module.data_layout
    module.link_in(llvm.parse_assembly(str(ours)))


def _times_plus(builder: ir.IRBuilder, *terms: ir.Value | float) -> ir.Value:
    """a * b + c, fused where the processor can."""
    fused = builder.module.declare_intrinsic("llvm.fmuladd", [_REAL], ir.FunctionType(_REAL, [_REAL] * 3))
    return builder.call(fused, [_REAL(term) if isinstance(term, float) else term for term in terms])


def _polynomial(builder: ir.IRBuilder, x: ir.Value, coefficients: Sequence[ir.Value | float]) -> ir.Value:
    """A polynomial by Estrin's scheme, whose products need not wait for one another."""
    if len(coefficients) == 1:
        return coefficients[0]
    pairs = zip(coefficients[::2], coefficients[1::2], strict=False)
    linear = [_times_plus(builder, x, odd, even) for even, odd in pairs]
    unpaired = coefficients[2 * len(linear) :]
    return _polynomial(builder, builder.fmul(x, x), [*linear, *unpaired])


def _where(
    builder: ir.IRBuilder, x: ir.Value, comparison: str, limit: float, then: ir.Value, otherwise: ir.Value
) -> ir.Value:
    """A choice without a branch. A NaN fails every comparison."""
    return builder.select(builder.fcmp_ordered(comparison, x, _REAL(limit)), then, otherwise)


def _exp(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """exp(x) = 2^power exp(rest), where the rest is small enough for a short series."""
    rounded = _times_plus(builder, x, 1 / math.log(2), _ROUNDER)
    power = builder.fsub(rounded, _REAL(_ROUNDER))
    rest = _times_plus(builder, power, -_LN2_HIGH, x)
    rest = _times_plus(builder, power, -_LN2_LOW, rest)
    exponent = builder.add(builder.bitcast(rounded, _BITS), _EXPONENT_BIAS)
    scale = builder.bitcast(builder.shl(exponent, _MANTISSA_BITS), _REAL)
    series = _polynomial(builder, rest, [1 / math.factorial(k) for k in range(13)])
    value = builder.fmul(series, scale)
    value = _where(builder, x, "<", -708.0, _REAL(0.0), value)
    return _where(builder, x, ">", 709.0, _REAL(math.inf), value)


def _log(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """log(x) = power log(2) + log(factor), where the factor lies between sqrt(0.5) and sqrt(2)."""
    bits = builder.bitcast(x, _BITS)
    power = builder.ashr(builder.sub(bits, _BITS(_ROOT_HALF)), _MANTISSA_BITS)
    factor = builder.bitcast(builder.sub(bits, builder.shl(power, _MANTISSA_BITS)), _REAL)
    # log(factor) = 2 atanh(ratio)
    ratio = builder.fdiv(builder.fsub(factor, _REAL(1.0)), builder.fadd(factor, _REAL(1.0)))
    series = _polynomial(builder, builder.fmul(ratio, ratio), [2 / k for k in range(1, 21, 2)])
    log_factor = builder.fmul(ratio, series)
    real_power = builder.sitofp(builder.trunc(power, ir.IntType(32)), _REAL)
    value = _times_plus(builder, real_power, math.log(2), log_factor)
    value = _where(builder, x, "<", math.inf, value, x)  # infinity and NaN stay as they are
    value = _where(builder, x, "==", 0.0, _REAL(-math.inf), value)
    return _where(builder, x, "<", 0.0, _REAL(math.nan), value)


def _wave(builder: ir.IRBuilder, x: ir.Value, lead: float) -> ir.Value:
    """sin(x + lead pi), from the half turn that is nearest."""
    rounded = builder.fadd(_times_plus(builder, x, 1 / math.pi, lead), _REAL(_ROUNDER))
    turns = builder.fsub(builder.fsub(rounded, _REAL(_ROUNDER)), _REAL(lead))
    rest = _times_plus(builder, turns, -math.pi, x)
    rest = _times_plus(builder, turns, -_PI_REST, rest)
    coefficients = [(-1) ** k / math.factorial(2 * k + 1) for k in range(11)]
    series = _polynomial(builder, builder.fmul(rest, rest), coefficients)
    value = builder.bitcast(builder.fmul(rest, series), _BITS)
    sign = builder.shl(builder.bitcast(rounded, _BITS), _SIGN_BIT)  # negative after an odd half turn
    return builder.bitcast(builder.xor(value, sign), _REAL)


def _sin(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return _wave(builder, x, 0.0)


def _cos(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return _wave(builder, x, 0.5)
