"""Detects multiword phrases by normalized PMI (Bouma, 2009).

The first pass scores word pairs with up to two connectors between them. The second pass repeats
this on the text with those pairs merged.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from wordshapes.compute.parallel import map_threads
from wordshapes.core.errors import log_message
from wordshapes.corpus.corpus import WORDS_FILE
from wordshapes.corpus.id_stream import DROPPED
from wordshapes.corpus.normalize import join_words
from wordshapes.corpus.phrase_merging import SETTINGS_FILE, Phrase, PhraseMerger, save_phrases
from wordshapes.corpus.settings import TokenizeSettings
from wordshapes.storage.files import read_json, write_directory_atomically, write_json

MAX_PHRASE_LENGTH = 4  # words, including connectors
MAX_PAIRS_IN_MEMORY = 1 << 21

# Excluded from phrases, since "has been" and "such as" score as high as proper names.
_FUNCTION_WORDS = """
    i me my we us our you your he him his she her it its they them their this that these those
    there who whom whose which what when where why how am is are was were be been being have has
    had having do does did can could shall should will would may might must not no nor but if
    than then as so such also very too more most less much many some any each every both either
    neither other into onto upon about between among through during because while although
    however whether rather t d ll m re ve"""
# Numbers, punctuation, tags, emoji, and words that end in hiragana, which are rarely nouns.
_is_excluded_token = re.compile(r"^[\d.,]+$|^N$|^\W|[!-/:-@\[-`{-~ぁ-ゖ]$").search


def write_phrases(token_directory: Path, output_directory: Path, settings: TokenizeSettings) -> str:
    """Write the phrases of `token_directory` to `output_directory`, and return a summary line."""
    is_enabled = settings.phrases.learn or settings.phrases.add
    phrases = (
        _find_phrases(token_directory, settings, output_directory.parent) if is_enabled else []
    )
    with write_directory_atomically(output_directory) as directory:
        save_phrases(directory, phrases)
        write_json(
            directory / SETTINGS_FILE, settings.phrases.model_dump() if is_enabled else False
        )
    examples = ", ".join(phrase.word for phrase in phrases[:5])
    return f"{len(phrases):,} phrases, such as {examples}" if phrases else "no phrases"


def _find_phrases(directory: Path, settings: TokenizeSettings, temp_root: Path) -> list[Phrase]:
    """Return the user-defined and learned phrases of the tokens in `directory`, by frequency."""
    words = read_json(directory / WORDS_FILE)
    user_phrases = _parse_user_phrases(words, settings) if settings.phrases.add else {}
    merger = PhraseMerger(directory, words, [p for ps in user_phrases.values() for p in ps])
    counts = merger.count_words()
    for is_first_pass in (True, False) if settings.phrases.learn else ():
        new_phrases = _PairScorer(merger, counts, settings, is_first_pass).find_phrases(temp_root)
        merger = PhraseMerger(directory, words, [*merger.phrases, *new_phrases])
        counts = merger.count_words()

    word_counts = dict(zip(merger.words, counts.tolist(), strict=True))
    unmatched_texts = [
        t for t, ps in user_phrases.items() if not any(word_counts[p.word] for p in ps)
    ]
    if unmatched_texts:
        log_message(f"These phrases were never merged: {', '.join(map(repr, unmatched_texts))}.")
    # Filter by the final counts: york_city becomes rare once new_york_city is merged.
    by_ids = {p.ids: p._replace(frequency=word_counts[p.word]) for p in reversed(merger.phrases)}
    min_count = settings.phrases.min_count
    phrases = [p for p in by_ids.values() if p.frequency >= (min_count if p.score else 1)]
    return sorted(phrases, key=lambda phrase: (-phrase.frequency, phrase.word, phrase.ids))


def _parse_user_phrases(words: list[str], settings: TokenizeSettings) -> dict[str, list[Phrase]]:
    """Map each multiword text of `phrases.add` to its variants with and without punctuation."""
    from wordshapes.corpus.split import TextBatch, tokenize_batch  # Polars is slow to import.
    from wordshapes.corpus.tokenize import TokenEncoder

    encoder, texts = TokenEncoder(settings), settings.phrases.add
    encoder.word_ids.update(zip(words, range(len(words)), strict=True))
    chunks = [text.replace("_", " ") for text in texts]
    batch = tokenize_batch(TextBatch(chunks, list(range(len(texts)))), settings)
    id_sequences = np.split(encoder.encode_batch(batch), batch.document_starts[1:])
    variants: dict[str, list[Phrase]] = {}
    for text, ids in zip(texts, id_sequences, strict=True):
        if len(ids := ids[ids >= 0]) > 1:
            variants[text] = []
            if ids.max() < 2 * len(words):  # All of its words occur in the corpus.
                word = join_words([words[id] for id in ids >> 1])
                ids[0] &= ~1
                variants[text] = [Phrase(word, tuple(v.tolist()), None) for v in (ids, ids & ~1)]
    return variants


class _PairScorer:
    """One pass. A pair's key is its flat index in a (left, right, connector, connector) array."""

    def __init__(
        self, merger: PhraseMerger, counts: np.ndarray, settings: TokenizeSettings, is_first: bool
    ) -> None:
        self.merger, self.counts, self.is_first_pass = merger, counts, is_first
        self.min_count = settings.phrases.min_count
        default_threshold = 0.35 if settings.tokenizer == "japanese" else 0.5
        self.threshold = settings.phrases.threshold or default_threshold
        connectors = {word.lower() for word in settings.phrases.connectors}
        function_words = set(_FUNCTION_WORDS.split())

        # LINE_END indexes the extra last element of each array.
        self.lengths = np.zeros(len(counts) + 1, np.int8)  # in words; 0 for an excluded word
        self.connector_indexes = np.zeros(len(counts) + 1, np.int16)  # into `self.connectors`
        self.connectors: list[tuple[int, ...]] = [()]
        self.component_ids: dict[int, tuple[int, ...]] = {}
        for id in np.flatnonzero(counts >= self.min_count).tolist():
            if (word := merger.words[id]).lower() in connectors:
                self.connector_indexes[id] = len(self.connectors)
                self.connectors.append((2 * id,))
            elif word.lower() not in function_words and not _is_excluded_token(word):
                self.lengths[id] = 1
        for phrase, id in zip(merger.phrases, merger.phrase_ids.tolist(), strict=True):
            self.component_ids[id] = phrase.ids
            self.lengths[id] = len(phrase.ids) if phrase.score else 0  # Never extend a user phrase.
        self.shape = (len(counts), len(counts), len(self.connectors), len(self.connectors))

    def find_phrases(self, temp_root: Path) -> Iterator[Phrase]:
        """Yield the pairs above the NPMI threshold, with temporary files under `temp_root`."""
        total = self.counts.sum()
        runs = map_threads(self._count_pairs, self.merger.iterate_blocks())
        for keys, counts in _sum_sorted_runs(runs, temp_root):
            keys, counts = keys[counts >= self.min_count], counts[counts >= self.min_count]
            left, right, *_ = pairs = np.array(np.unravel_index(keys, self.shape))
            expected = self.counts[left] / total * self.counts[right] / total
            scores = (np.log(counts / total / expected) / -np.log(counts / total)).round(6)
            is_phrase = scores > self.threshold
            for pair, score in zip(pairs.T[is_phrase].tolist(), scores[is_phrase], strict=True):
                yield self._make_phrase(pair, float(score))

    def _make_phrase(self, pair: list[int], score: float) -> Phrase:
        left_ids, right_ids = (self.component_ids.get(id, (2 * id,)) for id in pair[:2])
        ids = (*left_ids, *self.connectors[pair[2]], *self.connectors[pair[3]], *right_ids)
        return Phrase(join_words([self.merger.words[id >> 1] for id in ids]), ids, score)

    def _count_pairs(self, ids: np.ndarray) -> np.ndarray:
        """Return (pairs, 2): the sorted distinct keys in a block of `ids`, and their counts."""
        ids = np.append(ids[ids != 2 * DROPPED], np.full(3, -1, np.int32))
        words, is_adjacent = ids >> 1, (ids & 1) == 0
        lengths, connectors = self.lengths.take(words), self.connector_indexes.take(words)
        can_end, is_connector = (lengths > 0) & is_adjacent, (connectors > 0) & is_adjacent

        keys, can_start = [], lengths[:-3] > 0
        for distance in 1, 2, 3:
            starts = np.flatnonzero(can_start & can_end[distance:][: len(can_start)])
            word_counts = lengths[starts] + lengths[starts + distance]
            is_within_limit = word_counts + distance - 1 <= MAX_PHRASE_LENGTH
            starts = starts[is_within_limit & (self.is_first_pass | (word_counts > 2))]
            key = words[starts].astype(np.int64) * len(self.counts) + words[starts + distance]
            for i in 1, 2:
                key = key * len(self.connectors) + (connectors[starts + i] if i < distance else 0)
            keys.append(key)
            can_start &= is_connector[distance:][: len(can_start)]
        return np.column_stack(np.unique(np.concatenate(keys), return_counts=True))


def _sum_sorted_runs(runs: Iterable[np.ndarray], temp_root: Path) -> Iterator[tuple]:
    """Yield (keys, total counts) for one key range at a time, by an external merge of `runs`."""
    with TemporaryFile(dir=temp_root) as file:
        offsets = np.cumsum([0, *(file.write(run.tobytes()) // 16 for run in runs)])
        if not offsets[-1]:
            return
        file.flush()
        pairs = np.memmap(file, np.int64, mode="r").reshape(-1, 2)
        stride = max(1, MAX_PAIRS_IN_MEMORY // 256)
        key_limits = [*np.unique(pairs[::stride, 0])[256::256], np.iinfo(np.int64).max]
        unread_runs = np.split(pairs, offsets[1:-1])
        for key_limit in key_limits:
            splits = [(run, bisect_left(run[:, 0], key_limit)) for run in unread_runs]
            partition = np.concatenate([run[:index] for run, index in splits])
            unread_runs = [run[index:] for run, index in splits]
            keys, counts = partition[np.argsort(partition[:, 0], kind="stable")].T
            group_starts = np.flatnonzero(np.diff(keys, prepend=-1))
            yield keys[group_starts], np.add.reduceat(counts, group_starts)
