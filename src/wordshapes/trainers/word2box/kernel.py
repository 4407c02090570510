"""The analytic gradient of `objective.py`, for soft intersections on the CPU.

Both modes intersect the *query* boxes (the context in CBOW, the center in skip-gram) with each
*candidate* (the positive words and the negative samples). `volumes.py` defines the exponentials.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from wordshapes.trainers.word2box import volumes
from wordshapes.trainers.word2box.constants import Constants
from wordshapes.trainers.word2box.losses import compute_loss
from wordshapes.trainers.word2box.settings import Word2BoxSettings
from wordshapes.trainers.word2box.volumes import MAX_CORNER, Corners, Workspace, slice_corners
from wordshapes.training import simd, windows
from wordshapes.training.adagrad import SegmentPlan, add_gradient, prefetch_next_segment
from wordshapes.training.jit import inline, subroutine
from wordshapes.training.simd import LANES, Row, Rows, iter_tiles, make_zero_tile, view_as_rows
from wordshapes.training.simd_math import absolute, exp, maximum, select_by_sign
from wordshapes.training.simd_reductions import reduce_sum
from wordshapes.training.window_kernel import Kernel, define_window_kernel
from wordshapes.training.windows import EMPTY, SEGMENT_SIZE, Layout, Segment

_TILE_VECTORS = 1  # Small, because box arithmetic keeps many values in registers.


class _Buffers(NamedTuple):
    """The table's halves, and the memory of every shard's Workspace."""

    table_lower: Rows
    table_upper: Rows
    boxes: Rows  # (shards * 3 * entries, width)
    boxes_lower: Rows
    boxes_upper: Rows
    dim_mask: Rows
    entries: np.ndarray  # (shards, 2, padded entries). Padding avoids false sharing.
    # Axis 1 has the scores, their derivatives, probabilities, LANES exponents and LANES mantissas.
    floats: np.ndarray  # (shards, 3 + 2 * LANES, padded entries)


def has_cpu_kernel(settings: Word2BoxSettings) -> bool:
    """Return whether this kernel supports `settings`. Otherwise the CPU runs torch."""
    is_supported_box = settings.box == "corners" and settings.intersection_temperature > 0
    return is_supported_box and settings.optimizer == "adagrad"


def make_word2box_kernel(
    table: np.ndarray, layout: Layout, settings: Word2BoxSettings, shard_count: int
) -> Kernel | None:
    """Return a kernel that trains `table`, or None if it does not support `settings`."""
    if not has_cpu_kernel(settings):
        return None
    dim_mask = simd.allocate_zeros(1, table.shape[1] // 2)
    dim_mask[:, : settings.dim] = 1
    boxes = simd.allocate_zeros(shard_count * 3 * layout.entry_count, table.shape[1])
    capacity = simd.pad_width(layout.entry_count)
    buffers = _Buffers(
        *_split_corners(table),
        Rows(boxes),
        *_split_corners(boxes),
        Rows(dim_mask, _TILE_VECTORS),
        simd.allocate_zeros(shard_count, 2, capacity).view(np.uint32),
        simd.allocate_zeros(shard_count, 3 + 2 * LANES, capacity),
    )
    return partial(_train_batch_group, layout, Constants.from_settings(settings), buffers)


def _split_corners(array: np.ndarray) -> Corners:
    return Corners(*(Rows(half, _TILE_VECTORS) for half in np.hsplit(array, 2)))


@subroutine
def _train_segment(
    segment: Segment, constants: Constants, buffers: _Buffers, shard: int, plan: SegmentPlan
) -> tuple[float, int]:
    entry_count, entries = segment.layout.entry_count, buffers.entries[shard]
    gradients = simd.slice_from(buffers.boxes, shard * 3 * entry_count)
    workspace = _get_workspace(buffers, shard, entry_count)
    table = Corners(buffers.table_lower, buffers.table_upper)
    max_corners = _exponentiate_corners(segment.rows, constants.temperature, table, workspace)
    if not _is_within_limit(max_corners, MAX_CORNER):
        for entry in range(entry_count):
            add_gradient(plan, entry, simd.slice_from(gradients, entry))  # zeros
        return math.inf, 0  # The trainer runs it in torch, as an extra step after the batch group.
    can_square = _is_within_limit(max_corners, MAX_CORNER / 2)

    total_loss, example_count = 0.0, 0
    for center in range(SEGMENT_SIZE):
        for tile in iter_tiles(plan.table):
            prefetch_next_segment(plan, center, SEGMENT_SIZE, tile)
        if not windows.has_center(segment, center):
            continue
        queries, candidates = _list_entries(segment, center, constants.is_cbow, entries)
        _intersect_queries(queries, workspace)
        volumes.compute_lengths(candidates, constants, can_square, workspace)
        volumes.compute_log_volumes(len(candidates), workspace)
        score_derivatives = buffers.floats[shard, 1, : len(candidates)]
        scores = workspace.scores[: len(candidates)]
        loss = compute_loss(constants, scores, score_derivatives, buffers.floats[shard, 2])
        total_loss += loss
        example_count += len(candidates) - constants.negative_count
        if loss:  # A satisfied margin has no gradient.
            volumes.backpropagate_scores(queries, candidates, score_derivatives, workspace)

    for entry in range(entry_count):
        if segment.rows[entry] != EMPTY:
            _backpropagate_exponentials(entry, constants.damping_per_corner, workspace)
        add_gradient(plan, entry, simd.slice_from(gradients, entry))
    return total_loss, example_count


_train_batch_group = define_window_kernel(_train_segment)


@inline
def _get_workspace(buffers: _Buffers, shard: int, entry_count: int) -> Workspace:
    boxes, floats = Corners(buffers.boxes_lower, buffers.boxes_upper), buffers.floats[shard]
    gradients = slice_corners(boxes, shard * 3 * entry_count)
    exponentials = slice_corners(gradients, entry_count)
    query = slice_corners(exponentials, entry_count)
    exp_terms, lengths = slice_corners(query, 1)  # two arrays of rows, unrelated to corners
    exponents, mantissas = view_as_rows(floats[3:]), view_as_rows(floats[3 + LANES :])
    return Workspace(
        gradients, exponentials, query, buffers.dim_mask,
        exp_terms, lengths, exponents, mantissas, floats[0],
    )  # fmt: skip


@inline
def _list_entries(
    segment: Segment, center: int, is_cbow: bool, buffer: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the query entries of `center`, and its candidate entries with the negatives first."""
    queries, candidates, negative_count = buffer[0], buffer[1], segment.layout.negative_count
    for i, entry in enumerate(windows.get_negative_entries(segment.layout, center)):
        candidates[i] = entry
    positives = candidates[negative_count:]
    context, centers = (queries, positives) if is_cbow else (positives, queries)
    centers[0], context_size = segment.layout.center_offset + center, 0
    for entry in range(segment.spans[center, 0], segment.spans[center, 1]):
        context[context_size] = entry
        context_size += windows.is_context(segment, center, entry)
    query_count, positive_count = (context_size, 1) if is_cbow else (1, context_size)
    return queries[:query_count], candidates[: negative_count + positive_count]


