"""Atomic writes, directory listings and JSON files."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wordshapes.core.errors import UserError


@contextmanager
def _reserve_temporary_path(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    # The name is fixed, so that the next run removes what a killed process left.
    temporary_path = path.with_name(f".partial-{path.name}")
    remove_path(temporary_path)
    try:
        yield temporary_path
    finally:
        remove_path(temporary_path)


@contextmanager
def write_file_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, whose file replaces `path` on success."""
    with _reserve_temporary_path(path) as temporary_path:
        yield temporary_path
        temporary_path.replace(path)


@contextmanager
def write_directory_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary directory, whose files move to `path` on success. Other files stay."""
    with _reserve_temporary_path(path) as temporary_path:
        temporary_path.mkdir()
        yield temporary_path
        path.mkdir(exist_ok=True)
        for file in list_files(temporary_path):
            target = path / file.relative_to(temporary_path)
            target.parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)


def write_files(directory: Path, files: Mapping[Any, bytes]) -> None:
    """Write each of `files` atomically, at its path relative to `directory`."""
    for name, content in files.items():
        with write_file_atomically(Path(os.path.normpath(directory / name))) as temporary_path:
            temporary_path.write_bytes(content)


def list_files(path: Path) -> list[Path]:
    """Return the files at or under `path`, without bytecode and macOS metadata."""
    paths = [path]
    for directory, subdirectories, names in os.walk(path):
        subdirectories[:] = set(subdirectories) - {"__pycache__"}
        paths += (Path(directory, name) for name in names if name != ".DS_Store")
    return sorted(filter(Path.is_file, paths))


def remove_path(path: Path) -> None:
    """Delete the file, link or directory at `path`, if there is one."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_json(path: Path, value: Any, *, indent: int | None = 2) -> None:
    """Write `value` to `path` atomically, as UTF-8 JSON."""
    text = json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False)
    write_files(path.parent, {path.name: f"{text}\n".encode()})


def read_json(path: Path) -> Any:
    """Return the JSON value in `path`, or raise UserError if it does not parse."""
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is truncated or corrupt ({error}).") from None
