"""The fraction of hypernym pairs whose entailment score is higher forward than in reverse."""

import numpy as np
from numpy.typing import ArrayLike

from wordshapes.embeddings.model import Model
from wordshapes.evaluation.benchmark import index_dyads
from wordshapes.evaluation.intervals import JackknifeScore, jackknife_dyadic_mean
from wordshapes.evaluation.metric import average_scores
from wordshapes.evaluation.metrics.entailment import EntailmentMetric
from wordshapes.evaluation.metrics.similarity import round_predictions
from wordshapes.evaluation.score_files import BenchmarkItems


class DirectionMetric(EntailmentMetric):
    def score_pairs(self, model: Model, a: np.ndarray, b: np.ndarray) -> dict[str, list]:
        margins = round_predictions(model.entailments(a, b) - model.entailments(b, a))
        return {"predicted": margins, "credit": compute_direction_credit(margins)}

    def replace_predictions(self, items: BenchmarkItems, values: list[float]) -> BenchmarkItems:
        return items | {"predicted": values, "credit": compute_direction_credit(values)}

    def compute_score(self, items: BenchmarkItems) -> float | None:
        return average_scores(items["credit"])

    def jackknife_score(self, items: BenchmarkItems) -> JackknifeScore:
        return jackknife_dyadic_mean(items["credit"], index_dyads(*items["ids"]))


def compute_direction_credit(margins: ArrayLike) -> list[float]:
    """Return 1, ½ or 0 for each of `margins` that is positive, zero or negative."""
    return ((np.sign(margins) + 1) / 2).tolist()
