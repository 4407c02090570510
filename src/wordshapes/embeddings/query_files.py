"""Reads the table of queries for `wordshapes similar --queries`."""

import unicodedata
from pathlib import Path

from wordshapes.core.errors import UserError
from wordshapes.core.settings import parse_settings
from wordshapes.readers.archives import open_file
from wordshapes.readers.tables import Row, read_table
from wordshapes.readers.text import Decoder, Encoding


def read_queries(path: Path, encoding: str = "utf-8") -> list[str]:
    """Return the `query` column of the table at `path`, which is in `encoding`.

    A table with no such column has no header, and the cells of each row are joined by &.
    """

    def score_delimiter(rows: list[Row]) -> tuple[bool, int]:
        cell_lists = [cells for row in rows if any(cells := _clean_cells(row))]
        has_header = _find_header(cell_lists) is not None
        return has_header, sum(len(cells) > 1 for cells in cell_lists)

    decoder = Decoder(parse_settings(Encoding, encoding, "--encoding"), prefix="--")
    with open_file(path) as file:
        _, raw_rows = read_table(file, decoder, ",\t;", score_delimiter, max_row_length=100_000)
        rows = [cells for row in raw_rows if any(cells := _clean_cells(row))]
    if (index := _find_header(rows)) is not None:
        column = [cell.lower() for cell in rows[index]].index("query")
        rows = [cells[column : column + 1] for cells in rows[index + 1 :]]
    if not (queries := [" & ".join(filter(None, cells)) for cells in rows if any(cells)]):
        raise UserError(f"{path} has no queries. Write one on each line, such as 'bank & river'.")
    return queries


def _find_header(rows: list[list[str]]) -> int | None:
    """Return the index of the row with a `query` cell. Only titles, of one cell, may precede it."""
    for index, cells in enumerate(rows):
        has_several_cells = sum(map(bool, cells)) > 1
        if "query" in map(str.lower, cells) and (index == 0 or has_several_cells):
            return index
        if has_several_cells:
            break
    return None


def _clean_cells(row: Row) -> list[str]:
    texts = ("" if cell is None else str(cell) for cell in row.cells)
    return [unicodedata.normalize("NFC", text.strip()) for text in texts]
