"""Spearman's correlation, for many rows at once."""

import numpy as np
from numpy.typing import ArrayLike


def compute_spearman(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Return the correlation of `first` and `second` along the last axis, or NaN if constant."""
    from scipy.stats import rankdata  # This import takes a second.

    mean_rank = (np.shape(first)[-1] + 1) / 2
    x, y = (rankdata(values, axis=-1).astype(float) - mean_rank for values in (first, second))
    with np.errstate(invalid="ignore"):
        return (x * y).sum(-1) / np.sqrt((x * x).sum(-1) * (y * y).sum(-1))
