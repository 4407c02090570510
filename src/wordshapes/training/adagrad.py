"""AdaGrad with one accumulator per row, on the CPU. `torch_steps.py` has the same rule in torch.

A batch updates each row once, by the sum of its entries' gradients. A *shard* is one thread's range
of the batch's segments. The sum is in entry order, so it does not depend on the shard count.

The first shard that uses a row keeps a partial sum of its gradients for that row. If no other shard
uses the row, which is usual, it also applies the update while the row is still cached. Updates of
the other rows are *deferred* until all shards have finished.
"""

from typing import NamedTuple

import numpy as np
from numba import prange

from wordshapes.training import simd
from wordshapes.training.jit import configure_threads, inline, parallel_kernel, subroutine
from wordshapes.training.simd import LANES, Rows, iter_tiles, slice_from
from wordshapes.training.simd_reductions import reduce_sum
from wordshapes.training.windows import EMPTY

_PREFETCH_DISTANCE = 8  # entries


class UpdatePlan(NamedTuple):
    """The optimizer state and the order of summation for one batch group."""

    table: Rows
    accumulators: np.ndarray  # (table rows,), aligned
    partial_sums: Rows  # a row of zeros, and then at most one row per entry of a batch
    accumulator_scale: np.float32  # multiplies a gradient's squared norm
    shard_count: int
    segment_count: int  # per batch
    entry_count: int  # per segment
    learning_rates: np.ndarray  # (batches,)
    deferred_counts: np.ndarray  # (batches,)
    # Each (batches, entries per batch):
    rows: np.ndarray  # each entry's table row
    input_sums: np.ndarray  # the index of the partial sum that the entry's gradient is added to
    output_sums: np.ndarray  # the index of the one that receives the result, or 0 to apply it
    deferred: np.ndarray  # the entries whose output_sums hold the deferred rows' sums, by row


class RowAdagrad:
    """Plans the updates of `table`. Squared gradient norms are divided by `divisor`."""

    def __init__(
        self, table: np.ndarray, accumulators: np.ndarray, divisor: int, batch_entry_count: int
    ) -> None:
        partial_sums = simd.allocate_zeros(batch_entry_count + 1, table.shape[1])
        self._state = Rows(table), accumulators, Rows(partial_sums), np.float32(1 / divisor)
        self.shard_count = configure_threads()
        self._latest_entries = np.zeros((self.shard_count, len(table)), np.uint32)

    def plan_updates(self, rows: np.ndarray, learning_rates: np.ndarray) -> UpdatePlan:
        """Return the plan for `rows` (batches, segments, entries) at `learning_rates`."""
        sizes = self.shard_count, rows.shape[1], rows.shape[2]
        per_batch = learning_rates.astype(np.float32), np.empty(len(rows), np.int64)
        rows = rows.reshape(len(rows), -1)
        per_entry = np.empty((3, *rows.shape), np.int32)
        plan = UpdatePlan(*self._state, *sizes, *per_batch, rows, *per_entry)
        _plan_batches(plan, self._latest_entries)
        return plan


