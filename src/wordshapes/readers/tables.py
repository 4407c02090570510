"""Reads a table as rows of cells: delimited text, a workbook, Parquet or a data frame.

Delimited text goes through `csv`, since Polars pads a truncated row and gives no line numbers.
"""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from io import BufferedReader
from itertools import chain, islice, starmap
from typing import Any, NamedTuple

import polars as pl

from wordshapes.core.errors import UserError
from wordshapes.readers.archives import InputFile
from wordshapes.readers.text import MAX_LINE_LENGTH, Decoder
from wordshapes.readers.workbooks import read_sheet

SAMPLE_SIZE = 100  # the number of lines that decide a file's delimiter and header


class Row(NamedTuple):
    line: int  # the line number
    cells: list[Any]  # strings, except in Parquet and data frames


def read_table(
    file: InputFile,
    decoder: Decoder,
    delimiters: str,
    score_rows: Callable[[list[Row]], Any],
    format: str | None = None,
    quoted: bool | None = None,
    sheet: str | None = None,
    max_row_length: int | None = None,
) -> tuple[str, Iterator[Row]]:
    """Return the first of `delimiters` that maximizes `score_rows` on a sample, and all rows.

    With `max_row_length`, each line is one row, so an unmatched quote cannot affect the next.
    """
    if (format := format or file.extension) == "parquet":
        return "", _read_parquet(file)
    if format == "xlsx":
        hint = f"set `{decoder.prefix}sheet` to" if decoder.prefix else "delete all sheets but"
        return "", starmap(Row, enumerate(read_sheet(file, sheet, hint), 1))

    def split_rows(lines: Iterable[str], delimiter: str, strict: bool) -> Iterator[Row]:
        quoting: Any = csv.QUOTE_NONE if quoted is False else csv.QUOTE_MINIMAL
        parse = partial(csv.reader, delimiter=delimiter, quoting=quoting, skipinitialspace=True)
        if max_row_length:
            lines = (" ".join(line.split()) for line in lines) if delimiter == " " else lines
            yield from (Row(i, next(parse([line]))) for i, line in enumerate(lines, 1))
            return
        reader, line_number = parse(lines, strict=strict), 1
        must_check_quotes = strict and quoted is None
        try:
            for cells in reader:
                if must_check_quotes and reader.line_num > line_number:
                    if _contains_rows(cells, delimiter):
                        raise csv.Error("it seems to contain rows; if not, set `quoted: true`")
                    must_check_quotes = False  # The file does use quoting.
                yield Row(line_number, cells)
                line_number = reader.line_num + 1
        except csv.Error as error:
            raise UserError(
                f'{file.path}, line {line_number}: a cell opens with " but is not closed correctly '
                f"({error}). If cells are never quoted, set `{decoder.prefix}quoted: false`."
            ) from None

    csv.field_size_limit(MAX_LINE_LENGTH)
    lines = decoder.open_text(file, max_row_length or MAX_LINE_LENGTH)
    head = list(islice(lines, 10 * SAMPLE_SIZE if max_row_length else SAMPLE_SIZE))
    if declaration := re.match(r'(?i)"?sep=(.)', "".join(head[:1])):  # Excel's convention
        delimiters, head[0] = declaration[1], "\n"
    sample = [line[:10_000] for line in head]
    delimiter = max(delimiters, key=lambda d: score_rows([*split_rows(sample, d, False)]))
    return delimiter, split_rows(chain(head, lines), delimiter, True)


def _contains_rows(cells: list[str], delimiter: str) -> bool:
    """Return whether each line in `cells` has a full row of delimiters not followed by a space."""
    pattern = re.compile("\t" if delimiter == "\t" else re.escape(delimiter) + "(?! )")
    lines = list(filter(None, delimiter.join(cells).split("\n")))
    counts = (len(pattern.findall(line)) + 1 for line in lines)
    return min(len(lines), len(cells)) > 1 and all(count >= len(cells) for count in counts)


def _read_parquet(file: InputFile) -> Iterator[Row]:
    try:
        source = file.path if type(file.stream) is BufferedReader else file.stream.read()
        yield from read_frame(pl.scan_parquet(source, glob=False))
    except pl.exceptions.PolarsError:
        raise UserError(f"{file.path}: it is truncated, corrupt or not Parquet.") from None


def is_frame(source: Any) -> bool:
    """Return whether `source` is a Polars or pandas data frame."""
    return isinstance(source, pl.DataFrame | pl.LazyFrame) or hasattr(source, "itertuples")


def read_frame(frame: Any) -> Iterator[Row]:
    """Return the header and the rows of a Polars or pandas `frame`."""
    if hasattr(frame, "itertuples"):
        header, rows = map(str, frame.columns), frame.itertuples(index=False)
    else:
        header = frame.lazy().collect_schema().names()
        batches = frame.lazy().collect_batches(chunk_size=1024)
        rows = (row for batch in batches for row in batch.iter_rows())
    return (Row(index, list(row)) for index, row in enumerate(chain([header], rows)))
