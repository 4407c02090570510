"""Table rows as SIMD values in Numba kernels.

    table[word] -= learning_rate * gradients[entry]
    logit = reduce_sum(table[word] * table[context])

A row's width is part of its type, so these compile to vector instructions with no loop, and a
kernel is compiled once per width. LLVM maps the 16 lanes to the processor's registers.
A wide row does not fit in the registers, so hot loops process it one *tile* at a time:

    for tile in simd.iter_tiles(table):
        table[word, tile] -= learning_rate * gradients[entry, tile]
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16  # float32 values per cache line, and per AVX-512 register
FLOAT_VECTOR = ir.VectorType(ir.FloatType(), LANES)
INT_VECTOR = ir.VectorType(ir.IntType(32), LANES)
_MAX_TILE_VECTORS = 5  # They fill 10 of AVX2's 16 registers.
_INT64 = ir.IntType(64)
FMA_FLAGS = ["contract"]  # Allows fused multiply-add, but no reordering.

Row = Any  # Exists only in compiled code. It is immutable, so `+=` rebinds the name.
intrinsic: Any = extending.intrinsic  # Its annotations include an argument that callers omit.


def pad_width(width: int) -> int:
    """Return `width` rounded up to whole vectors that divide into tiles of equal size."""
    vector_count = math.ceil(width / LANES)
    tile_count = math.ceil(vector_count / _MAX_TILE_VECTORS)
    return math.ceil(vector_count / tile_count) * tile_count * LANES


def allocate_zeros(*shape: int) -> np.ndarray:
    """Return a float32 array of `shape`, aligned so that no vector spans two cache lines."""
    size = int(np.prod(shape))
    buffer = np.zeros(size + LANES, np.float32)
    offset = -buffer.ctypes.data // 4 % LANES
    return buffer[offset : offset + size].reshape(shape)


class Rows:
    """A float32 array (rows, padded width) that a kernel indexes by row, with no bounds check."""

    def __init__(self, array: np.ndarray, max_tile_vectors: int = _MAX_TILE_VECTORS) -> None:
        assert array.dtype == np.float32 and array.strides[1] == 4 and array.shape[1] % LANES == 0
        self.array, self.address, self.stride = array, array.ctypes.data, array.strides[0]
        row_vectors = array.shape[1] // LANES
        tile_vectors = max(n for n in range(1, max_tile_vectors + 1) if row_vectors % n == 0)
        self._numba_type_ = _RowsType(row_vectors, tile_vectors)

    def __getitem__(self, index: Any) -> Row:
        raise TypeError("Rows can be indexed only in compiled code")

    def __setitem__(self, index: Any, row: Row) -> None:
        raise TypeError("Rows can be indexed only in compiled code")


class _RowType(types.Type):
    def __init__(self, vector_count: int) -> None:
        self.vector_count = vector_count
        super().__init__(f"Row({vector_count})")


class _RowsType(types.Type):
    def __init__(self, row_vectors: int, tile_vectors: int) -> None:
        self.row, self.tile = _RowType(row_vectors), _RowType(tile_vectors)
        super().__init__(f"Rows({row_vectors}, {tile_vectors})")

    def get_item_type(self, index: types.Type) -> _RowType:
        return self.tile if isinstance(index, types.BaseTuple) else self.row


@register_model(_RowType)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: _RowType) -> None:
        super().__init__(manager, row, ir.ArrayType(FLOAT_VECTOR, row.vector_count))


@register_model(_RowsType)
class _RowsModel(models.StructModel):
    def __init__(self, manager: Any, rows: _RowsType) -> None:
        super().__init__(manager, rows, [("address", types.int64), ("stride", types.int64)])


@extending.unbox(_RowsType)
def _unbox_rows(rows_type: _RowsType, rows: Any, context: Any) -> extending.NativeValue:
    fields = [context.pyapi.object_getattr_string(rows, name) for name in ("address", "stride")]
    values = [context.pyapi.long_as_longlong(field) for field in fields]
    for field in fields:
        context.pyapi.decref(field)
    return extending.NativeValue(cgutils.make_anonymous_struct(context.builder, values))


def _emit_pointers(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """Return a pointer to each vector of `rows[index]`, where `values` starts with those two."""
    address, stride = cgutils.unpack_tuple(builder, values[0], 2)
    rows_type, index_type = signature.args[:2]
    if isinstance(index_type, types.BaseTuple):
        pair = context.cast(builder, values[1], index_type, types.UniTuple(types.int64, 2))
        row, tile = cgutils.unpack_tuple(builder, pair)
    else:
        row, tile = context.cast(builder, values[1], index_type, types.int64), _INT64(0)
    vector_count = rows_type.get_item_type(index_type).vector_count
    row_address = builder.add(address, builder.mul(row, stride))
    row_pointer = builder.inttoptr(row_address, FLOAT_VECTOR.as_pointer())
    tile_pointer = builder.gep(row_pointer, [builder.mul(tile, _INT64(vector_count))])
    return [builder.gep(tile_pointer, [_INT64(i)]) for i in range(vector_count)]


@type_callable(operator.getitem)
def _type_getitem(_: Any) -> Any:
    return lambda rows, index: rows.get_item_type(index) if isinstance(rows, _RowsType) else None


@lower_builtin(operator.getitem, _RowsType, types.Any)
def _lower_getitem(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointers = _emit_pointers(context, builder, signature, values)
    return cgutils.pack_array(builder, [builder.load(pointer, align=4) for pointer in pointers])


@type_callable(operator.setitem)
def _type_setitem(_: Any) -> Any:
    return lambda rows, index, row: types.void if isinstance(rows, _RowsType) else None


@lower_builtin(operator.setitem, _RowsType, types.Any, _RowType)
def _lower_setitem(context: Any, builder: Any, signature: Any, values: Any) -> None:
    pointers = _emit_pointers(context, builder, signature, values)
    for vector, pointer in zip(cgutils.unpack_tuple(builder, values[2]), pointers, strict=True):
        builder.store(vector, pointer, align=4)


@intrinsic
def prefetch(_: Any, rows: Any, index: Any) -> Any:
    """Start loading `rows[index]` into the cache. An `index` that is out of range is safe."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        is_write, max_locality, data_cache = 0, 3, 1
        flags = [ir.IntType(32)(flag) for flag in (is_write, max_locality, data_cache)]
        for pointer in _emit_pointers(context, builder, signature, values):
            call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, *flags)

    return types.void(rows, index), generate_code


