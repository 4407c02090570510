"""Numba kernels for the loops over every token, and over every unit in every permutation."""

import numpy as np

from wordshapes.corpus.corpus import LINE_END
from wordshapes.training.jit import kernel

WINDOW = 5
# One neighbor's mean weight in a word's contexts saturates at this value. Without a limit, the two
# words of a fixed phrase, such as a name, would dominate each other's contexts.
NEIGHBOR_LIMIT = 0.05


@kernel
def fill_postings(ids: np.ndarray, cursors: np.ndarray, postings: np.ndarray) -> None:
    """Write each word's positions in `ids` to `postings`, starting at its offset in `cursors`."""
    for position in range(len(ids)):
        if ids[position] != LINE_END:
            postings[cursors[ids[position]]] = position
            cursors[ids[position]] += 1


@kernel
def add_contexts(
    ids: np.ndarray,
    positions: np.ndarray,  # (occurrences,) of one word in `ids`
    output_rows: np.ndarray,  # (occurrences,) indices into `sums`
    weights: np.ndarray,  # (occurrences,)
    table: np.ndarray,  # (words, components + 1) weighted vectors, and then their weights
    sums: np.ndarray,  # (rows, components + 1) weighted contexts, and then their weights
) -> None:
    """Add the context at each of `positions` to the zeroed `sums`, unless it has no known word.

    A context is the sum of the vectors within WINDOW on its line, each divided by its distance.
    Vectors are centered, so an unrelated word adds zero on average, as a line end does. A mean
    would be larger in short lines, where the window is truncated more often.
    """
    neighbors = np.full((len(positions), 2, WINDOW), LINE_END, np.int32)
    totals = np.zeros(len(table), np.float32)  # each neighbor's weight over all occurrences
    context_weights, total = np.zeros(len(sums), np.float32), 0.0
    for occurrence in range(len(positions)):
        has_context = False
        for side in range(2):
            for distance in range(1, WINDOW + 1):
                index = positions[occurrence] + (2 * side - 1) * distance
                if index < 0 or ids[index] == LINE_END:
                    break
                row = neighbors[occurrence, side, distance - 1] = ids[index]
                weight = weights[occurrence] * table[row, -1] / distance
                totals[row] += weight
                total += weight
                has_context |= weight > 0
        context_weights[output_rows[occurrence]] += weights[occurrence] * has_context

    limit, limited_total = NEIGHBOR_LIMIT * weights.sum(), 0.0
    for occurrence in range(len(positions)):
        output_row = np.uint64(output_rows[occurrence])
        for side in range(2):
            for distance in range(1, WINDOW + 1):
                row = neighbors[occurrence, side, distance - 1]
                if row == LINE_END:
                    break
                scale = np.float32(weights[occurrence] * limit / (distance * (limit + totals[row])))
                limited_total += scale * table[row, -1]
                # With the weight column, the usual width is a multiple of the SIMD width.
                for column in range(np.uint64(table.shape[1])):
                    sums[output_row, column] += scale * table[np.uint64(row), column]
    # Restore the total weight, so that `effect` is comparable between words.
    correction = np.float32(total / limited_total if limited_total else 1)
    for index in range(len(sums)):
        for feature in range(table.shape[1] - 1):
            sums[index, feature] *= correction
        sums[index, -1] = context_weights[index]


@kernel
def sample_assignments(seed: np.uint32, sizes: np.ndarray, masks: np.ndarray) -> None:
    """Fill each column of `masks` with a uniformly random assignment of units to groups.

    `sizes` is the (strata, groups) unit counts, and units are ordered by stratum. `masks` is
    (groups - 1, units, columns): the indicator of each group but the first. This is selection
    sampling: a group's probability is (its unassigned count) / (the stratum's remaining units).
    """
    mask_count, _, column_count = masks.shape
    to_select = np.empty((mask_count, column_count), np.float32)
    draws, row = np.empty(column_count, np.float32), 0
    for stratum in range(len(sizes)):
        for group in range(mask_count):
            to_select[group] = sizes[stratum, group + 1]
        for remaining_count in range(sizes[stratum].sum(), 0, -1):
            scale = np.float32(remaining_count * 2.0**-23)  # maps 23 bits to [0, remaining_count)
            counter = np.uint32(seed + row * column_count)
            for column in range(column_count):
                bits = np.uint32(counter + np.uint32(column))  # MurmurHash3's finalizer
                bits = np.uint32((bits ^ (bits >> np.uint32(16))) * np.uint32(0x85EBCA6B))
                bits = np.uint32((bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))
                draws[column] = np.float32(np.int32(bits >> np.uint32(9))) * scale
            for group in range(mask_count):
                mask_row, counts = masks[group, row], to_select[group]
                for column in range(column_count):
                    draw, count = draws[column], counts[column]
                    is_selected = np.float32((draw >= 0) & (draw < count))
                    mask_row[column], counts[column] = is_selected, count - is_selected
                    draws[column] = draw - count
            row += 1


@kernel
def compute_welch_statistics(sums: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Return Welch's statistic for each assignment of units to groups.

    `sums` is (groups - 1, components + 2, assignments): the weighted deviations, weight and squared
    deviations of each group but the first. `totals` is their sum over all groups.
    """
    mask_count, term_count, count = sums.shape
    first_sums = np.empty((term_count, count), np.float32)
    for term in range(term_count):
        for index in range(count):
            first_sums[term, index] = totals[term]
        for group in range(mask_count):
            for index in range(count):
                first_sums[term, index] -= sums[group, term, index]

    # West's algorithm adds one group at a time to a weighted mean and its sum of squares.
    means, statistics = np.zeros((term_count - 2, count), np.float32), np.zeros(count, np.float32)
    steps, factors = np.zeros(count, np.float32), np.zeros(count, np.float32)
    total_precisions = np.zeros(count, np.float32)
    for group in range(mask_count + 1):
        group_sums = sums[group - 1] if group else first_sums
        weights, squares = group_sums[-2], group_sums[-1]
        for index in range(count):
            # The lower bound applies to a word whose contexts are identical up to rounding.
            precision = 1 / max(squares[index] / weights[index] ** 2, 1e-10)
            steps[index] = precision / (total_precisions[index] + precision)
            factors[index] = total_precisions[index] * steps[index]
            total_precisions[index] += precision
        for term in range(term_count - 2):
            for index in range(count):
                deviation = group_sums[term, index] / weights[index] - means[term, index]
                statistics[index] += factors[index] * deviation * deviation
                means[term, index] += steps[index] * deviation
    return statistics
