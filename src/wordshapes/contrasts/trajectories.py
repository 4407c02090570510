"""The distance of a word's mean context in each group from its mean context in the first group."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import gammainc
from threadpoolctl import threadpool_limits

from wordshapes.contrasts.contexts import ContextIndex, UnitContexts, compute_baseline
from wordshapes.contrasts.examples import find_examples
from wordshapes.contrasts.groups import count_units
from wordshapes.core.errors import log_message
from wordshapes.embeddings.vocabulary import MISSING

MIN_INTERVAL_UNITS = 5  # per group. Fewer units do not estimate a covariance.
BASELINE_WORD_COUNT, MIN_BASELINE_COUNT = 200, 20  # the sample of words that scales distances
SCHEMA = {"word": str, "group": str, "count": int, "distance": float, "low": float, "high": float}
SCHEMA |= {"neighbors": list[str], "lines": list[str]}


@threadpool_limits.wrap(1)  # BLAS rounding depends on the thread count.
def trace_words(index: ContextIndex, words: Iterable[str]) -> pl.DataFrame:
    """Return a row of SCHEMA for each of `words` and each group of `index`.

    A distance that cannot be estimated is null, and a warning gives the reason.
    """
    words, labels = list(dict.fromkeys(words)), index.grouping.labels
    rows: list[dict[str, object]] = []
    baseline = _estimate_baseline(index) if words else 1
    for word, word_id in zip(words, index.vocabulary.find_rows(words), strict=True):
        if word_id == MISSING:
            log_message(f"warning: {index.vocabulary.make_lookup_error(word)}")
            rows += [{"word": word, "group": label} for label in labels]
            continue
        contexts, sparse_labels = index.compute_unit_contexts(word_id), []
        for group, examples in enumerate(find_examples(index, word_id)):
            label = labels[group]
            row = {"word": word, "group": label, "count": index.word_counts[group, word_id]}
            if estimate := estimate_squared_distance(contexts, group):
                values = np.sqrt(np.divide(estimate, baseline))
                row |= zip(("distance", "low", "high"), values, strict=True)
            else:
                sparse_labels.append(label)
            rows.append(row | {"neighbors": examples["near"], "lines": examples["lines"]})
        if sparse_labels:
            log_message(
                f"warning: {word!r} has no distance in {', '.join(sparse_labels)}. It must occur "
                f"in {MIN_INTERVAL_UNITS} independent documents of the group, and of {labels[0]}."
            )
    return pl.DataFrame(rows, SCHEMA)


def _estimate_baseline(index: ContextIndex) -> float:
    counts = index.unique_counts.sum(axis=0)
    word_ids = np.flatnonzero(counts >= min(MIN_BASELINE_COUNT, int(counts.max())))
    sample = map(index.compute_unit_contexts, word_ids[:: 1 + len(word_ids) // BASELINE_WORD_COUNT])
    return compute_baseline([c.estimate_squared_norm() for c in sample if len(c.weights)] or [0])


def estimate_squared_distance(
    contexts: UnitContexts, group: int
) -> tuple[float, float, float] | None:
    """Return the squared distance from group 0 to `group` in `contexts`, and its 95% interval.

    Return None if either group has under MIN_INTERVAL_UNITS units in their common strata.
    """
    if not group:
        return (0, 0, 0) if np.sum(contexts.groups == 0) >= MIN_INTERVAL_UNITS else None
    pair = contexts.select(np.isin(contexts.groups, (0, group)))
    pair = pair._replace(groups=np.sign(pair.groups)).select_mixed_strata()
    if np.bincount(pair.groups, minlength=2).min() < MIN_INTERVAL_UNITS:
        return None
    # Direct standardization: a stratum has the same weight in both groups.
    cell_weights = count_units(pair.groups, pair.strata, pair.weights)
    stratum_weights = cell_weights.prod(axis=1) / cell_weights.sum(axis=1)
    factors = stratum_weights[:, None] / stratum_weights.sum() / cell_weights
    fractions = pair.weights * factors[pair.strata, pair.groups]  # They sum to 1 in each group.

    masks = pair.groups == np.arange(2)[:, None]
    means = (masks * fractions) @ pair.vectors
    # `errors.T @ errors` estimates the covariance of the difference. The divisor is the fraction
    # of a unit's variance that remains in its residual.
    divisors = 1 - 2 * fractions + (masks @ fractions**2)[pair.groups]
    scales = fractions / np.sqrt(divisors.clip(min=1e-9))
    errors = (pair.vectors - means[pair.groups]) * scales[:, None]
    return _invert_distance_test(means[1] - means[0], errors)


def _invert_distance_test(difference: np.ndarray, errors: np.ndarray) -> tuple[float, float, float]:
    """Approximate the squared norm of `difference` by a gamma distribution, and solve for bounds.

    With true value D and covariance S, its mean is D + tr S, and its variance 4 D u'Su + 2 tr S²
    for the direction u. The bootstrap is biased here, since sampling error only adds distance.
    """
    observed_value, squares = difference @ difference, np.vecdot(errors, errors)
    if (trace := squares.sum()) < 1e-12:
        return observed_value, observed_value, observed_value
    axis_variance = np.sum((errors @ difference) ** 2) / max(observed_value, 1e-20)
    # The diagonal terms bias tr S² upward. The last term is the variance of `trace` itself.
    null_variance = 2 * (np.sum((errors.T @ errors) ** 2) - squares @ squares)
    null_variance = max(null_variance, 2 * trace**2 / errors.shape[1])
    null_variance += len(squares) * squares.var()

    def solve_bound(probability: float) -> float:
        def compute_excess(value: float) -> float:
            mean, variance = value + trace, 4 * value * axis_variance + null_variance
            return gammainc(mean**2 / variance, observed_value * mean / variance) - probability

        upper_limit = 100 * (observed_value + trace)
        return brentq(compute_excess, 0, upper_limit) if compute_excess(0) > 0 else 0

    estimate = max(observed_value - trace, 0)
    # The upper bound is at least the null's margin, so that an interval never has zero width.
    high = max(solve_bound(0.025), estimate + np.sqrt(null_variance))
    return estimate, min(solve_bound(0.975), estimate), high
