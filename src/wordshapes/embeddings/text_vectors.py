"""Text embeddings as weighted sums of word vectors."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from wordshapes.core.errors import log_message
from wordshapes.corpus.settings import SubsampleSettings
from wordshapes.corpus.subsample import compute_keep_probabilities
from wordshapes.corpus.texts import Texts
from wordshapes.embeddings.cosines import l2_normalize


def tokenize_for_model(
    info: dict[str, Any], texts: Iterable[Any], overrides: dict[str, Any] | None
) -> Texts:
    """Return `texts` tokenized with the settings in a model's `info`, updated by `overrides`."""
    # An imported model has no tokenizer settings. Its vocabulary resolves case on lookup.
    settings = (info.get("tokenize") or {"lowercase": False}) | (overrides or {})
    return Texts.from_texts(texts, settings, info.get("phrases", []))


def compute_rarity_weights(counts: np.ndarray) -> np.ndarray:
    """Return, for each of `counts`, the probability that default subsampling keeps the word."""
    return compute_keep_probabilities(counts.clip(min=1), SubsampleSettings())


def compute_word_weights(words: list[str], counts: np.ndarray | None) -> np.ndarray:
    """Return a weight in [0, 1] for each of `words`, which is lower for frequent words.

    Without `counts`, frequency is estimated from rank if the order allows it, or else from length.
    """
    if counts is not None:
        return compute_rarity_weights(counts)
    lengths = np.fromiter(map(len, words), np.float32)
    if _is_frequency_ordered(words, lengths):
        return compute_rarity_weights(len(words) / np.arange(1, len(words) + 1))  # Zipf's law
    return (lengths / np.median(lengths)).clip(max=1) ** 2


def sum_word_vectors(texts: Texts, is_known: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return the normalized sum for each of `texts`. `vectors` has a row per word in `is_known`."""
    table = np.zeros((len(texts.words), vectors.shape[1]), np.float32)
    table[is_known] = vectors
    sums = _sum_rows(texts, table)
    if zero_count := len(sums) - np.count_nonzero(sums.any(axis=1)):
        log_message(
            f"warning: {zero_count:,} of {len(sums):,} texts have no known word. "
            "Their rows are zero."
        )
    return l2_normalize(sums)


def average_word_scores(texts: Texts, is_known: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the sum of `scores` per 100 tokens of each of `texts`, or NaN if it has no known word.

    `scores` has a value per word in `is_known`.
    """
    table = np.zeros((len(texts.words), 3))  # score, known token count, token count
    table[is_known, 0], table[:, 1], table[:, 2] = scores, is_known, 1
    totals, known_counts, token_counts = _sum_rows(texts, table).T
    if empty_count := np.sum(known_counts == 0):
        log_message(f"warning: {empty_count:,} texts have no known word. Their scores are NaN.")
    return 100 * totals / np.where(known_counts, token_counts, np.nan)


def _sum_rows(texts: Texts, table: np.ndarray) -> np.ndarray:
    """Return, for each of `texts`, the sum of its tokens' rows. `table` has a row per word."""
    table = np.pad(table, [(0, 1), (0, 0)])  # The last row is for the line separator, id -1.
    tokens = np.ones(len(texts.ids), np.float32), texts.ids % len(table), texts.starts
    return csr_array(tokens, shape=(len(texts), len(table))) @ table


def _is_frequency_ordered(words: list[str], lengths: np.ndarray) -> bool:
    """Test whether the first 100 `words` are short and unsorted, as the most frequent ones are."""
    ascending_count = sum(a < b for a, b in pairwise(words[:100]))
    return 25 < ascending_count < 75 and bool(lengths[:100].mean() < 0.75 * lengths.mean())
