"""Fits n-gram vectors to word vectors: ridge regression, by preconditioned conjugate gradients.

It minimizes Σ weight × |target - composed|² over words, plus `penalty` × Σ |vector|² over n-grams.
A composed vector is the sum of a word's k n-gram vectors, divided by √k. One thread computes each
row, and sums over rows are taken outside the kernels, so results do not depend on the thread count.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np
from numba import prange

from wordshapes.training.jit import inline, parallel_kernel
from wordshapes.training.simd import Row, Rows, allocate_zeros, make_zero_row, prefetch
from wordshapes.training.simd_reductions import reduce_sum

_PREFETCH_DISTANCE = 12  # rows


class _RaggedArray(NamedTuple):
    """Row i is `values[offsets[i] : offsets[i + 1]]`."""

    offsets: np.ndarray
    values: np.ndarray

    @classmethod
    def from_lengths(cls, lengths: np.ndarray, values: np.ndarray) -> _RaggedArray:
        padded_values = np.pad(values, (0, _PREFETCH_DISTANCE)).astype(np.int32)
        return cls(np.append(0, lengths.cumsum()), padded_values)


class NgramRegression:
    def __init__(
        self,
        ngrams_by_word: list[list[int]],
        weights: np.ndarray,  # (words,)
        penalty: float,
        shape: tuple[int, int],  # (n-grams, padded width)
    ) -> None:
        self.ngram_counts = np.array([len(ngrams) for ngrams in ngrams_by_word])
        ngrams = np.fromiter(chain.from_iterable(ngrams_by_word), np.int32)
        words = np.arange(len(weights), dtype=np.int32).repeat(self.ngram_counts)
        self._ngrams_by_word = _RaggedArray.from_lengths(self.ngram_counts, ngrams)
        self._words_by_ngram = _RaggedArray.from_lengths(
            np.bincount(ngrams, minlength=shape[0]), words[np.argsort(ngrams, kind="stable")]
        )
        self._scales = (self.ngram_counts.clip(min=1) ** -0.5).astype(np.float32)
        self._weights, self._penalty = weights.astype(np.float32), np.float32(penalty)
        hessian_diagonal = np.bincount(ngrams, (weights * self._scales**2)[words], shape[0])
        self._preconditioner = (1 / (hessian_diagonal + penalty)).astype(np.float32)
        self._gradients, self._directions = allocate_zeros(2, *shape)

    def fit_ngrams(self, ngrams: np.ndarray, targets: np.ndarray, step_count: int) -> np.ndarray:
        """Update `ngrams` in place toward `targets`, and return the composed word vectors."""
        output = allocate_zeros(*targets.shape)
        table, word_rows, preconditioner = Rows(ngrams), Rows(output), self._preconditioner
        gradients, directions = Rows(self._gradients), Rows(self._directions)
        residual_weights = self._weights * self._scales  # of a word's residual on each n-gram

        def compose_words(vectors: Rows, weights: np.ndarray, target_scale: float = 0) -> float:
            """Set `output` to `weights` × (composed `vectors` - `target_scale` × `targets`)."""
            arguments = self._scales, weights, np.float32(target_scale), Rows(targets), word_rows
            squared_norms = _compute_residuals(self._ngrams_by_word, vectors, *arguments)
            return (squared_norms * self._weights).sum()

        def update_gradients(vectors: Rows, step_size: float) -> float:
            """Add `step_size` × (`output` summed by n-gram + penalty × `vectors`) to gradients."""
            arguments = self._penalty, vectors, np.float32(step_size), preconditioner, gradients
            return _update_gradients(self._words_by_ngram, word_rows, *arguments).sum()

        compose_words(table, residual_weights, target_scale=1)
        self._gradients[:] = self._directions[:] = 0
        squared_norm, beta = update_gradients(table, 1), 0.0
        for _ in range(step_count):
            if not squared_norm > 0:
                break
            norms = _update_directions(gradients, preconditioner, np.float32(beta), directions)
            # With no targets, this and `update_gradients` multiply `directions` by the Hessian.
            curvature = compose_words(directions, residual_weights) + self._penalty * norms.sum()
            step_size = squared_norm / curvature
            _add_scaled_rows(table, np.float32(step_size), directions, len(ngrams))
            previous_norm, squared_norm = squared_norm, update_gradients(directions, step_size)
            beta = squared_norm / previous_norm
        compose_words(table, np.ones_like(residual_weights))
        return output


@inline
def _sum_rows(row_lists: _RaggedArray, index: int, table: Rows) -> Row:
    total = make_zero_row(table)
    for i in range(row_lists.offsets[index], row_lists.offsets[index + 1]):
        prefetch(table, row_lists.values[i + _PREFETCH_DISTANCE])
        total += table[row_lists.values[i]]
    return total


@parallel_kernel
def _compute_residuals(
    ngrams_by_word: _RaggedArray,
    ngrams: Rows,
    scales: np.ndarray,
    weights: np.ndarray,
    target_scale: np.float32,
    targets: Rows,
    output: Rows,
) -> np.ndarray:
    """Write each word's weighted residual to `output`, and return the unweighted squared norms."""
    squared_norms = np.empty(len(scales))
    for i in prange(len(scales)):
        residual = scales[i] * _sum_rows(ngrams_by_word, i, ngrams) - target_scale * targets[i]
        output[i], squared_norms[i] = weights[i] * residual, reduce_sum(residual * residual)
    return squared_norms


@parallel_kernel
def _update_gradients(
    words_by_ngram: _RaggedArray,
    residuals: Rows,
    penalty: np.float32,
    ngrams: Rows,
    step_size: np.float32,
    preconditioner: np.ndarray,
    gradients: Rows,
) -> np.ndarray:
    """Update `gradients` in place, and return their preconditioned squared norms."""
    squared_norms = np.empty(len(preconditioner))
    for i in prange(len(preconditioner)):
        change = _sum_rows(words_by_ngram, i, residuals) + penalty * ngrams[i]
        gradients[i] = gradient = gradients[i] + step_size * change
        squared_norms[i] = preconditioner[i] * reduce_sum(gradient * gradient)
    return squared_norms


@parallel_kernel
def _update_directions(
    gradients: Rows, preconditioner: np.ndarray, beta: np.float32, directions: Rows
) -> np.ndarray:
    """Update the search `directions` in place, and return their squared norms."""
    squared_norms = np.empty(len(preconditioner))
    for i in prange(len(preconditioner)):
        direction = beta * directions[i] - preconditioner[i] * gradients[i]
        directions[i], squared_norms[i] = direction, reduce_sum(direction * direction)
    return squared_norms


@parallel_kernel
def _add_scaled_rows(table: Rows, scale: np.float32, addends: Rows, row_count: int) -> None:
    for i in prange(row_count):
        table[i] += scale * addends[i]