@intrinsic
def slice_from(_: Any, rows: Any, index: Any) -> Any:
    """Return a view of `rows` that starts at `index`. A negative `index` does not wrap around."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _emit_pointers(context, builder, signature, values)[0]
        return builder.insert_value(values[0], builder.ptrtoint(pointer, _INT64), 0)

    return rows(rows, index), generate_code


@intrinsic
def view_as_rows(_: Any, array: Any) -> Any:
    """Return `array`, a C-contiguous array of 4-byte values, as Rows of width LANES."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = context.make_array(array)(context, builder, *values).data
        fields = [builder.ptrtoint(pointer, _INT64), _INT64(4 * LANES)]
        return cgutils.make_anonymous_struct(builder, fields)

    return _RowsType(1, 1)(array), generate_code


@intrinsic
def make_zero_row(_: Any, rows: Any) -> Any:
    """Return zeros as wide as a row of `rows`."""
    return rows.row(rows), lambda context, *_: context.get_constant_null(rows.row)


@intrinsic
def make_zero_tile(_: Any, rows: Any) -> Any:
    """Return zeros as wide as a tile of `rows`."""
    return rows.tile(rows), lambda context, *_: context.get_constant_null(rows.tile)


@intrinsic
def iter_tiles(_: Any, rows: Any) -> Any:
    """Return the range of tile indices in a row of `rows`."""
    bounds = [_INT64(bound) for bound in (0, rows.row.vector_count // rows.tile.vector_count, 1)]
    return types.range_state64_type(rows), lambda *_: ir.Constant.literal_struct(bounds)


def call_llvm(builder: Any, name: str, return_type: Any, *arguments: Any, **options: Any) -> Any:
    """Emit a call of the LLVM intrinsic `name` on `arguments`, and return its result."""
    signature = ir.FunctionType(return_type, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, arguments, **options)


def _unpack_vectors(context: Any, builder: Any, value: Any, value_type: Any, count: int) -> Any:
    """Return the vectors of a row, or a scalar broadcast to `count` vectors."""
    if isinstance(value_type, _RowType):
        return cgutils.unpack_tuple(builder, value)
    scalar = context.cast(builder, value, value_type, types.float32)
    first_lane = builder.insert_element(FLOAT_VECTOR(None), scalar, _INT64(0))
    return [builder.shuffle_vector(first_lane, first_lane, INT_VECTOR(None))] * count


def _define_elementwise(function: Any, arity: int, emit: Callable[..., Any]) -> None:
    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector_count = signature.return_type.vector_count
        operands = zip(values, signature.args, strict=True)
        unpacked_operands = [
            _unpack_vectors(context, builder, *pair, vector_count) for pair in operands
        ]
        results = [emit(builder, *vectors) for vectors in zip(*unpacked_operands, strict=True)]
        return cgutils.pack_array(builder, results)

    class TypingTemplate(AbstractTemplate):
        key = function

        def generic(self, operands: Any, keywords: Any) -> Any:
            row_types = [operand for operand in operands if isinstance(operand, _RowType)]
            return row_types[0](*operands) if row_types else None

    infer_global(function, types.Function(TypingTemplate))
    for operand_types in product((_RowType, types.Number, types.Boolean), repeat=arity):
        if _RowType in operand_types:
            lower_builtin(function, *operand_types)(generate_code)


def elementwise(emit: Callable[..., Any]) -> Any:
    """Register `emit(builder, *vectors) -> vector` as a function of rows and scalars."""
    _define_elementwise(emit, emit.__code__.co_argcount - 1, emit)
    return emit


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _emit = partial(getattr(ir.IRBuilder, _instruction), flags=FMA_FLAGS)
    _define_elementwise(getattr(operator, _name), 2, _emit)
    _define_elementwise(getattr(operator, f"i{_name}"), 2, _emit)
_define_elementwise(operator.neg, 1, ir.IRBuilder.fneg)
