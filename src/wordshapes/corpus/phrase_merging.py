"""Merges phrases while word ids are streamed, so that no merged copy of the ids is stored."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wordshapes.compute.parallel import map_threads
from wordshapes.corpus.id_stream import DROPPED, read_id_blocks
from wordshapes.corpus.normalize import join_words

PHRASES_FILE = "phrases.tsv"
SETTINGS_FILE = "settings.json"

_FILTER_BITS = 22

# [score, *words], as a model saves it. A word that follows punctuation has a leading space.
SerializedPhrase = list[Any]


class Phrase(NamedTuple):
    word: str
    ids: tuple[int, ...]  # flagged ids: see id_stream.py
    score: float | None  # None for a user-defined phrase
    frequency: int = 0


def save_phrases(directory: Path, phrases: Sequence[Phrase]) -> None:
    """Write `phrases` to PHRASES_FILE in `directory`."""
    rows = [(p.word, p.frequency, p.score or "", " ".join(map(str, p.ids))) for p in phrases]
    lines = ["\t".join(map(str, row)) + "\n" for row in [("phrase", "count", "npmi", "ids"), *rows]]
    (directory / PHRASES_FILE).write_text("".join(lines), encoding="utf-8", newline="\n")


def read_phrases(directory: Path) -> list[Phrase]:
    """Return the phrases that `save_phrases` wrote to `directory`."""
    lines = (directory / PHRASES_FILE).read_text(encoding="utf-8").split("\n")[1:-1]
    return [
        Phrase(word, tuple(map(int, ids.split())), float(score) if score else None, int(count))
        for word, count, score, ids in (line.split("\t") for line in lines)
    ]


def serialize_phrases(phrases: Sequence[Phrase], words: list[str]) -> list[SerializedPhrase]:
    """Return `phrases` with each id replaced by its entry in `words`."""
    return [[p.score, *(" " * (id & 1) + words[id >> 1] for id in p.ids)] for p in phrases]


def deserialize_phrases(
    serialized_phrases: Sequence[SerializedPhrase], words: list[str]
) -> list[Phrase]:
    """Return the `serialized_phrases` that use only `words`, with ids that index `words`."""
    word_ids = {word: id for id, word in enumerate(words)} if serialized_phrases else {}
    phrases = []
    for score, *parts in serialized_phrases:
        phrase_words = [part.removeprefix(" ") for part in parts]
        if all(word in word_ids for word in phrase_words):
            pairs = zip(phrase_words, parts, strict=True)
            flagged_ids = tuple(2 * word_ids[word] + (word != part) for word, part in pairs)
            phrases.append(Phrase(join_words(phrase_words), flagged_ids, score))
    return phrases


class PhraseMerger:
    """Merges `phrases` in `tokens`, an array of flagged ids or the directory that stores them.

    Overlaps resolve in favor of user-defined phrases, then longer ones, then higher scores.
    """

    def __init__(
        self, tokens: Path | np.ndarray, words: list[str], phrases: Sequence[Phrase]
    ) -> None:
        self.tokens, self.words = tokens, list(words)
        self.phrases = sorted(phrases, key=_get_precedence)
        self.phrase_ids = np.empty(0, np.int64)
        if not phrases:
            return
        ids = {word: id for id, word in enumerate(words)}  # `words` may already contain new_york.
        self.phrase_ids = np.array([ids.setdefault(p.word, len(ids)) for p in self.phrases])
        self.words = list(ids)

        # A trie whose first nodes are the words. An edge's key packs its parent node and an id.
        edges: dict[int, int] = {}
        ranks: dict[int, int] = {}
        for rank, phrase in enumerate(self.phrases):
            node = phrase.ids[0] >> 1
            for id in phrase.ids[1:]:
                node = edges.setdefault((node << 32) + id, len(words) + len(edges))
            ranks.setdefault(node, rank)
        self.edge_keys, self.child_nodes = np.array(sorted(edges.items())).T.copy()
        self.ranks = np.array([ranks.get(node, -1) for node in self.child_nodes.tolist()])
        self.bigram_filter = np.zeros(1 << _FILTER_BITS, bool)  # set for each phrase's first bigram
        self.bigram_filter[_hash_bigrams(*np.array([p.ids[:2] for p in phrases], np.int32).T)] = 1

    def iterate_blocks(self) -> Iterator[np.ndarray]:
        """Yield blocks of flagged ids. A phrase becomes its own id, padded with 2 * DROPPED."""
        blocks = read_id_blocks(self.tokens) if isinstance(self.tokens, Path) else [self.tokens]
        return map_threads(self._merge_block, blocks) if self.phrases else iter(blocks)

    def count_words(self) -> np.ndarray:
        """Return the count of each of `self.words` after merging."""
        counts = np.zeros(len(self.words) + 2, np.int64)  # DROPPED and LINE_END index the last two.
        for ids in self.iterate_blocks():
            np.add.at(counts, ids >> 1, 1)
        return counts[:-2]

    def _merge_block(self, ids: np.ndarray) -> np.ndarray:
        starts, ends, ranks = _remove_overlaps(*self._find_matches(ids))
        ids[starts] = 2 * self.phrase_ids[ranks] + (ids[starts] & 1)
        while len(starts):
            ids[starts := starts + 1] = 2 * DROPPED
            starts, ends = starts[starts + 1 < ends], ends[starts + 1 < ends]
        return ids

    def _find_matches(self, ids: np.ndarray) -> np.ndarray:
        """Return (3, matches): the start, end and rank of each match in `ids`, sorted by start."""
        starts = np.flatnonzero(self.bigram_filter.take(_hash_bigrams(ids[:-1], ids[1:])))
        nodes, length = (ids[starts] >> 1).astype(np.int64), 1
        matches_by_length = [np.empty((3, 0), np.int64)]
        while len(starts):
            keys = (nodes << 32) + ids.take(starts + length, mode="clip")
            edges = np.searchsorted(self.edge_keys[:-1], keys)
            has_edge = (self.edge_keys[edges] == keys) & (starts + length < len(ids))
            starts, edges, length = starts[has_edge], edges[has_edge], length + 1
            nodes, ranks = self.child_nodes[edges], self.ranks[edges]
            matches_by_length.append(np.array([starts, starts + length, ranks])[:, ranks >= 0])
        matches = np.hstack(matches_by_length)
        return matches[:, np.argsort(matches[0], kind="stable")]


def _get_precedence(phrase: Phrase) -> tuple:
    return phrase.score is not None, -len(phrase.ids), -(phrase.score or 0), phrase.ids


def _hash_bigrams(first_ids: np.ndarray, second_ids: np.ndarray) -> np.ndarray:
    hashes = (first_ids >> 1).view(np.uint32) * np.uint32(0x9E3779B1) + second_ids.view(np.uint32)
    return hashes & ((1 << _FILTER_BITS) - 1)


def _remove_overlaps(starts: np.ndarray, ends: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    is_disjoint = np.ones(len(starts) + 1, bool)  # from all earlier matches
    is_disjoint[1:-1] = starts[1:] >= np.maximum.accumulate(ends)[:-1]
    is_selected = is_disjoint[:-1] & is_disjoint[1:]

    conflicts = np.flatnonzero(~is_selected)
    conflicts = conflicts[np.argsort(ranks[conflicts], kind="stable")]
    covered_positions: set[int] = set()
    for index, start, end in np.array([conflicts, starts[conflicts], ends[conflicts]]).T.tolist():
        if covered_positions.isdisjoint(span := range(start, end)):
            covered_positions.update(span)
            is_selected[index] = True
    return np.array([starts, ends, ranks])[:, is_selected]
