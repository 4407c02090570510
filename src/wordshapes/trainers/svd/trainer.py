"""A truncated SVD of the positive pointwise mutual information (PPMI) of co-occurrence counts."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.linalg import LinearOperator, eigsh
from threadpoolctl import threadpool_limits

from wordshapes.compute import resources
from wordshapes.compute.parallel import map_threads
from wordshapes.core.errors import UserError
from wordshapes.corpus.corpus import Corpus
from wordshapes.trainers.svd.settings import SvdSettings
from wordshapes.training.cooccurrence import Cells, count_cooccurrences
from wordshapes.training.trainer import EpochChunk, Trainer, TrainerOptions, check_memory

_MIN_CELLS_PER_SHARD = 500_000  # Fewer take less time than starting a thread.


def _get_cells(group: int, cells: Cells) -> Cells:
    return cells


def compute_ppmi(corpus: Corpus, settings: SvdSettings, temp_directory: Path | None) -> csr_array:
    """Return max(0, log P(a, b) / (P(a) P(b))) for each pair of words of `corpus`."""
    groups = count_cooccurrences(corpus, settings, _get_cells, temp_directory)
    a, b, counts = (np.concatenate(arrays) for arrays in zip(*groups, strict=True))
    word_count = len(corpus.words)
    totals = np.bincount(a, counts, word_count) + np.bincount(b, counts * (a != b), word_count)
    marginals = (totals / np.sqrt(totals.sum())).astype(np.float32)
    pmi = np.log(counts / (marginals[a] * marginals[b]))
    pmi[a == b] /= 2  # Adding the transpose doubles the diagonal.
    coordinates = a[pmi > 0], b[pmi > 0]
    triangle = coo_array((pmi[pmi > 0], coordinates), shape=(word_count, word_count)).tocsr()
    return triangle + triangle.T


def _make_parallel_operator(matrix: csr_array) -> LinearOperator:
    """Shard `matrix` by rows, so that a product does not depend on the thread count."""
    shard_count = min(resources.get_thread_count(), 1 + matrix.nnz // _MIN_CELLS_PER_SHARD)
    shards = [matrix[i::shard_count] for i in range(shard_count)]  # Strided, for load balance.

    def multiply_vector(vector: np.ndarray) -> np.ndarray:
        product = np.empty_like(vector)
        for i, shard_product in enumerate(map_threads(lambda shard: shard @ vector, shards)):
            product[i::shard_count] = shard_product
        return product

    return LinearOperator(matrix.shape, multiply_vector, dtype=matrix.dtype)


class SvdTrainer(Trainer):
    """Runs one epoch. The loss is the unexplained fraction of the matrix's squared norm."""

    settings: SvdSettings
    epochs = 1
    loss = 1.0

    def __init__(self, corpus: Corpus, settings: SvdSettings, options: TrainerOptions) -> None:
        check_memory(corpus, settings.dim, table_count=6)
        self.settings, self.seed = settings, options.seed
        self.matrix = compute_ppmi(corpus, settings, options.temp_directory)
        if not self.matrix.nnz:
            raise UserError("no two words co-occur more often than by chance. Use more text.")
        self.state = {"vectors": np.zeros((len(corpus.words), settings.dim), np.float32)}

    def estimate_loss(self) -> float:
        return self.loss

    def run_epoch(self, epoch: int) -> Iterator[EpochChunk]:
        v0 = np.random.default_rng(self.seed).standard_normal(self.matrix.shape[0], np.float32)
        rank = min(self.settings.dim, len(v0) - 1)  # Any further dimensions stay zero.
        # The matrix is symmetric, so its singular vectors are its eigenvectors.
        with threadpool_limits(1):  # BLAS's rounding depends on the thread count.
            values, vectors = eigsh(_make_parallel_operator(self.matrix), rank, v0=v0, tol=1e-4)
        scaled_vectors = vectors * abs(values) ** self.settings.singular_power
        self.state["vectors"][:, :rank] = scaled_vectors[:, np.argsort(-abs(values))]
        self.loss = float(1 - np.sum(values**2) / np.sum(self.matrix.data**2))
        yield EpochChunk(self.loss, 1, 1)

    def export_tensors(self) -> dict[str, np.ndarray]:
        return dict(self.state)
