"""The analytic gradient of `objective.py`, with an AdaGrad step after every cell."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numba import prange

from wordshapes.trainers.glove.blocks import Blocks
from wordshapes.training.jit import inline, parallel_kernel, subroutine
from wordshapes.training.simd import Rows, iter_tiles, make_zero_tile, prefetch
from wordshapes.training.simd_reductions import reduce_sum

_PREFETCH_DISTANCE = 4  # cells
_SCALAR_NAMES = ("biases", "biases_accumulator", "vectors_accumulator")


class PackedState(NamedTuple):
    """The first half of the rows holds the words, and the second half the context words."""

    vectors: Rows
    scalars: np.ndarray  # one record per row: _SCALAR_NAMES, and the vector's squared norm
    inverse_dim: np.float32


@contextmanager
def pack_state(state: dict[str, np.ndarray], dim: int) -> Iterator[PackedState]:
    """Yield `state` with each row's scalars in one cache line, and write them back on exit."""
    vectors = state["vectors"]
    columns = [state[name].ravel() for name in _SCALAR_NAMES]
    columns.append(np.einsum("rd,rd->r", vectors, vectors))
    scalars = np.rec.fromarrays(columns, names=[*_SCALAR_NAMES, "squared_norm"]).view(np.ndarray)
    yield PackedState(Rows(vectors, max_tile_vectors=2), scalars, np.float32(1 / dim))
    for name in _SCALAR_NAMES:
        state[name].flat = scalars[name]


@parallel_kernel
def train_round(block_pairs: np.ndarray, blocks: Blocks, state: PackedState) -> np.ndarray:
    """Train `state` on `block_pairs` in parallel, and return each pair's loss and example count."""
    cells, offsets = blocks
    totals = np.zeros((len(block_pairs), 2))
    for i in prange(len(block_pairs)):
        for block in block_pairs[i]:
            loss, example_count = _train_block(cells[offsets[block] : offsets[block + 1]], state)
            totals[i, 0] += loss
            totals[i, 1] += example_count
    return totals


@subroutine
def _train_block(cells: Any, state: PackedState) -> tuple[float, int]:
    """Train the examples (a, b) and (b, a) of each cell, interleaved to hide their latency."""
    vectors, context_offset = state.vectors, len(state.scalars) // 2
    loss, example_count = 0.0, 0
    for i in range(len(cells)):
        cell, upcoming_cell = cells[i], cells[min(i + _PREFETCH_DISTANCE, len(cells) - 1)]
        for offset in (0, context_offset):
            prefetch(vectors, upcoming_cell.a + offset)
            prefetch(vectors, upcoming_cell.b + offset)
        ab = np.uint32(cell.a), np.uint32(cell.b + context_offset)
        ba = np.uint32(cell.b), np.uint32(cell.a + context_offset)
        ba_weight = cell.weight * np.float32(cell.a != cell.b)  # The diagonal has one example.
        ab_dot, ba_dot = _compute_dot(vectors, *ab), _compute_dot(vectors, *ba)
        ab_loss, ab_steps = _update_scalars(state, *ab, ab_dot, cell.log_count, cell.weight)
        ba_loss, ba_steps = _update_scalars(state, *ba, ba_dot, cell.log_count, ba_weight)
        _update_vectors(vectors, *ab, *ab_steps)
        _update_vectors(vectors, *ba, *ba_steps)
        loss = loss + ab_loss + ba_loss
        example_count += 1 + (cell.a != cell.b)
    return loss / 2, example_count


@inline
def _compute_dot(vectors: Rows, word: np.uint32, context: np.uint32) -> np.float32:
    products = make_zero_tile(vectors)
    for tile in iter_tiles(vectors):
        products += vectors[word, tile] * vectors[context, tile]
    return reduce_sum(products)


@inline
def _update_scalars(
    state: PackedState, word: int, context: int, dot: float, log_count: float, weight: float
) -> tuple[float, tuple[float, float]]:
    """Update both rows' scalars. Return twice the loss, and the steps for `_update_vectors`."""
    word_record, context_record = state.scalars[word], state.scalars[context]
    word_norm, context_norm = word_record.squared_norm, context_record.squared_norm
    error = dot + (word_record.biases + context_record.biases - log_count)
    gradient = weight * error  # with respect to the dot product, and to either bias
    word_step = _update_record(word_record, gradient, dot, context_norm, state.inverse_dim)
    context_step = _update_record(context_record, gradient, dot, word_norm, state.inverse_dim)
    return gradient * error, (word_step, context_step)


@inline
def _update_record(
    record: Any, gradient: float, dot: float, other_squared_norm: float, inverse_dim: np.float32
) -> float:
    """Update one row's scalars, and return the multiple of the other vector to subtract from it."""
    record.biases_accumulator += gradient * gradient
    record.biases -= gradient / np.sqrt(record.biases_accumulator)
    record.vectors_accumulator += gradient * gradient * (other_squared_norm * inverse_dim)
    # The accumulator starts at learning_rate ** -2, so the step needs no learning rate factor.
    step = gradient / np.sqrt(record.vectors_accumulator)
    record.squared_norm += step * (step * other_squared_norm - dot - dot)  # Avoids a reduction.
    return step


@inline
def _update_vectors(
    vectors: Rows, word: int, context: int, word_step: float, context_step: float
) -> None:
    for tile in iter_tiles(vectors):
        word_tile, context_tile = vectors[word, tile], vectors[context, tile]
        vectors[word, tile] = word_tile - word_step * context_tile
        vectors[context, tile] = context_tile - context_step * word_tile
