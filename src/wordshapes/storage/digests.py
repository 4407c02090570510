"""Hashes of files, of their metadata and of the source."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from wordshapes.core.extensions import PACKAGE_DIRECTORY, get_extension_paths
from wordshapes.storage.files import list_files


def compute_digest(sources: Iterable[Path], salt: str = "") -> str:
    """Return a short hash of `salt` and of the files at or under `sources`."""
    hasher = hashlib.sha256(salt.encode())
    for source in sources:
        for path in list_files(source):
            with path.open("rb") as file:
                hasher.update(hashlib.file_digest(file, "sha256").digest())
    return hasher.hexdigest()[:16]


def compute_stat_digest(sources: Iterable[Path]) -> str:
    """Return a hash of the path, inode, size and mtime of each file in `sources`, as DVC uses."""
    stats = ((file, file.stat()) for source in sources for file in list_files(source))
    summary = [(str(file), stat.st_ino, stat.st_size, stat.st_mtime_ns) for file, stat in stats]
    return hashlib.sha256(ascii(summary).encode()).hexdigest()


def compute_source_digest() -> str:
    """Return a hash of the modules of this package, and of the current study's extensions."""
    roots = PACKAGE_DIRECTORY, *map(Path, get_extension_paths("wordshapes"))
    modules = (module for root in roots for module in sorted(root.rglob("*.py")))
    return compute_digest(module for module in modules if "_template" not in module.parts)
