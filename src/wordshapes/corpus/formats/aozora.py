"""Aozora Bunko's text files, without their ruby annotations, notes, legend and colophon."""

import re
from collections.abc import Iterator
from pathlib import Path

from wordshapes.core.errors import UserError
from wordshapes.corpus.chunks import read_fragments
from wordshapes.corpus.records import Record
from wordshapes.corpus.settings import TokenizeSettings
from wordshapes.readers.archives import InputFile
from wordshapes.readers.text import Decoder

# The markup legend is between two horizontal rules, after the title and the author.
_LEGEND = re.compile(r"(?m)^-{20,}+\s*+[【［].*記号(?s:.{,5000}?)\n-{20,}\s*\n")
_COLOPHON = re.compile(r"^(?:底本(?:・初出)?[：:]|［＃本文終わり］)", re.MULTILINE)
_END_MARKER = "ボランティアの皆さんです"
_NOTE = re.compile(r"(※?)［＃([^［］\n]*)］")
_RUBY = re.compile(r"《[^《》\n]*》|｜")
_MAX_COLOPHON_LINES = 200
_MAX_HEADING_LINES = 8


def read_records(file: InputFile, decoder: Decoder, settings: TokenizeSettings) -> Iterator[Record]:
    """Yield a record for each work in `file`. A concatenated file has several."""
    lines = []
    for line in read_fragments(file, decoder):
        lines.append(line)
        if _END_MARKER in line:
            yield _parse_work("".join(lines), file.path)
            lines = []
    if (remainder := "".join(lines)).strip():
        yield _parse_work(remainder, file.path)


def _parse_work(text: str, path: Path) -> Record:
    text, *colophon = _COLOPHON.split(text, maxsplit=1)
    if colophon and (colophon[0].count("\n") > _MAX_COLOPHON_LINES or _LEGEND.search(colophon[0])):
        raise UserError(f"{path}: more text follows the colophon. Put each work in its own file.")
    legend = _LEGEND.search(text)
    heading = _strip_markup(text[: legend.start()]).strip().splitlines() if legend else []
    if not legend or len(heading) > _MAX_HEADING_LINES:
        return _strip_markup(text), {}
    title, *byline = heading or [""]
    return _strip_markup(text[legend.end() :]), {"title": title, "byline": " ".join(byline)}


def _strip_markup(text: str) -> str:
    note_count = 1
    while note_count:  # Notes can be nested.
        text, note_count = _NOTE.subn(_decode_note, text)
    return _RUBY.sub("", text)


def _decode_note(note: re.Match[str]) -> str:
    """Return the character whose Unicode or JIS X 0213 code a ※ note gives. Drop other notes."""
    if not note[1]:
        return ""
    if code := re.search(r"U\+([0-3]?[0-9A-F]{4})", note[2]):
        return chr(int(code[1], 16))
    if code := re.search(r"(?<![0-9])([12])-([1-8]?[0-9]|9[0-4])-([1-8]?[0-9]|9[0-4])$", note[2]):
        plane, row, cell = map(int, code.groups())
        euc_bytes = b"\x8f" * (plane - 1) + bytes([0xA0 + row, 0xA0 + cell])
        return euc_bytes.decode("euc_jis_2004", "replace")
    return note[1]
