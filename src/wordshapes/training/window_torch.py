"""One training step of a window model in torch, from the model's objective."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from wordshapes.compute import torch_runtime
from wordshapes.training.torch_steps import DeviceState, apply_adagrad, apply_adam
from wordshapes.training.windows import EMPTY, SEGMENT_SIZE, Batch, Layout

_SHARD_SEGMENTS = 32  # Constant, so that results on a CPU do not depend on the thread count.


class Windows(NamedTuple):
    """The table rows of a batch, arranged by center."""

    context: Tensor  # (segments, SEGMENT_SIZE, 2 * window + 1, width)
    centers: Tensor  # (segments, SEGMENT_SIZE, width)
    negatives: Tensor  # (segments, SEGMENT_SIZE, negatives, width)
    context_mask: Tensor  # (segments, SEGMENT_SIZE, 2 * window + 1), all false for an EMPTY center


Totals = tuple[Tensor, Tensor]  # the total loss, and the example count
Objective = Callable[[Windows], Totals]


def build_windows(embeddings: Tensor, batch: Batch, layout: Layout) -> Windows:
    """Arrange `embeddings` (segments, entries, width), the table rows of `batch`, by center."""
    span = 2 * layout.window + 1
    sizes = [layout.center_offset, SEGMENT_SIZE, layout.entry_count - layout.negative_offset]
    context, centers, negatives = embeddings.split(sizes, dim=1)
    has_context, has_center, _ = (batch.rows != EMPTY).split(sizes, dim=1)

    entries = torch.arange(layout.center_offset, device=embeddings.device).unfold(0, span, 1)
    is_in_span = (batch.spans[..., :1] <= entries) & (entries < batch.spans[..., 1:])
    is_neighbor = is_in_span & (entries != entries[:, layout.window, None])
    context_mask = is_neighbor & has_context[:, entries] & has_center[..., None]
    negatives = negatives.unflatten(1, (layout.group_count, layout.negative_count))
    group_size = math.ceil(SEGMENT_SIZE / layout.group_count)
    negatives = negatives.repeat(1, group_size, 1, 1)[:, :SEGMENT_SIZE]
    return Windows(_unfold_context(context, span), centers, negatives, context_mask)


def _unfold_context(context: Tensor, span: int) -> Tensor:
    """Map (segments, entries, width) to sliding windows (segments, SEGMENT_SIZE, span, width)."""
    if not torch.compiler.is_compiling():
        return context.unfold(1, span, 1).transpose(2, 3)
    # Compiled, `unfold` sums its gradient in nondeterministic order. Instead, repeat the entries
    # and reshape them into rows that are one entry longer, so that row i starts at entry i.
    repeated_context = pad(context.repeat(1, SEGMENT_SIZE, 1), (0, 0, 0, SEGMENT_SIZE))
    return repeated_context.unflatten(1, (SEGMENT_SIZE, -1))[:, :, :span]


class TorchWindowStep:
    """Call it with a batch and a learning rate to update `state` and get the batch's Totals."""

    def __init__(
        self,
        state: DeviceState,
        layout: Layout,
        objective: Objective,
        accumulator_divisor: int,
        should_compile: bool = False,
    ) -> None:
        self.state, self.layout, self.objective = state, layout, objective
        self.accumulator_divisor, self.table = accumulator_divisor, state.tensors["table"]
        step = torch_runtime.compile_step(self.run_step) if should_compile else self.run_step
        self._captured_step = torch_runtime.capture_cuda_graph(step)

    def __call__(self, batch: Batch, learning_rate: float) -> Totals:
        return self._captured_step(*self.copy_batch(batch), self.table.new_full((), learning_rate))

    def copy_batch(self, batch: Batch) -> Batch:
        """Return `batch` as tensors on the table's device."""
        tensors, device = map(torch.as_tensor, batch), self.table.device
        return Batch(*(torch_runtime.copy_to_device(tensor, device) for tensor in tensors))

    def compute_loss(self, batch: Batch) -> Totals:
        """Return the Totals of `batch`, without updating the weights."""
        batch = self.copy_batch(batch)
        return self._evaluate_objective(self.table[batch.rows], batch)

    def run_step(self, rows: Tensor, spans: Tensor, learning_rate: Tensor) -> Totals:
        """Update the table at `learning_rate` from the batch of `rows` and `spans`."""
        batch, state, table = Batch(rows.long(), spans), self.state.tensors, self.table
        if table.is_cpu and len(rows) > _SHARD_SEGMENTS:
            gradients, totals = self._compute_gradients_in_shards(batch)
        else:
            gradients, totals = self._compute_gradients(batch)
        update = batch.rows.flatten() % len(table), gradients.flatten(0, 1), learning_rate
        if "moments" in state:
            apply_adam(table, state["moments"], state["step_count"], *update)
        else:
            apply_adagrad(table, state["accumulators"], self.accumulator_divisor, *update)
        return totals

    def _evaluate_objective(self, embeddings: Tensor, batch: Batch) -> Totals:
        return self.objective(build_windows(embeddings, batch, self.layout))

    def _compute_gradients(self, batch: Batch) -> tuple[Tensor, Totals]:
        differentiate = torch.func.grad_and_value(self._evaluate_objective, has_aux=True)
        return differentiate(self.table[batch.rows], batch)

    def _compute_gradients_in_shards(self, batch: Batch) -> tuple[Tensor, Totals]:
        shards = map(Batch, *(tensor.split(_SHARD_SEGMENTS) for tensor in batch), strict=True)
        results = torch_runtime.map_parallel(self._compute_gradients, shards)
        gradients, totals = zip(*results, strict=True)
        loss, example_count = (torch.stack(values).sum() for values in zip(*totals, strict=True))
        return torch.cat(gradients), (loss, example_count)
