"""Optimizer steps in torch, for any device. They have static shapes and never read back a value."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from wordshapes.compute.torch_runtime import explain_out_of_memory, limit_torch_threads

_MEMORY_HINT = "Lower `dim` or `batch_size`, or set the corpus's `vocab.max_size`."
_FIXED_POINT_SCALE = 2.0**30  # Sums of up to 2 ** 23 are then exact in float64.


class DeviceState:
    """A trainer's arrays as tensors at fixed addresses. On "cpu" they share the arrays' memory."""

    def __init__(self, arrays: dict[str, np.ndarray], device: str) -> None:
        self._host_tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
        with explain_out_of_memory(_MEMORY_HINT):
            self.tensors = {name: tensor.to(device) for name, tensor in self._host_tensors.items()}

    @contextmanager
    def synchronize(self) -> Iterator[None]:
        """Copy the arrays to the device on entry, and back to the host on exit."""
        with limit_torch_threads(), explain_out_of_memory(_MEMORY_HINT):
            for name, host_tensor in self._host_tensors.items():
                self.tensors[name].copy_(host_tensor)
            yield
            for name, host_tensor in self._host_tensors.items():
                host_tensor.copy_(self.tensors[name])


def sum_by_row(rows: Tensor, gradients: Tensor, row_count: int) -> Tensor:
    """Return `gradients` with each row's sum in one of its entries, and zeros in the others.

    `rows` (entries,) indexes a table of `row_count` rows. Adding the result (entries, width) to the
    table is deterministic, and needs no temporary array of the table's size.
    """
    entry_by_row = rows.new_empty(row_count)
    entry_by_row[rows] = torch.arange(len(rows), device=rows.device)
    if gradients.is_cuda:
        return scatter_add_exactly(entry_by_row[rows], gradients)
    return torch.zeros_like(gradients).index_add_(0, entry_by_row[rows], gradients)


def scatter_add_exactly(indices: Tensor, values: Tensor) -> Tensor:
    """Sum `values` by `indices` in fixed point, so that the GPU's order of additions is irrelevant.

    torch's deterministic mode sorts instead, and then adds a frequent word's entries serially.
    """
    integers = (values * _FIXED_POINT_SCALE).round().double()
    return torch.zeros_like(integers).index_add_(0, indices, integers).float() / _FIXED_POINT_SCALE


def apply_adagrad(
    table: Tensor,  # (table rows, width)
    accumulators: Tensor,  # (table rows,)
    divisor: int,  # of a gradient's squared norm
    rows: Tensor,  # (entries,)
    gradients: Tensor,  # (entries, width)
    learning_rate: Tensor | float,
) -> None:
    """Take one AdaGrad step on `rows` of `table`, in place."""
    gradients = sum_by_row(rows, gradients, len(table))
    accumulators.index_add_(0, rows, gradients.square().sum(-1) / divisor)
    table.index_add_(0, rows, -learning_rate * accumulators[rows].rsqrt()[:, None] * gradients)


def apply_adam(
    table: Tensor,  # (table rows, width)
    moments: Tensor,  # (2, table rows, width)
    step_count: Tensor,  # (1,)
    rows: Tensor,  # (entries,)
    gradients: Tensor,  # (entries, width)
    learning_rate: Tensor,
) -> None:
    """Take one dense Adam step on `table`, in place. Momentum also changes rows outside `rows`."""
    gradient = torch.zeros_like(table).index_add_(0, rows, sum_by_row(rows, gradients, len(table)))
    adam(
        [table], [gradient], [moments[0]], [moments[1]], [], [step_count[0]],
        fused=True, amsgrad=False, beta1=0.9, beta2=0.999, lr=learning_rate, weight_decay=0,
        eps=1e-8, maximize=False, capturable=table.is_cuda,
    )  # fmt: skip
