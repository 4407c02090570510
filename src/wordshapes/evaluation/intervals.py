"""95% confidence intervals by the jackknife, which omits one sampling unit at a time.

A unit is a rated word pair, a sentence, or one of the word pairs that analogy questions combine.
Two scores on the same items have the same units, so their difference has a paired interval.
A word pair that occurs in several benchmarks is one unit.
"""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

MIN_UNIT_COUNT = 5  # With fewer units, the variance estimate is unreliable.
_MAX_GROUP_COUNT = 300  # More items than this are omitted in random groups.
_EMPTY = np.zeros(0)


class Estimate(NamedTuple):
    value: float | None
    low: float | None
    high: float | None


class JackknifeScore(NamedTuple):
    """A score, with the contribution of each unit to its variance."""

    scale: Literal["proportion", "correlation", "difference", "effect"]
    value: float  # NaN if undefined
    deviations: np.ndarray  # (units,) whose sum of squares is the variance
    dyad_deviations: np.ndarray = _EMPTY  # (pairs of units,) which `deviations` counts twice
    resolution: float = 0  # the change in a proportion from one more correct item
    bounds: tuple[float, float] | None = None  # the interval, if `scale` is "effect"
    unit_keys: np.ndarray = _EMPTY  # (units,) identifiers that are the same in every benchmark

    @property
    def variance(self) -> float:
        dyad_variance = np.square(self.dyad_deviations).sum()
        return max(np.square(self.deviations).sum() - dyad_variance, dyad_variance)

    @property
    def degrees_of_freedom(self) -> float:
        """For dyadic items, reduced if a few units dominate the variance."""
        squares = np.square(self.deviations)
        if len(self.dyad_deviations) and squares.var():
            return (len(squares) - 1) * min(2 * squares.mean() ** 2 / squares.var(), 1)
        return len(squares) - 1


def jackknife_proportion(correct_counts: ArrayLike, totals: ArrayLike = 1) -> JackknifeScore:
    """Return sum(`correct_counts`) / sum(`totals`), where both have one value per unit."""
    correct_counts, totals = np.broadcast_arrays(np.asarray(correct_counts, float), totals)
    correct_counts, totals = correct_counts[totals > 0], totals[totals > 0]
    if not (total := totals.sum()):
        return JackknifeScore("proportion", np.nan, _EMPTY)
    value = correct_counts.sum() / total
    deviations = (correct_counts - value * totals) / np.maximum(total - totals, 1)
    deviations *= np.sqrt(1 - 1 / len(correct_counts))
    return JackknifeScore("proportion", value, deviations, resolution=1 / total)


def jackknife_dyadic_mean(values: ArrayLike, dyads: np.ndarray) -> JackknifeScore:
    """Return the mean of `values`, each of which depends on the two units in its row of `dyads`."""
    values = np.asarray(values, float)
    if not len(values):
        return jackknife_proportion(values)
    dyad_indices = np.unique(np.sort(dyads), axis=0, return_inverse=True)[1].ravel()
    dyad_score = jackknife_proportion(np.bincount(dyad_indices, values), np.bincount(dyad_indices))
    item_counts = np.bincount(dyads.ravel())
    residuals = np.bincount(dyads.ravel(), np.repeat(values - dyad_score.value, 2))
    deviations = (residuals / np.maximum(len(values) - item_counts, 1))[item_counts > 0]
    return dyad_score._replace(deviations=deviations, dyad_deviations=dyad_score.deviations)


