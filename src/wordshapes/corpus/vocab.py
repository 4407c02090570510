"""Selects the vocabulary, and renumbers the tokens with its ids."""

from pathlib import Path

import numpy as np

from wordshapes.core.errors import UserError
from wordshapes.corpus.corpus import COUNTS_FILE, LINE_END, MERGED_FILE, TOKENIZE_FILE, WORDS_FILE
from wordshapes.corpus.id_stream import DROPPED, open_id_writer, read_document_starts
from wordshapes.corpus.phrase_merging import (
    SETTINGS_FILE,
    PhraseMerger,
    read_phrases,
    serialize_phrases,
)
from wordshapes.corpus.settings import VocabSettings
from wordshapes.storage.files import read_json, write_directory_atomically, write_json

UNKNOWN_WORD = "<unk>"


def write_vocab(
    token_directory: Path, phrase_directory: Path, output_directory: Path, settings: VocabSettings
) -> str:
    """Write the vocabulary and the renumbered ids to `output_directory`. Return a summary line."""
    # Do not merge a phrase below `min_count`, since its words would be dropped with it.
    phrases = [p for p in read_phrases(phrase_directory) if p.frequency >= settings.min_count]
    merger = PhraseMerger(token_directory, read_json(token_directory / WORDS_FILE), phrases)
    words, counts = merger.words, merger.count_words()
    total_count = counts.sum()

    vocab_ids = _sort_by_count(np.flatnonzero(counts >= settings.min_count).tolist(), words, counts)
    if len(vocab_ids) < 2:
        raise UserError(
            f"{'Only one' if vocab_ids else 'No'} word occurs {settings.min_count:,} times or more "
            f"in these {total_count:,} tokens. Lower `vocab.min_count`, or use more text."
        )
    vocab_ids = vocab_ids[: settings.max_size]
    covered_count, rare_word_id = counts[vocab_ids].sum(), DROPPED

    if settings.rare == "unk" and covered_count < total_count:
        if UNKNOWN_WORD not in words:
            words.append(UNKNOWN_WORD)
            counts = np.append(counts, 0)
        unknown_id = words.index(UNKNOWN_WORD)
        known_ids = [id for id in vocab_ids if id != unknown_id]
        known_ids = known_ids[: settings.max_size - 1] if settings.max_size else known_ids
        covered_count = counts[known_ids].sum()
        counts[unknown_id] = total_count - covered_count
        vocab_ids = _sort_by_count([*known_ids, unknown_id], words, counts)
        rare_word_id = vocab_ids.index(unknown_id)

    id_map = np.full(len(words) + 2, rare_word_id, np.int32)
    id_map[vocab_ids] = np.arange(len(vocab_ids))
    id_map[[DROPPED, LINE_END]] = DROPPED, LINE_END  # These index the last two elements.

    with write_directory_atomically(output_directory) as directory:
        with open_id_writer(directory) as writer:
            starts, offset = read_document_starts(token_directory)[:-1], 0
            for ids in merger.iterate_blocks():
                first, last = np.searchsorted(starts, [offset, offset + len(ids)])
                writer.write(id_map.take(ids >> 1), starts[first:last] - offset)
                offset += len(ids)
            writer.write(np.empty(0, np.int32), starts[last:] - offset)  # trailing empty documents
        write_json(directory / WORDS_FILE, [words[id] for id in vocab_ids], indent=None)
        np.save(directory / COUNTS_FILE, counts[vocab_ids])
        write_json(directory / MERGED_FILE, serialize_phrases(phrases, words), indent=None)
        rules = read_json(token_directory / TOKENIZE_FILE)
        rules["phrases"] = read_json(phrase_directory / SETTINGS_FILE)
        write_json(directory / TOKENIZE_FILE, rules)
    return f"{len(vocab_ids):,} words, which cover {covered_count / total_count:.1%} of the tokens"


def _sort_by_count(ids: list[int], words: list[str], counts: np.ndarray) -> list[int]:
    """Sort `ids` by descending count, then by the code points of their words."""
    sorted_ids = np.array(sorted(ids, key=words.__getitem__), np.int64)
    return sorted_ids[np.argsort(-counts[sorted_ids], kind="stable")].tolist()
