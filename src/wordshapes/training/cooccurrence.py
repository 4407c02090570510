"""Co-occurrence counts, computed row by row from an inverted index, with no hash table or sort.

The matrix is symmetric, so only the cells with column <= row are stored.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wordshapes.compute import spill
from wordshapes.compute.parallel import map_workers
from wordshapes.core.errors import UserError
from wordshapes.corpus.corpus import LINE_END, Corpus
from wordshapes.training import simd
from wordshapes.training.jit import inline, kernel
from wordshapes.training.settings import CooccurrenceSettings

GROUP_COUNT = 64  # Word w is in group w % GROUP_COUNT, which balances the frequent words.


class Cells(NamedTuple):
    """Nonzero cells of the matrix, in coordinate format."""

    rows: np.ndarray  # (cells,) int32
    columns: np.ndarray  # (cells,) int32
    counts: np.ndarray  # (cells,) float32


class _InvertedIndex(NamedTuple):
    ids: np.ndarray  # the corpus
    positions: np.ndarray  # (tokens,) indices into `ids`, grouped by word
    word_counts: np.ndarray  # (words,) the size of each word's group


def count_cooccurrences[T](
    corpus: Corpus,
    settings: CooccurrenceSettings,
    transform: Callable[[int, Cells], T],
    temp_directory: Path | None,
) -> Iterator[T]:
    """Count each word group's rows in a parallel task, and yield `transform(group, cells)`."""
    ids, counts, total_cell_count = corpus.ids, corpus.counts, 0
    dtype = np.dtype("u4" if len(ids) < 2**32 else "i8")
    with spill.map_temporary_array(int(counts.sum()), dtype, temp_directory) as positions:
        _index_positions(np.asarray(ids), np.cumsum(counts) - counts, np.asarray(positions))
        task = partial(_count_group, _InvertedIndex(ids, positions, counts), settings, transform)
        for cell_count, result in map_workers(task, range(GROUP_COUNT)):
            total_cell_count += cell_count
            yield result
    if not total_cell_count:
        raise UserError("there is nothing to train on: no line has two words of the vocabulary.")


def _count_group[T](
    index: _InvertedIndex,
    settings: CooccurrenceSettings,
    transform: Callable[[int, Cells], T],
    group: int,
) -> tuple[int, T]:
    is_plus_one = settings.counting == "plus_one"
    weights = np.ones(settings.window) if is_plus_one else 1 / np.arange(1, settings.window + 1)
    words = np.arange(group, len(index.word_counts), GROUP_COUNT)
    capacity = np.minimum(words + 1, 2 * settings.window * index.word_counts[words]).sum() + 1
    cells = Cells(*(np.empty(capacity, dtype) for dtype in (np.int32, np.int32, np.float32)))
    cell_count = _count_rows(words, _InvertedIndex(*map(np.asarray, index)), weights, cells)
    cells.counts[:cell_count] += is_plus_one
    return cell_count, transform(group, Cells(*(array[:cell_count] for array in cells)))


@kernel
def _index_positions(ids: np.ndarray, cursors: np.ndarray, positions: np.ndarray) -> None:
    for position in range(len(ids)):
        word = ids[position]
        if word != LINE_END:
            positions[cursors[word]] = position
            cursors[word] += 1


@kernel
def _count_rows(words: np.ndarray, index: _InvertedIndex, weights: np.ndarray, cells: Cells) -> int:
    """Fill `cells` with the rows of `words`, given `weights` by distance. Return the cell count."""
    ids, positions, word_counts = index
    stops, dense_row, cell_count = np.cumsum(word_counts), np.zeros(len(word_counts) + 1), 0
    for word in words:
        first_cell = cell_count
        for i in range(stops[word] - word_counts[word], stops[word]):
            cache_line = positions[min(i + 8, len(positions) - 1)] // simd.LANES
            for offset in (-1, 0, 1):
                simd.prefetch(simd.view_as_rows(ids), cache_line + offset)
            for direction in (-1, 1):
                position = np.int64(positions[i])
                cell_count = _count_half_window(
                    word, ids, position, direction, weights, dense_row, cells.columns, cell_count
                )
        for cell in range(first_cell, cell_count):
            cells.rows[cell], cells.counts[cell] = word, dense_row[cells.columns[cell]]
            dense_row[cells.columns[cell]] = 0
        dense_row[word + 1] = 0
    return cell_count


@inline
def _count_half_window(
    word: int,
    ids: np.ndarray,
    position: int,
    direction: int,
    weights: np.ndarray,
    dense_row: np.ndarray,
    columns: np.ndarray,
    cell_count: int,
) -> int:
    """Add to `dense_row`, append its newly nonzero `columns`, and return the new `cell_count`."""
    for distance in range(len(weights)):
        position += direction
        if position < 0 or ids[position] == LINE_END:
            break
        # Columns above the diagonal go to the dummy column word + 1, which avoids a branch.
        column = np.uint32(min(ids[position], word + 1))
        columns[np.uint64(cell_count)] = column
        cell_count += (dense_row[column] == 0) & (column <= word)
        dense_row[column] += weights[distance]
    return cell_count