def jackknife_correlation(
    statistic: Callable[[np.ndarray], np.ndarray], item_count: int
) -> JackknifeScore:
    """Return the jackknife of `statistic`, which maps (n, `item_count`) masks to (n,) scores."""
    value = statistic(np.ones((1, item_count), bool))[0]
    if item_count < MIN_UNIT_COUNT:
        return JackknifeScore("correlation", value, _EMPTY)
    group_size = -(-item_count // _MAX_GROUP_COUNT)
    groups = np.random.default_rng(0).permutation(item_count) // group_size
    replicates = statistic(groups != np.arange(item_count // group_size)[:, None])
    scale = np.sqrt((item_count - group_size) / (group_size * len(replicates)))
    return JackknifeScore("correlation", value, (replicates.mean() - replicates) * scale)


def jackknife_difference(
    a: Sequence[JackknifeScore], b: Sequence[JackknifeScore]
) -> JackknifeScore:
    """Return mean(`b`) - mean(`a`), for scores on the same items."""
    differences = {
        field: np.mean([getattr(score, field) for score in b], 0)
        - np.mean([getattr(score, field) for score in a], 0)
        for field in ("value", "deviations", "dyad_deviations")
    }
    return a[0]._replace(scale="difference", bounds=None, **differences)


def estimate_interval(*scores: JackknifeScore, weights: Sequence[float] | None = None) -> Estimate:
    """Return the mean of `scores` with its interval. Several `scores` require `unit_keys`."""
    count, first = len(scores), scores[0]
    fractions = np.divide(weights, sum(weights)) if weights else np.full(count, 1 / count)
    value = float((fractions * [score.value for score in scores]).sum())
    if np.isnan(value):
        return Estimate(None, None, None)
    unit_count = min(min(len(s.deviations), len(s.dyad_deviations) or np.inf) for s in scores)
    if unit_count < MIN_UNIT_COUNT or np.isnan(parts := _split_variance(scores, fractions)).any():
        return Estimate(value, None, None)

    variance, resolution = parts.sum(), first.resolution
    degrees = np.array([score.degrees_of_freedom for score in scores])
    t = _compute_t_quantile(parts, degrees) * np.array([-1, 1])
    if first.scale == "difference":  # `resolution` keeps the width positive if all items agree.
        bounds = value + t * np.sqrt(variance + resolution**2 / 4)
    elif first.scale == "correlation" and variance and abs(value) < 1:  # Fisher's z transform
        bounds = np.tanh(np.arctanh(value) + t * np.sqrt(variance) / (1 - value**2))
    elif first.scale == "effect" and first.bounds:
        bounds = np.array(first.bounds)
    elif first.scale == "proportion":
        # Wilson's interval, where k is t² over the effective sample size. The `resolution` terms
        # make that size `unit_count` if the variance is zero.
        k = t**2 * (variance + resolution / 4 / unit_count) / (value * (1 - value) + resolution / 4)
        radius = np.sign(t) * np.sqrt(k * value * (1 - value) + k**2 / 4)
        bounds = ((value + k / 2 + radius) / (1 + k)).clip(0, 1)
    else:
        return Estimate(value, None, None)
    return Estimate(value, min(float(bounds[0]), value), max(float(bounds[1]), value))


def _split_variance(scores: Sequence[JackknifeScore], weights: np.ndarray) -> np.ndarray:
    """Return (scores,) independent components of the variance of the weighted sum of `scores`.

    A unit of several scores is omitted from all at once, and is assigned to the smallest of them.
    """
    if len(scores) == 1:
        return np.array([scores[0].variance])
    order = np.argsort([len(score.deviations) for score in scores], kind="stable")
    keys = np.concatenate([scores[i].unit_keys for i in order])
    _, first_indices, units = np.unique(keys, return_index=True, return_inverse=True)
    deviations = np.concatenate([weights[i] * scores[i].deviations for i in order])
    components = np.repeat(order, [len(scores[i].deviations) for i in order])[first_indices]
    return np.bincount(components, np.bincount(units, deviations) ** 2, len(scores))


def compute_welch_interval(a: np.ndarray, b: np.ndarray) -> tuple[float, float] | None:
    """Return the interval of mean(`b`) - mean(`a`) over seeds, or None if each has one run."""
    if len(a) == len(b) == 1:
        return None
    return compute_t_interval(b.mean() - a.mean(), *_compute_seed_variances(a, b))


def compute_joint_interval(
    scores: Sequence[Sequence[JackknifeScore]], a_count: int
) -> tuple[float, float]:
    """Return the interval of B - A over items and seeds, for the mean of several benchmarks.

    `scores` is indexed by benchmark and then by run. The first `a_count` runs are those of A.
    """
    weights = np.full(len(scores), 1 / len(scores))
    differences = [jackknife_difference(runs[:a_count], runs[a_count:]) for runs in scores]
    a, b = np.split(np.mean([[run.value for run in runs] for runs in scores], axis=0), [a_count])
    seed_variances, seed_degrees = _compute_seed_variances(a, b)
    item_variances = _split_variance(differences, weights)
    item_variances[0] += differences[0].resolution ** 2 / 4
    # Both variances include the interaction of seeds with items, so it is subtracted once.
    interaction = 0.0
    for side in range(a_count), range(a_count, len(a) + len(b)):
        for i in side if len(side) > 1 else ():
            residuals = [jackknife_difference([s[k] for k in side], [s[i]]) for s in scores]
            scale = 1 / len(side) + (1 in (len(a), len(b)))
            interaction += _split_variance(residuals, weights).sum() / (len(side) - 1) * scale
    if interaction:
        item_variances *= max(1 - interaction / max(item_variances.sum(), interaction), 0)
    variances = np.concatenate([seed_variances, item_variances])
    degrees = np.concatenate([seed_degrees, [score.degrees_of_freedom for score in differences]])
    return compute_t_interval(b.mean() - a.mean(), variances, degrees)


def _compute_seed_variances(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the variance components of mean(`b`) - mean(`a`), and their degrees of freedom.

    A side with one run is assumed to have the other side's variance.
    """
    sides = [side for side in (a, b) if len(side) > 1]
    variances = [side.var(ddof=1) * (1 / len(side) + (len(sides) == 1)) for side in sides]
    return np.array(variances), np.array([len(side) - 1 for side in sides])


def compute_t_interval(
    center: float, variances: np.ndarray, degrees: np.ndarray
) -> tuple[float, float]:
    """Return the interval around `center` for a sum of `variances` with `degrees` of freedom."""
    radius = _compute_t_quantile(variances, degrees) * np.sqrt(variances.sum())
    return float(center - radius), float(center + radius)


def _compute_t_quantile(variances: np.ndarray, degrees: np.ndarray) -> float:
    """Return the 97.5% quantile for a sum of `variances`, by Satterthwaite's approximation."""
    from scipy.special import stdtrit  # Deferred: the scoring stages do not compute intervals.

    denominator = (variances**2 / degrees).sum()
    return stdtrit(variances.sum() ** 2 / denominator if denominator else degrees.min(), 0.975)
