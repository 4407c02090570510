"""fastText: a word's vector is a word-specific component plus its character n-grams' vectors.

The loss depends only on that sum, so word2vec's step trains the sums at no cost for the n-grams.
Between epochs the n-gram vectors are fitted to the sums, and the word-specific components decay.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from wordshapes.corpus.corpus import Corpus
from wordshapes.embeddings.subwords.ngrams import extract_ngrams
from wordshapes.trainers.fasttext.kernel import NgramRegression
from wordshapes.trainers.fasttext.settings import FastTextSettings
from wordshapes.trainers.word2vec.trainer import Word2VecTrainer
from wordshapes.training.simd import allocate_zeros, pad_width
from wordshapes.training.trainer import EpochChunk, TrainerOptions, check_memory

_L2_PENALTY = 0.6  # on the n-gram vectors, where a word with a count of 16 has weight 1
# At count n, the word-specific component decays by at most √(_DECAY_COUNT / (_DECAY_COUNT + n)).
_DECAY_COUNT = 60
_CJK_CHARACTER = re.compile("[ぁ-ヿ㐀-鿿]")


class FastTextTrainer(Word2VecTrainer):
    settings: FastTextSettings

    def __init__(self, corpus: Corpus, settings: FastTextSettings, options: TrainerOptions) -> None:
        super().__init__(corpus, settings, options)
        self.min_n, self.max_n = _resolve_ngram_lengths(corpus.words, settings)
        word_ngrams = [
            [*dict.fromkeys(extract_ngrams(w, self.min_n, self.max_n))] for w in corpus.words
        ]
        self.ngrams, ngram_ids = _index_shared_ngrams(word_ngrams)
        shape = len(self.ngrams), pad_width(settings.dim)
        check_memory(corpus, shape[1], 8 + math.ceil(4 * shape[0] / len(corpus.words)))
        self.state["ngrams"] = allocate_zeros(*shape)

        counts = corpus.counts
        self.regression = NgramRegression(ngram_ids, (counts / 16) ** 0.25, _L2_PENALTY, shape)
        self.mean_weights = (counts**0.75 / (counts**0.75).sum()).astype(np.float32)
        # An n-gram of only one word belongs to its specific component. Without this factor, a rare
        # word that shares only its suffix would decay to the suffix's vector.
        shared_fractions = self.regression.ngram_counts / np.maximum([*map(len, word_ngrams)], 1)
        decays = np.sqrt(_DECAY_COUNT / (_DECAY_COUNT + counts)) * shared_fractions
        self.decays = decays.astype(np.float32)[:, None]

    def start_from(self, vectors: np.ndarray) -> None:
        super().start_from(vectors)
        self.decays[vectors.any(axis=1)] = 0  # A pretrained vector is better than the n-grams' sum.

    def run_epoch(self, epoch: int) -> Iterator[EpochChunk]:
        if epoch:  # The decay falls with the learning rate. Its total does not depend on `epochs`.
            vectors = self.input_weights[:, 0]
            targets, norms = self._center_and_normalize(vectors)
            update = self.regression.fit_ngrams(self.state["ngrams"], targets, step_count=2)
            update -= targets
            update *= norms * self.decays * (2 * (1 - epoch / self.epochs) / self.epochs)
            vectors += update[:, : self.settings.dim]
        yield from super().run_epoch(epoch)

    def export_tensors(self) -> dict[str, np.ndarray]:
        """Refit the n-grams to the saved vectors, so that unseen words are in the same space."""
        vectors, _ = self._center_and_normalize(super().export_tensors()["vectors"])
        ngrams = allocate_zeros(*self.state["ngrams"].shape)
        ngrams[:] = self.state["ngrams"]
        composed_vectors = self.regression.fit_ngrams(ngrams, vectors, step_count=8)
        vectors += self.decays * (composed_vectors - vectors)
        tensors = {"vectors": vectors, "ngrams": ngrams}
        return {k: np.ascontiguousarray(v[:, : self.settings.dim]) for k, v in tensors.items()}

    def get_resolved_settings(self) -> dict[str, Any]:
        return super().get_resolved_settings() | {"min_n": self.min_n, "max_n": self.max_n}

    def info(self) -> dict[str, Any]:
        return super().info() | {
            "shape": "subwords",
            "lengths": [self.min_n, self.max_n],
            "ngrams": self.ngrams,
        }

    def _center_and_normalize(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return `vectors` minus their mean, as unit vectors (V, width) and norms (V, 1)."""
        centered_vectors = allocate_zeros(len(vectors), self.state["ngrams"].shape[1])
        mean = np.einsum("w,wd->d", self.mean_weights, vectors)  # BLAS would use threads.
        np.subtract(vectors, mean, out=centered_vectors[:, : self.settings.dim])
        norms = np.sqrt(np.einsum("wd,wd->w", centered_vectors, centered_vectors))[:, None]
        centered_vectors /= norms.clip(min=1e-20)
        return centered_vectors, norms


def _resolve_ngram_lengths(words: list[str], settings: FastTextSettings) -> tuple[int, int]:
    # A single kanji is meaningful, and most Japanese words are too short for lengths of 3 to 6.
    is_cjk = 2 * sum(1 for word in words if _CJK_CHARACTER.search(word)) > len(words)
    default_min, default_max = (1, 3) if is_cjk else (3, 6)
    min_n = settings.min_n or min(default_min, settings.max_n or default_max)
    return min_n, settings.max_n or max(default_max, min_n)


def _index_shared_ngrams(word_ngrams: list[list[str]]) -> tuple[list[str], list[list[int]]]:
    """Return the n-grams that occur in two or more words, and each word's indices into them."""
    word_counts = Counter(chain.from_iterable(word_ngrams))
    shared_ngrams = sorted(ngram for ngram, count in word_counts.items() if count > 1)
    ids = {ngram: i for i, ngram in enumerate(shared_ngrams)}
    return shared_ngrams, [
        [ids[ngram] for ngram in ngrams if ngram in ids] for ngrams in word_ngrams
    ]
