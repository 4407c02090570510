"""Opens a plain file, a compressed file or the members of an archive as binary streams."""

import bz2
import errno
import gzip
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple

from wordshapes.core.errors import UserError, suggest_choice

Members = Iterator[tuple[str, IO[bytes]]]

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ARCHIVE_ERRORS = (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, lzma.LZMAError)
# `~$` starts the lock file of an open Office document.
_HIDDEN = re.compile(r"(^|/)(\.(?!/)|~\$|(__MACOSX|Thumbs\.db|desktop\.ini)(/|$))")


class InputFile(NamedTuple):
    path: Path  # ARCHIVE/MEMBER for a member of an archive
    stream: Any  # a decompressed binary stream that supports `peek`

    @property
    def extension(self) -> str:
        """The lowercase extension, ignoring a compression suffix: `csv` for `a.CSV.gz`."""
        return PurePath(strip_compression_suffix(self.path.name.lower())).suffix[1:]


def strip_compression_suffix(name: str) -> str:
    """Return the file name `name` without a final .gz, .bz2 or .xz."""
    return re.sub(r"(?i)\.(gz|bz2|xz)$", "", name)


def is_archive(name: str) -> bool:
    """Return whether `name` has a zip or tar extension."""
    return bool(re.search(r"\.(zip|tgz|tar|tar\.(gz|bz2|xz))$", name.lower()))


def is_hidden(name: str) -> bool:
    """Return whether the path `name` is, or is under, a hidden file or a system file."""
    return bool(_HIDDEN.search(name))


@contextmanager
def open_members(path: Path, name: str) -> Iterator[Members]:
    """Yield the name and stream of each regular file in an archive, or of the one file at `path`.

    `name` is used in messages, and its extension decides whether `path` is an archive.
    """
    try:
        if not is_archive(name):
            with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as stream:
                yield iter([(path.name, stream)])
        elif name.lower().endswith(".zip"):
            with zipfile.ZipFile(path) as archive:
                yield _iterate_zip(name, archive)
        else:
            with tarfile.open(path) as tar:
                yield _iterate_tar(tar)
    except (*_ARCHIVE_ERRORS, OSError) as error:
        # On corrupt data, bz2 raises an OSError with no errno, and zipfile seeks before offset 0.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        reason = str(error).splitlines()[0].rstrip(":")
        raise UserError(f"{name}: the archive is truncated or corrupt ({reason}).") from None


@contextmanager
def open_file(path: Path, member: str | None = None) -> Iterator[InputFile]:
    """Open `path`, or its `member` if it is an archive. The default member is the only one."""
    if is_archive(path.name):
        with open_members(path, str(path)) as members:
            names = [name for name, _ in members if not is_hidden(name)]
        if (member := member or (names[0] if len(names) == 1 else "")) not in names:
            hint = suggest_choice(member, names)
            raise UserError(f"{path}: unpack one file, or name it in an import's `member`. {hint}")
    with open_members(path, str(path)) as members:
        stream = next(stream for name, stream in members if member in (None, name))
        yield InputFile(path / member if member else path, stream)


def _iterate_zip(name: str, archive: zipfile.ZipFile) -> Members:
    for member in sorted(archive.infolist(), key=lambda member: member.filename.split("/")):
        if not member.is_dir():
            try:
                stream = archive.open(member)
            except RuntimeError:
                hint = "It has a password or an unsupported codec."
                raise UserError(f"{name}: unpack it first. {hint}") from None
            with stream:
                yield member.filename, stream


def _iterate_tar(tar: tarfile.TarFile) -> Members:
    for member in tar:
        if member.isfile() and (stream := tar.extractfile(member)):
            yield member.name.removeprefix("./"), stream
    # tarfile ignores truncation between members, and stops before a compressor's checksum.
    assert tar.fileobj
    if len(tar.fileobj.read(-1)) < tarfile.BLOCKSIZE:
        raise EOFError("no end marker")
