"""The nearest neighbors of a model's most frequent words, for the report's word lookup."""

from collections.abc import Sequence
from itertools import compress
from typing import TypedDict

import numpy as np
from threadpoolctl import threadpool_limits

from wordshapes.compute.parallel import map_threads
from wordshapes.embeddings.boxes.model import Boxes
from wordshapes.embeddings.model import Model
from wordshapes.embeddings.vocabulary import MISSING

NEIGHBORS_FILE = "neighbours.json"
MAX_INDEXED_WORDS, NEIGHBOR_COUNT, OVERLAP_COUNT = 10_000, 8, 3
_BLOCK_SIZE = 2**24  # similarities in memory per thread
_SEGMENT_COUNT = 64


class NeighborIndex(TypedDict):
    """The lists after `words` have one value for each of the first `len(near)` words."""

    words: list[str]
    near: list[list[int]]  # Indices into `words`, nearest first.
    scores: list[list[int]]  # The neighbors' similarities × 100.
    counts: list[int]  # Empty for a model without counts.
    # Boxes only: -100 × log10 of the fraction of each nearest neighbor that is in the word's box.
    overlaps: list[list[int]]
    resamples: int
    recurs: list[list[int]]  # The number of resamples that have each neighbor too; may be empty.


def build_neighbor_index(model: Model, extra_words: Sequence[str] = ()) -> NeighborIndex:
    """Return the neighbors of the most frequent words of `model`, and of known `extra_words`."""
    counts = np.ones(len(model)) if model.counts is None else model.counts
    frequent_rows = np.argsort(-counts.astype(float), kind="stable")[:MAX_INDEXED_WORDS]
    extra_rows = np.setdiff1d(model.vocabulary.find_rows(extra_words), [MISSING, *frequent_rows])
    rows = np.concatenate([frequent_rows, extra_rows])

    neighbors, scores = _find_neighbors(model, model.shapes[rows], rows)
    stored_rows = np.concatenate([rows, np.setdiff1d(neighbors, rows)])
    row_to_index = np.empty(len(model), int)
    row_to_index[stored_rows] = np.arange(len(stored_rows))
    return NeighborIndex(
        words=[model.words[row] for row in stored_rows],
        near=row_to_index[neighbors].tolist(),
        scores=(100 * scores).round().astype(int).tolist(),
        counts=[] if model.counts is None else model.counts[rows].tolist(),
        overlaps=_compute_overlaps(model, rows, neighbors) if isinstance(model, Boxes) else [],
        resamples=len(model.resamples),
        recurs=_count_recurrences(model, rows, neighbors).tolist() if model.resamples else [],
    )


def _compute_overlaps(model: Boxes, rows: np.ndarray, neighbors: np.ndarray) -> list[list[int]]:
    shapes = model.shapes[neighbors[:, :OVERLAP_COUNT]], model.shapes[rows, None]
    return (-100 * model.entailments(*shapes) / np.log(10)).round().astype(int).tolist()


def _count_recurrences(model: Model, rows: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """Return (n, k) counts of the resamples in which each of the `neighbors` is in the top k."""
    words, counts = [model.words[row] for row in rows], np.zeros_like(neighbors)
    for resample in model.resamples:
        if known_words := list(compress(words, is_known := resample.knows(words))):
            query_rows = resample.vocabulary.find_rows(known_words)
            resample_rows, _ = _find_neighbors(resample, resample.look_up(known_words), query_rows)
            model_rows = model.vocabulary.find_rows(resample.words)[resample_rows]
            counts[is_known] += (neighbors[is_known, :, None] == model_rows[:, None]).any(axis=2)
    return counts


def _find_neighbors(model: Model, shapes: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return (n, k) neighbor rows and similarities of `shapes`, excluding their own `rows`."""

    def search_block(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        similarities = model.score_vocabulary(shapes[block])
        known_indices = np.flatnonzero(rows[block] != MISSING)
        similarities[known_indices, rows[block][known_indices]] = -np.inf
        neighbors = _select_top_k(similarities, min(NEIGHBOR_COUNT, len(model) - 1))
        return neighbors, np.take_along_axis(similarities, neighbors, 1)

    block_count = min(1 + len(rows) * len(model) // _BLOCK_SIZE, len(rows))
    first_block, *other_blocks = np.array_split(np.arange(len(rows)), block_count)
    with threadpool_limits(1):  # BLAS rounding depends on the thread count.
        # The first block fills the model's caches before the threads start.
        results = [search_block(first_block), *map_threads(search_block, other_blocks)]
    return tuple(map(np.concatenate, zip(*results, strict=True)))


def _select_top_k(scores: np.ndarray, k: int) -> np.ndarray:
    """Return (n, k) columns of the highest (n, V) `scores`, sorted. Faster than `argpartition`."""
    # The kth highest of the segment maxima is a lower bound of the top k scores.
    starts = np.arange(0, scores.shape[1], max(scores.shape[1] // _SEGMENT_COUNT, 1))
    lower_bounds = np.sort(np.maximum.reduceat(scores, starts, axis=1))[:, -k, None]
    rows, columns = np.divmod(np.flatnonzero(scores >= lower_bounds), scores.shape[1])
    order = np.lexsort((-scores[rows, columns], rows))
    return columns[order][np.searchsorted(rows, np.arange(len(scores)))[:, None] + np.arange(k)]
