"""JSON Lines, with one object per document."""

import json
from collections.abc import Iterator

from wordshapes.corpus.records import Record, make_record
from wordshapes.corpus.settings import TokenizeSettings
from wordshapes.readers.archives import InputFile
from wordshapes.readers.text import Decoder


def read_records(file: InputFile, decoder: Decoder, settings: TokenizeSettings) -> Iterator[Record]:
    """Yield a record for each non-blank line of `file`, with its text under `settings.field`."""
    for line_number, line in enumerate(decoder.open_text(file), 1):
        if line.strip():
            try:
                value = json.loads(line)
            except ValueError, RecursionError:
                value = None  # make_record reports the error.
            yield make_record(value, f"{file.path}, line {line_number}", settings.field)
