"""The text formats of word2vec and GloVe, and tables of vectors from R, pandas or Excel."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, takewhile
from pathlib import Path

import numpy as np
import polars as pl

from wordshapes.core.errors import UserError, log_message
from wordshapes.embeddings.formats import entries
from wordshapes.embeddings.settings import ImportSettings
from wordshapes.readers.archives import InputFile
from wordshapes.readers.tables import SAMPLE_SIZE, Row, read_table
from wordshapes.readers.text import UNDECODABLE, Decoder
from wordshapes.storage.serialization import SavedModel

_BLOCK_ROWS = 20_000
_NUMBER = re.compile(r"[+-]?([\d.,]*\d[\d.]*(e[+-]?\d+)?|nan|inf)", re.IGNORECASE)
# The start of word2vec's binary format: a header, a word and then non-numeric bytes.
_BINARY_PREFIX = re.compile(rb"\d+ \d+\n[^ \t]+ (?![^\n]* -?\d)[^\n]{,12}[^ -~\s]")


def read_text_vectors(file: InputFile, settings: ImportSettings) -> SavedModel:
    """Return the vectors in `file`, whose rows each have a word and then its values."""
    if _BINARY_PREFIX.match(file.stream.peek(1024)):
        raise UserError(f"{file.path} is word2vec's binary. Set `format: word2vec-binary`.")
    decoder = Decoder(settings.encoding, errors="mark")
    is_table = settings.format is None and file.extension in ("csv", "xlsx", "parquet")
    rows = _read_table_rows(file, decoder) if is_table else read_text_rows(file, decoder)
    return entries.build_vector_model(_parse_rows(file.path, rows, settings), settings)


def read_text_rows(file: InputFile, decoder: Decoder) -> Iterator[Row]:
    """Yield `file`'s non-blank lines, split at spaces and tabs. Other whitespace can be a word."""
    for line_number, line in enumerate(decoder.open_text(file), 1):
        if cells := [cell for cell in line.replace("\t", " ").rstrip("\n").split(" ") if cell]:
            yield Row(line_number, cells)


def encode_word2vec(words: list[bytes], vectors: np.ndarray) -> Iterator[bytes]:
    """Return a header line, and then a line for each of `words` with its row of `vectors`."""
    return chain([b"%d %d\n" % vectors.shape], encode_glove(words, vectors))


def encode_glove(words: list[bytes], vectors: np.ndarray) -> Iterator[bytes]:
    """Return a line for each of `words` with its row of `vectors`."""
    return (b"%s %s\n" % entry for entry in zip(words, format_rows(vectors, " "), strict=True))


def format_rows(vectors: np.ndarray, separator: str) -> Iterator[bytes]:
    """Yield each row of `vectors`, joined by `separator`, in the fewest digits that round-trip."""
    for start in range(0, len(vectors), _BLOCK_ROWS):
        block = pl.from_numpy(vectors[start : start + _BLOCK_ROWS], orient="row")
        yield from block.write_csv(separator=separator, include_header=False).encode().splitlines()


def _read_table_rows(file: InputFile, decoder: Decoder) -> Iterator[Row]:
    delimiter, rows = read_table(file, decoder, ";\t, ", _count_cells)
    decimal_mark = "," if delimiter == ";" else "."
    for line, row in rows:
        if cells := [text for cell in row if (text := str(cell).strip(" "))]:
            yield Row(line, cells[:1] + [cell.replace(decimal_mark, ".") for cell in cells[1:]])


def _parse_rows(path: Path, rows: Iterator[Row], settings: ImportSettings) -> entries.Entries:
    """Yield the entries in `rows`, after a word2vec header or column names if there are any."""
    if not (sample := list(islice(rows, SAMPLE_SIZE))):
        return
    location, first_row = f"{path}, line {sample[0].line}", sample[0].cells
    if UNDECODABLE in first_row[-1]:  # as when UTF-16 is decoded as UTF-8
        raise Decoder(settings.encoding).make_error(location)
    # A word may end in a number ("route 66"), so `dim` is the mode of the rows' number counts.
    widths = Counter(_count_trailing_numbers(row.cells) for row in sample[1:] or sample)
    dim = min(widths, key=lambda width: (-widths[width], width))
    expected_count, has_column_names = None, False
    header = entries.HEADER_PATTERN.fullmatch(" ".join(first_row))
    if header and header[1] != "0" and (settings.format != "glove" or max(widths) > 1):
        expected_count, dim = entries.parse_header(path, header, settings.max_words)
    elif dim == 0:
        raise UserError(f"{location}: expected a word and numbers. Check `format`.")
    elif has_column_names := len(sample) > 1 and _has_column_names(sample, dim, settings):
        log_message(f"{location}: skipped a header. If it is a vector, set `format`.")
    if expected_count or has_column_names:
        del sample[0]

    # R and pandas write an index column before the words, and quote the words.
    first_cells = [cells[0].strip('"') if len(cells) > dim + 1 else "" for _, cells in sample]
    has_index = len(sample) > 1 and all(map(str.isdecimal, first_cells))
    is_quoted = has_column_names or all(re.fullmatch('".+', cells[0]) for _, cells in sample)
    row_count = 0
    for line, cells in chain(sample, rows):
        word, location = " ".join(cells[has_index:-dim]), f"{path}, line {line}"
        if not word or re.search(r" -?\d+\.\d+(e-?\d+)?$", word):
            width = _count_trailing_numbers(cells)
            raise UserError(f"{location}: expected a word and {dim} numbers, but found {width}.")
        if is_quoted and re.fullmatch('".+"', word):
            word = re.sub(r'["\\]"', '"', word[1:-1])
        row_count += 1
        yield location, word, cells[-dim:]
    if expected_count not in (None, row_count):
        raise UserError(f"{path} has {row_count:,} words, but its header has {expected_count:,}.")


def _has_column_names(sample: list[Row], dim: int, settings: ImportSettings) -> bool:
    """Test whether `sample` starts with names such as `V1 V2 V3` (R) or `word 0 1 2` (pandas)."""
    cells = [cell.strip('"') for cell in sample[0].cells]
    label, names = " ".join(cells[:-dim]).lower(), cells[-dim:]
    if not any(map(_NUMBER.fullmatch, names)):
        return len(cells) - dim in (0, 1)
    with suppress(ValueError):
        if [*map(float, names)] in ([*range(dim)], [*range(1, dim + 1)]):
            # Consecutive integers above a row of decimals are unlikely to be a vector.
            precedes_decimals = dim > 2 and "." in "".join(sample[1].cells[1:])
            is_word_label = label in ("", "word", "token", "term")
            return is_word_label or (precedes_decimals and not settings.format)
    return False


def _count_trailing_numbers(cells: list[str]) -> int:
    return len(list(takewhile(_NUMBER.fullmatch, cells[:0:-1])))


def _count_cells(rows: list[Row]) -> int:
    return sum(len(row.cells) for row in rows)
