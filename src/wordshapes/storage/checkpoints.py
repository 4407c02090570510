"""Directories for a long stage's checkpoints, outside the outputs that DVC deletes."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from wordshapes.storage.digests import compute_digest
from wordshapes.storage.files import remove_path


def get_checkpoint_root() -> Path:
    """Return WORDSHAPES_CHECKPOINTS, or .checkpoints."""
    return Path(os.environ.get("WORDSHAPES_CHECKPOINTS") or ".checkpoints")


@contextmanager
def open_checkpoint_directory(stage: str, identity: str, inputs: Iterable[Path]) -> Iterator[Path]:
    """Yield a directory for `stage` that persists after a crash and is deleted on success.

    Its name hashes `inputs` and `identity` (the settings and the code digest), so a changed stage
    never resumes from it.
    """
    directory = get_checkpoint_root() / f"{stage}.{compute_digest(inputs, identity)}"
    directory.mkdir(parents=True, exist_ok=True)
    yield directory
    remove_path(directory)
