"""Decorators that compile and cache Numba kernels, and the kernels' thread count."""

import hashlib
import inspect
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from pathlib import Path
from typing import Any

import numba
from numba.core import compiler, serialize
from numba.core.caching import NullCache
from numba.core.runtime import rtsys
from platformdirs import user_cache_path

from wordshapes.compute import resources
from wordshapes.storage.digests import compute_digest, compute_source_digest
from wordshapes.storage.files import write_file_atomically

_compile: Any = partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True)
# Numba's workqueue layer, the usual one on macOS, aborts if two threads enter it at once.
_parallel_lock = threading.Lock()
# A compiled kernel embeds constants and subroutines from other modules, as of import time.
_SOURCE_DIGEST = compute_source_digest()


class KernelCache(NullCache):
    """Stores each compiled signature in one file, named by a hash of its dependencies.

    Numba's cache does not detect an edit to a subroutine in another file. Its index has no
    lock, so two processes that compile different signatures can overwrite each other's entry.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.source_digest = compute_digest([Path(inspect.getfile(function))], _SOURCE_DIGEST)

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # `context.refresh()` would also import the whole compiler.
        with suppress(OSError):
            content = self._get_path(signature, context.codegen()).read_bytes()
            checksum, payload = content[:32], content[32:]
            if checksum == hashlib.sha256(payload).digest():
                return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # Their addresses are valid only in this process.
            return
        path, payload = self._get_path(signature, result.codegen), serialize.dumps(result._reduce())
        with suppress(OSError), write_file_atomically(path) as temp_path:
            temp_path.write_bytes(hashlib.sha256(payload).digest() + payload)

    def _get_path(self, signature: Any, codegen: Any) -> Path:
        closure = [_make_cache_key(cell.cell_contents) for cell in self.function.__closure__ or ()]
        types = [(repr(argument), str(argument)) for argument in signature]
        platform = codegen.magic_tuple(), numba.__version__, sys.version
        key = _make_cache_key(self.function), closure, types, platform
        file_name = hashlib.sha256(repr(key).encode()).hexdigest()
        return user_cache_path("wordshapes") / "kernels" / self.source_digest / file_name


def _make_cache_key(value: Any) -> Any:
    """Replace a function by its qualified name, since its repr contains a memory address."""
    return f"{value.__module__}.{value.__qualname__}" if hasattr(value, "__qualname__") else value


def _compile_cached(function: Callable[..., Any], **options: Any) -> Any:
    dispatcher = _compile(function, **options)
    dispatcher._cache = KernelCache(function)
    return dispatcher


def parallel_kernel(function: Callable[..., Any]) -> Any:
    """Compile `function`, which has `prange` loops, to be called from Python."""
    dispatcher = _compile_cached(function, parallel=True)

    @wraps(function)
    def call_kernel(*arguments: Any) -> Any:
        with _parallel_lock:
            return dispatcher(*arguments)

    return call_kernel


kernel: Any = partial(_compile_cached, nogil=True)
# For functions that only kernels call. They must not allocate: reference counting is disabled.
subroutine: Any = partial(_compile, no_cpython_wrapper=True, _nrt=False)
inline: Any = partial(subroutine, forceinline=True)


def configure_threads() -> int:
    """Set Numba's thread count, and return the number of shards to split work into."""
    shard_count = resources.get_thread_count()
    max_threads = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    numba.set_num_threads(min(shard_count, max_threads))
    return shard_count
