"""Weights and ranks the scores that a query gives to the vocabulary."""

import numpy as np

from wordshapes.core.errors import UserError


def select_top_words(words: list[str], scores: np.ndarray, k: int) -> list[tuple[str, float]]:
    """Return (word, score) for the `k` of `words` that have the highest finite `scores`."""
    if k < 0:
        raise UserError(f"k should be 0 or more, not {k}.")
    k = min(k, int(np.isfinite(scores).sum()))
    candidates = np.flatnonzero(scores >= np.partition(scores, -k)[-k])
    top_rows = candidates[np.argsort(-scores[candidates], kind="stable")[:k]]
    return [(words[row], float(scores[row])) for row in top_rows]


def compute_frequency_weights(counts: np.ndarray | None, word_count: int) -> np.ndarray:
    """Return each word's quantile in `counts`, squared: set queries seldom expect rare words."""
    if counts is None:
        return np.ones(word_count, np.float32)
    ranks = np.searchsorted(np.sort(counts), counts, side="right")
    return ((ranks / word_count) ** 2).astype(np.float32)
