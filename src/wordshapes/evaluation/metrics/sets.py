"""The mean reciprocal rank of the first correct answer to set queries, such as "bank & river"."""

import numpy as np

from wordshapes.embeddings.model import Model
from wordshapes.embeddings.query import Query
from wordshapes.embeddings.vocabulary import MISSING
from wordshapes.evaluation.benchmark import Benchmark
from wordshapes.evaluation.metric import Metric, build_items
from wordshapes.evaluation.score_files import BenchmarkItems

PRECISION_CUTOFF = 10


class SetsMetric(Metric):
    """A query is covered if the model knows its words, and an answer other than those words."""

    def predict_items(self, model: Model, benchmark: Benchmark) -> BenchmarkItems:
        names = "gold", "predicted", "credit", "precision", "section"
        columns: dict[str, list] = {name: [] for name in names}
        covered_items = []
        for index, (text, *answers) in enumerate(benchmark.rows):
            query = Query.parse(text)
            query_rows = set(model.vocabulary.find_rows(query.words))
            answer_rows = list(set(model.vocabulary.find_rows(answers)) - query_rows - {MISSING})
            if not answer_rows or not model.knows(query.words).all():
                continue
            scores = model.score_query(query)
            ranks = _rank_answers(scores, answer_rows)
            hit_count = sum(rank <= PRECISION_CUTOFF for rank in ranks)
            has_answers = bool(np.isfinite(scores).any())  # An empty intersection has none.
            columns["credit"].append(round(1 / ranks[0], 6) * has_answers)
            columns["precision"].append(hit_count / PRECISION_CUTOFF * has_answers)
            covered_items.append(index)
            columns["gold"].append(" ".join(answers))
            columns["predicted"].append(model.words[scores.argmax()] if has_answers else "")
            columns["section"].append(benchmark.sections[index])
        return build_items(benchmark, covered_items, **columns)


def _rank_answers(scores: np.ndarray, answer_rows: list[int]) -> list[int]:
    """Return the sorted ranks of `answer_rows`. In tied `scores`, incorrect answers rank first."""
    incorrect_scores, correct_scores = (
        np.delete(scores, answer_rows),
        np.sort(scores[answer_rows])[::-1],
    )
    return [
        i + int(np.count_nonzero(incorrect_scores >= score))
        for i, score in enumerate(correct_scores, 1)
    ]
