"""Detects a fork after Polars or Numba started threads, which would deadlock the child.

Training uses Polars before Numba, so checking for Polars' threads covers both.
"""

import os
from contextlib import suppress
from pathlib import Path

from wordshapes.core.errors import UserError

_polars_pid: int | None = None  # The process that started Polars' thread pool.


def _record_polars_pid() -> None:
    global _polars_pid
    for thread in Path("/proc/self/task").glob("*"):
        with suppress(OSError):  # The thread has exited.
            if (thread / "comm").read_bytes() == b"polars-0\n":
                _polars_pid = _polars_pid or os.getpid()


def check_not_forked() -> None:
    """Raise UserError if this process was forked after its parent started Polars' threads."""
    if _polars_pid not in (None, os.getpid()):
        raise UserError(
            "this process was forked after its parent had trained a model or used Polars, so it "
            'would hang. Make the pool with `multiprocessing.get_context("spawn").Pool()`.'
        )


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(before=_record_polars_pid)
