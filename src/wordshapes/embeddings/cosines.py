"""Cosine similarity against every row of a matrix."""

from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

MIN_COSINE = 1e-3  # A harmonic mean needs positive values.
HUBNESS_SAMPLE_SIZE = 2000  # rows


class CosineIndex:
    """A (rows, width) matrix and its row norms, which avoids storing a normalized copy."""

    def __init__(self, matrix: np.ndarray) -> None:
        self._matrix, self._norms = matrix, _compute_norms(matrix)

    def compute_cosines(self, vectors: np.ndarray) -> np.ndarray:
        """Return the (..., rows) cosines of the (..., width) `vectors` with each row."""
        cosines = l2_normalize(vectors) @ self._matrix.T
        cosines /= self._norms
        return cosines

    def compute_joint_scores(self, intersection: np.ndarray, operands: np.ndarray) -> np.ndarray:
        """Return (rows,) scores for matching the (n, width) `operands` and their `intersection`.

        The cosine with `intersection` is also high for a close neighbor of only one operand. So it
        is averaged with the harmonic mean of the cosines with `operands`, which is then low.
        """
        if len(operands) == 1:
            return self.compute_cosines(intersection)
        # One product reads the matrix once. With so few vectors, this operand order is faster.
        products = self._matrix @ l2_normalize(np.vstack([intersection, operands])).T
        cosines = np.ascontiguousarray(products.T) / self._norms
        harmonic_means = 1 / (1 / cosines[1:].clip(min=MIN_COSINE)).mean(axis=0)
        return (cosines[0] + harmonic_means) / 2 - self._hubness

    @cached_property
    def _hubness(self) -> np.ndarray:
        """The (rows,) penalties for having high cosines with many unrelated rows.

        Each is the mean of a row's cosines with a sample of rows, plus two standard deviations.
        Both terms count only their excess over the median row's.
        """
        sample = l2_normalize(self._matrix[:: max(1, len(self._matrix) // HUBNESS_SAMPLE_SIZE)])
        mean_row = sample.mean(axis=0)
        blocks = np.array_split(self._matrix, 1 + len(self._matrix) // HUBNESS_SAMPLE_SIZE)
        with threadpool_limits(1):  # BLAS rounding depends on the thread count.
            covariance = (sample - mean_row).T @ (sample - mean_row) / len(sample)
            variances = np.concatenate([np.vecdot(block @ covariance, block) for block in blocks])
        terms = np.array([np.vecdot(self._matrix, mean_row), 2 * np.sqrt(variances.clip(min=0))])
        terms /= self._norms
        return (terms - np.median(terms, axis=1, keepdims=True)).clip(min=0).sum(axis=0)


def l2_normalize(vectors: np.ndarray) -> np.ndarray:
    """Return `vectors` scaled to unit norm along the last axis. A zero vector stays zero."""
    return vectors / _compute_norms(vectors)[..., None]


def _compute_norms(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(vectors, vectors)).clip(min=1e-20)
