"""Validates the (word, vector) entries that every vector format's reader yields."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from wordshapes.compute import spill
from wordshapes.core.errors import UserError, log_message
from wordshapes.embeddings.settings import ImportSettings
from wordshapes.readers.text import UNDECODABLE, Decoder
from wordshapes.storage.serialization import SavedModel

Entries = Iterator[tuple[str, str, Any]]  # (location for error messages, word, unparsed values)

MAX_TABLE_SIZE = 2**31  # float32 values: 8 GiB, over twice the largest published word2vec table
MAX_DIM = 100_000
HEADER_PATTERN = re.compile(r"(\d+) +(\d+)")  # word2vec's first line: word count and dimensions
_UNDECODABLE_REASON = "a word that has a truncated character"


def build_vector_model(entries: Entries, settings: ImportSettings) -> SavedModel:
    """Return a model of the valid vectors among the first `settings.max_words` `entries`."""
    words, table = collect_vectors(islice(entries, settings.max_words), settings)
    return SavedModel({"shape": "vectors", "words": list(words)}, {"vectors": table})


def collect_vectors(
    entries: Entries, settings: ImportSettings
) -> tuple[dict[str, int], np.ndarray]:
    """Return the index in `entries` of each valid word, and the table of those words' vectors."""
    words: dict[str, int] = {}
    skipped_locations = defaultdict(list)  # by reason

    def iterate_valid_vectors() -> Iterator[np.ndarray]:
        dim = 0
        for index, (location, word, values) in enumerate(entries):
            word, vector = unicodedata.normalize("NFC", word), _parse_vector(values, location)
            if len(vector) != (dim := dim or len(vector)):
                raise UserError(f"{location}: expected {dim} numbers, but found {len(vector)}.")
            if UNDECODABLE in word:
                skipped_locations[_UNDECODABLE_REASON].append(location)
            elif not vector.any():
                skipped_locations["only zeros"].append(location)
            elif word in words:
                skipped_locations["a duplicate word"].append(location)
            else:
                words[word] = index
                yield vector
            _check_table_size(settings.path, len(words), dim)

    table = spill.concatenate_arrays(iterate_valid_vectors(), np.dtype(np.float32), None)
    # Published files have a few truncated words. A wrong encoding corrupts most non-ASCII words.
    undecodable = skipped_locations.get(_UNDECODABLE_REASON, [])
    non_ascii_count = sum(not word.isascii() for word in words)
    if len(undecodable) > non_ascii_count and not settings.skip_undecodable:
        error = Decoder(settings.encoding).make_error(undecodable[0])
        raise UserError(f"{error} Or set `skip_undecodable: true` to skip such words.")
    for reason, locations in skipped_locations.items():
        log_message(f"{locations[0]}: skipped a row with {reason} ({len(locations):,} in all).")
    return words, table.reshape(len(words), -1 if words else 0)


def parse_header(path: Path, header: re.Match[str], max_words: int | None) -> tuple[int, int]:
    """Return the word count and dimensions in `header`, if its first `max_words` rows would fit."""
    word_count, dim = int(header[1]), int(header[2])
    if not 0 < dim <= MAX_DIM:
        raise UserError(f"{path}, line 1: dimensions should be from 1 to {MAX_DIM:,}, not {dim}.")
    _check_table_size(path, min(word_count, max_words or word_count), dim)
    return word_count, dim


def _check_table_size(path: Path, word_count: int, dim: int) -> None:
    if word_count * dim > MAX_TABLE_SIZE:
        raise UserError(f"{path} holds over 8 GiB of vectors. Set `max_words`.")


def _parse_vector(values: list[str] | np.ndarray, location: str) -> np.ndarray:
    try:
        with np.errstate(over="ignore"):
            vector = np.array(values, dtype=np.float32)
    except ValueError as error:
        raise UserError(f"{location}: {error}.") from None
    if not np.isfinite(vector).all():
        raise UserError(f"{location}: the vector has a value that is not finite.")
    return vector
