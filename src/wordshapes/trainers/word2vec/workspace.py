"""The temporary arrays of `kernel.py`, which also defines predictors, targets and pairs."""

from typing import NamedTuple

import numpy as np

from wordshapes.training import simd
from wordshapes.training.jit import inline
from wordshapes.training.simd import LANES, Rows, slice_from, view_as_rows
from wordshapes.training.windows import SEGMENT_SIZE, Layout


class Buffers(NamedTuple):
    """The memory of every shard's Workspace."""

    vectors: Rows  # (shards * rows_per_shard, width)
    rows_per_shard: int
    integers: np.ndarray  # (shards, 5, capacity). Unsigned, so Numba omits its negative index test.
    floats: np.ndarray  # (shards, 3 + LANES, capacity)


class Workspace(NamedTuple):
    """One shard's temporary arrays for a segment."""

    gradient: Rows  # one row
    # Per center:
    predictors: Rows
    predictor_gradients: Rows
    mean_weights: np.ndarray  # 1 / the number of words that the predictor averages
    pair_starts: np.ndarray  # Its pairs are consecutive, with the negative samples first.
    pair_stops: np.ndarray
    # Per context entry, and one more:
    context_sums: Rows  # CBOW's prefix sums, and later the entries' gradients
    prefix_counts: np.ndarray  # the number of words before the entry
    # Per pair:
    target_entries: np.ndarray
    target_rows: np.ndarray
    weights: np.ndarray  # -1 for a positive; for a negative sample, the center's positive count
    derivatives: np.ndarray  # of the loss, with respect to the logit
    products: Rows  # for one block: LANES values whose sum is the logit


def allocate_buffers(width: int, layout: Layout, shard_count: int) -> Buffers:
    """Return the memory of `shard_count` workspaces, for rows of `width` floats."""
    rows_per_shard = 2 * SEGMENT_SIZE + layout.center_offset + 2
    capacity = SEGMENT_SIZE * (2 * layout.window + layout.negative_count + LANES)
    return Buffers(
        Rows(simd.allocate_zeros(shard_count * rows_per_shard, width)),
        rows_per_shard,
        np.zeros((shard_count, 5, capacity), np.uint32),
        simd.allocate_zeros(shard_count, 3 + LANES, capacity),
    )


@inline
def get_workspace(buffers: Buffers, shard: int) -> Workspace:
    integers, floats = buffers.integers[shard], buffers.floats[shard]
    gradient = slice_from(buffers.vectors, shard * buffers.rows_per_shard)
    predictors = slice_from(gradient, 1)
    predictor_gradients = slice_from(predictors, SEGMENT_SIZE)
    return Workspace(
        gradient=gradient,
        predictors=predictors,
        predictor_gradients=predictor_gradients,
        mean_weights=floats[0],
        pair_starts=integers[0],
        pair_stops=integers[1],
        context_sums=slice_from(predictor_gradients, SEGMENT_SIZE),
        prefix_counts=integers[2],
        target_entries=integers[3],
        target_rows=integers[4],
        weights=floats[1],
        derivatives=floats[2],
        products=view_as_rows(floats[3:]),
    )


@inline
def get_pairs(workspace: Workspace, center: int) -> range:
    """Return the indices of the pairs of `center`."""
    return range(np.uint64(workspace.pair_starts[center]), np.uint64(workspace.pair_stops[center]))
