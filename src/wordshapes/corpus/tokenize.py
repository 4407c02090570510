"""Converts text to a stream of word ids, with no minimum word count."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TextIO

import numpy as np

from wordshapes.compute.parallel import map_processes, map_threads, map_workers
from wordshapes.core.errors import UserError
from wordshapes.core.progress import show_progress
from wordshapes.corpus.corpus import COLUMNS_FILE, LINE_END, TOKENIZE_FILE, WORDS_FILE
from wordshapes.corpus.id_stream import DROPPED, open_id_writer
from wordshapes.corpus.normalize import SPELLING_VERSION, make_normalizer
from wordshapes.corpus.records import Events
from wordshapes.corpus.settings import TokenizeSettings
from wordshapes.corpus.sources import Source, read_files, read_objects
from wordshapes.corpus.split import TextBatch, TokenBatch, tokenize_batch
from wordshapes.readers.text import Decoder
from wordshapes.storage.files import write_directory_atomically, write_json

SUMMARY_FILE = "summary.json"
CHARACTERS_PER_BATCH = 1 << 23
CHARACTERS_PER_JAPANESE_BATCH = 1 << 17  # MeCab takes far longer for each character.


def write_tokens(source: Source, output_directory: Path, settings: TokenizeSettings) -> str:
    """Tokenize `source` into `output_directory`, and return a summary line."""
    encoding = settings.encoding or ("cp932" if settings.format == "aozora" else "utf-8")
    decoder = Decoder(encoding, "tokenize.", "skip" if settings.skip_undecodable else "raise")
    encoder = TokenEncoder(settings)
    if isinstance(source, Path):
        name, events = str(source), read_files(source, decoder, settings)
    else:
        name, events = "the corpus", read_objects(source, "the corpus", settings)

    with write_directory_atomically(output_directory) as directory:
        with (
            open_id_writer(directory) as writer,
            (directory / COLUMNS_FILE).open("w", encoding="utf-8", newline="\n") as columns_file,
            show_progress("tokenize", None) as advance,
        ):
            for batch in _tokenize_events(events, columns_file, settings):
                writer.write(encoder.encode_batch(batch), batch.document_starts)
                encoder.check_segmentation(name, writer.token_count)
                advance(1, f"{writer.token_count:,} tokens")
            if not columns_file.tell():
                columns_file.write("{}\n")  # DVC warns about an empty file.
        _check_token_count(name, writer.token_count, writer.line_count)
        summary = {
            "tokens": writer.token_count,
            "lines": writer.line_count,
            "documents": writer.document_count,
            "words": len(encoder.word_ids),
            "skipped_bytes": decoder.skipped_bytes,
        }
        rules = settings.model_dump(mode="json", exclude={"phrases"})
        write_json(directory / WORDS_FILE, list(encoder.word_ids), indent=None)
        write_json(directory / TOKENIZE_FILE, rules | {"spelling": SPELLING_VERSION})
        write_json(directory / SUMMARY_FILE, summary)
    return _format_summary(**summary)


class TokenEncoder(dict[str, int]):
    """Caches 2 * word id for each surface form. Word ids are assigned in order of appearance."""

    def __init__(self, settings: TokenizeSettings, spelling_version: int = SPELLING_VERSION):
        super().__init__({"\n": LINE_END, "<eos>": LINE_END, "<EOS>": LINE_END})
        self.word_ids: dict[str, int] = {}
        self.normalize_word = make_normalizer(settings, spelling_version)
        self.ascii_only = settings.ascii_only
        self.is_last_dropped, self.unsegmented_count = False, 0

    def __missing__(self, form: str) -> int:
        if (word := self.normalize_word(form)) and (word.isascii() or not self.ascii_only):
            self[form] = id = 2 * self.word_ids.setdefault(word, len(self.word_ids))
        else:
            self[form] = id = DROPPED
        return id

    def encode_batch(self, batch: TokenBatch) -> np.ndarray:
        """Return the flagged ids (see id_stream.py) of the tokens of `batch`."""
        ids = np.fromiter(map(self.__getitem__, batch.forms), np.int32).take(batch.form_indexes)
        follows_dropped = np.append(self.is_last_dropped, ids == DROPPED)
        self.is_last_dropped = follows_dropped[-1]
        self.unsegmented_count += batch.unsegmented_count
        return ids | (follows_dropped[:-1] & (ids >= 0))

    def check_segmentation(self, source_name: str, token_count: int) -> None:
        """Raise UserError if over 10% of the `token_count` tokens are unsegmented text."""
        if self.unsegmented_count > token_count / 10:
            raise UserError(
                f"{source_name}: the text has no spaces between its words, so each clause would be "
                "one token. For Japanese, set `tokenize.tokenizer: japanese`. For Chinese, Thai or "
                "a similar language, first insert spaces with a word segmenter."
            )


def _tokenize_events(
    events: Events, columns_file: TextIO, settings: TokenizeSettings
) -> Iterator[TokenBatch]:
    is_japanese = settings.tokenizer == "japanese"  # MeCab holds the GIL, whereas Polars does not.
    batch_size = CHARACTERS_PER_JAPANESE_BATCH if is_japanese else CHARACTERS_PER_BATCH
    return map_workers(
        partial(tokenize_batch, settings=settings),
        batch_chunks(events, columns_file, batch_size),
        map_processes if is_japanese else map_threads,
    )


def batch_chunks(
    events: Events, columns_file: TextIO, batch_size: int = CHARACTERS_PER_BATCH
) -> Iterator[TextBatch]:
    """Yield the chunks of `events` in `batch_size` characters. Write columns to `columns_file`."""
    batch, size = TextBatch([], []), 0
    for event in events:
        if isinstance(event, str):
            batch.chunks.append(event)
            size += len(event)
        else:
            batch.document_starts.append(len(batch.chunks))
            size += 1
            if event is not None:
                columns_file.write(json.dumps(event) + "\n")
        if size >= batch_size:
            yield batch
            batch, size = TextBatch([], []), 0
    yield batch


def _check_token_count(source_name: str, token_count: int, line_count: int) -> None:
    if not token_count:
        raise UserError(f"{source_name}: it has no words. Is it empty, or in another `format`?")
    if token_count < 1.2 * line_count:
        raise UserError(
            f"{source_name}: it has one word per line, and a context window does not cross lines. "
            "Put a sentence or a paragraph on each line."
        )


def _format_summary(tokens: int, lines: int, documents: int, words: int, skipped_bytes: int) -> str:
    suffix = f"; skipped {skipped_bytes:,} undecodable bytes" if skipped_bytes else ""
    return (
        f"{tokens:,} tokens in {lines:,} lines ({tokens + lines:,} with line ends), "
        f"{documents:,} documents, {words:,} distinct words{suffix}"
    )
