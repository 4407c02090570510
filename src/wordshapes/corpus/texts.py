"""Documents in memory, tokenized with a model's rules and phrases but no vocabulary limit."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO, StringIO
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from wordshapes.compute.parallel import map_threads
from wordshapes.core.errors import UserError
from wordshapes.core.settings import parse_settings
from wordshapes.corpus.corpus import COLUMNS_FILE, WORDS_FILE
from wordshapes.corpus.id_stream import DROPPED, IdWriter, read_document_starts
from wordshapes.corpus.normalize import SPELLING_VERSION
from wordshapes.corpus.phrase_merging import PhraseMerger, SerializedPhrase, deserialize_phrases
from wordshapes.corpus.settings import TokenizeSettings
from wordshapes.corpus.sources import READER_KEYS, coerce_texts, read_objects
from wordshapes.corpus.split import tokenize_batch
from wordshapes.corpus.tokenize import TokenEncoder, batch_chunks
from wordshapes.readers.tables import is_frame
from wordshapes.storage.files import read_json

MAX_SPARSE_COLUMNS = 100  # in addition to the column count of the widest document

Phrases = Sequence[SerializedPhrase]


@dataclass(frozen=True)
class Texts:
    ids: np.ndarray  # (tokens + lines,) int32 indexes into `words`; LINE_END terminates each line
    starts: np.ndarray  # (D + 1,) document d is `ids[starts[d] : starts[d + 1]]`
    words: list[str]

    def __len__(self) -> int:
        return len(self.starts) - 1

    @classmethod
    def open(cls, directory: Path, phrases: Phrases) -> Texts:
        """Read the `tokenize` stage's output `directory`, and merge `phrases`."""
        words = read_json(directory / WORDS_FILE)
        return _merge_phrases(directory, read_document_starts(directory), words, phrases)

    @classmethod
    def from_texts(cls, texts: Iterable[Any], rules: dict[str, Any], phrases: Phrases) -> Texts:
        """Tokenize `texts`, strings or token lists, with a model's saved `rules` and `phrases`."""
        if isinstance(texts, str | Path | Mapping) or is_frame(texts):
            raise UserError("pass a list of texts or one column of a table, as in table['text'].")
        ignored_keys = {*READER_KEYS, "spelling", "phrases"}
        options = {key: value for key, value in rules.items() if key not in ignored_keys}
        texts, settings = coerce_texts(texts, parse_settings(TokenizeSettings, options, "tokenize"))
        batches = batch_chunks(read_objects(texts, "the texts", settings), StringIO())

        # An imported model has no rules. The oldest saved rules have `format` but no `spelling`.
        spelling_version = rules.get("spelling", 2 if "format" in rules else SPELLING_VERSION)
        ids_file, starts_file = BytesIO(), BytesIO()
        encoder, writer = TokenEncoder(settings, spelling_version), IdWriter(ids_file, starts_file)
        for batch in map_threads(partial(tokenize_batch, settings=settings), batches):
            writer.write(encoder.encode_batch(batch), batch.document_starts)
        encoder.check_segmentation("the texts", writer.token_count)
        flagged_ids = np.frombuffer(ids_file.getbuffer(), np.int32)
        starts = np.append(np.frombuffer(starts_file.getbuffer(), np.int64), len(flagged_ids))
        return _merge_phrases(flagged_ids, starts, list(encoder.word_ids), phrases)


def read_document_columns(corpus_directory: Path) -> pl.DataFrame:
    """Return one row of string columns for each document of the corpus in `corpus_directory`."""
    with (path := corpus_directory / "tokens" / COLUMNS_FILE).open("rb") as file:
        key_sets = Counter(tuple(json.loads(line)) for line in file)
    # A frame is dense, so a distinct key in each record would take quadratic memory.
    key_counts = Counter(chain.from_iterable(key_sets.elements()))
    common_keys = dict(key_counts.most_common(max(map(len, key_sets)) + MAX_SPARSE_COLUMNS))
    schema = {key: pl.String for key in key_counts if key in common_keys}
    return pl.read_ndjson(path, schema=schema) if schema else pl.DataFrame()


def _merge_phrases(
    tokens: Path | np.ndarray, starts: np.ndarray, words: list[str], phrases: Phrases
) -> Texts:
    merger = PhraseMerger(tokens, words, deserialize_phrases(phrases, words))
    ids = np.concatenate([block >> 1 for block in merger.iterate_blocks()])
    padding = np.flatnonzero(ids == DROPPED)
    return Texts(np.delete(ids, padding), starts - np.searchsorted(padding, starts), merger.words)
