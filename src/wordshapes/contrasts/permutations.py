"""A permutation test of the distance between the groups' mean contexts of a word."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, product
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln
from scipy.stats import false_discovery_control

from wordshapes.contrasts.contexts import UnitContexts
from wordshapes.contrasts.groups import count_units
from wordshapes.contrasts.kernels import compute_welch_statistics, sample_assignments

PERMUTATION_COUNT = 500
MAX_EXACT_COUNT = 5000  # A design with at most this many assignments is enumerated.
MAX_MASK_SIZE = 1 << 22  # groups × units × permutations in one batch
_TIE_TOLERANCE = 1e-4  # relative; equal statistics differ by float32 rounding


def is_enumerable(sizes: np.ndarray) -> bool:
    """Return whether the (strata, groups) unit counts `sizes` allow an exact test."""
    log_count = gammaln(sizes.sum(axis=1) + 1).sum() - gammaln(sizes + 1).sum()
    return bool(log_count <= np.log(MAX_EXACT_COUNT))


def permute_groups(contexts: UnitContexts, rng: np.random.Generator | None) -> np.ndarray:
    """Return Welch's statistic for the groups of `contexts`, then for permutations within strata.

    The permutations are drawn from `rng`, or enumerated if it is None. The statistic is the sum of
    the groups' squared deviations, each over its variance. Each group keeps its unit count in each
    stratum, so a difference in the word's frequency alone is not significant.
    """
    terms, sizes = _compute_terms(contexts), count_units(contexts.groups, contexts.strata)
    observed_masks = _build_masks(contexts.groups[None], sizes.shape[1])
    batches = _sample_masks(sizes, rng) if rng else [_enumerate_masks(tuple(map(tuple, sizes)))]
    totals = terms.sum(axis=1)
    return np.concatenate(
        [compute_welch_statistics(terms @ m, totals) for m in chain([observed_masks], batches)]
    )


def estimate_group_distance(contexts: UnitContexts) -> float:
    """Return the mean squared distance between two groups' means, minus its sampling variance."""
    _, weights, groups, strata = contexts
    cell_weights = count_units(groups, strata, weights)
    stratum_count, group_count = cell_weights.shape
    sums = _compute_terms(contexts) @ np.eye(group_count)[groups]
    means, variances = sums[:-2] / sums[-2], sums[-1] / sums[-2] ** 2
    # Each stratum's mean takes one degree of freedom from the variances.
    variance = variances.mean() * (len(groups) - 1) / (len(groups) - stratum_count)
    distance = 2 * (means.var(axis=1, ddof=1).sum() - variance)
    # Centering an unbalanced stratum also removes a part of the groups' difference. Restore it.
    scale = _sum_impurity(cell_weights.sum(axis=0)) / _sum_impurity(cell_weights)
    return float(distance * scale**2)


def _compute_terms(contexts: UnitContexts) -> np.ndarray:
    """Return (components + 2, units): weighted deviations within strata, weights and squares."""
    vectors, weights, _, strata = contexts
    starts = np.searchsorted(strata, np.arange(strata[-1] + 1))
    sums = np.add.reduceat(vectors * weights[:, None], starts)
    means = sums / np.add.reduceat(weights, starts)[:, None]
    deviations = (vectors - means[strata]) * weights[:, None]
    return np.column_stack([deviations, weights, np.vecdot(deviations, deviations)]).T


def _sum_impurity(weights: np.ndarray) -> float:
    """Return the Gini impurity of each row of (..., groups) `weights`, summed by row weight."""
    totals = weights.sum(axis=-1)
    return np.sum(totals - np.vecdot(weights, weights) / totals)


def _build_masks(assignments: np.ndarray, group_count: int) -> np.ndarray:
    """Return (n, units) `assignments` as (`group_count` - 1, units, n) indicators of groups 1+."""
    return np.equal.outer(np.arange(1, group_count), assignments.T).astype(np.float32)


def _sample_masks(sizes: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    shape = sizes.shape[1] - 1, sizes.sum()
    batch_size = max(1, MAX_MASK_SIZE // np.prod(shape))
    for start in range(0, PERMUTATION_COUNT, batch_size):
        masks = np.empty((*shape, min(batch_size, PERMUTATION_COUNT - start)), np.float32)
        sample_assignments(rng.integers(2**32, dtype=np.uint32), sizes, masks)
        yield masks


@lru_cache(maxsize=64)
def _enumerate_masks(sizes: tuple[tuple[int, ...], ...]) -> np.ndarray:
    def list_sequences(counts: tuple[int, ...]) -> list[tuple[int, ...]]:
        return [
            (group, *suffix)
            for group, count in enumerate(counts)
            if count
            for suffix in list_sequences((*counts[:group], count - 1, *counts[group + 1 :]))
        ] or [()]

    assignments = [sum(parts, ()) for parts in product(*map(list_sequences, sizes))]
    return _build_masks(np.array(assignments), len(sizes[0]))


class Significance(NamedTuple):
    """Each array has one value per word. `q` is the Benjamini-Hochberg adjustment of `p`."""

    z: np.ndarray
    p: np.ndarray
    q: np.ndarray
    min_q: float | None  # For an exact test, the lower bound of `q`.


def compute_significance(statistics: Sequence[np.ndarray], is_exact: bool) -> Significance:
    """Return the significance of each word's `statistics`, the first of which is the observed."""
    z = np.array([(row[0] - row[1:].mean()) / max(row[1:].std(), 1e-3) for row in statistics])
    if is_exact:
        p, min_p = np.transpose(
            [
                [np.mean(row[1:] >= value * (1 - _TIE_TOLERANCE)) for value in (row[0], row.max())]
                for row in statistics
            ]
        )
        p = np.maximum(p, min_p)
        min_q = float(false_discovery_control(min_p).min())
        return Significance(z, p, false_discovery_control(p), min_q)
    # To pool the null over words, standardize the observed and the permuted statistics together.
    table = np.stack(statistics)
    table -= table.mean(axis=1, keepdims=True)
    table /= table.std(axis=1, keepdims=True).clip(min=1e-3)
    null = np.sort(table[:, 1:], axis=None)
    p = (1 + len(null) - np.searchsorted(null, table[:, 0])) / (1 + len(null))
    return Significance(z, p, false_discovery_control(p), None)
