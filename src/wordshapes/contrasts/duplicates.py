"""Finds duplicate text, such as retweets and boilerplate, so that a contrast counts it once."""

import numpy as np

from wordshapes.corpus.corpus import LINE_END
from wordshapes.corpus.texts import Texts
from wordshapes.training.jit import kernel

PASSAGE_NGRAM = 8  # A repeated n-gram of this length is a duplicate, regardless of its context.
LINE_NGRAM = 4  # A line is a duplicate if n-grams of this length from one line cover most of it.
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def find_duplicates(texts: Texts, documents: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a mask of `texts.ids`: True for every copy of a text in `documents`, except one.

    The documents are visited in random order. In corpus order, the first group would keep every
    formulaic phrase and the second would lose it, which is a difference in context.
    """
    ids, starts = texts.ids, texts.starts
    padded_ids = np.append(np.int32(LINE_END), ids)
    boundaries = np.flatnonzero(padded_ids == LINE_END)  # Line i is between entries i and i + 1.
    ranks = np.full(len(starts) - 1, -1)
    ranks[documents] = rng.permutation(len(documents))
    line_ranks = ranks[np.searchsorted(starts, boundaries[:-1], side="right") - 1]
    lines = np.argsort(line_ranks, kind="stable")[np.count_nonzero(line_ranks < 0) :]

    is_duplicate = np.zeros(len(padded_ids), bool)
    repeats = np.flatnonzero(_find_sources(padded_ids, boundaries, lines, PASSAGE_NGRAM) >= 0)
    for offset in range(PASSAGE_NGRAM):
        is_duplicate[repeats + offset] = True
    _mark_lines(_find_sources(padded_ids, boundaries, lines, LINE_NGRAM), boundaries, is_duplicate)
    return is_duplicate[1:] & (ids != LINE_END)


@kernel
def _find_sources(
    ids: np.ndarray, boundaries: np.ndarray, lines: np.ndarray, ngram_size: int
) -> np.ndarray:
    """Return, for the n-gram at each index, the first of `lines` that has it, or -1 if it is new.

    An n-gram may include its line's boundaries, so a line of two tokens has one 4-gram.
    """
    sources = np.full(len(ids), -1, np.int32)
    # An open-addressing hash table of 32-bit fingerprints and line numbers.
    slots = np.full((len(ids) * 3 // 2 + 1, 2), -1, np.int32)
    buckets = np.empty(np.diff(boundaries).max() + 2, np.int64)
    fingerprints = np.empty(len(buckets), np.int32)
    for line in lines:
        starts = range(boundaries[line], boundaries[line + 1] + 2 - ngram_size)
        for offset, start in enumerate(starts):
            digest = np.uint64(0)
            for index in range(start, start + ngram_size):
                digest = (digest ^ np.uint64(ids[index] + 2)) * _HASH_MULTIPLIER
                digest ^= digest >> np.uint64(32)
            buckets[offset] = digest % np.uint64(len(slots))
            fingerprints[offset] = np.int32(digest >> np.uint64(32))
        # These reads are independent, so their cache misses overlap. Those below would not.
        for offset, start in enumerate(starts):
            sources[start] = slots[buckets[offset], 1]
        for offset, start in enumerate(starts):
            bucket_index, fingerprint = buckets[offset], fingerprints[offset]
            while slots[bucket_index, 1] >= 0 and slots[bucket_index, 0] != fingerprint:
                bucket_index = bucket_index + 1 if bucket_index + 1 < len(slots) else 0
            sources[start] = slots[bucket_index, 1]
            if sources[start] < 0:
                slots[bucket_index, 0], slots[bucket_index, 1] = fingerprint, line
    return sources


@kernel
def _mark_lines(sources: np.ndarray, boundaries: np.ndarray, is_duplicate: np.ndarray) -> None:
    """Set `is_duplicate` for each line of which one line in `sources` covers more than half."""
    coverage = np.zeros(len(boundaries), np.int64)  # by source line: its tokens in the current line
    covered_until = np.zeros(len(boundaries), np.int64)
    for line in range(len(boundaries) - 1):
        begin, end = boundaries[line], boundaries[line + 1]
        max_coverage = 0
        for start in range(begin, end):
            source = sources[start]
            if source >= 0 and source != line:
                if covered_until[source] <= begin:
                    coverage[source], covered_until[source] = 0, begin + 1
                stop = min(start + LINE_NGRAM, end)
                coverage[source] += stop - max(start, covered_until[source])
                covered_until[source] = stop
                max_coverage = max(max_coverage, coverage[source])
        if 2 * max_coverage > end - begin - 1:
            is_duplicate[begin:end] = True
