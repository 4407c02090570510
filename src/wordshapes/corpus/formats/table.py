"""CSV, TSV, Excel and Parquet tables, with one document per row."""

from collections.abc import Iterator
from itertools import chain, dropwhile, islice

from wordshapes.core.errors import UserError, log_message
from wordshapes.corpus.records import Record, make_record
from wordshapes.corpus.settings import TokenizeSettings
from wordshapes.readers.archives import InputFile
from wordshapes.readers.tables import SAMPLE_SIZE, Row, read_table
from wordshapes.readers.text import Decoder

_NO_DELIMITER = "\x1f"  # for a table of one column


def read_records(file: InputFile, decoder: Decoder, settings: TokenizeSettings) -> Iterator[Record]:
    """Yield the rows of `file`, split on the delimiter that gives a `settings.field` column."""
    name, field, format = str(file.path), settings.field, settings.format or file.extension

    def score_header(rows: list[Row]) -> tuple[bool, int]:
        header = rows[_find_header(rows, field)].cells if rows else []
        return bool(_match_columns(header, field)), len(header)

    delimiters = "\t,;" if format == "tsv" else _NO_DELIMITER + ",;\t|"
    options = format, settings.quoted, settings.sheet
    delimiter, rows = read_table(file, decoder, delimiters, score_header, *options)
    if format == "parquet":
        yield from read_typed_rows(rows, name, field)
        return
    if not (head := list(islice(dropwhile(lambda row: not any(row.cells), rows), SAMPLE_SIZE))):
        return
    header_index = _find_header(head, field)
    header = raw_header = head[header_index].cells
    body = [row for row in head[header_index + 1 :] if _count_nonblank(row.cells)]
    # R's write.table omits the header cell of its row names.
    has_extra_cell = all(len(row.cells) == len(header) + 1 for row in body)
    if delimiter == "\t" and has_extra_cell and any(row.cells[-1].strip() for row in body):
        header = ["", *header]
    index, names = _find_text_column(header, name, field), _make_column_names(header)
    width = max(number for number, cell in enumerate(header, 1) if cell.strip())
    missing_values, has_logged_missing = set(settings.missing_values), False
    for line, cells in chain(body, rows):
        if cells == raw_header or not _count_nonblank(cells):  # Concatenated files repeat headers.
            continue
        location = f"{name}, line {line}"
        if len(cells) <= index or _count_nonblank(cells[len(header) :]):
            raise UserError(
                f"{location}: the row has {len(cells)} cells, and the header "
                f"{len(header)}. Quote a cell that contains a delimiter. In R, use write.csv."
            )
        values = ["" if cell.strip() in missing_values else cell for cell in cells]
        if not has_logged_missing and (has_logged_missing := values != cells):
            log_message(f"{location}: cells that match `tokenize.missing_values` are empty.")
        record = dict(zip(names, values if any(values[width:]) else values[:width], strict=False))
        yield make_record(record, location, names[index])


def read_typed_rows(rows: Iterator[Row], name: str, field: str | None) -> Iterator[Record]:
    """Yield a record for each of the `rows` of a data frame or Parquet file, after the header."""
    header = next(rows).cells
    index, names = _find_text_column(header, name, field), _make_column_names(header)
    for line, cells in rows:
        yield make_record(dict(zip(names, cells, strict=True)), f"{name}, row {line}", names[index])


def _find_header(rows: list[Row], field: str | None) -> int:
    """Find the row that names `field` below titles or a blank row, else the first wide row."""
    widths = [_count_nonblank(row.cells) for row in rows]
    for index, row in enumerate(rows):
        is_below_titles = max(widths[:index], default=0) <= max(1, widths[index] / 2)
        if _match_columns(row.cells, field) and (is_below_titles or not widths[index - 1]):
            return index
    return next((index for index, width in enumerate(widths) if width > max(widths) / 2), 0)


def _find_text_column(header: list[str], name: str, field: str | None) -> int:
    indexes = _match_columns(header, field)
    if len(indexes) == 1:
        return indexes[0]
    if not field and len(header) == 1 and len(header[0].split()) == 1:  # Otherwise it is data.
        return 0
    raise UserError(
        f"{name}: {len(indexes) or 'no'} columns are called {field or 'text'!r}. Name the column "
        "with the text in `tokenize.field`, and put an empty row below any notes above the "
        f"header. The columns are: {', '.join(f'{column!r:.40}' for column in header)}."
    )


def _match_columns(header: list[str], field: str | None) -> list[int]:
    field = field or "text"
    exact_matches = [index for index, cell in enumerate(header) if cell == field]
    return exact_matches or [i for i, c in enumerate(header) if c.strip().lower() == field.lower()]


def _make_column_names(header: list[str]) -> list[str]:
    names = [cell.strip() for cell in header]
    return [
        name if name and name not in names[:index] else f"{name or 'column'}_{index + 1}"
        for index, name in enumerate(names)
    ]


def _count_nonblank(cells: list[str]) -> int:
    return len(list(filter(str.strip, cells)))
