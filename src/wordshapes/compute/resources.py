"""Threads, memory, disk and device. Environment variables set them, so no stage reruns."""

import math
import os
import shutil
import warnings
from pathlib import Path

from wordshapes.core.errors import UserError, log_message

# A waiting OpenMP thread spins briefly and then sleeps. The default, a long spin, starves
# the thread that it waits for whenever another process is on the cores.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")

_DEFAULT_GPU = "cuda"
_is_gpu_rejected = False


def get_thread_count() -> int:
    """Return WORDSHAPES_THREADS, or the number of cores that this process may use."""
    value = os.environ.get("WORDSHAPES_THREADS")
    if not value:
        return os.process_cpu_count() or 1
    if not value.isdecimal() or int(value) < 1:
        raise UserError(f"WORDSHAPES_THREADS should be a positive integer, not {value!r}.")
    return int(value)


def get_memory_budget() -> int:
    """Return WORDSHAPES_MEMORY in bytes: the size above which a working array spills to disk."""
    value = os.environ.get("WORDSHAPES_MEMORY") or "1.5"
    if not value.replace(".", "", 1).isdecimal():
        raise UserError(f"WORDSHAPES_MEMORY should be a number of gigabytes, not {value!r}.")
    return int(float(value) * 1e9)


def check_memory(required_bytes: int, hint: str) -> None:
    """Raise UserError with `hint` if the machine has less than `required_bytes` of memory."""
    import psutil

    if required_bytes > (total_bytes := psutil.virtual_memory().total):
        raise UserError(
            f"this needs {required_bytes / 1e9:.1f} GB of memory, and the machine has "
            f"{total_bytes / 1e9:.1f} GB. {hint}"
        )


def check_disk(directory: Path, required_bytes: int, hint: str) -> None:
    """Raise UserError with `hint` if `directory` has less than `required_bytes` free."""
    if required_bytes > (free_bytes := shutil.disk_usage(directory).free):
        raise UserError(
            f"this needs {required_bytes / 1e9:.1f} GB of disk, and {directory} has "
            f"{free_bytes / 1e9:.1f} GB free. {hint}"
        )


def select_device(gpu_speed: float = math.inf) -> str:
    """Return WORDSHAPES_DEVICE, or a working GPU, or `cpu`. Import torch only for a GPU.

    `gpu_speed` is the number of CPU cores that are as fast as a GPU for the caller's job.
    """
    is_gpu_faster = gpu_speed > (os.process_cpu_count() or 1)
    has_gpu = is_gpu_faster and not _is_gpu_rejected and shutil.which("nvidia-smi")
    name = os.environ.get("WORDSHAPES_DEVICE") or (_DEFAULT_GPU if has_gpu else "cpu")
    if name != "cpu" and (reason := _find_device_error(name)):
        reject_device(reason)
        return "cpu"
    return name


def reject_device(reason: str) -> None:
    """Fall back to the CPU and log `reason`, or raise if WORDSHAPES_DEVICE names the device."""
    global _is_gpu_rejected
    if name := os.environ.get("WORDSHAPES_DEVICE"):
        raise UserError(f"WORDSHAPES_DEVICE is {name!r}, which torch cannot use: {reason}")
    log_message(f"Using the CPU, since torch cannot use this machine's GPU: {reason}")
    _is_gpu_rejected = True


def _find_device_error(device: str) -> str | None:
    """Run a kernel, since torch also lists a GPU that is too old for its build."""
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        return str(error).splitlines()[0]
    return None
