"""Working arrays that spill to disk when they exceed the memory budget."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile

import numpy as np

from wordshapes.compute import resources


def allocate_array(length: int, dtype: np.dtype, temporary_directory: Path | None) -> np.ndarray:
    """Return `length` uninitialized items of `dtype`, in memory or in `temporary_directory`."""
    if length * dtype.itemsize <= resources.get_memory_budget():
        return np.empty(length, dtype)
    with map_temporary_array(
        length, dtype, temporary_directory
    ) as array:  # The map outlives the file.
        return np.asarray(array)


@contextmanager
def map_temporary_array(
    length: int, dtype: np.dtype, temporary_directory: Path | None
) -> Iterator[np.ndarray]:
    """Yield `length` items of `dtype`, memory-mapped from a file in `temporary_directory`."""
    with NamedTemporaryFile(dir=temporary_directory) as file:
        # A write to a mapped file on a full disk would kill the process with SIGBUS.
        resources.check_disk(Path(file.name).parent, length * dtype.itemsize, "Free some space.")
        yield np.memmap(file, dtype, "w+", shape=length)


def concatenate_arrays(
    parts: Iterator[np.ndarray], dtype: np.dtype, temporary_directory: Path | None
) -> np.ndarray:
    """Return `parts` as one array. Each part is freed once copied, so none is in memory twice."""
    pending_parts: deque[np.ndarray] = deque()
    length = 0
    for part in parts:
        pending_parts.append(part)
        length += len(part)
        if length * dtype.itemsize > resources.get_memory_budget():
            with TemporaryFile(dir=temporary_directory) as file:
                file.writelines(pending_parts.popleft().data for _ in range(len(pending_parts)))
                file.writelines(remaining_part.data for remaining_part in parts)
                file.flush()
                return np.asarray(np.memmap(file, dtype, "r+"))
    result, start = np.empty(length, dtype), 0
    while pending_parts:
        part = pending_parts.popleft()
        result[start : start + len(part)] = part
        start += len(part)
    return result
