"""Words as vectors, compared by cosine similarity."""

from functools import cached_property

import numpy as np

from wordshapes.embeddings.cosines import l2_normalize
from wordshapes.embeddings.model import Model
from wordshapes.embeddings.ranking import compute_frequency_weights


class Vectors(Model):
    tables = ("vectors",)

    @property
    def vectors(self) -> np.ndarray:
        """The (V, dim) vectors, in the order of `words`."""
        return self.shapes

    def similarities(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.vecdot(l2_normalize(a), l2_normalize(b))

    @cached_property
    def set_query_weights(self) -> np.ndarray:
        return compute_frequency_weights(self.counts, len(self))

    def score_vocabulary(self, shapes: np.ndarray) -> np.ndarray:
        return self.compute_cosines(shapes)

    def term_scores(self, included_shapes: np.ndarray, excluded_shapes: np.ndarray) -> np.ndarray:
        """Return joint scores for the parts of `included_shapes` orthogonal to the excluded."""
        targets = l2_normalize(np.unique(included_shapes, axis=0))
        residuals = targets - np.linalg.lstsq(excluded_shapes.T, targets.T)[0].T @ excluded_shapes
        # The residual of `rock - Rock` is only rounding error, so it is set to zero.
        residuals *= np.linalg.norm(residuals, axis=1, keepdims=True) > 1e-5
        return self._point_index.compute_joint_scores(residuals.sum(axis=0), residuals)
