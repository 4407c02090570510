"""Reads documents from a corpus's files or from Python objects.

To add a file format, write a module in formats/, and list it below and in `settings.Format`.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import translate
from itertools import chain, filterfalse, starmap, tee
from pathlib import Path
from typing import Any

import polars as pl

from wordshapes.core.errors import UserError, log_message
from wordshapes.corpus.chunks import split_chunks
from wordshapes.corpus.formats import aozora, jsonl, mediawiki, table, text, wikiextractor
from wordshapes.corpus.records import (
    Columns,
    Events,
    extract_columns,
    flatten_records,
    is_missing,
    make_record,
)
from wordshapes.corpus.settings import TokenizeSettings
from wordshapes.readers.archives import InputFile, is_archive, is_hidden, open_members
from wordshapes.readers.tables import is_frame, read_frame
from wordshapes.readers.text import Decoder

Source = Path | pl.DataFrame | pl.LazyFrame | Iterable[str] | Iterable[Mapping[str, Any]]

# A record reader yields each document as one string. A streaming reader yields it in chunks.
_RECORD_READERS = {
    "aozora": aozora.read_records,
    "jsonl": jsonl.read_records,
    "mediawiki": mediawiki.read_records,
    **dict.fromkeys(["csv", "tsv", "parquet", "xlsx"], table.read_records),
}
_STREAMING_READERS = {"text": text.read_documents, "wikiextractor": wikiextractor.read_documents}

_DECODER_KEYS = {"encoding", "skip_undecodable"}
# The settings of each format that a file extension selects. Other formats use _DECODER_KEYS.
_KEYS_BY_EXTENSION = {
    "csv": {"field", "quoted", "missing_values", *_DECODER_KEYS},
    "tsv": {"field", "quoted", "missing_values", *_DECODER_KEYS},
    "jsonl": {"field", *_DECODER_KEYS},
    "parquet": {"field"},
    "xlsx": {"field", "sheet", "missing_values"},
}
READER_KEYS = {"format", "skip_files"}.union(*_KEYS_BY_EXTENSION.values())


def read_files(path: Path, decoder: Decoder, settings: TokenizeSettings) -> Events:
    """Yield the documents of the file, archive or directory `path`, in file name order."""
    if not path.exists():
        raise UserError(f"{path}: no such file or directory. Check the corpus's `path`.")
    skip_pattern = re.compile("(?i)" + "|".join(map(translate, settings.skip_files)))
    skipped_paths = []
    for disk_path in _walk_directory(path) if path.is_dir() else [path]:
        with open_members(disk_path, str(disk_path)) as members:
            for member, stream in members:
                suffix = member.lstrip("/") if is_archive(disk_path.name) else ""
                file = InputFile(disk_path / suffix, stream)
                if file.path == path:
                    yield from _read_file(file, {}, decoder, settings)
                elif skip_pattern.fullmatch(file.path.name):
                    skipped_paths.append(file.path)
                elif not is_hidden(member):
                    columns = extract_columns({"file": file.path.relative_to(path).as_posix()})
                    yield from _read_file(file, columns, decoder, settings)
    if count := len(skipped_paths):
        log_message(f"{skipped_paths[0]}: skipped by `tokenize.skip_files` ({count:,} in all).")


def read_objects(source: Any, name: str, settings: TokenizeSettings) -> Events:
    """Return the documents of `source`: a data frame, mappings or strings."""
    if is_frame(source):
        records = table.read_typed_rows(read_frame(source), name, settings.field)
    else:
        items, lookahead = tee(source)
        if isinstance(next(lookahead, ""), str):
            used_keys = {"format"} if settings.format == "text" else set()
            _reject_unused_settings(settings, used_keys, name, "texts in memory")
            return (e for item in items for e in (None, *split_chunks(item, name, settings)))
        records = (make_record(r, f"{name}, item {i}", settings.field) for i, r in enumerate(items))
    _reject_unused_settings(settings, {"field"}, name, "a table in memory")
    return flatten_records(records, name, settings)


def coerce_texts(
    items: Iterable[Any], settings: TokenizeSettings
) -> tuple[Iterator[str], TokenizeSettings]:
    """Return `items` as strings, and `settings` with the whitespace tokenizer for token lists."""
    items, lookahead = tee(items)
    if not isinstance(next(filterfalse(is_missing, lookahead), ""), str):
        settings = settings.model_copy(update={"tokenizer": "whitespace"})
    return starmap(_coerce_text, enumerate(items)), settings


def _coerce_text(index: int, item: Any) -> str:
    """Join a token list with spaces. A space inside a token becomes `_`, as in word2vec."""
    if isinstance(item, str) or is_missing(item):
        return item if isinstance(item, str) else ""
    if not isinstance(item, Mapping):  # Its keys would be read as tokens.
        with suppress(TypeError, AttributeError):
            return " ".join(["_".join(token.split()) for token in item])
    raise UserError(f"item {index} is neither text nor a list of words: {item!r:.60}")


def _walk_directory(directory: Path) -> Iterator[Path]:
    for entry in sorted(directory.iterdir(), key=os.fsencode):
        if not is_hidden(entry.name):
            yield from _walk_directory(entry) if entry.is_dir() else [entry]


def _read_file(
    file: InputFile, file_columns: Columns, decoder: Decoder, settings: TokenizeSettings
) -> Events:
    """Return the documents of `file`, with `file_columns` added to each."""
    name = str(file.path)
    format = settings.format or (file.extension if file.extension in _KEYS_BY_EXTENSION else "text")
    used_keys = {"format", "skip_files", *_KEYS_BY_EXTENSION.get(format, _DECODER_KEYS)}
    _reject_unused_settings(settings, used_keys, name, format)
    if format == "text" and file_columns:  # In a directory or an archive, a file is one document.
        return chain([file_columns], text.read_chunks(file, decoder, settings))
    if format in _RECORD_READERS:
        events = flatten_records(_RECORD_READERS[format](file, decoder, settings), name, settings)
    else:
        events = _STREAMING_READERS[format](file, decoder, settings)
    if not file_columns:
        return events
    return (file_columns | event if isinstance(event, dict) else event for event in events)


def _reject_unused_settings(
    settings: TokenizeSettings, used_keys: set[str], name: str, format: str
) -> None:
    unused_settings = settings.model_dump(include=READER_KEYS - used_keys, exclude_defaults=True)
    for key, value in unused_settings.items():
        if (key, value) not in (("encoding", "utf-8"), ("quoted", True)):
            raise UserError(f"{name}: `tokenize.{key}` has no effect on {format}. Check `format`.")
