"""GloVe's cells, partitioned into 64 × 64 blocks by the groups of their two words, and shuffled.

Blocks that share no group can be trained in parallel, and a block's table rows stay in the cache.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from wordshapes.compute import spill
from wordshapes.corpus.corpus import Corpus
from wordshapes.trainers.glove.settings import GloveSettings
from wordshapes.training.cooccurrence import GROUP_COUNT, Cells, count_cooccurrences
from wordshapes.training.jit import kernel
from wordshapes.training.randomness import draw_uniform, generate_keys
from wordshapes.training.trainer import TrainerOptions

CELL_DTYPE = np.dtype([("a", "i4"), ("b", "i4"), ("log_count", "f4"), ("weight", "f4")])


class Blocks(NamedTuple):
    cells: np.ndarray  # CELL_DTYPE. Each represents both (a, b) and (b, a).
    offsets: np.ndarray  # (GROUP_COUNT ** 2 + 1,) the index of each block's first cell


def assign_table_rows(word_count: int) -> np.ndarray:
    """Return the table row of each of `word_count` words. A group's rows are contiguous."""
    words = np.arange(word_count, dtype=np.int32)
    return words % GROUP_COUNT * math.ceil(word_count / GROUP_COUNT) + words // GROUP_COUNT


def schedule_round(round_index: int) -> np.ndarray:
    """Return the block pairs (GROUP_COUNT / 2, 2) of `round_index`. No two pairs share a group.

    Every block occurs in exactly one of the GROUP_COUNT rounds.
    """
    a = np.arange(GROUP_COUNT)
    b = (round_index - a) % GROUP_COUNT
    off_diagonal = np.stack([a * GROUP_COUNT + b, b * GROUP_COUNT + a], axis=1)[a < b]
    return np.concatenate([off_diagonal, (a * GROUP_COUNT + b)[a == b].reshape(-1, 2)])


def build_blocks(corpus: Corpus, settings: GloveSettings, options: TrainerOptions) -> Blocks:
    """Count the co-occurrences in `corpus`, and return them as blocks shuffled by the seed."""
    table_rows, directory = assign_table_rows(len(corpus.words)), options.temp_directory
    build = partial(_build_group, settings, table_rows, generate_keys(GROUP_COUNT, options.seed))
    block_sizes = [0]

    def iter_groups() -> Iterator[np.ndarray]:
        for cells, sizes in count_cooccurrences(corpus, settings, build, directory):
            block_sizes.extend(sizes)
            yield cells

    return Blocks(
        spill.concatenate_arrays(iter_groups(), CELL_DTYPE, directory), np.cumsum(block_sizes)
    )


def _build_group(
    settings: GloveSettings, table_rows: np.ndarray, keys: np.ndarray, group: int, cells: Cells
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `cells` of `group` as CELL_DTYPE records in block order, and the block sizes."""
    sizes = np.bincount(cells.columns & (GROUP_COUNT - 1), minlength=GROUP_COUNT)
    log_counts = np.log(cells.counts)
    weights = np.exp(settings.alpha * np.minimum(log_counts - math.log(settings.x_max), 0))
    output, offsets = np.empty(len(log_counts), CELL_DTYPE), np.cumsum(sizes) - sizes
    _shuffle_into_blocks(cells, log_counts, weights, table_rows, offsets, keys[group], output)
    return output, sizes


@kernel
def _shuffle_into_blocks(
    cells: Cells,
    log_counts: np.ndarray,
    weights: np.ndarray,
    table_rows: np.ndarray,
    offsets: np.ndarray,
    key: np.uint64,
    output: np.ndarray,
) -> None:
    """Insert each cell at a random index of its block: the inside-out Fisher-Yates shuffle."""
    sizes = np.zeros(GROUP_COUNT, np.int64)
    for i in range(len(output)):
        block = cells.columns[i] % GROUP_COUNT
        index = offsets[block] + int(draw_uniform(key, i) * (sizes[block] + 1))
        output[offsets[block] + sizes[block]] = output[index]
        sizes[block] += 1
        cell = output[index]
        cell.a, cell.b = table_rows[cells.rows[i]], table_rows[cells.columns[i]]
        cell.log_count, cell.weight = log_counts[i], weights[i]
