"""GloVe (Pennington, Socher and Manning, 2014): dot products should equal log counts."""

from torch import Tensor


def compute_loss(
    vectors: Tensor,  # (2, cells, width): the word's, and the context word's
    biases: Tensor,  # (2, cells, 1)
    log_counts: Tensor,  # (cells,)
    weights: Tensor,  # (cells,)
) -> Tensor:
    """Return half the weighted squared error of predicting `log_counts`."""
    error = (vectors[0] * vectors[1]).sum(-1) + biases.sum((0, 2)) - log_counts
    return (weights * error.square()).sum() / 2
