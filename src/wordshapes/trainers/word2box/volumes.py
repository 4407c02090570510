"""The log volumes of soft intersections, and their derivatives.

At temperature t, a box's *exponentials* are exp(lower / t + γ) and exp(-upper / t + γ), where
Euler's γ gives `BoxAlgebra.side_offset`. If P and Q are their sums over several boxes, the side of
the boxes' intersection is -t log(P Q). So an intersection is a sum, and each box's gradient is one
shared factor times its own exponentials.

Padding dimensions add the same amount to the scores of all candidates, which changes no loss.
"""

import math
from typing import NamedTuple

import numpy as np

from wordshapes.embeddings.boxes.algebra import MIN_SIDE_LENGTH
from wordshapes.trainers.word2box.constants import Constants
from wordshapes.training import simd, simd_math
from wordshapes.training.jit import inline
from wordshapes.training.simd import LANES, Row, Rows, iter_tiles, view_as_rows
from wordshapes.training.simd_math import exp, log, maximum, minimum, split_float
from wordshapes.training.simd_reductions import reduce_products, reduce_sums

MAX_CORNER = 40  # in units of the temperature. Beyond it, P Q could overflow float32.
_MAX_EXPONENT = 80  # Beyond ± this value, softplus is linear or zero.


class Corners(NamedTuple):
    lower: Rows
    upper: Rows


class Workspace(NamedTuple):
    """One shard's temporary arrays for a segment."""

    gradients: Corners  # per entry
    exponentials: Corners  # per entry
    query: Corners  # one row: the summed exponentials of the query boxes
    dim_mask: Rows  # one row: 1 for each dimension, and 0 for padding
    # Per candidate, for its intersection with the query:
    exp_terms: Rows  # exp(-sharpness × side)
    lengths: Rows  # the softplus of each side
    exponents: Rows  # With `mantissas`, LANES factors of the volume, which cannot underflow.
    mantissas: Rows
    scores: np.ndarray  # the log volume, padded to a multiple of LANES


@inline
def slice_corners(corners: Corners, index: int) -> Corners:
    """Return the rows of `corners` from `index` on."""
    return Corners(simd.slice_from(corners.lower, index), simd.slice_from(corners.upper, index))


@inline
def _intersect(entry: int, tile: int, workspace: Workspace) -> tuple[Row, Row]:
    """Return P and Q for the query and `entry`."""
    query, exponentials = workspace.query, workspace.exponentials
    return (
        query.lower[0, tile] + exponentials.lower[entry, tile],
        query.upper[0, tile] + exponentials.upper[entry, tile],
    )


@inline
def compute_lengths(
    candidates: np.ndarray, constants: Constants, can_square: bool, workspace: Workspace
) -> None:
    """Fill `exp_terms` and `lengths` for the entries in `candidates`.

    `can_square` is true if (P Q)² cannot underflow. The work is split into short loops, since a
    processor cannot overlap long dependency chains.
    """
    exp_terms, lengths = workspace.exp_terms, workspace.lengths
    power, inverse_sharpness = constants.sharpness * constants.temperature, 1 / constants.sharpness
    is_square = can_square and power == 2  # True by default. It saves a log and an exp.
    for tile in iter_tiles(lengths):
        for i, entry in enumerate(candidates):
            p, q = _intersect(entry, tile, workspace)
            if is_square:
                exp_terms[i, tile] = minimum((p * q) * (p * q), math.exp(_MAX_EXPONENT))
            else:
                exp_terms[i, tile] = power * log(p * q)  # a log, until the next loop
        for i in range(0 if is_square else len(candidates)):  # Skipped if `is_square`.
            log_term = exp_terms[i, tile]
            lengths[i, tile] = maximum(-_MAX_EXPONENT - log_term, 0)  # softplus's linear part
            exp_terms[i, tile] = exp(minimum(maximum(log_term, -_MAX_EXPONENT), _MAX_EXPONENT))
        for i in range(len(candidates)):
            softplus = simd_math.log1p_reciprocal(exp_terms[i, tile])
            if not is_square:
                softplus += lengths[i, tile]
            lengths[i, tile] = softplus * inverse_sharpness + MIN_SIDE_LENGTH


@inline
def compute_log_volumes(candidate_count: int, workspace: Workspace) -> None:
    """Fill `scores` from `lengths`."""
    for i in range(candidate_count):
        exponents = simd.make_zero_tile(workspace.lengths)
        mantissas = exponents + 1
        for tile in iter_tiles(workspace.lengths):
            exponent, mantissa = split_float(workspace.lengths[i, tile])
            exponents, mantissas = exponents + exponent, mantissas * mantissa
        exponent, workspace.mantissas[i] = split_float(mantissas)
        workspace.exponents[i] = exponents + exponent
    for i in range(0, candidate_count, LANES):
        exponents = reduce_sums(simd.slice_from(workspace.exponents, i))
        mantissas = reduce_products(simd.slice_from(workspace.mantissas, i))
        view_as_rows(workspace.scores)[i // LANES] = exponents * simd_math.LN2 + log(mantissas)


@inline
def backpropagate_scores(
    queries: np.ndarray, candidates: np.ndarray, score_derivatives: np.ndarray, workspace: Workspace
) -> None:
    """Add d(loss) / d(side) / P to each intersected box's `gradients.lower`, and / Q to `upper`.

    The kernel later multiplies these sums by the box's own exponentials, and applies the sign.
    """
    gradients = workspace.gradients
    for tile in iter_tiles(workspace.lengths):
        lower_sum = upper_sum = simd.make_zero_tile(workspace.lengths)
        for i, entry in enumerate(candidates):
            p, q = _intersect(entry, tile, workspace)
            length = workspace.lengths[i, tile]
            # d(log length) / d(side) = 1 / ((1 + exp_term) × length), and q / (p q) = 1 / P.
            divisor = (workspace.exp_terms[i, tile] * length + length) * (p * q)
            derivative = score_derivatives[i] / divisor
            lower, upper = derivative * q, derivative * p
            gradients.lower[entry, tile] += lower
            gradients.upper[entry, tile] += upper
            lower_sum, upper_sum = lower_sum + lower, upper_sum + upper
        for entry in queries:
            gradients.lower[entry, tile] += lower_sum
            gradients.upper[entry, tile] += upper_sum
