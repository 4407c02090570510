"""Decodes trees from predicted distances and depths."""

import numpy as np


def decode_spanning_trees(
    distances: np.ndarray, depths: np.ndarray, punctuation: np.ndarray
) -> np.ndarray:
    """Return the heads of the minimum spanning trees of `distances`, rooted by `find_roots`.

    `distances` is (sentences, n, n); `depths`, `punctuation` and the result are (sentences, n).
    Punctuation does not affect the other words' tree, and attaches to its nearest word.
    """
    sentence_count, length = depths.shape
    rows, infinity = np.arange(sentence_count), length * length
    weights = _rank_edges(distances, punctuation)

    # Prim's algorithm, vectorized over sentences. One SciPy call per sentence is 18 times slower.
    current = find_roots(depths, punctuation)
    heads = np.zeros((sentence_count, length), np.int64)
    is_unvisited = np.ones((sentence_count, length), bool)
    min_weights = np.full((sentence_count, length), infinity)
    for _ in range(length - 1):
        is_unvisited[rows, current] = False
        min_weights[rows, current] = infinity
        candidates = weights[rows, current]
        is_lower = is_unvisited & (candidates < min_weights)
        np.copyto(min_weights, candidates, where=is_lower)
        np.copyto(heads, current[:, None] + 1, where=is_lower)
        current = min_weights.argmin(1)
    return heads


def to_head_indices(heads: np.ndarray) -> np.ndarray:
    """Return `heads` (sentences, n) as zero-based indices, with the root as its own head."""
    return np.where(heads > 0, heads - 1, np.arange(heads.shape[1]))


def find_roots(depths: np.ndarray, punctuation: np.ndarray) -> np.ndarray:
    """Return the index of each sentence's minimum in `depths`, avoiding `punctuation`."""
    return np.lexsort((depths, punctuation))[:, 0]


def _rank_edges(distances: np.ndarray, punctuation: np.ndarray) -> np.ndarray:
    """Rank edges by their number of punctuation endpoints, then distance, then word index."""
    sentence_count, length = punctuation.shape
    left, right = np.triu_indices(length, 1)
    punctuation_counts = punctuation[:, left].astype(np.int8) + punctuation[:, right]
    order = np.lexsort((distances[:, left, right], punctuation_counts))
    ranks = np.zeros((sentence_count, length, length), np.int64)
    ranks[np.arange(sentence_count)[:, None], left[order], right[order]] = np.arange(len(left))
    return ranks + ranks.swapaxes(1, 2)
