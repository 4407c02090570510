"""Sums and products across the lanes of SIMD rows."""

from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from wordshapes.training import simd
from wordshapes.training.simd import FLOAT_VECTOR, INT_VECTOR, LANES, intrinsic


def _emit_vector_sum(builder: Any, rows: Any) -> Any:
    vectors = [vector for row in rows for vector in cgutils.unpack_tuple(builder, row)]
    return reduce(partial(builder.fadd, flags=simd.FMA_FLAGS), vectors)


@intrinsic
def add_vectors(_: Any, vector: Any, row: Any) -> Any:
    """Return `vector`, a row of LANES values, plus each vector of `row`."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.pack_array(builder, [_emit_vector_sum(builder, values)])

    return vector(vector, row), generate_code


@intrinsic
def reduce_sum(_: Any, row: Any) -> Any:
    """Return the sum of all values of `row`."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name, zero = "llvm.vector.reduce.fadd.v16f32", ir.FloatType()(-0.0)
        vector = _emit_vector_sum(builder, values)
        return simd.call_llvm(builder, name, zero.type, zero, vector, fastmath=["reassoc"])

    return types.float32(row), generate_code


def _define_transposing_reduction(instruction: str) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        combine = getattr(builder, instruction)
        pointer = builder.inttoptr(builder.extract_value(*values, 0), FLOAT_VECTOR.as_pointer())
        pointers = [builder.gep(pointer, [ir.IntType(64)(i)]) for i in range(LANES)]
        vectors = [builder.load(pointer, align=4) for pointer in pointers]
        while half := len(vectors) // 2:  # Lanes with this bit set take the second half's values.
            lanes = [lane + LANES * bool(lane & half) for lane in range(LANES)]
            masks = INT_VECTOR(lanes), INT_VECTOR([lane ^ half for lane in lanes])
            vectors = [
                combine(*(builder.shuffle_vector(a, b, mask) for mask in masks))
                for a, b in zip(vectors[:half], vectors[half:], strict=True)
            ]
        return cgutils.pack_array(builder, vectors)

    return intrinsic(lambda _, rows: (rows.row(rows), generate_code))


# For contiguous `rows` of width LANES, lane i of `reduce_sums(rows)` is `reduce_sum(rows[i])`.
reduce_sums = _define_transposing_reduction("fadd")
reduce_products = _define_transposing_reduction("fmul")
