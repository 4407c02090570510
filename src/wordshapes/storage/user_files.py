"""Writes to paths that the user chose, without overwriting a different file by default."""

import filecmp
import re
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from wordshapes.core.errors import UserError
from wordshapes.storage.files import write_file_atomically


def write_user_files(files: Mapping[Path, Iterable[bytes]], force: bool = False) -> None:
    """Write all `files` or none. Replace other content only with `force`.

    A symbolic link is followed, and a pipe or a device is written to directly.
    """
    with ExitStack() as pending_writes:
        for path, content in files.items():
            if _is_stream(path):
                with path.open("ab") as stream:
                    stream.writelines(content)
                continue
            target = path.resolve()
            if target.exists() and not target.is_file():
                raise UserError(f"{path} is not a plain file. Name a file to write.")
            temporary_path = pending_writes.enter_context(write_file_atomically(target))
            with temporary_path.open("wb") as file:
                file.writelines(content)
            is_protected = not force and target.exists() and target.stat().st_size
            if is_protected and not filecmp.cmp(target, temporary_path, shallow=False):
                raise UserError(
                    f"{path} exists. Choose another name, or pass --force to replace it."
                )


def _is_stream(path: Path) -> bool:
    # Standard output may be redirected to a regular file, which the shell holds open.
    is_descriptor = re.fullmatch(r"/dev/(stdout|stderr|fd/\d+)", str(path))
    return bool(is_descriptor) or path.is_fifo() or path.is_char_device()
