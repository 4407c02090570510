"""Converts vectors to gensim's KeyedVectors. gensim is optional, so it is imported on use."""

from typing import Any

import numpy as np

from wordshapes.core.errors import UserError


def build_keyed_vectors(words: list[str], vectors: np.ndarray, counts: np.ndarray | None) -> Any:
    """Return KeyedVectors with a copy of `words`, their `vectors` and their `counts`."""
    try:
        from gensim.models import KeyedVectors
    except ImportError:
        raise UserError(
            "to_gensim needs gensim, which is not installed. If it has no wheel for this "
            "Python, use `wordshapes export` and load that file in gensim's own environment."
        ) from None

    keyed_vectors = KeyedVectors(vectors.shape[1])
    keyed_vectors.add_vectors(list(words), vectors)
    if counts is not None:
        keyed_vectors.expandos["count"] = counts.copy()
    return keyed_vectors
