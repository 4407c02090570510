"""The average precision of a model's entailment scores on true and false hypernym pairs."""

import numpy as np
from numpy.typing import ArrayLike

from wordshapes.evaluation.benchmark import index_dyads
from wordshapes.evaluation.intervals import (
    JackknifeScore,
    jackknife_dyadic_mean,
    jackknife_proportion,
)
from wordshapes.evaluation.metrics.entailment import EntailmentMetric
from wordshapes.evaluation.score_files import BenchmarkItems


class HypernymyMetric(EntailmentMetric):
    def compute_score(self, items: BenchmarkItems) -> float | None:
        return compute_average_precision(items["gold"], items["predicted"])[0]

    def jackknife_score(self, items: BenchmarkItems) -> JackknifeScore:
        value, gradient = compute_average_precision(items["gold"], items["predicted"])
        if value is None:
            return jackknife_proportion([])
        # To first order, the score is the mean of these terms. Only true pairs count as trials.
        linear = jackknife_dyadic_mean(value + len(gradient) * gradient, index_dyads(*items["ids"]))
        return linear._replace(value=value, resolution=1 / sum(items["gold"]))


def compute_average_precision(
    gold: ArrayLike, predictions: ArrayLike
) -> tuple[float | None, np.ndarray]:
    """Return the average precision of `predicted`, and its gradient in the pairs' weights.

    The precision is None unless `gold` has both true and false pairs.
    """
    labels = np.asarray(gold, float)
    if not 0 < labels.sum() < len(labels):
        return None, labels
    _, ranks = np.unique(np.negative(predictions), return_inverse=True)  # Ties have the same rank.
    positives, retrieved_counts = np.bincount(ranks, labels), np.bincount(ranks).cumsum()
    precision = positives.cumsum() / retrieved_counts
    value = (positives * precision).sum() / labels.sum()
    # A pair affects the precision at its own rank and at every later rank.
    gain, loss = (
        (positives / retrieved_counts * x)[::-1].cumsum()[::-1][ranks] for x in (1, precision)
    )
    return float(value), (labels * (precision[ranks] - value + gain) - loss) / labels.sum()
