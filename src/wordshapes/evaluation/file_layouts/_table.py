"""Separates a benchmark file's items from its titles, header and comments, for every layout."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from wordshapes.core.errors import UserError
from wordshapes.evaluation.settings import BenchmarkSettings
from wordshapes.readers.archives import open_file
from wordshapes.readers.tables import SAMPLE_SIZE, Row, read_table
from wordshapes.readers.text import Decoder

MAX_ROW_LENGTH = 10_000  # characters
_NON_DELIMITER_PATTERN = re.compile(r'[^\s,;"]')
_HEADER = re.compile(
    r"\bword[ _]?[1a]\b.+\bword[ _]?[2b]\b(?!\W*\d)"  # word pairs and analogies
    r"|\bquery\W+answers\b|\banswers\W+query\b",  # set queries
    re.IGNORECASE,
)


class ItemTable(NamedTuple):
    path: Path
    delimiter: str
    preamble: list[Row]  # The titles, comments and header before the first item.
    rows: list[Row]

    def build_error(self, row: Row, message: str) -> UserError:
        """Return an error that prefixes `message` with the path and the line number of `row`."""
        return UserError(f"{self.path}, line {row.line}: {message}")


def read_item_table(
    settings: BenchmarkSettings,
    is_item: Callable[[list[str]], bool],
    example: str,  # a valid line, for the error message
    delimiters: str = "\t; ,",  # in order of preference, since a comma may be a decimal separator
) -> ItemTable:
    """Return the rows of `settings.path` after the header, or from the first that `is_item`."""

    def find_item_lines(rows: list[Row]) -> list[int]:
        candidates = [row for row in rows if not _is_comment(row)][:SAMPLE_SIZE]
        return [row.line for row in candidates if not _is_header(row) and is_item(row.cells)]

    def count_items(rows: list[Row]) -> int:
        # Splitting "cat, dog, 7" on spaces leaves trailing commas, so such rows do not count.
        rows = [row for row in _clean_rows(rows) if not re.search(".,$", row.cells[0])]
        return len(find_item_lines(rows))

    with open_file(settings.path) as file:
        delimiter, raw_rows = read_table(
            file, Decoder(settings.encoding), delimiters, count_items, max_row_length=MAX_ROW_LENGTH
        )
        rows = _clean_rows(raw_rows)
    if not (item_lines := find_item_lines(rows)):
        raise UserError(f"{file.path}: found no line like {example!r}. Check the entry's `kind`.")
    # A header takes precedence: a title may pass `is_item`, and a malformed first item may fail it.
    header = next((row for row in rows if row.line < item_lines[:3][-1] and _is_header(row)), None)
    start = header.line + 1 if header else item_lines[0]
    body = [row for row in rows if row.line >= start and not _is_comment(row)]
    # Concatenated files repeat the header.
    body = [row for row in body if not header or row.cells != header.cells]
    return ItemTable(settings.path, delimiter, [row for row in rows if row.line < start], body)


def _clean_rows(rows: Iterable[Row]) -> list[Row]:
    """Normalize the cells of `rows`, and drop trailing empty cells and rows of only delimiters."""
    cleaned_rows = []
    for line, row in rows:
        texts = ("" if cell is None else str(cell) for cell in row)
        cells = [unicodedata.normalize("NFC", " ".join(text.split())) for text in texts]
        if _NON_DELIMITER_PATTERN.search("".join(cells)):
            while not cells[-1]:
                cells.pop()
            cleaned_rows.append(Row(line, cells))
    return cleaned_rows


def _is_header(row: Row) -> bool:
    return bool(_HEADER.search(" ".join(row.cells)))


def _is_comment(row: Row) -> bool:
    return "".join(row.cells).startswith(("#", "```"))