@inline
def _exponentiate_corners(
    rows: np.ndarray, temperature: float, table: Corners, workspace: Workspace
) -> Row:
    """Fill the exponentials, zero the gradients, and return each lane's max |corner| / t."""
    max_corners = zeros = make_zero_tile(table.lower)
    scale = 1 / temperature
    exponentials, gradients = workspace.exponentials, workspace.gradients
    for entry, row in enumerate(rows):
        if row == EMPTY:
            continue
        for tile in iter_tiles(table.lower):
            lower, upper = table.lower[row, tile] * scale, table.upper[row, tile] * scale
            max_corners = maximum(max_corners, maximum(absolute(lower), absolute(upper)))
            exponentials.lower[entry, tile] = exp(np.euler_gamma + lower)
            exponentials.upper[entry, tile] = exp(np.euler_gamma - upper)
            gradients.lower[entry, tile] = gradients.upper[entry, tile] = zeros
    return max_corners


@inline
def _is_within_limit(values: Row, limit: float) -> bool:
    return reduce_sum(select_by_sign(values - limit, 1, 0)) == 0


@inline
def _intersect_queries(queries: np.ndarray, workspace: Workspace) -> None:
    for tile in iter_tiles(workspace.dim_mask):
        p = q = make_zero_tile(workspace.dim_mask)
        for entry in queries:
            p += workspace.exponentials.lower[entry, tile]
            q += workspace.exponentials.upper[entry, tile]
        workspace.query.lower[0, tile], workspace.query.upper[0, tile] = p, q


@inline
def _backpropagate_exponentials(
    entry: int, damping_per_corner: float, workspace: Workspace
) -> None:
    """Turn the summed derivatives of `entry` into its corners' gradient, with size damping."""
    gradients, exponentials, _, dim_mask = workspace[:4]
    size_gradient = make_zero_tile(dim_mask)
    for tile in iter_tiles(dim_mask):
        lower = gradients.lower[entry, tile] * exponentials.lower[entry, tile] * -dim_mask[0, tile]
        upper = gradients.upper[entry, tile] * exponentials.upper[entry, tile] * dim_mask[0, tile]
        gradients.lower[entry, tile], gradients.upper[entry, tile] = lower, upper
        size_gradient += upper - lower
    damping = damping_per_corner * reduce_sum(size_gradient)
    for tile in iter_tiles(dim_mask):
        gradients.lower[entry, tile] += damping * dim_mask[0, tile]
        gradients.upper[entry, tile] -= damping * dim_mask[0, tile]
