"""Runs a stage's tasks on Dask workers, which share this machine's file system."""

import mmap
import os
import pickle
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np

from wordshapes.core.errors import UserError, import_extra, log_message
from wordshapes.storage.checkpoints import get_checkpoint_root
from wordshapes.storage.digests import compute_source_digest

CONNECT_TIMEOUT_SECONDS = 5
# Computed on import, since a worker keeps running the code that it first loaded.
_SOURCE_DIGEST = compute_source_digest()
_load_lock = threading.Lock()


@contextmanager
def connect_to_cluster(
    address: str, function: Callable[[Any], Any]
) -> Iterator[tuple[Any, Callable[[], int]]]:
    """Yield `submit(pickled_task)` for `function` at `address`, and a thread count getter."""
    distributed = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except OSError, ValueError:
        raise UserError(
            f"no Dask scheduler answers at {address!r}. Start one, or unset WORDSHAPES_CLUSTER."
        ) from None

    # `function` may be large, so it is written once, and each worker reads it once.
    get_checkpoint_root().mkdir(parents=True, exist_ok=True)
    with client, NamedTemporaryFile(dir=get_checkpoint_root().absolute(), suffix=".work") as file:
        _ByPathPickler(file).dump(function)
        file.flush()
        os.fsync(file.fileno())  # Over NFS, a worker could otherwise read a partial file.
        if not client.nthreads():
            log_message(f"Waiting for a worker to join {address}.")
        submit = partial(
            client.get_executor(pure=False).submit, _run_task, _SOURCE_DIGEST, file.name
        )
        try:
            yield submit, lambda: sum(client.nthreads().values())
        except CancelledError, distributed.comm.CommClosedError:
            raise UserError(
                f"the scheduler at {address} disconnected. Run the stage again."
            ) from None
        except distributed.KilledWorker:
            raise UserError("one task killed several workers. Give them more memory.") from None


class _ByPathPickler(pickle.Pickler):
    """Pickles absolute paths, and memory maps by file name, for a worker in another directory."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Path):
            return Path, (str(value.absolute()),)
        if isinstance(value, np.memmap) and isinstance(value.base, mmap.mmap):  # Not a slice.
            value.flush()
            return np.memmap, (str(value.filename), value.dtype, value.mode.replace("w", "r"))
        return NotImplemented


def _run_task(source_digest: str, function_path: str, task: bytes) -> bytes:
    if source_digest != _SOURCE_DIGEST:
        raise UserError(
            "a Dask worker runs other code than this study's. "
            "Start the workers again, in the study's directory and environment."
        )
    # Nested tasks run locally. Otherwise the workers could deadlock.
    os.environ.pop("WORDSHAPES_CLUSTER", None)
    with _load_lock:
        function = _load_function(function_path)
    return pickle.dumps(function(pickle.loads(task)))


@lru_cache(maxsize=1)
def _load_function(function_path: str) -> Callable[[Any], Any]:
    if not Path(function_path).exists():
        raise UserError(
            f"a Dask worker cannot see {function_path}. Put the study on a shared disk."
        )
    return pickle.loads(Path(function_path).read_bytes())
