"""Elementwise exp, log and softplus of SIMD rows, to float32 accuracy. libm's are scalar."""

import math
from typing import Any

from wordshapes.training.jit import inline
from wordshapes.training.simd import FLOAT_VECTOR, INT_VECTOR, LANES, Row, call_llvm, elementwise

LN2 = math.log(2)
_MANTISSA_BITS = INT_VECTOR([23] * LANES)
_SQRT_HALF = math.sqrt(0.5)


@elementwise
def maximum(builder: Any, a: Any, b: Any) -> Any:
    """Return the larger value, or `b` if either is NaN."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@elementwise
def minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@elementwise
def select_by_sign(builder: Any, x: Any, if_positive: Any, otherwise: Any) -> Any:
    """Return `if_positive` where `x` > 0, and `otherwise` elsewhere."""
    return builder.select(builder.fcmp_ordered(">", x, FLOAT_VECTOR(None)), if_positive, otherwise)


@elementwise
def absolute(builder: Any, x: Any) -> Any:
    return call_llvm(builder, "llvm.fabs.v16f32", FLOAT_VECTOR, x)


@elementwise
def _round_to_integer(builder: Any, x: Any) -> Any:
    return call_llvm(builder, "llvm.rint.v16f32", FLOAT_VECTOR, x)


@elementwise
def _ldexp(builder: Any, x: Any, exponent: Any) -> Any:
    bits = builder.shl(builder.fptosi(exponent, INT_VECTOR), _MANTISSA_BITS)
    return builder.bitcast(builder.add(builder.bitcast(x, INT_VECTOR), bits), FLOAT_VECTOR)


def _emit_exponent(builder: Any, x: Any, reference: Any) -> Any:
    bits = builder.sub(builder.bitcast(x, INT_VECTOR), builder.bitcast(reference, INT_VECTOR))
    return builder.ashr(bits, _MANTISSA_BITS)


@elementwise
def _get_exponent(builder: Any, x: Any, reference: Any) -> Any:
    """Return floor(log2(x / reference))."""
    return builder.sitofp(_emit_exponent(builder, x, reference), FLOAT_VECTOR)


@elementwise
def _get_mantissa(builder: Any, x: Any, reference: Any) -> Any:
    """Return `x` scaled by a power of two into [reference, 2 × reference)."""
    bits = builder.shl(_emit_exponent(builder, x, reference), _MANTISSA_BITS)
    return builder.bitcast(builder.sub(builder.bitcast(x, INT_VECTOR), bits), FLOAT_VECTOR)


@inline
def exp(x: Row) -> Row:
    """Return exp(max(x, -86)). `x` must not exceed 88."""
    x = maximum(x, -86)
    exponent = _round_to_integer(x * (1 / LN2))
    r = x - exponent * LN2
    r2 = r * r
    series = 1 + r + r2 * (1 / 2 + r * (1 / 6) + r2 * (1 / 24 + r * (1 / 120) + r2 * (1 / 720)))
    return _ldexp(series, exponent)


@inline
def _compute_log_ratio(t: Row) -> Row:
    """Return log((1 + t) / (1 - t)), for a ratio from √½ to √2, by a fitted series."""
    s = t * t
    return t * (2.0000001 + s * (0.6665408 + s * 0.4124232))


@inline
def split_float(x: Row) -> tuple[Row, Row]:
    """Return (exponent, mantissa), where `x` = mantissa × 2 ** exponent and √½ <= mantissa < √2."""
    return _get_exponent(x, _SQRT_HALF), _get_mantissa(x, _SQRT_HALF)


@inline
def log(x: Row) -> Row:
    exponent, mantissa = split_float(x)
    return exponent * LN2 + _compute_log_ratio((mantissa - 1) / (mantissa + 1))


@inline
def log1p_reciprocal(x: Row) -> Row:
    """Return log(1 + 1 / x) with one division. It stays accurate where x + 1 rounds to x."""
    reference = x * _SQRT_HALF + _SQRT_HALF
    mantissa = _get_mantissa(x, reference)  # within a factor of √2 of x + 1
    ratio = (x - mantissa + 1) / (x + 1 + mantissa)
    return _compute_log_ratio(ratio) - _get_exponent(x, reference) * LN2


@inline
def compute_softplus(x: Row) -> tuple[Row, Row]:
    """Return log(1 + exp(x)) and its derivative, the sigmoid. Both are accurate for large |x|."""
    exp_term = exp(-absolute(x))
    softplus = maximum(0, x) + log1p_reciprocal(1 / exp_term)
    return softplus, select_by_sign(x, 1, exp_term) / (1 + exp_term)
