"""Scores texts on the axis between two lists of words."""

import numpy as np

from wordshapes.core.errors import UserError
from wordshapes.embeddings.cosines import l2_normalize

# In standard deviations. Thousands of words have a small similarity to a pole through their era or
# style alone. Without a threshold, their sum outweighs the few words that are about the pole.
MIN_ASSOCIATION = 2.5


def compute_axis_loadings(
    vectors: np.ndarray, positive: np.ndarray, negative: np.ndarray, vocabulary: np.ndarray
) -> np.ndarray:
    """Return the association of each of `vectors` with the pole `positive`, minus `negative`.

    All arguments are unit vectors, one per row. An association is the cosine with the pole's mean,
    standardized over `vocabulary`, in excess of MIN_ASSOCIATION.
    """
    if not (len(positive) and len(negative)):
        raise UserError("positive and negative should each have at least one word.")
    mean = vocabulary.mean(axis=0)
    vectors, vocabulary = l2_normalize(vectors - mean), l2_normalize(vocabulary - mean)

    def compute_associations(pole: np.ndarray) -> np.ndarray:
        direction = l2_normalize(pole - mean).mean(axis=0)
        reference = np.vecdot(vocabulary, direction)
        center, scale = reference.mean(), max(reference.std(), 1e-10)
        # In a tiny vocabulary, no word may reach MIN_ASSOCIATION.
        threshold = min(MIN_ASSOCIATION, 0.75 * (reference.max() - center) / scale)
        return ((np.vecdot(vectors, direction) - center) / scale - threshold).clip(min=0)

    return compute_associations(positive) - compute_associations(negative)
