"""The losses of `objective.py` for one center, and their derivatives with respect to its scores."""

import math

import numpy as np

from wordshapes.trainers.word2box.constants import MAX_MARGIN, NCE, SOFTMAX, Constants
from wordshapes.trainers.word2box.settings import NLL_EPSILON
from wordshapes.training.jit import inline
from wordshapes.training.simd import LANES, make_zero_row, view_as_rows
from wordshapes.training.simd_math import exp


@inline
def compute_loss(
    constants: Constants, scores: np.ndarray, derivatives: np.ndarray, buffer: np.ndarray
) -> float:
    """Return the loss of `scores`, whose negative samples come first, and fill `derivatives`."""
    derivatives[:] = 0
    if constants.loss == MAX_MARGIN:
        return _compute_margin_loss(constants, scores, derivatives)
    return _compute_likelihood_loss(constants, scores, derivatives, buffer)


@inline
def _compute_softplus(x: float) -> tuple[float, float]:
    """Return log(1 + exp(x)) and its derivative, in float64."""
    exp_term = math.exp(-abs(x))
    return max(x, 0) + math.log(1 + exp_term), (1 if x > 0 else exp_term) / (1 + exp_term)


@inline
def _compute_softmax(scores: np.ndarray, scale: float, probabilities: np.ndarray) -> float:
    """Fill `probabilities`, padded to LANES, and return scale × logsumexp(scores / scale)."""
    max_score, total = scores[0], np.float32(0)
    for score in scores:
        max_score = max(max_score, score)
    vector_count = -(-len(scores) // LANES)
    view_as_rows(probabilities)[vector_count - 1] = make_zero_row(view_as_rows(probabilities))
    for i in range(len(scores)):
        probabilities[i] = (scores[i] - max_score) * np.float32(1 / scale)
    for i in range(vector_count):
        view_as_rows(probabilities)[i] = exp(view_as_rows(probabilities)[i])
    for i in range(len(scores)):
        total += probabilities[i]
    for i in range(len(scores)):
        probabilities[i] *= np.float32(1) / total
    return max_score + scale * math.log(total)


@inline
def _compute_likelihood_loss(
    constants: Constants, scores: np.ndarray, derivatives: np.ndarray, probabilities: np.ndarray
) -> float:
    """Return the softmax loss, plus a term for each negative sample for NCE and NLL."""
    negative_count, scale = constants.negative_count, constants.scale
    normalizer = _compute_softmax(scores[:negative_count], scale, probabilities)
    loss = normalizer_derivative = 0.0
    for positive in range(negative_count, len(scores)):
        noise_logit = (normalizer - scores[positive]) / scale  # of all negative samples together
        positive_loss, noise_probability = _compute_softplus(noise_logit)
        loss, derivatives[positive] = loss + positive_loss, -noise_probability
        for i in range(0 if constants.loss == SOFTMAX else negative_count):
            if constants.loss == NCE:
                loss += math.log(1 + probabilities[i])
                derivative = probabilities[i] / (1 + probabilities[i])
            else:  # NLL
                complement = 1 + NLL_EPSILON - probabilities[i] * noise_probability
                loss -= math.log(complement)
                derivative = probabilities[i] * noise_probability / complement
                derivatives[positive] -= derivative * (1 - noise_probability)
            derivatives[i] += derivative
    # The loss is shift-invariant, so the derivatives, including the normalizer's, sum to zero.
    for partial_derivative in derivatives:
        normalizer_derivative -= partial_derivative
    for i in range(negative_count):
        derivatives[i] += normalizer_derivative * probabilities[i]
    return scale * loss


@inline
def _compute_margin_loss(
    constants: Constants, scores: np.ndarray, derivatives: np.ndarray
) -> float:
    loss = 0.0
    for positive in range(constants.negative_count, len(scores)):
        for i in range(constants.negative_count):
            violation = scores[i] - scores[positive] + constants.margin
            loss += max(violation, 0)
            derivatives[i] += violation > 0
            derivatives[positive] -= violation > 0
    return loss
