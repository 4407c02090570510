"""Decodes a user's file with its `encoding` setting. All text input goes through this module."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator

from wordshapes.core.errors import UserError
from wordshapes.readers.archives import InputFile, open_file

MAX_LINE_LENGTH = 100_000_000  # characters
# Each undecodable byte becomes NUL, which valid text never contains, to locate the error.
UNDECODABLE, MARK_ERRORS = "\0", "wordshapes.mark"
codecs.register_error(MARK_ERRORS, lambda e: (UNDECODABLE * (e.end - e.start), e.end))  # type: ignore[attr-defined]

# Magic numbers, used only in error messages: a single-byte `encoding` would decode any of them.
_SIGNATURES = {
    rb"%PDF-\d": "a PDF document",
    rb"\{\\rtf\d": "an RTF document",
    rb"PK\x03\x04": "a Word, Excel or OpenDocument file, or a zip archive",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Word or Excel file",
    rb"PAR1\x15": "a Parquet table",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "compressed data",
    rb"\x80[\x02-\x05]..[^\0]{0,99}\0": "a Python pickle, such as a gensim model",
    rb"(?!\xff\xfe|\xfe\xff)([^\x10-\x19]*+.){10}": "binary data",  # control characters
}


def _normalize_encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError(f"{name!r} is not an encoding. Try utf-8, cp1252 or cp932.") from None


Encoding = Annotated[str, AfterValidator(_normalize_encoding)]


@dataclass
class Decoder:
    encoding: str = "utf-8"
    prefix: str = ""  # of the settings that messages name, such as "tokenize."
    errors: Literal["raise", "skip", "mark"] = "raise"  # "mark" leaves UNDECODABLE in the line
    skipped_bytes: int = 0

    def open_text(
        self, file: InputFile, max_length: int = MAX_LINE_LENGTH, *, split: bool = False
    ) -> Iterator[str]:
        """Yield the lines of `file`, with LF. One over `max_length` is an error unless `split`."""
        head = b"" if self.encoding.startswith(("utf-16", "utf-32")) else file.stream.peek(1024)
        for signature, file_type in _SIGNATURES.items():
            if re.match(signature, head[:1024], re.DOTALL):
                raise UserError(
                    f"{file.path}: this is {file_type}, which no `{self.prefix}encoding` reads. "
                    "Correct its extension, or export it as plain text or CSV."
                )
        codec = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        text, line_number = io.TextIOWrapper(file.stream, codec, errors=MARK_ERRORS), 1
        try:
            while line := text.readline(max_length + (not split)):
                if len(line) > max_length and line[-1] != "\n":
                    raise UserError(
                        f"{file.path}, line {line_number}: over {max_length:,} characters."
                    )
                if UNDECODABLE in line and self.errors != "mark":
                    if self.errors == "raise":
                        raise UnicodeError
                    self.skipped_bytes += line.count(UNDECODABLE)
                    line = line.replace(UNDECODABLE, "")
                line_number += line[-1:] == "\n"
                yield line
            text.close()
        except UnicodeError:
            raise self.make_error(f"{file.path}, line {line_number}") from None

    def make_error(self, location: str) -> UserError:
        """Return the error for undecodable text at `location`."""
        return UserError(
            f"{location}: the text is not {self.encoding}, or contains NUL. Set "
            f"`{self.prefix}encoding` to the file's encoding, such as cp1252, cp932 or utf-16."
        )


def read_lines(path: Path, encoding: str = "utf-8") -> list[str]:
    """Return the lines of `path` in `encoding`, without line terminators."""
    with open_file(path) as file:
        return [line.removesuffix("\n") for line in Decoder(encoding).open_text(file)]
