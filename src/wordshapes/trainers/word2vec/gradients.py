"""The backward pass of `kernel.py`: from the logits' derivatives to the entries' gradients."""

import numpy as np

from wordshapes.trainers.word2vec.workspace import Workspace, get_pairs
from wordshapes.training import simd, windows
from wordshapes.training.adagrad import SegmentPlan, add_gradient, prefetch_next_segment
from wordshapes.training.jit import inline
from wordshapes.training.simd import Rows, iter_tiles, slice_from
from wordshapes.training.windows import SEGMENT_SIZE, Segment


@inline
def compute_predictor_gradients(centers: range, plan: SegmentPlan, workspace: Workspace) -> None:
    """Store the loss's gradient for each predictor, divided by the number of words it averages."""
    table = plan.table
    for tile in iter_tiles(table):
        for center in centers:
            prefetch_next_segment(plan, SEGMENT_SIZE + center, 2 * SEGMENT_SIZE, tile)
            gradient = simd.make_zero_tile(table)
            for pair in get_pairs(workspace, center):
                gradient += workspace.derivatives[pair] * table[workspace.target_rows[pair], tile]
            workspace.predictor_gradients[center, tile] = gradient * workspace.mean_weights[center]


@inline
def add_entry_gradients(
    segment: Segment, is_cbow: bool, plan: SegmentPlan, workspace: Workspace
) -> None:
    """Pass each entry's gradient to `plan` as soon as it is computed, while it is cached."""
    _add_context_gradients(segment, is_cbow, plan, workspace)
    _add_center_gradients(segment, is_cbow, plan, workspace)
    _add_negative_gradients(segment, plan, workspace)


@inline
def _add_context_gradients(
    segment: Segment, is_cbow: bool, plan: SegmentPlan, workspace: Workspace
) -> None:
    gradients, layout = workspace.context_sums, segment.layout
    for tile in iter_tiles(gradients):
        for entry in range(layout.center_offset + 1):
            gradients[entry, tile] = simd.make_zero_tile(gradients)
        if is_cbow:
            _spread_over_spans(segment, tile, workspace.predictor_gradients, gradients)
            continue
        for center in range(SEGMENT_SIZE):
            predictor, pairs = workspace.predictors[center, tile], get_pairs(workspace, center)
            for pair in range(pairs.start + np.uint64(layout.negative_count), pairs.stop):
                entry = workspace.target_entries[pair]
                gradients[entry, tile] += workspace.derivatives[pair] * predictor
    for entry in range(layout.center_offset):
        add_gradient(plan, entry, slice_from(gradients, entry))


@inline
def _spread_over_spans(segment: Segment, tile: int, values: Rows, sums: Rows) -> None:
    """Add each center's `values` to the zeroed `sums` of its context, by a difference array."""
    for center in range(SEGMENT_SIZE):
        value = values[center, tile]
        sums[segment.spans[center, 0], tile] += value
        sums[segment.spans[center, 1], tile] -= value
    prefix_sum = simd.make_zero_tile(sums)
    for entry in range(segment.layout.center_offset):
        sums[entry, tile] = prefix_sum = prefix_sum + sums[entry, tile]
    for center in range(SEGMENT_SIZE):
        sums[center + segment.layout.window, tile] -= values[center, tile]


@inline
def _add_center_gradients(
    segment: Segment, is_cbow: bool, plan: SegmentPlan, workspace: Workspace
) -> None:
    gradients = workspace.predictor_gradients  # In CBOW they are no longer needed.
    for center in range(SEGMENT_SIZE):
        if is_cbow:
            derivative = workspace.derivatives[workspace.pair_stops[center] - 1]
            for tile in iter_tiles(gradients):
                gradients[center, tile] = derivative * workspace.predictors[center, tile]
        add_gradient(plan, segment.layout.center_offset + center, slice_from(gradients, center))


@inline
def _add_negative_gradients(segment: Segment, plan: SegmentPlan, workspace: Workspace) -> None:
    layout = segment.layout
    for group in range(layout.group_count):
        centers = range(group, SEGMENT_SIZE, layout.group_count)
        for i, entry in enumerate(windows.get_negative_entries(layout, group)):
            derivatives = workspace.derivatives[i:]
            for tile in iter_tiles(workspace.gradient):
                gradient = simd.make_zero_tile(workspace.gradient)
                for center in centers:
                    derivative = derivatives[workspace.pair_starts[np.uint64(center)]]
                    gradient += derivative * workspace.predictors[center, tile]
                workspace.gradient[0, tile] = gradient
            add_gradient(plan, entry, workspace.gradient)
