"""Splits text into chunks, which are lines or parts of long lines, to keep memory bounded."""

import io
import re
from collections.abc import Iterable, Iterator
from functools import partial

from wordshapes.core.errors import UserError
from wordshapes.corpus.settings import TokenizeSettings
from wordshapes.readers.archives import InputFile
from wordshapes.readers.text import Decoder

MAX_CHUNK_LENGTH = 50_000  # characters

# Break points for a long line, in order of preference: the first two cannot end a sentence.
_BREAK_PATTERNS = [re.compile(rf"(?s).*{end}") for end in (r"\w\s", r"[。、](?=\w)", r"\s")]
_HTML_TAG = re.compile(
    r"(?i)</?(?:a|b|blockquote|br|code|div|em|font|h[1-6r]|i|img|li|ol|p|pre|span|strong|su[bp]|"
    r"""table|t[dhr]|u|ul)(?:\s+[\w:-]+=(?:"[^"<]*"|'[^'<]*'|[^\s"'<>]+))*\s*/?>"""
)


def read_fragments(file: InputFile, decoder: Decoder) -> Iterator[str]:
    """Yield the lines of `file`, split every MAX_CHUNK_LENGTH characters, even inside a word."""
    return decoder.open_text(file, MAX_CHUNK_LENGTH, split=True)


def align_chunks(fragments: Iterable[str], source_name: str) -> Iterator[str]:
    """Regroup `fragments` into chunks that end in LF or, within a long line, between words."""
    chunk, remainder, line_number = "\n", "", 1
    for fragment in fragments:
        chunk, remainder = remainder + fragment, ""
        if chunk[-1:] == "\n":
            line_number += 1
        elif len(chunk) < MAX_CHUNK_LENGTH:
            chunk, remainder = "", chunk
        elif match := next(filter(None, (regex.match(chunk) for regex in _BREAK_PATTERNS)), None):
            chunk, remainder = chunk[: match.end()], chunk[match.end() :]
        else:
            raise UserError(
                f"{source_name}, line {line_number}: {MAX_CHUNK_LENGTH:,} characters or more "
                "contain no whitespace. Remove the non-text data, or break the line."
            )
        yield chunk
    if chunk[-1:] != "\n":
        yield remainder + "\n"


def split_chunks(text: str, source_name: str, settings: TokenizeSettings) -> Iterator[str]:
    """Return the chunks of `text`, without HTML tags, NUL characters and lone surrogates."""
    if "<" in text and settings.tokenizer != "whitespace" and settings.format != "mediawiki":
        text = _HTML_TAG.sub(" ", text)
    if 0 < len(text) < MAX_CHUNK_LENGTH and text.isprintable():  # fast path for one short line
        return iter([text + "\n"])
    valid_text = text.encode(errors="ignore").decode().replace("\0", "")
    read_fragment = partial(io.StringIO(valid_text, newline=None).readline, MAX_CHUNK_LENGTH)
    return align_chunks(iter(read_fragment, ""), source_name)
