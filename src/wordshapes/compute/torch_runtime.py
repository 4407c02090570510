"""How torch uses the hardware: precision, threads, GPU memory and kernel launches."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from wordshapes.compute import resources
from wordshapes.compute.parallel import map_threads, map_workers
from wordshapes.core.errors import UserError, log_message

# cuBLAS reads this once, and is deterministic only with it.
os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
if hasattr(os, "register_at_fork"):  # A forked process would wait for threads that it lacks.
    os.register_at_fork(after_in_child=partial(torch.set_num_threads, 1))

_is_compiler_available = True


def select_precision(device: str, requested_precision: str = "auto") -> torch.dtype:
    """Return `requested_precision`. `auto` is bfloat16 only if `device` supports it natively."""
    if requested_precision != "auto":
        return getattr(torch, requested_precision)
    match torch.device(device).type:
        case "cuda":
            is_native = torch.cuda.is_bf16_supported(including_emulation=False)
        case "cpu":
            is_native = torch.cpu.get_capabilities().get("avx512_bf16", False)
        case _:
            is_native = False
    return torch.bfloat16 if is_native else torch.float32


def get_precision_name(precision: torch.dtype) -> str:
    """Return the name of `precision` as settings spell it, such as `float32`."""
    return str(precision).removeprefix("torch.")


@contextmanager
def limit_torch_threads() -> Iterator[None]:
    """Limit torch to one thread, since a product's rounding depends on the thread count."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)


def map_parallel[Task, Result](
    function: Callable[[Task], Result], tasks: Iterable[Task], *, cluster: bool = False
) -> Iterator[Result]:
    """Yield `function(task)` for each of `tasks`, without gradients, one task for each core.

    No result then depends on the thread count. A GPU runs one task at a time. With `cluster`, the
    tasks may run on WORDSHAPES_CLUSTER.
    """
    map_locally: Any = map_threads if resources.select_device() == "cpu" else map
    run_task = partial(_run_single_threaded, function)
    with limit_torch_threads():
        yield from (
            map_workers(run_task, tasks, map_locally) if cluster else map_locally(run_task, tasks)
        )


def _run_single_threaded[Task, Result](function: Callable[[Task], Result], task: Task) -> Result:
    torch.set_num_threads(1)
    with torch.no_grad():
        return function(task)


@contextmanager
def explain_out_of_memory(hint: str) -> Iterator[None]:
    """Convert a device's out-of-memory error to a UserError with `hint`."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise UserError(f"the device is out of memory. {hint}") from None


def get_device_memory_budget(device: str) -> int:
    """Return one third of `device`'s total memory in bytes. Free memory would vary between runs."""
    is_cuda = torch.device(device).type == "cuda"
    return torch.cuda.get_device_properties(device).total_memory // 3 if is_cuda else 0


def copy_to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Return `tensor` on `device`. A copy from pinned memory does not wait for earlier kernels."""
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def capture_cuda_graph[Result](step: Callable[..., Result]) -> Callable[..., Result]:
    """Return `step` as a CUDA graph on a GPU, so that one launch runs all its kernels.

    Every call must pass tensors of the same shapes, and overwrites the previous call's result.
    """
    capture: list[Any] = []

    def run_step(*inputs: Tensor) -> Result:
        if not inputs[0].is_cuda:
            return step(*inputs)
        if capture:
            graph, static_inputs, result = capture
            for static_input, tensor in zip(static_inputs, inputs, strict=True):
                static_input.copy_(tensor)
            graph.replay()
            return result
        graph, static_inputs = torch.cuda.CUDAGraph(), [tensor.clone() for tensor in inputs]
        result = step(
            *static_inputs
        )  # This loads the kernels, which may not happen during capture.
        with torch.cuda.graph(graph, stream=torch.cuda.Stream(inputs[0].device)):
            capture.extend([graph, static_inputs, step(*static_inputs)])  # Capture runs no kernel.
        return result

    return run_step


def compile_step[Result](step: Callable[..., Result]) -> Callable[..., Result]:
    """Return `step` with fused operations, or unchanged if torch.compile fails."""
    # Otherwise the autotuner picks a reduction order by timing, which varies between runs.
    fused_step = torch.compile(step, dynamic=False, options={"deterministic": True})

    def run_step(*inputs: Any) -> Result:
        global _is_compiler_available
        try:
            return (fused_step if _is_compiler_available else step)(*inputs)
        except torch._dynamo.exc.TorchDynamoException as error:  # Raised before the step runs.
            _is_compiler_available, reason = False, str(error).strip().splitlines()[0]
            log_message(
                f"Training with slower, uncompiled steps, since torch.compile failed: {reason}"
            )
            return step(*inputs)

    return run_step
