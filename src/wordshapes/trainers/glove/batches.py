"""GloVe in torch, trained on mini-batches of cells."""

import math
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from wordshapes.compute import torch_runtime
from wordshapes.compute.torch_runtime import copy_to_device, explain_out_of_memory
from wordshapes.trainers.glove.objective import compute_loss
from wordshapes.training.torch_steps import DeviceState, apply_adagrad
from wordshapes.training.trainer import EpochChunk

_MIN_BATCH_COUNT = 128
_MAX_BATCH_SIZE = 1 << 17  # cells
_MIN_CELLS_TO_COMPILE = 1e9  # A GPU trains on fewer in less time than torch.compile takes.


class GloveBatches:
    """Trains `state` on batches of `cells`, with torch on `device`."""

    def __init__(
        self, cells: np.ndarray, state: dict[str, np.ndarray], dim: int, epochs: int, device: str
    ) -> None:
        self.state, self.device = DeviceState(state, device), torch.device(device)
        step = partial(run_step, self.state.tensors, dim)
        should_compile = self.device.type == "cuda" and epochs * len(cells) > _MIN_CELLS_TO_COMPILE
        compiled_step = torch_runtime.compile_step(step) if should_compile else step
        self.step = torch_runtime.capture_cuda_graph(compiled_step)
        min_count = min(_MIN_BATCH_COUNT, len(cells))
        self.batch_count = max(min_count, math.ceil(len(cells) / _MAX_BATCH_SIZE))
        self.cells = torch.from_numpy(cells.view(np.int32)).view(-1, 4)
        # Cells that exceed the budget stay on the host, and are copied one batch at a time.
        if cells.nbytes <= torch_runtime.get_device_memory_budget(device):
            with explain_out_of_memory("Stop the other programs that use it, or use the CPU."):
                self.cells = self.cells.to(device)
        # Strided indices spread each batch over all the blocks.
        self.indices = torch.arange(0, len(cells), self.batch_count, device=self.cells.device)

    def run_steps(self, batch_indices: Iterable[int]) -> Iterator[EpochChunk]:
        """Train on each of `batch_indices`, and yield its totals."""
        with self.state.synchronize():
            for batch in batch_indices:
                # Indices wrap around, so that every batch has the same shape.
                cells = self.cells[(self.indices + batch) % len(self.cells)]
                loss, example_count = self.step(copy_to_device(cells, self.device))
                yield EpochChunk(loss, example_count, 1 / self.batch_count)


def run_step(state: dict[str, Tensor], dim: int, cells: Tensor) -> tuple[Tensor, Tensor]:
    """Update `state` from `cells` (CELL_DTYPE as 4 int32s), and return the loss and example count.

    A cell gives the two examples (a, b) and (b, a), or one example if it is on the diagonal.
    """
    a, b = cells[:, :2].long().unbind(1)
    log_counts, weights = cells.view(torch.float32)[:, 2:].unbind(1)
    rows = torch.stack([torch.cat([a, b]), torch.cat([b, a]) + len(state["vectors"]) // 2])
    log_counts, weights = log_counts.repeat(2), torch.cat([weights, weights * (a != b)])
    gradients, loss = torch.func.grad_and_value(compute_loss, argnums=(0, 1))(
        state["vectors"][rows], state["biases"][rows], log_counts, weights
    )
    for name, gradient, divisor in zip(("vectors", "biases"), gradients, (dim, 1), strict=True):
        table, accumulators = state[name], state[f"{name}_accumulator"]
        apply_adagrad(table, accumulators, divisor, rows.flatten(), gradient.flatten(0, 1), 1)
    return loss, len(a) + (a != b).sum()
