"""`init_from`: initial vectors from a pretrained model, and shrinkage of the result toward them."""

from abc import abstractmethod
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from wordshapes.core.errors import UserError, log_message
from wordshapes.corpus.corpus import Corpus
from wordshapes.embeddings.cosines import l2_normalize
from wordshapes.training.trainer import Trainer

if TYPE_CHECKING:
    from wordshapes.embeddings.model import Model

# The fraction of its change that a word keeps: the minimum, and the increase per z of drift.
_MIN_FRACTION, _FRACTION_PER_Z = 0.4, 0.25
_PRIOR_COUNT = 5  # The initial vector has the weight of this many occurrences.
_MIN_BIN_SIZE, _MAX_BIN_COUNT = 200, 20  # of the bins of words with similar counts
_MOVED_WORD_COUNT, _MIN_LISTED_COUNT, _NEIGHBOR_COUNT = 20, 20, 5


class WarmStartTrainer(Trainer):
    """A trainer of vectors that supports `init_from`."""

    corpus: Corpus
    initial_vectors: np.ndarray | None = None  # Set by `start_from`.

    @abstractmethod
    def get_trained_vectors(self) -> np.ndarray:
        """Return the (words, dim) result of training, before any shrinkage."""

    def export_tensors(self) -> dict[str, np.ndarray]:
        vectors = self.get_trained_vectors()
        if self.initial_vectors is not None:
            vectors, _ = blend_vectors(self.initial_vectors, vectors, self.corpus.counts)
        return {"vectors": vectors}

    def info(self) -> dict[str, Any]:
        if (initial_vectors := self.initial_vectors) is None:
            return super().info()
        blend = blend_vectors(initial_vectors, self.get_trained_vectors(), self.corpus.counts)
        moved_words = list_moved_words(self.corpus, initial_vectors, *blend)
        return super().info() | {"moved_words": moved_words}


@threadpool_limits.wrap(1)  # BLAS rounding depends on the thread count.
def build_initial_vectors(source: Model, corpus: Corpus, dim: int) -> np.ndarray:
    """Return (V, `dim`) unit vectors of `corpus.words` from `source`, or zeros for unknown words.

    The vectors are centered, and reduced by PCA or padded with zeros to `dim`.
    """
    is_known = source.knows(corpus.words)
    if (known_count := is_known.sum()) < 2:
        raise UserError(f"init_from: the model has {known_count} of the corpus's words.")
    if known_count < len(is_known):
        log_message(f"init_from has {known_count:,} of the corpus's {len(is_known):,} words.")
    shapes = source.look_up(compress(corpus.words, is_known))
    vectors = l2_normalize(source.compute_directions(shapes))
    vectors -= vectors.mean(axis=0)
    if vectors.shape[1] > dim:
        vectors = vectors @ np.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -dim:]
    initial_vectors = np.zeros((len(is_known), dim), np.float32)
    initial_vectors[is_known, : vectors.shape[1]] = l2_normalize(vectors)
    return initial_vectors


def blend_vectors(
    initial_vectors: np.ndarray, trained_vectors: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `trained_vectors` shrunk toward `initial_vectors`, and each word's drift as a z-score.

    Every vector drifts in training, on a small corpus mostly by sampling error. So a word keeps
    more of its change if it drifted further than words with similar `counts`. A word with a zero
    initial vector keeps all of it.
    """
    weights = counts**0.75
    mean = np.einsum("w,wd->d", weights / weights.sum(), trained_vectors)  # BLAS would use threads.
    trained_vectors = l2_normalize(trained_vectors - mean)
    cosines, is_known = np.vecdot(trained_vectors, initial_vectors), initial_vectors.any(axis=1)
    order, drifts = np.argsort(counts, kind="stable"), np.zeros(len(counts))
    order = order[is_known[order]]
    for rows in np.array_split(order, np.clip(len(order) // _MIN_BIN_SIZE, 1, _MAX_BIN_COUNT)):
        drifts[rows] = (np.median(cosines[rows]) - cosines[rows]) / max(cosines[rows].std(), 1e-6)
    fractions = np.minimum(_MIN_FRACTION + _FRACTION_PER_Z * drifts.clip(min=0), 1)
    fractions = np.where(is_known, fractions * counts / (counts + _PRIOR_COUNT), 1)
    vectors = initial_vectors + fractions[:, None] * (trained_vectors - initial_vectors)
    return l2_normalize(vectors).astype(np.float32), drifts


@threadpool_limits.wrap(1)
def list_moved_words(
    corpus: Corpus, initial_vectors: np.ndarray, vectors: np.ndarray, drifts: np.ndarray
) -> list[dict[str, Any]]:
    """Return the words of `corpus` with the largest `drifts`, and their old and new neighbors."""

    def find_neighbors(table: np.ndarray, row: int) -> list[str]:
        order = np.argsort(-(table @ table[row]), kind="stable")
        return [corpus.words[i] for i in order[order != row][:_NEIGHBOR_COUNT]]

    order = np.argsort(-drifts, kind="stable")
    is_listed = (corpus.counts >= _MIN_LISTED_COUNT) & (drifts > 0)
    return [
        {
            "word": corpus.words[row],
            "count": int(corpus.counts[row]),
            "cosine": round(float(initial_vectors[row] @ vectors[row]), 3),
            "before": find_neighbors(initial_vectors, row),
            "after": find_neighbors(vectors, row),
        }
        for row in order[is_listed[order]][:_MOVED_WORD_COUNT]
    ]
