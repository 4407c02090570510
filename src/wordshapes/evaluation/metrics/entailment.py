"""Spearman's correlation between graded hypernymy ratings and a model's entailment scores."""

import numpy as np

from wordshapes.embeddings.model import Model
from wordshapes.evaluation.benchmark import Benchmark
from wordshapes.evaluation.metrics.similarity import SimilarityMetric, round_predictions
from wordshapes.evaluation.score_files import BenchmarkItems


class EntailmentMetric(SimilarityMetric):
    def predict_items(self, model: Model, benchmark: Benchmark) -> BenchmarkItems:
        items = super().predict_items(model, benchmark)
        if mentions := model.saved.info.get("class_mentions"):
            pairs = dict(zip(benchmark.ids, benchmark.rows, strict=True))
            rows = model.vocabulary.find_rows(word for key in items["ids"] for word in pairs[key])
            log_counts = np.log1p([mentions.get(model.words[row], 0) for row in rows])
            items["patterns"] = round_predictions(log_counts[1::2] - log_counts[::2])
        return items

    def score_pairs(self, model: Model, a: np.ndarray, b: np.ndarray) -> dict[str, list]:
        return {"predicted": round_predictions(model.entailments(a, b))}

    def compare_counts(self, a: np.ndarray, b: np.ndarray) -> dict[str, list]:
        return {"commoner": round_predictions(np.log(b.clip(min=1) / a.clip(min=1)))}
