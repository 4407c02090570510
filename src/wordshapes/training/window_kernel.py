"""The parallel loop over batches and segments that the window models' kernels share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import prange

from wordshapes.training import adagrad
from wordshapes.training.adagrad import UpdatePlan
from wordshapes.training.jit import parallel_kernel
from wordshapes.training.windows import Batch, Layout, Segment

# Trains on a batch group, and returns each segment's total loss and example count, with shape
# (batches, segments, 2). An infinite loss marks a segment that is out of range and needs torch.
Kernel = Callable[[Batch, UpdatePlan], np.ndarray]


def define_window_kernel(train_segment: Any) -> Any:
    """Return a function that becomes a Kernel once its first three arguments are bound.

    `train_segment(segment, constants, buffers, shard, plan)` is a subroutine that calls
    `add_gradient` for each entry, and returns the segment's total loss and example count.
    `constants` and `buffers` must not contain nested tuples, which Numba cannot pass into a
    parallel loop.
    """

    def train_batch_group(
        layout: Layout, constants: Any, buffers: Any, group: Batch, plan: UpdatePlan
    ) -> np.ndarray:
        rows, spans = group
        totals = np.empty((len(rows), plan.segment_count, 2))
        for batch in range(len(rows)):
            for thread in prange(plan.shard_count):
                shard = np.int64(thread)
                segments = adagrad.get_shard_segments(plan, shard)
                for index in segments:
                    segment = Segment(rows[batch, index], spans[batch, index], layout)
                    segment_plan = adagrad.slice_plan(plan, batch, range(index, segments.stop))
                    result = train_segment(segment, constants, buffers, shard, segment_plan)
                    totals[batch, index, 0], totals[batch, index, 1] = result
            for thread in prange(plan.shard_count):
                adagrad.apply_deferred_updates(plan, batch, np.int64(thread))
        return totals

    # Numba derives the symbol name from this, so it must differ between models.
    train_batch_group.__qualname__ += f".{train_segment.__module__}"
    return parallel_kernel(train_batch_group)
