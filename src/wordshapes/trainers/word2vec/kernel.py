"""The analytic gradient of `objective.py`, for the CPU.

Both modes score a *predictor* (the mean context in CBOW, the center in skip-gram) against *targets*
(the negative samples and the positive words). A predictor and one of its targets are a *pair*.
"""

from functools import partial

import numpy as np

from wordshapes.trainers.word2vec.gradients import add_entry_gradients, compute_predictor_gradients
from wordshapes.trainers.word2vec.workspace import (
    Buffers,
    Workspace,
    allocate_buffers,
    get_pairs,
    get_workspace,
)
from wordshapes.training import simd, simd_math, windows
from wordshapes.training.adagrad import SegmentPlan, prefetch_next_segment
from wordshapes.training.jit import inline, subroutine
from wordshapes.training.simd import LANES, Rows, iter_tiles, slice_from, view_as_rows
from wordshapes.training.simd_reductions import add_vectors, reduce_sum, reduce_sums
from wordshapes.training.window_kernel import Kernel, define_window_kernel
from wordshapes.training.windows import EMPTY, SEGMENT_SIZE, Layout, Segment, has_center, is_context

# A block is every fourth center, which by default is one group. Its rows stay in the L1 cache from
# the logits to the gradients.
_BLOCK_COUNT = 4
_POSITIVE_WEIGHT = -1  # A pair's loss is |weight| × softplus(sign(weight) × logit).


def make_word2vec_kernel(width: int, layout: Layout, is_cbow: bool, shard_count: int) -> Kernel:
    """Return a kernel for rows of `width` floats, with buffers for `shard_count` shards."""
    buffers = allocate_buffers(width, layout, shard_count)
    return partial(_train_batch_group, layout, is_cbow, buffers)


@subroutine
def _train_segment(
    segment: Segment, is_cbow: bool, buffers: Buffers, shard: int, plan: SegmentPlan
) -> tuple[float, int]:
    table, workspace = plan.table, get_workspace(buffers, shard)
    if is_cbow:
        _compute_context_means(segment, table, workspace)
    else:
        _copy_centers(segment, table, workspace)

    loss, example_count, pair_stop = 0.0, 0, 0
    for block in range(_BLOCK_COUNT):
        centers = range(block, SEGMENT_SIZE, _BLOCK_COUNT)
        pair_start = pair_stop
        for center in centers:
            example_count += _list_pairs(segment, center, is_cbow, pair_stop, workspace)
            pair_stop = int(workspace.pair_stops[center])
        while pair_stop % LANES:  # Pad the block with pairs of weight 0.
            workspace.weights[pair_stop], pair_stop = 0, pair_stop + 1
        _multiply_pairs(centers, plan, workspace)
        loss += _compute_loss(pair_start, pair_stop, workspace)
        compute_predictor_gradients(centers, plan, workspace)

    add_entry_gradients(segment, is_cbow, plan, workspace)
    return loss, example_count


_train_batch_group = define_window_kernel(_train_segment)


@inline
def _compute_context_means(segment: Segment, table: Rows, workspace: Workspace) -> None:
    """Store CBOW's predictors. Prefix sums make the cost independent of the window size."""
    rows, spans, layout = segment
    counts, sums = workspace.prefix_counts, workspace.context_sums
    for entry in range(layout.center_offset):
        counts[entry + 1] = counts[entry] + (rows[entry] != EMPTY)
    for center in range(SEGMENT_SIZE):
        size = np.float32(counts[spans[center, 1]] - counts[spans[center, 0]]) - 1
        workspace.mean_weights[center] = 1 / size if has_center(segment, center) else 0
    for tile in iter_tiles(table):
        prefix_sum = sums[0, tile] = simd.make_zero_tile(table)
        for entry in range(layout.center_offset):
            prefix_sum += (rows[entry] != EMPTY) * table[max(rows[entry], 0), tile]
            sums[entry + 1, tile] = prefix_sum
        for center in range(SEGMENT_SIZE):
            span_sum = sums[spans[center, 1], tile] - sums[spans[center, 0], tile]
            context_sum = span_sum - table[max(rows[center + layout.window], 0), tile]
            workspace.predictors[center, tile] = context_sum * workspace.mean_weights[center]


@inline
def _copy_centers(segment: Segment, table: Rows, workspace: Workspace) -> None:
    """Store skip-gram's predictors."""
    for center in range(SEGMENT_SIZE):
        workspace.mean_weights[center] = weight = has_center(segment, center)
        row = max(segment.rows[segment.layout.center_offset + center], 0)
        for tile in iter_tiles(table):
            workspace.predictors[center, tile] = table[row, tile] * weight


@inline
def _list_pairs(
    segment: Segment, center: int, is_cbow: bool, start: int, workspace: Workspace
) -> int:
    """List the pairs of `center` from index `start`, and return the number of positives."""
    layout = segment.layout
    stop = first_positive = start + layout.negative_count
    if not is_cbow:
        for entry in range(segment.spans[center, 0], segment.spans[center, 1]):
            _set_pair(segment, stop, entry, _POSITIVE_WEIGHT, workspace)  # Kept if `stop` advances.
            stop += has_center(segment, center) & is_context(segment, center, entry)
    elif has_center(segment, center):
        _set_pair(segment, stop, layout.center_offset + center, _POSITIVE_WEIGHT, workspace)
        stop += 1
    positive_count = stop - first_positive  # A negative sample counts once for each positive.
    for i, entry in enumerate(windows.get_negative_entries(layout, center)):
        _set_pair(segment, start + i, entry, positive_count, workspace)
    workspace.pair_starts[center], workspace.pair_stops[center] = start, stop
    return positive_count


@inline
def _set_pair(segment: Segment, pair: int, entry: int, weight: int, workspace: Workspace) -> None:
    index, row = np.uint64(pair), max(segment.rows[np.uint64(entry)], 0)
    workspace.target_entries[index], workspace.target_rows[index] = entry, row
    workspace.weights[index] = weight


@inline
def _multiply_pairs(centers: range, plan: SegmentPlan, workspace: Workspace) -> None:
    """Add the elementwise products of each pair of `centers` to `products`, which is zero."""
    table = plan.table
    # The negative offset maps the block's first pair to `workspace.products[0]`.
    products = slice_from(workspace.products, -np.int64(workspace.pair_starts[centers.start]))
    for tile in iter_tiles(table):
        for center in centers:
            # This prefetches half of the entries, and `compute_predictor_gradients` the others.
            prefetch_next_segment(plan, center, 2 * SEGMENT_SIZE, tile)
            predictor = workspace.predictors[center, tile]
            for pair in get_pairs(workspace, center):
                target = table[workspace.target_rows[pair], tile]
                products[pair] = add_vectors(products[pair], predictor * target)


@inline
def _compute_loss(pair_start: int, pair_stop: int, workspace: Workspace) -> float:
    """Return a block's loss, store its derivatives and zero its products, LANES pairs at a time."""
    weights, derivatives = view_as_rows(workspace.weights), view_as_rows(workspace.derivatives)
    loss = zeros = simd.make_zero_row(weights)
    for i in range(pair_start // LANES, pair_stop // LANES):
        products = slice_from(workspace.products, i * LANES - pair_start)
        logits = reduce_sums(products)
        for lane in range(LANES):
            products[lane] = zeros
        signed_logits = simd_math.select_by_sign(weights[i], logits, -logits)
        softplus, sigmoid = simd_math.compute_softplus(signed_logits)
        loss += simd_math.absolute(weights[i]) * softplus
        derivatives[i] = weights[i] * sigmoid
    return reduce_sum(loss)