@inline
def get_shard_segments(plan: UpdatePlan, shard: int) -> range:
    """Return the indices of the segments that `shard` processes in each batch of `plan`."""
    start = shard * plan.segment_count // plan.shard_count
    return range(start, (shard + 1) * plan.segment_count // plan.shard_count)


@parallel_kernel
def _plan_batches(plan: UpdatePlan, latest_entries: np.ndarray) -> None:
    for thread in prange(plan.shard_count):
        links = np.empty((3, plan.rows.shape[1]), np.uint32)
        for batch in range(thread, len(plan.rows), plan.shard_count):
            _link_entries(plan.rows[batch], latest_entries[thread], links[0], links[1])
            _plan_batch(plan, batch, links[0], links[1], links[2])


@subroutine
def _link_entries(
    rows: np.ndarray, latest_entry: np.ndarray, heads: np.ndarray, successors: np.ndarray
) -> None:
    """Link the entries of each row into a list.

    `heads[entry]` is the row's first entry, and `successors[entry]` is its next entry, or 0.
    """
    for entry in range(len(rows)):
        row = np.uint32(rows[entry] if rows[entry] != EMPTY else len(latest_entry) - 1)
        previous, latest_entry[row] = latest_entry[row], entry
        # A stale value from another batch fails this test, so `latest_entry` is never cleared.
        is_repeat = (previous < entry) & (rows[previous] == rows[entry])
        # This is `previous if is_repeat else entry`, without a branch.
        previous = np.uint32(entry - is_repeat * (entry - previous))
        # A row's first entry is its own `previous`, so the order of these writes matters.
        heads[entry], successors[previous] = entry, entry
        heads[entry], successors[entry] = heads[previous], 0


@subroutine
def _plan_batch(
    plan: UpdatePlan, batch: int, heads: np.ndarray, successors: np.ndarray, exits: np.ndarray
) -> None:
    """Fill `plan` for `batch`. `exits` receives the entries where a list leaves its first shard.

    In a row's first shard, its entries share one partial sum. If the row ends there, it is applied.
    In later shards, each entry gets its own partial sum, so that they can be added in entry order.
    A product with a boolean replaces a branch, which would be mispredicted.
    """
    rows = plan.rows[batch]
    input_sums, output_sums = plan.input_sums[batch], plan.output_sums[batch]
    exit_count = 0
    for shard in range(plan.shard_count):
        segments = get_shard_segments(plan, shard)
        start = np.uint32(segments.start * plan.entry_count)
        stop = np.uint32(segments.stop * plan.entry_count)
        unused_sum = start + 1  # Consecutive partial sums take the least room in the cache.
        for entry in range(start, stop):
            is_first_shard, is_word = heads[entry] >= start, rows[entry] != EMPTY
            has_sum = is_first_shard & (heads[entry] != entry)
            is_complete = is_first_shard & (successors[entry] == 0)
            input_sums[entry] = has_sum * output_sums[heads[entry]]  # the head's, or the zeros
            sum_index = input_sums[entry] + (not has_sum) * unused_sum  # the head's, or a new one
            output_sums[entry] = (not is_complete) * sum_index
            unused_sum += is_word & (not has_sum) & (not is_complete)
            exits[np.uint32(exit_count)] = entry  # Overwritten unless `exit_count` advances.
            exit_count += is_word & is_first_shard & (successors[entry] >= stop)
    deferred, deferred_count = plan.deferred[batch], 0
    for entry in exits[:exit_count]:
        deferred[deferred_count] = entry
        deferred_count += 1
        while successors[entry]:
            deferred[deferred_count] = entry = successors[entry]
            deferred_count += 1
    plan.deferred_counts[batch] = deferred_count


class SegmentPlan(NamedTuple):
    """The part of an UpdatePlan from one segment to the end of its shard."""

    table: Rows
    accumulators: np.ndarray
    partial_sums: Rows
    accumulator_scale: np.float32
    learning_rate: np.float32
    entry_count: int  # per segment
    rows: np.ndarray
    input_sums: np.ndarray
    output_sums: np.ndarray


@inline
def slice_plan(plan: UpdatePlan, batch: int, segments: range) -> SegmentPlan:
    """Return the part of `plan` for `segments` of `batch`."""
    entries = slice(segments.start * plan.entry_count, segments.stop * plan.entry_count)
    return SegmentPlan(
        plan.table, plan.accumulators, plan.partial_sums, plan.accumulator_scale,
        plan.learning_rates[batch], plan.entry_count,
        plan.rows[batch][entries],
        plan.input_sums[batch][entries], plan.output_sums[batch][entries],
    )  # fmt: skip


@inline
def prefetch_next_segment(plan: SegmentPlan, first_entry: int, step: int, tile: int) -> None:
    """Prefetch `tile` of the rows of the next segment's entries `first_entry::step`.

    Calls must be spread over the current segment's work, since few loads can be pending at once.
    """
    entry, stop = plan.entry_count + first_entry, min(2 * plan.entry_count, len(plan.rows))
    while entry < stop:
        simd.prefetch(plan.table, (plan.rows[np.uint64(entry)], tile))
        entry += step


@inline
def _prefetch_updates(plan: SegmentPlan, entry: int) -> None:
    """Prefetch the accumulator and partial sum of a later entry, and a later part of `plan`."""
    index = np.uint64(min(entry + _PREFETCH_DISTANCE, len(plan.rows) - 1))
    simd.prefetch(simd.view_as_rows(plan.accumulators), plan.rows[index] // LANES)
    simd.prefetch(plan.partial_sums, max(plan.input_sums[index], plan.output_sums[index]))
    if entry % LANES == 0:
        for array in plan.rows, plan.input_sums, plan.output_sums:
            simd.prefetch(simd.view_as_rows(array), (entry + 2 * plan.entry_count) // LANES)


@inline
def add_gradient(plan: SegmentPlan, entry: int, gradient: Rows) -> None:
    """Sum or apply `gradient[0]`, which it overwrites. Pass all entries of a segment, in order.

    This may change the row of `entry`, so a kernel must first finish reading the segment's rows.
    """
    _prefetch_updates(plan, entry)
    index, sums = np.uint64(entry), plan.partial_sums
    row, input_sum, output_sum = plan.rows[index], plan.input_sums[index], plan.output_sums[index]
    if row == EMPTY:
        return
    if output_sum == 0:
        _update_row(plan, row, gradient, slice_from(sums, input_sum))
    else:
        for tile in iter_tiles(sums):
            sums[output_sum, tile] = sums[input_sum, tile] + gradient[0, tile]


@subroutine
def apply_deferred_updates(batch_plan: UpdatePlan, batch: int, shard: int) -> None:
    """Update the deferred rows of `batch` that are assigned to `shard`.

    Each row has two or more consecutive entries. The first holds the sum, and the last applies it.
    """
    plan = slice_plan(batch_plan, batch, range(batch_plan.segment_count))
    rows, output_sums, sums = plan.rows, plan.output_sums, plan.partial_sums
    entries = batch_plan.deferred[batch, : batch_plan.deferred_counts[batch]]
    start = _find_row_boundary(rows, entries, shard * len(entries) // batch_plan.shard_count)
    stop = _find_row_boundary(rows, entries, (shard + 1) * len(entries) // batch_plan.shard_count)
    head_index = start
    for i in range(start + 1, stop):
        head, entry = entries[head_index], entries[i]
        upcoming_entry = entries[min(i + _PREFETCH_DISTANCE, stop - 1)]
        simd.prefetch(sums, output_sums[upcoming_entry])
        simd.prefetch(plan.table, rows[upcoming_entry])
        total, addend = slice_from(sums, output_sums[head]), slice_from(sums, output_sums[entry])
        if rows[entry] != rows[head]:
            head_index = i
        elif i + 1 < stop and rows[entries[i + 1]] == rows[entry]:
            for tile in iter_tiles(sums):
                total[0, tile] += addend[0, tile]
        else:
            _update_row(plan, rows[entry], total, addend)


@inline
def _update_row(plan: SegmentPlan, row: int, gradient: Rows, addend: Rows) -> None:
    """Add `addend[0]` to `gradient[0]`, and take an AdaGrad step on `row` with that sum."""
    squares = simd.make_zero_tile(gradient)
    for tile in iter_tiles(gradient):
        gradient[0, tile] = total = gradient[0, tile] + addend[0, tile]
        squares += total * total
    plan.accumulators[np.uint32(row)] += reduce_sum(squares) * plan.accumulator_scale
    step_size = plan.learning_rate / np.sqrt(plan.accumulators[np.uint32(row)])
    for tile in iter_tiles(gradient):
        plan.table[row, tile] -= step_size * gradient[0, tile]


@inline
def _find_row_boundary(rows: np.ndarray, entries: np.ndarray, index: int) -> int:
    while 0 < index < len(entries) and rows[entries[index]] == rows[entries[index - 1]]:
        index += 1
    return index
