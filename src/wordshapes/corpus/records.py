"""Documents as records of text and columns, and as the event stream that the tokenizer reads."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from wordshapes.core.errors import UserError, suggest_choice
from wordshapes.corpus.chunks import split_chunks
from wordshapes.corpus.settings import TokenizeSettings

Columns = dict[str, str | None]  # Values are strings, so 007 stays 007 in every format.
Record = tuple[str, Columns]
# Each document is a start event (its columns, or None if the corpus has none), then its chunks.
Events = Iterator[Columns | None | str]

_MISSING_SCALARS = {"None", "nan", "<NA>", "NaT"}


def flatten_records(records: Iterable[Record], name: str, settings: TokenizeSettings) -> Events:
    """Yield the columns and then the chunks of each of `records`. `name` is used in errors."""
    for number, (text, columns) in enumerate(records, 1):
        yield columns
        yield from split_chunks(text, f"{name}, document {number}", settings)


def make_record(mapping: Any, location: str, field: str | None) -> Record:
    """Split `mapping` into the text under `field`, empty if missing, and the other columns."""
    field = field or "text"
    if not isinstance(mapping, (dict, Mapping)):
        raise UserError(f"{location}: each record should be one complete JSON object.")
    if not isinstance(text := mapping.get(field, False), str) and not is_missing(text):
        hint = suggest_choice(field, (key for key in mapping if isinstance(mapping[key], str)))
        raise UserError(f"{location}: no text under {field!r}. Set `tokenize.field`. {hint}")
    return text if isinstance(text, str) else "", extract_columns(mapping, exclude=field)


def extract_columns(mapping: Mapping[str, Any], exclude: str | None = None) -> Columns:
    """Return the scalar values of `mapping` as strings, without the key `exclude`."""
    columns: Columns = {}
    for key, value in mapping.items():
        if key != exclude and (isinstance(value, (str, int)) or not isinstance(value, Iterable)):
            text = "" if is_missing(value) else str(value).strip()
            columns[key] = text.encode(errors="ignore").decode() or None
    return columns


def is_missing(value: Any) -> bool:
    """Return whether `value` is a null or NaN of Python, pandas or NumPy."""
    return not isinstance(value, (str, int, Iterable)) and str(value) in _MISSING_SCALARS
