"""Reads minimal pairs from JSON Lines files and tables."""

import json
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from wordshapes.core.errors import UserError, suggest_choice
from wordshapes.minimal_pairs.settings import MinimalPairSettings
from wordshapes.readers.archives import InputFile, is_hidden, open_file, strip_compression_suffix
from wordshapes.readers.tables import SAMPLE_SIZE, Row, read_table
from wordshapes.readers.text import Decoder

_SUFFIXES = (".jsonl", ".csv", ".tsv", ".xlsx", ".parquet")
Records = Iterator[tuple[int, dict[str, Any]]]  # each with its line number


class MinimalPair(NamedTuple):
    good: str
    bad: str
    paradigm: str
    # BLiMP's `one_prefix_method`: the sentences differ in the predicted word, and not in its cue.
    differs_in_target: bool = False


def read_pairs(settings: MinimalPairSettings) -> list[MinimalPair]:
    """Return the pairs of the file at `settings.path`, or of each file in that directory."""
    paths, pairs = [settings.path], []
    if settings.path.is_dir():
        paths = [
            path
            for path in sorted(settings.path.iterdir())
            if strip_compression_suffix(path.name.lower()).endswith(_SUFFIXES)
            and not is_hidden(path.name)
        ]
    for path in paths:
        with open_file(path) as file:
            is_json = file.extension in ("jsonl", "json")
            for line, record in (_read_json_lines if is_json else _read_rows)(file, settings):
                pairs.append(_parse_pair(record, path, line, settings))
    if not pairs:
        raise UserError(f"{settings.path} has no pairs. Give {', '.join(_SUFFIXES)} files.")
    return pairs


def _read_json_lines(file: InputFile, settings: MinimalPairSettings) -> Records:
    for line, text in enumerate(Decoder(settings.encoding).open_text(file), 1):
        if text.strip():
            try:
                record = json.loads(text)
            except ValueError, RecursionError:
                record = None
            if not isinstance(record, dict):
                raise UserError(f"{file.path}, line {line}: expected one JSON object per line.")
            yield line, record


def _read_rows(file: InputFile, settings: MinimalPairSettings) -> Records:
    def list_names(row: Row) -> list[str]:
        return [str(cell).strip().lower() for cell in row.cells]

    def is_header(row: Row) -> bool:
        return settings.good_column.lower() in list_names(row)

    def score_rows(sample: list[Row]) -> tuple[bool, int]:
        return any(map(is_header, sample)), max((len(row.cells) for row in sample), default=0)

    decoder = Decoder(settings.encoding)
    _, all_rows = read_table(file, decoder, "\t,;|", score_rows, quoted=settings.quoted)
    rows = [row for row in all_rows if any(str(cell or "").strip() for cell in row.cells)]
    header = next(filter(is_header, rows[:SAMPLE_SIZE]), rows[0] if rows else Row(0, []))
    names = list_names(header)
    for line, cells in (row for row in rows if row.line > header.line and list_names(row) != names):
        if any(cells[len(names) :]):
            raise UserError(
                f"{file.path}, line {line}: it has {len(cells)} cells, and the header has "
                f"{len(names)}. Put quotation marks around a sentence that contains the delimiter."
            )
        yield line, dict(zip(names, [*cells, *[""] * len(names)], strict=False))


def _parse_pair(
    record: dict[str, Any], path: Path, line: int, settings: MinimalPairSettings
) -> MinimalPair:
    cells = {name.lower(): value for name, value in record.items()}

    def read_cell(column: str, setting: str) -> str:
        if column.lower() not in cells:
            hint = f"Set `{setting}`. {suggest_choice(column, cells)}"
            raise UserError(f"{path}, line {line}: there is no column {column!r}. {hint}")
        value = cells[column.lower()]
        if value is None or isinstance(value, list | dict) or not str(value).strip():
            raise UserError(f"{path}, line {line}: {column} should be text, not {value!r:.60}.")
        return unicodedata.normalize("NFC", " ".join(str(value).split()))

    column = settings.paradigm_column or next((c for c in ("uid", "paradigm") if c in cells), None)
    return MinimalPair(
        read_cell(settings.good_column, "good_column"),
        read_cell(settings.bad_column, "bad_column"),
        read_cell(column, "paradigm_column") if column else path.name.partition(".")[0],
        str(cells.get("one_prefix_method")).lower() == "true",
    )
